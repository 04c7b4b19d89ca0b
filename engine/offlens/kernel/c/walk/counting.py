"""How often a loop runs, from the test that keeps it going."""

from dataclasses import replace

from offlens.kernel.c.places import Element, Pointer, Target
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import ONE, Value
from offlens.polyhedra.polynomial import Polynomial

_ONE = Polynomial.number(1)


def indices(context: Context) -> frozenset[str]:
    """Returns the names of the counters in a context."""
    return frozenset(step.index.text for step in context if isinstance(step, Counter))


def offset_of(held: Value | Pointer) -> Value | None:
    """Returns an integer itself, or the subscript that a pointer into one array stands at."""
    if isinstance(held, Value):
        return held
    place = held.targets[0].place if len(held.targets) == 1 else None
    return place.steps[-1] if isinstance(place, Element) and isinstance(place.steps[-1], Value) else None


def with_offset(held: Value | Pointer, offset: Value) -> Value | Pointer:
    if isinstance(held, Value):
        return offset
    places = (target.place for target in held.targets)
    return Pointer(tuple(Target(place.at(offset) if isinstance(place, Element) else place) for place in places))


def trip_count(counter: Counter, outer: frozenset[str], algebra: Algebra) -> Counter:
    """Returns the counter with its count, where there is a formula. `outer` are the indices around."""
    count, is_affine = _count(counter.condition, counter, outer, algebra)
    if count is None or not count.known or not count.varies <= outer:
        return counter
    if is_affine and counter.condition.known:
        return replace(counter, count=count)
    end = algebra.tidy(values.binary("+" if counter.step > 0 else "-", counter.first, count))
    return replace(counter, count=count, condition=values.binary("<" if counter.step > 0 else ">", counter.index, end))


def _in_integers(test: Value) -> Value | None:
    """Returns `i < offlens_end_below(0.5 * n)` for `i < 0.5 * n`, and None for a test that is not of this kind."""
    if test.operator not in ("<", "<=", ">", ">="):
        return None
    less, more = test.operands if test.operator[0] == "<" else reversed(test.operands)
    counted, bound = (less, more) if less.varies else (more, less)
    is_converted = counted.kind == "float" and counted.operator == "truncate" and counted.operands[0].kind != "float"
    if not is_converted or bound.varies or not bound.known:
        return None
    function = "offlens_end_below" if len(test.operator) == 1 else "offlens_end_after"
    function += "_float" if counted.text.startswith("(float)") else ""
    number = counted.operands[0]
    if counted is more:
        number, bound = values.prefix("-", number), values.prefix("-", bound, "float")
    return values.binary("<", number, values.call(function, (bound,)))


def _count(test: Value, counter: Counter, outer: frozenset[str], algebra: Algebra) -> tuple[Value | None, bool]:
    """Returns the count, and whether the test itself describes the iterations with constant coefficients."""
    if test.operator == "&&":
        (one, first), (other, second) = (_count(part, counter, outer, algebra) for part in test.operands)
        return one and other and values.choice(values.binary("<", one, other), one, other), first and second
    if in_integers := _in_integers(test):
        return _count(in_integers, counter, outer, algebra)[0], False
    if test.operator not in ("<", "<=", ">", ">=", "!=") or any(side.kind == "float" for side in test.operands):
        return None, False
    left, right = map(algebra.polynomial, test.operands)
    name = counter.index.text
    room = left - right if test.operator[0] == ">" else right - left  # it goes on while this is positive
    room += _ONE if test.operator in ("<=", ">=") else Polynomial()
    slope = room.factor_of(name)
    if test.operator == "!=" and slope.constant * counter.step > 0:
        room, slope = room.times(-1), slope.times(-1)
    start = room - slope * Polynomial.symbol(name) + slope * algebra.polynomial(counter.first)
    pace = slope.times(-counter.step)
    is_steady = all(algebra.atoms[symbol].varies <= outer for symbol in start.symbols | pace.symbols)
    if not is_steady or (not pace.symbols and pace.constant <= 0) or (test.operator == "!=" and pace.symbols):
        return None, False
    is_affine = not pace.symbols and test.operator != "!="
    if pace == _ONE:
        return algebra.value(start, wide=True), is_affine
    divisor = algebra.value(pace, wide=True)
    count = values.binary("/", algebra.value(start + pace - _ONE, wide=True), divisor)
    if pace.symbols:  # an empty loop may have any step
        count = values.choice(values.binary(">=", algebra.value(start, wide=True), ONE), count, values.ZERO)
    return count, is_affine
