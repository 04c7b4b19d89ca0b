"""Makes files, and copies their content without filling its holes."""

import errno
import os
import stat


def make_entry(path: str, kind: int, target: str = "") -> None:
    """Makes an empty file, a folder, a pipe or a symbolic link to `target`. `kind` is as `stat.S_IFMT` gives it."""
    if kind == stat.S_IFDIR:
        os.mkdir(path)
    elif kind == stat.S_IFLNK:
        os.symlink(target, path)
    elif kind == stat.S_IFIFO:
        os.mkfifo(path)
    else:
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))


def copy_content(source: str, target: str, size_bytes: int) -> None:
    """Makes the target, which need not exist, a copy of the source's first `size_bytes`."""
    with open(source, "rb") as reading, open(target, "wb") as writing:
        position = 0
        while (position := _next_data(reading.fileno(), position, size_bytes)) < size_bytes:
            end = min(os.lseek(reading.fileno(), position, os.SEEK_HOLE), size_bytes)
            writing.seek(position)
            while sent := os.sendfile(writing.fileno(), reading.fileno(), position, end - position):
                position += sent
            position = end
        writing.truncate(size_bytes)


def _next_data(descriptor: int, position: int, size_bytes: int) -> int:
    try:
        return os.lseek(descriptor, position, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return size_bytes
