"""Changes to files: gathered by byte offset, and given out as whole lines."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from offlens.common.source_text import decoded, encoded
from offlens.kernel.c.syntax import SOFT_BREAK, Node
from offlens.rewrite.lines import unbroken
from offlens.rewrite.printing.style import style_of

_MARK = b"\xef\xbb\xbf"
_BLANK_LINES = re.compile(rb"([ \t\r]*\n)+")
_DIRECTIVE = re.compile(rb"^[ \t]*#[ \t]*(if|endif|include|define|pragma once)\w*[ \t]*(\w*).*\n?", re.MULTILINE)


@dataclass(frozen=True)
class LineEdit:
    start_line: int
    end_line: int  # the first that stays
    text: str


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None  # None for a new file
    after: bytes

    @property
    def edits(self) -> list[LineEdit]:
        old, new = _lines(self.before or b""), _lines(self.after)
        steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [LineEdit(a + 1, b + 1, "".join(new[c:d])) for kind, a, b, c, d in steps if kind != "equal"]

    def diff(self, folder: str) -> str:
        name = os.path.relpath(self.path, folder)
        old = os.devnull if self.before is None else f"a/{name}"
        lines = difflib.unified_diff(_lines(self.before or b""), _lines(self.after), old, f"b/{name}")
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _lines(data: bytes) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", decoded(data))


class Edits:
    def __init__(self, texts: Mapping[str, bytes] | None = None) -> None:
        """Offsets are in `texts`, for the files that it has. A change is still from the file as it is on disk."""
        self._texts = texts or {}
        self._originals: dict[str, bytes | None] = {}
        self._splices: dict[str, dict[tuple[int, int, str], None]] = {}
        self._taken: dict[str, list[tuple[int, int]]] = {}

    def original(self, file: str) -> bytes:
        if file not in self._originals:
            self._originals[file] = Path(file).read_bytes() if os.path.exists(file) else None
        return self._texts.get(file, self._originals[file] or b"")

    def splice(self, file: str, start: int, end: int, text: str) -> None:
        """Insertions at one place keep their order, and the same one counts once."""
        self.original(file)
        self._splices.setdefault(file, {})[start, end, text] = None

    def append(self, file: str, lines: Iterable[str]) -> None:
        end = len(self.original(file))
        self.splice(file, end, end, "".join(f"{line}\n" for line in lines))

    def line_start(self, file: str, offset: int) -> int:
        data = self.original(file)
        start = max(data.rfind(b"\n", 0, offset), data.rfind(SOFT_BREAK.encode(), 0, offset)) + 1
        return start or (len(_MARK) if data.startswith(_MARK) else 0)

    def starts_line(self, node: Node) -> bool:
        return not self.original(node.file)[self.line_start(node.file, node.start) : node.start].strip()

    def replace(self, node: Node, lines: list[str], start: int | None = None) -> None:
        """`start` is that of a line ahead of the statement, from which on the text goes too."""
        text = "\n".join(style_of(node).laid_out(lines, node.indent))
        self.splice(
            node.file, node.start if start is None else start, node.remark_end, text.lstrip() if start is None else text
        )

    def before(self, node: Node, lines: list[str], start: int | None = None) -> None:
        if not self.starts_line(node):
            self.splice(node.file, node.start, node.start, "".join(f"{unbroken(line)} " for line in lines))
            return
        at = self.line_start(node.file, node.start) if start is None else start
        self.splice(node.file, at, at, "".join(f"{line}\n" for line in style_of(node).laid_out(lines, node.indent)))

    def after(self, node: Node, lines: list[str]) -> None:
        data, end = self.original(node.file), node.statement_end
        rest = re.compile(rb"[ \t]*(//[^\r\n]*|/\*[^\r\n]*?\*/[ \t]*)?(?=\r?\n)").match(data, end)
        if rest and self.starts_line(node):
            text = "".join(f"\n{line}" for line in style_of(node).laid_out(lines, node.indent))
            self.splice(node.file, rest.end(), rest.end(), text)
        else:
            self.splice(node.file, end, end, "".join(f" {unbroken(line)}" for line in lines))

    def edited(self, file: str, start: int, end: int) -> str:
        """Returns a stretch of the file with the edits that were made in it so far."""
        inside = [(first - start, last - start, text) for first, last, text in self._inside(file, start, end)]
        return decoded(_spliced(self.original(file)[start:end], inside, "\n")).replace("\r\n", "\n")

    def overwrite(self, file: str, start: int, end: int, text: str) -> None:
        """Replaces a stretch, and drops the edits that were made in it."""
        for edit in self._inside(file, start, end):
            del self._splices[file][edit]
        self.splice(file, start, end, text)

    def take(self, file: str, start: int, end: int) -> str:
        """Removes whole lines, and returns them with the edits that were made in them."""
        text = self.edited(file, start, end)
        self.overwrite(file, start, end, "")
        self._taken.setdefault(file, []).append((start, end))
        return text

    def _inside(self, file: str, start: int, end: int) -> list[tuple[int, int, str]]:
        return [edit for edit in self._splices.get(file, ()) if start <= edit[0] < end and edit[1] > start]

    def include(self, file: str, header: str, at: int | None = None) -> None:
        """At an offset, or ahead of the file's other includes, whose macros might disturb it, and inside any guard."""
        line, data = f'#include "{os.path.relpath(header, os.path.dirname(file))}"\n', self.original(file)
        if encoded(line.rstrip()) in data:
            return
        if at is not None:
            at = max(at, self.line_start(file, 0))
            self.splice(file, at, at, line)
            return
        skipped = len(_MARK) if data.startswith(_MARK) else 0
        code = re.sub(
            rb"/\*.*?\*/|//[^\r\n]*", lambda found: re.sub(rb"[^\n]", b" ", found[0]), data[skipped:], flags=re.DOTALL
        )
        at, depth, guard = 0, 0, 0
        directives = list(_DIRECTIVE.finditer(code))
        for number, directive in enumerate(directives):
            if code[directives[number - 1].end() if number else 0 : directive.start()].strip() and not depth - guard:
                break
            is_guard = (
                number == 1
                and directive[1] == b"define"
                and directive[2] == directives[0][2]
                and directives[0][1] == b"if"
            )
            guard += is_guard and not code[directives[-1].end() :].strip() and directives[-1][1] == b"endif"
            depth += (directive[1] == b"if") - (directive[1] == b"endif")
            if directive[1] == b"include" and depth == guard:
                at = directive.start()
                break
            is_setting = (
                is_guard or directive[1] == b"pragma once" or directive[2].startswith(b"_") or directive[1] == b"endif"
            )
            at = directive.end() if is_setting and depth == guard else at
        at = at or code.rfind(b"\n", 0, len(code) - len(code.lstrip())) + 1
        self._splices[file] = {(skipped + at, skipped + at, line): None, **self._splices.get(file, {})}

    def changes(self) -> list[Change]:
        found = []
        for file, splices in sorted(self._splices.items()):
            data = self.original(file)
            ending = "\r\n" if data.count(b"\r\n") * 2 > data.count(b"\n") else "\n"
            after = _spliced(data, [*splices, *_spare_lines(data, self._taken.get(file, []))], ending)
            if SOFT_BREAK.encode() not in (self._originals[file] or b""):
                after = after.replace(SOFT_BREAK.encode(), ending.encode())
            found.append(Change(file, self._originals[file], after))
        return found


def _spliced(data: bytes, splices: Iterable[tuple[int, int, str]], ending: str) -> bytes:
    pieces, at = [], 0
    for start, end, text in sorted(splices, key=lambda edit: edit[:2]):
        pieces += [data[at:start], encoded(text.replace("\n", ending))]
        at = max(at, end)
    return b"".join([*pieces, data[at:]])


def _spare_lines(data: bytes, taken: list[tuple[int, int]]) -> Iterator[tuple[int, int, str]]:
    """Yields the removal of the blank lines behind text that was taken from between blank lines."""
    after_blank, last = False, -1
    for start, end in sorted(taken):
        after_blank = after_blank if start == last else bool(re.search(rb"\n[ \t\r]*\n\Z", data[:start]))
        blank = _BLANK_LINES.match(data, end)
        last = blank.end() if blank and after_blank else end
        if last > end:
            yield end, last, ""
