"""What an expression means in a scope: which symbols it names, and its type and rank."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.fortran import intrinsics
from offlens.kernel.fortran.symbols import Scope, Symbol, Type
from offlens.kernel.fortran.tree import (
    Constructor,
    Designator,
    Expression,
    Keyword,
    Literal,
    Operation,
    Part,
    Sort,
    Triplet,
)

_BY_STRENGTH = (Sort.INTEGER, Sort.REAL, Sort.COMPLEX, Sort.CHARACTER, Sort.DERIVED, Sort.UNKNOWN)
_ARITHMETIC = ("(", "+", "-", "*", "/", "**", "//")


def symbols_of(designator: Designator, scope: Scope) -> list[Symbol]:
    """Returns a symbol for each part, up to the first that is no known component."""
    found = [scope.symbol(designator.base)]
    for part in designator.parts[1:]:
        outer = found[-1].type
        if outer.sort is Sort.COMPLEX and part.name in ("re", "im"):
            found.append(Symbol(part.name, Type(Sort.REAL)))
        elif outer.definition and part.name in outer.definition.components:
            found.append(outer.definition.components[part.name])
        else:
            break
    return found


def is_data(designator: Designator, scope: Scope) -> bool:
    """Returns whether it is a variable or a constant, or a part of one, and not a reference to a function."""
    symbols = symbols_of(designator, scope)
    if len(symbols) < len(designator.parts) or symbols[-1].procedures or "external" in symbols[-1].attributes:
        return False
    return designator.parts[-1].arguments is None or bool(symbols[-1].rank)


def intrinsic_of(expression: Expression, scope: Scope) -> str:
    """Returns the name of the function that it calls, unless that is the user's."""
    if not isinstance(expression, Designator) or len(expression.parts) > 1 or expression.is_name:
        return ""
    return "" if scope.hides(expression.base) else expression.base


def arguments_of(reference: Designator) -> tuple[Expression, ...]:
    return reference.parts[-1].arguments or ()


def without_keyword(argument: Expression) -> Expression:
    return argument.value if isinstance(argument, Keyword) else argument


def is_elemental(reference: Designator, scope: Scope) -> bool:
    if name := intrinsic_of(reference, scope):
        return name in intrinsics.ELEMENTAL
    procedures = scope.symbol(reference.base).procedures
    return bool(procedures) and all("elemental" in procedure.prefixes for procedure in procedures)


def rank_of(expression: Expression, scope: Scope) -> int:
    """A function that is not elemental is taken to return one value. A kernel calls no other."""
    match expression:
        case Designator(parts) if is_data(expression, scope):
            symbols = symbols_of(expression, scope)
            return max(rank_of_part(part, symbol, scope) for part, symbol in zip(parts, symbols, strict=True))
        case Designator() if is_elemental(expression, scope):
            return _most_rank(arguments_of(expression), scope)
        case Operation(_, operands):
            return _most_rank(operands, scope)
        case Keyword(_, value):
            return rank_of(value, scope)
    return int(isinstance(expression, (Triplet, Constructor)))


def rank_of_part(part: Part, symbol: Symbol, scope: Scope) -> int:
    if part.arguments is None:
        return symbol.rank
    return sum(bool(rank_of(subscript, scope)) for subscript in part.arguments)


def _most_rank(expressions: Sequence[Expression], scope: Scope) -> int:
    return max((rank_of(expression, scope) for expression in expressions), default=0)


def type_of(expression: Expression, scope: Scope) -> Type:
    """Only that of a variable has its size."""
    match expression:
        case Literal(_, sort):
            return Type(sort)
        case Designator() if is_data(expression, scope):
            return symbols_of(expression, scope)[-1].type
        case Designator():
            return _result_type(expression, scope)
        case Operation(operator, operands) if operator in _ARITHMETIC:
            sorts = [type_of(operand, scope).sort for operand in operands]
            return Type(max(sorts, key=lambda sort: _BY_STRENGTH.index(sort) if sort in _BY_STRENGTH else 0))
        case Operation():
            return Type(Sort.LOGICAL)
        case Constructor((first, *_)) | Keyword(_, first):
            return type_of(first, scope)
    return Type()


def _result_type(reference: Designator, scope: Scope) -> Type:
    name, known = intrinsic_of(reference, scope), intrinsics.ELEMENTAL | intrinsics.INQUIRIES | intrinsics.REDUCING
    arguments, symbol = arguments_of(reference), scope.symbol(reference.base)
    if name in known and arguments:
        sort = known[name] or type_of(arguments[0], scope).sort
        if name == "dot_product" and sort is not Sort.LOGICAL:
            return type_of(Operation("*", arguments), scope)
        return Type(Sort.REAL if name == "abs" and sort is Sort.COMPLEX else sort)
    if symbol.defines or len(reference.parts) > 1:
        return Type(Sort.DERIVED, None, symbol.defines) if symbol.defines else Type()
    if not symbol.procedures:
        return replace(symbol.type, size_bytes=None)
    sorts = {scope.result_sort(procedure) for procedure in symbol.procedures}
    return Type(sorts.pop()) if len(sorts) == 1 else Type()
