"""What crosses the bus when data stays on the device between regions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offlens.measured.profile import NO_PARENT, Flow
from offlens.model.table import Array
from offlens.model.transfers import Moved, Transfers

Indices = NDArray[np.int_]
_RECURRING = 8  # a crossing seen this often also happened in the calls that were not measured


@dataclass(frozen=True)
class Flows:
    """The steps in the histories of the objects' versions. Each history has a root, which wrote the version."""

    parent: Indices
    root: Indices
    object: Indices
    instance: Indices  # -1 for code that is on the host in any case
    count: Indices
    layers: list[Indices]  # the steps at each depth from 2

    def among(self, numbers: Indices) -> "Flows":
        """Renumbers the loop instances, and returns only the histories that have one whose new number is not -1."""
        instance, involved = numbers[self.instance], np.zeros(len(self.root), bool)
        involved[self.root[instance >= 0]] = True
        live = involved[self.root]
        at, steps = np.cumsum(live) - 1, np.flatnonzero(live)
        layers = [at[layer[live[layer]]] for layer in self.layers]
        return Flows(
            at[self.parent[steps]], at[self.root[steps]], self.object[steps], instance[steps], self.count[steps], layers
        )


def merge_flows(flows: Sequence[Flow]) -> Flows:
    """Merges the steps that one loop takes in a row, since a loop is wholly on one side."""
    steps: dict[tuple[int, int, int], int] = {}
    rows: list[list[int]] = []  # parent, root, depth, object, instance, count
    merged: list[int] = []
    for flow in flows:
        parent = merged[flow.parent] if flow.parent != NO_PARENT else NO_PARENT
        if parent != NO_PARENT and rows[parent][4] == flow.instance:
            merged.append(parent)
            continue
        merged.append(at := steps.setdefault((parent, flow.object, flow.instance), len(rows)))
        if at == len(rows):
            root, depth = (rows[parent][1], rows[parent][2] + 1) if parent != NO_PARENT else (at, 0)
            rows.append([parent, root, depth, flow.object, flow.instance, 0])
        rows[at][5] += flow.count
    parents, roots, depths, objects, instances, counts = np.array(rows, int).reshape(-1, 6).T
    layers = [np.flatnonzero(depths == depth) for depth in range(2, depths.max(initial=0) + 1)]
    return Flows(parents, roots, objects, instances, counts, layers)


