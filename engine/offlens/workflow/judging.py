"""Makes the Kernels of the loops that could matter, so that their estimates are those of the ports."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from offlens.build.flags import is_fortran
from offlens.kernel.kernel import Memory
from offlens.kernel.request import Judgement, Judgements, Request
from offlens.measured.profile import Profile
from offlens.model.projection import Projection
from offlens.plan.options import PlanOptions
from offlens.plan.program import verdicts_of
from offlens.plan.requests import Requests
from offlens.plan.tree import LoopTree
from offlens.store.judgements import JudgementCache
from offlens.store.project import Choices, Results
from offlens.workflow import projecting
from offlens.workflow.workspace import Workspace

if TYPE_CHECKING:
    from offlens.rewrite.judge import Judge

_HOT_SHARE = 0.01  # of the run. Such a loop may be recommended for another device
_MOST_TRIALS = 4  # of a whole port in Fortran. Each may change the regions


def requests_for(profile: Profile, options: PlanOptions) -> Requests:
    tree = LoopTree(profile)
    return Requests(tree, verdicts_of(profile, tree, options), options)


def projected(workspace: Workspace, results: Results, choices: Choices | None) -> Results:
    """Returns the results with a new projection. The project must be locked.

    Whether a Fortran array can stay on the device depends on all kernels together. So new Kernels are tried as one
    port, and the regions are chosen again with the copies that it needs.
    """
    if choices is None or results.judgements is None or results.profile.counts is None:
        return replace(results, projection=projecting.project(results, choices))
    judge, before = _Judge(workspace, results.profile, choices.plan), results.judgements
    results, model = _judged(results, choices, judge), choices.model
    if results.judgements != before and model.reuse and model.memory is not Memory.SHARED and not model.selection:
        for _ in range(_MOST_TRIALS):
            if not (corrected := judge.corrected_by_trial(results)):
                break
            results = _judged(replace(results, judgements={**(results.judgements or {}), **corrected}), choices, judge)
    return results


def judgements_for(workspace: Workspace, results: Results, choices: Choices) -> Judgements | None:
    """Returns those of single loops, which is enough to tell which loops need checking."""
    if results.judgements is None or results.profile.counts is None:
        return results.judgements
    return _judged(results, choices, _Judge(workspace, results.profile, choices.plan)).judgements


def _judged(results: Results, choices: Choices, judge: "_Judge") -> Results:
    """A Kernel changes its loop's estimate, and so perhaps the regions, whose Kernels are then made in turn."""
    judgements = dict(results.judgements or {})
    while True:
        results = replace(results, projection=projecting.project(results, choices))
        wanted = map(judge.requests.of, _could_matter(results.projection, choices, judgements))
        missing = [request for request in wanted if not _is_answered(request, judgements)]
        if not (found := judge.judgements(missing, results.projection)):
            return results
        judgements = judgements | found
        results = replace(results, judgements=judgements)


def _is_answered(request: Request, judgements: Judgements) -> bool:
    return request.loop in judgements and judgements[request.loop].request == request


def _could_matter(projection: Projection, choices: Choices, judged: Iterable[int]) -> list[int]:
    """Returns the parallel loops that are recommended, hot, selected, or were judged before."""
    named = {*judged, *projection.program.regions, *(choices.model.selection or ()), *choices.plan.use_atomics}
    hot_s = _HOT_SHARE * (projection.program.measured_time_s or float("inf"))
    found = []
    for result in projection.loops:
        is_parallel = result.estimate and result.estimate.plan.range
        if is_parallel and (result.offloaded or (result.total_time_s or 0) >= hot_s or result.loop.id in named):
            found.append(result.loop.id)
    return found


class _Judge:
    """Answers from the project's cache where it can, and loads the front ends only where it cannot."""

    def __init__(self, workspace: Workspace, profile: Profile, options: PlanOptions) -> None:
        self._progress, self._program = workspace.progress, profile.program
        self._cache = JudgementCache(workspace.project.cache, profile.program)
        self.requests = requests_for(profile, options)
        self._rewriter: Judge | None = None

    def _loaded(self, projection: Projection) -> "Judge":
        from offlens.rewrite.judge import Judge  # loads libclang

        self._rewriter = self._rewriter or Judge(self._program, projection, self.requests)
        return self._rewriter

    def judgements(self, wanted: list[Request], projection: Projection) -> dict[int, Judgement]:
        """Returns none that would need sources which have changed since the analysis."""
        found = {request.loop: cached for request in wanted if (cached := self._cache.get(request))}
        missing = [request.loop for request in wanted if request.loop not in found]
        if missing and not self._loaded(projection).is_stale:
            self._progress.step(f"kernels: reading {len(missing)} loop{'s' if len(missing) > 1 else ''}")
            for judgement, files in self._loaded(projection).judge(missing):
                self._cache.put(judgement, files)
                found[judgement.request.loop] = judgement
        return found

    def corrected_by_trial(self, results: Results) -> dict[int, Judgement]:
        """Tries one port of regions in Fortran, and returns the judgements that it corrects."""
        judgements, changed = results.judgements or {}, {}
        regions = results.projection.program.regions
        loops = [loop for loop in regions if loop in judgements and is_fortran(self._program.loops[loop - 1].file)]
        if not loops:
            return {}
        if left_out := self._loaded(results.projection).in_lesser_language(regions):
            return left_out
        copied = self._loaded(results.projection).copied_at_each_launch(loops)
        for loop in loops:
            if kernel := judgements[loop].kernel:
                arrays = [replace(own, may_stay=False) if (loop, own.name) in copied else own for own in kernel.arrays]
                if tuple(arrays) != kernel.arrays:
                    changed[loop] = replace(judgements[loop], kernel=replace(kernel, arrays=tuple(arrays)))
        return changed
