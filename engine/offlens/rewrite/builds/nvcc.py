"""A command that the user's build already gives to nvcc. Its options stay, except those that the port sets itself."""

import os
import shutil
from collections.abc import Iterator, Sequence

from offlens.build import cuda, flags, toolchain
from offlens.measured.profile import Program
from offlens.rewrite.builds.words import Option, options_of

# Code that is linked for the device must all be for one GPU, and relocatable.
_SET_BY_PORT = (
    *("-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"),
    *("-rdc", "--relocatable-device-code", "-x", "--x"),
)
_STANDARD = ("-std", "--std")
_WITH_VALUE = (
    *_SET_BY_PORT,
    *_STANDARD,
    *("-Xcompiler", "--compiler-options", "--linker-options", "-Xptxas", "--ptxas-options", "-Xnvlink", "-Xcudafe"),
    *("-ccbin", "--compiler-bindir", "-cudart", "--cudart", "-Werror", "--Werror", "-diag-suppress", "--diag-suppress"),
    *("-maxrregcount", "--maxrregcount", "-default-stream", "--default-stream", "-t", "--threads"),
    *("-fmad", "--fmad", "-ftz", "--ftz", "-prec-div", "--prec-div", "-prec-sqrt", "--prec-sqrt"),
)
_ONLY_COMPILING = ("-dc", "--device-c", "--compile")


def own_compiler(program: Program) -> str | None:
    """Returns the nvcc that built the program, if that is still there and the one on PATH is of another toolkit."""
    for compiler in (unit.compiler for unit in program.units):
        if toolchain.is_nvcc(compiler) and shutil.which(compiler):
            return None if cuda.system_folders(compiler) == cuda.system_folders("nvcc") else compiler
    return None


def options(words: Sequence[str], directory: str) -> list[Option]:
    """Returns `options_of` for the words that follow nvcc."""
    found = options_of(list(_unfolded(words, directory)), _WITH_VALUE)
    return [option for option in found if option.name not in _ONLY_COMPILING]


def _unfolded(words: Sequence[str], directory: str) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        name, _, value = word.partition("=")
        if name in ("--options-file", "-optf"):
            yield from _unfolded(flags.expanded([f"@{value or next(rest, '')}"], directory), directory)
        else:
            yield from (name, value) if name == "-isystem" and value else (word,)


def is_set_by_port(option: Option) -> bool:
    return option.name.partition("=")[0] in _SET_BY_PORT


def is_standard(option: Option) -> bool:
    return option.name.partition("=")[0] in _STANDARD


def is_device_link(option: Option) -> bool:
    """Whether it is the object in which nvcc linked the old kernels. It makes that anew when it links the port."""
    name = os.path.basename(option.name)
    return option.is_file and name.endswith(".o") and any(part in name for part in ("dlink", "device_link"))
