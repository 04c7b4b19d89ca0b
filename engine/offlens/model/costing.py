"""Applies one device to all kernels, and chooses the regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offlens.model.execution import KernelTimes
from offlens.model.measured import TOO_SHORT_SAMPLES
from offlens.model.options import ModelOptions
from offlens.model.regions import Nesting, best_with_reuse
from offlens.model.reuse import Reuse, merge_flows
from offlens.model.table import Array, KernelTable
from offlens.model.transfers import Moved, Transfers
from offlens.plan.program import ProgramPlan
from offlens_devices import Device

_FORCED_S = 1e9
_BATCH = 128  # kernels whose transfers beside the regions are worked out at once


@dataclass(frozen=True)
class Placement:
    """Which kernels are offloaded, and what then crosses the bus. It takes a search; all that follows is arithmetic."""

    regions: list[int]
    region_of: list[int]  # per loop instance: the region that it runs in, or -1
    kept: Moved | None  # per kernel, if it and the regions keep their data on the device
    skipped: set[int]  # loops for which `kept` was not worked out


@dataclass(frozen=True)
class Costs:
    """Arrays have an element per kernel of the plan. Those of `times` go on with the plan's alternatives."""

    placement: Placement
    times: KernelTimes
    host_s: Array
    launch_s: Array
    alone: Moved  # if the kernel is the only one that is offloaded
    alone_s: Array
    kept_s: Array

    @property
    def moved(self) -> Moved:
        """The transfers that the program's figure counts."""
        return self.placement.kept or self.alone


class Coster:
    def __init__(self, plan: ProgramPlan) -> None:
        tree, counts = plan.tree, plan.profile.counts
        self.table = KernelTable([*plan.kernels, *plan.alternatives.values()])
        self.transfers = Transfers(plan)
        self._flows = merge_flows(counts.flows if counts else ())
        self._heads = [kernel.instance for kernel in plan.kernels]
        self._nesting = Nesting(plan)
        self._loops = self._nesting.loops
        self._host_s = np.array([tree.time_s[kernel.instance] for kernel in plan.kernels], float)
        samples = np.array([tree.samples[kernel.instance] for kernel in plan.kernels], float)
        self._timed = np.bincount(self._loops, samples)[self._loops] >= TOO_SHORT_SAMPLES

    def place(self, device: Device, options: ModelOptions, times: KernelTimes, most_beside: int | None) -> Placement:
        """Chooses the regions. Reuse is also worked out for the `most_beside` longest other loops, or for all."""
        count = len(self._loops)
        regions = self.choose(device, options, times.kernel_s[:count], self.table.parallel[:count])
        region_of = np.full(self.transfers.instance_count, -1)
        for region in regions:
            region_of[self.transfers.members[region]] = region
        if not self._reuses(options):
            return Placement(regions, region_of.tolist(), None, set())
        beside = (region_of[self._heads] < 0) & self.table.parallel[:count]
        skipped = [] if most_beside is None else self._shortest(beside, most_beside)
        others = np.flatnonzero(beside & ~np.isin(self._loops, skipped)).tolist()
        return Placement(regions, region_of.tolist(), self._kept(regions, region_of[self._heads], others), set(skipped))

    def costs(self, device: Device, options: ModelOptions, times: KernelTimes, placement: Placement) -> Costs:
        alone = self._alone(options)
        alone_s = alone.tax_s(device, options)
        kept_s = placement.kept.tax_s(device, options) if placement.kept else alone_s
        host_s = self._host_s / options.cpu_scale
        return Costs(placement, times, host_s, self._launch_s(device, options), alone, alone_s, kept_s)

    def _launch_s(self, device: Device, options: ModelOptions) -> Array:
        launches = np.ones(len(self._loops)) if options.hide_launch_tax else self.transfers.launches
        return device["Launch_latency"] * launches

    def _alone(self, options: ModelOptions) -> Moved:
        transfers = self.transfers
        return transfers.alone.scaled(1 / transfers.launches) if options.single_transfer else transfers.alone

    def _reuses(self, options: ModelOptions) -> bool:
        return options.reuse and options.transfers and not options.single_transfer and len(self._loops) > 0

    def choose(self, device: Device, options: ModelOptions, kernel_s: Array, parallel: NDArray[np.bool_]) -> list[int]:
        """Returns the regions, if the plan's kernels took these times and these of them were parallel."""
        alone_s, host_s = self._alone(options).tax_s(device, options), self._host_s / options.cpu_scale
        timed_s = np.where(self._timed, host_s, 0)
        gains_s = timed_s / device["min_required_speed_up"] - kernel_s - self._launch_s(device, options)
        eligible = parallel & (np.bincount(self._loops, host_s)[self._loops] >= options.threshold_s)
        if options.selection is not None:
            eligible &= np.isin(self._loops, list(options.selection))
        if options.enforce or not options.check_profitability:
            return self._forced(eligible, gains_s - alone_s, host_s, options)
        if self._reuses(options) and alone_s.any():
            gains_s = np.where(eligible, gains_s, -np.inf)
            return best_with_reuse(
                self._nesting, self.transfers, self._flows, gains_s, lambda moved: moved.tax_s(device, options)
            )
        return self._nesting.best(np.where(eligible, gains_s - alone_s, 0))

    def _shortest(self, rows: NDArray[np.bool_], spared: int) -> list[int]:
        """Returns the loops of these rows, except the `spared` longest."""
        times_s: list[float] = np.bincount(self._loops, self._host_s).tolist()
        return sorted(set(self._loops[rows].tolist()), key=lambda loop: (-times_s[loop], loop))[spared:]

    def _forced(self, eligible: NDArray[np.bool_], gains_s: Array, host_s: Array, options: ModelOptions) -> list[int]:
        """Returns regions whether they gain or not: the selected loops, or else the outermost that were timed."""
        nesting = self._nesting
        if options.enforce and options.selection is not None:
            return nesting.best(np.where(np.isin(self._loops, list(options.selection)), nesting.sizes, 0))
        winners = np.isin(np.arange(len(gains_s)), nesting.best(np.where(eligible, gains_s, 0)))
        outermost_s = np.where(eligible & self._timed, host_s * (1 + 1e-3 * nesting.sizes), 0)
        return nesting.best(np.where(winners, _FORCED_S, 0) + outermost_s)

    def _kept(self, regions: list[int], region: NDArray[np.int_], others: list[int]) -> Moved:
        """Returns each kernel's transfers if offloaded beside the regions. One inside a region replaces it."""
        alone = self.transfers.alone.parts
        amounts, inside = [part.copy() for part in alone], np.flatnonzero(region >= 0)
        for start in range(0, max(len(others), 1), _BATCH):
            batch = others[start : start + _BATCH]
            kernels = sorted(regions + batch)
            reuse, places = Reuse(self.transfers, self._flows, kernels), {k: at for at, k in enumerate(kernels)}
            covers = np.tile(reuse.cover([places[kernel] for kernel in regions]), (len(batch) + 1, 1))
            for row, kernel in enumerate(batch, 1):
                covers[row, reuse.members(places[kernel])] = places[kernel]
            holders, own = [places[kernel] for kernel in region[inside].tolist()], [places[kernel] for kernel in batch]
            for amount, limit, kept in zip(amounts, alone, reuse.kept(covers).parts, strict=True):
                amount[inside] = np.minimum(kept[0, holders], limit[inside])
                amount[batch] = kept[np.arange(1, len(batch) + 1), own]
        return Moved(*amounts)
