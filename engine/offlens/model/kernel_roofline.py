"""Where each kernel that ran stands under the roofs of the device that ran it, and what might move it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from offlens.common.units import count_text, significant, time_text
from offlens.measured.accelerator import Accelerator, Kernel, KernelRun, Prediction, Work
from offlens.model.constants import FITTED
from offlens.model.execution import kernel_times
from offlens.model.kernel_results import KernelLevel, KernelResult, RunResult, WorkSize
from offlens.model.limiters import COMPUTE_ROOFS, Limiter, bandwidth_of
from offlens.model.roofs import roofs_of, work_of
from offlens.model.table import KernelTable
from offlens.plan.kernel import KernelPlan
from offlens.plan.program import ProgramPlan
from offlens_devices import Device

_MIX = {"fp32": "FP32", "fp64": "FP64", "int32": "INT32", "int64": "INT64"}
_OTHER = {"compare": "compare", "select": "compare", "branch": "branch", "address": "address", "convert": "convert"}
_FLOAT_ROOFS = (("FP32 FMA", "fp32", Limiter.FP32_COMPUTE), ("FP64 FMA", "fp64", Limiter.FP64_COMPUTE))
_NEAR, _ABOVE, _POOR, _WASTEFUL = 0.7, 1.05, 0.6, 2.0
Weighted = Sequence[tuple[int, Work]]  # launches, and the work of each


def measured_kernels(plan: ProgramPlan, run: KernelRun) -> tuple[tuple[KernelResult, ...], RunResult]:
    results = tuple(
        _kernel(
            kernel, [launch for launch in plan.launches if launch.instance == number], run, plan.profile.predictions
        )
        for number, kernel in enumerate(run.kernels)
    )
    filled = [(result.time_s, result.occupancy) for result in results if result.occupancy is not None]
    return results, RunResult(
        source=run.source,
        accelerators=run.accelerators,
        roofs=tuple(roofs_of(limits, with_local=True) if limits else () for limits in run.limits),
        roofs_measured=run.is_replayed,
        elapsed_s=run.elapsed_s,
        busy_s=run.busy_s,
        idle_s=None if run.elapsed_s is None else max(run.elapsed_s - run.busy_s, 0.0),
        kernel_time_s=sum(result.time_s for result in results),
        occupancy=_mean_by_time(filled) if filled else None,
        transfers=run.transfers,
    )


def _mean_by_time(figures: Sequence[tuple[float, float]]) -> float:
    return sum(time_s * figure for time_s, figure in figures) / (sum(time_s for time_s, _ in figures) or 1)


def warnings_of(kernels: Sequence[KernelResult], run: KernelRun) -> Iterator[str]:
    yield from run.warnings
    for accelerator, limits in zip(run.accelerators, run.limits, strict=True):
        if limits is None and not run.is_replayed:
            yield (
                f"{accelerator.label} has no device file, so its kernels have no roofs and their estimates are not "
                "anchored. Name it with --baseline-device, as a device or a file. For a variant of a known card, that "
                "file has the card's device_id and the parameters that differ."
            )
        elif limits and not run.is_replayed and _is_another_card(accelerator, limits):
            gibibytes = round((accelerator.memory_bytes or 0) / 2**30)
            yield (
                f"{accelerator.label} has {accelerator.compute_units} compute units and {gibibytes} GB, unlike "
                f"{limits.label}, which gives its roofs. Name a file with --baseline-device that has the device_id "
                "and the parameters that differ."
            )
    reasons: dict[str, list[str]] = {}
    for kernel in kernels:
        if kernel.why_not_counted:
            reasons.setdefault(kernel.why_not_counted, []).append(kernel.name)
        if (kernel.share_of_roof or 0) > _ABOVE:
            yield (
                f"{kernel.name} lies above the {kernel.limiter} roof. Its compiler removed work that was counted, "
                "its data stayed in a cache, or the roofs were measured on a busy device (--measure-device measures "
                "them again)."
            )
    for reason, names in reasons.items():
        subject = f"{names[0]} and {len(names) - 1} more kernels are" if names[1:] else f"{names[0]} is"
        yield f"{subject} timed but not counted: {reason}."


def _is_another_card(accelerator: Accelerator, device: Device) -> bool:
    """Returns whether the export's attributes contradict the device file. A driver keeps some memory for itself."""
    if not accelerator.compute_units or not accelerator.memory_bytes:
        return False
    memory_share = accelerator.memory_bytes / device["Memory_size"] if device["Memory_size"] else 1
    return accelerator.compute_units != device["EU_count"] or not 0.85 < memory_share < 1.1


def _summed(works: Weighted, field: str) -> dict[str, int]:
    sums: dict[str, float] = {}
    for launches, work in works:
        for kind, count in getattr(work, field).items():
            sums[kind] = sums.get(kind, 0) + launches * count
    return {kind: round(count) for kind, count in sums.items()}


def _total(works: Weighted, field: str) -> int | None:
    known = all(getattr(work, field) is not None for _, work in works)
    return round(sum(launches * getattr(work, field) for launches, work in works)) if known else None


