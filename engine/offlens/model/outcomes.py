"""What becomes of each loop: its estimate, whether it is offloaded, why not, and the advice for it."""

from collections.abc import Mapping
from dataclasses import replace

from offlens.model import reasons
from offlens.model.advice import recommend
from offlens.model.all_cores import AllCores
from offlens.model.estimates import Estimator
from offlens.model.evaluation import Evaluation
from offlens.model.loop_kernels import LoopKernels
from offlens.model.measured import TOO_SHORT_SAMPLES
from offlens.model.projection import LoopResult, Recommendation
from offlens.plan.program import COALESCED, SINGLE, ProgramPlan

_CONTAINERS_OWN = "It is a container's own loop, which stays on the host with the container."


class Outcomes:
    def __init__(
        self,
        plan: ProgramPlan,
        kernels: Mapping[int, LoopKernels],
        alternative_rows: Mapping[tuple[str, int], int],
        evaluation: Evaluation,
        wanted: set[int],
        all_cores: AllCores,
    ) -> None:
        """`wanted` has the unchecked loops that are left out, and would not be if they were parallel."""
        self._plan, self._tree, self._kernels, self._alternative_rows = plan, plan.tree, kernels, alternative_rows
        self._evaluation, self._placement, self._wanted = evaluation, evaluation.costs.placement, wanted
        self._by_hand = plan.by_hand_with(evaluation.options.memory)
        self._positions = {loop: position for position, loop in enumerate(kernels)}
        self._estimator = Estimator(evaluation.loops, evaluation.options, all_cores)
        self.offloaded = {plan.loop_of(region) for region in self._placement.regions}
        self._offloaded_within: dict[int, int] = {}  # for each loop that has an offloaded one inside it
        for region in self._placement.regions:
            for outer in self._tree.ancestors(plan.kernels[region].instance):
                self._offloaded_within.setdefault(self._tree.instances[outer].loop, plan.loop_of(region))

    def of(self, measured: LoopResult) -> LoopResult:
        if measured.counts is None:
            reason = "It was timed, but the counting run never reached it."
            return replace(measured, offloaded=False, why_not_offloaded=reason)
        loop, placement = measured.loop.id, self._placement
        estimate, inside, cautions = None, None, measured.cautions
        if kernels := self._kernels.get(loop):
            has_reuse = placement.kept is not None
            estimate = self._estimator.estimate(self._positions[loop], kernels, self._host_s(measured), has_reuse)
        is_offloaded, covering = loop in self.offloaded, self._covering_regions(loop)
        if not is_offloaded and min(covering) >= 0:
            inside = self._plan.loop_of(covering[0])
        if is_offloaded and measured.samples < TOO_SHORT_SAMPLES and self._evaluation.options.selection is None:
            cautions = (*cautions, "only to save copies")
        result = replace(measured, offloaded=is_offloaded, inside=inside, estimate=estimate, cautions=cautions)
        reason_against = None if is_offloaded else self._why_not(result)
        obstacle = self._obstacle(result)
        return replace(
            result,
            why_not_offloaded=reason_against,
            recommendations=self._advice(result),
            portable=False if obstacle else loop in self._plan.portable or None,
            why_not_portable=obstacle,
        )

    def _obstacle(self, result: LoopResult) -> str | None:
        """Returns why offlens cannot port a loop, if that is known."""
        loop, verdict = result.loop.id, self._plan.verdicts[result.loop.id]
        if result.loop.container:
            return _CONTAINERS_OWN
        if result.estimate is None and (verdict.is_parallel or not result.dependencies):
            return self._cannot_run(loop)
        if not verdict.is_parallel and not verdict.checkable:
            return reasons.dependent(result)
        return self._by_hand.get(loop)

    def _cannot_run(self, loop: int) -> str:
        instances = self._tree.outermost[loop]
        return reasons.cannot_run({call for instance in instances for call in self._tree.outside_calls[instance]})

    def _host_s(self, result: LoopResult) -> float:
        return (result.total_time_s or 0.0) / self._evaluation.options.cpu_scale

    def _covering_regions(self, loop: int) -> list[int]:
        """Returns, for each context that the loop is called in, the region that it runs in there, or -1."""
        return [self._placement.region_of[instance] for instance in self._tree.outermost[loop]]

    def _advice(self, result: LoopResult) -> tuple[Recommendation, ...]:
        kernels = self._kernels.get(result.loop.id)
        if not (kernels and kernels.range and result.estimate):
            return ()
        if result.samples < TOO_SHORT_SAMPLES or result.inside:
            return ()
        alternatives_s = {}
        for change in (COALESCED, SINGLE):
            rows = [self._alternative_rows.get((change, self._plan.kernels[row].instance), row) for row in kernels.rows]
            if rows != kernels.rows:
                alternatives_s[change] = float(self._evaluation.costs.times.kernel_s[rows].sum())
        main = self._plan.kernels[kernels.main]
        return recommend(result, result.estimate, main, self._host_s(result), alternatives_s)

    def _why_not(self, result: LoopResult) -> str:
        loop, options, loops = result.loop.id, self._evaluation.options, self._plan.profile.program.loops
        if result.inside:
            return f"It runs inside the offloaded loop at {loops[result.inside - 1].position}."
        if result.loop.container:
            return _CONTAINERS_OWN
        if result.dependencies and not self._plan.verdicts[loop].is_parallel:
            return reasons.dependent(result)
        if result.estimate is None:
            return self._cannot_run(loop)
        if not self._plan.verdicts[loop].is_parallel:
            return reasons.unchecked(result, loop in self._wanted) if result.checkable else reasons.dependent(result)
        if loop in self._plan.inner_dimensions:
            return "It is one dimension of its statement, which is offloaded whole or not at all."
        if options.selection is not None and loop not in options.selection:
            return "It is not among the selected loops."
        if inner := self._offloaded_within.get(loop):
            return f"Offloading the loop inside it, at {loops[inner - 1].position}, gains more."
        if (region := max(self._covering_regions(loop))) >= 0:
            return reasons.shared_with_region(loops[self._plan.loop_of(region) - 1])
        if result.samples < TOO_SHORT_SAMPLES or self._host_s(result) < options.threshold_s:
            return "It runs too briefly for offloading to matter."
        required = self._evaluation.device["min_required_speed_up"]
        return reasons.unprofitable(result.estimate, self._host_s(result), required)
