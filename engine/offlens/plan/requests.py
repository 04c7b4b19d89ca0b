"""What a front end is asked for: a loop with its verdict, and the range that suits the run."""

from collections.abc import Mapping

from offlens.kernel.request import Request, Trust
from offlens.measured.findings import Basis
from offlens.plan.mapping import choose_range
from offlens.plan.options import PlanOptions
from offlens.plan.tree import LoopTree
from offlens.plan.verdicts import Verdict

_TRUST = {Basis.PROOF: Trust.ANY_INPUT, Basis.COUNTING_RUN: Trust.ANY_INPUT, Basis.USER: Trust.USER}


class Requests:
    def __init__(self, tree: LoopTree, verdicts: Mapping[int, Verdict], options: PlanOptions) -> None:
        self._tree, self._verdicts, self._options = tree, verdicts, options

    def of(self, loop: int) -> Request:
        """A port serves all callers, so it gets the range of the one that does the most work."""
        tree, verdict = self._tree, self._verdicts[loop]
        main = max(tree.outermost[loop], key=lambda index: tree.operations[index].total())
        order = choose_range(tree, main, self._verdicts, self._options).order if verdict.is_parallel else (main,)
        instances = [tree.instances[index] for index in tree.of_loop[loop]]
        return Request(
            loop=loop,
            range=tuple(tree.instances[index].loop for index in order),
            trust=_TRUST.get(verdict.basis, Trust.ONE_INPUT),
            reductions=verdict.reductions,
            private=verdict.private,
            by_atomics=loop in self._options.use_atomics,
            threads=tree.threads(loop),
            teams=max(instance.teams for instance in instances),
        )
