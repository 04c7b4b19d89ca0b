"""Chooses the loops to offload, for the least total time: a loop or loops inside it, never both."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from offlens.model.reuse import Flows, Reuse
from offlens.model.table import Array
from offlens.model.transfers import Moved, Transfers
from offlens.plan.program import ProgramPlan

_ROUNDS = 4
_TINY_S = 1e-12
_SEARCH_CELLS = 2_000_000  # removals weighed in a round, times the program's kernels and flows
_LEAST_REMOVALS = 32


class Nesting:
    """A port replaces a source loop for all its callers, so loops are chosen, not their single instances."""

    def __init__(self, plan: ProgramPlan) -> None:
        tree, row_of = plan.tree, {kernel.instance: row for row, kernel in enumerate(plan.kernels)}
        self.loops = np.array([tree.instances[kernel.instance].loop for kernel in plan.kernels], int)
        inside = [[row_of[at] for at in tree.subtree(k.instance)[1:] if at in row_of] for k in plan.kernels]
        around = [[row_of[at] for at in tree.ancestors(k.instance) if at in row_of] for k in plan.kernels]
        self.sizes = np.array([len(rows) + 1 for rows in inside], float)
        self._around = around
        rows = self.by_loop(list(range(len(self.loops))))
        whole = (own for loop, own in rows.items() if len(own) == len(tree.outermost[loop]))
        innermost_first = sorted(whole, key=lambda own: (self.sizes[own].max(), own))
        self._order = [(own, [each for row in own for each in inside[row]]) for own in innermost_first]

    def best(self, gains_s: Array) -> list[int]:
        """The kernels to offload, of which none holds another. A loop replaces those inside it if it gains more."""
        gains, chosen = gains_s.tolist(), set[int]()
        for own, inside in self._order:
            free = [row for row in own if chosen.isdisjoint(self._around[row])]
            if sum(gains[row] for row in free) > sum(gains[row] for row in inside if row in chosen):
                chosen.difference_update(inside)
                chosen.update(free)
        return sorted(chosen)

    def by_loop(self, rows: list[int]) -> dict[int, list[int]]:
        grouped = defaultdict(list)
        for row, loop in zip(rows, self.loops[rows].tolist(), strict=True):
            grouped[loop].append(row)
        return grouped


def reuse_groups(transfers: Transfers, regions: list[int]) -> list[list[int]]:
    """Regions that are linked through objects they share."""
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


def _bundled(removals: list[list[int]], stakes_s: list[float], most: int) -> list[list[int]]:
    """No more than `most` removals: those with the most at stake by themselves, and the rest with their neighbours."""
    if len(removals) <= most:
        return removals
    ranked, half = sorted(removals, key=lambda rows: -sum(stakes_s[row] for row in rows)), most // 2
    rest = sorted(ranked[half:])
    size = math.ceil(len(rest) / half)
    return ranked[:half] + [[row for rows in rest[at : at + size] for row in rows] for at in range(0, len(rest), size)]


def best_with_reuse(
    nesting: Nesting, transfers: Transfers, flows: Flows, gains_s: Array, tax_s: Callable[[Moved], Array]
) -> list[int]:
    """`gains_s` leave transfers out.

    Starts from every loop that gains, and from those that lose less than their data would cost to bring
    back to the host. Then drops regions, or whole groups, for as long as that saves time.
    """

    def totals(whole: list[int], removals: list[list[int]], cumulative: bool = False) -> Array:
        """The net gain of `whole` after each removal, alone or together with those before it."""
        reuse, places = Reuse(transfers, flows, whole), {region: at for at, region in enumerate(whole)}
        cover, kept = reuse.cover(range(len(whole))), np.ones((len(removals), len(whole) + 1), bool)
        for at, removed in enumerate(removals):
            kept[at : None if cumulative else at + 1, [places[region] for region in removed]] = False
        taxes = tax_s(reuse.kept(np.where(kept[:, cover], cover, -1))).sum(axis=1)
        net: Array = np.where(kept[:, :-1], gains_s[whole], 0).sum(axis=1) - taxes
        return net

    alone_s = tax_s(transfers.alone)
    net_s, spared_s = (np.bincount(nesting.loops, each)[nesting.loops] for each in (gains_s, alone_s))
    current = nesting.best(np.where((net_s <= 0) & (net_s + spared_s > 0), _TINY_S, gains_s))
    stakes_s, loops = (np.abs(gains_s) + alone_s).tolist(), nesting.loops.tolist()
    most = max(_SEARCH_CELLS // (len(gains_s) + len(flows.root)), _LEAST_REMOVALS)
    for _ in range(_ROUNDS):
        by_loop = nesting.by_loop(current)
        groups = ({loops[row] for row in rows} for rows in reuse_groups(transfers, current) if len(rows) > 1)
        together = [sorted(row for loop in group for row in by_loop[loop]) for group in groups]
        removals = _bundled([*by_loop.values(), *together], stakes_s, most)
        scores = totals(current, [[], *removals]).tolist()
        saving = sorted(
            ((scores[at + 1], removed) for at, removed in enumerate(removals) if scores[at + 1] >= scores[0]),
            reverse=True,
        )
        if not saving:
            break
        steps = [removed for _, removed in saving]
        taken = len(steps) - int(np.argmax(totals(current, steps, True)[::-1]))
        dropped = {region for removed in steps[:taken] for region in removed}
        current = [region for region in current if region not in dropped]
    plain = nesting.best(gains_s - alone_s)
    return current if totals(current, [[]])[0] > totals(plain, [[]])[0] else plain
