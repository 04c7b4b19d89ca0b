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
    """Returns one work-item's time. An iteration takes the longer of recurrence and instructions, plus waits.

    As many iterations share a wait as the compiler unrolls and has registers for, unless a recurrence holds the load.
    """
    stages, device = launch.table.stages, launch.device
    iterations, instructions, single, double, lone_single, lone_double = stages.columns[:6]
    chained_loads, depth, unrolling, registers = stages.columns[6:]
    double_latency = np.maximum(2 * device["ALU_latency"], device["SIMD_width"] / fp64_lanes(device))
    recurrence = single * device["ALU_latency"] + double * double_latency
    unpipelined = lone_single * device["ALU_latency"] + lone_double * double_latency
    working = np.maximum(recurrence, unpipelined + instructions * launch.constants.issue_cycles)
    in_flight = np.clip(device["Load_registers"] / registers, 1, unrolling)
    hit_cycles, wait_cycles = _hit_cycles(launch), _wait_cycles(launch, in_flight)
    gather_cycles = hit_cycles + (wait_cycles - hit_cycles) * launch.levels.gather_misses[stages.kernel]
    waiting = (np.minimum(depth, 1) * wait_cycles + np.maximum(depth - 1, 0) * gather_cycles) / in_flight
    return stages.total(iterations * (working + np.maximum(waiting, chained_loads * wait_cycles))) / device["Frequency"]


def _hit_cycles(launch: Launch) -> float:
    return launch.device["L1_latency"] if launch.device["L1_size"] else launch.device["L2_latency"]


def _wait_cycles(launch: Launch, in_flight: Array) -> Array:
    """Returns a wait for memory in each stage. It ends with the slowest of its loads, taken as four or more."""
    device, levels, kernel = launch.device, launch.levels, launch.table.stages.kernel
    requested = np.maximum(levels.requested, 1.0)
    loads, in_l1 = np.maximum(in_flight, 4), _hit_cycles(launch)
    to_l2 = np.minimum(loads * (levels.shared / requested)[kernel], 1)
    to_dram = np.minimum(loads * (levels.dram / requested)[kernel], 1)
    beyond_l2 = np.maximum(device["Memory_latency"] - device["L2_latency"], 0)
    cycles = in_l1 + to_l2 * (device["L2_latency"] - in_l1) + to_dram * beyond_l2
    return np.where(launch.table.parallel[kernel], cycles, in_l1)
