"""Kernel time on a device, limiter by limiter. `docs/model.md` derives each formula."""

from dataclasses import dataclass

import numpy as np

from offlens.model.constants import ATOMIC_ACCESSES, EMULATED_FP64_COST, Constants
from offlens.model.memory import Levels, traffic_by_level
from offlens.model.table import Array, KernelTable
from offlens.plan.mapping import GROUP_ITEMS, GROUP_WIDTH
from offlens_devices import Device

_NEGLIGIBLE = 0.05  # of the largest limiter


@dataclass(frozen=True)
class KernelTimes:
    """Summed over launches. `limiters` holds what each alone would take."""

    kernel_s: Array
    limiters: dict[str, Array]
    traffic_bytes: dict[str, Array]
    lane_efficiency: Array
    occupancy: Array


def ranked(limiters: dict[str, float]) -> tuple[tuple[str, ...], dict[str, float]]:
    """The names of the limiters that matter, and all that take any time, largest first."""
    ordered = sorted(limiters.items(), key=lambda each: -each[1])
    least = _NEGLIGIBLE * ordered[0][1]
    return tuple(name for name, each in ordered if each >= least), {name: each for name, each in ordered if each}


def _fp64_lanes(device: Device) -> float:
    return device["FP64_lanes"] or device["FP32_lanes"] / EMULATED_FP64_COST


def _lane_work(table: KernelTable, device: Device) -> Array:
    """Operations issued per pipe. Idle lanes were measured 32 wide; they grow with the logarithm of the width."""
    work: Array = table.operations + table.idle_operations * np.log2(device["SIMD_width"]) / np.log2(GROUP_WIDTH)
    return work


def _compute_s(table: KernelTable, device: Device) -> Array:
    """The busiest of the three pipes and of instruction issue, over units times clock."""
    single, double, integer = _lane_work(table, device)
    issued = single + double + integer + table.requests.total(table.requests.columns[0])
    pipes = [single / device["FP32_lanes"], double / _fp64_lanes(device), integer / device["INT32_lanes"]]
    cycles: Array = np.maximum.reduce([*pipes, issued / device["Issue_lanes"]])
    return cycles / (device["EU_count"] * device["Frequency"])


def _chain_s(table: KernelTable, levels: Levels, device: Device, constants: Constants) -> Array:
    """One work-item alone: per iteration, the longer of its recurrence and its instructions, plus its waits."""
    requested = np.maximum(levels.requested, 1.0)
    in_l1 = device["L1_latency"] if device["L1_size"] else device["L2_latency"]
    # A wait ends with the slowest load of a batch, so a level matters as soon as a quarter of them reach it.
    to_l2, to_dram = (np.minimum(4 * each / requested, 1) for each in (levels.shared, levels.dram))
    wait = (
        in_l1
        + to_l2 * (device["L2_latency"] - in_l1)
        + to_dram * max(device["Memory_latency"] - device["L2_latency"], 0)
    )
    wait = np.where(table.parallel, wait, in_l1)
    iterations, instructions, single, double, waits = table.stages.columns
    double_latency = max(2 * device["ALU_latency"], device["SIMD_width"] / _fp64_lanes(device))
    working = np.maximum(
        single * device["ALU_latency"] + double * double_latency, instructions * constants.issue_cycles
    )
    return table.stages.total(iterations * (working + waits * wait[table.stages.kernel])) / device["Frequency"]


def _atomics_s(table: KernelTable, device: Device, constants: Constants) -> Array:
    """The longer of all updates at the shared cache's rate, and of the queue at the busiest address."""
    spread = table.atomic_sectors * ATOMIC_ACCESSES * 32 / device["L2_BW"]
    return np.maximum(spread, table.atomic_queue * constants.contended_atomic_cycles / device["Frequency"])


def _joined(times: list[Array], constants: Constants) -> Array:
    joined: Array = np.linalg.norm(np.array(times), ord=constants.overlap, axis=0)
    return joined


def kernel_times(table: KernelTable, device: Device, constants: Constants) -> KernelTimes:
    levels, tiles = traffic_by_level(table, device, constants), device["Tiles_per_process"]
    cores = max(device["EU_count"] / device["Units_per_core"], 1) * tiles
    resident = device["EU_count"] * device["Threads_per_unit"] * tiles
    # The busiest core runs a whole number of work-groups, and a whole number of SIMD widths of the last.
    groups = np.ceil(np.ceil(table.items / GROUP_ITEMS) / np.floor(cores))
    width = np.minimum(np.ceil(table.items / device["SIMD_width"]) * device["SIMD_width"], GROUP_ITEMS)
    fill = table.items / (groups * width * cores)
    chain_s = _chain_s(table, levels, device, constants)
    traffic = {"L1 BW": levels.first, f"{device.cache_name} BW": levels.shared, "DRAM BW": levels.dram}
    rates = dict(zip(traffic, (device["L1_BW"], device["L2_BW"], device["Memory_BW"]), strict=True))
    for name, moved in (("GTI BW", levels.beyond), ("LLC BW", levels.beyond), ("SLM BW", levels.local)):
        if rate := device[name.replace(" ", "_")] or (device["L1_BW"] if name == "SLM BW" else 0):
            traffic[name], rates[name] = moved, rate
    full = {name: moved / rates[name] / tiles for name, moved in traffic.items()}
    full |= {"Compute": _compute_s(table, device) / tiles, "Atomics": _atomics_s(table, device, constants)}
    full["Latencies"] = chain_s * table.items / resident
    real = full | {name: full[name] / fill for name in ("Compute", "L1 BW", "SLM BW")}
    real["Latencies"] = np.maximum(full["Latencies"], chain_s * table.longest_item)
    launch_s, full_s = (_joined(_independent(each, device), constants) for each in (real, full))
    full["Trip Counts"] = np.where(table.parallel, launch_s - full_s, 0)
    full["Dependencies"] = np.where(table.parallel, 0, launch_s)
    # A reduction ends with a second, tiny kernel, and with its result's way to the host.
    step_s = device["Launch_latency"] + (not device.integrated) * device["Copy_latency"]
    final_s = np.where(table.reductions > 0, step_s, 0.0)
    full["Reduction"] = final_s
    needed = table.operations.sum(axis=0)
    return KernelTimes(
        kernel_s=(launch_s + final_s) * table.launches,
        limiters={name: time_s * table.launches for name, time_s in full.items()},
        traffic_bytes={name: moved * table.launches for name, moved in traffic.items()},
        lane_efficiency=np.where(needed > 0, needed / np.maximum(_lane_work(table, device).sum(axis=0), 1e-30), 1.0),
        occupancy=np.minimum(table.items / resident, 1.0),
    )


def _independent(times: dict[str, Array], device: Device) -> list[Array]:
    """Levels that one stream passes in turn are a single pipeline, as slow as its slowest stage."""
    pipeline = {f"{device.cache_name} BW", "GTI BW", "LLC BW", "DRAM BW", "Atomics"} & times.keys()
    return [
        np.maximum.reduce([times[name] for name in pipeline]),
        *(times[name] for name in times if name not in pipeline),
    ]
