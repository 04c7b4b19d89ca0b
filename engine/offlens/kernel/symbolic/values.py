"""Values as expressions in the variables that the host sees before the loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add, eq, gt, lt, mul, ne, sub
from typing import Any, Literal

Kind = Literal["int", "unsigned", "float", "other"]
_LEVELS = ("?:", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "prefix", "atom")
BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_FOLDS: dict[str, Callable[[Any, Any], int]] = {"+": add, "-": sub, "*": mul, "<": lt, ">": gt, "==": eq, "!=": ne}
_WARNED_OF = {"||": ("&&",), "<<": ("+", "-"), ">>": ("+", "-")}  # by compilers, as operands without parentheses
OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Value:
    """Two values are equal if they are written alike.

    `operator` is C's, or one of `number`, `name` (the loop does not change it), `index`, `unknown`, `load`,
    `call`, `convert` (keeps the number) and `truncate` (may not).
    """

    text: str
    operator: str = field(compare=False)
    operands: tuple[Value, ...] = field(default=(), compare=False)
    kind: Kind = field(default="int", compare=False)
    binding: int = field(default=BINDING["atom"], compare=False)
    varies: frozenset[str] = field(default=frozenset(), compare=False)  # the indices and unknowns in it
    known: bool = field(default=True, compare=False)  # the host can work it out
    constant: int | None = field(default=None, compare=False)  # in this build: a macro may have another in the next
    place: object = field(default=None, compare=False)  # that it is read from, in its front end's terms

    def within(self, operator: str, right: bool = False) -> str:
        """Returns the text as an operand of the operator, in parentheses if it needs them."""
        mixed = self.operator in _WARNED_OF.get(operator, ())
        is_looser = self.binding <= BINDING[operator] if right else self.binding < BINDING[operator]
        return f"({self.text})" if is_looser or mixed else self.text

    def walk(self) -> Iterator[Value]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def unconverted(self) -> Value:
        return self.operands[0].unconverted if self.operator == "convert" else self


def number(value: int) -> Value:
    return Value(str(value), "number", binding=BINDING["atom" if value >= 0 else "prefix"], constant=value)


def name(text: str, kind: Kind = "int", constant: int | None = None) -> Value:
    return Value(text, "name", kind=kind, constant=constant)


def index(text: str, kind: Kind) -> Value:
    return Value(text, "index", kind=kind, varies=frozenset({text}))


def unknown(label: object, kind: Kind = "int") -> Value:
    return Value(f"?{label}", "unknown", kind=kind, varies=frozenset({f"?{label}"}), known=False)


ZERO, ONE = number(0), number(1)
FALSE, TRUE = ZERO, ONE


def derived(text: str, operator: str, operands: tuple[Value, ...], kind: Kind, binding: str) -> Value:
    varies = frozenset[str]().union(*(operand.varies for operand in operands))
    known = all(operand.known for operand in operands)
    return Value(text, operator, operands, kind, BINDING[binding], varies, known)


def binary(operator: str, left: Value, right: Value, kind: Kind = "int") -> Value:
    if operator in _FOLDS and left.operator == right.operator == "number":
        return number(int(_FOLDS[operator](left.constant, right.constant)))
    if (operator in "+-" and right == ZERO) or (operator == "*" and right == ONE):
        return left
    if (operator == "+" and left == ZERO) or (operator == "*" and left == ONE):
        return right
    text = f"{left.within(operator)} {operator} {right.within(operator, right=operator not in ('&&', '||'))}"
    return derived(text, operator, (left, right), kind, operator)


def prefix(operator: str, operand: Value, kind: Kind = "int") -> Value:
    if operator == "-" and operand.operator == "number" and operand.constant is not None:
        return number(-operand.constant)
    return derived(f"{operator}{operand.within('atom')}", f"{operator}x", (operand,), kind, "prefix")


def cast(type_name: str, operand: Value, kind: Kind, keeps: bool) -> Value:
    text = f"({type_name}){operand.within('prefix')}"
    return derived(text, "convert" if keeps else "truncate", (operand,), kind, "prefix")


def call(function: str, arguments: tuple[Value, ...], kind: Kind = "int") -> Value:
    listed = ", ".join(argument.text for argument in arguments)
    return derived(f"{function}({listed})", "call", arguments, kind, "atom")


def negation(condition: Value) -> Value:
    if condition in (TRUE, FALSE):
        return TRUE if condition == FALSE else FALSE
    if condition.operator in OPPOSITE and all(operand.kind != "float" for operand in condition.operands):
        return binary(OPPOSITE[condition.operator], condition.operands[0], condition.operands[1])
    return prefix("!", condition)


def both(*conditions: Value) -> Value:
    return _joined("&&", conditions, neutral=TRUE, deciding=FALSE)


def either(*conditions: Value) -> Value:
    return _joined("||", conditions, neutral=FALSE, deciding=TRUE)


def _joined(operator: str, conditions: tuple[Value, ...], neutral: Value, deciding: Value) -> Value:
    if deciding in conditions:
        return deciding
    distinct = dict.fromkeys(condition for condition in conditions if condition != neutral)
    return reduce(partial(binary, operator), distinct) if distinct else neutral


def choice(condition: Value, then: Value, otherwise: Value) -> Value:
    if then == otherwise or condition in (TRUE, FALSE):
        return otherwise if condition == FALSE else then
    text = f"{condition.within('||')} ? {then.within('||')} : {otherwise.within('?:')}"
    return derived(text, "?:", (condition, then, otherwise), then.kind, "?:")


def truth(value: Value) -> Value:
    """Returns the value as 0 or 1."""
    if value.operator == "number":
        return TRUE if value.constant else FALSE
    return value if value.operator in (*OPPOSITE, "&&", "||", "!x") else binary("!=", value, ZERO)
