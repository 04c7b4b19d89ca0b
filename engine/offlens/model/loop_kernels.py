"""The kernels of each source loop, one per context that it is called in. Nothing here knows a device."""

from collections import defaultdict
from dataclasses import dataclass

from offlens.measured.profile import NO_PARENT
from offlens.model.projection import ObjectUse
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
    moved: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for span in (span for head in heads for span in head.spans):
        moved[span.object][0] += span.needed_bytes * plan.object_scales[span.object]
        moved[span.object][1] += span.written_bytes * plan.object_scales[span.object]
    uses = []
    for index, (inward, outward) in moved.items():
        used = counts.objects[index]
        uses.append(ObjectUse(used.name, used.kind, used.place, used.largest_bytes, round(inward), round(outward)))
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
        objects=tuple(sorted(uses, key=lambda use: -use.to_device_bytes - use.from_device_bytes)),
        resident_bytes=max(sum(span.touched_bytes for span in head.spans) / head.calls for head in heads),
    )
