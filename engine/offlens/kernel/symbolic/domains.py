"""Iterations and subscripts as integer sets. Every symbol is one of isl's parameters, indices too."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import islpy

from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra, widened
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import FALSE, OPPOSITE, ZERO, Value
from offlens.polyhedra.polynomial import Polynomial

Set = Any  # islpy.Set and islpy.PwAff, whose methods accept more than their annotations say
Affine = Any
Shared = frozenset[str] | None  # the indices that a second iteration has in common with the first; None in the first
_RELATIONS = {"<": "lt_set", "<=": "le_set", ">": "gt_set", ">=": "ge_set", "==": "eq_set", "!=": "ne_set"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "pdiv_q": "/", "pdiv_r": "%", "zdiv_r": "%"}
_COMPARISONS = {"eq": "==", "le": "<=", "lt": "<", "ge": ">=", "gt": ">"}
_FUNCTIONS = {"min": "offlens_min", "max": "offlens_max", "fdiv_q": "offlens_floor_div"}


def constant(number: int) -> Affine:
    return islpy.PwAff(f"{{ [({number})] }}")


def everything() -> Set:
    return islpy.Set("{ : }")


def nothing() -> Set:
    return islpy.Set("{ : false }")


def all_of(sets: Iterable[Set]) -> Set:
    return reduce(lambda one, other: one.intersect(other), sets, everything())


def any_of(sets: Iterable[Set]) -> Set:
    return reduce(lambda one, other: one.union(other), sets, nothing()).coalesce()


def _names(found: Set) -> list[str]:
    return [found.get_dim_name(islpy.dim_type.param, at) for at in range(found.dim(islpy.dim_type.param))]


class Polyhedra:
    """Names start with `p` for what the loop does not change, `g` for such a condition, `i` for an index, and `u` for
    what varies in a way that cannot be described."""

    def __init__(self) -> None:
        self.algebra = Algebra()
        self._names: dict[tuple[str, str, bool], str] = {}
        self._values: dict[str, Value] = {}
        self._domains: dict[tuple[Context, Shared], Set] = {}

    def _symbol(self, value: Value, shared: Shared, is_condition: bool = False) -> Affine:
        is_opaque = value.varies or not value.known
        sort = "i" if value.operator == "index" else "u" if is_opaque else "g" if is_condition else "p"
        is_second = shared is not None and not value.varies <= shared
        name = self._names.setdefault((sort, value.text, is_second), f"{sort}{len(self._names)}")
        self._values[name] = value
        return islpy.PwAff(f"[{name}] -> {{ [({name})] }}")

    def affine(self, value: Value, shared: Shared = None) -> Affine:
        return self.of_polynomial(self.algebra.polynomial(value), shared)

    def of_polynomial(self, polynomial: Polynomial, shared: Shared = None) -> Affine:
        total = constant(polynomial.constant)
        for monomial, factor in polynomial.varying.terms:
            product = self.algebra.value(Polynomial(((monomial, 1),)), wide=len(monomial) > 1)
            total = total.add(self._atom(product, shared).mul(constant(factor)))
        return total

    def _atom(self, value: Value, shared: Shared) -> Affine:
        operator, operands = value.operator, value.operands
        is_integer = all(each.kind in ("int", "unsigned") for each in operands[operator == "?:" :])
        if operator == "?:" and is_integer and not _may_fail(value):
            test = self.holds(operands[0], shared).indicator_function()
            return test.cond(self.affine(operands[1], shared), self.affine(operands[2], shared))
        if operator in (*OPPOSITE, "&&", "||", "!x") and value.varies:
            return self.holds(value, shared).indicator_function()
        by = operands[-1].unconverted if operands and is_integer else value
        number = by.constant if by.operator == "number" and by.constant else 0
        if operator in ("/", "%", "<<", ">>", "&") and number > 0 and (value.varies or operator != "&"):
            left = self.affine(operands[0], shared)
            if operator in "/%":
                return left.tdiv_q(constant(number)) if operator == "/" else left.tdiv_r(constant(number))
            if operator != "&":
                return left.mul(constant(2**number)) if operator == "<<" else left.div(constant(2**number)).floor()
            if not number & (number + 1):
                return left.mod_val(islpy.Val(number + 1))
        return self._symbol(value, shared)

    def holds(self, condition: Value, shared: Shared = None) -> Set:
        operator, operands = condition.operator, condition.operands
        if operator == "number":
            return everything() if condition.constant else nothing()
        if condition.varies or not _may_fail(condition):
            if operator in ("&&", "||"):
                return (all_of if operator == "&&" else any_of)(self.holds(each, shared) for each in operands)
            if operator == "!x":
                return self.holds(operands[0], shared).complement()
            if operator in OPPOSITE and all(_is_exact_integer(each) for each in operands):
                left, right = (self.affine(each, shared) for each in operands)
                return getattr(left, _RELATIONS[operator])(right)
        return self._symbol(condition, shared, is_condition=True).ge_set(constant(1))

    def domain(self, context: Context, shared: Shared = None) -> Set:
        if not context:
            return everything()
        if (context, shared) not in self._domains:
            last = context[-1]
            own = self._iterations(last, shared) if isinstance(last, Counter) else self.holds(last, shared)
            self._domains[context, shared] = self.domain(context[:-1], shared).intersect(own).coalesce()
        return self._domains[context, shared]

    def _iterations(self, counter: Counter, shared: Shared) -> Set:
        index, first = self.affine(counter.index, shared), self.affine(counter.first, shared)
        found = (index.ge_set(first) if counter.step > 0 else index.le_set(first)).intersect(
            self.holds(counter.condition, shared)
        )
        early = values.unknown(f"before the end of {counter.index.text}")
        return found if counter.stop == FALSE else found.intersect(self.holds(early, shared))

    @staticmethod
    def is_exact(found: Set) -> bool:
        return not any(name.startswith("u") for name in _names(found))

    def steady(self, found: Set, keep: Set | None = None) -> Set:
        """With all that varies projected out, but for the symbols of `keep`."""
        kept = _names(keep) if keep is not None else []
        for position, name in reversed(list(enumerate(_names(found)))):
            if name[0] in "iu" and name not in kept:
                found = found.project_out(islpy.dim_type.param, position, 1)
        return found.coalesce()

    def image(self, subscripts: list[Affine], domain: Set, keep: Set | None = None) -> Set:
        """The tuples of values that the subscripts take."""
        names = [f"v{number}" for number in range(len(subscripts))]
        equal = (islpy.PwAff(f"[{n}] -> {{ [({n})] }}").eq_set(each) for n, each in zip(names, subscripts, strict=True))
        found = self.steady(domain.intersect(all_of(equal)), keep).from_params()
        for number, name in enumerate(names):
            found = found.move_dims(islpy.dim_type.set, number, islpy.dim_type.param, _names(found).index(name), 1)
        return found

    def as_built(self, found: Set) -> Set:
        """With each macro and constant at the value that it has in this build."""
        fixed = ((name, self._values[name].constant) for name in _names(found) if name in self._values)
        return found.intersect(all_of(islpy.Set(f"[{n}] -> {{ : {n} = {c} }}") for n, c in fixed if c is not None))

    def is_never_negative(self, polynomial: Polynomial, given: Set) -> bool:
        return bool(given.intersect(self.of_polynomial(polynomial).lt_set(constant(0))).is_empty())

    def condition(self, found: Set, given: Set) -> Value:
        found = found.gist(given).coalesce()
        return values.truth(self._value(self._printer(found, given).expr_from_set(found)))

    def number(self, affine: Affine, given: Set) -> Value:
        affine = affine.gist_params(given).coalesce()
        return self.algebra.tidy(self._value(self._printer(affine, given).expr_from_pw_aff(affine)))

    def _printer(self, printed: Any, given: Set) -> Any:
        return islpy.AstBuild.from_context(islpy.Set.universe(given.get_space()).align_params(printed.get_space()))

    def _value(self, expression: Any) -> Value:
        kind = expression.get_type()
        if kind == islpy.ast_expr_type.int:
            return values.number(expression.get_val().to_python())
        if kind == islpy.ast_expr_type.id:
            value = self._values[expression.get_id().get_name()]
            return widened(value) if value.kind == "unsigned" else value
        operator = expression.get_op_type().name.rstrip("_")
        operands = [self._value(expression.get_op_arg(at)) for at in range(expression.get_op_n_arg())]
        if operator in _COMPARISONS:
            return self._comparison(_COMPARISONS[operator], *operands)
        if operator in _FUNCTIONS:
            return reduce(lambda a, b: values.call(_FUNCTIONS[operator], (a, b)), map(self.algebra.tidy, operands))
        if operator in ("and", "and_then", "or", "or_else"):
            return (values.both if operator.startswith("and") else values.either)(*operands)
        if operator == "minus":
            return values.prefix("-", operands[0])
        if operator in ("cond", "select"):
            return values.choice(operands[0], *map(self.algebra.tidy, operands[1:]))
        return values.binary(_OPERATORS[operator], operands[0], operands[1])

    def _comparison(self, operator: str, left: Value, right: Value) -> Value:
        if ("g", left.text, False) in self._names and right.operator == "number":
            return left if operator[0] == ">" else values.negation(left)
        if operator == ">=" and right == values.ONE:
            operator, right = ">", ZERO
        return values.binary(operator, self.algebra.tidy(left), self.algebra.tidy(right))


def _may_fail(value: Value) -> bool:
    """Whether its parts must be worked out in the order in which they are written."""
    return any(each.operator == "load" or each.kind == "other" for each in value.walk())


def _is_exact_integer(value: Value) -> bool:
    """An unsigned difference may wrap."""
    wraps = value.kind == "unsigned" and any(each.operator == "-" and each.varies for each in value.walk())
    return value.kind in ("int", "unsigned") and not wraps
