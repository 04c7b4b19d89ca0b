"""What crosses the bus: with each region on its own, and with data kept on the device between regions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from offlens.model.options import ModelOptions
from offlens.model.table import Array
from offlens.plan.program import ProgramPlan
from offlens.profile import NO_PARENT
from offlens_devices import Device

_RECURRING = 8  # a crossing seen this often also happened in the calls that were not measured


@dataclass(frozen=True)
class Moved:
    """Summed over launches. The last axis runs over the kernels."""

    to_bytes: Array
    from_bytes: Array
    waits: Array  # times that the host waits for copies
    copies: Array

    def tax_s(self, device: Device, options: ModelOptions) -> Array:
        """Bytes over bandwidth, plus a latency per wait, plus a queued command for each further copy."""
        if device.integrated or options.hide_transfer_tax or not options.transfers:
            return np.zeros_like(self.to_bytes)
        fixed = self.waits * device["Copy_latency"] + np.maximum(self.copies - self.waits, 0) * device["Launch_latency"]
        return (self.to_bytes + self.from_bytes) / device["PCIe_BW"] + fixed

    def scaled(self, factor: Array) -> "Moved":
        return Moved(self.to_bytes * factor, self.from_bytes * factor, self.waits * factor, self.copies * factor)


class Transfers:
    """Device-free. Kernels are numbered as in the plan."""

    def __init__(self, plan: ProgramPlan) -> None:
        counts, tree = plan.profile.counts, plan.tree
        objects = counts.objects if counts else ()
        heads = [tree.instances[kernel.instance] for kernel in plan.kernels]
        sums = np.zeros((4, len(heads), len(objects)))
        for row, head in enumerate(heads):
            for span in head.spans:
                sums[:, row, span.object] += span.instances, span.needed_bytes, span.written_bytes, span.touched_bytes
        sums[1:] *= plan.object_scales
        instances, needed, written, touched = sums
        self.launches = np.array([head.calls for head in heads], float)
        self.tracked = np.array([each.kind not in ("small", "stack") for each in objects], bool)
        self.resident_bytes: Array = touched / self.launches[:, None]  # per kernel and object
        self._needed, self._written, self._touched = (
            each / np.maximum(instances, 1) for each in (needed, written, touched)
        )
        inward, outward = ((instances * (each > 0))[:, self.tracked].sum(axis=1) for each in (needed, written))
        waits = self.launches * ((inward > 0) * 1.0 + (written.sum(axis=1) > 0))
        self.alone = Moved(needed.sum(axis=1), written.sum(axis=1), waits, inward + outward)
        self._untracked = [each[:, ~self.tracked].sum(axis=1) for each in (needed, written)]
        lasting = np.array([each.count == 1 for each in objects], bool) & self.tracked
        owners, self._result_writers = np.nonzero((self._written * lasting).T)
        self._results, self._result_starts = np.unique(owners, return_index=True)
        self.objects_of = [set(np.flatnonzero(row * self.tracked).tolist()) for row in self.resident_bytes]
        self._unmeasured = np.array([head.calls / max(head.measured_calls, 1) for head in heads], float)
        self.members = [np.array(tree.subtree(kernel.instance)) for kernel in plan.kernels]
        self._instance_count = len(tree.instances)
        self._read_flows(plan)

    def _read_flows(self, plan: ProgramPlan) -> None:
        """Merges the steps that one loop takes in a row, since a loop is wholly on one side."""
        steps: dict[tuple[int, int, int], int] = {}
        rows: list[list[int]] = []  # parent, root, depth, object, instance, count
        merged: list[int] = []
        for flow in plan.profile.counts.flows if plan.profile.counts else ():
            parent = merged[flow.parent] if flow.parent != NO_PARENT else NO_PARENT
            if parent != NO_PARENT and rows[parent][4] == flow.instance:
                merged.append(parent)
                continue
            merged.append(at := steps.setdefault((parent, flow.object, flow.instance), len(rows)))
            if at == len(rows):
                root, depth = (rows[parent][1], rows[parent][2] + 1) if parent != NO_PARENT else (at, 0)
                rows.append([parent, root, depth, flow.object, flow.instance, 0])
            rows[at][5] += flow.count
        self._parent, self._root, depths, self._object, self._instance, self._count = (
            np.array(rows, int).reshape(-1, 6).T
        )
        self._layers = [np.flatnonzero(depths == depth) for depth in range(2, depths.max(initial=0) + 1)]

    def cover(self, regions: Sequence[int]) -> NDArray[np.int32]:
        """The kernel that each loop instance runs in, or -1. A last entry stands for code outside loops."""
        cover = np.full(self._instance_count + 1, -1, np.int32)
        for region in regions:
            cover[self.members[region]] = region
        return cover

    def kept(self, covers: NDArray[np.int32]) -> Moved:
        """For each row of covers: an object crosses only when the other side is next to touch a new version."""
        choices, kernels = len(covers), len(self.launches)
        chosen = np.zeros((choices, kernels + 1), bool)
        chosen[np.arange(choices)[:, None], covers] = True
        chosen = chosen[:, :-1]
        region = covers[:, self._instance].T
        crossed = (region >= 0) != (region >= 0)[self._root]
        earlier = np.zeros_like(crossed)
        for layer in self._layers:
            earlier[layer] = earlier[self._parent[layer]] | crossed[self._parent[layer]]
        flow, choice = np.nonzero(crossed & ~earlier)
        inward, owner = region[flow, choice] >= 0, self._object[flow]
        payer = np.where(inward, region[flow, choice], region[self._root[flow], choice])
        count = self._count[flow] * np.where(self._count[flow] >= _RECURRING, self._unmeasured[payer], 1)
        # One copy serves every region, so it is as large as the largest span among those of the first row.
        common = chosen[0]
        largest_in, largest_out = (each[common].max(axis=0, initial=0) for each in (self._touched, self._written))
        fills = (self._needed[payer, owner] == 0) & (self._touched[payer, owner] >= 0.9 * largest_in[owner])
        size_in = np.maximum(largest_in[owner], self._needed[payer, owner]) * ~fills
        size_out = np.maximum(largest_out[owner], self._written[payer, owner])

        def charged(amounts: Array) -> Array:
            return (
                np.bincount(choice * kernels + payer, amounts, choices * kernels)
                .reshape(choices, kernels)
                .astype(float)
            )

        to_bytes, from_bytes = charged(count * size_in * inward), charged(count * size_out * ~inward)
        copies = charged(count * ~(inward & fills))
        returned = np.zeros((choices, len(self.tracked)), bool)
        returned[choice[~inward], owner[~inward]] = True
        self._add_results(chosen, returned, from_bytes, copies)
        limit = self.alone
        to_bytes, from_bytes = to_bytes + self._untracked[0], from_bytes + self._untracked[1]
        copies = np.minimum(copies, limit.copies)
        return Moved(
            _within(to_bytes * chosen, limit.to_bytes * chosen),
            _within(from_bytes * chosen, limit.from_bytes * chosen),
            np.minimum(copies, limit.waits) * chosen,
            copies * chosen,
        )

    def _add_results(
        self, chosen: NDArray[np.bool_], returned: NDArray[np.bool_], from_bytes: Array, copies: Array
    ) -> None:
        """What the device wrote and no counted code read is still brought home once: it may be the result."""
        writing = chosen[:, self._result_writers]
        latest = np.maximum.reduceat(writing * np.arange(1, writing.shape[1] + 1), self._result_starts, axis=1) - 1
        choice, result = np.nonzero((latest >= 0) & ~returned[:, self._results])
        kernel = self._result_writers[latest[choice, result]]
        np.add.at(from_bytes, (choice, kernel), self._written[kernel, self._results[result]])
        np.add.at(copies, (choice, kernel), 1)


def _within(amounts: Array, limits: Array) -> Array:
    """No region moves more than it would alone. What one is spared falls to those that have room."""
    held = np.minimum(amounts, limits)
    room, excess = limits - held, (amounts - held).sum(axis=1, keepdims=True)
    spread: Array = held + room * np.minimum(excess / np.maximum(room.sum(axis=1, keepdims=True), 1e-30), 1)
    return spread
