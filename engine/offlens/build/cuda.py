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


def _nvcc(unit: Unit) -> str:
    if found := shutil.which(unit.compiler if "nvcc" in os.path.basename(unit.compiler) else "nvcc"):
        return found
    raise toolchain.ToolFailed("nvcc, which builds its kernels, is not on PATH.")


def host_code(unit: Unit, clang: Sequence[str], folder: Path) -> tuple[Path, Path]:
    """Returns the file of preprocessed C++, with the headers as `clang` sees them, and a rule that names its inputs."""
    host, output, rule = folder / "clang++", folder / "host.ii", folder / "host.d"
    host.write_text(f'#!/bin/sh\nexec {shlex.join(clang)} "$@"\n')
    host.chmod(0o755)
    command = [_nvcc(unit), "-w", "-ccbin", str(host), "-allow-unsupported-compiler", *_options(unit.flags), "-x", "cu"]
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


def system_folders(unit: Unit) -> list[str]:
    """Returns the folders of the CUDA toolkit's headers."""
    with contextlib.suppress(toolchain.ToolFailed):
        return [os.path.realpath(folder) for folder in re.findall(r'"-I([^"]+)"', _steps(_nvcc(unit)))]
    return []


def link_options(unit: Unit) -> list[str]:
    """Returns the options that link the CUDA runtime, as nvcc does by default."""
    return [*dict.fromkeys(re.findall(r'"(-L[^"]+)"', _steps(_nvcc(unit)))), "-lcudart_static", "-ldl", "-lrt"]
