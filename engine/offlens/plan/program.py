"""Everything that the model needs of a program, worked out once for any number of devices."""

from dataclasses import dataclass, replace
from functools import cached_property

from offlens.kernel.kernel import Memory
from offlens.kernel.request import Judgements
from offlens.measured.profile import NO_PARENT, Profile
from offlens.plan.data import DataPlan, KernelData, data_of_spans, needs_shared
from offlens.plan.kernel import KernelPlan, coalesced, plan_kernel
from offlens.plan.launches import plan_launches
from offlens.plan.options import PlanOptions
from offlens.plan.ranks import for_one_gpu
from offlens.plan.requests import Requests, StatedKernels
from offlens.plan.schemes import scheme_of_kernel, scheme_of_profile
from offlens.plan.tree import LoopTree
from offlens.plan.verdicts import Verdict, if_all_parallel, judge

COALESCED, SINGLE, IF_PARALLEL = "coalesced", "single precision", "if parallel"
_HOT_SHARE = 0.01
_NOT_WITH_COPIES = "Its data lies behind stored pointers or has no known extent, so it needs --memory=shared."


@dataclass(frozen=True)
class ProgramPlan:
    profile: Profile
    options: PlanOptions
    tree: LoopTree
    verdicts: dict[int, Verdict]  # by loop id
    kernels: tuple[KernelPlan, ...]  # for each outermost instance of a loop that can run on a GPU
    data: tuple[DataPlan, ...]  # of each of these
    portable: frozenset[int]  # loops whose plans are those of the Kernel that offlens would write
    by_hand: dict[int, str]  # parallel loops that offlens cannot port, with the reason
    needs_shared: frozenset[int]  # portable loops whose data cannot be copied
    alternatives: dict[tuple[str, int], KernelPlan]  # by kind of change and loop instance
    launches: tuple[KernelPlan, ...]  # of the kernels that really ran

    @property
    def is_fortran(self) -> bool:
        return any(unit.fortran for unit in self.profile.program.units)

    def by_hand_with(self, memory: Memory | None) -> dict[int, str]:
        """Returns the loops that offlens cannot port with this kind of memory, or with either, and the reasons."""
        if memory is not Memory.COPIES:
            return self.by_hand
        return dict.fromkeys(self.needs_shared, _NOT_WITH_COPIES) | self.by_hand

    @cached_property
    def inner_dimensions(self) -> frozenset[int]:
        """The loops of a Fortran statement other than its outermost. The statement is offloaded whole or not at all."""
        loops, instances = self.profile.program.loops, self.tree.instances
        files = {file for unit in self.profile.program.units if unit.fortran for file in (unit.file, *unit.reads)}
        places = {loop.id: (loop.file, loop.line, loop.column, loop.nest) for loop in loops if loop.file in files}
        nested = ((own.loop, instances[own.parent].loop) for own in instances if own.parent != NO_PARENT)
        return frozenset(
            inner
            for inner, outer in nested
            if inner != outer and inner in places and places[inner] == places.get(outer)
        )

    def loop_of(self, kernel: int) -> int:
        """Returns the id of the loop that heads one of `kernels`."""
        return self.tree.instances[self.kernels[kernel].instance].loop


def verdicts_of(profile: Profile, tree: LoopTree, options: PlanOptions) -> dict[int, Verdict]:
    """By loop id, for the loops that a counting run or a dependencies run reached."""
    return {
        loop.id: judge(profile, loop, [tree.instances[at] for at in tree.of_loop.get(loop.id, ())], options)
        for loop in profile.program.loops
        if loop.id in tree.of_loop or (loop.id in profile.checks and profile.checks[loop.id].calls)
    }


def plan_program(profile: Profile, options: PlanOptions, judgements: Judgements | None) -> ProgramPlan:
    """A loop that is not among the judgements is planned from the profile alone."""
    profile = replace(profile, counts=for_one_gpu(profile.counts, options.ranks_per_gpu)) if profile.counts else profile
    tree = LoopTree(profile)
    verdicts = verdicts_of(profile, tree, options)
    objects = profile.counts.objects if profile.counts else ()
    stated = StatedKernels(judgements or {}, Requests(tree, verdicts, options), verdicts, options)
    scales = _object_scales(tree, len(objects), options)
    kernels, data, alternatives = [], [], {}
    hoped = if_all_parallel(verdicts)
    could_differ = options.assume_dependencies and hoped != verdicts
    hot_s = _HOT_SHARE * max(tree.time_s, default=0.0)
    for root in _roots(profile, tree):
        head = tree.instances[root]
        kernel = stated.kernels.get(head.loop)
        evaluated = KernelData(tree, root, kernel, objects, scales, profile.checks.get(head.loop)) if kernel else None
        data.append(evaluated.plan() if evaluated else data_of_spans(head, objects, scales))
        scheme = suggested = scheme_of_profile(tree, root, verdicts, options)
        if kernel and evaluated and head.loop in stated.current:
            scheme = scheme_of_kernel(tree, root, kernel, evaluated.located)
        kernels.append(planned := plan_kernel(tree, scheme, objects, options.force_32bit))
        if could_differ:
            if_parallel = scheme_of_profile(tree, root, hoped, options)
            if (if_parallel.parallel, if_parallel.range) != (suggested.parallel, suggested.range):
                alternatives[IF_PARALLEL, root] = plan_kernel(tree, if_parallel, objects, options.force_32bit)
        if planned.parallel and tree.time_s[root] > hot_s:
            if planned.traffic.scattered:
                alternatives[COALESCED, root] = coalesced(planned)
            if any(kind.startswith("fp64") for kind in planned.operations):
                alternatives[SINGLE, root] = plan_kernel(tree, scheme, objects, narrow=True)
    return ProgramPlan(
        profile=profile,
        options=options,
        tree=tree,
        verdicts=verdicts,
        kernels=tuple(kernels),
        data=tuple(data),
        portable=frozenset(stated.kernels.keys() - stated.by_hand.keys()),
        by_hand=stated.by_hand,
        needs_shared=frozenset(loop for loop, kernel in stated.kernels.items() if needs_shared(kernel)),
        alternatives=alternatives,
        launches=plan_launches(profile.kernels) if profile.kernels else (),
    )


def _roots(profile: Profile, tree: LoopTree) -> list[int]:
    """Returns the outermost instances of the loops that can run on a GPU."""
    roots: list[int] = []
    for loop, indices in tree.outermost.items():
        if not profile.program.loops[loop - 1].container:
            roots += (index for index in indices if not tree.outside_calls[index])
    return sorted(roots)


def _object_scales(tree: LoopTree, count: int, options: PlanOptions) -> list[float]:
    """Returns a half for each object of 64-bit elements, if those are taken as 32-bit ones, and else one."""
    scales = [1.0] * count
    for instance in tree.instances if options.force_32bit else ():
        for access in instance.accesses:
            if access.size_bytes == 8:
                scales[access.object] = 0.5
    return scales
