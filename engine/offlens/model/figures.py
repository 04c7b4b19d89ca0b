"""The figures of all loops at once, as arrays with an element per loop that has kernels.

This is arithmetic on the device's parameters with the regions already chosen, so the offline page can record it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offlens.model import uncertainty
from offlens.model.costing import Costs
from offlens.model.limiters import Limiter
from offlens.model.loop_kernels import LoopKernels
from offlens.model.options import ModelOptions
from offlens.model.projection import Projection
from offlens.model.table import Array
from offlens.model.transfers import Moved
from offlens_devices import Device


@dataclass(frozen=True)
class Case:
    """The figures with one way of moving the data. Speedups are NaN for a loop that was not timed."""

    to_device_bytes: Array
    from_device_bytes: Array
    transfer_tax_s: Array
    time_s: Array
    time_range_s: uncertainty.Ranges
    speedup: Array
    speedup_range: uncertainty.Ranges


@dataclass(frozen=True)
class LoopFigures:
    kernel_s: Array
    launch_s: Array
    alone: Case
    kept: Case  # with data reuse
    limiters_s: dict[Limiter, Array]  # of the kernel, without the taxes
    traffic_bytes: dict[str, Array]  # by level of memory
    occupancy: Array
    lane_efficiency: Array
    fits_in_memory: NDArray[np.bool_]


def capacity_bytes(device: Device) -> float:
    """Returns infinity for a device that uses the host's memory."""
    return device["Memory_size"] * device["Tiles_per_process"] if device["Memory_size"] else np.inf


class LoopSums:
    """Adds up the kernels of each loop, over the contexts that it is called in."""

    def __init__(self, kernels: Mapping[int, LoopKernels], measured: Projection, extrapolated: bool) -> None:
        results = {result.loop.id: result for result in measured.loops}
        self._rows = np.array([row for own in kernels.values() for row in own.rows], int)
        self._owners = np.array([position for position, own in enumerate(kernels.values()) for _ in own.rows], int)
        self._main = np.array([own.main for own in kernels.values()], int)
        self._resident_bytes = np.array([own.resident_bytes for own in kernels.values()], float)
        self._measured_s = np.array([results[loop].total_time_s or np.nan for loop in kernels], float)
        self._samples = np.array([results[loop].samples for loop in kernels], float)
        self._extrapolated = extrapolated

    def _summed(self, per_kernel: Array) -> Array:
        return np.bincount(self._owners, per_kernel[self._rows], len(self._main)).astype(float)

    def figures(self, costs: Costs, device: Device, options: ModelOptions) -> LoopFigures:
        times, measured_s = costs.times, self._measured_s / options.cpu_scale
        kernel_s, launch_s = self._summed(times.kernel_s), self._summed(costs.launch_s)
        limiters_s = {limiter: self._summed(time_s) for limiter, time_s in times.limiters.items()}
        with_launches_s = limiters_s | {Limiter.LAUNCH_TAX: launch_s}
        factors = uncertainty.device_factors(with_launches_s, times.kinds, device, self._extrapolated)

        def case(moved: Moved, taxes_s: Array) -> Case:
            tax_s = self._summed(taxes_s)
            time_s = kernel_s + launch_s + tax_s
            time_range_s = uncertainty.time_range(kernel_s + launch_s, factors, tax_s)
            return Case(
                to_device_bytes=np.rint(self._summed(moved.to_bytes)),
                from_device_bytes=np.rint(self._summed(moved.from_bytes)),
                transfer_tax_s=tax_s,
                time_s=time_s,
                time_range_s=time_range_s,
                speedup=measured_s / time_s,
                speedup_range=uncertainty.speedup_range(measured_s, self._samples, time_range_s),
            )

        return LoopFigures(
            kernel_s=kernel_s,
            launch_s=launch_s,
            alone=case(costs.alone, costs.alone_s),
            kept=case(costs.moved, costs.kept_s),
            limiters_s=limiters_s,
            traffic_bytes={level: np.rint(self._summed(moved)) for level, moved in times.traffic_bytes.items()},
            occupancy=times.occupancy[self._main],
            lane_efficiency=times.lane_efficiency[self._main],
            fits_in_memory=self._resident_bytes <= capacity_bytes(device),
        )
