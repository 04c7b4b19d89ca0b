"""Finds the regions with the least total time when transfers tie the choices together.

A node stands for code that is wholly on the device or wholly on the host. An edge costs its capacity if it leads from
the device's side to the host's, so the cheapest choice is a minimum cut. Only one rule is not an edge: a loop that has
callers in different nodes is a region for all or for none. Where a cut breaks it, both cases are searched.
"""

from dataclasses import dataclass

import numpy as np

from offlens.model.regions import Nesting
from offlens.model.reuse import Flags, Indices, Reuse
from offlens.model.table import Array

_HOST = 0  # the node
_MOST_TRIED = 1 << 20  # choices times their size, up to which all are tried. That is quicker than loading the solver
_SEARCHED_EDGES, _FEWEST_CUTS, _MOST_CUTS = 500_000, 16, 300
_WHOLE = 1 << 28  # the capacity that all gains together are scaled to. The solver's integers have 32 bits
_ENDLESS = 2 * _WHOLE
_TOLERANCE = 1e-6  # of all gains together


@dataclass(frozen=True)
class Found:
    regions: list[int]  # kernels
    gap_s: float = 0.0  # by which other regions may be faster, if the search was cut short


def best_regions(nesting: Nesting, gains_s: Array, reuse: Reuse | None, costs_s: Array) -> Found:
    """`costs_s` are those of the crossings. `gains_s` leave them out, and are -inf for kernels that are not allowed."""
    at_stake_s = reuse.at_stake_s(costs_s) if reuse else 0.0
    is_hopeful = (nesting.per_loop(gains_s + at_stake_s) > 0) & nesting.is_whole
    problem = _Problem(nesting, is_hopeful, gains_s, reuse, costs_s)
    if problem.gains_s.max() <= 0:
        return Found([])
    if not len(problem.costs_s) and problem.loop_count == len(problem.parents) - 1:
        return Found(nesting.best(np.where(is_hopeful, gains_s, 0)))
    if problem.size << problem.loop_count <= _MOST_TRIED:
        return Found(problem.kernels(_best_of_all(problem)))
    chosen, gap_s = _Search(problem).run()
    return Found(problem.kernels(chosen), gap_s)


class _Problem:
    """A node has the kernels of one loop that lie directly in one other node, and their code outside further nodes."""

    def __init__(self, nesting: Nesting, is_hopeful: Flags, gains_s: Array, reuse: Reuse | None, costs_s: Array):
        nodes: dict[tuple[int, int], int] = {}  # by loop and parent
        node_of = [_HOST] * (len(gains_s) + 1)  # the last is for code outside all kernels
        for row, (loop, hopeful) in enumerate(zip(nesting.loops.tolist(), is_hopeful.tolist(), strict=True)):
            parent = node_of[nesting.parents[row]]
            node_of[row] = nodes.setdefault((loop, parent), len(nodes) + 1) if hopeful else parent
        self.parents = np.array([_HOST, *(parent for _, parent in nodes)])
        ids, loops = np.unique(np.array([loop for loop, _ in nodes], int), return_inverse=True)
        self.loop_count, self.loops = len(ids), np.array([len(ids), *loops])  # the host's is a loop never chosen
        self._rows, node_of_row = np.flatnonzero(is_hopeful), np.array(node_of)
        self._nodes_of_rows = node_of_row[self._rows]
        self.gains_s = np.bincount(self._nodes_of_rows, gains_s[self._rows], len(self.parents))
        self.anchors = self.others = self.owners = np.zeros(0, int)
        self.costs_s, self.is_from_device = np.zeros(0), np.zeros(0, bool)
        if reuse:
            self._keep_crossings(reuse, costs_s, node_of_row)
        self.size = len(self.parents) + len(self.others)

    def _keep_crossings(self, reuse: Reuse, costs_s: Array, node_of: Indices) -> None:
        """Keeps those that cost anything and can still happen."""
        anchors, others = node_of[reuse.anchors], node_of[reuse.others]
        can_happen = (costs_s > 0) & ~(reuse.is_from_device & (anchors == _HOST))
        can_differ = (others != anchors[reuse.owners]) & ((others != _HOST) | reuse.is_from_device[reuse.owners])
        kept = can_differ & can_happen[reuse.owners]
        crossings, self.owners = np.unique(reuse.owners[kept], return_inverse=True)
        self.anchors, self.others = anchors[crossings], others[kept]
        self.costs_s, self.is_from_device = costs_s[crossings], reuse.is_from_device[crossings]

    def kernels(self, chosen: Flags) -> list[int]:
        rows: list[int] = self._rows[chosen[self.loops[self._nodes_of_rows]]].tolist()
        return rows

    def times_s(self, choices: Flags) -> Array:
        """Returns, for each row of flags by loop, its time less that with no region. It is infinite if regions nest."""
        is_head = np.pad(choices, ((0, 0), (0, 1)))[:, self.loops]
        is_on_device, around = is_head.copy(), self.parents
        while around.any():
            is_on_device |= is_head[:, around]
            around = self.parents[around]
        times_s = -(is_head @ self.gains_s)
        if len(self.costs_s):
            is_across = is_on_device[:, self.others] != self.is_from_device[self.owners]
            starts = np.flatnonzero(np.diff(self.owners, prepend=-1))
            happens = np.logical_or.reduceat(is_across, starts, axis=1)
            times_s += (happens & (is_on_device[:, self.anchors] == self.is_from_device)) @ self.costs_s
        return np.where((is_head & is_on_device[:, self.parents]).any(axis=1), np.inf, times_s)


