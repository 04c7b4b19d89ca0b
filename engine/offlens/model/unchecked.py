"""Loops that no proof and no run has settled: those that a run should check, and those that are assumed."""

from offlens.model.costing import Coster, Placement
from offlens.model.execution import KernelTimes
from offlens.model.options import ModelOptions
from offlens.plan.program import IF_PARALLEL, ProgramPlan
from offlens_devices import Device


class Unchecked:
    def __init__(self, plan: ProgramPlan, coster: Coster, alternative_rows: dict[tuple[str, int], int]) -> None:
        self._coster = coster
        every_kernel, instances = [*plan.kernels, *plan.alternatives.values()], plan.tree.instances
        self._hoped_rows = []  # of the table, in place of each kernel, if every unchecked loop were parallel
        self._in_range = []  # the loops that a run would have to check for that
        assumed = {loop for loop, verdict in plan.verdicts.items() if verdict.is_parallel and verdict.is_assumed}
        self.not_assumed = frozenset(plan.verdicts.keys() - assumed)
        for row, kernel in enumerate(plan.kernels):
            self._hoped_rows.append(hoped := alternative_rows.get((IF_PARALLEL, kernel.instance), row))
            loops = [instances[index].loop for index in every_kernel[hoped].range.nest]
            verdicts = {loop: plan.verdicts[loop] for loop in loops}
            self._in_range.append([loop for loop in loops if verdicts[loop].checkable or verdicts[loop].only_claimed])
        self._could_differ = self._hoped_rows != list(range(len(plan.kernels)))

    def wanted(self, device: Device, options: ModelOptions, times: KernelTimes, placement: Placement) -> set[int]:
        """Returns the loops that would be in a region's range if a dependencies run found them all parallel."""
        regions, rows = placement.regions, self._hoped_rows
        if self._could_differ:
            found, _ = self._coster.choose(device, options, times.kernel_s[rows], self._coster.table.parallel[rows])
            regions = found.regions
        return {loop for region in regions for loop in self._in_range[region]}
