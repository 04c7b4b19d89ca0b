"""The operations that a device's lanes issue."""

import numpy as np

from offlens.model.constants import EMULATED_FP64_COST
from offlens.model.table import Array, KernelTable
from offlens.plan.mapping import GROUP_WIDTH
from offlens_devices import Device


def fp64_lanes(device: Device) -> float:
    return device["FP64_lanes"] or device["FP32_lanes"] / EMULATED_FP64_COST


def issued_operations(table: KernelTable, device: Device) -> list[Array]:
    """Returns an array per pipe. Idle lanes were measured 32 wide, and grow with the logarithm of the width."""
    idle_scale = np.log2(device["SIMD_width"]) / np.log2(GROUP_WIDTH)
    return [needed + idle * idle_scale for needed, idle in zip(table.operations, table.idle_operations, strict=True)]


def lane_efficiency(table: KernelTable, device: Device) -> Array:
    """Returns the share of the issued operations that some work-item needs."""
    needed = table.operations.sum(axis=0)
    single, double, integer = issued_operations(table, device)
    return np.where(needed > 0, needed / np.maximum(single + double + integer, 1e-30), 1.0)
