"""Text reports of what was measured: survey, top-down, trip counts and dependencies."""

from collections import defaultdict

from offlens.common.places import Place
from offlens.common.units import UNKNOWN, count_text, size_text, time_text
from offlens.measured.profile import NO_PARENT, Profile
from offlens.model.projection import LoopResult, Projection
from offlens.plan.tree import total_times
from offlens.report import dependences
from offlens.report.layout import paragraph, table
from offlens.report.lens import is_shown_unchecked, shown_dependency

_QUIET_SHARE = 0.001


def by_time(projection: Projection) -> list[LoopResult]:
    return sorted(projection.loops, key=lambda result: (-(result.total_time_s or 0), result.loop.id))


def where(result: LoopResult) -> str:
    return f"{result.loop.position} in {result.loop.function}"


def call_site_text(function: Place) -> str:
    """Returns, for a function of Python, the line that called native code."""
    return f" at {function.file.rpartition('/')[2]}:{function.line}" if function.line else ""


def share(time_s: float | None, total_s: float | None) -> str:
    return f"{time_s / total_s:.1%}" if time_s is not None and total_s else UNKNOWN


def survey_text(projection: Projection, profile: Profile) -> list[str]:
    total_s = projection.program.measured_time_s

    def times(total: float | None, own: float | None) -> list[str]:
        return [time_text(total), share(total, total_s), time_text(own)]

    loops = [
        [str(result.loop.id), where(result), *times(result.total_time_s, result.self_time_s)]
        for result in by_time(projection)
    ]
    timed = sorted(
        (function for function in projection.functions if function.total_time_s),
        key=lambda function: -(function.total_time_s or 0),
    )
    functions = [[function.name, *times(function.total_time_s, function.self_time_s)] for function in timed]
    return [
        f"Measured {time_text(total_s)} in {count_text(projection.program.samples)} samples",
        "",
        *table([">ID", "Loop", ">Total", ">Share", ">Self"], loops, 1),
        "",
        *table(["Function", ">Total", ">Share", ">Self"], functions),
    ]


def top_down_text(projection: Projection, profile: Profile) -> list[str]:
    survey = profile.survey
    if survey is None:
        return ["There is no survey yet. Run `offlens --collect=survey -- PROGRAM`."]
    totals, children = [time_s for time_s, _ in total_times(survey)], defaultdict(list)
    for at in sorted(range(len(totals)), key=totals.__getitem__):
        children[survey.tree[at].parent].append(at)
    total_s, rows = sum(node.self_s for node in survey.tree), []
    pending = [(at, 0) for at in children[NO_PARENT]]
    while pending:
        at, depth = pending.pop()
        node = survey.tree[at]
        if totals[at] >= _QUIET_SHARE * total_s:
            name = (
                node.function.function + call_site_text(node.function)
                if node.function
                else f"loop {node.loop} at {profile.program.loops[node.loop - 1].position}"
            )
            rows.append(
                [time_text(totals[at]), share(totals[at], total_s), time_text(node.self_s), "  " * depth + name]
            )
            pending += [(child, depth + 1) for child in children[at]]
    return table([">Total", ">Share", ">Self", "Function or loop"], rows, 3)


def tripcounts_text(projection: Projection, profile: Profile) -> list[str]:
    rows = [
        [
            str(result.loop.id),
            result.loop.position,
            count_text(counts.calls),
            count_text(counts.iterations),
            f"{counts.min_trips}/{round(counts.mean_trips, 1):.12g}/{counts.max_trips}",
            f"{counts.flop:.3g}",
            size_text(counts.loaded_bytes + counts.stored_bytes),
        ]
        for result in by_time(projection)
        if (counts := result.counts)
    ]
    return table([">ID", "Loop", ">Calls", ">Iterations", ">Min/mean/max", ">FLOP", ">Accessed"], rows, 1)


def dependencies_text(projection: Projection, profile: Profile) -> list[str]:
    lines = []
    for result in (result for result in by_time(projection) if result.dependency_type):
        verdict = shown_dependency(result)
        if not is_shown_unchecked(result):
            verdict += f" (by {result.dependency_basis})"
        lines += paragraph(f"{result.loop.id:>4}  {where(result)}: {verdict}", hanging=6)
        lines += [line for detail in dependences.explain(result) for line in paragraph(detail, 6)]
    return lines or ["No loop has a verdict yet. Run `offlens --collect=tripcounts -- PROGRAM`."]
