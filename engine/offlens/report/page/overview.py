"""The page's summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offlens.common.units import count_text, is_uncertain, range_text, size_text, speedup_text, time_text
from offlens.measured.findings import DependencyType
from offlens.model.kernel_results import RunResult
from offlens.model.projection import DeviceSummary, LimiterTime, ProgramResult, Projection
from offlens.report.kernels import estimate_table, projected_facts, run_facts
from offlens.report.lens import qualifiers, shown_limiter, shown_speedup, shown_transfer
from offlens.report.measurements import by_time, share, where
from offlens.report.page.content import Chart, Fact, Row, Segment, Table, loop_link
from offlens.report.summary import group_text, turned_down

_TOP = 5


@dataclass(frozen=True)
class Rank:
    device: DeviceSummary
    program: ProgramResult
    regions: int
    kernels: RunResult | None


@dataclass(frozen=True)
class Overview:
    figures: list[Fact]
    notices: list[str]
    chart: Chart
    limiters: Table
    tables: list[Table]


def rank(projection: Projection) -> Rank:
    assert projection.device
    regions = sum(bool(each.offloaded) for each in projection.loops) + len(projection.kernels or ()) * _has_kernels(
        projection.program
    )
    return Rank(projection.device, projection.program, regions, projection.kernel_run)


def _has_kernels(program: ProgramResult) -> bool:
    return any(each.name == "Kernels" for each in program.time_by_limiter)


def overview(projection: Projection, ranking: Sequence[Rank]) -> Overview:
    tables = [_offloaded(projection), _turned_down(projection), _groups(projection)] * bool(projection.loops)
    tables = [estimate_table(projection.kernels or (), _target(projection)), *tables, _ranking(projection, ranking)]
    return Overview(
        _figures(projection),
        _notices(projection),
        _chart(projection.program),
        _limiters(projection.program),
        tables if projection.device else [hottest(projection)],
    )


def _target(projection: Projection) -> str:
    return projection.device.label if projection.device else ""


def kernel_overview(projection: Projection, ranking: Sequence[Rank]) -> Overview:
    """Against the device that ran the kernels, without the host's code."""
    run, target = projection.kernel_run, _target(projection)
    assert run
    before_s = sum(each.time_s for each in run.transfers or ())
    times = [
        ("Kernels", run.kernel_time_s, run.estimated_kernel_time_s or 0.0),
        ("Data Transfer", before_s, run.estimated_transfer_tax_s or 0.0),
    ]
    parts = replace(
        projection.program,
        time_by_limiter=tuple(LimiterTime(*each) for each in times if run.speedup),
        estimated_time_s=sum(each[2] for each in times),
    )
    rows = []
    for each in sorted(
        _with_own(projection, ranking), key=lambda each: -((each.kernels and each.kernels.speedup) or 0)
    ):
        if each.kernels and each.kernels.speedup:
            interval, is_own = each.kernels.speedup_range, each.device is projection.device
            cells = [time_text(each.kernels.estimated_kernel_time_s, 2), speedup_text(each.kernels.speedup, interval)]
            label = each.device.label + " (changed)" * bool(each.device.changed)
            rows.append(
                Row([label, *cells, range_text(interval)], "" if is_own else f"device:{each.device.name}", is_own)
            )
    devices = Table("All devices", ["Device", ">Kernels", ">With transfers", "Range"], rows)
    tables = [estimate_table(projection.kernels or (), target), devices]
    return Overview(
        projected_facts(run, target) + run_facts(run), _notices(projection), _chart(parts), _limiters(parts), tables
    )


def _with_own(projection: Projection, ranking: Sequence[Rank]) -> list[Rank]:
    if projection.device is None:
        return []
    own = rank(projection)
    return [own, *(each for each in ranking if own.device.changed or each.device.name != own.device.name)]


def _figures(projection: Projection) -> list[Fact]:
    program = projection.program
    before, part = time_text(program.measured_time_s), program.accelerated_speedup_range
    if not program.accelerated_speedup:
        state = "No loop gains from offloading" if projection.device else "Not projected yet"
        return [Fact("Run time", before, state if program.measured_time_s else "Not timed")]
    flags, whole = "".join(f", {caution.label}" for caution in projection.cautions), program.amdahl_speedup_range
    regions = rank(projection).regions
    return [
        Fact("Whole program (Amdahl)", speedup_text(program.amdahl_speedup, whole), range_text(whole) + flags),
        Fact(
            "Offloaded code",
            speedup_text(program.accelerated_speedup, part),
            range_text(part) + ", uncertain" * is_uncertain(part) + flags,
        ),
        Fact(
            "Accelerated fraction",
            f"{program.accelerated_fraction:.0%}",
            f"in {count_text(regions)} region{'s' * (regions > 1)}",
        ),
        Fact("Time offloaded", time_text(program.estimated_time_s, 2), f"{before} now, on {program.baseline}"),
    ]


