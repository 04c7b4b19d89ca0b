"""Iterations and subscripts as integer sets. Every symbol is one of isl's parameters, indices too."""

from __future__ import annotations

from enum import StrEnum
from functools import reduce
from itertools import product

from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra, widened
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import FALSE, OPPOSITE, ZERO, Value
from offlens.polyhedra import isl
from offlens.polyhedra.isl import Affine, Set, all_of, any_of, constant
from offlens.polyhedra.polynomial import Polynomial

Shared = frozenset[str] | None  # the indices that a second iteration has in common with the first; None in the first
_RELATIONS = {"<": "lt_set", "<=": "le_set", ">": "gt_set", ">=": "ge_set", "==": "eq_set", "!=": "ne_set"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pdiv_q": "/", "pdiv_r": "%", "zdiv_r": "%"}
_COMPARISONS = {"eq": "==", "le": "<=", "lt": "<", "ge": ">=", "gt": ">"}
_FUNCTIONS = {"min": "offlens_min", "max": "offlens_max", "fdiv_q": "offlens_floor_div"}


class _Sort(StrEnum):
    """What a parameter stands for. Its name starts with this."""

    STEADY = "p"  # a number that the loop does not change
    GUARD = "g"  # such a condition
    INDEX = "i"
    OPAQUE = "u"  # it varies in a way that cannot be described


class Polyhedra:
    """Turns Values into sets and functions, and those back into Values."""

    def __init__(self) -> None:
        self.algebra = Algebra()
        self._names: dict[tuple[_Sort, str, bool], str] = {}  # by sort, text, and whether it is the second iteration's
        self._values: dict[str, Value] = {}
        self._domains: dict[tuple[Context, Shared], Set] = {}

    def _symbol(self, value: Value, shared: Shared, steady_sort: _Sort = _Sort.STEADY) -> Affine:
        if value.operator == "index":
            sort = _Sort.INDEX
        else:
            sort = _Sort.OPAQUE if value.varies or not value.known else steady_sort
        is_second = shared is not None and not value.varies <= shared
        name = self._names.setdefault((sort, value.text, is_second), f"{sort}{len(self._names)}")
        self._values[name] = value
        return isl.parameter(name)

    def affine(self, value: Value, shared: Shared = None) -> Affine:
        return self.of_polynomial(self.algebra.polynomial(value), shared)

    def of_polynomial(self, polynomial: Polynomial, shared: Shared = None) -> Affine:
        total = constant(polynomial.constant)
        for monomial, factor in polynomial.varying.terms:
            term = self.algebra.value(Polynomial(((monomial, 1),)), wide=len(monomial) > 1)
            total = total.add(self._atom(term, shared).mul(constant(factor)))
        return total

    def _atom(self, value: Value, shared: Shared) -> Affine:
        operator, operands = value.operator, value.operands
        numbers = operands[1:] if operator == "?:" else operands
        is_integer = all(operand.kind in ("int", "unsigned") for operand in numbers)
        if operator == "?:" and is_integer and not _may_fail(value):
            test = self.holds(operands[0], shared).indicator_function()
            return test.cond(self.affine(operands[1], shared), self.affine(operands[2], shared))
        if operator in (*OPPOSITE, "&&", "||", "!x") and value.varies:
            return self.holds(value, shared).indicator_function()
        if operator in ("/", "%", "<<", ">>", "&") and is_integer and (value.varies or operator != "&"):
            right = operands[1].unconverted
            if right.operator == "number" and right.constant and right.constant > 0:
                if operator == "%" and value.kind == "unsigned" and _is_opaque(operands[0]):
                    return isl.modulo(self._symbol(operands[0], shared), right.constant)
                result = _by_constant(operator, self.affine(operands[0], shared), right.constant)
                if result is not None:
                    return result
        return self._symbol(value, shared)

    def of_remainders(self, own: Value, theirs: Value, shared: Shared) -> Set:
        """Returns what is known of each `x % n` in one iteration's value and `y % n` in another's.

        `x - x % n` and `y - y % n` are multiples of `n`, so they are equal or at least `n` apart.
        """
        known = []
        for one, other in product(_remainders(own), _remainders(theirs)):
            if one.operands[1] != other.operands[1]:
                continue
            first = self.affine(one.operands[0]).sub(self.affine(one))
            second = self.affine(other.operands[0], shared).sub(self.affine(other, shared))
            period = self.affine(one.operands[1])
            far_apart = [first.ge_set(second.add(period)), second.ge_set(first.add(period))]
            known.append(any_of([first.eq_set(second), *far_apart]))
        return all_of(known)

    def holds(self, condition: Value, shared: Shared = None) -> Set:
        operator, operands = condition.operator, condition.operands
        if operator == "number":
            return isl.everything() if condition.constant else isl.nothing()
        if condition.varies or not _may_fail(condition):
            if operator in ("&&", "||"):
                return (all_of if operator == "&&" else any_of)(self.holds(operand, shared) for operand in operands)
            if operator == "!x":
                return self.holds(operands[0], shared).complement()
            if operator in OPPOSITE and all(map(_is_exact_integer, operands)):
                left, right = (self.affine(operand, shared) for operand in operands)
                return getattr(left, _RELATIONS[operator])(right)
        return self._symbol(condition, shared, _Sort.GUARD).ge_set(constant(1))

    def domain(self, context: Context, shared: Shared = None) -> Set:
        """Returns the points at which all the loops and conditions are passed."""
        if not context:
            return isl.everything()
        if (context, shared) not in self._domains:
            last = context[-1]
            own = self._iterations(last, shared) if isinstance(last, Counter) else self.holds(last, shared)
            self._domains[context, shared] = self.domain(context[:-1], shared).intersect(own).coalesce()
        return self._domains[context, shared]

    def _iterations(self, counter: Counter, shared: Shared) -> Set:
        index, first = self.affine(counter.index, shared), self.affine(counter.first, shared)
        started = index.ge_set(first) if counter.step > 0 else index.le_set(first)
        found = started.intersect(self.holds(counter.condition, shared))
        not_stopped = values.unknown(f"before the end of {counter.index.text}")
        return found if counter.stop == FALSE else found.intersect(self.holds(not_stopped, shared))

    @staticmethod
    def is_exact(found: Set) -> bool:
        return not any(name.startswith(_Sort.OPAQUE) for name in isl.parameters(found))

    def steady(self, found: Set, keep: Set | None = None) -> Set:
        """Returns the set with all that varies projected out, but for the symbols of `keep`."""
        kept = isl.parameters(keep) if keep is not None else []
        varying = [name for name in isl.parameters(found) if name.startswith((_Sort.INDEX, _Sort.OPAQUE))]
        return isl.without(found, (name for name in reversed(varying) if name not in kept))

    def image(self, subscripts: list[Affine], domain: Set, keep: Set | None = None) -> Set:
        """Returns the tuples of values that the subscripts take."""
        names = [f"v{number}" for number in range(len(subscripts))]
        named = all_of(isl.parameter(name).eq_set(affine) for name, affine in zip(names, subscripts, strict=True))
        return isl.tuples_of(self.steady(domain.intersect(named), keep), names)

    def as_built(self, found: Set) -> Set:
        """Returns the set with each macro and constant at the value that it has in this build."""
        for name in isl.parameters(found):
            if name in self._values and (number := self._values[name].constant) is not None:
                found = found.intersect(isl.parameter(name).eq_set(constant(number)))
        return found

    def is_never_negative(self, polynomial: Polynomial, given: Set) -> bool:
        return bool(given.intersect(self.of_polynomial(polynomial).lt_set(constant(0))).is_empty())

    def condition(self, found: Set, given: Set) -> Value:
        return values.truth(self._value(isl.as_condition(found, given)))

    def number(self, affine: Affine, given: Set) -> Value:
        return self.algebra.tidy(self._value(isl.as_number(affine, given)))

    def _value(self, expression: isl.Expression) -> Value:
        if isinstance(expression, int):
            return values.number(expression)
        if isinstance(expression, str):
            value = self._values[expression]
            return widened(value) if value.kind == "unsigned" else value
        operator, operands = expression.operator, list(map(self._value, expression.operands))
        if operator in _COMPARISONS:
            return self._comparison(_COMPARISONS[operator], *operands)
        if operator in _FUNCTIONS:
            function = _FUNCTIONS[operator]
            return reduce(lambda one, other: values.call(function, (one, other)), map(self.algebra.tidy, operands))
        if operator in ("and", "and_then"):
            return values.both(*operands)
        if operator in ("or", "or_else"):
            return values.either(*operands)
        if operator == "minus":
            return values.prefix("-", operands[0])
        if operator in ("cond", "select"):
            return values.choice(operands[0], *map(self.algebra.tidy, operands[1:]))
        return values.binary(_OPERATORS[operator], operands[0], operands[1])

    def _comparison(self, operator: str, left: Value, right: Value) -> Value:
        if (_Sort.GUARD, left.text, False) in self._names and right.operator == "number":
            return left if operator[0] == ">" else values.negation(left)
        if operator == ">=" and right == values.ONE:
            operator, right = ">", ZERO
        return values.binary(operator, self.algebra.tidy(left), self.algebra.tidy(right))


def _by_constant(operator: str, left: Affine, right: int) -> Affine | None:
    """Returns the result of a division, a shift or a mask, or None if a mask is not one of the lowest bits."""
    if operator == "/":
        return left.tdiv_q(constant(right))
    if operator == "%":
        return left.tdiv_r(constant(right))
    if operator == "<<":
        return left.mul(constant(2**right))
    if operator == ">>":
        return left.div(constant(2**right)).floor()
    return None if right & (right + 1) else isl.modulo(left, right + 1)


def _remainders(value: Value) -> list[Value]:
    """Returns its parts that are a varying integer modulo a steady variable. isl itself knows those by a number.

    Unsigned ones are left out, since a sum in them may wrap.
    """
    found = []
    for part in dict.fromkeys(value.walk()):
        if part.operator == "%" and all(own.kind == "int" for own in part.walk()):
            dividend, divisor = part.operands
            if dividend.varies and divisor.known and not divisor.varies and divisor.unconverted.operator != "number":
                found.append(part)
    return found


def _is_opaque(value: Value) -> bool:
    """Returns whether it varies with data, so that nothing is known of its sign but what its type says."""
    return any(part.operator in ("load", "unknown") and part.varies for part in value.walk())


def _may_fail(value: Value) -> bool:
    """Returns whether its parts must be worked out in the order in which they are written."""
    return any(part.operator == "load" or part.kind == "other" for part in value.walk())


def _is_exact_integer(value: Value) -> bool:
    """Returns False for what is no integer, and for an unsigned difference, which may wrap."""
    wraps = value.kind == "unsigned" and any(part.operator == "-" and part.varies for part in value.walk())
    return value.kind in ("int", "unsigned") and not wraps
