"""Extents, which are in the program's variables, as sizes in bytes that a profile can evaluate."""

from collections.abc import Sequence

from offlens.kernel.c.extents import Extent, Interval
from offlens.kernel.c.places import Cell
from offlens.kernel.c.trace import Access, Trace
from offlens.kernel.kernel import Size
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.formulas import TripFormulas
from offlens.kernel.symbolic.values import TRUE, Value
from offlens.polyhedra.polynomial import Polynomial


class Sizes:
    def __init__(self, trace: Trace, counts_words: bool) -> None:
        """With `counts_words`, the profile's trip counts are not those of the loop that is ported."""
        counters = [dimension.counter for dimension in trace.dimensions]
        counters += (step for access in trace.accesses for step in access.context if isinstance(step, Counter))
        self._formulas = TripFormulas(() if counts_words else dict.fromkeys(counters))

    def of(self, array: Cell, extent: Extent) -> Size:
        element, most_bytes = array.type.element, 0
        if array.type.is_fixed_array and not array.is_pointer:
            most_bytes = array.type.size_bytes
        if not extent.intervals and not extent.inspected:
            return Size(Polynomial())
        if element.has_variable_size:
            return Size(is_whole=extent.is_whole)
        if not extent.intervals and _is_one_element(extent.inspected):
            return Size(Polynomial.number(element.size_bytes))
        if not extent.is_one_interval:
            return Size(most_bytes=most_bytes)
        only = (extent.unclamped or extent.intervals)[0]
        is_length = only.first == values.ZERO and only.end == array.length
        if is_length and most_bytes:
            return Size(Polynomial.number(most_bytes))
        formula = self._formulas.of(_count(only), element.size_bytes)
        return Size(formula, extent.is_whole or is_length, only.condition != TRUE, most_bytes)

    def of_numbers(self, array: Cell, count: Value) -> Size:
        """For so many of the numbers in an array of any rank."""
        return Size(self._formulas.of(count, array.type.element.scalar.size_bytes))


def _is_one_element(accesses: Sequence[Access]) -> bool:
    """As for `solver->changed` under a condition."""
    subscripts = {access.element.subscripts[0] for access in accesses}
    return len(subscripts) == 1 and not subscripts.pop().varies


def _count(interval: Interval) -> Value:
    return values.binary("-", interval.end, interval.first)