def _notices(projection: Projection) -> list[str]:
    notices = [*(caution.text for caution in projection.cautions), *projection.warnings]
    assumed = [
        each for each in projection.loops if each.offloaded and each.dependency_type is DependencyType.PARALLEL_ASSUMED
    ]
    if assumed:
        subject = f"{len(assumed)} offloaded loops are" if len(assumed) > 1 else "One offloaded loop is"
        notices.append(f"{subject} only assumed to be parallel. Collect without --accuracy to check.")
    estimates = [each.estimate for each in projection.loops if each.estimate]
    if 0 < (lacking := sum(not each.with_reuse for each in estimates)) < len(estimates):
        notices.append(
            f"To answer sooner, this page left out reuse and advice for the {count_text(lacking)} shortest loops on "
            "the host. The command that Save shows has them."
        )
    if size := projection.program.break_even_size:
        notices.append(f"Offloading breaks even at about size {size:g}.")
    return notices


def _chart(program: ProgramResult) -> Chart:
    times, after = program.time_by_limiter, time_text(program.estimated_time_s, 2)
    before = time_text(sum(each.before_s for each in times))
    return Chart(
        "Time by limiter",
        [
            *(Segment("Now", each.name, each.before_s, time_text(each.before_s), before) for each in times),
            *(Segment("Offloaded", each.name, each.after_s, time_text(each.after_s, 2), after) for each in times),
        ],
    )


def _limiters(program: ProgramResult) -> Table:
    rows = [Row([each.name, time_text(each.before_s), time_text(each.after_s, 2)]) for each in program.time_by_limiter]
    return Table("", ["Limiter", ">Now", ">Offloaded"], rows)


def _top(title: str, count: int) -> str:
    return title + f" ({_TOP} of {count_text(count)})" * (count > _TOP)


def _offloaded(projection: Projection) -> Table:
    chosen = [(result, result.estimate) for result in by_time(projection) if result.offloaded and result.estimate]
    rows = []
    for result, estimate in chosen[:_TOP]:
        (speedup, interval), (moved, tax_s) = shown_speedup(result), shown_transfer(result, estimate)
        cells = [
            where(result),
            time_text(result.total_time_s),
            time_text(estimate.kernel_time_s + estimate.launch_tax_s + tax_s, 2),
            speedup_text(speedup, interval),
            ", ".join([range_text(interval), *qualifiers(result)]),
            shown_limiter(result, estimate),
            size_text(moved),
            result.dependency_type or "",
        ]
        rows.append(Row(cells, loop_link(result)))
    heads = ["Loop", ">CPU", ">GPU", ">Speedup", "Range", "Bounded by", ">Transfer", "Dependency"]
    return Table(_top("Top offloaded", len(chosen)), heads, rows, "No loop gains from offloading to this device.")


def _turned_down(projection: Projection) -> Table:
    refused, total_s = turned_down(projection), projection.program.measured_time_s
    rows = [
        Row(
            [where(each), time_text(each.total_time_s), share(each.total_time_s, total_s), str(each.why_not_offloaded)],
            loop_link(each),
        )
        for each in refused[:_TOP]
    ]
    heads = ["Loop", ">CPU", ">Share", "Reason"]
    return Table(_top("Top turned down", len(refused)), heads, rows, "No loop that takes time stays on the host.")


def hottest(projection: Projection) -> Table:
    loops, total_s = by_time(projection), projection.program.measured_time_s
    rows = [
        Row([where(each), time_text(each.total_time_s), share(each.total_time_s, total_s)], loop_link(each))
        for each in loops[:_TOP]
    ]
    return Table(_top("Longest loops", len(loops)), ["Loop", ">CPU", ">Share"], rows)


def _groups(projection: Projection) -> Table:
    groups = projection.reuse_groups
    return Table(_top("Data reuse", len(groups)), [], [Row([group_text(group)]) for group in groups[:_TOP]])


def _ranking(projection: Projection, ranking: Sequence[Rank]) -> Table:
    rows = []
    for each in sorted(_with_own(projection, ranking), key=lambda each: -(each.program.amdahl_speedup or 0)):
        program, device, is_own = each.program, each.device, each.device is projection.device
        cells = [
            device.label + " (changed)" * bool(device.changed),
            time_text(program.estimated_time_s, 2),
            speedup_text(program.amdahl_speedup, program.amdahl_speedup_range),
            range_text(program.amdahl_speedup_range),
            speedup_text(program.accelerated_speedup, program.accelerated_speedup_range),
            f"{program.accelerated_fraction or 0:.0%}",
            count_text(each.regions),
        ]
        rows.append(Row(cells, "" if is_own else f"device:{device.name}", is_own))
    heads = ["Device", ">Time", ">Whole program", "Range", ">Offloaded code", ">Fraction", ">Regions"]
    return Table("All devices", heads, rows)