class Reuse:
    """Weighs choices among some kernels, all others being on the host. A kernel is known by its place in that list.

    Work and memory grow with these kernels, not with the program.
    """

    def __init__(self, transfers: Transfers, flows: Flows, kernels: list[int]) -> None:
        """`kernels` are in the order of the plan."""
        instances = sorted({member for kernel in kernels for member in transfers.members[kernel]})
        numbers = np.full(transfers.instance_count + 1, -1)
        numbers[instances] = np.arange(len(instances))
        self._flows, self._instance_count = flows.among(numbers), len(instances)
        self._members = [transfers.members[kernel] for kernel in kernels]
        self._numbers = numbers
        self._needed_bytes, self._written_bytes, self._touched_bytes = (
            sizes[kernels] for sizes in (transfers.needed_bytes, transfers.written_bytes, transfers.touched_bytes)
        )
        self._alone, self._unmeasured = transfers.alone.of(kernels), transfers.unmeasured[kernels]
        self._passing_bytes, self._launches = transfers.passing_bytes[:, kernels], transfers.launches[kernels]
        owners, self._result_writers = np.nonzero((self._written_bytes * transfers.lasting).T)
        self._results, self._result_starts = np.unique(owners, return_index=True)

    def members(self, kernel: int) -> Indices:
        return self._numbers[self._members[kernel]]

    def cover(self, regions: Sequence[int]) -> Indices:
        """Returns the region that each loop instance runs in, or -1. A last entry stands for code on the host."""
        cover = np.full(self._instance_count + 1, -1)
        cover[self._numbers[[member for region in regions for member in self._members[region]]]] = [
            region for region in regions for _ in self._members[region]
        ]
        return cover

    def kept(self, covers: Indices) -> Moved:
        """Returns the transfers of each kernel, with a row for each row of `covers`.

        An object crosses only when the other side is next to touch a new version of it.
        """
        flows, choices, kernels = self._flows, len(covers), len(self._members)
        chosen = np.zeros((choices, kernels + 1), bool)
        chosen[np.arange(choices)[:, None], covers] = True
        chosen = chosen[:, :-1]
        region = covers[:, flows.instance].T
        crossed = (region >= 0) != (region >= 0)[flows.root]
        earlier = np.zeros_like(crossed)
        for layer in flows.layers:
            earlier[layer] = earlier[flows.parent[layer]] | crossed[flows.parent[layer]]
        flow, choice = np.nonzero(crossed & ~earlier)
        inward, owner = region[flow, choice] >= 0, flows.object[flow]
        payer = np.where(inward, region[flow, choice], region[flows.root[flow], choice])
        count = flows.count[flow] * np.where(flows.count[flow] >= _RECURRING, self._unmeasured[payer], 1)
        # One copy serves every region, so it is as large as the largest span among those of the first row.
        common = chosen[0]
        largest_in, largest_out = (
            sizes[common].max(axis=0, initial=0) for sizes in (self._touched_bytes, self._written_bytes)
        )
        fills = (self._needed_bytes[payer, owner] == 0) & (self._touched_bytes[payer, owner] >= 0.9 * largest_in[owner])
        size_in = np.where(fills, 0.0, np.maximum(largest_in[owner], self._needed_bytes[payer, owner]))
        size_out = np.maximum(largest_out[owner], self._written_bytes[payer, owner])

        def charged(amounts: Array) -> Array:
            return (
                np.bincount(choice * kernels + payer, amounts, choices * kernels)
                .reshape(choices, kernels)
                .astype(float)
            )

        to_bytes = charged(np.where(inward, count * size_in, 0.0))
        from_bytes = charged(np.where(inward, 0.0, count * size_out))
        copies = charged(np.where(inward & fills, 0.0, count))
        returned = np.zeros((choices, self._written_bytes.shape[1]), bool)
        returned[choice[~inward], owner[~inward]] = True
        self._add_results(chosen, returned, from_bytes, copies)
        limit = self._alone
        to_bytes, from_bytes = to_bytes + self._passing_bytes[0], from_bytes + self._passing_bytes[1]
        copies = np.minimum(copies, limit.copies)
        to_bytes = _within(to_bytes * chosen, limit.to_bytes * chosen)
        # The host remembers what a scan found until it changes the data, which then has to be sent again.
        rescanned = np.maximum(to_bytes / np.maximum(limit.to_bytes, 1), 1 / self._launches)
        return Moved(
            to_bytes,
            _within(from_bytes * chosen, limit.from_bytes * chosen),
            np.minimum(copies, limit.waits) * chosen,
            copies * chosen,
            limit.scan_s * rescanned * chosen,
        )

    def _add_results(
        self, chosen: NDArray[np.bool_], returned: NDArray[np.bool_], from_bytes: Array, copies: Array
    ) -> None:
        """Adds one copy to the host of each object that the device wrote and no counted code read: a likely result."""
        writing = chosen[:, self._result_writers]
        latest = np.maximum.reduceat(writing * np.arange(1, writing.shape[1] + 1), self._result_starts, axis=1) - 1
        choice, result = np.nonzero((latest >= 0) & ~returned[:, self._results])
        kernel = self._result_writers[latest[choice, result]]
        np.add.at(from_bytes, (choice, kernel), self._written_bytes[kernel, self._results[result]])
        np.add.at(copies, (choice, kernel), 1)


def _within(amounts: Array, limits: Array) -> Array:
    """Returns the amounts capped at their limits, with the excess spread over those that are below theirs."""
    held = np.minimum(amounts, limits)
    room, excess = limits - held, (amounts - held).sum(axis=1, keepdims=True)
    spread: Array = held + room * np.minimum(excess / np.maximum(room.sum(axis=1, keepdims=True), 1e-30), 1)
    return spread
