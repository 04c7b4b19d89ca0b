"""The page's view of kernels that ran, beside the loops that ran on the CPU. Estimates are not part of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offlens.common.units import count_text, time_text
from offlens.model.kernel_results import KernelResult, RunResult
from offlens.model.projection import Projection
from offlens.report import kernels
from offlens.report.measurements import share
from offlens.report.page.content import Chart, Fact, Row, Segment, Table
from offlens.report.page.overview import hottest
from offlens.report.roofline.points import Panel, kernel_panels

_TOP = 5
_NARROW = (0, 2, 3)  # the columns of name, time and share


@dataclass(frozen=True)
class Preview:
    kind: str  # of operations: float or int
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Side:
    title: str
    facts: list[Fact]
    chart: Preview | None
    lack: str  # stands in place of no chart
    table: Table


@dataclass(frozen=True)
class Details:
    title: str
    file: str | None
    line: int | None
    time_s: float
    facts: list[Fact]
    levels: Table
    mix: Chart
    advice: tuple[str, ...]


@dataclass(frozen=True)
class Launched:
    sides: list[Side]
    tables: list[Table]
    platform: list[Fact]
    facts: list[Fact]
    kernel_time_s: float
    transfer_time_s: float | None  # None if transfers were not measured
    kernels: list[Details]


def launched(projection: Projection, run: RunResult, cpu: Panel | None) -> Launched:
    own = projection.kernels or ()
    return Launched(
        sides=[_host_side(projection, cpu), _device_side(projection, run)],
        tables=[kernels.kernel_table(own, run), kernels.transfer_table(run)],
        platform=kernels.platform_facts(run),
        facts=kernels.run_facts(run),
        kernel_time_s=run.kernel_time_s,
        transfer_time_s=None if run.transfers is None else sum(transfer.time_s for transfer in run.transfers),
        kernels=[_details(kernel, run) for kernel in own],
    )


def _preview(panels: Sequence[Panel]) -> Preview | None:
    """Returns a chart of FLOP, or of integer operations where there are none. One without dots is not shown."""
    points = [point for panel in panels for point in panel.points if any(t.traffic_bytes for t in point.traffic)]
    if any(point.flop for point in points):
        return Preview("float", panels)
    return Preview("int", panels) if any(point.integer_operations for point in points) else None


def _host_side(projection: Projection, cpu: Panel | None) -> Side:
    program = projection.program
    facts = [Fact("Run time", time_text(program.measured_time_s), "measured"), Fact("Threads", str(program.threads))]
    if cpu and cpu.points:
        total = cpu.points[0]
        facts.append(Fact("FLOAT", f"{kernels.rate_text(total.flop, total.time_s)} GFLOP/s", "counted"))
        facts.append(Fact("INT", f"{kernels.rate_text(total.integer_operations, total.time_s)} GINTOP/s", "counted"))
    lack = "The host's loops have no roofline here. It takes -g, their sources, and `--collect=roofline`."
    return Side("CPU", facts if program.samples else [], _preview([cpu] if cpu else []), lack, hottest(projection))


def _device_side(projection: Projection, run: RunResult) -> Side:
    wide = kernels.kernel_table((projection.kernels or ())[:_TOP], run)
    rows = [Row([row.cells[column] for column in _NARROW], row.link) for row in wide.rows]
    return Side(
        title=", ".join(accelerator.label for accelerator in run.accelerators),
        facts=kernels.run_facts(run),
        chart=_preview(kernel_panels(projection)),
        lack="No kernel has both counts and roofs, so there is no chart. The notices above say why.",
        table=Table("Longest kernels", [wide.heads[column] for column in _NARROW], rows),
    )


def _details(kernel: KernelResult, run: RunResult) -> Details:
    mix = kernel.instruction_mix or {}
    total = sum(mix.values())
    bars = [Segment(name, "", count, count_text(count), share(count, total)) for name, count in mix.items()]
    return Details(
        title=kernels.kernel_label(kernel),
        file=kernel.file,
        line=kernel.line,
        time_s=kernel.time_s,
        facts=kernels.kernel_facts(replace(kernel, estimate=None), run, target=""),
        levels=kernels.level_table(kernel, run),
        mix=Chart("Instruction mix", bars),
        advice=kernel.recommendations,
    )
