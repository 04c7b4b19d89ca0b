"""Replacements that leave every line of a file its number, so that places from the profile still hold."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from offlens.common.source_text import encoded
from offlens.kernel.c.syntax import SOFT_BREAK, Node


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class Lowered(NamedTuple):
    replacements: list[Replacement]
    head: Replacement  # the one that holds the new `for`
    head_at: int  # its position in that text


def soft_lines(lines: Sequence[str], margin: str) -> str:
    """Joins lines with breaks that the compiler does not count. The first continues the line that it is put on."""
    return f"{SOFT_BREAK}{margin}".join(lines)


def one_line(node: Node) -> str:
    """Returns an expression's text without its line breaks and comments."""
    return with_texts(node, {}) if "\n" in node.text else node.text


def as_operand(node: Node) -> str:
    """Returns it in parentheses, unless `[` may follow it as it is."""
    is_postfix = node.bare.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR", "ARRAY_SUBSCRIPT_EXPR", "INTEGER_LITERAL")
    is_call = node.bare.kind == "CALL_EXPR" and node.text.endswith((")", "]")) and not node.bare.name.startswith("oper")
    return one_line(node) if is_postfix or is_call else f"({one_line(node)})"


def with_texts(expression: Node, texts: Mapping[Node, str]) -> str:
    """Returns an expression on one line, with these texts in the place of the variables that they are given for."""
    named = {variable.key: text for variable, text in texts.items()}
    uses = [node for node in expression.walk() if node.kind == "DECL_REF_EXPR" and node.target]
    changed = {use.start: named[use.target.key] for use in uses if use.target and use.target.key in named}
    if any(use.starts_in_macro and use.start in changed for use in uses):
        raise expression.refusal("A macro names the loop's counter here. Write it out.", outline=False)
    pieces, at = [], expression.start
    for start, text, is_comment in expression.unit.tokens(expression.file, expression.start, expression.end):
        if not is_comment:
            pieces.append((" " if start > at else "") + changed.get(start, text))
            at = start + len(encoded(text))
    return "".join(pieces)


def applied(data: bytes, replacements: Sequence[Replacement]) -> bytes:
    pieces, at = [], 0
    for start, end, text in sorted(replacements, key=lambda replacement: replacement[:2]):
        pieces += [data[at:start], encoded(text)]
        at = end
    return b"".join([*pieces, data[at:]])


def moved(offset: int, replacements: Sequence[Replacement]) -> int:
    """Returns where a byte that stays lies afterwards."""
    earlier = (replacement for replacement in replacements if replacement.end <= offset)
    return offset + sum(len(encoded(text)) - (end - start) for start, end, text in earlier)
