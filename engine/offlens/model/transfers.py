"""What crosses the bus with each region on its own."""

from dataclasses import dataclass

import numpy as np

from offlens.model.options import ModelOptions
from offlens.model.table import Array
from offlens.plan.program import ProgramPlan
from offlens_devices import Device


@dataclass(frozen=True)
class Moved:
    """Transfers, summed over launches. The last axis runs over the kernels."""

    to_bytes: Array
    from_bytes: Array
    waits: Array  # times that the host waits for copies
    copies: Array

    def tax_s(self, device: Device, options: ModelOptions) -> Array:
        """Returns bytes over bandwidth, plus a latency per wait, plus a queued command for each further copy."""
        if device.integrated or options.hide_transfer_tax or not options.transfers:
            return np.zeros_like(self.to_bytes)
        fixed = self.waits * device["Copy_latency"] + np.maximum(self.copies - self.waits, 0) * device["Launch_latency"]
        return (self.to_bytes + self.from_bytes) / device["PCIe_BW"] + fixed

    def scaled(self, factor: Array) -> "Moved":
        return Moved(self.to_bytes * factor, self.from_bytes * factor, self.waits * factor, self.copies * factor)

    def of(self, kernels: list[int]) -> "Moved":
        return Moved(self.to_bytes[kernels], self.from_bytes[kernels], self.waits[kernels], self.copies[kernels])


class Transfers:
    """The data of each kernel. Kernels are numbered as in the plan, and matrices have a column per object."""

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
        self.tracked = np.array([memory.kind not in ("small", "stack") for memory in objects], bool)
        self.lasting = np.array([memory.count == 1 for memory in objects], bool) & self.tracked
        self.resident_bytes: Array = touched / self.launches[:, None]
        # Of one copy of an object.
        self.needed_bytes, self.written_bytes, self.touched_bytes = (
            sizes / np.maximum(instances, 1) for sizes in (needed, written, touched)
        )
        inward, outward = ((instances * (sizes > 0))[:, self.tracked].sum(axis=1) for sizes in (needed, written))
        waits = self.launches * ((inward > 0) * 1.0 + (written.sum(axis=1) > 0))
        self.alone = Moved(needed.sum(axis=1), written.sum(axis=1), waits, inward + outward)
        self.untracked_bytes = [sizes[:, ~self.tracked].sum(axis=1) for sizes in (needed, written)]
        self.objects_of = [set(np.flatnonzero(row * self.tracked).tolist()) for row in self.resident_bytes]
        self.unmeasured = np.array([head.calls / max(head.measured_calls, 1) for head in heads], float)
        self.members = [tree.subtree(kernel.instance) for kernel in plan.kernels]
        self.instance_count = len(tree.instances)
