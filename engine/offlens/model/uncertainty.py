"""How far an estimate may be off. A range is meant to hold the truth four times in five."""

import math

from offlens.model.constants import EXTRAPOLATION_WIDENING, RESIDUALS, TRANSFER_RANGE, UNVALIDATED_WIDENING
from offlens.model.projection import Interval

_KINDS = {"DRAM BW": "memory", "Compute": "compute", "Atomics": "atomics"}
_KINDS |= dict.fromkeys(("Latencies", "Trip Counts", "Dependencies"), "latency")
_KINDS |= dict.fromkeys(("Launch Tax", "Reduction"), "launch")
_DEVIATIONS = 1.28  # of a normal distribution, for 80%


def kind_of(limiter: str) -> str:
    return _KINDS.get(limiter, "cache")


def time_range(device_s: float, transfer_s: float, limiter: str, validated: bool, extrapolated: bool) -> Interval:
    """`device_s` is kernel time plus launch tax, and `limiter` the largest of its terms."""
    low, high = RESIDUALS[kind_of(limiter)]
    widening = (1.0 if validated else UNVALIDATED_WIDENING) * (EXTRAPOLATION_WIDENING if extrapolated else 1.0)
    return (
        device_s * min(low, 1.0) / widening + transfer_s * TRANSFER_RANGE[0],
        device_s * max(high, 1.0) * widening + transfer_s * TRANSFER_RANGE[1],
    )


def speedup_range(measured_s: float | None, samples: float, estimated_s: Interval) -> Interval | None:
    """Adds the sampling error of the baseline: at most one sample per visit, which is Poisson at worst."""
    if measured_s is None:
        return None
    error = 1 + _DEVIATIONS / math.sqrt(max(samples, 1))
    return measured_s / error / estimated_s[1], measured_s * error / estimated_s[0]
