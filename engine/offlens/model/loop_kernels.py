"""The kernels of each source loop, one per context that it is called in. Nothing here knows a device."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.measured.profile import NO_PARENT, MemoryObject
from offlens.model.projection import ObjectUse
from offlens.plan.data import Copied, DataPlan
from offlens.plan.program import ProgramPlan


@dataclass(frozen=True)
class LoopKernels:
    """The device-free part of a loop's estimate."""

    rows: list[int]
    main: int  # the row that does the most work
    range: tuple[int, ...]
    serial: tuple[int, ...]
    launches: int
    calls_may_be_independent: bool
    work_items: int
    objects: tuple[ObjectUse, ...]
    resident_bytes: float
    allocations: int | None
    scratch_bytes: int
    host_scan_s: float
    host_tests: tuple[str, ...]


def kernels_by_loop(plan: ProgramPlan) -> dict[int, LoopKernels]:
    """Returns, in the order of their ids, the loops that can run on a GPU wherever they are called."""
    tree, rows = plan.tree, defaultdict(list)
    for row, kernel in enumerate(plan.kernels):
        rows[tree.instances[kernel.instance].loop].append(row)
    return {loop: _describe(plan, own) for loop, own in sorted(rows.items()) if len(own) == len(tree.outermost[loop])}


def _describe(plan: ProgramPlan, rows: list[int]) -> LoopKernels:
    tree, counts = plan.tree, plan.profile.counts
    assert counts
    main = max(rows, key=lambda row: tree.operations[plan.kernels[row].instance].total())
    kernel, heads = plan.kernels[main], [tree.instances[plan.kernels[row].instance] for row in rows]
    data = [plan.data[row] for row in rows]
    allocations = [own.allocations for own in data if own.allocations is not None]
    mapped = kernel.range.order if kernel.parallel else ()
    serial = (tree.instances[index].loop for index in tree.subtree(kernel.instance) if index not in mapped)
    launches = sum(head.calls for head in heads)
    parent = tree.instances[kernel.instance].parent
    around = plan.verdicts.get(tree.instances[parent].loop) if parent != NO_PARENT else None
    return LoopKernels(
        rows=rows,
        main=main,
        range=tuple(tree.instances[index].loop for index in mapped),
        serial=tuple(loop for loop in dict.fromkeys(serial) if loop),
        launches=launches,
        calls_may_be_independent=around is None or not (around.dependences or tree.outside_calls[parent]),
        work_items=round(sum(plan.kernels[row].work_items * plan.kernels[row].launches for row in rows) / launches),
        objects=_uses(data, counts.objects),
        resident_bytes=max(own.resident_bytes for own in data),
        allocations=round(sum(allocations)) if allocations else None,
        scratch_bytes=round(max(own.scratch_bytes for own in data)),
        host_scan_s=sum(own.scan_s for own in data),
        host_tests=data[0].tests,
    )


def _uses(data: Sequence[DataPlan], objects: Sequence[MemoryObject]) -> tuple[ObjectUse, ...]:
    """Returns what is copied over all callers, the most bytes first."""
    grouped: dict[tuple[str, int | None], list[Copied]] = defaultdict(list)
    for item in (item for own in data for item in own.copied):
        grouped[item.name, item.object].append(item)
    uses = []
    for (name, index), items in grouped.items():
        inward, outward = sum(item.to_device_bytes for item in items), sum(item.from_device_bytes for item in items)
        if index is None:
            kind, place, size_bytes = "stack" if items[0].is_variable else "unused", None, round(items[0].size_bytes)
        else:
            kind, place, size_bytes = objects[index].kind, objects[index].place, objects[index].largest_bytes
        uses.append(ObjectUse(name, kind, place, size_bytes, round(inward), round(outward)))
    return tuple(sorted(uses, key=lambda use: -use.to_device_bytes - use.from_device_bytes))
