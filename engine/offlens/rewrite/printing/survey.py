"""The host's work ahead of a kernel: finding the extents, and checking that work-items do not meet."""

from __future__ import annotations

from collections.abc import Sequence

from offlens.rewrite import values
from offlens.rewrite.algebra import Algebra
from offlens.rewrite.analysis import inspectors
from offlens.rewrite.analysis.extents import Extent
from offlens.rewrite.analysis.inspectors import Visit
from offlens.rewrite.kernel import Kernel
from offlens.rewrite.lines import braced, wrapped
from offlens.rewrite.printing.bindings import stem
from offlens.rewrite.sources import Names
from offlens.rewrite.trace import Access, Counter
from offlens.rewrite.values import TRUE, ZERO, Cell, Element, Value

_MOST_INPUTS = 32  # that a memo holds


def bounds(extent: Extent) -> tuple[Value, Value] | None:
    """Where two expressions say it all."""
    if extent.inspected or len(extent.intervals) > 1:
        return None
    if not extent.intervals:
        return ZERO, ZERO
    only = extent.intervals[0]
    if only.condition == TRUE:
        return only.first, only.end
    is_safe = all(each.operator != "load" for each in only.first.walk())
    return (only.first, values.choice(only.condition, only.end, only.first)) if is_safe else None


class Survey:
    """Its lines are C, so that they serve every back end."""

    def __init__(self, kernel: Kernel, names: Names, remembers: bool, reads_stale: bool = False) -> None:
        """With `remembers`, subscripts are gone through again only when they may have changed."""
        self._kernel, self._names, self._algebra = kernel, names, Algebra()
        self.ranges = {e.cell: names.fresh(f"{stem(e.cell)}_range") for e in kernel.arrays if not bounds(e.extent)}
        self.verdict = names.fresh("is_parallel") if kernel.claimed else ""
        work = [*["offlens_update_host();"] * reads_stale, *self._widening(), *self._claiming()]
        inputs = self._inputs() if remembers else None
        if not inputs:
            ranges = [f"{name} = {{0, 0}}" for name in self.ranges.values()]
            self.lines = wrapped("struct offlens_range ", ranges, ";") if ranges else []
            self.lines += [f"int {self.verdict};"] * bool(self.verdict) + work
            return
        memo, given = names.fresh("memo"), names.fresh("inputs")
        self.lines = (
            wrapped("static __thread struct offlens_range ", list(self.ranges.values()), ";") if self.ranges else []
        )
        self.lines += [f"static __thread int {self.verdict};"] * bool(self.verdict)
        self.lines += [
            f"static __thread struct offlens_memo {memo};",
            *wrapped(f"const long {given}[] = {{", inputs, "};"),
        ]
        resets = [f"{name}.first = {name}.end = 0;" for name in self.ranges.values()]
        self.lines += braced(f"if (offlens_is_new(&{memo}, {given}, {len(inputs)}))", [*resets, *work])

    def ends(self, cell: Cell) -> tuple[Value, Value]:
        extent = next(each.extent for each in self._kernel.arrays if each.cell == cell)
        name = self.ranges.get(cell)
        return bounds(extent) or (values.name(f"{name}.first"), values.name(f"{name}.end"))

    def span(self, cell: Cell, writes: bool) -> str:
        first, end = self.ends(cell)
        return f"OFFLENS_SPAN({cell.address}, {first.text}, {end.text}, {int(writes)})"

    def _widening(self) -> list[str]:
        lines, visits = [], []
        for array in (each for each in self._kernel.arrays if each.cell in self.ranges):
            name = self.ranges[array.cell]
            for each in array.extent.intervals:
                test = f"if ({each.condition.text}) " * (each.condition != TRUE)
                lines.append(f"{test}offlens_widen(&{name}, {each.first.text}, {each.end.text});")
            for access in array.extent.inspected:
                subscript = access.element.subscripts[0]
                context = inspectors.needed(access.context, [subscript]) or ()
                visits.append(
                    self._at_once(name, context, subscript)
                    or Visit(context, f"offlens_touch(&{name}, {subscript.text});")
                )
        return lines + inspectors.printed(visits)

    def _at_once(self, name: str, context: Sequence[Counter | Value], subscript: Value) -> Visit | None:
        """A run of neighbouring elements needs no loop."""
        last = context[-1] if context else None
        if not isinstance(last, Counter) or not last.count or last.step < 0 or last.stop != ZERO:
            return None
        offset = self._algebra.tidy(values.binary("-", subscript, last.index))
        if last.index.text in offset.varies:
            return None
        first = self._algebra.tidy(values.binary("+", last.first, offset))
        end = self._algebra.tidy(values.binary("+", first, last.count))
        return Visit(tuple(context[:-1]), f"offlens_widen(&{name}, {first.text}, {end.text});")

    def _claiming(self) -> list[str]:
        if not self._kernel.claimed:
            return []
        counters = tuple(each.counter for each in self._kernel.trace.dimensions)
        iteration = self._names.fresh("iteration")
        lines, visits, endings = [f"long {iteration} = 0;"], [Visit(counters, f"++{iteration};")], []
        for cell in dict.fromkeys(each.element.array for each in self._kernel.claimed):
            accesses = [each for each in self._kernel.claimed if each.element.array == cell]
            depth = min(len(each.element.steps) for each in accesses)
            unit = Element(cell, tuple(ZERO if isinstance(s, Value) else s for s in accesses[0].element.steps[:depth]))
            depth = next((at for at, step in enumerate(unit.steps) if isinstance(step, str)), depth)
            name = self._names.fresh(f"{stem(cell)}_claims")
            size = f"sizeof {Element(cell, unit.steps[:depth]).text}"
            lines += wrapped(f"struct offlens_claims {name} = offlens_claims_on(", [self.span(cell, True), size], ");")
            for access in accesses:
                context = inspectors.needed(access.context, access.element.subscripts, len(counters)) or ()
                inner = [step for step in context if step not in counters]
                element = Element(cell, access.element.steps[:depth]).text
                visits.append(
                    Visit(
                        (*counters, *inner), f"offlens_claim(&{name}, &{element}, {iteration}, {int(access.writes)});"
                    )
                )
            endings.append(f"offlens_no_clash(&{name})")
        return [*lines, *inspectors.printed(visits), *wrapped(f"{self.verdict} = ", endings, ";", " & ")]

    def _inputs(self) -> list[str] | None:
        followed = inspected(self._kernel)
        surveyed = [each for each in self._kernel.arrays if each.cell in self.ranges]
        ends = [
            e for a in surveyed for i in a.extent.intervals for v in (i.first, i.end, i.condition) for e in v.walk()
        ]
        read = [each for each in (*inspectors.inputs(followed), *ends) if each.operator in ("name", "load")]
        if not followed or any(each.kind == "float" and each.place for each in read if each.operator == "name"):
            return None
        arrays = (each.place.array for each in read if isinstance(each.place, Element))
        texts = [f"(long)&{Element(cell, (ZERO,)).text}" for cell in arrays]
        texts += [f"(long){e.text}" for e in read if e.operator == "name" and e.constant is None and e.kind != "float"]
        return list(dict.fromkeys(texts)) if len(set(texts)) <= _MOST_INPUTS else None


def inspected(kernel: Kernel) -> list[Access]:
    return [*kernel.claimed, *(each for array in kernel.arrays for each in array.extent.inspected)]
