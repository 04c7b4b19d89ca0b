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
    """Returns the total, and each loop that ran long enough to be timed."""
    times = measured_times(profile)
    if not profile.counts or not profile.survey or not times:
        return ()
    tree, levels = LoopTree(profile), [roof.name for roof in roofs.one_core if roof.kind == "memory"]
    traffic = HostTraffic(tree, profile.counts.objects)
    moved: list[Sequence[float]] = [[instance.loaded_bytes + instance.stored_bytes for instance in tree.instances]]
    moved += map(traffic.beyond, accumulate(cache.size_bytes for cache in roofs.host.caches))

    whole_s = sum(node.self_s for node in profile.survey.tree)

    def point(loop: int | None, label: str, time_s: float, heads: list[int]) -> Point:
        within = [member for head in heads for member in tree.subtree(head)]
        operations = Counter[str]()
        for head in heads:
            operations.update(tree.operations[head])
        sums = (round(sum(per_instance[member] for member in within)) for per_instance in moved)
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
    """Returns a warning for each point that cannot be right. It is drawn where it was measured all the same."""
    peaks = {kind: max(roof.rate for roof in roofs if roof.kind == kind) for kind in ("float", "int")}
    rates = {roof.name: roof.rate for roof in roofs}
    warnings = []
    for point in points:
        least_s = {"FLOAT": point.flop / peaks["float"], "INT": point.integer_operations / peaks["int"]}
        least_s |= {moved.level: moved.traffic_bytes / rates[moved.level] for moved in point.traffic}
        if exceeded := [name for name, time_s in least_s.items() if time_s > _ABOVE * point.time_s]:
            warnings.append(
                f"{point.label} lies above the {exceeded[0]} roof. Its compiler removed work that was counted, it has "
                "few samples, or the roofs were measured on a busy machine (--collect=roofs measures them again)."
            )
    return warnings


def kernel_work(model: Model) -> dict[int, tuple[float, float]]:
    """Returns FLOP and integer operations of each parallel loop's kernel, after hoisting and unrolling."""
    work = {}
    for loop, kernels in model.kernels.items():
        if not kernels.range:
            continue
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
    traffic = tuple(Traffic(level.name, level.traffic_bytes) for level in levels)
    return Point(
        -1 - number, kernel_label(kernel), time_s, share, kernel.flop or 0, kernel.integer_operations or 0, traffic
    )


def kernel_panels(projection: Projection) -> list[Panel]:
    """Returns a panel for each device that ran kernels which can be drawn."""
    run, panels = projection.kernel_run, []
    if run is None:
        return []
    for at, accelerator in enumerate(run.accelerators):
        points = tuple(
            _kernel_point(number, kernel, kernel.time_s, kernel.time_s / run.kernel_time_s, kernel.memory_levels)
            for number, kernel in enumerate(projection.kernels or ())
            if kernel.accelerator == at and kernel.limiter and kernel.time_s and kernel.memory_levels
        )
        if points:
            panels.append(Panel(f"Measured on {accelerator.kind} {accelerator.name}", run.roofs[at], points))
    return panels


def cpu_panel(roofs: Roofs, points: tuple[Point, ...], all_cores: bool = False) -> Panel:
    cores = f"all {roofs.host.cpus} CPUs" if all_cores else "one core"
    return Panel(f"{roofs.host.processor}, {cores}", roofs.all_cores if all_cores else roofs.one_core, points)
