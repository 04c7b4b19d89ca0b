"""Short texts that are equal where two files have the same content."""

import functools
import hashlib
import os
import stat
import time
from collections.abc import Iterable

from offlens.common.files import digest_of

MISSING = ""
FOLDER = "a folder"
MOST_DIGESTED_BYTES = 256 << 20
_CHUNK_BYTES = 1 << 20
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000  # of file times with and without fractions of a second

Inode = tuple[int, int]


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def status_of(path: str) -> os.stat_result | None:
    """Returns the status without following a link, or None if nothing is there."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def stamp_of(status: os.stat_result) -> str:
    """Returns a text that changes with the file, even if its modification time is set back."""
    return f"{status.st_size} bytes in inode {status.st_ino} at {status.st_mtime_ns} and {status.st_ctime_ns}"


def settled_stamp(path: str) -> str:
    """The stamp of a file, or nothing while it is so new that an edit could still get the same times."""
    status = status_of(path)
    if status is None or not stat.S_ISREG(status.st_mode):
        return ""
    tick_ns = _TICK_NS if status.st_ctime_ns % 1_000_000_000 else _COARSE_TICK_NS
    return stamp_of(status) if time.time_ns() - status.st_ctime_ns > tick_ns else ""


def state_of(path: str, most_digested_bytes: int = MOST_DIGESTED_BYTES) -> str:
    """Returns a text that stands for what is at the path, such as a digest of its content.

    A larger file is known by its stamp. A path that ends in a slash stands for the names in that folder.
    """
    try:
        status = status_of(path)
        if status is None:
            return MISSING
        if stat.S_ISDIR(status.st_mode):
            return state_of_listing(os.listdir(path)) if path.endswith("/") else FOLDER
        if stat.S_ISLNK(status.st_mode):
            return state_of_link(os.readlink(path))
        if not stat.S_ISREG(status.st_mode):
            return "a special file"
        if status.st_size > most_digested_bytes:
            return stamp_of(status)
        return state_of_content(path, status.st_size)
    except OSError as error:
        return f"not readable: {error.strerror}"


def state_of_link(target: str) -> str:
    return f"a link to {target!a}"


def state_of_listing(names: Iterable[str]) -> str:
    """Returns a digest of the names, without the hidden ones, which editors and offlens itself add."""
    return "names " + digest_of(sorted(name for name in names if not name.startswith(".")))


def state_of_content(path: str, size_bytes: int) -> str:
    """The digest of the file's first bytes. A file is read once while it does not change."""
    stamp = settled_stamp(path)
    return _remembered_digest(path, size_bytes, stamp) if stamp else _digest(path, size_bytes)


@functools.lru_cache(maxsize=4096)
def _remembered_digest(path: str, size_bytes: int, stamp: str) -> str:
    return _digest(path, size_bytes)


def _digest(path: str, size_bytes: int) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(min(size_bytes, _CHUNK_BYTES)):
            digest.update(chunk)
            size_bytes -= len(chunk)
    return digest.hexdigest()[:24]
