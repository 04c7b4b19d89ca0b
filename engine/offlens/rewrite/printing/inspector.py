"""The host's work ahead of a kernel: finding the extents, and checking that work-items do not meet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.c import inspectors
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.extents import Extent
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.sources import Names
from offlens.kernel.c.trace import Access
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import TRUE, ZERO, Value
from offlens.rewrite.lines import braced, wrapped
from offlens.rewrite.printing.bindings import stem
from offlens.rewrite.printing.rehearsal import rehearsal, under

_MOST_INPUTS = 32  # that a memo holds, and as many results


@dataclass(frozen=True)
class Visit:
    """A statement that is to run wherever an access is made."""

    context: Context
    statement: str


def _loops(visits: Sequence[Visit], depth: int = 0) -> list[str]:
    lines = list(dict.fromkeys(visit.statement for visit in visits if len(visit.context) == depth))
    for step in dict.fromkeys(visit.context[depth] for visit in visits if len(visit.context) > depth):
        body = _loops([visit for visit in visits if visit.context[depth : depth + 1] == (step,)], depth + 1)
        lines += under(step, body)
    return lines


def bounds(extent: Extent) -> tuple[Value, Value] | None:
    """Where two expressions say it all."""
    if extent.inspected or len(extent.intervals) > 1:
        return None
    if not extent.intervals:
        return ZERO, ZERO
    only = extent.intervals[0]
    if only.condition == TRUE:
        return only.first, only.end
    is_safe = all(part.operator != "load" for part in only.first.walk())
    return (only.first, values.choice(only.condition, only.end, only.first)) if is_safe else None


class Inspector:
    """Its lines are C, so that they serve every back end."""

    def __init__(
        self, kernel: BoundKernel, names: Names, remembers: bool, reads_stale: str = "", guard: str = ""
    ) -> None:
        """With `remembers`, subscripts are gone through again only when they may have changed.

        `guard` is a condition without which no scan is needed.
        """
        self._kernel, self._names = kernel, names
        self.ranges = {
            array.cell: names.fresh(f"{stem(array.cell)}_range") for array in kernel.arrays if not bounds(array.extent)
        }
        self.verdict = names.fresh("are_apart") if kernel.claimed or kernel.scanned_rows or kernel.rehearsed else ""
        work = [*self._widening(), *self._claiming(), *self._checking_rows(), *self._rehearsing()]
        if reads_stale and work:
            work.insert(0, reads_stale)
        work = braced(f"if ({guard})", work) if guard and work else work
        inputs = self._inputs() if remembers else None
        self.lines = self._remembered(work, inputs) if inputs else self._each_time(work)

    def _each_time(self, work: list[str]) -> list[str]:
        ranges = [f"{name} = {{0, 0}}" for name in self.ranges.values()]
        lines = wrapped("struct offlens_range ", ranges, ";") if ranges else []
        if self.verdict:
            lines.append(f"int {self.verdict} = 0;")
        return [*lines, *work]

    def _remembered(self, work: list[str], inputs: list[str]) -> list[str]:
        memo, given = self._names.fresh("memo"), self._names.fresh("inputs")
        lines = [f"static __thread struct offlens_memo {memo};", *wrapped(f"const long {given}[] = {{", inputs, "};")]
        lines += self._each_time(braced(f"if (offlens_is_new(&{memo}, {given}, {len(inputs)}))", work))
        results = filter(None, (*self.ranges.values(), self.verdict))
        return [*lines, *(f"OFFLENS_REMEMBER({memo}, {result});" for result in results)]

    def ends(self, cell: Cell) -> tuple[Value, Value]:
        extent = next(array.extent for array in self._kernel.arrays if array.cell == cell)
        name = self.ranges.get(cell)
        return bounds(extent) or (values.name(f"{name}.first"), values.name(f"{name}.end"))

    def span(self, cell: Cell, writes: bool) -> str:
        first, end = self.ends(cell)
        return f"OFFLENS_SPAN({cell.address}, {first.text}, {end.text}, {int(writes)})"

    def _widening(self) -> list[str]:
        lines, visits = [], []
        for array in self._kernel.arrays:
            if array.cell not in self.ranges or array.cell in self._kernel.rehearsed:
                continue
            name = self.ranges[array.cell]
            for interval in array.extent.intervals:
                test = "" if interval.condition == TRUE else f"if ({interval.condition.text}) "
                lines.append(f"{test}offlens_widen(&{name}, {interval.first.text}, {interval.end.text});")
            for visit in map(inspectors.extent_visit, array.extent.inspected):
                if visit.end:
                    visits.append(
                        Visit(visit.context, f"offlens_widen(&{name}, {visit.first.text}, {visit.end.text});")
                    )
                else:
                    visits.append(Visit(visit.context, f"offlens_touch(&{name}, {visit.first.text});"))
        return lines + _loops(visits)

    def _claiming(self) -> list[str]:
        if not self._kernel.claimed:
            return []
        counters = tuple(dimension.counter for dimension in self._kernel.trace.dimensions)
        iteration = self._names.fresh("iteration")
        lines, visits, endings = [f"long {iteration} = 0;"], [Visit(counters, f"++{iteration};")], []
        for cell in dict.fromkeys(access.element.array for access in self._kernel.claimed):
            accesses = [access for access in self._kernel.claimed if access.element.array == cell]
            depth = min(len(access.element.steps) for access in accesses)
            unit = Element(cell, tuple(ZERO if isinstance(s, Value) else s for s in accesses[0].element.steps[:depth]))
            depth = next((at for at, step in enumerate(unit.steps) if isinstance(step, str)), depth)
            name = self._names.fresh(f"{stem(cell)}_claims")
            size = f"sizeof {Element(cell, unit.steps[:depth]).text}"
            lines += wrapped(f"struct offlens_claims {name} = offlens_claims_on(", [self.span(cell, True), size], ");")
            for access in accesses:
                element = Element(cell, access.element.steps[:depth]).text
                claim = f"offlens_claim(&{name}, &{element}, {iteration}, {int(access.writes)});"
                visits.append(Visit(inspectors.claim_context(access, counters), claim))
            endings.append(f"offlens_no_clash(&{name})")
        return [*lines, *_loops(visits), *wrapped(f"{self.verdict} = ", endings, ";", " & ")]

    def _checking_rows(self) -> list[str]:
        """Only C++ has this test, as only kernels in C++ have rows."""
        kernel = self._kernel
        if not kernel.scanned_rows:
            return []
        check, arrays, visits = self._names.fresh("rows"), {array.cell: array for array in kernel.arrays}, []
        for number, place in enumerate(kernel.scanned_rows):
            function = "writes" if kernel.writes(place) else "reads"
            if not isinstance(place, Cell) or place not in arrays:
                span = f"offlens::span_of(OFFLENS_VARIABLE({place.text}, {int(kernel.writes(place))}))"
                visits.append(Visit((), f"{check}.note({number}, nullptr, {span});"))
                continue
            for access in (access for access in kernel.trace.accesses if access.element.array == place):
                visit, slot = inspectors.extent_visit(access), access.element.slot
                end = visit.end or values.binary("+", visit.first, values.ONE)
                row, key = (f"&{slot.text}[0]", f"&{slot.text}") if slot else (place.address, "nullptr")
                span = f"offlens::{function}({row}, {visit.first.text}, {end.text})"
                visits.append(Visit(visit.context, f"{check}.note({number}, {key}, {span});"))
        joined = "&=" if kernel.claimed else "="
        return [f"offlens::RowCheck {check};", *_loops(visits), f"{self.verdict} {joined} {check}.are_apart();"]

    def _rehearsing(self) -> list[str]:
        lines, conditions = rehearsal(self._kernel, self._names, self.ranges)
        joined = "&=" if self._kernel.claimed or self._kernel.scanned_rows else "="
        return [*lines, *wrapped(f"{self.verdict} {joined} ", conditions, ";", " && ")] if lines else []

    def _inputs(self) -> list[str] | None:
        followed = inspected(self._kernel)
        ranged = [array for array in self._kernel.arrays if array.cell in self.ranges]
        intervals = [interval for array in ranged for interval in array.extent.intervals]
        limits = [value for interval in intervals for value in (interval.first, interval.end, interval.condition)]
        ends = [part for limit in limits for part in limit.walk()]
        read = [part for part in (*inspectors.inputs(followed), *ends) if part.operator in ("name", "load")]
        if not followed or any(part.kind == "float" and part.place for part in read if part.operator == "name"):
            return None
        elements = [part.place for part in read if isinstance(part.place, Element)]
        arrays = [element.array for element in elements if element.array.text]
        arrays += (array.cell for array in self._kernel.arrays if array.cell in self._kernel.scanned_rows)
        texts = [f"(long)&{Element(cell.top_table, (ZERO,)).text}" for cell in arrays]
        for element in (element for element in elements if not element.array.text):
            if not (row := _only_row(element, followed)):
                return None
            texts.append(f"(long)&{row.text}[0]")
        texts += (f"(long)&{place.text}" for place in self._kernel.scanned_rows if place not in arrays)
        texts += [
            f"(long){part.text}"
            for part in read
            if part.operator == "name" and part.constant is None and part.kind != "float"
        ]
        return list(dict.fromkeys(texts)) if max(len(set(texts)), len(self.ranges) + 1) <= _MOST_INPUTS else None


def _only_row(element: Element, followed: Sequence[Access]) -> Element | None:
    """Of a private array, which the host has no address of: the pointer to the one row that the loop surely reads."""
    row = element.slot or element
    is_pointer = row.array.type.element.sort == "pointer" and len(row.steps) == 1
    is_certain = all(isinstance(step, Counter) for access in followed for step in access.context)
    return row if is_pointer and is_certain and not row.subscripts[0].varies else None


def inspected(kernel: BoundKernel) -> list[Access]:
    return kernel.scanned
