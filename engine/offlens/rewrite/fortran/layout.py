"""Puts statements and directives into a file, in its source form."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from offlens.common.source_text import decoded, encoded
from offlens.kernel.fortran.text import Written, fixed_width, is_fixed_form
from offlens.measured.profile import Compilation
from offlens.rewrite.edits import Edits

_FIXED_WIDTH, _FIXED_CODE = 72, 6
_FREE_WIDTH, _LONGEST_LINE = 98, 132  # the first is without the ` &` that continues a line
_MOST_INDENT = 32
_SENTINEL = re.compile(r"(!\$\w+) (.*)")

Replacement = Callable[[re.Match[str]], str]


class Layout:
    """The lines that it is given are statements, directives or comments, of any length. They may be indented."""

    def __init__(self, unit: Compilation, edits: Edits) -> None:
        self._file, self._edits, self.is_fixed = unit.file, edits, is_fixed_form(unit)
        self._longest = fixed_width(unit) if self.is_fixed else _LONGEST_LINE
        raw = edits.original(unit.file).splitlines(keepends=True)
        self._starts = [0, *accumulate(map(len, raw))]
        self._lines = [decoded(line).rstrip("\r\n") for line in raw]
        if self._lines and self._lines[0].startswith("\N{BYTE ORDER MARK}"):
            self._lines[0], self._starts[0] = self._lines[0][1:], len(encoded("\N{BYTE ORDER MARK}"))

    def line(self, number: int) -> str:
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    def before(self, written: Written, lines: Sequence[str]) -> None:
        """A label moves ahead of the lines, so that a jump to the statement runs them too."""
        if not lines:
            return
        text = self._laid_out(lines, written)
        if not self.starts_line(written):
            self._splice_at(written, written.line, written.column - 1, f"\n{text}\n{self._margin(written)}")
            return
        if written.label:
            text = f"{self._labelled_continue(written)}\n{text}"
            self._splice(written.line, 0, written.line, written.column - 1, " " * (written.column - 1))
        self._splice(written.line, 0, written.line, 0, f"{text}\n")

    def after(self, written: Written, lines: Sequence[str], like: Written | None = None) -> None:
        """`like` is the statement whose indentation they get."""
        if not lines:
            return
        text, line = self._laid_out(lines, like or written), self.line(written.end_line)
        if self.ends_line(written):
            self._splice(written.end_line, len(line), written.end_line, len(line), f"\n{text}")
        else:
            column = line.index(";", written.end_column) + 1
            self._splice_at(written, written.end_line, column, f"\n{text}\n{self._margin(written)}")

    def before_line(self, number: int, pieces: Sequence[tuple[Sequence[str], Written]]) -> None:
        """Each piece is lines, and the statement whose indentation they get."""
        self._splice(number, 0, number, 0, "".join(f"{self._laid_out(lines, like)}\n" for lines, like in pieces))

    def after_line(self, number: int, lines: Sequence[str], like: Written) -> None:
        end = len(self.line(number))
        self._splice(number, end, number, end, f"\n{self._laid_out(lines, like)}")

    def replace(self, written: Written, lines: Sequence[str], keeps_comment: bool = False) -> None:
        """`keeps_comment` leaves the statement ahead of the lines as a comment, if it has its lines to itself."""
        if written.has_macros:
            raise written.refusal("The statement would have to be written anew, but it has a macro. Write that out.")
        texts = [self._laid_out(lines, written)] if lines else []
        numbers = range(written.line, written.end_line + 1)
        if any(self.line(number).startswith("#") for number in numbers):
            raise written.refusal("The statement would have to be written anew, but it has an `#if` inside.")
        start, end = 0, len(self.line(written.end_line))
        if self.starts_line(written) and self.ends_line(written) and keeps_comment:
            texts[:0] = (self._commented(self.line(number)) for number in numbers)
        if written.label:
            texts.insert(0, self._labelled_continue(written))
        if not self.starts_line(written):
            start, texts = written.column - 1, ["", *texts]
        if not self.ends_line(written):
            end = self.line(written.end_line).index(";", written.end_column) + 1
            texts.append(self._margin(written))
        self._splice(written.line, start, written.end_line, end, "\n".join(texts))

    def rewrite(self, written: Written, text: str) -> None:
        """Gives a statement another text. It keeps its label."""
        self.replace(replace(written, label=None), [f"{written.label} {text}" if written.label else text])

    def remove_line(self, number: int) -> None:
        self._edits.splice(self._file, self._starts[number - 1], self._starts[number], "")

    def substitute(self, written: Written, pattern: re.Pattern[str], replacement: Replacement) -> None:
        """Changes a statement in place. It is laid out anew if a match is split, or a line would grow too long."""
        changes, missing, fits = [], len(pattern.findall(written.text)), True
        for number in range(written.line, written.end_line + 1) if missing else ():
            line, (start, end) = self.line(number), self._code_columns(written, number)
            code, count = pattern.subn(replacement, line[start:end])
            if count and self.is_fixed and self._longest and line[self._longest :].strip():  # a sequence number
                code = code.ljust(end - start)
            growth = len(code) - (end - start)
            fits &= growth <= 0 or len(line) + growth <= (self._longest or _LONGEST_LINE)
            if count:
                missing -= count
                changes.append((number, start, number, end, code))
        if missing or not fits:
            self.rewrite(written, pattern.sub(replacement, written.text))
            return
        for change in changes:
            self._splice(*change)

    def _code_columns(self, written: Written, number: int) -> tuple[int, int]:
        """Returns where the part of a statement starts and ends that is on one of its lines."""
        line = self.line(number)[: self._longest if self.is_fixed else None]
        if self.is_fixed and line[:1] in "cC*":
            return 0, 0
        start = written.column - 1 if number == written.line else _FIXED_CODE * self.is_fixed
        if number == written.end_line and not written.has_macros:
            return start, written.end_column
        return start, start + len(line[start:].partition("!")[0])

    def starts_line(self, written: Written) -> bool:
        return ";" not in self.line(written.line)[: written.column - 1]

    def ends_line(self, written: Written) -> bool:
        line = self.line(written.end_line)[: self._longest if self.is_fixed else None]
        rest = line.partition("!")[0] if written.has_macros else line[written.end_column :].partition("!")[0]
        if written.has_macros and ";" in rest:
            raise written.refusal("The line has a macro and several statements. Give each a line of its own.")
        return ";" not in rest or not rest.strip("; \t")

    def _splice_at(self, written: Written, line: int, column: int, text: str) -> None:
        if written.has_macros:
            raise written.refusal("The line has a macro and several statements. Give each a line of its own.")
        self._splice(line, column, line, column, text)

    def _splice(self, line: int, column: int, end_line: int, end_column: int, text: str) -> None:
        start, end = (
            self._starts[number - 1] + len(encoded(self.line(number)[:own]))
            for number, own in ((line, column), (end_line, end_column))
        )
        self._edits.splice(self._file, start, end, text)

    def _margin(self, written: Written) -> str:
        line = self.line(written.line)
        margin = re.sub(r"\d", " ", line[: len(line) - len(line.lstrip(" \t0123456789"))])[:_MOST_INDENT]
        return margin.expandtabs(_FIXED_CODE).ljust(_FIXED_CODE) if self.is_fixed else margin

    def _labelled_continue(self, written: Written) -> str:
        return f"{written.label:<5} continue" if self.is_fixed else f"{written.label} continue"

    def _commented(self, line: str) -> str:
        margin = "" if self.is_fixed else line[: len(line) - len(line.lstrip())]
        return f"{margin}! {line[len(margin) :]}"

    def _laid_out(self, lines: Sequence[str], like: Written) -> str:
        margin = self._margin(like)
        return "\n".join(piece for line in lines for piece in self._wrapped(line, margin))

    def _wrapped(self, line: str, margin: str) -> list[str]:
        text = line.lstrip()
        if not text or text.startswith("#"):
            return [text]
        if text.startswith("! "):
            return [text if self.is_fixed else margin + line]
        first = (margin + line[: len(line) - len(text)])[:_MOST_INDENT]
        further = f"     &{first[_FIXED_CODE:]}  " if self.is_fixed else f"{first}    "
        if labelled := re.fullmatch(r"(\d+) (.*)", text):
            first, text = f"{labelled[1]} ".ljust(len(first)), labelled[2]
        if text.startswith("!$ "):  # code that only a build with OpenMP has
            first, further = ("!$    ", "!$   &") if self.is_fixed else (f"{first}!$ ", f"{first}!$ & ")
            text = text.removeprefix("!$ ")
        elif directive := _SENTINEL.fullmatch(text):
            sentinel, text = f"{'' if self.is_fixed else first}{directive[1]}", directive[2]
            first, further = f"{sentinel} ", f"{sentinel}& "
        elif labelled := re.match(r"(\d+) (.*)", text):
            first, text = f"{labelled[1]:<5} ", labelled[2]
        pieces = _broken(text, (_FIXED_WIDTH if self.is_fixed else _FREE_WIDTH) - len(further))
        ending = "" if self.is_fixed else " &"
        laid = [f"{further if position else first}{piece}" for position, piece in enumerate(pieces)]
        return [*(piece + ending for piece in laid[:-1]), laid[-1]]


def _broken(text: str, width: int) -> list[str]:
    """Breaks it at blanks, or else after a comma or a parenthesis, but never in a string."""
    words = re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", text)
    pieces = [""]
    for word in words:
        parts = [word] if len(word) <= width else re.findall(r"""(?:'[^']*'|"[^"]*"|[^,()])*[,()]?""", word)
        for position, part in enumerate(filter(None, parts)):
            joined = f"{pieces[-1]}{'' if position else ' '}{part}".lstrip()
            if len(joined) <= width or not pieces[-1]:
                pieces[-1] = joined
            else:
                pieces.append(part)
    return pieces
