"""Chooses the loops to offload, for the least total time: a loop or loops inside it, never both."""

from collections.abc import Callable

import numpy as np

from offlens.model.table import Array
from offlens.model.transfers import Moved, Transfers
from offlens.plan.program import ProgramPlan

_ROUNDS = 4
_TINY_S = 1e-12


class Nesting:
    """A port replaces a source loop for all its callers, so loops are chosen, not their single instances."""

    def __init__(self, plan: ProgramPlan) -> None:
        tree, row_of = plan.tree, {kernel.instance: row for row, kernel in enumerate(plan.kernels)}
        self.loops = np.array([tree.instances[kernel.instance].loop for kernel in plan.kernels], int)
        inside = [[row_of[at] for at in tree.subtree(k.instance)[1:] if at in row_of] for k in plan.kernels]
        around = [[row_of[at] for at in tree.ancestors(k.instance) if at in row_of] for k in plan.kernels]
        self.sizes = np.array([len(rows) + 1 for rows in inside], float)
        self._around = around
        rows = {loop: np.flatnonzero(self.loops == loop).tolist() for loop in set(self.loops.tolist())}
        whole = (own for loop, own in rows.items() if len(own) == len(tree.outermost[loop]))
        innermost_first = sorted(whole, key=lambda own: (self.sizes[own].max(), own))
        self._order = [(own, [each for row in own for each in inside[row]]) for own in innermost_first]

    def best(self, gains_s: Array) -> list[int]:
        """The kernels to offload, of which none holds another. A loop replaces those inside it if it gains more."""
        gains, chosen = gains_s.tolist(), set[int]()
        for own, inside in self._order:
            free = [row for row in own if chosen.isdisjoint(self._around[row])]
            if sum(gains[row] for row in free) > sum(gains[row] for row in inside if row in chosen):
                chosen = chosen.difference(inside).union(free)
        return sorted(chosen)

    def by_loop(self, rows: list[int]) -> list[list[int]]:
        loops = self.loops[rows].tolist()
        return [[row for row, each in zip(rows, loops, strict=True) if each == loop] for loop in dict.fromkeys(loops)]


def reuse_groups(transfers: Transfers, regions: list[int]) -> list[list[int]]:
    """Regions that are linked through objects they share."""
    groups: list[tuple[set[int], list[int]]] = []
    for region in regions:
        objects = transfers.objects_of[region]
        linked = [group for group in groups if group[0] & objects]
        groups = [group for group in groups if not group[0] & objects]
        groups.append(
            (objects.union(*(each for each, _ in linked)), sorted([region, *(r for _, each in linked for r in each)]))
        )
    return [members for _, members in groups]


def best_with_reuse(
    nesting: Nesting, transfers: Transfers, gains_s: Array, tax_s: Callable[[Moved], Array]
) -> list[int]:
    """`gains_s` leave transfers out.

    Starts from every loop that gains, and from those that lose less than their data would cost to bring
    back to the host. Then drops regions, or whole groups, for as long as that saves time.
    """

    def totals(whole: list[int], choices: list[list[int]]) -> Array:
        """The net gain of each choice from `whole`."""
        cover, kept = transfers.cover(whole), np.zeros((len(choices), len(gains_s) + 1), bool)
        for row, choice in zip(kept, choices, strict=True):
            row[choice] = True
        taxes = tax_s(transfers.kept(np.where(kept[:, cover], cover, -1))).sum(axis=1)
        net: Array = np.where(kept[:, :-1], gains_s, 0).sum(axis=1) - taxes
        return net

    alone_s = tax_s(transfers.alone)
    net_s, spared_s = (np.bincount(nesting.loops, each)[nesting.loops] for each in (gains_s, alone_s))
    current = nesting.best(np.where((net_s <= 0) & (net_s + spared_s > 0), _TINY_S, gains_s))
    for _ in range(_ROUNDS):
        removals = nesting.by_loop(current)
        groups = (set(nesting.loops[rows]) for rows in reuse_groups(transfers, current) if len(rows) > 1)
        removals += [[row for row in current if nesting.loops[row] in loops] for loops in groups]
        scores = totals(current, [current, *([r for r in current if r not in removed] for removed in removals)])
        saving = sorted(
            ((scores[at + 1], removed) for at, removed in enumerate(removals) if scores[at + 1] >= scores[0]),
            reverse=True,
        )
        if not saving:
            break
        steps, whole = [], current
        for _, removed in saving:
            current = [region for region in current if region not in removed]
            steps.append(current)
        current = steps[len(steps) - 1 - int(np.argmax(totals(whole, steps)[::-1]))]
    plain = nesting.best(gains_s - alone_s)
    return current if totals(current, [current])[0] > totals(plain, [plain])[0] else plain
