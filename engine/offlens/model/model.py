"""The model's entry point. Build a Model once per plan; each further device then takes milliseconds."""

from dataclasses import replace

from offlens.model import reasons
from offlens.model.cautions import device_warnings
from offlens.model.constants import FITTED, Constants
from offlens.model.costing import Coster, Costs, Placement
from offlens.model.evaluation import Evaluation
from offlens.model.execution import KernelTimes, kernel_times
from offlens.model.figures import LoopSums
from offlens.model.groups import groups_that_save, with_transfers
from offlens.model.kernel_estimates import KernelEstimator, with_ranked_limiters
from offlens.model.loop_kernels import kernels_by_loop
from offlens.model.measured import measured
from offlens.model.options import ModelOptions
from offlens.model.outcomes import Outcomes
from offlens.model.projection import DeviceSummary, Projection
from offlens.model.totals import Totals, in_order
from offlens.model.unchecked import Unchecked
from offlens.plan.program import ProgramPlan
from offlens_devices import Device
from offlens_devices.schema import QUANTITIES


def summarise_device(device: Device) -> DeviceSummary:
    parameters = {device.spelling(key): device[key] for key in QUANTITIES if device[key]}
    changed = tuple(map(device.spelling, device.changed))
    return DeviceSummary(
        device.name, device.label, device.integrated, device.host_memory, device.validated, parameters, changed
    )


class Model:
    def __init__(self, plan: ProgramPlan, extrapolated: bool = False) -> None:
        self.plan = plan
        self.measured = measured(plan)
        self.kernels = kernels_by_loop(plan)
        self._coster = Coster(plan)
        self._alternative_rows = {key: row for row, key in enumerate(plan.alternatives, len(plan.kernels))}
        self._unchecked = Unchecked(plan, self._coster, self._alternative_rows)
        self._sums = LoopSums(self.kernels, self.measured, extrapolated)
        self._totals = Totals(plan, self.measured.program, extrapolated)
        self._launched = KernelEstimator(plan.profile.kernels, plan.launches) if plan.profile.kernels else None

    def project(self, device: Device, options: ModelOptions, constants: Constants = FITTED) -> Projection:
        return self.projection(self.evaluate(device, options, constants))

    def costs(
        self, device: Device, options: ModelOptions, constants: Constants = FITTED, most_beside: int | None = None
    ) -> Costs:
        """Chooses the regions. `most_beside` limits the other loops that get figures with reuse to the longest."""
        times = kernel_times(self._coster.table, device, constants)
        return self._coster.costs(device, options, times, self._coster.place(device, options, times, most_beside))

    def loops_to_check(self, device: Device, options: ModelOptions) -> set[int]:
        """Returns the unchecked loops that the recommendations for this device depend on."""
        costs = self.costs(device, options, most_beside=0)
        return self._unchecked.wanted(device, options, costs.times, costs.placement)

    def evaluate(
        self, device: Device, options: ModelOptions, constants: Constants = FITTED, most_beside: int | None = None
    ) -> Evaluation:
        """Chooses the regions, and returns the numbers."""
        times = kernel_times(self._coster.table, device, constants)
        placement, settled = self._coster.place(device, options, times, most_beside), None
        sure = self._unchecked.not_assumed
        if any(self.plan.loop_of(region) not in sure for region in placement.regions):
            if options.selection is None:
                narrowed = replace(options, selection=sure, enforce=False)
            else:
                narrowed = replace(options, selection=options.selection & sure)
            settled = self._coster.place(device, narrowed, times, most_beside=0)
        return self._evaluation(device, options, times, placement, settled)

    def with_regions_of(self, earlier: Evaluation, device: Device) -> Evaluation:
        """Returns the numbers on another device, for the regions that were chosen earlier. It does not search."""
        times = kernel_times(self._coster.table, device, FITTED)
        settled = earlier.settled.placement if earlier.settled else None
        return self._evaluation(device, earlier.options, times, earlier.costs.placement, settled)

    def _evaluation(
        self, device: Device, options: ModelOptions, times: KernelTimes, placement: Placement, settled: Placement | None
    ) -> Evaluation:
        costs = self._coster.costs(device, options, times, placement)
        settled_costs = self._coster.costs(device, options, times, settled) if settled else None
        kernels, run = self.measured.kernels, self.measured.kernel_run
        if self._launched and kernels and run:
            kernels, run = self._launched.project(kernels, run, device, options)
        loops = self._sums.figures(costs, device, options)
        program = self._totals.program(costs, settled_costs, run, device, options)
        return Evaluation(device, options, costs, settled_costs, loops, program, kernels, run)

    def projection(self, evaluation: Evaluation) -> Projection:
        plan, device, costs = self.plan, evaluation.device, evaluation.costs
        left_out = self._left_out(evaluation)
        outcomes = Outcomes(plan, self.kernels, self._alternative_rows, evaluation, left_out)
        loops = tuple(map(outcomes.of, self.measured.loops))
        groups = groups_that_save(plan, self._coster.transfers, costs, device)
        warnings = list(self.measured.warnings)
        if left_out:
            unchecked = [plan.profile.program.loops[loop - 1] for loop in sorted(left_out)]
            warnings.append(reasons.left_out(unchecked, device.label))
        warnings += device_warnings(loops, groups, [plan.kernels[row] for row in costs.placement.regions], device)
        functions = self.measured.functions
        return replace(
            self.measured,
            device=summarise_device(device),
            program=replace(in_order(evaluation.program), left_out_loops=tuple(sorted(left_out))),
            loops=loops,
            functions=with_transfers(functions, plan, costs) if evaluation.options.transfers else functions,
            reuse_groups=groups,
            warnings=tuple(warnings),
            kernels=evaluation.kernels and tuple(map(with_ranked_limiters, evaluation.kernels)),
            kernel_run=evaluation.kernel_run,
        )

    def _left_out(self, evaluation: Evaluation) -> set[int]:
        """Returns the unchecked loops that would be offloaded if they were parallel."""
        if not self.plan.options.assume_dependencies:
            return set()
        costs = evaluation.costs
        wanted = self._unchecked.wanted(evaluation.device, evaluation.options, costs.times, costs.placement)
        return {loop for loop in wanted if self.plan.verdicts[loop].checkable}
