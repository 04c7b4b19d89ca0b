"""The bytes of a mapped array, from its declaration."""

from offlens.kernel.fortran.expressions import Expressions, parsed
from offlens.kernel.fortran.nests import Nest
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.trace import Trace
from offlens.kernel.kernel import Size
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.formulas import TripFormulas
from offlens.kernel.symbolic.values import ONE, Value


class Sizes:
    def __init__(self, nest: Nest, trace: Trace) -> None:
        self._expressions, self._formulas = Expressions(nest.scope), TripFormulas(trace.counters.values())
        self._nest = nest

    def of(self, symbol: Symbol, last_bound: str | None) -> Size:
        """`last_bound` is the user's, for an array of assumed size."""
        count = self._count(symbol, last_bound)
        if count is None or symbol.type.size_bytes is None:
            return Size(is_whole=True)
        return Size(self._formulas.of(count, symbol.type.size_bytes), is_whole=True)

    def _count(self, symbol: Symbol, last_bound: str | None) -> Value | None:
        count = ONE
        for bounds in symbol.shape:
            upper = bounds.upper or (self._expressions.integer(parsed(last_bound)) if last_bound else None)
            if upper is None or not self._nest.has_lasting(bounds):
                return None
            count = values.binary("*", count, values.binary("+", values.binary("-", upper, bounds.lower), ONE))
        return count
