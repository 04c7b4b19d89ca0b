"""Applies one device to all kernels, and chooses the regions."""

from dataclasses import dataclass

import numpy as np

from offlens.kernel.kernel import Memory
from offlens.measured.profile import NO_PARENT
from offlens.model.crossings import HOST
from offlens.model.cut import Found, best_regions
from offlens.model.execution import KernelTimes
from offlens.model.measured import TOO_SHORT_SAMPLES
from offlens.model.options import AWAITING_BACK_ENDS, ModelOptions, back_end_of
from offlens.model.regions import Nesting
from offlens.model.reuse import Flags, Indices, Reuse
from offlens.model.table import Array, KernelTable
from offlens.model.transfers import Moved, Transfers
from offlens.plan.program import ProgramPlan
from offlens_devices import Device

_FORCED_S = 1e9


@dataclass(frozen=True)
class Placement:
    """Which kernels are offloaded, and what then crosses the bus. It takes a search; all that follows is arithmetic."""

    regions: list[int]
    region_of: list[int]  # per loop instance: the region that it runs in, or -1
    memory: Memory
    kept: Moved | None  # per kernel, if it and the regions keep their data on the device
    gap_s: float  # by which other regions may be faster, if the search was cut short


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
        self._plan, tree = plan, plan.tree
        self.table = KernelTable([*plan.kernels, *plan.alternatives.values()])
        self.transfers = Transfers(plan)
        self._reuse: dict[Memory, Reuse] = {}
        self._heads = np.array([*(kernel.instance for kernel in plan.kernels), NO_PARENT])
        self._nesting = Nesting(plan)
        self._loops = self._nesting.loops
        self._host_s = np.array([tree.time_s[kernel.instance] for kernel in plan.kernels], float)
        samples = np.array([tree.samples[kernel.instance] for kernel in plan.kernels], float)
        self._timed = self._nesting.per_loop(samples) >= TOO_SHORT_SAMPLES
        self._needs_shared = np.isin(self._loops, list(plan.needs_shared))
        self._is_inner_dimension = np.isin(self._loops, list(plan.inner_dimensions))

    def place(self, device: Device, options: ModelOptions, times: KernelTimes) -> Placement:
        count = len(self._loops)
        found, memory = self.choose(device, options, times.kernel_s[:count], self.table.parallel[:count])
        region_of = self._region_of(found.regions)
        kept = self._kept(region_of[self._heads], memory) if self._reuses(options) else None
        return Placement(found.regions, region_of[:-1].tolist(), memory, kept, found.gap_s)

    def _region_of(self, regions: list[int]) -> Indices:
        """Returns the region that each loop instance runs in, or HOST. A last element is for code outside loops."""
        region_of = np.full(self.transfers.instance_count + 1, HOST)
        for region in regions:
            region_of[self.transfers.members[region]] = region
        return region_of

    def reuse(self, memory: Memory) -> Reuse:
        if memory not in self._reuse:
            self._reuse[memory] = Reuse(self._plan, self.transfers, self._nesting, memory)
        return self._reuse[memory]

    def costs(self, device: Device, options: ModelOptions, times: KernelTimes, placement: Placement) -> Costs:
        alone = self._alone(options)
        alone_s, kept_s = alone.least_tax_s(device, options), (placement.kept or alone).tax_s(device, options)
        host_s = self._host_s / options.cpu_scale
        return Costs(placement, times, host_s, self._launch_s(device, options), alone, alone_s, kept_s)

    def _launch_s(self, device: Device, options: ModelOptions) -> Array:
        launches = np.ones(len(self._loops)) if options.hide_launch_tax else self.transfers.launches
        is_awaited = back_end_of(self._plan, options) in AWAITING_BACK_ENDS
        each_s: float = np.maximum(device["Launch_latency"], device["Copy_latency"] * is_awaited)
        return each_s * launches

    def _alone(self, options: ModelOptions) -> Moved:
        transfers = self.transfers
        return transfers.alone.scaled(1 / transfers.launches) if options.single_transfer else transfers.alone

    def _reuses(self, options: ModelOptions) -> bool:
        return options.reuse and options.transfers and not options.single_transfer and len(self._loops) > 0

    def choose(self, device: Device, options: ModelOptions, kernel_s: Array, parallel: Flags) -> tuple[Found, Memory]:
        """Returns the regions and their kind of memory, if the kernels took these times and these were parallel.

        Unless the options say which, memory is shared where a region needs that, or data outlives a launch.
        """
        if options.memory or self._plan.is_fortran:
            memory = options.memory or Memory.COPIES
            return self._choose_with(memory, device, options, kernel_s, parallel), memory
        found = self._choose_with(Memory.SHARED, device, options, kernel_s, parallel)
        if self._needs_shared[found.regions].any() or (self._reuses(options) and self._reuse_pays(found.regions)):
            return found, Memory.SHARED
        return self._choose_with(
            Memory.COPIES, device, options, kernel_s, parallel & ~self._needs_shared
        ), Memory.COPIES

    def _reuse_pays(self, regions: list[int]) -> bool:
        """Whether some object serves several launches, and fewer bytes move than with copies around each."""
        transfers = self.transfers
        launches_by_object = transfers.launches[regions] @ (transfers.resident_bytes[regions] > 0)
        if not (launches_by_object[transfers.tracked] > 1).any():
            return False
        kept = self.reuse(Memory.SHARED).of_regions(self._region_of(regions)[self._heads])
        saved_bytes = transfers.alone.to_bytes + transfers.alone.from_bytes - kept.to_bytes - kept.from_bytes
        return bool(saved_bytes[regions].sum() > 0)

    def _choose_with(
        self, memory: Memory, device: Device, options: ModelOptions, kernel_s: Array, parallel: Flags
    ) -> Found:
        alone_s, host_s = self._alone(options).tax_s(device, options), self._host_s / options.cpu_scale
        timed_s = np.where(self._timed, host_s, 0)
        gains_s = timed_s / device["min_required_speed_up"] - kernel_s - self._launch_s(device, options)
        eligible = parallel & ~self._is_inner_dimension & (self._nesting.per_loop(host_s) >= options.threshold_s)
        if options.selection is not None:
            eligible &= np.isin(self._loops, list(options.selection))
        if options.enforce or not options.check_profitability:
            return Found(self._forced(eligible, gains_s - alone_s, host_s, options))
        gains_s = np.where(eligible, gains_s, -np.inf)
        if not self._reuses(options):
            return best_regions(self._nesting, gains_s - alone_s, None, np.zeros(0))
        reuse = self.reuse(memory)
        own_s, crossings_s = reuse.own.tax_s(device, options), reuse.amounts.tax_s(device, options)
        found = best_regions(self._nesting, gains_s - own_s, reuse, crossings_s)
        if memory is Memory.SHARED:
            return found
        # The cut prices whole arrays that stay, but a port of a single launch copies only what that needs.
        is_single = (self._nesting.per_loop(self.transfers.launches) <= 1) & self._nesting.is_whole
        single_gains_s = np.where(is_single, gains_s - alone_s, -np.inf)
        kept_s = self._kept(self._region_of(found.regions)[self._heads], memory).tax_s(device, options)
        if single_gains_s.max() > max((gains_s - kept_s)[found.regions].sum(), 0):
            return Found([int(single_gains_s.argmax())], found.gap_s)
        return found

    def _forced(self, eligible: Flags, gains_s: Array, host_s: Array, options: ModelOptions) -> list[int]:
        """Returns regions whether they gain or not: the selected loops, or else the outermost that were timed."""
        nesting = self._nesting
        if options.enforce and options.selection is not None:
            return nesting.best(np.where(np.isin(self._loops, list(options.selection)), nesting.sizes, 0))
        winners = np.isin(np.arange(len(gains_s)), nesting.best(np.where(eligible, gains_s, 0)))
        outermost_s = np.where(eligible & self._timed, host_s * (1 + 1e-3 * nesting.sizes), 0)
        return nesting.best(np.where(winners, _FORCED_S, 0) + outermost_s)

    def _kept(self, region_of: Indices, memory: Memory) -> Moved:
        """Returns each kernel's transfers if offloaded beside the regions. One inside a region replaces it."""
        reuse, count = self.reuse(memory), len(self._loops)
        own_region = region_of[:count]
        is_region, is_parallel = own_region == np.arange(count), self.table.parallel[:count]
        # The port of a single launch copies around it, and needs no marks in the host's code.
        keeps_nothing = memory is Memory.COPIES and self.transfers.launches[is_region].sum() <= 1
        parts = []
        for alone, most, of_regions, beside in zip(
            self.transfers.alone.parts,
            self.transfers.alone.all_paged().parts,
            reuse.of_regions(region_of).parts,
            reuse.beside_regions(region_of).parts,
            strict=True,
        ):
            of_regions = alone if keeps_nothing else of_regions
            instead = np.where(own_region != HOST, of_regions[own_region], np.where(is_parallel, beside, alone))
            parts.append(np.where(is_region, of_regions, np.minimum(instead, most)))
        return Moved(*parts)
