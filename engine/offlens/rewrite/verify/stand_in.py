"""A stand-in for a GPU under CUDA and HIP, with memory of its own: see `runtime/stand_in/stand_in.h`."""

import os
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from offlens.build import runtime, toolchain

NAME = "the stand-in for a GPU"  # as its library reports it


@dataclass(frozen=True)
class Dialect:
    prefix: str  # of its runtime's functions
    macros: tuple[str, ...]  # that its compiler defines
    drivers: tuple[str, ...]  # files of which a machine with such a GPU has one
    visible_devices: str  # the variable that chooses among GPUs

    def has_gpu(self, environment: Mapping[str, str]) -> bool:
        return any(map(os.path.exists, self.drivers)) and environment.get(self.visible_devices) not in ("", "-1")


DIALECTS = {  # by the name of the back end
    "cuda": Dialect("cuda", ("__CUDACC__",), ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg"), "CUDA_VISIBLE_DEVICES"),
    "hip": Dialect("hip", ("__HIPCC__", "__HIP__", "__HIP_PLATFORM_AMD__"), ("/dev/kfd",), "HIP_VISIBLE_DEVICES"),
}


def write_compiler(path: Path, dialect: Dialect) -> Path:
    """Writes a program that takes the place of the dialect's compiler, as in PORT_COMPILER. Returns its path."""
    headers = runtime.SOURCES / "stand_in" / "include"
    host = [*toolchain.driver(cxx=True), f"-I{headers}", f"-include{headers / 'cuda_runtime.h'}"]
    host += (f"-D{macro}" for macro in dialect.macros)
    script = Path(__file__).with_name("stand_in_compiler.py")
    command = [sys.executable, "-I", str(script), shlex.join(host), str(runtime.library("stand_in"))]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    path.chmod(0o755)
    return path
