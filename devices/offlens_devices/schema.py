"""The parameters that a device has, and how their values are written."""

import difflib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass


class DeviceError(ValueError):
    """A device name, parameter or file is wrong. The message says which, and why."""


@dataclass(frozen=True)
class Quantity:
    unit: str
    meaning: str
    default: float | None = None  # required if there is none; 0 stands for "the device has no such thing"


QUANTITIES = {
    "EU_count": Quantity("", "compute units: SMs, CUs, EUs or XVEs"),
    "Frequency": Quantity("Hz", "clock under load"),
    "FP32_lanes": Quantity("", "single-precision FMAs per unit and clock"),
    "FP64_lanes": Quantity("", "double-precision FMAs per unit and clock; emulated if absent", 0),
    "INT32_lanes": Quantity("", "32-bit integer operations per unit and clock"),
    "Issue_lanes": Quantity("", "instructions of any kind per unit and clock, times their width"),
    "SIMD_width": Quantity("", "work-items that run in lockstep", 32),
    "Threads_per_unit": Quantity("", "work-items resident on a unit"),
    "Units_per_core": Quantity("", "units that share a work-group and an L1", 1),
    "ALU_latency": Quantity("cycles", "between dependent single-precision operations", 4),
    "Memory_BW": Quantity("B/s", "sustained DRAM bandwidth"),
    "Memory_size": Quantity("B", "device memory; shared with the host if absent", 0),
    "Memory_latency": Quantity("cycles", "of a load from DRAM", 600),
    "L1_BW": Quantity("B/s", "between units and their first level, whole device"),
    "L1_size": Quantity("B", "whole device", 0),
    "L1_latency": Quantity("cycles", "of a load that hits L1", 40),
    "Line_size": Quantity("B", "what the first level looks up at once: 64 or 128", 128),
    "Sector_size": Quantity("B", "smallest piece that moves between caches", 32),
    "L2_BW": Quantity("B/s", "of the cache that all units share; Intel calls it L3"),
    "L2_size": Quantity("B", "of that cache, whole device"),
    "L2_partitions": Quantity("", "separate such caches, which work-groups are dealt to in turn", 1),
    "L2_copies": Quantity("", "times that it holds data which all units read", 1),
    "L2_latency": Quantity("cycles", "of a load that hits that cache", 220),
    "GTI_BW": Quantity("B/s", "Intel's interface between that cache and memory", 0),
    "LLC_BW": Quantity("B/s", "of a last cache in front of DRAM", 0),
    "LLC_size": Quantity("B", "of that cache", 0),
    "SLM_BW": Quantity("B/s", "shared local memory; as L1 if absent", 0),
    "SLM_size": Quantity("B", "shared local memory; no plan needs more than any device has", 0),
    "PCIe_BW": Quantity("B/s", "copies between host and device; integrated if absent", 0),
    "Copy_latency": Quantity("s", "fixed cost of a copy that the host waits for", 10e-6),
    "Launch_latency": Quantity("s", "between queued launches", 2.5e-6),
    "Tiles_per_process": Quantity("", "copies of the device that share each kernel", 1),
    "min_required_speed_up": Quantity("", "least gain for which a region is recommended", 1),
}
ALIASES = {"XVE_count": "EU_count", "L3_BW": "L2_BW", "L3_size": "L2_size", "L3_latency": "L2_latency"}

_WRITTEN = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([kKMGTmuµn]?)i?(B/s|B|Hz|s|)\s*")
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "m": -1, "u": -2, "µ": -2, "n": -3}


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice closest to a misspelt word, or nothing."""
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {spellings[close[0]]}?" if close else ""


def canonical_key(key: str, origin: str) -> str:
    """Advisor's files put keys under `scale` or `memory.cache`; its values are absolute all the same."""
    name = key.removeprefix("scale.")
    if name.startswith("memory.cache."):
        name = name.removeprefix("memory.cache.").replace(".bandwidth", "_BW").replace(".", "_")
    if ALIASES.get(name, name) not in QUANTITIES:
        hint = suggestion(name, [*QUANTITIES, *ALIASES])
        raise DeviceError(f"{origin}: {key} is not a device parameter.{hint} `offlens --devices NAME` lists them.")
    return ALIASES.get(name, name)


def parse_value(key: str, written: object, origin: str) -> float:
    """Sizes take binary prefixes, and all else decimal ones."""
    unit = QUANTITIES[canonical_key(key, origin)].unit
    found = _WRITTEN.fullmatch(str(written))
    if not found or (found[3] not in ("", unit) and (found[3], unit) != ("B", "B/s")):
        example = {"B": '"3 MB"', "B/s": '"900 GB/s"', "Hz": "1.4e9", "s": '"5 us"'}.get(unit, "96")
        raise DeviceError(
            f"{origin}: {key} = {written} is not a number{f' of {unit}' * bool(unit)}. Write it like {example}."
        )
    value: float = float(found[1]) * (1024.0 if unit == "B" else 1000.0) ** _POWERS[found[2]]
    if not 0 < value < math.inf:
        raise DeviceError(f"{origin}: {key} = {written} is impossible. It must be greater than zero, and finite.")
    return value
