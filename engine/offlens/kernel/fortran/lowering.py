"""Writes an array statement, a `where`, a `forall` or a reducing intrinsic as a nest of loops over single elements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from offlens.kernel.fortran import tree
from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.intrinsics import INQUIRIES
from offlens.kernel.fortran.meaning import (
    arguments_of,
    intrinsic_of,
    is_data,
    is_elemental,
    rank_of,
    symbols_of,
    type_of,
)
from offlens.kernel.fortran.places import Unported
from offlens.kernel.fortran.statements import (
    Arm,
    Assignment,
    Body,
    Branch,
    Choice,
    Continue,
    Do,
    Range,
    Repetition,
    Statement,
)
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.tree import (
    ONE,
    Designator,
    Expression,
    Keyword,
    Literal,
    Operation,
    Part,
    Sort,
    Triplet,
    by_keyword,
    call,
    operand,
)

# What a result starts as, and how an element is combined into it.
REDUCTIONS = {
    "sum": ("0", "+"),
    "dot_product": ("0", "+"),
    "count": ("0", "+"),
    "product": ("1", "*"),
    "maxval": ("-huge({})", "max"),
    "minval": ("huge({})", "min"),
    "any": (".false.", ".or."),
    "all": (".true.", ".and."),
}


@dataclass(frozen=True)
class Dimension:
    first: Expression
    last: Expression
    step: Expression | None = None

    @property
    def extent(self) -> Expression:
        if self.step is None:
            return self.last if self.first == ONE else _sum(_difference(self.last, self.first), ONE)
        return Operation("/", (operand(_sum(_difference(self.last, self.first), self.step)), operand(self.step)))


def dimensions(expression: Expression, scope: Scope) -> list[Dimension]:
    """Returns those of the first array in it, which all the others conform to."""
    if isinstance(expression, Designator) and is_data(expression, scope):
        return [found for position in range(len(expression.parts)) for found in _of_part(expression, position, scope)]
    arrays = (inner for inner in tree.children(expression) if rank_of(inner, scope))
    if (first := next(arrays, None)) is None:
        raise Unported(f"The array constructor `{expression}` is not ported. Assign it to an array first.")
    return dimensions(first, scope)


def _of_part(designator: Designator, position: int, scope: Scope) -> Iterator[Dimension]:
    part, symbol = designator.parts[position], symbols_of(designator, scope)[position]
    array = Designator((*designator.parts[:position], Part(part.name)))
    for number, subscript in enumerate(_subscripts(part, symbol), 1):
        if isinstance(subscript, Triplet):
            first = subscript.lower or _lower_bound(array, symbol, number)
            yield Dimension(first, subscript.upper or call("ubound", array, Literal(str(number))), subscript.stride)
        elif rank_of(subscript, scope):
            yield Dimension(ONE, dimensions(subscript, scope)[0].extent)


def _subscripts(part: Part, symbol: Symbol) -> Sequence[Expression]:
    return [Triplet()] * symbol.rank if part.arguments is None else part.arguments


def _lower_bound(array: Designator, symbol: Symbol, number: int) -> Expression:
    declared = symbol.shape[number - 1].lower or ONE
    is_plain = not symbol.is_indirect and not symbol.selector and not tree.names(declared)
    return declared if is_plain else call("lbound", array, Literal(str(number)))


class Lowering:
    """The counters run over the subscripts of one array, and those of the others are worked out from them."""

    def __init__(self, leading: Expression, counters: Sequence[str], scope: Scope) -> None:
        self._scope = scope
        self._leading = list(zip(counters, dimensions(leading, scope), strict=True))

    def nest(self, written: Written, body: Body) -> Do:
        """Returns one loop with all the ranges. The last, which runs fastest, is the first dimension."""
        ranges = (Range(counter, own.first, own.last, own.step) for counter, own in reversed(self._leading))
        return Do(written, written, Repetition.COUNTED, tuple(ranges), body)

    def statement(self, statement: Statement) -> Statement:
        """`where (a > 0) b = a` becomes `if (a(i) > 0) b(i) = a(i)`."""
        if isinstance(statement, Assignment):
            return replace(statement, target=self._designator(statement.target), value=self.element(statement.value))
        if not isinstance(statement, Branch):
            raise Unported("offlens cannot parse a statement of this `where`.")
        arms = (
            Arm(arm.written, arm.test and self.element(arm.test), tuple(map(self.statement, executable(arm.body))))
            for arm in statement.arms
        )
        return replace(statement, form=Choice.IF, arms=tuple(arms))

    def reduction(self, written: Written, reference: Designator, result: Designator) -> Statement:
        """`sum(a, mask=a > 0)` becomes `if (a(i) > 0) result = result + a(i)`."""
        function, given = reference.base, reduced_arguments(reference, self._scope)
        value, mask = self.element(given["array"]), given.get("mask")
        if function == "count":
            value, mask = ONE, given["array"]
        elif function == "dot_product":
            first = call("conjg", value) if type_of(value, self._scope).sort is Sort.COMPLEX else operand(value)
            value = Operation("*", (first, operand(self.element(given["other"]))))
        operator = REDUCTIONS[function][1]
        is_function = operator in ("min", "max")
        combined = call(operator, result, value) if is_function else Operation(operator, (result, operand(value)))
        update = Assignment(written, result, combined)
        return masked_by(written, mask and self.element(mask), (update,))[0]

    def element(self, expression: Expression) -> Expression:
        _check_functions(expression, self._scope)
        if not rank_of(expression, self._scope):
            return expression
        match expression:
            case Designator() if is_data(expression, self._scope):
                return self._designator(expression)
            case Designator() if is_elemental(expression, self._scope):
                return call(expression.base, *map(self.element, arguments_of(expression)))
            case Operation(operator, operands):
                return Operation(operator, tuple(map(self.element, operands)))
            case Keyword(name, value):
                return Keyword(name, self.element(value))
        raise Unported(f"The array constructor `{expression}` is not ported. Assign it to an array first.")

    def _designator(self, designator: Designator) -> Designator:
        own = dimensions(designator, self._scope)
        if len(own) != len(self._leading):
            raise Unported(f"`{designator}` has another rank than the rest of the statement, as far as offlens sees.")
        remaining, parts = iter(zip(self._leading, own, strict=True)), []
        for part, symbol in zip(designator.parts, symbols_of(designator, self._scope), strict=True):
            subscripts = []
            for subscript in _subscripts(part, symbol):
                if isinstance(subscript, Triplet):
                    subscript = self._position(*next(remaining))
                elif rank_of(subscript, self._scope):
                    subscript = self._of_vector(subscript, next(remaining)[0])
                subscripts.append(subscript)
            parts.append(Part(part.name, tuple(subscripts) or None))
        return Designator(tuple(parts))

    def _of_vector(self, vector: Expression, leading: tuple[str, Dimension]) -> Expression:
        lowering = Lowering(vector, [leading[0]], self._scope)
        lowering._leading = [leading]
        return lowering.element(vector)

    def _position(self, leading: tuple[str, Dimension], own: Dimension) -> Expression:
        counter, dimension = tree.named(leading[0]), leading[1]
        if own.step == dimension.step:
            if own.first == dimension.first:
                return counter
            ends = (own.first, dimension.first)
            mine, theirs = (None if tree.names(end) else constant(end, self._scope) for end in ends)
            if mine is not None and theirs is not None:
                return Operation("+" if mine >= theirs else "-", (counter, Literal(str(abs(mine - theirs)))))
            return _sum(_difference(counter, dimension.first), own.first)
        steps = _difference(counter, dimension.first)
        if dimension.step:
            steps = Operation("/", (operand(steps), operand(dimension.step)))
        return _sum(own.first, Operation("*", (operand(steps), operand(own.step))) if own.step else steps)


def _check_functions(expression: Expression, scope: Scope) -> None:
    """Each work-item works out all of the expression, so no function may need a whole array."""
    for inner in tree.below(expression):
        if not isinstance(inner, Designator) or is_data(inner, scope) or is_elemental(inner, scope):
            continue
        name, arguments = inner.parts[-1].name, arguments_of(inner)
        if intrinsic_of(inner, scope) in INQUIRIES and (name not in ("lbound", "ubound") or len(arguments) > 1):
            continue
        owners = [Designator(inner.parts[:-1])] if len(inner.parts) > 1 else []
        if any(rank_of(argument, scope) for argument in (*owners, *arguments)):
            raise Unported(f"`{name}` takes a whole array inside an array statement. Assign its value first.")


def reduced_arguments(reference: Designator, scope: Scope) -> dict[str, Expression]:
    """Returns the `array` of a reducing intrinsic, and its `mask` or the `other` vector."""
    arguments = arguments_of(reference)
    if reference.base == "dot_product":
        given = by_keyword(arguments, ("vector_a", "vector_b"))
        return {"array": given["vector_a"], "other": given["vector_b"]}
    if reference.base in ("any", "all", "count"):
        return {"array": by_keyword(arguments, ("mask",))["mask"]}
    given = by_keyword(arguments, ("array", "dim", "mask"))
    if "dim" in given and type_of(given["dim"], scope).sort is Sort.LOGICAL:
        given["mask"] = given["dim"]
    return given


def masked_by(written: Written, mask: Expression | None, body: Body) -> Body:
    return (Branch(written, written, Choice.IF, (Arm(written, mask, body),)),) if mask else body


def executable(body: Body) -> Body:
    return tuple(statement for statement in body if not isinstance(statement, Continue))


def _sum(left: Expression, right: Expression) -> Expression:
    return Operation("+", (left, operand(right)))


def _difference(left: Expression, right: Expression) -> Expression:
    return Operation("-", (left, operand(right)))


def is_whole_array(designator: Designator, scope: Scope) -> bool:
    return designator.parts[-1].arguments is None and bool(symbols_of(designator, scope)[-1].rank)
