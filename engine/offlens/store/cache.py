"""Notices a cache that was damaged since the last command that ended well, as by a power cut, and empties it."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from offlens.files import write_atomically
from offlens.progress import Progress

_SIZES = "sizes.json"


def _sizes(cache: Path) -> dict[str, int]:
    files = (
        os.path.join(parent, name) for parent, _, names in os.walk(cache) for name in names if parent != str(cache)
    )
    return {os.path.relpath(file, cache): os.lstat(file).st_size for file in files}


def _damaged_file(cache: Path) -> str | None:
    try:
        known = msgspec.json.decode((cache / _SIZES).read_bytes(), type=dict[str, int])
    except FileNotFoundError:
        return None
    except msgspec.MsgspecError:
        return _SIZES
    now = _sizes(cache)
    return next((name for name, size in known.items() if now.get(name) != size), None)


@contextlib.contextmanager
def checked(cache: Path, progress: Progress) -> Iterator[None]:
    """The caller holds the lock. A command that is stopped leaves no list, and only files that are whole or unused."""
    if name := _damaged_file(cache):
        progress.warn(f"{cache / name} is damaged or missing, so the cache is built anew.")
        for folder in filter(Path.is_dir, cache.iterdir()):
            shutil.rmtree(folder)
    (cache / _SIZES).unlink(missing_ok=True)
    yield
    with contextlib.suppress(OSError, UnicodeError):  # it is only a precaution
        write_atomically(cache / _SIZES, msgspec.json.encode(_sizes(cache)))
