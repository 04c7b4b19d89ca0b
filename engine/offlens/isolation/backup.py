"""Saves what a path holds just before it is really changed."""

import contextlib
import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterator

from offlens.isolation.copying import copy_content
from offlens.isolation.start import Left, Original, Start
from offlens.isolation.states import (
    MOST_DIGESTED_BYTES,
    Inode,
    inode_of,
    stamp_of,
    state_of,
    state_of_content,
    status_of,
)

MOST_KEPT_BYTES = 4 << 30
_SMALL_BYTES = 1 << 20  # such a file is copied whether or not a later run can need it


class Backup:
    """Fills a Start. Each `before_` method is told of a change that is about to be tried, and that may yet fail."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self._numbers: dict[Inode, int] = {}  # of the originals that may still be real files
        self._read: set[Inode] = set()
        self._overwritten: set[int] = set()
        self._room_bytes = MOST_KEPT_BYTES

    def origin_of(self, path: str, inode: Inode) -> str:
        """Where the file was when the run began. Empty if the run made or emptied it."""
        if inode in self._numbers:
            original = self.start.originals[self._numbers[inode]]
            return "" if original.is_emptied else original.path
        return "" if path in self.start.names else path

    def has_changed(self, path: str) -> bool:
        """Whether what is at the path has changed, be it through another of its names."""
        status = status_of(path)
        if path in self.start.names:
            return not _is_as_before(self.start.original_at(path), status)
        number = self._numbers.get(inode_of(status)) if status else None
        return number is not None and not _is_as_before(self.start.originals[number], status)

    def note_read(self, inode: Inode) -> None:
        self._read.add(inode)

    def before_naming(self, path: str) -> None:
        """Notes what is at a path, before something is made there or it gets another name or other attributes."""
        if path in self.start.names:
            return
        status = status_of(path)
        if status is None:
            self.start.names[path] = None
            return
        inode = inode_of(status)
        if inode not in self._numbers:
            self._numbers[inode] = len(self.start.originals)
            original = Original(path, inode, status.st_mode, status.st_size, status.st_mtime_ns, status.st_nlink, "")
            original.state = stamp_of(status) if original.is_file else state_of(path)
            original.target = os.readlink(path) if stat.S_ISLNK(status.st_mode) else ""
            self.start.originals.append(original)
        self.start.names[path] = self._numbers[inode]

    def before_writing(self, path: str, empties: bool = False, appends: bool = False) -> None:
        """Copies a file before it is written. A large one is not copied if it only grows, or is emptied unread."""
        number = self._intact(path)
        if number is None:
            return
        original = self.start.originals[number]
        is_large = original.size_bytes > _SMALL_BYTES
        if appends and is_large and not empties:
            return
        self._overwritten.add(number)
        original.is_emptied = empties and original.inode not in self._read
        if not (original.is_emptied and is_large):
            self._copy(path, number)

    def before_removing(self, path: str) -> None:
        """Saves a file before it is removed: a large one by a hard link, which costs nothing."""
        number = self._intact(path)
        if number is None:
            return
        original = self.start.originals[number]
        self._overwritten.add(number)
        if original.links == 1 and _SMALL_BYTES < original.size_bytes <= self._room_bytes:
            with contextlib.suppress(OSError):  # as across file systems
                os.link(path, os.path.join(self.start.folder, str(number)))
                original.copy = str(number)
                self._room_bytes -= original.size_bytes
                return
        if original.inode in self._read or original.size_bytes <= _SMALL_BYTES:
            self._copy(path, number)
        else:
            original.is_emptied = True

    def before_moving(self, path: str, new_path: str) -> None:
        for old in tree_at(path):
            self.before_naming(old)
            self.before_naming(new_path + old.removeprefix(path))

    def _intact(self, path: str) -> int | None:
        """The number of the original file that is at the path, unless it has been dealt with."""
        self.before_naming(path)
        status = status_of(path)
        number = self._numbers.get(inode_of(status)) if status and stat.S_ISREG(status.st_mode) else None
        return None if number in self._overwritten else number

    def _copy(self, path: str, number: int) -> None:
        """Copies an original into the start's folder, if the program's own writes then still fit on the disk."""
        original, copy = self.start.originals[number], os.path.join(self.start.folder, str(number))
        if original.size_bytes > min(self._room_bytes, shutil.disk_usage(self.start.folder).free // 4):
            return
        try:
            copy_content(path, copy, original.size_bytes)
            original.give_attributes_to(copy)
        except OSError:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(copy)
            return
        original.copy = str(number)
        self._room_bytes -= original.size_bytes

    def finish(self) -> None:
        """Forgets the paths that are as they were, and finds the contents that were not copied."""
        start = self.start
        statuses = {path: status_of(path) for path in start.names}
        paths = {inode_of(status): path for path, status in statuses.items() if status}
        uses = Counter(start.names.values())
        for inode, number in self._numbers.items():
            original, path = start.originals[number], paths.get(inode, "")
            if original.is_file:
                self._settle(number, path, statuses.get(path))
                original.has_other_names = original.links > uses[number]
        for path, status in statuses.items():
            if _is_as_before(start.original_at(path), status):
                del start.names[path]
        used = set(start.names.values())
        for number, original in enumerate(start.originals):
            if number not in used:
                self._drop_copy(original)
                original.has_other_names = False
            elif original.is_lost and not original.is_emptied:
                start.fault = start.fault or (
                    f"it overwrote {original.path}, for whose {original.size_bytes / 1e6:,.0f} MB the project had no "
                    f"room. It keeps {MOST_KEPT_BYTES >> 30} GiB at most, and no file over a quarter of the free space"
                )
        start.left = {path: Left.now(path, number is None) for path, number in start.names.items()}

    def _settle(self, number: int, path: str, status: os.stat_result | None) -> None:
        """Records where an original's content is after the run, and its state. `path` is where its inode is now."""
        original = self.start.originals[number]
        is_unchanged = status and (status.st_size, status.st_mtime_ns) == (original.size_bytes, original.modified_ns)
        if original.copy and path and os.path.samefile(path, self.start.content_of(original)):
            self._drop_copy(original)  # a hard link, made for a removal that failed
            self._overwritten.discard(number)
        is_intact = number not in self._overwritten or (is_unchanged and not original.copy)
        original.moved_to = path if is_intact else ""
        content = self.start.content_of(original)
        most_bytes = MOST_DIGESTED_BYTES if original.inode in self._read else _SMALL_BYTES
        if content and original.size_bytes <= most_bytes:
            with contextlib.suppress(PermissionError):
                original.state = state_of_content(content, original.size_bytes)
        if original.copy and path and is_unchanged and state_of(path) != original.state:
            original.modified_ns -= 1  # it was changed and given its time back, and must not pass for untouched

    def _drop_copy(self, original: Original) -> None:
        if original.copy:
            os.unlink(self.start.content_of(original))
            original.copy = ""


def _is_as_before(original: Original | None, status: os.stat_result | None) -> bool:
    if original is None or status is None:
        return original is None and status is None
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode == original.mode
    now = inode_of(status), status.st_mode, status.st_size, status.st_mtime_ns
    return now == (original.inode, original.mode, original.size_bytes, original.modified_ns)


def tree_at(path: str) -> Iterator[str]:
    """The path and all below it, each folder before its entries. Links are not followed."""
    yield path
    if not os.path.islink(path):
        for folder, folders, files in os.walk(path):
            yield from (os.path.join(folder, name) for name in (*folders, *files))
