"""Which elements of an actual argument a dummy array stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from offlens.kernel.fortran import tree
from offlens.kernel.fortran.expressions import Expressions, extent
from offlens.kernel.fortran.meaning import rank_of, symbols_of
from offlens.kernel.fortran.places import Frame, Place, Span, Step
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.tree import Designator, Expression, Part, Triplet
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra
from offlens.kernel.symbolic.values import ONE, Value

Comparison = tuple[Value, str, Value]


def associated(place: Place, selector: Expression) -> Place:
    """A whole array keeps its bounds in `associate`. Those of any other start at 1."""
    is_whole = isinstance(selector, Designator) and selector.parts[-1].arguments is None
    has_component = bool(place.steps) and isinstance(place.steps[-1], str)
    return place if is_whole and not has_component else _with_lower(place, [ONE] * len(place.spans))


def is_contiguous_section(subscripts: Sequence[Expression]) -> bool:
    """Returns whether they are whole dimensions, at most one range without a stride, and then single subscripts."""
    rest = list(subscripts)
    while rest and rest[0] == Triplet():
        del rest[0]
    if rest and isinstance(rest[0], Triplet) and rest[0].stride is None:
        del rest[0]
    return not any(isinstance(subscript, Triplet) for subscript in rest)


class Passing:
    def __init__(self, expressions: Expressions, caller: Frame, callee: Frame) -> None:
        self._expressions, self._caller, self._callee = expressions, caller, callee
        self.requires: list[Value] = []  # what the host must test, since declarations do not show it

    def is_copied(self, place: Place, actual: Expression, dummy: Symbol) -> bool:
        """Returns whether the compiler may pass a contiguous copy, and so touch every element."""
        takes_strides = dummy.is_assumed_shape and "contiguous" not in dummy.attributes
        if takes_strides or not isinstance(actual, Designator) or not rank_of(actual, self._caller.scope):
            return False
        symbol = symbols_of(actual, self._caller.scope)[-1]
        may_be_strided = symbol in self._caller.bound and (symbol.is_assumed_shape or bool(symbol.selector))
        return may_be_strided or not symbol.rank or not is_contiguous_section(actual.parts[-1].arguments or ())

    def array(self, place: Place, actual: Expression, dummy: Symbol) -> Place:
        if place.is_reshaped or place.datum.is_inner or not isinstance(actual, Designator):
            return replace(place, is_reshaped=True)
        shape = [self._dimension(bounds.lower, bounds.upper) for bounds in dummy.shape]
        if not rank_of(actual, self._caller.scope):
            return self._from_element(place, actual, shape)
        fits = len(shape) == len(place.spans) and (
            dummy.is_assumed_shape or self._may_hold(_agreement(shape[:-1], place.spans))
        )
        return _with_lower(place, [span.lower for span in shape]) if fits else replace(place, is_reshaped=True)

    def _dimension(self, lower: Expression | None, upper: Expression | None) -> Span:
        first = self._expressions.integer(lower or tree.ONE, self._callee)
        last = self._expressions.integer(upper, self._callee) if upper else self._expressions.unknown()
        return Span(first, last, first)

    def _from_element(self, element: Place, actual: Designator, shape: Sequence[Span]) -> Place:
        """In `call solve(blocks(1, 1, i))`, a dummy of 5 by 5 is `blocks(:, :, i)`, if that has this shape."""
        array = self._expressions.place(Designator((*actual.parts[:-1], Part(actual.parts[-1].name))), self._caller)
        assert array
        open_at = [position for position, step in enumerate(array.steps) if isinstance(step, Span)]
        starts = [step for step in (element.steps[position] for position in open_at) if isinstance(step, Value)]
        spans, last = array.spans, len(shape) - 1
        if len(starts) < len(spans) or not all(span.is_dense for span in spans):
            return replace(array, is_reshaped=True)
        if len(spans) == 1 and len(shape) > 1:
            count = reduce(lambda one, other: values.binary("*", one, other), map(extent, shape))
            return Place(array.datum, _replaced(element.steps, open_at, [_from(starts[0], count)]), is_reshaped=True)
        if len(shape) > len(spans):
            return replace(array, is_reshaped=True)
        own, comparisons = _from(starts[last], extent(shape[last])), _agreement(shape[:-1], spans)
        comparisons += ((start, "==", span.first) for start, span in zip(starts[:last], spans, strict=False))
        if len(shape) < len(spans):
            comparisons.append((own.last, "<=", spans[last].last))
        if not self._may_hold(comparisons):
            return replace(array, is_reshaped=True)
        place = Place(array.datum, _replaced(element.steps, open_at, [*spans[:last], own]))
        return _with_lower(place, [span.lower for span in shape])

    def _may_hold(self, comparisons: Sequence[Comparison]) -> bool:
        """Returns whether each is true, or is one that the host can test."""
        algebra, tests = Algebra(), []
        for left, relation, right in comparisons:
            margin = algebra.polynomial(values.binary("-", right, left))
            if not margin.symbols:
                if margin.constant < 0 or (margin.constant and relation == "=="):
                    return False
            elif left.varies or right.varies:
                return False
            else:
                tests.append(values.binary(relation, algebra.tidy(left, False), algebra.tidy(right, False)))
        self.requires += tests
        return True


def _from(start: Value, count: Value) -> Span:
    return Span(start, values.binary("+", start, values.binary("-", count, ONE)), ONE)


def _replaced(steps: Sequence[Step], positions: Sequence[int], spans: Sequence[Span]) -> tuple[Step, ...]:
    by_position: dict[int, Step] = dict(zip(positions, spans, strict=False))
    return tuple(by_position.get(position, step) for position, step in enumerate(steps))


def _with_lower(place: Place, bounds: Sequence[Value]) -> Place:
    lower = iter(bounds)
    steps = (replace(step, lower=next(lower)) if isinstance(step, Span) else step for step in place.steps)
    return replace(place, steps=tuple(steps))


def _agreement(these: Sequence[Span], those: Sequence[Span]) -> list[Comparison]:
    return [(extent(one), "==", extent(other)) for one, other in zip(these, those, strict=False)]
