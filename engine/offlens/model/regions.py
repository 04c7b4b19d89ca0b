"""How the loops that could be regions lie in each other, and which regions share data."""

from collections import defaultdict

import numpy as np

from offlens.model.table import Array
from offlens.model.transfers import Transfers
from offlens.plan.program import ProgramPlan


class Nesting:
    """A port replaces a source loop for all its callers, so loops are chosen, not their single instances.

    Two loops overlap if one runs inside the other in any calling context.
    """

    def __init__(self, plan: ProgramPlan) -> None:
        tree, planned = plan.tree, {kernel.instance for kernel in plan.kernels}
        self.loops = np.array([tree.instances[kernel.instance].loop for kernel in plan.kernels], int)
        self.sizes = np.array([len(planned.intersection(tree.subtree(k.instance))) for k in plan.kernels], float)
        overlapping = defaultdict(set)
        for kernel in plan.kernels:
            inner = tree.instances[kernel.instance].loop
            for outer in tree.ancestors(kernel.instance):
                overlapping[inner].add(tree.instances[outer].loop)
                overlapping[tree.instances[outer].loop].add(inner)
        row_of = {kernel.instance: row for row, kernel in enumerate(plan.kernels)}
        self.parents = []  # the innermost kernel around each, or -1
        self._rows: dict[int, list[int]] = defaultdict(list)
        for row, kernel in enumerate(plan.kernels):
            self.parents.append(
                next((row_of[outer] for outer in tree.ancestors(kernel.instance) if outer in row_of), -1)
            )
            self._rows[tree.instances[kernel.instance].loop].append(row)
        portable = [loop for loop, rows in self._rows.items() if len(rows) == len(tree.outermost[loop])]
        self.is_whole = np.isin(self.loops, portable)  # the loop can run on a GPU for all its callers
        portable.sort(key=lambda loop: (self.sizes[self._rows[loop]].max(), self._rows[loop]))
        self._innermost_first = [(loop, sorted(overlapping[loop])) for loop in portable]

    def best(self, gains_s: Array) -> list[int]:
        """Returns the kernels to offload, none overlapping another. A loop replaces its rivals if it gains more.

        That is the best choice if each kernel's gain is its own, and all of a loop's callers lie in the same loops.
        """
        loop_gains_s, chosen = np.bincount(self.loops, gains_s).tolist(), set[int]()
        for _ in range(2):  # a loop that was replaced may have left room for those that it had replaced
            for loop, overlapping in self._innermost_first:
                rivals = [other for other in overlapping if other in chosen]
                if loop_gains_s[loop] > sum(loop_gains_s[other] for other in rivals):
                    chosen.difference_update(rivals)
                    chosen.add(loop)
        return sorted(row for loop in chosen for row in self._rows[loop])

    def per_loop(self, per_kernel: Array) -> Array:
        """Returns, for each kernel, the sum over those of its loop."""
        sums: Array = np.bincount(self.loops, per_kernel).astype(float)[self.loops]
        return sums


def reuse_groups(transfers: Transfers, regions: list[int]) -> list[list[int]]:
    """Returns the regions in groups that are linked through the objects they share."""
    groups: list[tuple[set[int], list[int]]] = []
    for region in regions:
        objects = transfers.objects_of[region]
        linked = [group for group in groups if not objects.isdisjoint(group[0])]
        groups = [group for group in groups if objects.isdisjoint(group[0])]
        shared, members = linked[0] if linked else (set(), [])
        for more_objects, more_members in (*linked[1:], (objects, [region])):
            shared.update(more_objects)
            members.extend(more_members)
        groups.append((shared, members))
    return [sorted(members) for _, members in groups]
