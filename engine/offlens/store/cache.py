"""Keeps the caches bounded, and empties a project's if it was damaged since the last command, as by a power cut."""

import contextlib
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from offlens.common.files import write_atomically
from offlens.common.progress import Progress
from offlens.isolation.start import START

MOST_UNUSED_BYTES = 500_000_000
MOST_UNUSED_ENTRIES = 1000
_UNUSED_DAYS = 30
_SIZES = "sizes.json"
# An entry of these is touched when it is used.
_GROWING = ("units", "symbols", "sources", "binaries", "modules", "programs", "kernels")
_REBUILT = (*_GROWING, "twins")


def _sizes(folder: Path) -> dict[str, int]:
    start = len(str(folder)) + 1
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {file[start:]: os.lstat(file).st_size for file in files}


def _nested_sizes(cache: Path) -> dict[str, int]:
    return {name: size for name, size in _sizes(cache).items() if "/" in name}


def _remove(paths: Iterable[Path]) -> int:
    """Returns the bytes freed."""
    freed_bytes = 0
    for path in filter(Path.exists, paths):
        freed_bytes += sum(_sizes(path).values()) if path.is_dir() else path.stat().st_size
        with tempfile.TemporaryDirectory(dir=path.parent, prefix="run-") as folder:
            path.rename(Path(folder, path.name))  # so that a kill leaves no half of it in its place
    return freed_bytes


def clear_project_cache(cache: Path) -> int:
    """Returns the bytes freed. The sources as they were analysed stay, since an editor compares with them."""
    return _remove(cache / name for name in (*_REBUILT, START))


def _user_entries() -> list[Path]:
    """Returns what may be deleted from the user's cache, which measured roofs may not."""
    return [path for pattern in ("runtime-*", "reports/*") for path in user_cache_path("offlens").glob(pattern)]


def clear_user_cache() -> int:
    return _remove(_user_entries())


def _prune(cache: Path, started_ns: int) -> dict[str, int]:
    """Of the entries that this command has not used, the latest stay. Returns the sizes of what is left."""
    sizes, entries = _nested_sizes(cache), Counter[str]()
    for name in (name for name in sizes if name.startswith(_GROWING)):
        entries["/".join(name.split("/")[:2])] += sizes[name]
    used_ns = {entry: (cache / entry).stat().st_mtime_ns for entry in entries}
    unused = sorted((entry for entry in entries if used_ns[entry] < started_ns), key=lambda entry: -used_ns[entry])
    if not any(entry.startswith("units/") for entry in entries.keys() - unused):
        return sizes  # the command read no program
    total_bytes, removed = 0, []
    for count, entry in enumerate(unused):
        total_bytes += entries[entry]
        if count >= MOST_UNUSED_ENTRIES or total_bytes > MOST_UNUSED_BYTES:
            removed.append(cache / entry)
    _remove(removed)
    _remove(path for path in _user_entries() if path.stat().st_mtime < time.time() - _UNUSED_DAYS * 86400)
    return _nested_sizes(cache) if removed else sizes


def _damaged_file(cache: Path) -> str | None:
    try:
        known = msgspec.json.decode((cache / _SIZES).read_bytes(), type=dict[str, int])
    except FileNotFoundError:
        return None
    except (msgspec.MsgspecError, UnicodeError):
        return _SIZES
    now = _nested_sizes(cache)
    return next((name for name, size in known.items() if now.get(name) != size), None)


@contextlib.contextmanager
def checked(cache: Path, progress: Progress) -> Iterator[None]:
    """Empties a damaged cache before the block, and prunes it and lists its files' sizes after.

    The caller holds the lock. A command that is stopped leaves no list, and only files that are whole or unused.
    """
    if name := _damaged_file(cache):
        progress.warn(f"{cache / name} is damaged or missing, so the cache is built anew.")
        _remove(filter(Path.is_dir, list(cache.iterdir())))
    (cache / _SIZES).unlink(missing_ok=True)
    os.utime(cache)
    started_ns = cache.stat().st_mtime_ns  # by the file system's clock
    yield
    with contextlib.suppress(OSError, UnicodeError):  # it is only a precaution
        write_atomically(cache / _SIZES, msgspec.json.encode(_prune(cache, started_ns)))
