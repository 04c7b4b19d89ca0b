"""The model's numbers that belong to no one device. `docs/model.md` says where each comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Those that `benchmarks/accuracy.py` fits."""

    overlap: float = 4.0  # exponent of the norm that joins the limiters: infinity would be perfect overlap
    cache_share: float = 0.75  # share of a cache that data can fill before half of it is lost
    issue_cycles: float = 2.0  # between the instructions of one work-item
    contended_atomic_cycles: float = 3.2  # between updates of one address


FITTED = Constants()

# Cost of an operation in FMAs of its own precision, or for integers in 32-bit additions.
COSTS = {
    "fp32": {"div": 8, "sqrt": 8, "special": 14, "pow": 50, "convert": 2},
    "fp64": {"div": 7.5, "sqrt": 9.6, "special": 22, "pow": 80, "convert": 2},
    "int32": {"div": 20, "div_constant": 3},
    "int64": {"add": 2, "compare": 2, "mul": 4, "div": 60, "div_constant": 10},
}
EMULATED_FP64_COST = 32  # single-precision FMAs, on a device without double precision
SERIAL_COST_SHARE = 1.8  # a division's latency over its cost times the FMA's latency, as on V100
ATOMIC_ACCESSES = 2  # an atomic reads and writes its sector in the shared cache

# Measured over predicted time at the 10th and 90th percentile of left-out kernels, by limiter.
RESIDUALS = {
    "memory": (0.90, 1.10),
    "cache": (0.80, 1.30),
    "compute": (0.70, 1.50),
    "latency": (0.75, 1.35),
    "atomics": (0.60, 1.80),
    "launch": (0.75, 1.35),
}
UNVALIDATED_WIDENING = 1.25
EXTRAPOLATION_WIDENING = 1.25
TRANSFER_RANGE = (0.95, 2.0)  # pageable memory, or a slow host, often halves the rate of a copy
