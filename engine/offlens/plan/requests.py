"""What the front ends are asked for, and which of their stored answers still hold."""

from collections.abc import Mapping

from offlens.kernel.kernel import Kernel
from offlens.kernel.request import Judgements, Request, Trust
from offlens.measured.findings import Basis
from offlens.plan.mapping import choose_range
from offlens.plan.options import PlanOptions
from offlens.plan.tree import LoopTree
from offlens.plan.verdicts import Verdict

_TRUST = {Basis.PROOF: Trust.ANY_INPUT, Basis.COUNTING_RUN: Trust.ANY_INPUT, Basis.USER: Trust.USER}


class Requests:
    def __init__(self, tree: LoopTree, verdicts: Mapping[int, Verdict], options: PlanOptions) -> None:
        self._tree, self._verdicts, self._options = tree, verdicts, options

    def has_run(self, loop: int) -> bool:
        return loop in self._tree.of_loop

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
            has_threads=tree.has_threads,
        )


class StatedKernels:
    """Stored judgements may have been made under other choices, as when a snapshot is remodelled.

    What a Kernel copies hardly depends on those, so that still holds. Its range and its atomics may not.
    """

    def __init__(
        self, judgements: Judgements, requests: Requests, verdicts: Mapping[int, Verdict], options: PlanOptions
    ) -> None:
        self.kernels: dict[int, Kernel] = {}
        self.current: set[int] = set()  # the loops whose Kernel holds in full
        self.by_hand: dict[int, str] = {}
        for loop, judgement in judgements.items():
            if loop not in verdicts or not verdicts[loop].is_parallel or not requests.has_run(loop):
                continue
            kernel, request = judgement.kernel, requests.of(loop)
            if kernel is None:
                self.by_hand[loop] = judgement.reason
                continue
            self.kernels[loop] = kernel
            if judgement.request != request:
                continue
            if request.range in options.mappings and request.range != kernel.range:
                self.by_hand[loop] = "offlens cannot give its kernel the range that --thread-mapping asks for."
            else:
                self.current.add(loop)
