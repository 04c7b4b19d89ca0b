"""The parts of the page's summary that no slider changes while the regions stay."""

from dataclasses import dataclass

from offlens.common.units import count_text, time_text
from offlens.model.evaluation import Evaluation
from offlens.model.limiters import Limiter
from offlens.model.projection import LoopResult, Projection
from offlens.report.measurements import by_time, share, where
from offlens.report.page.content import Row, Table, loop_link
from offlens.report.summary import assumed_count, group_text, turned_down

_TOP = 5


@dataclass(frozen=True)
class Overview:
    notices: list[str]
    warnings: tuple[str, ...]
    cautions: list[str]  # a word or two to go with each speedup
    regions: int
    ported_regions: int  # that the program's figure is for
    offloaded_title: str
    offloaded_links: list[str]
    turned_down: Table
    reuse_groups: Table
    hottest: Table


def overview(projection: Projection) -> Overview:
    offloaded = [result for result in by_time(projection) if result.offloaded and result.estimate]
    groups = projection.reuse_groups
    return Overview(
        notices=_notices(projection),
        warnings=projection.warnings,
        cautions=[caution.label for caution in projection.cautions],
        regions=region_count(len(offloaded), projection),
        ported_regions=region_count(len(projection.program.regions) or len(offloaded), projection),
        offloaded_title=_top("Top offloaded", len(offloaded)),
        offloaded_links=[loop_link(result) for result in offloaded[:_TOP]],
        turned_down=_turned_down(projection),
        reuse_groups=Table(_top("Data reuse", len(groups)), [], [Row([group_text(group)]) for group in groups[:_TOP]]),
        hottest=hottest(projection),
    )


def region_count(offloaded_loops: int, source: Projection | Evaluation) -> int:
    """Kernels that ran count as regions where the program's figure includes them."""
    if any(part.name is Limiter.KERNELS for part in source.program.time_by_limiter):
        return offloaded_loops + len(source.kernels or ())
    return offloaded_loops


def _notices(projection: Projection) -> list[str]:
    notices = [*(caution.text for caution in projection.cautions), *projection.warnings]
    if assumed := assumed_count(projection):
        subject = f"{assumed} offloaded loops are" if assumed > 1 else "One offloaded loop is"
        notices.append(f"{subject} only assumed to be parallel. Collect without --accuracy to check.")
    if size := projection.program.break_even_size:
        notices.append(f"Offloading breaks even at about size {size:g}.")
    return notices


def _top(title: str, count: int) -> str:
    return f"{title} ({_TOP} of {count_text(count)})" if count > _TOP else title


def _timed_cells(result: LoopResult, projection: Projection) -> list[str]:
    time_s = result.total_time_s
    return [where(result), time_text(time_s), share(time_s, projection.program.measured_time_s)]


def _turned_down(projection: Projection) -> Table:
    refused = turned_down(projection)
    rows = [
        Row([*_timed_cells(result, projection), result.why_not_offloaded or ""], loop_link(result))
        for result in refused[:_TOP]
    ]
    heads = ["Loop", ">CPU", ">Share", "Reason"]
    return Table(_top("Top turned down", len(refused)), heads, rows, "No loop that takes time stays on the host.")


def hottest(projection: Projection) -> Table:
    loops = by_time(projection)
    rows = [Row(_timed_cells(result, projection), loop_link(result)) for result in loops[:_TOP]]
    return Table(_top("Longest loops", len(loops)), ["Loop", ">CPU", ">Share"], rows)