def _kernel(
    kernel: Kernel, plans: Sequence[KernelPlan], run: KernelRun, predictions: Mapping[str, Prediction]
) -> KernelResult:
    place, works = kernel.place, [(batch.launches, batch.work) for batch in kernel.batches if batch.work]
    result = KernelResult(
        name=kernel.name,
        symbol=kernel.symbol,
        file=place.file if place else None,
        line=place.line if place else None,
        column=place.column if place else None,
        accelerator=kernel.accelerator,
        launches=sum(batch.launches for batch in kernel.batches),
        time_s=sum(batch.time_s for batch in kernel.batches),
        work_sizes=tuple(
            WorkSize(batch.global_size, batch.local_size, batch.launches, batch.time_s) for batch in kernel.batches
        ),
        counted_share=kernel.counted_share,
        why_not_counted=kernel.why_not_counted or None,
        predicted=predictions.get(kernel.ported_from),
    )
    if not works:
        return result
    operations, idle = _summed(works, "operations"), sum(_summed(works, "idle_operations").values())
    mix = Counter(_summed(works, "instructions"))
    for kind, count in operations.items():
        precision, _, name = kind.partition(".")
        mix[_OTHER.get(name, _MIX[precision])] += count
    (flop, integers), is_replayed = work_of(operations), not works[0][1].levels_bytes
    result = replace(
        result,
        flop=round(flop),
        integer_operations=round(integers) if is_replayed or "int32.add" in operations else None,
        operations=operations,
        instruction_mix=dict((+mix).most_common()),
        loaded_bytes=_total(works, "loaded_bytes"),
        stored_bytes=_total(works, "stored_bytes"),
        local_bytes=_total(works, "local_bytes"),
        lane_efficiency=1 - idle / max(sum(operations.values()) + idle, 1) if is_replayed else None,
    )
    result = _under_roofs(result, works, plans, run.limits[kernel.accelerator])
    return replace(result, recommendations=tuple(_advice(result, works, run.accelerators[kernel.accelerator])))


def _under_roofs(
    result: KernelResult, works: Weighted, plans: Sequence[KernelPlan], device: Device | None
) -> KernelResult:
    """Returns the kernel with its nearest roof. Traffic beyond L1 is modelled, unless counters measured it."""
    measured, modelled = _summed(works, "levels_bytes"), dict[str, int]()
    is_replayed = not measured
    if is_replayed:
        measured = {"L1": (result.loaded_bytes or 0) + (result.stored_bytes or 0), "SLM": result.local_bytes or 0}
    if device is None:
        return replace(
            result, memory_levels=tuple(KernelLevel(name, size, None, False) for name, size in measured.items() if size)
        )
    times, rates = (
        kernel_times(KernelTable(plans), device, FITTED),
        {roof.name: roof.rate for roof in roofs_of(device, with_local=True)},
    )
    if is_replayed:
        modelled = {level: round(float(moved.sum())) for level, moved in times.traffic_bytes.items()}
    time_s, traffic = max(result.time_s, 1e-12), modelled | measured
    levels = [
        KernelLevel(name, traffic[name], traffic[name] / rate / time_s, name not in measured)
        for name, rate in rates.items()
        if traffic.get(name)
    ]
    assert result.operations is not None
    shares = {}
    for roof, precision, limiter in _FLOAT_ROOFS:
        if roof in rates:
            own = {kind: count for kind, count in result.operations.items() if kind.partition(".")[0] == precision}
            shares[limiter] = work_of(own)[0] / rates[roof] / time_s
    shares[Limiter.INT_COMPUTE] = (result.integer_operations or 0) / rates["INT32"] / time_s
    shares |= {bandwidth_of(level.name): level.share_of_roof or 0.0 for level in levels}
    limiter = max(shares, key=shares.__getitem__)
    return replace(
        result,
        memory_levels=tuple(levels),
        occupancy=float(times.occupancy[0]),
        limiter=limiter if shares[limiter] else None,
        share_of_roof=shares[limiter] or None,
        headroom=max(1 / shares[limiter], 1.0) if shares[limiter] else None,
    )


def _advice(result: KernelResult, works: Weighted, accelerator: Accelerator) -> Iterator[str]:
    work, limiter, size = works[0][1], result.limiter, result.work_sizes[0]
    on_gpu = "" if accelerator.kind == "GPU" else " on a GPU"
    useful = sum(access.count * access.size_bytes for access in work.accesses)
    moved = sum(access.count * 32 * access.pieces[0] for access in work.accesses)
    if moved > _WASTEFUL * useful:
        yield (
            f"Neighbouring work-items touch scattered addresses, which moves {significant(moved / useful, 2)} times "
            f"the bytes that they use{on_gpu}. Make the fastest index of the range the one with unit stride."
        )
    if result.lane_efficiency is not None and result.lane_efficiency < _POOR:
        yield (
            f"Only {result.lane_efficiency:.0%} of the lanes work{on_gpu}. Use work-groups of a multiple of 32, and "
            "give neighbouring work-items the same branches and trip counts."
        )
    if result.occupancy is not None and result.occupancy < _POOR:
        yield f"The range fills {result.occupancy:.0%} of the device. Launch more work-items, each with less to do."
    if work.atomic_queue > 1000:
        yield f"{count_text(work.atomic_queue)} atomics meet at one address. Combine them in each work-group first."
    if size.launches > 10 and size.time_s / size.launches < 20e-6:
        yield f"A launch takes only {time_text(size.time_s / size.launches, 2)}. Fuse it with the kernels around it."
    if limiter is Limiter.FP64_COMPUTE:
        yield "Use single precision, if the results allow it."
    if (result.share_of_roof or 0) >= _NEAR:
        way = (
            "do fewer operations"
            if limiter in COMPUTE_ROOFS
            else "move fewer bytes: fuse kernels, or use smaller types"
        )
        yield f"It is near the {limiter} roof. To gain more, {way}."
