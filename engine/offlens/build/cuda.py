"""The twin of a CUDA program. nvcc turns a unit into C++ that holds its kernels, and our clang compiles that."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from offlens.build import flags, toolchain
from offlens.build.program import Unit
from offlens.build.toolchain import is_nvcc
from offlens.measured.profile import Compilation

_PRELUDE = Path(__file__).with_name("cuda_prelude.h")


def is_cuda(unit: Unit | Compilation) -> bool:
    return flags.CUDA in unit.flags


def is_by_nvcc(unit: Unit | Compilation) -> bool:
    """Also true of plain C and C++, which nvcc hands on to the host's compiler."""
    return is_cuda(unit) or is_nvcc(unit.compiler)


def _nvcc(compiler: str) -> str:
    if found := shutil.which(compiler if is_nvcc(compiler) else "nvcc"):
        return found
    raise toolchain.ToolFailed("nvcc, which builds its kernels, is not on PATH.")


def host_code(unit: Unit, clang: Sequence[str], folder: Path) -> tuple[Path, Path]:
    """Returns the file of preprocessed C++, with the headers as `clang` sees them, and a rule that names its inputs."""
    host, output, rule = folder / "clang++", folder / "host.ii", folder / "host.d"
    host.write_text(f'#!/bin/sh\nexec {shlex.join(clang)} "$@"\n')
    host.chmod(0o755)
    command = [_nvcc(unit.compiler), "-w", "-ccbin", str(host), "-allow-unsupported-compiler"]
    command += [*_options(unit.flags), "-x", "cu"]
    toolchain.run_tool([*command, unit.file, "-o", output], unit.directory)
    command.remove(flags.CUDA)
    toolchain.run_tool([*command, unit.file, "-M", "-MT", "unit", "-o", rule], unit.directory)
    return output, rule


def _options(given: Sequence[str]) -> Iterator[str]:
    for flag in given:
        if flag.startswith((*flags.FOR_NVCC, "-D", "-U", "-I")):
            yield flag
        elif flag.startswith("-std="):
            yield flag.replace("gnu++", "c++")
        elif flag.startswith(("-isystem", "-include")):
            yield from (flag[:8], flag[8:])


@cache
def _steps(nvcc: str) -> str:
    return toolchain.run_tool([nvcc, "--dryrun", "unit.o"])


def system_folders(compiler: str) -> list[str]:
    """Returns the folders of the CUDA toolkit's headers."""
    with contextlib.suppress(toolchain.ToolFailed):
        folders = re.findall(r'"(?:-I|-isystem" ")([^"]+)"', _steps(_nvcc(compiler)))
        return list(dict.fromkeys(map(os.path.realpath, folders)))
    return []


def host_flags(compiler: str) -> list[str]:
    """Returns what nvcc adds to the flags of the host's compiler."""
    return ["-D__NVCC__", *(f"-isystem{folder}" for folder in system_folders(compiler))]


def reading_options(unit: Compilation) -> list[str]:
    """Returns the options with which clang reads a unit's own text as CUDA, for the host."""
    nvcc = _nvcc(unit.compiler)
    version = re.search(r"V(\d+)\.(\d+)\.(\d+)", _version(nvcc))
    numbers = zip(("MAJOR", "MINOR", "BUILD"), version.groups() if version else (), strict=False)
    return [
        *("-x", "cuda", "--cuda-host-only", "-nocudainc", "-nocudalib", "--cuda-path=/nonexistent", "-ferror-limit=0"),
        *host_flags(nvcc),
        *(f"-D__CUDACC_VER_{part}__={number}" for part, number in numbers),
        *("-include", str(_PRELUDE)),
    ]


@cache
def _version(nvcc: str) -> str:
    return toolchain.output_of_tool([nvcc, "--version"])


def link_options(unit: Unit) -> list[str]:
    """Returns the options that link the CUDA runtime, as nvcc does by default."""
    folders = re.findall(r'"(-L[^"]+)"', _steps(_nvcc(unit.compiler)))
    return [*dict.fromkeys(folders), "-lcudart_static", "-ldl", "-lrt"]
