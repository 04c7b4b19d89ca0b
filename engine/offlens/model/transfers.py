"""What crosses the bus with each region on its own."""

from dataclasses import dataclass

import numpy as np

from offlens.model.options import ModelOptions
from offlens.model.table import Array
from offlens.plan.data import DataPlan, is_tracked
from offlens.plan.program import ProgramPlan
from offlens_devices import Device


@dataclass(frozen=True)
class Moved:
    """Transfers, summed over launches. The last axis runs over the kernels."""

    to_bytes: Array
    from_bytes: Array
    waits: Array  # times that the host waits for copies
    copies: Array
    scan_s: Array  # in which the host goes through subscripts, to learn what to copy and whether to launch

    def tax_s(self, device: Device, options: ModelOptions) -> Array:
        """Bytes over bandwidth, a latency per wait, a queued command for each further copy, and the host's scans."""
        if options.hide_transfer_tax or not options.transfers:
            return np.zeros_like(self.to_bytes)
        scan_s = self.scan_s / options.cpu_scale
        if device.integrated:
            return scan_s
        fixed = self.waits * device["Copy_latency"] + np.maximum(self.copies - self.waits, 0) * device["Launch_latency"]
        return (self.to_bytes + self.from_bytes) / device["PCIe_BW"] + fixed + scan_s

    @property
    def parts(self) -> list[Array]:
        return [self.to_bytes, self.from_bytes, self.waits, self.copies, self.scan_s]

    def scaled(self, factor: Array) -> "Moved":
        return Moved(*(part * factor for part in self.parts))


class Transfers:
    """The data of each kernel. Kernels are numbered as in the plan, and matrices have a column per object."""

    def __init__(self, plan: ProgramPlan) -> None:
        counts, tree = plan.profile.counts, plan.tree
        objects = counts.objects if counts else ()
        heads = [tree.instances[kernel.instance] for kernel in plan.kernels]
        sums = np.zeros((4, len(heads), len(objects)))
        for row, data in enumerate(plan.data):
            for span in data.spans:
                sums[:, row, span.object] += span.instances, span.needed_bytes, span.written_bytes, span.touched_bytes
        instances, needed, written, touched = sums
        self.launches = np.array([head.calls for head in heads], float)
        self.tracked = np.array([is_tracked(memory) for memory in objects], bool)
        self.resident_bytes: Array = touched / self.launches[:, None]
        self.scratch_bytes = np.array([data.scratch_bytes for data in plan.data], float)
        # Of one copy of an object.
        self.needed_bytes, self.written_bytes, self.touched_bytes = (
            total / np.maximum(instances, 1) for total in (needed, written, touched)
        )
        alone = [_alone(data, head.calls) for data, head in zip(plan.data, heads, strict=True)]
        self.alone = Moved(*np.array(alone, float).reshape(-1, 5).T)
        self.objects_of = [set(np.flatnonzero(row * self.tracked).tolist()) for row in self.resident_bytes]
        self.members = [tree.subtree(kernel.instance) for kernel in plan.kernels]
        self.instance_count = len(tree.instances)


def _alone(data: DataPlan, launches: int) -> tuple[float, float, float, float, float]:
    """Returns the parts of a Moved. What is small goes with the rest."""
    large = [item for item in data.copied if item.can_stay or item.is_left_out]
    inward = sum(item.count for item in large if item.to_device_bytes)
    outward = sum(item.count for item in large if item.from_device_bytes)
    # The wait for a reduction's result is a part of the kernel's time.
    returns = any(item.from_device_bytes and not item.is_variable for item in data.copied)
    return (
        sum(item.to_device_bytes for item in data.copied),
        sum(item.from_device_bytes for item in data.copied),
        launches * (bool(inward) + returns),
        inward + outward,
        data.scan_s,
    )
