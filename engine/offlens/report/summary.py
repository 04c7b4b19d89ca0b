"""The text report of a projection: the summary, the best regions, and the loops that were turned down."""

import shlex
from collections.abc import Sequence

from offlens.common.units import is_uncertain, range_text, size_text, speedup_text, time_text
from offlens.kernel.kernel import Memory
from offlens.measured.findings import DependencyType
from offlens.measured.profile import Profile
from offlens.model.projection import Advice, LoopResult, Projection, ReuseGroup
from offlens.report.kernels import estimate_table, table_lines
from offlens.report.layout import paragraph, table
from offlens.report.lens import (
    needs_port_by_hand,
    qualifiers,
    shown_dependency,
    shown_limiter,
    shown_speedup,
    shown_transfer,
    transfer_text,
)
from offlens.report.measurements import by_time, share, where
from offlens.rewrite.back_ends import BACK_ENDS, suited_back_end
from offlens_devices import vendor_of

_TOP = 5
_MATTERS = 0.005  # of the run


def projection_text(projection: Projection, profile: Profile) -> list[str]:
    if projection.device is None:
        return ["There is no projection yet. Run `offlens --collect=projection`."]
    kernels = table_lines(estimate_table(projection.kernels or (), projection.device.label))
    return [*_summary(projection), *kernels, *_offloaded(projection), *_groups(projection), *_turned_down(projection)]


def _summary(projection: Projection) -> list[str]:
    program, device = projection.program, projection.device
    assert device
    assignments = ", ".join(f"{key}={device.parameters[key]:g}" for key in device.changed)
    changes = f" with {assignments}" if assignments else ""
    size = f" at size {program.size:g}" if program.size else ""
    lines = paragraph(
        f"{shlex.join(program.command)}{size} on {device.label} ({device.name}){changes} vs {program.baseline}",
        hanging=2,
    )
    flags = "".join(f", {caution.label}" for caution in projection.cautions)
    facts = {}
    if program.accelerated_speedup:
        whole, part = program.amdahl_speedup_range, program.accelerated_speedup_range
        before, after = time_text(program.measured_time_s), time_text(program.estimated_time_s, 2)
        facts["Whole program"] = (
            f"{speedup_text(program.amdahl_speedup, whole)} ({range_text(whole)}{flags}): {before} now, "
            f"{after} offloaded"
        )
        uncertain = ", uncertain" if is_uncertain(part) else ""
        facts["Offloaded code"] = (
            f"{speedup_text(program.accelerated_speedup, part)} ({range_text(part)}{uncertain}{flags}) on "
            f"{program.accelerated_fraction:.0%} of the run"
        )
        facts["Transfers"] = _transfers_text(projection)
        if projection.port and (vendor := vendor_of(device.architecture)):
            back_end = suited_back_end(vendor, for_fortran=BACK_ENDS[projection.port.back_end].ports_fortran)
            facts["Port"] = f"--rewrite={back_end.name} suits {vendor}'s GPUs"
    elif not program.measured_time_s:
        facts["Whole program"] = "not timed"
    else:
        which = "no loop that offlens can port" if program.with_ports_by_hand else "no loop"
        facts["Whole program"] = f"{time_text(program.measured_time_s)} now; {which} gains from offloading"
    if program.search_gap_s:
        facts["Search"] = f"cut short; other regions may save up to {time_text(program.search_gap_s, 2)} more"
    if (full := program.with_ports_by_hand) and full.amdahl_speedup:
        speedup, count = speedup_text(full.amdahl_speedup, full.amdahl_speedup_range), by_hand_count(projection)
        facts["By hand"] = (
            f"{speedup} ({range_text(full.amdahl_speedup_range)}{flags}) for the whole program, if you port the "
            f"{f'{count} loops' if count > 1 else 'loop'} that offlens cannot"
        )
        if instead := ported_instead(projection):
            facts["Instead"] = f"the first figure has {instead} ported by offlens"
    if run := projection.kernel_run:
        facts["Kernels"] = f"measured on {', '.join(accelerator.label for accelerator in run.accelerators)}"
    if times_s := program.rank_times_s:
        facts["Ranks"] = (
            f"{len(times_s)}, outside MPI for {time_text(min(times_s))} to {time_text(max(times_s))}; the slowest "
            f"takes {max(times_s) * len(times_s) / (sum(times_s) or 1):.2f} times the mean"
        )
    if program.break_even_size:
        facts["Break-even"] = f"at about size {program.break_even_size:g}"
    if assumed := assumed_count(projection):
        facts["Assumed"] = (
            f"{assumed} offloaded loop{'s are' if assumed > 1 else ' is'} only assumed to be parallel; "
            "the range reaches down to the figure without them. An analysis without --accuracy checks"
        )
    return [*lines, "", *(line for name, text in facts.items() for line in paragraph(f"{name:<16}{text}", 2, 16))]


def _transfers_text(projection: Projection) -> str:
    program, device, port = projection.program, projection.device, projection.port
    assert device
    if device.integrated:
        return "free: the GPU shares the host's memory"
    rate = f"from and to {device.host_memory} host memory"
    if port is None or program.to_device_bytes is None or program.from_device_bytes is None:
        return rate
    how = "in shared memory" if port.memory is Memory.SHARED else "by copies"
    return f"{size_text(program.to_device_bytes + program.from_device_bytes)} {how}, {rate}"


