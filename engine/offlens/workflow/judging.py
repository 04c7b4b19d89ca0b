"""Makes the Kernels of the loops that could matter, so that their estimates are those of the ports."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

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


def requests_for(profile: Profile, options: PlanOptions) -> Requests:
    tree = LoopTree(profile)
    return Requests(tree, verdicts_of(profile, tree, options), options)


def projected(workspace: Workspace, results: Results, choices: Choices | None) -> Results:
    """Returns the results with a new projection. The project must be locked.

    A Kernel changes its loop's estimate, and so perhaps the regions, whose Kernels are then made in turn.
    """
    results = replace(results, projection=projecting.project(results, choices))
    if choices is None or results.judgements is None or results.profile.counts is None:
        return results
    requests, judge = requests_for(results.profile, choices.plan), _Judge(workspace, results.profile)
    judgements = dict(results.judgements)
    while True:
        wanted = map(requests.of, _could_matter(results.projection, choices, judgements))
        missing = [request for request in wanted if not _is_answered(request, judgements)]
        if not (found := judge.judgements(missing, requests, results.projection)):
            return results
        judgements |= found
        results = replace(results, judgements=judgements)
        results = replace(results, projection=projecting.project(results, choices))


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

    def __init__(self, workspace: Workspace, profile: Profile) -> None:
        self._progress, self._program = workspace.progress, profile.program
        self._cache = JudgementCache(workspace.project.cache, profile.program)
        self._rewriter: Judge | None = None

    def judgements(self, wanted: list[Request], requests: Requests, projection: Projection) -> dict[int, Judgement]:
        """Returns none that would need sources which have changed since the analysis."""
        found = {request.loop: cached for request in wanted if (cached := self._cache.get(request))}
        if missing := [request.loop for request in wanted if request.loop not in found]:
            from offlens.rewrite.judge import Judge  # loads libclang

            self._rewriter = self._rewriter or Judge(self._program, projection, requests)
            if not self._rewriter.is_stale:
                self._progress.step(f"kernels: reading {len(missing)} loop{'s' if len(missing) > 1 else ''}")
                for judgement, files in self._rewriter.judge(missing):
                    self._cache.put(judgement, files)
                    found[judgement.request.loop] = judgement
        return found
