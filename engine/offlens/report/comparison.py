"""Two results side by side, with each loop matched to what it became."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from offlens.common.units import UNKNOWN, significant, speedup_text, time_text
from offlens.measured.machine import Roofs
from offlens.measured.profile import Profile
from offlens.model.kernel_results import KernelResult
from offlens.model.projection import LoopResult, Projection
from offlens.report.document import encode
from offlens.report.kernels import kernel_label, percent, table_lines
from offlens.report.layout import paragraph, table
from offlens.report.lens import shown_speedup
from offlens.report.measurements import where
from offlens.report.page.content import Row, Table, loop_link
from offlens.report.roofline.points import Point, cpu_points, kernel_panels

_LEAST_LIKENESS = 0.4  # of loops in one function
_LEAST_MOVED_LIKENESS = 0.75
_MOST_PAIRS = 1_000_000  # weighed in one group; beyond that, only loops near each other in order are
_MATTERS = 0.005  # of either run, for a line in the text
Pair = tuple[LoopResult | None, LoopResult | None]


@dataclass(frozen=True)
class Side:
    name: str
    projection: Projection
    profile: Profile


@dataclass(frozen=True)
class Comparison:
    before: Side
    after: Side
    pairs: list[Pair]  # the longest first; a loop that was added or removed has no partner
    warnings: list[str]


@dataclass(frozen=True)
class _Traits:
    """What tends to outlast an edit."""

    result: LoopResult
    variables: frozenset[tuple[str, bool]]  # that it accesses, inner loops included, and whether it writes them
    depth: int  # in its function


def compare(before: Side, after: Side) -> Comparison:
    old, new = _traits(before.projection), _traits(after.projection)
    pairs: list[Pair] = []
    stages: list[tuple[Callable[[LoopResult], Hashable], float]] = [
        (lambda each: (each.loop.function, each.loop.fingerprint or each.loop.position), 0),
        (lambda each: (each.loop.function, each.loop.position.rpartition(":")[0]), _LEAST_LIKENESS),
        (lambda each: each.loop.function, _LEAST_LIKENESS),
        (lambda each: None, _LEAST_MOVED_LIKENESS),
    ]
    for key, least in stages:
        groups = defaultdict[Hashable, tuple[list[_Traits], list[_Traits]]](lambda: ([], []))
        for side, loops in enumerate((old, new)):
            for each in loops.values():
                groups[key(each.result)][side].append(each)
        for olds, news in groups.values():
            for first, second in _likeliest(olds, news, least):
                if first in old and second in new:
                    pairs.append((old.pop(first).result, new.pop(second).result))
    pairs += [*((each.result, None) for each in old.values()), *((None, each.result) for each in new.values())]
    pairs.sort(key=lambda pair: -max(each.total_time_s or 0 for each in pair if each))
    return Comparison(before, after, pairs, _warnings(before, after))


def _traits(projection: Projection) -> dict[int, _Traits]:
    ordered = sorted(projection.loops, key=lambda each: (each.loop.file, each.loop.line, each.loop.column))
    variables, depths, around = defaultdict[int, set[tuple[str, bool]]](set), {}, list[LoopResult]()
    for result in ordered:
        loop = result.loop
        around = [each for each in around if each.loop.file == loop.file and each.loop.end_line >= loop.line]
        depths[loop.id] = len(around)
        around.append(result)
        for each in around if result.counts else ():
            assert result.counts
            variables[each.loop.id].update((stride.variable, stride.writes) for stride in result.counts.strides)
    return {each.loop.id: _Traits(each, frozenset(variables[each.loop.id]), depths[each.loop.id]) for each in ordered}


def _likeness(first: _Traits, second: _Traits) -> float:
    """From 0 to 1: half for the variables, and the rest for depth, calls and trips."""
    either = first.variables | second.variables
    shared = len(first.variables & second.variables) / len(either) if either else 0.5
    old, new = first.result.counts, second.result.counts
    counted = (old.calls == new.calls) + (old.iterations == new.iterations) if old and new else 1
    return 0.5 * shared + 0.25 * (first.depth == second.depth) + 0.125 * counted


def _likeliest(olds: Sequence[_Traits], news: Sequence[_Traits], least: float) -> list[tuple[int, int]]:
    """Pairs of ids, the most alike first. Among equals, the order of the source decides."""
    reach = max(_MOST_PAIRS // max(len(olds), 1) // 2, 1)
    scored = (
        (-_likeness(old, news[to]), abs(at - to), old.result.loop.id, news[to].result.loop.id)
        for at, old in enumerate(olds)
        for to in range(max(at - reach, 0), min(at + reach + 1, len(news)))
    )
    return [(first, second) for score, _, first, second in sorted(scored) if -score >= least]


def _warnings(before: Side, after: Side) -> list[str]:
    warnings = []
    old, new = before.projection, after.projection
    if old.program.command[1:] != new.program.command[1:]:
        warnings.append("The program had other arguments in the two runs.")
    hosts = [side.profile.survey.host for side in (before, after) if side.profile.survey]
    if len(hosts) == 2 and hosts[0] and hosts[1] and not hosts[0].is_like(hosts[1]):
        warnings.append(f"The runs were on different processors: {hosts[0].processor}, then {hosts[1].processor}.")
    if old.kernel_run and new.kernel_run:
        labels = [each.accelerators[0].label for each in (old.kernel_run, new.kernel_run)]
        warnings += [f"The kernels ran on different devices: {', then '.join(labels)}."] * (labels[0] != labels[1])
    if old.device and new.device and old.device.parameters != new.device.parameters:
        names = (each.label + " (changed)" * bool(each.changed) for each in (old.device, new.device))
        warnings.append(f"The projections are for different devices: {', then '.join(names)}.")
    return warnings


def _faster(before_s: float | None, after_s: float | None) -> str:
    return f"{significant(before_s / after_s, 2)}×" if before_s and after_s else UNKNOWN


def _program_table(comparison: Comparison) -> Table:
    old, new = (side.projection.program for side in (comparison.before, comparison.after))
    times = {
        "Measured time": (old.measured_time_s, new.measured_time_s, 3),
        "Estimated time": (old.estimated_time_s, new.estimated_time_s, 2),
    }
    rows = [[name, time_text(a, digits), time_text(b, digits), _faster(a, b)] for name, (a, b, digits) in times.items()]
    rows.append(["Whole-program speedup", speedup_text(old.amdahl_speedup), speedup_text(new.amdahl_speedup), ""])
    title = f"{comparison.before.name} → {comparison.after.name}"
    return Table(title, ["", ">Before", ">After", ">Faster"], list(map(Row, rows)))


def _changes(old: LoopResult | None, new: LoopResult | None) -> str:
    if old is None or new is None:
        return "added" if new else "removed"
    notes = [f"was {old.loop.position}"] * (old.loop.position != new.loop.position)
    if old.dependency_type and new.dependency_type and old.dependency_type != new.dependency_type:
        notes.append(f"now {new.dependency_type}")
    if old.offloaded is not None and new.offloaded is not None and old.offloaded != new.offloaded:
        notes.append("now offloaded" if new.offloaded else "no longer offloaded")
    return "; ".join(notes)


def _loop_table(comparison: Comparison) -> Table:
    totals = [side.projection.program.measured_time_s or 0 for side in (comparison.before, comparison.after)]
    rows = []
    for old, new in comparison.pairs:
        times, latest = [each.total_time_s if each else None for each in (old, new)], new or old
        assert latest
        if any((time_s or 0) >= _MATTERS * total_s for time_s, total_s in zip(times, totals, strict=True)):
            speedups = " → ".join(speedup_text(*shown_speedup(each)) if each else UNKNOWN for each in (old, new))
            cells = [where(latest), *map(time_text, times), _faster(*times), speedups, _changes(old, new)]
            rows.append(Row(cells, loop_link(new) if new else ""))
    title = "Loops" + f" ({len(rows):,} of {len(comparison.pairs):,} take time)" * (len(rows) < len(comparison.pairs))
    return Table(title, ["Loop", ">Before", ">After", ">Faster", ">On the GPU", "Changes"], rows)


def _kernel_pairs(comparison: Comparison) -> list[tuple[int | None, int | None]]:
    """Numbers of kernels. Those of one name are matched in the order of their lines."""
    named = defaultdict[tuple[str, str], tuple[list[int], list[int]]](lambda: ([], []))
    for side, each in enumerate((comparison.before, comparison.after)):
        for number, kernel in sorted(enumerate(each.projection.kernels or ()), key=lambda pair: pair[1].line or 0):
            named[kernel.name, (kernel.file or "").rpartition("/")[2]][side].append(number)
    pairs = (pair for olds, news in named.values() for pair in zip_longest(olds, news))
    return sorted(pairs, key=lambda pair: (pair[1] is None, pair[1] or 0))


def _kernels_at(comparison: Comparison, pair: tuple[int | None, int | None]) -> list[KernelResult | None]:
    sides = (each.projection.kernels or () for each in (comparison.before, comparison.after))
    return [None if number is None else kernels[number] for kernels, number in zip(sides, pair, strict=True)]


def _kernel_table(comparison: Comparison) -> Table:
    rows = []
    for pair in _kernel_pairs(comparison):
        old, new = _kernels_at(comparison, pair)
        times, latest = [each.time_s if each else None for each in (old, new)], new or old
        assert latest
        shares = " → ".join(percent(each.share_of_roof if each else None) for each in (old, new))
        cells = [kernel_label(latest), *map(time_text, times), _faster(*times), shares, latest.limiter or UNKNOWN]
        rows.append(Row(cells, f"kernel:{pair[1]}" if new else ""))
    return Table("Kernels", ["Kernel", ">Before", ">After", ">Faster", ">Of roof", "Limit"], rows)


def earlier_kernel_points(comparison: Comparison) -> list[Point]:
    """Returns the kernels' points before the edit, each under the number of the kernel that it became."""
    points = {point.loop: point for panel in kernel_panels(comparison.before.projection) for point in panel.points}
    pairs = ((-1 - old, -1 - new) for old, new in _kernel_pairs(comparison) if old is not None and new is not None)
    return [_as_earlier(points[old], new) for old, new in pairs if old in points]


