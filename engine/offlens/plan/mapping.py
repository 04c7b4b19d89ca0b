"""Which loops of a nest become the kernel's range, and which of them neighbouring work-items step through."""

from collections.abc import Mapping
from dataclasses import dataclass

from offlens.measured.profile import Access, Instance, Pattern
from offlens.plan.options import PlanOptions
from offlens.plan.tree import LoopTree
from offlens.plan.verdicts import Verdict

MOST_DIMENSIONS = 3
GROUP_ITEMS = 256
GROUP_WIDTH = 32  # of a work-group along the fastest dimension, where there are several
_COUNTER_BYTES = 16  # two stores of the widest integer


@dataclass(frozen=True)
class Range:
    nest: tuple[int, ...]  # instances, outermost first
    order: tuple[int, ...]  # the same, from the slowest to the fastest

    @property
    def fastest(self) -> int:
        return self.order[-1]


def mean_trips(tree: LoopTree, index: int) -> float:
    return tree.instances[index].iterations / tree.instances[index].calls


def levels(tree: LoopTree, index: int, access: Access) -> dict[int, Pattern | None]:
    """An access's pattern at its own instance and at each around it."""
    return dict(zip((index, *tree.ancestors(index)), access.patterns, strict=True))


def choose_range(tree: LoopTree, root: int, verdicts: Mapping[int, Verdict], options: PlanOptions) -> Range:
    nest = [root]
    for wanted in options.mappings:
        while len(nest) < len(wanted) and (
            inner := [c for c in tree.children[nest[-1]] if tree.instances[c].loop in wanted]
        ):
            nest.append(inner[0])
        if {tree.instances[index].loop for index in nest} == set(wanted):
            return Range(tuple(nest), tuple(sorted(nest, key=lambda index: wanted.index(tree.instances[index].loop))))
        nest = [root]
    while options.collapse and len(nest) < MOST_DIMENSIONS and _collapses(tree, nest[-1], verdicts):
        nest.append(tree.children[nest[-1]][0])
    fastest = min(reversed(nest), key=lambda level: _sectors(tree, root, level))
    return Range(tuple(nest), (*(index for index in nest if index != fastest), fastest))


def _collapses(tree: LoopTree, outer: int, verdicts: Mapping[int, Verdict]) -> bool:
    """Whether a loop holds nothing but one rectangular loop that is as parallel as itself."""
    if len(tree.children[outer]) != 1:
        return False
    parent, child = tree.instances[outer], tree.instances[tree.children[outer][0]]
    above, below = verdicts[parent.loop], verdicts.get(child.loop)
    if not below or not below.is_parallel or (below.is_assumed and not above.is_assumed):
        return False
    shared = {*child.evidence.scalar_reductions, *child.evidence.memory_reductions, *below.reductions}
    if not shared <= {*parent.evidence.scalar_reductions, *above.reductions}:
        return False
    perfect = child.calls == parent.iterations and _stores_only_a_counter(parent) and child.iterations > 0
    return perfect and (child.rectangular or child.least_trips == child.most_trips)


def _stores_only_a_counter(loop: Instance) -> bool:
    """An inner loop's counter lies in memory if a callee is given it. It is then set before and after that loop."""
    stores_elsewhere = any(access.writes for access in loop.accesses)
    return not loop.stored_bytes or (not stores_elsewhere and loop.stored_bytes <= _COUNTER_BYTES * loop.iterations)


def _sectors(tree: LoopTree, root: int, level: int) -> float:
    """Sectors requested if neighbouring work-items step through this loop. A store counts double."""
    total = 0.0
    for index in tree.subtree(root):
        for access in tree.instances[index].accesses:
            pattern = levels(tree, index, access).get(level)
            total += access.count * len(access.offsets) * (pattern.sectors[0] if pattern else 0) * (1 + access.writes)
    return total
