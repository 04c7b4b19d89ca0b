"""Sizes in terms of trip counts, which is what a run measures.

In `for (i = 1; i < n - 1; i++)` with id 7, `n` is the trip count plus two. So `8 * n` becomes `8 * <7> + 16`.
"""

from collections.abc import Iterable

from offlens.kernel.symbolic.algebra import Algebra
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import Value
from offlens.polyhedra.polynomial import Polynomial


class TripFormulas:
    def __init__(self, counters: Iterable[Counter]) -> None:
        """Where two loops tell the same, the earlier one is used."""
        self._algebra = Algebra()
        self._solved: dict[str, Polynomial] = {}
        for counter in counters:
            if counter.loop and counter.count and not counter.count.varies and counter.always_finishes:
                self._solve(self._substituted(counter.count) - Polynomial.symbol(str(counter.loop)))

    def of(self, value: Value, factor: int = 1) -> Polynomial | None:
        """Returns the value times the factor, or None if it rests on more than trip counts."""
        formula = self._substituted(value).times(factor)
        return formula if all(map(_is_trip_count, formula.symbols)) else None

    def _substituted(self, value: Value) -> Polynomial:
        """Returns it with constants as they are in this build, and each variable that is solved for replaced."""
        polynomial = self._algebra.polynomial(value)
        for name in polynomial.symbols:
            constant = self._algebra.atoms[name].constant
            if constant is not None:
                polynomial = polynomial.with_symbol(name, Polynomial.number(constant))
            elif name in self._solved:
                polynomial = polynomial.with_symbol(name, self._solved[name])
        return polynomial

    def _solve(self, zero: Polynomial) -> None:
        """Solves the equation for a variable that stands alone in it, if there is one."""
        for name in sorted(zero.symbols):
            factor = zero.factor_of(name)
            if not _is_trip_count(name) and not factor.symbols and abs(factor.constant) == 1:
                solution = (zero - factor * Polynomial.symbol(name)).times(-factor.constant)
                self._solved = {other: known.with_symbol(name, solution) for other, known in self._solved.items()}
                self._solved[name] = solution
                return


def loop_that_moves(steps: Iterable[Value | str], context: Context) -> int:
    """Returns the id of the outermost loop if a subscript has a fixed stride in it, as `8 * i + j` has, and else 0."""
    counters = [step for step in context if isinstance(step, Counter)]
    if not counters:
        return 0
    index, algebra = counters[0].index.text, Algebra()
    same_in_each = {inner.index.text for inner in counters[1:] if not inner.first.varies}
    for subscript in (algebra.polynomial(step) for step in steps if isinstance(step, Value)):
        stride, others = subscript.factor_of(index), subscript.symbols - {index}
        is_fixed = stride.constant != 0 and not stride.symbols
        if is_fixed and all(algebra.atoms[name].varies <= same_in_each for name in others):
            return counters[0].loop
    return 0


def _is_trip_count(symbol: str) -> bool:
    return symbol.isdecimal()
