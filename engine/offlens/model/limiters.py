"""What can bound a kernel's time. A member's value is its word in reports and in stored projections."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

_NEGLIGIBLE = 0.05  # of the largest limiter


class Limiter(StrEnum):
    # Each of these is priced by a file in terms/.
    COMPUTE = "Compute"
    LATENCIES = "Latencies"
    ATOMICS = "Atomics"
    REDUCTION = "Reduction"
    L1_BW = "L1 BW"
    L2_BW = "L2 BW"
    L3_BW = "L3 BW"
    GTI_BW = "GTI BW"
    LLC_BW = "LLC BW"
    DRAM_BW = "DRAM BW"
    SLM_BW = "SLM BW"
    # What joining the terms leaves over.
    TRIP_COUNTS = "Trip Counts"
    DEPENDENCIES = "Dependencies"
    # Beside the kernel's time.
    LAUNCH_TAX = "Launch Tax"
    DATA_TRANSFER = "Data Transfer"
    # The compute roofs of a kernel that ran.
    FP32_COMPUTE = "FP32 compute"
    FP64_COMPUTE = "FP64 compute"
    INT_COMPUTE = "INT compute"
    # The parts of a program's time outside its regions.
    KERNELS = "Kernels"
    STARTUP = "Start-up"
    NOT_OFFLOADED = "Not offloaded"

    @classmethod
    def _missing_(cls, value: object) -> "Limiter | None":
        """Format 1 names the shared cache's limiter after a device file's `cache_name`, which can be any word."""
        return cls.L2_BW if isinstance(value, str) and value.endswith(" BW") else None


TAXES = (Limiter.LAUNCH_TAX, Limiter.DATA_TRANSFER)
COMPUTE_ROOFS = (Limiter.FP32_COMPUTE, Limiter.FP64_COMPUTE, Limiter.INT_COMPUTE)
_OTHERS = (*TAXES, *COMPUTE_ROOFS, Limiter.KERNELS, Limiter.STARTUP, Limiter.NOT_OFFLOADED)
OF_KERNELS = tuple(limiter for limiter in Limiter if limiter not in _OTHERS)
_OF_LEVEL = {
    "L1": Limiter.L1_BW,
    "L3": Limiter.L3_BW,
    "GTI": Limiter.GTI_BW,
    "LLC": Limiter.LLC_BW,
    "DRAM": Limiter.DRAM_BW,
    "SLM": Limiter.SLM_BW,
}
BANDWIDTHS = (*_OF_LEVEL.values(), Limiter.L2_BW)


def bandwidth_of(level: str) -> Limiter:
    """Returns the limiter of a level of memory. Any other name is that of the cache which all units share."""
    return _OF_LEVEL.get(level, Limiter.L2_BW)


def ranked(times_s: Mapping[Limiter, float]) -> tuple[tuple[Limiter, ...], dict[Limiter, float]]:
    """Returns the limiters that matter, and the times of all that take any. Both have the largest first."""
    ordered = sorted(times_s, key=times_s.__getitem__, reverse=True)
    least_s = _NEGLIGIBLE * times_s[ordered[0]]
    mattering = tuple(limiter for limiter in ordered if times_s[limiter] >= least_s)
    return mattering, {limiter: times_s[limiter] for limiter in ordered if times_s[limiter]}


def largest(times_s: Iterable[NDArray[np.float64]]) -> NDArray[np.int_]:
    """Returns, element by element, the position of the first array that holds the largest time."""
    most_s, *others = times_s
    found = np.asarray(0)
    for position, time_s in enumerate(others, 1):
        found = np.where(time_s > most_s, position, found)
        most_s = np.maximum(most_s, time_s)
    return found
