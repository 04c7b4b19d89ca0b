"""Where the lines and loops that were analysed stand in a text that has been edited since."""

import bisect
import difflib
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from os.path import commonprefix

from offlens.measured.profile import Loop
from offlens_lsp.texts import Text

_WORD = re.compile(r"[\w:]*")
_MOST_COMPARED = 200  # lines, in search of one that was edited


@dataclass(frozen=True)
class Anchor:
    """Rows and characters count from 0."""

    row: int
    start: int
    end: int  # of the word at `start`
    last_row: int
    stale: bool = False


class Anchors:
    def __init__(self, analysed: Text | None, now: Text) -> None:
        """Without the analysed text, everything keeps its line and is stale."""
        self._known, self._shown = analysed is not None, now
        # An editor decodes a file that is not UTF-8 in its own way, so only ASCII is compared then.
        lossy = analysed is not None and not analysed.is_utf8
        self._old, self._new = (analysed.ascii(), now.ascii()) if analysed and lossy else (analysed or now, now)
        self._loops: dict[Loop, Anchor] = {}

    @cached_property
    def is_identical(self) -> bool:
        return self._known and self._old.has_lines_of(self._new)

    @cached_property
    def _blocks(self) -> list[tuple[int, int, int]]:
        """Runs of unchanged lines: the old row, the new row and the length. Most edits leave both ends alone."""
        old, new = (list(map(str.strip, text.lines)) for text in (self._old, self._new))
        head = len(commonprefix([old, new]))
        tail = len(commonprefix([old[head:][::-1], new[head:][::-1]]))
        middle = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        found = [(head + a, head + b, size) for a, b, size in middle.get_matching_blocks() if size]
        return [(0, 0, head), *found, (len(old) - tail, len(new) - tail, tail)]

    def _block_of(self, old_row: int) -> int:
        return bisect.bisect_right(self._blocks, max(old_row, 0), key=lambda block: block[0]) - 1

    def _row(self, old_row: int) -> int:
        """Returns the row that an analysed one has become. An edited line goes to the new line most like it."""
        at = self._block_of(old_row)
        old, new, size = self._blocks[at]
        row = new + old_row - old
        if old_row >= old + size and at + 1 < len(self._blocks):
            first, end = new + size, self._blocks[at + 1][1]
            others = [line.strip() for line in self._new.lines[first:end][:_MOST_COMPARED]]
            alike = difflib.get_close_matches(self._old.lines[old_row].strip(), others, 1, 0.4)
            row = first + others.index(alike[0]) if alike else min(row, max(end - 1, first))
        return min(row, len(self._new.lines) - 1)

    def place(self, line: int, column: int) -> Anchor:
        """Returns where a compiler's position, in lines and bytes from 1, is now."""
        row = self._row(max(line - 1, 0))
        return Anchor(row, *self._word(line, column, row), row)

    def _word(self, line: int, column: int, row: int) -> tuple[int, int]:
        was, now = "".join(self._old.lines[line - 1 : line]), self._shown.lines[row]
        before = was.encode(errors="replace")[: max(column - 1, 0)].decode(errors="ignore")
        word, start = _word_at(was, len(before)), len(before)
        if now != was:
            pattern = rf"\b{re.escape(word)}\b"
            places = [found.start() for found in re.finditer(pattern, now)] or [len(now) - len(now.lstrip())]
            start = places[min(len(re.findall(pattern, before)), len(places) - 1)]
        return start, start + len(_word_at(now, start))

    def loop(self, loop: Loop) -> Anchor:
        if loop not in self._loops:
            self._loops[loop] = self._find(loop)
        return self._loops[loop]

    def block(self, line: int, column: int) -> Anchor:
        """Returns the anchor from a position to the end of the first braces after it."""
        depth, end_line = 0, line
        for end_line, code in enumerate(self._old.code[line - 1 :], line):  # noqa: B007
            depth += code.count("{") - code.count("}")
            if depth <= 0 and "}" in code:
                break
        return self.loop(Loop(0, "", line, column, 0, end_line, 0, "", False))

    def _find(self, loop: Loop) -> Anchor:
        row, last_row = self._row(max(loop.line - 1, 0)), None
        old, _, size = self._blocks[self._block_of(loop.line - 1)]
        if self.is_identical or (self._known and loop.line <= loop.end_line <= old + size):
            last_row = row + loop.end_line - loop.line
        elif self._known and (code := list(filter(None, self._old.code[loop.line - 1 : loop.end_line]))):
            last_row = _end_of(code, self._new, row)
            if last_row is None and len(_copies(code, self._old)) == len(moved := _copies(code, self._new)) == 1:
                row, last_row = moved[0]
        word = self._word(loop.line, loop.column, row)
        if last_row is None:
            return Anchor(row, *word, max(row, self._row(max(loop.end_line - 1, 0))), stale=True)
        return Anchor(row, *word, last_row)


def _word_at(line: str, start: int) -> str:
    found = _WORD.match(line, start)
    return found[0] if found else ""


def _end_of(code: list[str], text: Text, row: int) -> int | None:
    """The last row of `code`, if it starts at `row`. Comments and blank lines may stand between."""
    if text.code[row] != code[0]:
        return None
    rows = list(islice((at for at in range(row, len(text.code)) if text.code[at]), len(code)))
    return rows[-1] if [text.code[at] for at in rows] == code else None


def _copies(code: list[str], text: Text) -> list[tuple[int, int]]:
    ends = ((row, _end_of(code, text, row)) for row, line in enumerate(text.code) if line == code[0])
    return [(row, last_row) for row, last_row in ends if last_row is not None]
