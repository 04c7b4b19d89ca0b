"""The header that a C file shares with kernels in C++. What both need moves there, so that it stands once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from offlens.common.source_text import decoded
from offlens.kernel.c.syntax import Unit
from offlens.rewrite import generated
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.edits import Edits
from offlens.rewrite.pieces import Piece, Pieces
from offlens.rewrite.printing.companion import companion_path
from offlens.rewrite.printing.definitions import Definitions, words_in
from offlens.rewrite.printing.spelling import for_both_languages, has_run_time_length

_MARKERS = {  # what each stands for in C++, and in C
    "OFFLENS_STATIC": ("static OFFLENS_INLINE", "static __inline__"),
    "OFFLENS_EXTERN": ('extern "C" OFFLENS_INLINE', ""),
    "OFFLENS_LOOP": ('extern "C"', "__attribute__((weak))"),
    "OFFLENS_ATOMIC(element)": ("offlens::atomic(element)", "(element)"),
    # A kernel sets a flag, and the host makes the call after it.
    "OFFLENS_MESSAGE(flags, bit, call)": ("offlens::atomic_or(*flags, bit)", "((void)flags, call)"),
    "OFFLENS_EXIT(flag, number, call)": ("return offlens::atomic_max(*flag, number)", "((void)flag, call)"),
    # C++ has no arrays whose rows have a length that is known only at run time.
    "OFFLENS_ARRAY_2D(type, a)": ("offlens::Rows<type *> a", "long a##_row, type (*a)[a##_row]"),
    "OFFLENS_ROWS_2D(type, a, lengths)": ("offlens::Rows<type *> a", "type a lengths"),
    "OFFLENS_ROWS_3D(type, a, lengths)": ("offlens::Rows<offlens::Rows<type *>> a", "type a lengths"),
    "OFFLENS_PASS_2D(a)": ("a", "(long)(sizeof *a / sizeof **a), a"),
    "OFFLENS_ARRAY_3D(type, a)": (
        "offlens::Rows<offlens::Rows<type *>> a",
        "long a##_rows, long a##_row, type (*a)[a##_rows][a##_row]",
    ),
    "OFFLENS_PASS_3D(a)": ("a", "(long)(sizeof *a / sizeof **a), (long)(sizeof **a / sizeof ***a), a"),
}
_SPECIFIERS = re.compile(r"\b(static|extern|inline|__inline|__inline__)\b\s*")


class NameClashError(Exception):
    """Two files have moved things of one name, and a companion would see both."""


class SharedHeader:
    def __init__(self, unit: Unit, file: str, back_end: BackEnd) -> None:
        self.unit, self.file, self._back_end = unit, file, back_end
        wanted = f"{os.path.splitext(companion_path(file, back_end))[0]}.h"
        self.path = generated.free_path(wanted, f"Kernels for {os.path.basename(file)}")
        self.pieces = Pieces(unit, file, os.path.basename(self.path), back_end.reserved_names)
        self._moved: dict[Piece, None] = {}  # each function after those that it calls
        self._for_cxx: dict[str, None] = {}
        self._others: dict[SharedHeader, None] = {}
        self._widened: dict[str, int] = {}
        self._sections: list[str] = []

    @property
    def defined(self) -> set[str]:
        return {name for piece in self._moved for name in piece.names}

    def take(self, pieces: Iterable[Piece]) -> None:
        self._moved |= dict.fromkeys(pieces)

    def include(self, definitions: Definitions) -> None:
        """Gives C++ the headers that the C file has included ahead of this one."""
        lines = [f"#ifndef {macro.name}\n#define {macro.text}\n#endif" for macro in definitions.settings]
        lines += (f"#include <{name}>" for name in definitions.system_headers)
        lines += (self._include(file) for file in definitions.includes if file != self.path)
        self._for_cxx |= dict.fromkeys(lines)

    def include_shared(self, other: SharedHeader) -> None:
        self._others[other] = None

    def widen(self, functions: Mapping[str, int]) -> None:
        """Has C++ compute these math functions in double, as C does. They come with their numbers of arguments."""
        self._widened |= functions

    def add(self, lines: Iterable[str]) -> None:
        self._sections += ["", *lines]

    def write(self, edits: Edits) -> None:
        """Call it after all other edits, since those inside a function move with it."""
        if not self._moved and not self._sections:
            return
        self._check_names()
        existing = decoded(edits.original(self.path))
        definitions = sorted((piece for piece in self._moved if not piece.function), key=lambda piece: piece.start)
        body, end = [], -1
        for piece in (*definitions, *(piece for piece in self._moved if piece.function)):
            if piece.function:
                self._mark(piece, edits)
            text = edits.take(self.file, piece.start, piece.end).rstrip("\n")
            body += [text] if piece.start == end and not piece.function else ["", text]
            end = piece.end
        body += self._sections
        lines = [] if existing else self._opening()
        edits.append(self.path, [*lines, *self._by_language("\n".join(body), existing), *body])
        edits.include(self.file, self.path, self.pieces.anchor)

    def _include(self, file: str) -> str:
        return f'#include "{os.path.relpath(file, os.path.dirname(self.path))}"'

    def _seen_through(self) -> list[SharedHeader]:
        """Returns it, and those that it includes."""
        found = [self]
        for header in found:
            found += (other for other in header._others if other not in found)
        return found

    def _include_without_macros(self, other: SharedHeader) -> list[str]:
        """The other file's macros hold only in its own header."""
        pieces = (piece for header in other._seen_through() if header is not self for piece in header._moved)
        macros = sorted({name for piece in pieces if piece.is_macro for name in piece.names})
        lines = [f'#pragma push_macro("{name}")' for name in macros]
        lines += (f"#undef {name}" for name in macros if any(own.file for own in self.unit.macros.get(name, ())))
        return [*lines, self._include(other.path), *(f'#pragma pop_macro("{name}")' for name in macros)]

    def _check_names(self) -> None:
        """C++ would take two static functions of one name for overloads, and might call the wrong one."""
        functions = [piece.function for header in self._seen_through() for piece in header._moved]
        names = [function.name for function in functions if function]
        if len(set(names)) < len(names):
            raise NameClashError

    def _opening(self) -> list[str]:
        lines = [f"/* Kernels for {os.path.basename(self.file)}: what that file shares with them."]
        if self._sections:
            lines.append(
                f" * A function that ends in _{self._back_end.name} returns whether it has done its loop's work."
            )
            lines.append(" * It is weak: a build without the kernels runs the loop itself.")
        return [*lines[:-1], f"{lines[-1]} */", "#pragma once"]

    def _by_language(self, body: str, existing: str) -> list[str]:
        """Returns the includes and the macros that the body needs, and that an earlier port has not written."""
        used = (name for name in _MARKERS if name.partition("(")[0].replace("PASS", "ARRAY") in body)
        markers = [name for name in used if f"#define {name}" not in existing]
        new = [line for line in self._for_cxx if line not in existing]
        own = [line for line in new if line.startswith('#include "')]
        for_cxx = [line for line in new if line not in own] + (['extern "C" {', *own, "}"] if own else [])
        for other in (other for other in self._others if self._include(other.path) not in existing):
            for_cxx += self._include_without_macros(other)
        for_cxx += (_in_double(function, arity) for function, arity in self._widened.items())
        for_cxx += (f"#define {name} {_MARKERS[name][0]}" for name in markers)
        for_c = [f"#define {name} {_MARKERS[name][1]}".rstrip() for name in markers]
        return ["#ifdef __cplusplus", *for_cxx, *(["#else", *for_c] if for_c else []), "#endif"] if for_cxx else []

    def _mark(self, piece: Piece, edits: Edits) -> None:
        function = piece.function
        assert function
        name_start = function.cursor.location.offset
        marker = "OFFLENS_EXTERN" if function.cursor.linkage.name == "EXTERNAL" else "OFFLENS_STATIC"
        result = _SPECIFIERS.sub("", function.unit.text(self.file, function.start, name_start))
        edits.splice(self.file, function.start, name_start, f"{marker} {result}")
        arrays = list(filter(has_run_time_length, function.parameters))
        for parameter in function.parameters:
            is_length = parameter.name in words_in(array.text for array in arrays)
            if parameter in arrays:
                edits.overwrite(self.file, parameter.start, parameter.end, for_both_languages(parameter) or "")
            elif is_length and function.body and not function.body.names(parameter):
                edits.splice(self.file, parameter.start, parameter.start, "__attribute__((unused)) ")


def _in_double(function: str, arity: int) -> str:
    names = "xyz"[:arity]
    arguments = ", ".join(f"(double)({name})" for name in names)
    return f"#define {function}({', '.join(names)}) {function}({arguments}) /* in double, as in C */"
