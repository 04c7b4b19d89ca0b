"""Expressions. fparser reads them, and they are kept in these few classes, which print themselves as Fortran."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any

from offlens.kernel.fortran.text import STRING, masked, split


class Sort(Enum):
    INTEGER = "integer"
    REAL = "real"
    COMPLEX = "complex"
    LOGICAL = "logical"
    CHARACTER = "character"
    DERIVED = "derived"
    UNKNOWN = "unknown"  # its declaration is out of sight


@dataclass(frozen=True)
class Literal:
    text: str
    sort: Sort = Sort.INTEGER  # unknown for text that could not be parsed

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Part:
    name: str
    arguments: tuple[Expression, ...] | None = None  # or subscripts

    def __str__(self) -> str:
        return self.name if self.arguments is None else f"{self.name}({_listed(self.arguments)})"


@dataclass(frozen=True)
class Designator:
    """Such as `grid%u(i, :)`. A reference to a function looks the same."""

    parts: tuple[Part, ...]

    @property
    def base(self) -> str:
        return self.parts[0].name

    @property
    def is_name(self) -> bool:
        return len(self.parts) == 1 and self.parts[0].arguments is None

    def __str__(self) -> str:
        return "%".join(map(str, self.parts))


@dataclass(frozen=True)
class Operation:
    """Parentheses are the operator `(`, so the tree prints as it was written."""

    operator: str
    operands: tuple[Expression, ...]

    def __str__(self) -> str:
        if self.operator == "(":
            return f"({self.operands[0]})"
        if len(self.operands) == 1:
            return f"{self.operator}{' ' if self.operator.endswith('.') else ''}{self.operands[0]}"
        blank = "" if self.operator in ("*", "/", "**") else " "
        return f"{self.operands[0]}{blank}{self.operator}{blank}{self.operands[1]}"


@dataclass(frozen=True)
class Constructor:
    """`[a, b]`. An implied `do` is not parsed."""

    items: tuple[Expression, ...]

    def __str__(self) -> str:
        return f"[{_listed(self.items)}]"


@dataclass(frozen=True)
class Triplet:
    lower: Expression | None = None
    upper: Expression | None = None
    stride: Expression | None = None

    def __str__(self) -> str:
        return f"{self.lower or ''}:{self.upper or ''}{f':{self.stride}' if self.stride else ''}"


@dataclass(frozen=True)
class Keyword:
    name: str
    value: Expression

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


Expression = Literal | Designator | Operation | Constructor | Triplet | Keyword
ONE = Literal("1")


class NotParsed(Exception):
    pass


def _listed(expressions: Sequence[Expression]) -> str:
    return ", ".join(map(str, expressions))


def named(name: str) -> Designator:
    return Designator((Part(name),))


def call(function: str, *arguments: Expression) -> Designator:
    return Designator((Part(function, arguments),))


def operand(expression: Expression) -> Expression:
    """Returns it so that it can stand beside any operator."""
    is_loose = isinstance(expression, Operation) and expression.operator != "("
    return Operation("(", (expression,)) if is_loose else expression


def children(expression: Expression) -> Sequence[Expression]:
    match expression:
        case Designator(parts):
            return [argument for part in parts for argument in part.arguments or ()]
        case Operation(_, inner) | Constructor(inner):
            return inner
        case Triplet(lower, upper, stride):
            return [end for end in (lower, upper, stride) if end]
        case Keyword(_, value):
            return [value]
    return []


def below(expression: Expression) -> Iterator[Expression]:
    """Yields the expression and all that it holds."""
    yield expression
    for child in children(expression):
        yield from below(child)


def names(*expressions: Expression | None) -> list[str]:
    """Returns each occurrence of a variable or a function. Components and the keywords of arguments are none."""
    found = (inner for expression in expressions if expression for inner in below(expression))
    return [inner.base for inner in found if isinstance(inner, Designator)]


def by_keyword(arguments: Sequence[Expression], keywords: Sequence[str]) -> dict[str, Expression]:
    """Returns the actual arguments by the names of the dummy ones. Any beyond those are left out."""
    given = {argument.name: argument.value for argument in arguments if isinstance(argument, Keyword)}
    in_order = (argument for argument in arguments if not isinstance(argument, Keyword))
    return dict(zip(keywords, in_order, strict=False)) | given


_RELATIONS = {".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">=", ".eq.": "==", ".ne.": "/="}
_LITERALS = {
    "Int_Literal_Constant": Sort.INTEGER,
    "Boz_Literal_Constant": Sort.INTEGER,
    "Real_Literal_Constant": Sort.REAL,
    "Complex_Literal_Constant": Sort.COMPLEX,
    "Logical_Literal_Constant": Sort.LOGICAL,
    "Char_Literal_Constant": Sort.CHARACTER,
}
_MARK = "_marked"  # fparser would take the user's array `count` for the intrinsic, and count its arguments


def parsed_list(code: str) -> tuple[Expression, ...]:
    return tuple(map(parsed, split(code)))


@cache
def parsed(code: str) -> Expression:
    """`code` is in lower case and without blanks."""
    if code.isdecimal():
        return Literal(code)
    if re.fullmatch(r"[a-z]\w*", code):
        return named(code)
    if keyword := re.match(r"([a-z]\w*)=(?!=)", masked(code)):
        return Keyword(keyword[1], parsed(code[keyword.end() :]))
    from fparser.two.utils import FparserException  # slow to load, and of no use to C

    marked = re.sub(rf"({STRING})|(?<=\w)(?=\()", lambda found: found[1] or _MARK, code)
    try:
        return _converted(_grammar().Expr(marked))
    except (FparserException, RecursionError) as error:
        raise NotParsed(code) from error


@cache
def _grammar() -> Any:
    from fparser.two import Fortran2003
    from fparser.two.parser import ParserFactory

    ParserFactory().create(std="f2008")
    return Fortran2003


def _converted(node: Any) -> Expression:
    form = type(node).__name__
    if form in _LITERALS:
        return Literal(str(node) if _LITERALS[form] is Sort.CHARACTER else str(node).lower(), _LITERALS[form])
    if form in ("Name", "Type_Name"):
        return named(str(node).removesuffix(_MARK))
    inner = node.children
    if form in ("Part_Ref", "Function_Reference", "Structure_Constructor"):
        *leading, last = _parts(inner[0])
        return Designator((*leading, Part(last.name, _items(inner[1]))))
    if form in ("Data_Ref", "Procedure_Designator", "Proc_Component_Ref"):
        return Designator(tuple(part for child in inner if not isinstance(child, str) for part in _parts(child)))
    if form == "Subscript_Triplet":
        return Triplet(*(end and _converted(end) for end in inner))
    if form in ("Actual_Arg_Spec", "Component_Spec"):
        return Keyword(str(inner[0]), _converted(inner[1]))
    if form == "Parenthesis":
        return Operation("(", (_converted(inner[1]),))
    if form == "Array_Constructor":
        return Constructor(_items(inner[1]))
    operators = [child.lower() for child in inner if isinstance(child, str)]
    if len(operators) == 1 and form.endswith(("Expr", "Operand")):
        operands = tuple(_converted(child) for child in inner if not isinstance(child, str))
        return Operation(_RELATIONS.get(operators[0], operators[0]), operands)
    raise NotParsed(str(node))


def _parts(node: Any) -> tuple[Part, ...]:
    designator = _converted(node)
    if not isinstance(designator, Designator):
        raise NotParsed(str(node))
    return designator.parts


def _items(listed: Any) -> tuple[Expression, ...]:
    if listed is None:
        return ()
    return tuple(map(_converted, listed.children if type(listed).__name__.endswith("_List") else [listed]))
