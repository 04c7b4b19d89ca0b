"""Collects the paths whose state a run depended on."""

import os
import re
import stat
from collections.abc import Callable, Iterator

from offlens.isolation.inputs import InputFile
from offlens.isolation.start import Start
from offlens.isolation.states import settled_stamp, stamp_of, state_of, status_of

_MOST_INPUTS = 100_000
_UNSTEADY = "changed during the run"
_SYSTEM = re.compile(
    r"/(etc|proc|sys|(usr/(local/)?)?(s?bin|lib(32|64|exec)?|include)|usr/share/(locale|zoneinfo))(/|$)"
    r"|.*/(site-packages|dist-packages|lib/python3[.\d]*|__pycache__)(/|$)"
)
_LIBRARY = re.compile(r".*(\.so(\.[\d.]+)?|/(glibc-hwcaps|tls|haswell|xeon_phi|avx512_1|x86_64|aarch64|atomics)(/.*)?)")


def belongs_to_the_system(path: str) -> bool:
    return bool(_SYSTEM.match(path))


class Reads:
    """The paths that one run depended on, without the system's files, programs and libraries."""

    def __init__(self) -> None:
        self.are_known = True  # not once the run has read from a terminal or a named pipe
        self._stamps: dict[str, str] = {}  # of each path when it was first read
        self._made: set[str] = set()

    def note(self, path: str, kind: int = 0) -> None:
        """Notes that the run read or looked for what was at the path when it began. An empty path is its own work."""
        if not path or path in self._stamps or kind in (stat.S_IFDIR, stat.S_IFSOCK) or belongs_to_the_system(path):
            return
        status = status_of(path)
        self._stamps[path] = stamp_of(status) if status and stat.S_ISREG(status.st_mode) else ""

    def note_listing(self, folder: str) -> None:
        if folder:
            self.note(os.path.join(folder, ""))

    def note_missing(self, path: str) -> None:
        if path not in self._made and not _LIBRARY.fullmatch(path):
            self.note(path)

    def note_made(self, path: str) -> None:
        """Notes that the run made or removed something there, so that what it finds there later is its own work."""
        self._made.add(path)

    def inputs(self, start: Start, is_gone: Callable[[str], bool]) -> tuple[InputFile, ...] | None:
        """Returns the run's inputs, or None if they are not known. What it made only to remove it again is left out."""
        temporary = {path for path in self._made if is_gone(path) and not start.found(path)}
        paths = [path for path in sorted(self._stamps) if temporary.isdisjoint(_with_parents(path))]
        if not self.are_known or len(paths) > _MOST_INPUTS or not all(map(str.isprintable, paths)):
            return None  # results cannot hold a name that is not UTF-8
        return tuple(self._input(path, start) for path in paths if not _is_binary(path))

    def _input(self, path: str, start: Start) -> InputFile:
        stamp, status = settled_stamp(path), status_of(path)
        is_as_read = not self._stamps[path] or (status is not None and stamp_of(status) == self._stamps[path])
        if not is_as_read and path not in start.names:  # someone else has written it
            return InputFile(path, _UNSTEADY, _UNSTEADY)
        return InputFile(path, start.found(path), state_of(path), stamp)


def _with_parents(path: str) -> Iterator[str]:
    while path != "/":
        yield path
        path = os.path.dirname(path)


def _is_binary(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK if _LIBRARY.fullmatch(path) else os.R_OK | os.X_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"
