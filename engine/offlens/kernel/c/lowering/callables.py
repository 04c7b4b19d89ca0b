"""The function that an algorithm is given, applied to elements. A lambda's body is written in place where it can be."""

from collections.abc import Sequence
from typing import NamedTuple

from offlens.kernel.c.lowering.texts import as_operand, one_line
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import IDENTIFIER, Node

_OPERATORS = {"plus": "+", "minus": "-", "multiplies": "*", "divides": "/", "less": "<", "greater": ">"}
_OPERATORS |= {"logical_and": "&&", "logical_or": "||", "bit_and": "&", "bit_or": "|", "bit_xor": "^"}


class Applied(NamedTuple):
    statements: list[str]  # that come first. Those from a lambda keep their own line breaks
    value: str


def operator_of(function: Node) -> str | None:
    """Returns the `+` of `std::plus<>()`."""
    return _OPERATORS.get(function.type.library_name)


def apply(function: Node, arguments: Sequence[str], names: Names, reserved: set[str], total: str = "") -> Applied:
    """`reserved` are the names that the rest of the loop's body uses.

    `total` is an argument that is written into a lambda's text, so that `sum = sum + x` is seen to be a reduction.
    """
    if operator := operator_of(function):
        return Applied([], f" {operator} ".join(arguments))
    written = next((node for node in _unwrapped(function) if node.kind == "LAMBDA_EXPR"), None)
    if written is None:
        return Applied([], f"{as_operand(function)}({', '.join(arguments)})")
    if inlined := _inlined(written, arguments, reserved, total):
        return inlined
    name = names.fresh("function")
    return Applied([f"auto {name} = {written.text};"], f"{name}({', '.join(arguments)})")


def _unwrapped(node: Node) -> list[Node]:
    is_wrapper = node.kind in ("UNEXPOSED_EXPR", "PAREN_EXPR", "CALL_EXPR") and len(node.operands) == 1
    return [node, *_unwrapped(node.operands[0])] if is_wrapper else [node]


def _inlined(function: Node, arguments: Sequence[str], reserved: set[str], total: str) -> Applied | None:
    body, parameters = function.parts[-1], [part for part in function.parts if part.kind == "PARM_DECL"]
    head = function.unit.text(function.file, function.start, body.start)
    if "mutable" in head or any("=" in capture.strip()[1:] for capture in head[1:].partition("]")[0].split(",")):
        raise function.refusal("The lambda has variables of its own. Declare them ahead of it, and capture them.")
    returns = [node for node in body.walk() if node.kind == "RETURN_STMT"]
    last = body.parts[-1] if body.parts and body.parts[-1].kind == "RETURN_STMT" else None
    if len(returns) != (last is not None) or len(parameters) != len(arguments):
        return None
    replaced = {own.name for own, argument in zip(parameters, arguments, strict=True) if argument == total}
    declared = (function.variables - replaced) - {""}
    if not reserved.isdisjoint(declared):
        return None
    reserved.update(declared)

    def text(start: int, end: int) -> str:
        written = function.unit.text(function.file, start, end)
        return IDENTIFIER.sub(lambda word: total if word[0] in replaced else word[0], written)

    pairs = zip(parameters, arguments, strict=True)
    statements = [f"{one_line(own)} = {argument};" for own, argument in pairs if own.name in declared]
    ahead = text(body.start + 1, last.start if last else body.end - 1)
    if ahead.strip():
        statements.append(_without_margin(ahead, body.parts[0].indent if body.parts else ""))
    value = text(last.parts[0].start, last.parts[0].end) if last and last.parts else ""
    if value and "->" in head.rpartition(")")[2]:
        value = f"static_cast<{head.rpartition('->')[2].strip()}>({value})"
    return Applied(statements, value)


def _without_margin(text: str, margin: str) -> str:
    """The line break behind a `//` stays, as a soft one would not end the comment."""
    lines = [line.removeprefix(margin) for line in text.strip().split("\n")]
    return "\n".join(lines) + ("\n" if "//" in lines[-1] else "")
