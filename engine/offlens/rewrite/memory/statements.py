"""Finds the statement ahead of which a mark for an access can stand, so that no kernel runs between the two."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from offlens.common.places import Place
from offlens.kernel.c.syntax import FUNCTIONS, LOOPS, Node, Unit

_FUNCTIONS = (*FUNCTIONS, "FUNCTION_TEMPLATE", "LAMBDA_EXPR")
_LABELS = ("CASE_STMT", "DEFAULT_STMT", "LABEL_STMT")
_BLOCKS = ("COMPOUND_STMT", "CXX_TRY_STMT", "CXX_CATCH_STMT")
_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)


class Side(Enum):
    BEFORE = auto()
    AFTER = auto()  # the last statement of a loop's body
    AT_END = auto()  # of the scope of a variable that the statement declares


@dataclass(frozen=True)
class Spot:
    statement: Node
    side: Side = Side.BEFORE
    variable: str = ""  # with AT_END

    @property
    def key(self) -> tuple[str, int, int, str]:
        """The same in each unit that reads the file."""
        return self.statement.file, self.statement.start, self.side.value, self.variable


@dataclass(frozen=True)
class Placement:
    spots: tuple[Spot, ...]
    code: Node | None = None  # the simple statement or the condition that runs right after the spots, if there is one
    is_conditional: bool = False  # its function may run without it


@cache
def _line_starts(data: bytes) -> list[int]:
    return [0, *(found.end() for found in re.finditer(rb"\r\n|\n|\r", data))]


def offset_of(unit: Unit, place: Place) -> int:
    return _line_starts(unit.data(place.file))[place.line - 1] + place.column - 1


def position_of(unit: Unit, file: str, offset: int) -> tuple[int, int]:
    """Returns the line and the column."""
    starts = _line_starts(unit.data(file))
    line = bisect_right(starts, offset)
    return line, offset - starts[line - 1] + 1


def _spans(node: Node, offset: int) -> bool:
    return node.start <= offset < max(node.end, node.start + 1)


def _around(nodes: list[Node], file: str, offset: int) -> Iterator[Node]:
    """Yields the nodes that hold a position, outermost first."""
    for node in nodes:
        if node.file == file and _spans(node, offset):
            yield node
            yield from _around(node.children, file, offset)


def statements_at(unit: Unit, place: Place) -> list[Node]:
    """Returns the nodes that hold a place, outermost first."""
    if place.file not in unit.compilation.reads or not place.line:
        return []
    return list(_around(unit.declarations, place.file, offset_of(unit, place)))


def function_at(unit: Unit, place: Place, line: int) -> Node | None:
    """Returns the function or lambda that is declared on `line` and whose body holds the place."""
    found = None
    for node in statements_at(unit, place):
        if node.kind in _FUNCTIONS and node.body and _spans(node.body, offset_of(unit, place)):
            found = node if found is None or found.start < node.start else found
    is_meant = found is not None and found.body is not None and found.line <= line <= found.body.line
    return found if is_meant else None


def is_macro(node: Node) -> bool:
    """Whether all of it comes from one use of a macro."""
    return node.starts_in_macro and node.end <= node.unit.macro_uses[node.file, node.start]


def takes_marks(function: Node) -> bool:
    body = function.body
    if body is None or is_macro(body) or body.starts_in_macro or function.is_for_device:
        return False
    return not re.search(r"\bconst(expr|eval)\b", function.unit.text(function.file, function.start, body.start))


def has_label(node: Node) -> bool:
    """Whether a jump from outside may end inside the statement."""
    if node.kind == "SWITCH_STMT":
        return any(inner.kind == "LABEL_STMT" for inner in node.walk())
    return node.kind in _LABELS or any(has_label(child) for child in node.children if child.kind.endswith("_STMT"))


def _arms(node: Node) -> list[Node]:
    """Returns the statements directly inside a statement."""
    if node.kind in _BLOCKS:
        return [part for part in node.children if part.kind.endswith("_STMT") or node.kind == "COMPOUND_STMT"]
    if node.kind == "IF_STMT":
        *_, before_last, last = node.parts
        between = _COMMENT.sub(b"", node.unit.data(node.file)[before_last.end : last.start])
        return [before_last, last] if re.search(rb"\belse\b", between) else [last]
    if node.kind in (*LOOPS, "SWITCH_STMT", *_LABELS, "UNEXPOSED_STMT") and node.parts:
        return [node.loop_body]
    return []


class Finder:
    """For one call of a function, in which kernels may be launched at the given offsets."""

    def __init__(self, function: Node, launches: Collection[int]) -> None:
        assert function.body
        self._body, self._launches = function.body, launches

    def place(self, offset: int) -> Placement | None:
        """Returns where the marks go for an access at this offset, or None if there is no such place."""
        node, is_conditional = self._body, False
        while not is_macro(node):
            if node.kind in LOOPS and not self._launches_in(node.start, node.end) and not has_label(node):
                break
            inner = [arm for arm in _arms(node) if _spans(arm, offset)]
            if not inner:
                return (
                    self._in_head(node, offset, is_conditional)
                    if _arms(node)
                    else self._whole(node, node, is_conditional)
                )
            if len(inner) > 1:  # a macro gives several statements
                return self._whole(inner[0], None, is_conditional) if inner[0].starts_in_macro else None
            earlier = (part for arm in _arms(node) if arm.start < inner[0].start for part in arm.walk())
            is_conditional = is_conditional or node.kind != "COMPOUND_STMT"
            is_conditional = is_conditional or any(part.kind == "RETURN_STMT" for part in earlier)
            node = inner[0]
        return self._whole(node, node if is_macro(node) and not _arms(node) else None, is_conditional)

    def _launches_in(self, start: int, end: int) -> bool:
        return any(start <= offset < end for offset in self._launches)

    def _whole(self, node: Node, code: Node | None, is_conditional: bool) -> Placement | None:
        """Returns the place ahead of a statement, if all of it runs without a kernel."""
        while node.parent and node.parent.kind in ("CXX_TRY_STMT", "CXX_CATCH_STMT", "UNEXPOSED_STMT"):
            node, code = node.parent, None
        if node is self._body or self._launches_in(node.start, max(node.end, node.start + 1)) or has_label(node):
            return None
        return Placement((Spot(node),), code, is_conditional)

    def _in_head(self, node: Node, offset: int, is_conditional: bool) -> Placement | None:
        if node.kind not in ("IF_STMT", "SWITCH_STMT", *LOOPS):
            return self._whole(node, None, is_conditional)
        arms = _arms(node)
        is_launching = any(_spans(node, at) and not any(_spans(arm, at) for arm in arms) for at in self._launches)
        head = [part for part in node.parts if part not in arms]
        code = head[0] if len(head) == 1 and node.kind not in ("FOR_STMT", "CXX_FOR_RANGE_STMT") else None
        if is_launching or any(
            part.kind in ("DECL_STMT", "VAR_DECL") and _has_class(part) for part in head if node.kind not in LOOPS
        ):
            return None
        if node.kind == "FOR_STMT" and not node.starts_in_macro:
            code = next((part for part in node.clauses[1:2] if part and _spans(part, offset)), None)
        if node.kind not in LOOPS:
            return Placement((Spot(node),), code, is_conditional)
        body = node.loop_body
        if (
            body.kind != "COMPOUND_STMT"
            or not body.parts
            or is_macro(body)
            or self._launches_in(body.end - 1, body.end)
        ):
            return None
        jumps = [inner for inner in body.walk() if inner.kind == "CONTINUE_STMT" and _loop_of(inner) is node]
        if any(map(is_macro, jumps)):
            return None
        spots = [Spot(body.parts[-1], Side.AFTER), *map(Spot, jumps)]
        hides_names = code is not None and not _declared(body).isdisjoint(re.findall(r"\w+", code.text))
        first = [] if node.kind == "DO_STMT" else [Spot(node)]
        return Placement((*first, *spots), None if hides_names else code, is_conditional)

    def declaration(self, name: str, line: int) -> Node | None:
        """Returns the local variable, if a guard can follow its declaration."""
        variables = (node for node in self._body.walk() if node.kind == "VAR_DECL" and node.name == name)
        found = [variable for variable in variables if variable.cursor.location.line == line]
        return found[0] if len(found) == 1 and can_guard(found[0]) else None


def can_guard(variable: Node) -> bool:
    """Whether a declaration may follow that of the variable. No jump may then pass it."""
    statement = variable.parent
    block = statement.parent if statement else None
    if statement is None or block is None or block.kind != "COMPOUND_STMT" or is_macro(block):
        return False
    return not any(has_label(later) for later in block.parts if later.start > statement.start)


def _has_class(head: Node) -> bool:
    """Whether the head of an `if` declares an object, whose destructor runs after the arms."""
    return any(node.kind == "VAR_DECL" and node.type.sort in ("record", "container") for node in head.walk())


def _loop_of(jump: Node) -> Node:
    return next(node for node in jump.ancestors() if node.kind in LOOPS)


def _declared(body: Node) -> set[str]:
    return {node.name for node in body.walk() if node.kind == "VAR_DECL"}


def start_above_pragmas(node: Node) -> int | None:
    """Returns the start of the first line of the directives that belong to a statement, if it has any."""
    data, parent = node.unit.data(node.file), node.parent
    earlier = [part.statement_end for part in parent.children if part.start < node.start] if parent else []
    start = data.find(b"\n", max([parent.start if parent else 0, *earlier])) + 1
    gap = _COMMENT.sub(lambda comment: re.sub(rb"[^\n]", b" ", comment[0]), data[start : node.start])
    found, depth, has_pragma = None, 0, False
    for line in reversed(list(re.finditer(rb"(?:[^\n]*\\\r?\n)*[^\n]*\n", gap)) if start else []):
        directive = re.match(rb"\s*#\s*(\w+)", line[0])
        word = directive[1] if directive else b""
        is_pragma_macro = not directive and re.fullmatch(rb"\s*(?!else\b|do\b)\w+(\(.*\))?\s*", line[0], re.DOTALL)
        has_pragma = has_pragma or word == b"pragma" or bool(is_pragma_macro)
        depth += (word == b"endif") - word.startswith(b"if")
        if depth < 0 or (
            depth == 0 and (word.startswith(b"el") or not (directive or is_pragma_macro) and line[0].strip())
        ):
            break
        if has_pragma and depth == 0:
            found, has_pragma = start + line.start(), False
    return found
