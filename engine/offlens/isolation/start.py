"""What the files were before the survey changed them. The project keeps it, so that later runs start there too."""

from __future__ import annotations

import json
import os
import stat
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from offlens.common.files import write_atomically
from offlens.isolation.states import (
    FOLDER,
    MISSING,
    Inode,
    inode_of,
    settled_stamp,
    state_of,
    state_of_listing,
    status_of,
)

START = "start"  # its folder in the project's cache
_RECORD = "start.json"
_MOST_DIGESTED_BYTES = 16 << 20


@dataclass
class Original:
    """A file, folder or link as the survey found it."""

    path: str
    inode: Inode
    mode: int
    size_bytes: int
    modified_ns: int
    links: int
    state: str
    target: str = ""  # of a symbolic link
    copy: str = ""  # a file's content, by its name in the start's folder
    moved_to: str = ""  # or the real file that still begins with it; with neither, the content is gone
    is_emptied: bool = False  # before the survey read any of it
    has_other_names: bool = False  # hard links that the survey did not use

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_lost(self) -> bool:
        return self.is_file and not self.copy and not self.moved_to

    def give_attributes_to(self, path: str) -> None:
        os.chmod(path, stat.S_IMODE(self.mode))
        os.utime(path, ns=(self.modified_ns, self.modified_ns))


@dataclass(frozen=True)
class Left:
    """A path as the survey left it."""

    state: str
    stamp: str

    @staticmethod
    def now(path: str, is_new: bool) -> Left:
        """Returns a path's present state. For a new folder that has its names, since the user may put files in it."""
        stamp = settled_stamp(path)
        is_new_folder = is_new and os.path.isdir(path) and not os.path.islink(path)
        return Left(state_of(path + "/" if is_new_folder else path, _MOST_DIGESTED_BYTES), stamp)


@dataclass
class Start:
    folder: str
    command: str = ""  # a digest
    originals: list[Original] = field(default_factory=list)
    names: dict[str, int | None] = field(default_factory=dict)  # each changed path's original, or None if it was free
    left: dict[str, Left] = field(default_factory=dict)
    fault: str = ""  # why it is incomplete

    @staticmethod
    def load(folder: str) -> Start:
        """Returns the saved start, or an empty one. The standard library reads it, since paths need not be UTF-8."""
        try:
            start = msgspec.convert(json.loads(Path(folder, _RECORD).read_bytes()), Start)
        except (OSError, ValueError):
            return Start(folder)
        start.folder = folder
        return start

    def save(self) -> None:
        write_atomically(Path(self.folder, _RECORD), json.dumps(msgspec.to_builtins(self)).encode())

    def original_at(self, path: str) -> Original | None:
        number = self.names.get(path)
        return None if number is None else self.originals[number]

    def content_of(self, original: Original) -> str:
        """The path of a file that begins with the original's content, or nothing."""
        return os.path.join(self.folder, original.copy) if original.copy else original.moved_to

    def found(self, path: str) -> str:
        """The state in which a run finds the path."""
        if path.endswith("/"):
            return self._found_listing(os.path.normpath(path))
        if path not in self.names:
            return self._found_by_another_name(path) or state_of(path)
        original = self.original_at(path)
        return original.state if original else MISSING

    def _found_by_another_name(self, path: str) -> str:
        status = status_of(path) if self._shared_states else None
        return self._shared_states.get(inode_of(status), "") if status else ""

    @cached_property
    def _shared_states(self) -> dict[Inode, str]:
        """Of the files with hard links that the survey did not use. It is asked for once the start is complete."""
        return {original.inode: original.state for original in self.originals if original.has_other_names}

    def _found_listing(self, folder: str) -> str:
        if self.found(folder) != FOLDER:
            return MISSING
        names = set(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK) else set()
        for path, number in self.names.items():
            if os.path.dirname(path) == folder and number is None:
                names.discard(os.path.basename(path))
            elif os.path.dirname(path) == folder:
                names.add(os.path.basename(path))
        return state_of_listing(names)

    def is_changed_by_user(self) -> bool:
        """Whether a path is neither as the survey left it nor as it found it.

        Those that are as it found them are forgotten here, since the real file serves.
        """
        restored = []
        for path, left in self.left.items():
            if left.stamp and left.stamp == settled_stamp(path):
                continue
            if Left.now(path, self.names[path] is None).state == left.state:
                continue
            if state_of(path) != self.found(path):
                return True
            restored.append(path)
        for path in restored:
            del self.names[path], self.left[path]
        needed = (self.originals[number].moved_to for number in self.names.values() if number is not None)
        return any(path and path not in self.names for path in needed)
