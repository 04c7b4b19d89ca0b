"""The ports that were made of a project, so that a later one can extend the one that the files now hold.

A diff that is only printed may be applied by other means, so the last few ports are all kept.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from offlens.common.errors import OfflensError
from offlens.common.files import data_digest, write_atomically
from offlens.store.project import RESULTS, Project, Results

FORMAT = 1
_MOST_KEPT = 4


@dataclass(frozen=True)
class PortedFile:
    before: bytes | None  # None for a file that the port added
    after: bytes


@dataclass(frozen=True)
class RecordedPort:
    back_end: str
    loops: tuple[int, ...]  # ids in the results that it was made from
    extents: Mapping[str, str]
    files: Mapping[str, PortedFile]  # sources only: a build is written anew each time
    results: str = ""  # the folder of those results

    @property
    def is_applied(self) -> bool:
        """Whether every file is still as the port left it."""
        return all(Path(path).is_file() and Path(path).read_bytes() == file.after for path, file in self.files.items())


@dataclass(frozen=True)
class _Stored:
    format: int
    ports: tuple[RecordedPort, ...]  # the latest first


class PortRecords:
    def __init__(self, project: Project) -> None:
        self._folder = project.path / "ports"
        self._file = self._folder / "ports.json"

    def _ports(self) -> tuple[RecordedPort, ...]:
        try:
            stored = msgspec.json.decode(self._file.read_bytes(), type=_Stored)
        except (OSError, msgspec.MsgspecError):
            return ()
        return stored.ports if stored.format == FORMAT else ()

    def applied(self) -> tuple[RecordedPort, Results] | None:
        """Returns the largest port that the files hold, with the results that it was made from."""
        port = max((port for port in self._ports() if port.is_applied), key=lambda port: len(port.loops), default=None)
        try:
            results = Project(self._folder / port.results).load() if port else None
        except OfflensError:
            return None
        return (port, results) if port and results else None

    def add(self, port: RecordedPort, results: Results) -> None:
        """Raises OSError where the project cannot be written, as a snapshot cannot."""
        content = results.encoded()
        port = RecordedPort(port.back_end, port.loops, port.extents, port.files, data_digest(content))
        earlier = [other for other in self._ports() if other.files != port.files]
        kept = [port, *(other for at, other in enumerate(earlier, 1) if at < _MOST_KEPT or other.is_applied)]
        if not (self._folder / port.results / RESULTS).exists():
            write_atomically(self._folder / port.results / RESULTS, content)
        write_atomically(self._file, msgspec.json.encode(_Stored(FORMAT, tuple(kept))))
        for folder in self._folder.glob("[0-9a-f]*/"):
            if folder.name not in {other.results for other in kept}:
                shutil.rmtree(folder, ignore_errors=True)
