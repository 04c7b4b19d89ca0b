"""The chain of instructions and waits that one work-item goes through."""

from collections.abc import Iterator

import numpy as np

from offlens.model.constants import Kind
from offlens.model.lanes import fp64_lanes
from offlens.model.limiters import Limiter
from offlens.model.table import Array
from offlens.model.term import Launch, Term


def terms(launch: Launch) -> Iterator[Term]:
    """One work-item's time, times the number of waves. No launch is shorter than its longest work-item."""
    item_s = _item_s(launch)
    time_s = item_s * launch.table.items / launch.resident_items
    longest_s = item_s * launch.table.longest_item
    yield Term(Limiter.LATENCIES, time_s, Kind.LATENCY, underfilled_s=np.maximum(time_s, longest_s))


def _item_s(launch: Launch) -> Array:
    """Returns one work-item's time. An iteration takes the longer of recurrence and instructions, plus waits."""
    stages, device = launch.table.stages, launch.device
    iterations, instructions, single, double, waits = stages.columns
    double_latency = np.maximum(2 * device["ALU_latency"], device["SIMD_width"] / fp64_lanes(device))
    recurrence = single * device["ALU_latency"] + double * double_latency
    working = np.maximum(recurrence, instructions * launch.constants.issue_cycles)
    return stages.total(iterations * (working + waits * _wait_cycles(launch)[stages.kernel])) / device["Frequency"]


def _wait_cycles(launch: Launch) -> Array:
    """Returns a wait for memory. It ends with the slowest load, so a level that a quarter reach counts in full."""
    device, levels = launch.device, launch.levels
    requested = np.maximum(levels.requested, 1.0)
    to_l2 = np.minimum(4 * levels.shared / requested, 1)
    to_dram = np.minimum(4 * levels.dram / requested, 1)
    in_l1 = device["L1_latency"] if device["L1_size"] else device["L2_latency"]
    beyond_l2 = np.maximum(device["Memory_latency"] - device["L2_latency"], 0)
    cycles = in_l1 + to_l2 * (device["L2_latency"] - in_l1) + to_dram * beyond_l2
    return np.where(launch.table.parallel, cycles, in_l1)
