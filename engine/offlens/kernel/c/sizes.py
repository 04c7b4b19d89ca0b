"""Extents, which are in the program's variables, as sizes in bytes that a profile can evaluate."""

from offlens.kernel.c.extents import Extent, Interval
from offlens.kernel.c.places import Cell
from offlens.kernel.c.trace import Trace
from offlens.kernel.kernel import Size
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.formulas import TripFormulas
from offlens.kernel.symbolic.values import TRUE, Value
from offlens.polyhedra.polynomial import Polynomial


class Sizes:
    def __init__(self, trace: Trace) -> None:
        counters = [dimension.counter for dimension in trace.dimensions]
        counters += (step for access in trace.accesses for step in access.context if isinstance(step, Counter))
        self._formulas = TripFormulas(dict.fromkeys(counters))

    def of(self, array: Cell, extent: Extent) -> Size:
        if not extent.intervals and not extent.inspected:
            return Size(Polynomial())
        if not extent.is_one_interval:
            return Size()
        only = extent.intervals[0]
        is_whole = extent.is_whole or (only.end == array.length and only.first == values.ZERO)
        if is_whole and only.end == array.length and array.type.is_fixed_array:
            return Size(Polynomial.number(array.type.size_bytes))
        element = array.type.element
        formula = None if element.has_variable_size else self._formulas.of(_count(only), element.size_bytes)
        return Size(formula, is_whole, is_conditional=only.condition != TRUE)

    def of_numbers(self, array: Cell, count: Value) -> Size:
        """For so many of the numbers in an array of any rank."""
        return Size(self._formulas.of(count, array.type.element.scalar.size_bytes))


def _count(interval: Interval) -> Value:
    return values.binary("-", interval.end, interval.first)
