"""The macros, types, constants and functions of a C file that can move to a header which the file includes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from offlens.common.source_text import decoded
from offlens.kernel.c.syntax import IDENTIFIER, RECORDS, Node, Unit
from offlens.rewrite.printing.definitions import CXX_KEYWORDS
from offlens.rewrite.printing.excerpts import without_comments
from offlens.rewrite.printing.spelling import for_both_languages, has_run_time_length

_DIRECTIVE = re.compile(rb"^[ \t]*#[ \t]*(\w+)[ \t]*(\w*)(?:\\\r?\n|[^\n])*\n?", re.MULTILINE)
_IN_GROUPS = (b"if", b"ifdef", b"ifndef", b"elif", b"else", b"endif", b"define", b"undef", b"error")
_TYPEDEFS = re.compile(rb"(\s*typedef\b[^;{}]*;)*\s*")
_LAYOUT = re.compile(rb"#\s*pragma\s+(pack|GCC\s+(optimize|target)|STDC|omp\s+declare)|_Pragma\s*\(\s*\"pack")
_TYPES = (*RECORDS, "ENUM_DECL", "TYPEDEF_DECL")


@dataclass(frozen=True)
class Piece:
    """Whole lines of the file, with the comment above them."""

    start: int
    end: int
    names: frozenset[str]  # that it defines
    words: frozenset[str]  # that it uses
    is_whole: bool  # its lines hold nothing that must stay
    is_macro: bool = False
    function: Node | None = None


def is_constant(variable: Node) -> bool:
    """Whether it is like `static const double step = 0.1`, which a kernel in C++ may use where it is defined."""
    is_static = variable.is_global and not variable.scopes and variable.cursor.storage_class.name == "STATIC"
    return is_static and variable.type.is_const and variable.type.is_number and variable.initialiser is not None


class Pieces:
    def __init__(self, unit: Unit, file: str, header_name: str, reserved_names: str) -> None:
        """`reserved_names` is a pattern of those that mean something to the kernels' compiler."""
        self._reserved = re.compile(reserved_names)
        self._unit, self._file, self._data = unit, file, unit.data(file)
        self._code = without_comments(self._data)
        self._directives = list(_DIRECTIVE.finditer(self._code))
        self._declarations = [node for node in unit.declarations if node.file == file]
        self._groups = list(self._conditional_groups())
        earlier = self._data.find(f'#include "{header_name}"'.encode())
        self.anchor = earlier if earlier >= 0 else self._after_includes()  # where the file includes the header
        self._groups = [(start, end) for start, end in self._groups if not start < self.anchor < end]

    def closure(self, words: Iterable[str], functions: Iterable[Node] = ()) -> list[Piece] | None:
        """Returns the functions, and all that they and the words need of this file. None if one piece cannot move."""
        found = [self._function(function) for function in functions]
        waiting = list({*words, *(word for piece in found for word in piece.words)})
        for word in waiting:
            for piece in self._by_name.get(word, ()):
                if piece not in found:
                    found.append(piece)
                    waiting += piece.words.difference(waiting)
        return found if all(map(self._can_move, found)) else None

    def _conditional_groups(self) -> Iterator[tuple[int, int]]:
        """Yields each stretch from an `#if` to its `#endif`."""
        starts = []
        for directive in self._directives:
            if directive[1].startswith(b"if"):
                starts.append(directive.start())
            elif directive[1] == b"endif" and starts:
                yield starts.pop(), directive.end()

    def _after_includes(self) -> int:
        """Returns the start of a line behind the includes at the top, which every build that has a function reads."""
        first, last = self._declarations[0].start, self._declarations[-1].start
        includes = [own.end() for own in self._directives if own[1] == b"include" and own.start() < first]
        at = includes[-1] if includes else self._with_comment(self._code.rfind(b"\n", 0, first) + 1)
        for start, end in self._groups:
            if start < at < end <= last:
                at = end if end <= first else start
        return at

    def _with_comment(self, start: int) -> int:
        """Returns the start of the comment right above a line, unless that opens the file."""
        at = start
        while at > 0:
            above = self._code.rfind(b"\n", 0, at - 1) + 1
            if self._code[above:at].strip() or not self._data[above:at].strip():
                return at
            at = above
        return start

    def _piece(
        self, start: int, end: int, names: Iterable[str], is_macro: bool = False, function: Node | None = None
    ) -> Piece:
        """One that stands under `#if` takes all the branches with it."""
        if groups := [(first, last) for first, last in self._groups if first <= start < last]:
            return self._group(*min(groups))
        first = self._code.rfind(b"\n", 0, start) + 1
        last = self._code.find(b"\n", end - 1) + 1 or len(self._code)
        is_whole = not self._code[first:start].strip() and self._code[end:last].strip() in (b"", b";")
        words = self._words(start, end)
        return Piece(self._with_comment(first), last, frozenset(names), words, is_whole, is_macro, function)

    def _group(self, start: int, end: int) -> Piece:
        directives = [own for own in self._directives if start <= own.start() < end]
        names = {decoded(own[2]) for own in directives if own[1] == b"define"}
        names |= {node.name for node in self._declarations if start <= node.start < end}
        is_whole = all(own[1] in _IN_GROUPS for own in directives)
        is_whole &= bool(_TYPEDEFS.fullmatch(_DIRECTIVE.sub(b"", self._code[start:end])))
        return Piece(self._with_comment(start), end, frozenset(names), self._words(start, end), is_whole, True)

    def _words(self, start: int, end: int) -> frozenset[str]:
        return frozenset(IDENTIFIER.findall(decoded(self._code[start:end]).replace(".", " .  ")))

    def _function(self, definition: Node) -> Piece:
        return self._piece(definition.start, definition.end, [definition.name], function=definition)

    @cached_property
    def _by_name(self) -> dict[str, list[Piece]]:
        pieces = [
            self._piece(own.start(), own.end(), [decoded(own[2])], is_macro=True)
            for own in self._directives
            if own[1] == b"define"
        ]
        statements = defaultdict(list)  # `typedef struct {...} point;` is two declarations
        for node in self._declarations:
            if node.kind in _TYPES or (node.kind == "VAR_DECL" and is_constant(node)):
                statements[self._statement(node)].append(node)
        for (start, end), nodes in statements.items():
            names = {inner.name for node in nodes for inner in (node, *node.children) if _names_itself(inner, node)}
            others = (
                n for n in self._declarations if start <= n.start < end and n.kind in ("VAR_DECL", "FUNCTION_DECL")
            )
            piece = self._piece(start, end, names)
            is_alone = all(other.kind == "VAR_DECL" and is_constant(other) for other in others)
            pieces.append(piece if is_alone else Piece(start, end, piece.names, piece.words, is_whole=False))
        found = defaultdict(list)
        for piece in dict.fromkeys(pieces):
            for name in piece.names:
                found[name].append(piece)
        return found

    def _statement(self, node: Node) -> tuple[int, int]:
        start = min(other.start for other in self._declarations if other.holds(node) or other is node)
        return start, max(other.end for other in self._declarations if other.start == start)

    def _can_move(self, piece: Piece) -> bool:
        if not piece.is_whole or _LAYOUT.search(self._code) or not piece.words.isdisjoint(CXX_KEYWORDS):
            return False
        if not piece.is_macro and any(name and self._reserved.fullmatch(name) for name in piece.names):
            return False
        if piece.function:
            return self._is_plain(piece.function, piece)
        moves_down = piece.start < self.anchor
        start, end = (piece.end, self.anchor) if moves_down else (self.anchor, piece.start)
        includes = [own[0] for own in self._directives if own[1] == b"include" and start <= own.start() < end]
        if moves_down:  # past system headers only, which a name that is reserved for them would change
            is_setting = any(name.startswith("_") or name == "NDEBUG" for name in piece.names)
            has_tests = any(own[1].startswith(b"if") and start <= own.start() < end for own in self._directives)
            if has_tests or any(b"<" not in line for line in includes) or (includes and is_setting):
                return False
        elif piece.is_macro and not all(map(self._is_anchor, includes)):
            return False
        if not piece.is_macro:
            return not moves_down or piece.names.isdisjoint(self._words(start, end))
        return all(self._means_one_thing(name, piece, start, end) for name in piece.names)

    def _is_anchor(self, directive: bytes) -> bool:
        return self._code.startswith(directive, self.anchor) and self._data.startswith(b'#include "', self.anchor)

    def _means_one_thing(self, macro: str, piece: Piece, start: int, end: int) -> bool:
        """Whether no text changes its meaning when the definition moves across the stretch from `start` to `end`."""
        name = macro.encode()
        between = _DIRECTIVE.sub(lambda own: b"" if own[1] == b"define" else own[0], self._code[start:end])
        if len(self._by_name[macro]) > 1 or re.search(rb"\b%s\b" % name, between):
            return False
        if any(other.file not in (self._file, "") for other in self._unit.macros.get(macro, ())):
            return False
        ends = (own.end() for own in self._directives if own[1] == b"undef" and own[2] == name)
        return not any(at > piece.end and re.search(rb"\b%s\b" % name, self._code[at:]) for at in ends)

    def _is_plain(self, function: Node, piece: Piece) -> bool:
        """Whether C++ takes its head, and a header may hold it."""
        assert function.body
        head = self._code[function.start : function.body.start]
        is_static = function.cursor.linkage.name != "EXTERNAL"
        is_old = not head.rstrip().endswith(b")") or any(own.text == own.name for own in function.parameters)
        is_old |= not re.sub(rb"\b(static|extern)\b", b"", head[: head.find(function.name.encode())]).strip()
        if is_old or function.starts_in_macro:
            return False
        if arrays := list(filter(has_run_time_length, function.parameters)):
            is_measured = b"sizeof" in self._code[function.body.start : function.end]
            if not is_static or is_measured or not all(map(for_both_languages, arrays)):
                return False
        if not is_static and (b"inline" in head or self._file != self._unit.compilation.file):
            return False
        inside = (own[1] for own in self._directives if piece.start <= own.start() < piece.end)
        return not {b"define", b"undef", b"include"}.intersection(inside)


def _names_itself(node: Node, declaration: Node) -> bool:
    return node is declaration or node.kind == "ENUM_CONSTANT_DECL"
