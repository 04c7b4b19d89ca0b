"""Brings real files back to a start, and uses that start up."""

import contextlib
import os
import stat
from collections.abc import Iterable

from offlens.isolation.backup import Backup
from offlens.isolation.copying import copy_content, make_entry
from offlens.isolation.start import Original, Start
from offlens.isolation.states import inode_of, status_of


def restore(start: Start, paths: Iterable[str], backup: Backup) -> None:
    """Puts the paths back as the start has them. `backup` saves what that replaces. Lost content stays as it is."""
    wanted = {path: start.original_at(path) for path in sorted(paths)}  # a folder comes before its entries
    wanted = {path: original for path, original in wanted.items() if not (original and original.is_lost)}
    for path, original in wanted.items():
        if original and original.moved_to and not _is_at(path, original):
            _take_in(start, original)
        elif original and original.moved_to:
            original.moved_to = path  # another of its names may be about to go
        if os.path.isdir(path) and not os.path.islink(path) and not os.access(path, os.W_OK):
            backup.before_naming(path)
            os.chmod(path, os.stat(path).st_mode | stat.S_IRWXU)
    for path, original in reversed(wanted.items()):
        if os.path.lexists(path) and not _is_at(path, original):
            _remove(path, backup)
    first_names: dict[int, str] = {}
    for path, original in wanted.items():
        if original and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path):
            _put(path, original, first_names.get(id(original)) or start.content_of(original), backup)
            first_names[id(original)] = path
    for path, original in reversed(wanted.items()):
        if original and not original.target and _is_of_kind(path, original):
            with contextlib.suppress(PermissionError):  # it is another user's
                original.give_attributes_to(path)


def _is_of_kind(path: str, original: Original) -> bool:
    status = status_of(path)
    return status is not None and stat.S_IFMT(status.st_mode) == stat.S_IFMT(original.mode)


def _is_at(path: str, original: Original | None) -> bool:
    """Whether what is at the path can be mended in place."""
    if original is None or original.target or not _is_of_kind(path, original):
        return False
    return not original.is_file or inode_of(os.lstat(path)) == original.inode


def _take_in(start: Start, original: Original) -> None:
    """Gives a file that was only renamed a name in the start's folder, since its present one is about to go."""
    name = f"moved-{original.inode[0]}-{original.inode[1]}"
    _link_or_copy(original.moved_to, os.path.join(start.folder, name))
    original.copy, original.moved_to = name, ""


def _remove(path: str, backup: Backup) -> None:
    status = os.lstat(path)
    backup.note_read(inode_of(status))
    backup.before_removing(path)
    if not stat.S_ISDIR(status.st_mode):
        os.unlink(path)
    elif not os.listdir(path):
        os.rmdir(path)


def _put(path: str, original: Original, content: str, backup: Backup) -> None:
    backup.before_naming(path)
    if not os.path.lexists(path) and os.path.isdir(os.path.dirname(path)):
        if original.is_file:
            _link_or_copy(content, path)
        elif not stat.S_ISSOCK(original.mode):
            make_entry(path, stat.S_IFMT(original.mode), original.target)
    if not original.is_file or not _is_of_kind(path, original):
        return
    is_other_file = not os.path.samefile(content, path)
    if is_other_file or os.path.getsize(path) > original.size_bytes:
        backup.before_writing(path)
        if not os.access(path, os.W_OK):
            os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
        if is_other_file:
            copy_content(content, path, original.size_bytes)
        else:
            os.truncate(path, original.size_bytes)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # as across file systems
        copy_content(source, target, os.path.getsize(source))
