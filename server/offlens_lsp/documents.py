"""An open file, and where the lines that were analysed stand in it now."""

import difflib
import os
import re
from dataclasses import dataclass, field

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from offlens.files import file_digest

_LINE_END = re.compile(r"\r\n|\r|\n")  # as compilers count lines: form feeds and U+2028 end none
_WORD = re.compile(r"[\w:]*")


def path_of(uri: str) -> str:
    return os.path.realpath(to_fs_path(uri) or uri)


@dataclass
class Document:
    uri: str
    codec: PositionCodec
    lines: list[str] = field(default_factory=list)
    _analysed: tuple[str, list[str]] | None = None  # the digest and the lines of the file that the results are of
    _moved: dict[int, int] | None = None

    def set_text(self, text: str) -> None:
        self.lines, self._moved = _LINE_END.split(text.removeprefix("\ufeff")), None

    def set_analysed(self, digest: str | None) -> None:
        """Reads the file if it is still the one that was analysed."""
        if self._analysed and self._analysed[0] == digest:
            return
        self._analysed, self._moved, path = None, None, path_of(self.uri)
        if digest and os.path.isfile(path) and file_digest(path) == digest:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                self._analysed = digest, _LINE_END.split(file.read())

    def _line_map(self) -> dict[int, int]:
        """From each analysed line that is unchanged to its place now, both from 0."""
        if self._moved is None:
            # An editor decodes a file that is not UTF-8 in its own way, so only ASCII is compared.
            sides = (self._analysed[1] if self._analysed else [], self.lines)
            before, after = ([line.encode("ascii", "ignore") for line in side] for side in sides)
            blocks = difflib.SequenceMatcher(None, before, after).get_matching_blocks()
            self._moved = {old + at: new + at for old, new, size in blocks for at in range(size)}
        return self._moved

    def is_unchanged(self, first_line: int, last_line: int) -> bool:
        moved, start = self._line_map(), first_line - 1
        return start in moved and all(
            moved.get(line) == moved[start] + line - start for line in range(start, last_line)
        )

    def word_at(self, line: int, column: int) -> types.Range:
        """The word at a compiler's position: lines and bytes from 1. An edited line keeps its place."""
        moved = self._line_map()
        above = next((each for each in range(line - 1, -1, -1) if each in moved), None)
        row = min(line - 1 + (moved[above] - above if above is not None else 0), len(self.lines) - 1)
        text = self.lines[row]
        before = text.encode(errors="replace")[: max(column - 1, 0)].decode(errors="ignore")
        word = _WORD.match(text, len(before))
        start, end = (
            self.codec.client_num_units(text[:at]) for at in (len(before), word.end() if word else len(before))
        )
        return types.Range(types.Position(row, start), types.Position(row, end))
