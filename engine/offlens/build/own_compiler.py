"""Finds the compiler that made a unit of the user's binary, and has it compile that unit again into the cache."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from offlens.build import dialects, flags, toolchain
from offlens.build.copies import Copies
from offlens.build.program import Unit
from offlens.common.files import digest_of

_VERSION = re.compile(r"(?:^GNU \S+|version|Compiler) ((\d+)\.[\d.]+)")
_SHAPES_CODE = ("-O", "-m", "-f", "-q", "-std=", "-stdlib=", "-ansi", "-pthread", "--param=", "--target=", "-nostdinc")
# These write or read other files, load code, or take a value that is not kept.
_LEFT_OUT = re.compile(
    r"-f(dump|opt-info|stack-usage|save-|time-|callgraph|diagnostics|(debug|file)-prefix|pre-include|intrinsic-mod"
    r"|offload|preprocessed|syntax-only|crash-|proc-stat|deps-|pch-|optimization-record)"
    r"|-qopt-report|-m(llvm|odule|mlir)|-f$"
)
_NOT_REPEATABLE = re.compile(
    r"-f(lto|(auto-)?profile|test-coverage|(pass-)?plugin|module|sycl|openmp-targets)"
    r"|--(coverage|offload-arch|config)|-(mllvm|ipo|specs|Wa,|B)"
)
_REBUILT = "rebuilt"
_FOR_PREPROCESSOR = ("-D", "-U", "-I", "-i", "--sysroot")


def is_bundled(unit: Unit) -> bool:
    """Whether the twin's own clang built the binary too."""
    return os.path.basename(flags.compiler_of(unit.origin.arguments)) == "zig" or "ziglang" in unit.origin.producer


def find(unit: Unit) -> str | None:
    """Returns the compiler that the unit's command names, or else one of the version that the binary names."""
    named = unit.compiler or flags.compiler_of(unit.origin.arguments)
    if named and not toolchain.is_nvcc(named):
        return None if is_bundled(unit) else shutil.which(named)
    version = _VERSION.search(unit.origin.producer)
    if not version:
        return None
    if unit.origin.producer.startswith("GNU "):
        name = "gfortran" if unit.fortran else "g++" if unit.cxx else "gcc"
    elif "Intel" in unit.origin.producer:
        name = "ifx" if unit.fortran else "icpx" if unit.cxx else "icx"
    else:
        name = "flang-new" if unit.fortran else "clang++" if unit.cxx else "clang"
    paths = filter(None, map(shutil.which, (name, f"{name}-{version[2]}", name.removesuffix("-new"))))
    return next((path for path in paths if version[1] in _version_of(path)), None)


@cache
def _version_of(compiler: str) -> str:
    done = subprocess.run([compiler, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(done.stdout)


def code_options(unit: Unit) -> list[str]:
    """Returns the options that shape the unit's code and predefine its macros, apart from -D and -I."""
    words = unit.origin.arguments[1:]
    if unit.origin.producer.startswith("GNU ") and " -" in unit.origin.producer:
        recorded = unit.origin.producer.replace("--param ", "--param=").split()
        words = (*recorded, *(word for word in words if word in ("-pthread", "-nostdinc", "-nostdinc++")))
    return [word for word in dialects.for_host(words) if word.startswith(_SHAPES_CODE) and not _LEFT_OUT.match(word)]


def preprocessor_options(options: Sequence[str]) -> list[str]:
    return [word for word in options if word.startswith(_FOR_PREPROCESSOR)]


def language_options(unit: Unit) -> list[str]:
    return ["-cpp"] if unit.fortran else ["-x", "c++" if unit.cxx else "c"]


def rebuilt(
    unit: Unit, folder: Path, more: Sequence[str], modules: Sequence[Path], copies: Copies | None = None
) -> Path | None:
    """Returns the unit's object as the user's compiler makes it with the twin's macros, or None if it cannot.

    `folder` is the unit's in the cache, and `modules` those of the Fortran units that were rebuilt before it.
    A unit in C or C++ is compiled from `copies`, if they are given.
    """
    compiler, origin = find(unit), unit.origin
    if not compiler or any(map(_NOT_REPEATABLE.match, (*origin.arguments, *origin.producer.split()))):
        return None
    (home := folder / _REBUILT).mkdir(exist_ok=True)
    directory, arguments = _fortran_arguments(unit, home, modules) if unit.fortran else _c_arguments(unit, copies)
    command = [compiler, *code_options(unit), *more, "-g", "-w", "-c", *arguments]
    output = home / f"{digest_of(command, origin.producer)}.o"
    if not output.exists():
        try:
            toolchain.run_tool([*command, "-o", partial := output.with_suffix(".partial")], directory)
        except toolchain.ToolFailed:
            return None
        partial.replace(output)
    return output


def _is_still_at_its_name(unit: Unit) -> bool:
    return os.path.realpath(os.path.join(unit.directory, unit.origin.name)) == unit.file


def _c_arguments(unit: Unit, copies: Copies | None) -> tuple[str, list[str]]:
    """Returns the folder to compile in, and the words. Paths are spelt as they were, for the sake of `__FILE__`."""
    options: Sequence[str]
    if copies:
        options, name = list(copies.options(unit.flags)), str(copies.path(unit.file))
    elif _is_still_at_its_name(unit):
        options, name = flags.twin_flags(unit.origin.arguments, str), unit.origin.name
    else:
        options, name = unit.flags, unit.file
    return unit.directory, [*preprocessor_options(options), *language_options(unit), name]


def _fortran_arguments(unit: Unit, home: Path, modules: Sequence[Path]) -> tuple[str, list[str]]:
    """Returns a folder to compile in, and the words. In the build's own, its modules would be read and overwritten."""
    folders = [*(other / _REBUILT for other in modules), os.path.dirname(unit.file)]
    words = [f"-J{home}", *(f"-I{folder}" for folder in folders), *preprocessor_options(unit.flags)]
    if "-cpp" in unit.flags or re.search(rb"(?m)^#\s*[a-z]", Path(unit.file).read_bytes()):  # as flang always does
        words.append("-cpp")
    is_gcc = unit.origin.producer.startswith("GNU ")
    name = unit.origin.name if is_gcc and _is_still_at_its_name(unit) else unit.file
    if os.path.isabs(name):
        return str(home), [*words, name]
    # GCC puts the source's name into its messages, so a link gives it the same name from here.
    directory = home.joinpath(*["down"] * (name.count("..") + 1))
    directory.mkdir(parents=True, exist_ok=True)
    (link := directory / name).parent.mkdir(parents=True, exist_ok=True)
    if not link.is_symlink():
        link.symlink_to(unit.file)
    return str(directory), [*words, name]
