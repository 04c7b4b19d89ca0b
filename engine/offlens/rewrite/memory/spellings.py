"""Where the user wrote a token, which may be in a macro's definition or in a branch that is not compiled."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clang import cindex

from offlens.common.places import Place
from offlens.common.source_text import encoded
from offlens.kernel.c import libclang
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import Node, Unit

_NOT_CODE = re.compile(rb"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_QUALIFIER = re.compile(rb"(?:(?<![\w>])::\s*)?\bstd\s*::\s*\Z|(?<![\w>])::\s*\Z")


class Spot(NamedTuple):
    file: str
    offset: int


class Splice(NamedTuple):
    file: str
    start: int
    end: int
    text: str


def spot_of(unit: Unit, location: cindex.SourceLocation) -> Spot:
    name, offset = libclang.spelled_in(location)
    return Spot(name and unit.real_path(name), offset)


def is_called(name: Node) -> bool:
    """Whether a function's name stands in a call of it, rather than for its address."""
    call = next((outer for outer in name.ancestors() if outer.kind not in ("UNEXPOSED_EXPR", "PAREN_EXPR")), None)
    return call is not None and call.kind == "CALL_EXPR" and call.name == name.name


def spliced(data: bytes, splices: Iterable[Splice]) -> bytes:
    for splice in sorted(splices, reverse=True):
        data = data[: splice.start] + encoded(splice.text) + data[splice.end :]
    return data


class Texts:
    """The user's C and C++ files."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.files = sorted({file for unit in sources.program.units if not unit.fortran for file in unit.reads})
        self._code: dict[str, bytes] = {}

    def data(self, file: str) -> bytes:
        if file in self._sources.texts:
            return self._sources.texts[file]
        with open(file, "rb") as opened:
            return opened.read()

    def code(self, file: str) -> bytes:
        """Returns the text with blanks in the place of comments and strings."""
        if file not in self._code:
            self._code[file] = _NOT_CODE.sub(lambda found: re.sub(rb"[^\n]", b" ", found[0]), self.data(file))
        return self._code[file]

    def is_ours(self, file: str) -> bool:
        """Whether it is the header of an earlier port."""
        return b"#define OFFLENS_SHARED_PART" in self.code(file)

    def line(self, spot: Spot) -> int:
        return self.code(spot.file).count(b"\n", 0, spot.offset) + 1

    def spot(self, place: Place) -> Spot:
        lines = self.code(place.file).split(b"\n")[: place.line - 1]
        return Spot(place.file, sum(len(line) + 1 for line in lines) + max(place.column, 1) - 1)

    def has(self, spot: Spot, word: str) -> bool:
        """Whether the word stands there, in a file that a port may edit."""
        return spot.file in self.files and self.code(spot.file).startswith(encoded(word), spot.offset)

    def renaming(self, spot: Spot, old: str, new: str) -> Splice:
        """Returns the edit that replaces a name, with any `std::` or `::` ahead of it."""
        qualifier = _QUALIFIER.search(self.code(spot.file), max(0, spot.offset - 40), spot.offset)
        return Splice(spot.file, qualifier.start() if qualifier else spot.offset, spot.offset + len(old), new)

    def inactive(self, file: str) -> list[tuple[int, int]]:
        """Returns the offsets between which `#if` leaves the file's text out of every unit."""
        if not re.search(rb"#[ \t]*(el)?if", self.code(file)):
            return []
        units = [self._sources.unit(compilation) for compilation in self._sources.reading(file)]
        return sorted(set.intersection(*(set(libclang.skipped_ranges(unit.tree, file)) for unit in units)))
