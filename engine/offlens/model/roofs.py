"""A device's roofs, and the operations that are set against them."""

from collections.abc import Mapping

from offlens.measured.machine import Roof
from offlens.plan.tree import flop_of
from offlens_devices import Device

_INTEGER_ARITHMETIC = {
    f"{width}.{name}" for width in ("int32", "int64") for name in ("add", "mul", "div", "div_constant")
}


def work_of(operations: Mapping[str, float]) -> tuple[float, float]:
    """Returns FLOP, and integer arithmetic. Comparisons, branches and addresses count as neither."""
    integer = (n for kind, n in operations.items() if kind in _INTEGER_ARITHMETIC)
    return flop_of({kind: round(n) for kind, n in operations.items()}), sum(integer)


def roofs_of(device: Device, with_local: bool = False) -> tuple[Roof, ...]:
    tiles = device["Tiles_per_process"]
    cycles = device["EU_count"] * device["Frequency"] * tiles
    roofs = [Roof("FP32 FMA", "float", 2 * device["FP32_lanes"] * cycles)]
    if device["FP64_lanes"]:
        roofs.append(Roof("FP64 FMA", "float", 2 * device["FP64_lanes"] * cycles))
    roofs.append(Roof("INT32", "int", device["INT32_lanes"] * cycles))
    keys = {"L1": "L1_BW", device.cache_name: "L2_BW", "GTI": "GTI_BW", "LLC": "LLC_BW", "DRAM": "Memory_BW"}
    roofs += [Roof(level, "memory", device[key] * tiles) for level, key in keys.items() if device[key]]
    if with_local:
        roofs.append(Roof("SLM", "memory", (device["SLM_BW"] or device["L1_BW"]) * tiles))
    return tuple(roofs)
