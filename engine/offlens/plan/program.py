"""Everything that the model needs of a program, worked out once for any number of devices."""

from dataclasses import dataclass, replace

from offlens.measured.profile import MemoryObject, Profile
from offlens.plan.kernel import KernelPlan, coalesced, plan_kernel
from offlens.plan.launches import plan_launches
from offlens.plan.mapping import choose_range
from offlens.plan.options import PlanOptions
from offlens.plan.ranks import for_one_gpu
from offlens.plan.tree import LoopTree
from offlens.plan.verdicts import Verdict, if_all_parallel, judge

COALESCED, SINGLE, IF_PARALLEL = "coalesced", "single precision", "if parallel"
_HOT_SHARE = 0.01


@dataclass(frozen=True)
class ProgramPlan:
    profile: Profile
    options: PlanOptions
    tree: LoopTree
    verdicts: dict[int, Verdict]  # by loop id
    kernels: tuple[KernelPlan, ...]  # for each outermost instance of a loop that can run on a GPU
    alternatives: dict[tuple[str, int], KernelPlan]  # by kind of change and loop instance
    object_scales: tuple[float, ...]  # a half for each object of 64-bit elements, if those are taken as 32-bit
    launches: tuple[KernelPlan, ...]  # of the kernels that really ran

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


def plan_program(profile: Profile, options: PlanOptions) -> ProgramPlan:
    profile = replace(profile, counts=for_one_gpu(profile.counts, options.ranks_per_gpu)) if profile.counts else profile
    tree = LoopTree(profile)
    verdicts = verdicts_of(profile, tree, options)
    objects = profile.counts.objects if profile.counts else ()
    roots = sorted(index for indices in tree.outermost.values() for index in indices if not tree.outside_calls[index])
    roots = [root for root in roots if not profile.program.loops[tree.instances[root].loop - 1].container]
    kernels = tuple(plan_kernel(tree, root, verdicts, objects, options) for root in roots)
    alternatives = _if_parallel(tree, kernels, verdicts, objects, options) if options.assume_dependencies else {}
    for kernel in kernels:
        if kernel.parallel and tree.time_s[kernel.instance] > _HOT_SHARE * max(tree.time_s):
            if kernel.traffic.scattered:
                alternatives[COALESCED, kernel.instance] = coalesced(kernel)
            if any(kind.startswith("fp64") for kind in kernel.operations):
                narrow = replace(options, force_32bit=True)
                alternatives[SINGLE, kernel.instance] = plan_kernel(tree, kernel.instance, verdicts, objects, narrow)
    wide = {a.object for each in tree.instances for a in each.accesses if a.size_bytes == 8 and options.force_32bit}
    scales = tuple(0.5 if index in wide else 1.0 for index in range(len(objects)))
    launches = plan_launches(profile.kernels) if profile.kernels else ()
    return ProgramPlan(profile, options, tree, verdicts, kernels, alternatives, scales, launches)


def _if_parallel(
    tree: LoopTree,
    kernels: tuple[KernelPlan, ...],
    verdicts: dict[int, Verdict],
    objects: tuple[MemoryObject, ...],
    options: PlanOptions,
) -> dict[tuple[str, int], KernelPlan]:
    """The kernels that would be different if a dependencies run found every unchecked loop parallel."""
    hoped = if_all_parallel(verdicts)
    changed = {}
    for kernel in kernels:
        root = kernel.instance
        if not hoped[tree.instances[root].loop].is_parallel:
            continue
        if not kernel.parallel or choose_range(tree, root, hoped, options) != kernel.range:
            changed[IF_PARALLEL, root] = plan_kernel(tree, root, hoped, objects, options)
    return changed
