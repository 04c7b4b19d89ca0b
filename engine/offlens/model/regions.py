"""Chooses the loops to offload, for the least total time: a loop or loops inside it, never both."""

from collections.abc import Callable

import numpy as np

from offlens.model.table import Array
from offlens.model.transfers import Moved, Transfers
from offlens.plan.program import ProgramPlan
from offlens.profile import NO_PARENT

_ROUNDS = 6
_TINY_S = 1e-12


def best_over_tree(plan: ProgramPlan, gains_s: Array) -> list[int]:
    """The kernels with the largest sum of gains of which none holds another."""
    instances = plan.tree.instances
    own = {
        kernel.instance: (gain, at)
        for at, (kernel, gain) in enumerate(zip(plan.kernels, gains_s.tolist(), strict=True))
    }
    below = [0.0] * len(instances)
    picks: list[list[int]] = [[] for _ in instances]
    chosen: list[int] = []
    for index in reversed(range(len(instances))):
        gain, kernel = own.get(index, (0.0, 0))
        if gain > below[index]:
            below[index], picks[index] = gain, [kernel]
        if (parent := instances[index].parent) == NO_PARENT:
            chosen += picks[index]
        else:
            below[parent] += below[index]
            picks[parent] += picks[index]
    return sorted(chosen)


def reuse_groups(transfers: Transfers, regions: list[int]) -> list[list[int]]:
    """Regions that are linked through objects they share."""
    groups: list[tuple[set[int], list[int]]] = []
    for region in regions:
        objects = set(np.flatnonzero(transfers.resident_bytes[region] * transfers.tracked).tolist())
        linked = [group for group in groups if group[0] & objects]
        groups = [group for group in groups if not group[0] & objects]
        groups.append(
            (objects.union(*(each for each, _ in linked)), sorted([region, *(r for _, each in linked for r in each)]))
        )
    return [members for _, members in groups]


def best_with_reuse(
    plan: ProgramPlan, transfers: Transfers, gains_s: Array, tax_s: Callable[[Moved], Array]
) -> list[int]:
    """`gains_s` leave transfers out.

    Starts from every loop that gains, and from those that lose less than their data would cost to bring
    back to the host. Then drops regions, or whole groups, for as long as that saves time.
    """

    def totals(choices: list[list[int]]) -> Array:
        taxes = tax_s(transfers.kept(np.array([transfers.cover(choice) for choice in choices]))).sum(axis=1)
        net: Array = np.array([gains_s[choice].sum() for choice in choices]) - taxes
        return net

    alone_s = tax_s(transfers.alone)
    current = best_over_tree(plan, np.where((gains_s <= 0) & (gains_s + alone_s > 0), _TINY_S, gains_s))
    for _ in range(_ROUNDS):
        removals = [*([region] for region in current), *(g for g in reuse_groups(transfers, current) if len(g) > 1)]
        scores = totals([current, *([r for r in current if r not in removed] for removed in removals)])
        saving = sorted(
            ((scores[at + 1], removed) for at, removed in enumerate(removals) if scores[at + 1] >= scores[0]),
            reverse=True,
        )
        if not saving:
            break
        steps = []
        for _, removed in saving:
            current = [region for region in current if region not in removed]
            steps.append(current)
        current = steps[len(steps) - 1 - int(np.argmax(totals(steps)[::-1]))]
    plain = best_over_tree(plan, gains_s - alone_s)
    return current if np.diff(totals([plain, current]))[0] > 0 else plain
