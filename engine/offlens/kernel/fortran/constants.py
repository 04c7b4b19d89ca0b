"""The values of kinds and of other constant integers. In gfortran and flang, a kind is the number of bytes."""

from __future__ import annotations

import string
from collections.abc import Collection, Mapping, Sequence

from offlens.kernel.fortran.symbols import Scope, Symbol, Type
from offlens.kernel.fortran.tree import Designator, Expression, Literal, Operation, Sort, by_keyword

_KINDS = {
    "iso_fortran_env": {"int8": 1, "int16": 2, "int32": 4, "int64": 8, "real32": 4, "real64": 8, "real128": 16},
    "iso_c_binding": {"c_bool": 1, "c_int": 4, "c_long": 8, "c_size_t": 8, "c_int32_t": 4, "c_int64_t": 8}
    | {"c_float": 4, "c_double": 8, "c_float_complex": 4, "c_double_complex": 8},
}
_REAL_DIGITS, _INTEGER_DIGITS = {4: 6, 8: 15, 16: 33}, {1: 2, 2: 4, 4: 9, 8: 18}  # by kind
_MOST_SINGLE_EXPONENT = 37
_MOST_POWER = 64

DefaultTypes = Mapping[str, Type]  # by the keyword that declares them


def default_types(flags: Collection[str]) -> DefaultTypes:
    integer = 8 if "-fdefault-integer-8" in flags else 4
    real = 8 if "-fdefault-real-8" in flags else 4
    double = 8 if "-fdefault-double-8" in flags else 2 * real
    return {
        "integer": Type(Sort.INTEGER, integer),
        "byte": Type(Sort.INTEGER, 1),
        "logical": Type(Sort.LOGICAL, integer),
        "real": Type(Sort.REAL, real),
        "doubleprecision": Type(Sort.REAL, double),
        "complex": Type(Sort.COMPLEX, 2 * real),
        "doublecomplex": Type(Sort.COMPLEX, 2 * double),
        "character": Type(Sort.CHARACTER),
    }


def usual_implicit_types(defaults: DefaultTypes) -> dict[str, Type]:
    return {letter: defaults["integer" if "i" <= letter <= "n" else "real"] for letter in string.ascii_lowercase}


def intrinsic_module(name: str) -> dict[str, Symbol]:
    """Returns the kinds that one of the language's own modules names."""
    return {
        kind: Symbol(kind, Type(Sort.INTEGER, 4), attributes={"parameter"}, constant=number)
        for kind, number in _KINDS.get(name, {}).items()
    }


def constant(expression: Expression | None, scope: Scope) -> int | None:
    match expression:
        case Literal(text, Sort.INTEGER) if text[0].isdecimal():
            return int(text.partition("_")[0])
        case Designator(parts) if expression.is_name:
            symbol = scope.find(parts[0].name)
            return symbol.constant if symbol else None
        case Designator((function,)) if not scope.hides(function.name):
            return _of_intrinsic(function.name, function.arguments or (), scope)
        case Operation(operator, operands):
            numbers = _constants(operands, scope)
            return _folded(operator, *numbers) if numbers else None
    return None


def _constants(expressions: Sequence[Expression], scope: Scope) -> list[int]:
    """Returns all of them, or none."""
    numbers = [number for expression in expressions if (number := constant(expression, scope)) is not None]
    return numbers if len(numbers) == len(expressions) else []


def _folded(operator: str, left: int, right: int | None = None) -> int | None:
    if right is None:
        return {"(": left, "+": left, "-": -left}.get(operator)
    if operator == "/":
        return left // right if left >= 0 and right > 0 else None
    if operator == "**":
        return int(left**right) if 0 <= right < _MOST_POWER else None
    return {"+": left + right, "-": left - right, "*": left * right}.get(operator)


def _of_intrinsic(function: str, arguments: Sequence[Expression], scope: Scope) -> int | None:
    if function == "kind" and arguments:
        return _kind_of(arguments[0], scope)
    if function in ("min", "max") and (numbers := _constants(arguments, scope)):
        return min(numbers) if function == "min" else max(numbers)
    given = by_keyword(arguments, "r" if function == "selected_int_kind" else "pr")
    wanted = dict(zip(given, _constants(list(given.values()), scope), strict=False))
    if wanted and function == "selected_int_kind":
        return next((size for size, digits in _INTEGER_DIGITS.items() if digits >= wanted["r"]), None)
    if wanted and function == "selected_real_kind":
        least = 8 if wanted.get("r", 0) > _MOST_SINGLE_EXPONENT else 4
        fitting = (size for size, digits in _REAL_DIGITS.items() if digits >= wanted.get("p", 0) and size >= least)
        return next(fitting, None)
    return None


def _kind_of(expression: Expression, scope: Scope) -> int | None:
    if isinstance(expression, Designator) and expression.is_name:
        declared = scope.symbol(expression.base).type
        return declared.size_bytes if declared.sort in (Sort.INTEGER, Sort.REAL) else None
    if not isinstance(expression, Literal) or expression.sort not in (Sort.INTEGER, Sort.REAL):
        return None
    digits, _, suffix = expression.text.partition("_")
    if suffix:
        return int(suffix) if suffix.isdecimal() else scope.symbol(suffix).constant
    keyword = "doubleprecision" if "d" in digits else expression.sort.value
    return default_types(scope.owner.unit.flags)[keyword].size_bytes
