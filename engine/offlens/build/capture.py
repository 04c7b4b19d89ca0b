"""Records the commands of a build that writes no compilation database.

Bear needs a package of the system, and intercept-build drops link lines. `runtime/commands.c` needs neither.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from offlens.build import flags, runtime
from offlens.build.database import Entry
from offlens.files import write_atomically

_DRIVERS = (
    r"(^|/|-)(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|icx|icpx|nvcc|gfortran|f77|f95|flang|flang-new|s?ccache)(-[0-9.]+)?$"
)
_NO_BUILD = {"-E", "-S", "-M", "-MM", "-fsyntax-only", "-cc1", "-fc1"}


@dataclass(frozen=True)
class Captured:
    format: int = 1
    compilations: tuple[Entry, ...] = ()
    links: tuple[Entry, ...] = ()


def _file(cache: Path) -> Path:
    """Beside the cache, since only a whole new build would bring it back."""
    return cache.parent / "build-commands.json"


def captured(cache: Path) -> Captured:
    try:
        return msgspec.json.decode(_file(cache).read_bytes(), type=Captured)
    except (OSError, msgspec.MsgspecError):
        return Captured()


@contextmanager
def capturing(cache: Path) -> Iterator[dict[str, str]]:
    """Gives the variables to run a build with. What it compiles is added to what earlier builds did."""
    with tempfile.TemporaryDirectory(dir=cache, prefix="run-") as folder:
        preload = runtime.preload("commands", os.environ)
        try:
            yield {
                "LD_PRELOAD": preload,
                "OFFLENS_CAPTURE": folder,
                "OFFLENS_DRIVERS": _DRIVERS,
                "OFFLENS_INHERIT": "1",
            }
        finally:
            files = sorted(Path(folder).iterdir(), key=lambda file: -file.stat().st_mtime_ns)
            _remember(cache, [entry for file in files for entry in _entries(os.fsdecode(file.read_bytes()))])


def _entries(record: str) -> Iterator[Entry]:
    directory, *words = record.split("\0")
    arguments = flags.expanded(words, directory)
    if _NO_BUILD.isdisjoint(arguments):
        named = flags.output_of(arguments)
        output = os.path.realpath(os.path.join(directory, named)) if named else ""
        for source in (
            word for word in arguments[1:] if word.endswith((".cu", *flags.SOURCE_SUFFIXES)) and word[0] != "-"
        ):
            yield Entry(directory, os.path.realpath(os.path.join(directory, source)), arguments, output=output)
        if "-c" not in arguments:
            yield Entry(directory, "", arguments, output=output or os.path.join(directory, "a.out"))


def _remember(cache: Path, newest_first: list[Entry]) -> None:
    before, latest = captured(cache), dict[tuple[str, str], Entry]()
    for entry in (*newest_first, *before.compilations, *before.links):
        latest.setdefault((entry.file, entry.output), entry)
    compilations = tuple(each for each in latest.values() if each.file and os.path.exists(each.file))
    links = tuple(each for each in latest.values() if not each.file and os.path.exists(each.output))
    if newest_first:
        write_atomically(_file(cache), msgspec.json.encode(Captured(1, compilations, links)))
