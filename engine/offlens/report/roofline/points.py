"""Where each loop stands on the CPU, as measured, and on a GPU, as projected."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from offlens.measured.machine import Roof, Roofs
from offlens.measured.profile import NO_PARENT, Profile
from offlens.model.figures import LoopFigures
from offlens.model.kernel_results import KernelLevel, KernelResult
from offlens.model.measured import TOO_SHORT_SAMPLES, measured_times
from offlens.model.model import Model
from offlens.model.projection import LoopResult, Projection
from offlens.model.roofs import roofs_of, work_of
from offlens.model.table import Array
from offlens.plan.host_traffic import HostTraffic
from offlens.plan.tree import LoopTree
from offlens.report.arrays import positions_of
from offlens.report.kernels import kernel_label
from offlens.report.measurements import where
from offlens_devices import Device

_ABOVE = 1.05  # times the roof


@dataclass(frozen=True)
class Traffic:
    level: str
    traffic_bytes: float


@dataclass(frozen=True)
class Point:
    """Inner loops and callees are included."""

    loop: int | None  # None for the total; kernels that ran count down from -1
    label: str
    time_s: float
    share: float  # of the run, on the CPU
    flop: float
    integer_operations: float
    traffic: tuple[Traffic, ...]


@dataclass(frozen=True)
class Panel:
    title: str
    roofs: tuple[Roof, ...]
    points: tuple[Point, ...]
    earlier: tuple[Point, ...] = ()  # where some of the points stood before an edit


def cpu_points(profile: Profile, roofs: Roofs) -> tuple[Point, ...]:
    """The total, and each loop that ran long enough to be timed."""
    times = measured_times(profile)
    if not profile.counts or not profile.survey or not times:
        return ()
    tree, levels = LoopTree(profile), [roof.name for roof in roofs.one_core if roof.kind == "memory"]
    traffic = HostTraffic(tree, profile.counts.objects)
    moved: list[Sequence[float]] = [[each.loaded_bytes + each.stored_bytes for each in tree.instances]]
    moved += map(traffic.beyond, accumulate(cache.size_bytes for cache in roofs.host.caches))

    whole_s = sum(node.self_s for node in profile.survey.tree)

    def point(loop: int | None, label: str, time_s: float, heads: list[int]) -> Point:
        within = [member for head in heads for member in tree.subtree(head)]
        operations = Counter[str]()
        for head in heads:
            operations.update(tree.operations[head])
        sums = (round(sum(each[member] for member in within)) for each in moved)
        return Point(loop, label, time_s, time_s / whole_s, *work_of(operations), tuple(map(Traffic, levels, sums)))

    roots = [index for index, instance in enumerate(tree.instances) if instance.parent == NO_PARENT]
    timed = (loop for loop in profile.program.loops if times.get(loop.id, (0, 0, 0))[2] >= TOO_SHORT_SAMPLES)
    return (
        point(None, "Whole program", whole_s, roots),
        *(
            point(loop.id, f"{loop.position} in {loop.function}", times[loop.id][0], tree.outermost[loop.id])
            for loop in timed
            if loop.id in tree.outermost
        ),
    )


def above_roofs(points: Sequence[Point], roofs: Sequence[Roof]) -> list[str]:
    """A warning for each point that cannot be right. It is drawn where it was measured all the same."""
    peaks = {kind: max(roof.rate for roof in roofs if roof.kind == kind) for kind in ("float", "int")}
    rates = {roof.name: roof.rate for roof in roofs}
    warnings = []
    for point in points:
        least_s = {"FLOAT": point.flop / peaks["float"], "INT": point.integer_operations / peaks["int"]}
        least_s |= {each.level: each.traffic_bytes / rates[each.level] for each in point.traffic}
        if exceeded := [name for name, time_s in least_s.items() if time_s > _ABOVE * point.time_s]:
            warnings.append(
                f"{point.label} lies above the {exceeded[0]} roof. Its compiler removed work that was counted, it has "
                "few samples, or the roofs were measured on a busy machine (--collect=roofs measures them again)."
            )
    return warnings


def kernel_work(model: Model) -> dict[int, tuple[float, float]]:
    """FLOP and integer operations of each parallel loop's kernel, which hoists and unrolls some of the CPU's away."""
    work = {}
    for loop, kernels in ((loop, each) for loop, each in model.kernels.items() if each.range):
        operations = dict[str, float]()
        for kernel in (model.plan.kernels[row] for row in kernels.rows):
            for kind, count in kernel.operations.items():
                operations[kind] = operations.get(kind, 0) + count * kernel.launches
        work[loop] = work_of(operations)
    return work


def gpu_panel(
    projection: Projection,
    figures: LoopFigures,
    kernels: Sequence[KernelResult],
    device: Device,
    work: Mapping[int, tuple[float, float]],
) -> Panel:
    """Returns points of kernel time, without the taxes. The projection says which loops, and the others where."""
    positions, whole_s = positions_of(projection), projection.program.measured_time_s or 1
    parallel = [result for result in projection.loops if result.loop.id in work and result.estimate]

    def point(loop: int | None, label: str, results: Sequence[LoopResult]) -> Point:
        own = [positions[result.loop.id] for result in results]

        def summed(values: Array) -> float:
            return values.item(own[0]) if len(own) == 1 else values[own].sum().item()

        return Point(
            loop=loop,
            label=label,
            time_s=summed(figures.kernel_s),
            share=sum(result.total_time_s or 0 for result in results) / whole_s,
            flop=sum(work[result.loop.id][0] for result in results),
            integer_operations=sum(work[result.loop.id][1] for result in results),
            traffic=tuple(Traffic(level, summed(moved)) for level, moved in figures.traffic_bytes.items()),
        )

    points = []
    if regions := [result for result in parallel if result.offloaded]:
        points.append(point(None, "Offloaded regions", regions))
    for result in parallel:
        if result.samples >= TOO_SHORT_SAMPLES or result.offloaded:
            points.append(point(result.loop.id, where(result), [result]))
    for number, kernel in enumerate(kernels):
        if kernel.estimate and projection.kernel_run:
            time_s = np.maximum(kernel.estimate.kernel_time_s, 1e-12).item()
            share = kernel.time_s / projection.kernel_run.kernel_time_s
            points.append(_kernel_point(number, kernel, time_s, share, kernel.estimate.memory_levels))
    return Panel(f"{device.label}, projected", roofs_of(device), tuple(points))


def _kernel_point(
    number: int, kernel: KernelResult, time_s: float, share: float, levels: Sequence[KernelLevel]
) -> Point:
    traffic = tuple(Traffic(each.name, each.traffic_bytes) for each in levels)
    return Point(
        -1 - number, kernel_label(kernel), time_s, share, kernel.flop or 0, kernel.integer_operations or 0, traffic
    )


def kernel_panels(projection: Projection) -> list[Panel]:
    """One for each device that ran kernels which can be drawn."""
    run, panels = projection.kernel_run, []
    for at, accelerator in enumerate(run.accelerators if run else ()):
        assert run
        points = tuple(
            _kernel_point(number, each, each.time_s, each.time_s / run.kernel_time_s, each.memory_levels)
            for number, each in enumerate(projection.kernels or ())
            if each.accelerator == at and each.limiter and each.time_s and each.memory_levels
        )
        panels += [Panel(f"Measured on {accelerator.kind} {accelerator.name}", run.roofs[at], points)] if points else []
    return panels


def cpu_panel(roofs: Roofs, points: tuple[Point, ...], all_cores: bool = False) -> Panel:
    cores = f"all {roofs.host.cpus} CPUs" if all_cores else "one core"
    return Panel(f"{roofs.host.processor}, {cores}", roofs.all_cores if all_cores else roofs.one_core, points)
