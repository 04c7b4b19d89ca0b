"""What crosses the bus with each region on its own."""

from dataclasses import dataclass, fields, replace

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
    waits: Array  # times that one side waits for data
    copies: Array
    scan_s: Array  # in which the host goes through subscripts, to learn what to copy and whether to launch
    allocations: Array  # that no pool serves
    # How much of the first three is for shared pages. The rest is for copies.
    paged_to_bytes: Array
    paged_from_bytes: Array
    faults: Array

    def tax_s(self, device: Device, options: ModelOptions) -> Array:
        """Returns what the port takes for them. On an integrated GPU pages stay where they are, but copies are made."""
        if options.hide_transfer_tax or not options.transfers:
            return np.zeros_like(self.to_bytes)
        copied_bytes = self.to_bytes + self.from_bytes - self.paged_to_bytes - self.paged_from_bytes
        time_s: Array = self.scan_s / options.cpu_scale + copied_bytes / copy_rate(device)
        time_s = time_s + (self.waits - self.faults) * device["Copy_latency"]
        time_s = time_s + np.maximum(self.copies - self.waits, 0) * device["Launch_latency"]
        time_s = time_s + self.allocations * device["Allocation_latency"]
        if device.integrated:
            return time_s
        time_s = time_s + self.paged_to_bytes / _over_link(device, "Device_fault_BW")
        time_s = time_s + self.paged_from_bytes / _over_link(device, "Host_fault_BW")
        return time_s + self.faults * device["Fault_latency"]

    def least_tax_s(self, device: Device, options: ModelOptions) -> Array:
        """Returns the same, but an integrated GPU works on the host's own memory, as a port by hand could."""
        if device.integrated and options.transfers and not options.hide_transfer_tax:
            return self.scan_s / options.cpu_scale
        return self.tax_s(device, options)

    @property
    def parts(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def scaled(self, factor: Array) -> "Moved":
        return Moved(*(part * factor for part in self.parts))

    def all_paged(self) -> "Moved":
        return replace(self, paged_to_bytes=self.to_bytes, paged_from_bytes=self.from_bytes, faults=self.waits)


def copy_rate(device: Device) -> float:
    """Returns the bytes per second of a copy from or to ordinary memory. Within one memory, it reads and writes."""
    if device.integrated:
        return device["Memory_BW"] / 2
    return device["PCIe_BW"] if device.host_memory == "pageable" else _over_link(device, "Staging_BW")


def _over_link(device: Device, step: str) -> float:
    """Returns the rate of bytes that take this step and then cross the link."""
    return 1 / (1 / device[step] + 1 / device["PCIe_BW"])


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
        to_bytes, from_bytes, waits, copies, scan_s = np.array(alone, float).reshape(-1, 5).T
        # A port of C or C++ keeps a pool. Fortran's directives allocate once in each launch that maps an array.
        allocations = self.launches * (copies > 0) * plan.is_fortran
        self.alone = Moved(to_bytes, from_bytes, waits, copies, scan_s, allocations, *np.zeros((3, len(heads))))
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