def _as_earlier(point: Point, became: int | None) -> Point:
    return replace(point, loop=became, label=f"Before, {point.label}")


def comparison_tables(comparison: Comparison) -> dict[str, object]:
    return {
        "notices": comparison.warnings,
        "tables": [_program_table(comparison), _kernel_table(comparison), _loop_table(comparison)],
    }


def comparison_text(comparison: Comparison) -> list[str]:
    program, loops = _program_table(comparison), _loop_table(comparison)
    head, *body = table(loops.heads[:-1], [row.cells[:-1] for row in loops.rows])
    return [
        *paragraph(program.title),
        *table(program.heads, [row.cells for row in program.rows]),
        *table_lines(_kernel_table(comparison)),
        *["", loops.title, head] * bool(comparison.pairs),
        *(text for line, row in zip(body, loops.rows, strict=True) for text in (line, *paragraph(row.cells[-1], 4))),
    ]


def comparison_json(comparison: Comparison) -> str:
    def figures(result: LoopResult | None) -> dict[str, object] | None:
        if result is None:
            return None
        place = {key: vars(result.loop)[key] for key in ("id", "file", "line", "function")}
        return place | {key: vars(result)[key] for key in ("total_time_s", "dependency_type", "offloaded", "estimate")}

    before, after = (
        {"device": side.projection.device, "program": side.projection.program}
        for side in (comparison.before, comparison.after)
    )
    loops = [{"before": figures(old), "after": figures(new)} for old, new in comparison.pairs]
    pairs = (_kernels_at(comparison, pair) for pair in _kernel_pairs(comparison))
    kernels = [{"before": old, "after": new} for old, new in pairs]
    return encode(
        {"before": before, "after": after, "loops": loops, "kernels": kernels, "warnings": comparison.warnings}
    )


def earlier_points(comparison: Comparison, roofs: Roofs) -> list[Point]:
    """Returns the loops' points before the edit, each under the id of the loop that it became."""
    became: dict[int | None, int | None] = {old.loop.id: new.loop.id for old, new in comparison.pairs if old and new}
    became[None] = None
    points = cpu_points(comparison.before.profile, roofs)
    return [_as_earlier(point, became[point.loop]) for point in points if point.loop in became]