def ported_instead(projection: Projection) -> str:
    """Returns the places of the loops that the program's figure is for, though others are recommended."""
    loops = (result for result in projection.loops if result.loop.id in projection.program.regions)
    places = [result.loop.position for result in loops if not result.offloaded]
    return ", ".join(places[:_TOP]) + (f" and {len(places) - _TOP} more" if len(places) > _TOP else "")


def by_hand_count(projection: Projection) -> int:
    return sum(bool(result.offloaded) and needs_port_by_hand(result) for result in projection.loops)


def assumed_count(projection: Projection) -> int:
    """Returns how many of the offloaded loops are only assumed to be parallel."""
    offloaded = (result for result in projection.loops if result.offloaded)
    return sum(result.dependency_type is DependencyType.PARALLEL_ASSUMED for result in offloaded)


def _offloaded(projection: Projection) -> list[str]:
    chosen = [(result, result.estimate) for result in by_time(projection) if result.offloaded and result.estimate]
    rows = []
    for result, estimate in chosen[:_TOP]:
        (speedup, interval), (_, tax_s) = shown_speedup(result), shown_transfer(result, estimate)
        time_s = estimate.kernel_time_s + estimate.launch_tax_s + tax_s
        figures = [
            time_text(result.total_time_s),
            time_text(time_s, 2),
            speedup_text(speedup, interval),
            range_text(interval),
        ]
        rows.append(
            [
                str(result.loop.id),
                result.loop.position,
                *figures,
                shown_limiter(result, estimate),
                result.dependency_type or "",
            ]
        )
    if not rows:
        return []
    head, *body = table([">ID", "Loop", ">CPU", ">GPU", ">Speedup", "Range", "Bounded by", "Dependency"], rows, 1)
    lines = ["", _title("Top offloaded", len(chosen)), head]
    for line, (result, estimate) in zip(body, chosen, strict=False):
        moved, tax_s = shown_transfer(result, estimate)
        notes = [f"in {result.loop.function}"]
        if moved is not None:
            notes.append(transfer_text(moved, tax_s, estimate))
        lines += [line, *paragraph("; ".join([*notes, *qualifiers(result)]), 6)]
        if needs_port_by_hand(result):
            lines += paragraph(f"offlens cannot port it. {result.why_not_portable}", 6)
        lines += _advice(result)
    return lines


def _advice(result: LoopResult) -> list[str]:
    return [line for _, text in further_advice(result) for line in paragraph(f"- {text}", 6, 2)]


def further_advice(result: LoopResult) -> list[tuple[Advice, str]]:
    """Returns the kind and the text of each recommendation that goes beyond the port itself."""
    further: list[tuple[Advice, str]] = []
    for advice in result.recommendations:
        if advice.kind is Advice.CHECK_DEPENDENCY:
            further.append((advice.kind, advice.text))
        elif advice.kind not in (Advice.OFFLOAD, Advice.REDUCTION, Advice.APPLY_DATA_REUSE):
            further.append((advice.kind, f"{advice.text} ({speedup_text(advice.speedup)})"))
    return further


def _title(name: str, count: int) -> str:
    return f"{name} ({_TOP} of {count})" if count > _TOP else name


def _first_of(members: Sequence[object], most: int) -> str:
    listed = ", ".join(map(str, members[:most]))
    return f"{listed} and {len(members) - most} more" if len(members) > most else listed


def _groups(projection: Projection) -> list[str]:
    lines = [line for group in projection.reuse_groups[:_TOP] for line in paragraph(group_text(group), 2)]
    return ["", "Data reuse", *lines] if lines else []


def group_text(group: ReuseGroup) -> str:
    subject = "Loops" if len(group.loops) > 1 else "Loop"
    return (
        f"{subject} {_first_of(group.loops, 8)} can keep {_first_of(group.objects, 4)} on the device "
        f"({size_text(group.resident_bytes)}"
        f"{'' if group.fits_in_memory else ', which does not fit'}). Copies fall from "
        f"{size_text(group.bytes_without_reuse)} to "
        f"{size_text(group.bytes_with_reuse)}, and their time from "
        f"{time_text(group.transfer_tax_without_reuse_s, 2)} to "
        f"{time_text(group.transfer_tax_with_reuse_s, 2)}: {speedup_text(group.speedup_with_reuse)} instead of "
        f"{speedup_text(group.speedup_without_reuse)}."
    )


def turned_down(projection: Projection) -> list[LoopResult]:
    """Returns the loops that stay on the host and take time, the longest first."""
    total_s = projection.program.measured_time_s
    outside = (result for result in by_time(projection) if not result.offloaded and not result.inside)
    return [result for result in outside if not total_s or (result.total_time_s or 0) >= _MATTERS * total_s]


def _turned_down(projection: Projection) -> list[str]:
    total_s, refused = projection.program.measured_time_s, turned_down(projection)
    lines = ["", _title("Top turned down", len(refused))] if refused else []
    for result in refused[:_TOP]:
        time = (
            f"{time_text(result.total_time_s)}, {share(result.total_time_s, total_s)} of the run"
            if result.total_time_s
            else "not timed"
        )
        lines += paragraph(
            f"{result.loop.id:>3}  {where(result)}: {time} · {shown_dependency(result) or 'not counted'}", hanging=6
        )
        lines += [*paragraph(result.why_not_offloaded or "", 6), *_advice(result)]
    return lines
