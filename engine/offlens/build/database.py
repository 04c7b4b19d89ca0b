"""Finds and reads `compile_commands.json`."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from offlens.common.errors import InputError
from offlens.common.files import limited

NAME = "compile_commands.json"
_MOST_BYTES = 1 << 30


@dataclass(frozen=True)
class Entry:
    directory: str
    file: str
    arguments: tuple[str, ...] = ()
    command: str = ""
    output: str = ""
    make_variables: tuple[str, ...] = ()  # of a captured link: what the command line of its make assigned


def read_database(path: Path) -> list[Entry]:
    """Returns the entries, each with an absolute `file` and with `arguments`."""
    try:
        limited(path, _MOST_BYTES, "Name one with only this program's files, with --compile-commands.")
        entries = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=list[Entry])
        return [_completed(entry, path.parent) for entry in entries]
    except (OSError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"{path} cannot be read: {error}. Have your build system write it again.") from error


def _completed(entry: Entry, folder: Path) -> Entry:
    directory = os.path.join(folder.absolute(), entry.directory)
    file = os.path.realpath(os.path.join(directory, entry.file))
    return Entry(directory, file, entry.arguments or tuple(shlex.split(entry.command)))


def find_databases(folders: Iterable[Path]) -> list[Path]:
    """The nearest database in or above each folder, or in its `build`."""
    found: dict[Path, None] = {}
    for folder in folders:
        places = (folder / NAME, folder / "build" / NAME, *(parent / NAME for parent in folder.parents))
        if nearest := next((place for place in places if place.is_file()), None):
            found[nearest.resolve()] = None
    return list(found)