def _best_of_all(problem: _Problem) -> Flags:
    numbers = np.arange(1 << problem.loop_count)
    choices = (numbers[:, None] >> np.arange(problem.loop_count) & 1).astype(bool)
    best: Flags = choices[np.argmin(problem.times_s(choices))]
    return best


@dataclass(frozen=True)
class _Branch:
    decided: dict[int, bool]  # by loop: whether it is a region
    bound_s: float  # no choice in this branch takes less
    split: int | None  # a loop that the cut made a region for some callers only


class _Search:
    """Branch and bound, depth first."""

    def __init__(self, problem: _Problem) -> None:
        self._problem, self._graph = problem, _Graph(problem)
        self._best, self._best_s = np.zeros(problem.loop_count, bool), 0.0

    def run(self) -> tuple[Flags, float]:
        """Returns the flags by loop, and how far their time may be from the least."""
        cuts_left = min(max(_SEARCHED_EDGES // self._problem.size, _FEWEST_CUTS), _MOST_CUTS)
        tolerance_s, pending = _TOLERANCE * self._graph.all_gains_s, [self._solve({})]
        while pending := [
            branch for branch in pending if branch.split is not None and branch.bound_s < self._best_s - tolerance_s
        ]:
            if cuts_left <= 0:
                return self._best, self._best_s - min(branch.bound_s for branch in pending)
            branch = pending.pop()
            assert branch.split is not None
            both = [self._solve({**branch.decided, branch.split: is_region}) for is_region in (False, True)]
            pending += sorted(both, key=lambda case: -case.bound_s)
            cuts_left -= len(both)
        return self._best, 0.0

    def _solve(self, decided: dict[int, bool]) -> _Branch:
        """Cuts once. The loops that are then regions for all their callers are a choice, and perhaps the best yet."""
        problem = self._problem
        is_on_device, bound_s = self._graph.cut(decided)
        is_head = is_on_device & ~is_on_device[problem.parents]
        heads, nodes = np.bincount(problem.loops, is_head)[:-1], np.bincount(problem.loops)[:-1]
        chosen, is_split = heads == nodes, (heads > 0) & (heads < nodes)
        if (time_s := float(problem.times_s(chosen[None])[0])) < self._best_s:
            self._best, self._best_s = chosen, time_s
        stakes_s = np.bincount(problem.loops, np.abs(problem.gains_s))[:-1]
        return _Branch(decided, bound_s, int(np.argmax(np.where(is_split, stakes_s, -1))) if is_split.any() else None)


class _Graph:
    """Its vertices are the nodes, one for each crossing, the device, and a source that keeps the flow in 32 bits."""

    def __init__(self, problem: _Problem) -> None:
        self._problem, nodes = problem, np.arange(len(problem.parents))
        crossings = len(nodes) + np.arange(len(problem.costs_s))
        self._device = len(nodes) + len(crossings)
        self._source = self._device + 1
        gains_s, losses_s = np.maximum(problem.gains_s, 0), np.maximum(-problem.gains_s, 0)
        self.all_gains_s = float(gains_s.sum())
        outward, of_others = problem.is_from_device, crossings[problem.owners]
        self._edges = [
            _edges(self._source, self._device, np.inf),
            _edges(problem.parents, nodes, np.inf),  # code in a region is on the device
            _edges(nodes, problem.parents, losses_s),  # paid by a region
            _edges(self._device, nodes, gains_s),  # forgone on the host,
            _edges(problem.parents, _HOST, gains_s),  # and inside another region
            _edges(*_directed(problem.anchors, crossings, outward), problem.costs_s),
            _edges(*_directed(of_others, problem.others, outward[problem.owners]), np.inf),
        ]

    def _edges_of(self, decided: dict[int, bool]) -> list[tuple[Indices, Indices, Array]]:
        edges = []
        for loop, is_region in decided.items():
            nodes = np.flatnonzero(self._problem.loops == loop)
            parents = self._problem.parents[nodes]
            if is_region:
                edges += [_edges(self._device, nodes, np.inf), _edges(parents, _HOST, np.inf)]
            else:
                edges.append(_edges(nodes, parents, np.inf))
        return edges

    def cut(self, decided: dict[int, bool]) -> tuple[Flags, float]:
        """Returns which nodes are on the device, as few as can be, and the time less that with no region."""
        from scipy.sparse import csr_array  # takes longer to load than a small program does to model
        from scipy.sparse.csgraph import breadth_first_order, maximum_flow

        tails, heads, times_s = map(np.concatenate, zip(*self._edges, *self._edges_of(decided), strict=True))
        matters, scale = (tails != _HOST) & (tails != heads), _WHOLE / self.all_gains_s
        ends = tails[matters].astype(np.int32), heads[matters].astype(np.int32)
        graph = csr_array((times_s[matters] * scale, ends), shape=(self._source + 1, self._source + 1))
        graph.data = np.rint(np.minimum(graph.data, _ENDLESS)).astype(np.int32)
        result = maximum_flow(graph, self._source, _HOST)
        reached = breadth_first_order(graph - result.flow > 0, self._source, return_predecessors=False)
        is_on_device = np.zeros(self._source + 1, bool)
        is_on_device[reached] = True
        return is_on_device[: len(self._problem.parents)], result.flow_value / scale - self.all_gains_s


def _edges(tails: Indices | int, heads: Indices | int, times_s: Array | float) -> tuple[Indices, Indices, Array]:
    tails, heads, times_s = np.broadcast_arrays(np.atleast_1d(tails), heads, times_s)
    return tails, heads, times_s


def _directed(ones: Indices, others: Indices, is_forwards: Flags) -> tuple[Indices, Indices]:
    """Returns the tails and the heads."""
    return np.where(is_forwards, ones, others), np.where(is_forwards, others, ones)
