"""Tells compilers apart by the way in which their options name a GPU."""

import os
import subprocess
from collections.abc import Sequence
from enum import Enum, auto


class Family(Enum):
    HIPCC = auto()
    ADAPTIVECPP = auto()
    NVCC = auto()
    NVHPC = auto()  # nvc, nvc++ and nvfortran
    INTEL = auto()  # icx, icpx and ifx
    LLVM = auto()  # clang and flang, AMD's too
    GCC = auto()
    UNKNOWN = auto()


# In this order, since the first few also print the version of the compiler behind them.
_IN_VERSION = {
    Family.HIPCC: ("HIP version",),
    Family.ADAPTIVECPP: ("AdaptiveCpp", "hipSYCL"),
    Family.NVCC: ("Cuda compiler driver",),
    Family.NVHPC: ("NVIDIA Compilers and Tools",),
    Family.INTEL: ("Intel(R) oneAPI", "ifx (IF"),
    Family.LLVM: ("clang version", "flang version", "flang-new version"),
    Family.GCC: ("Free Software Foundation",),
}
_NAME_STARTS = {
    Family.HIPCC: ("hipcc",),
    Family.ADAPTIVECPP: ("acpp",),
    Family.NVCC: ("nvcc",),
    Family.INTEL: ("icpx",),
}


def family_of(compiler: Sequence[str]) -> Family:
    """Goes by what `--version` prints, which sees through a wrapper such as mpicc, and otherwise by the name."""
    try:
        done = subprocess.run([*compiler, "--version"], capture_output=True, stdin=subprocess.DEVNULL)
        version = done.stdout.decode(errors="replace")
    except OSError:
        version = ""
    for family, marks in _IN_VERSION.items():
        if any(mark in version for mark in marks):
            return family
    name = os.path.basename(compiler[0])
    return next((family for family, starts in _NAME_STARTS.items() if name.startswith(starts)), Family.UNKNOWN)
