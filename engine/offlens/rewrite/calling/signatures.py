"""The text of a function's head and of its calls, as far as it can be edited."""

from __future__ import annotations

import re
from dataclasses import dataclass

from offlens.kernel.c import libclang
from offlens.kernel.c.syntax import Node
from offlens.rewrite.calling.parameters import usr
from offlens.rewrite.printing.excerpts import without_comments

_AFTER_PARAMETERS = re.compile(r"\)\s*(const\b)?\s*(noexcept\b)?\s*(->[^;{=]*)?")
_IN_THE_WAY = re.compile(r"\b(friend|virtual|template)\b|[(\[#\"]|^[^<]*,")  # ahead of the name


@dataclass(frozen=True)
class Head:
    """Offsets in one declaration of a function."""

    declaration: Node
    name: int
    opening: int  # behind the parenthesis
    closing: int  # ahead of the other
    end: int  # ahead of the body or the semicolon

    def text(self, start: int, end: int) -> str:
        return self.declaration.unit.text(self.declaration.file, start, end)

    @property
    def is_in_class(self) -> bool:
        return bool(self.declaration.cursor.lexical_parent == self.declaration.cursor.semantic_parent)


@dataclass(frozen=True)
class CallSite:
    """Offsets in a call, which may be in an argument of a macro."""

    function: Node  # the expression that names it
    name: int
    opening: int  # behind the parenthesis
    has_arguments: bool


def head_of(declaration: Node, count: int) -> Head | None:
    """Returns None unless it is written out, declares nothing else, and has its `count` parameters in parentheses."""
    unit, file, name = declaration.unit, declaration.file, declaration.cursor.location.offset
    end = declaration.body.start if declaration.body else declaration.end
    ends = _parentheses(declaration, name, end)
    if ends is None or not unit.text(file, name, ends[0]).startswith(declaration.name):
        return None
    head, parameters = Head(declaration, name, *ends, end), declaration.parameters
    if len(parameters) != count or not all(head.opening <= own.start < head.closing for own in parameters):
        return None
    if any(own.text == own.name for own in parameters) or _IN_THE_WAY.search(head.text(declaration.start, name)):
        return None
    if _has_prefix(declaration):
        return None
    is_closed = declaration.body is not None or declaration.statement_end > end
    tail = re.sub(r"//.*|/\*.*?\*/", "", head.text(head.closing, end))
    return head if is_closed and _AFTER_PARAMETERS.fullmatch(tail) else None


def _has_prefix(declaration: Node) -> bool:
    """Whether `extern "C"`, an attribute or an empty macro precedes it. The tree leaves those out."""
    last_line = without_comments(declaration.unit.data(declaration.file)[: declaration.start]).rstrip().split(b"\n")[-1]
    return bool(last_line) and not last_line.endswith((b";", b"{", b"}", b":")) and b"#" not in last_line


def has_other_definition(definition: Node) -> bool:
    """Whether a branch of `#if` that this build leaves out defines the function too."""
    unit, file = definition.unit, definition.file
    heads = re.finditer(rb"\b%s\s*\([^;{}]*\)[\w\s]*\{" % definition.name.encode(), without_comments(unit.data(file)))
    return any(unit.is_skipped(file, head.start()) for head in heads)


def _parentheses(declaration: Node, start: int, end: int) -> tuple[int, int] | None:
    depth, opening = 0, 0
    for at, text, _ in declaration.unit.tokens(declaration.file, start, end):
        opening = opening or (at + 1 if text == "(" else 0)
        depth += (text == "(") - (text == ")")
        if opening and not depth:
            return opening, at
    return None


def calls_in(code: Node, function: Node) -> list[Node]:
    """Returns each expression that names the function."""
    named = (node for node in code.walk() if node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR"))
    return [node for node in named if node.name == function.name and node.target and usr(node.target) == usr(function)]


def call_site(named: Node) -> CallSite | None:
    """Returns None unless the name and its parenthesis stand here, and not in the definition of a macro."""
    at = libclang.spelled_at(named.cursor.location)[1]
    found = re.compile(rb"%s\s*\((?=\s*(\))?)" % named.name.encode()).match(named.unit.data(named.file), at)
    is_here = named.start <= at < max(named.end, named.unit.macro_uses.get((named.file, named.start), 0))
    return CallSite(named, at, found.end(), not found[1]) if found and is_here else None
