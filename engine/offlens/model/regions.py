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
        self._rows = dict(self.by_loop(list(range(len(self.loops)))))
        portable = [loop for loop, rows in self._rows.items() if len(rows) == len(tree.outermost[loop])]
        portable.sort(key=lambda loop: (self.sizes[self._rows[loop]].max(), self._rows[loop]))
        self._innermost_first = [(loop, sorted(overlapping[loop])) for loop in portable]

    def best(self, gains_s: Array) -> list[int]:
        """Returns the kernels to offload, none overlapping another. A loop replaces its rivals if it gains more."""
        loop_gains_s, chosen = np.bincount(self.loops, gains_s).tolist(), set[int]()
        for _ in range(2):  # a loop that was replaced may have left room for those that it had replaced
            for loop, overlapping in self._innermost_first:
                rivals = [other for other in overlapping if other in chosen]
                if loop_gains_s[loop] > sum(loop_gains_s[other] for other in rivals):
                    chosen.difference_update(rivals)
                    chosen.add(loop)
        return sorted(row for loop in chosen for row in self._rows[loop])

    def by_loop(self, rows: list[int]) -> dict[int, list[int]]:
        grouped = defaultdict(list)
        for row, loop in zip(rows, self.loops[rows].tolist(), strict=True):
            grouped[loop].append(row)
        return grouped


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


def _linked(
    transfers: Transfers, regions: list[int], loops: list[int], by_loop: dict[int, list[int]]
) -> list[list[int]]:
    """Returns, for each group of these regions that share objects, all the kernels of its loops."""
    linked = []
    for rows in reuse_groups(transfers, regions):
        if len(rows) > 1:
            members = {loops[row] for row in rows}
            linked.append(sorted(row for loop in members for row in by_loop[loop]))
    return linked


def _bundled(removals: list[list[int]], stakes_s: list[float], most: int) -> list[list[int]]:
    """Returns at most `most` removals. Those with most at stake stay single, and the rest merge with neighbours."""
    if len(removals) <= most:
        return removals
    ranked, half = sorted(removals, key=lambda rows: -sum(stakes_s[row] for row in rows)), most // 2
    rest = sorted(ranked[half:])
    size = math.ceil(len(rest) / half)
    return ranked[:half] + [[row for rows in rest[at : at + size] for row in rows] for at in range(0, len(rest), size)]


def best_with_reuse(
    nesting: Nesting, transfers: Transfers, flows: Flows, gains_s: Array, tax_s: Callable[[Moved], Array]
) -> list[int]:
    """Returns the regions if data can stay on the device. `gains_s` leave transfers out.

    Starts from every loop that gains, and from those that lose less than their data would cost to bring
    back to the host. Then drops regions, or whole groups, for as long as that saves time. Those that lose are
    weighed in groups of their own as well, since they may save copies only for each other.
    """

    def totals(whole: list[int], removals: list[list[int]], cumulative: bool = False) -> Array:
        """Returns the net gain of `whole` after each removal, alone or together with those before it."""
        reuse, places = Reuse(transfers, flows, whole), {region: at for at, region in enumerate(whole)}
        cover, kept = reuse.cover(range(len(whole))), np.ones((len(removals), len(whole) + 1), bool)
        for at, removed in enumerate(removals):
            kept[at : None if cumulative else at + 1, [places[region] for region in removed]] = False
        taxes = tax_s(reuse.kept(np.where(kept[:, cover], cover, -1))).sum(axis=1)
        net: Array = np.where(kept[:, :-1], gains_s[whole], 0).sum(axis=1) - taxes
        return net

    alone_s = tax_s(transfers.alone)
    net_s, spared_s = (np.bincount(nesting.loops, per_kernel_s)[nesting.loops] for per_kernel_s in (gains_s, alone_s))
    current = nesting.best(np.where((net_s <= 0) & (net_s + spared_s > 0), _TINY_S, gains_s))
    stakes_s, loops = (np.abs(gains_s) + alone_s).tolist(), nesting.loops.tolist()
    most = max(_SEARCH_CELLS // (len(gains_s) + len(flows.root)), _LEAST_REMOVALS)
    for _ in range(_ROUNDS):
        by_loop = nesting.by_loop(current)
        losing = [row for row in current if net_s[row] <= 0]
        together = [*_linked(transfers, current, loops, by_loop), *_linked(transfers, losing, loops, by_loop)]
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
