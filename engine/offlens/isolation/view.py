"""The files as one run sees them: the real ones, the survey's start over those, and its own writes on top.

Names live in memory. Each file that the run writes is copied into a scratch folder first, under a number.
"""

import contextlib
import errno
import itertools
import os
import shutil
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from offlens.isolation.calls import RENAME_EXCHANGE, RENAME_NOREPLACE
from offlens.isolation.copying import copy_content, make_entry
from offlens.isolation.start import Original, Start
from offlens.isolation.states import Inode, inode_of
from offlens.isolation.supervisor import CannotIsolate
from offlens.isolation.tree import Node, Place, Tree, refusal


class View(Tree):
    def __init__(
        self, start: Start, scratch: str, shared_memory: str, own_folders: Iterable[Path], streams: Iterable[Inode]
    ) -> None:
        """What the run makes in /dev/shm goes to the folder `shared_memory`, which is made if need be."""
        super().__init__(own_folders, streams)
        self.start, self.scratch, self._shared_memory = start, scratch, shared_memory
        self._numbers = itertools.count()
        self._nodes: dict[Inode, Node] = {self.root.inode: self.root}
        self._working_folders: dict[Inode, Node] = {}  # the real folders that stand in for those of the view
        self._originals: dict[Node, Original] = {}  # the start's files that have not been copied yet
        self._more_names = Counter[Node]()  # the hard links that the run made
        self._lay_over(start)

    def _lay_over(self, start: Start) -> None:
        nodes: dict[int, Node] = {}
        for path, number in sorted(start.names.items()):
            try:
                place = self.at(path)
            except (FileNotFoundError, NotADirectoryError):  # in a folder that the survey made
                continue
            if place.folder is None or place.path != path:
                continue
            if number is not None and number not in nodes:
                nodes[number] = self._restored(start.originals[number], place)
            elif number is not None:
                self._more_names[nodes[number]] += 1
            self._attach(place, None if number is None else nodes[number])

    def _restored(self, original: Original, place: Place) -> Node:
        kind = stat.S_IFMT(original.mode)
        if kind == stat.S_IFREG:
            node = Node(self.start.content_of(original), kind, original.inode, original.path)
            self._originals[node] = original
            if node.source:
                self._nodes[inode_of(os.lstat(node.source))] = node
            if original.has_other_names:
                self._nodes[original.inode] = node
            return node
        node = self.new_node(place.path, original.mode, original.target)
        node.origin, node.is_written = original.path, False
        if place.node and place.node.is_folder and node.is_folder:
            node.real_folder = place.node.real_folder
            self._nodes[place.node.inode] = node
        return node

    def child(self, folder: Node, name: str) -> Node | None:
        if name in folder.children:
            return folder.children[name]
        node = super().child(folder, name) if folder.real_folder else None
        if node and not node.is_outside:
            if node.is_folder:  # one that is mounted twice is two folders
                self._nodes.setdefault(node.inode, node)
            else:
                node = self._nodes.setdefault(node.inode, node)
            folder.children[name] = node
        return node

    def known(self, link: str, inode: Inode) -> Node | None:
        stood_in_for = self._working_folders.get(inode) if link.endswith("/cwd") else None
        return stood_in_for or self._nodes.get(inode)

    def note_working_folder(self, real: Inode, node: Node) -> None:
        self._working_folders[real] = node

    def node_at(self, path: str) -> Node | None:
        try:
            return self.at(path).node
        except OSError:
            return None

    def entries(self, folder: Node) -> dict[str, Node]:
        names = os.listdir(folder.real_folder) if folder.real_folder else []
        found = {name: self.child(folder, name) for name in (*names, *folder.children)}
        return {name: node for name, node in found.items() if node}

    def changed_paths(self, folder: Node | None = None) -> Iterator[str]:
        """Yields each path that the run made, wrote, moved or removed."""
        folder = folder or self.root
        was_moved = bool(folder.origin) and folder.origin != folder.path
        children = {**folder.children, **self.entries(folder)} if was_moved else dict(folder.children)
        for name, node in children.items():
            if was_moved or name in folder.changed_names or (node and node.is_written):
                yield os.path.join(folder.path, name)
            if node and node.is_folder:
                yield from self.changed_paths(node)

    def readable(self, node: Node) -> str:
        """Returns the path of a real file with the node's content and attributes."""
        if original := self._originals.get(node):
            status = None if original.is_lost else os.lstat(node.source)
            attributes = status and (status.st_mode, status.st_size, status.st_mtime_ns)
            if attributes != (original.mode, original.size_bytes, original.modified_ns):
                self._own(node, empties=False)
        return node.source

    def description(self, node: Node) -> str:
        """Returns the path of a real file with the node's size and attributes. It may lack the content."""
        original = self._originals.get(node)
        if original is None or not original.is_lost:
            return self.readable(node)
        path = os.path.join(self.scratch, f"size-{original.inode[0]}-{original.inode[1]}")
        if not os.path.exists(path):
            with open(path, "wb") as file:
                file.truncate(original.size_bytes)
            original.give_attributes_to(path)
        return path

    def may_write(self, node: Node) -> bool:
        return os.access(self.description(node), os.W_OK)

    def writable(self, node: Node, empties: bool = False) -> str:
        """The path of the run's own copy of the node."""
        if not node.is_own:
            self._own(node, empties)
        node.is_written = True
        node.origin = "" if empties else node.origin
        return node.source

    def _own(self, node: Node, empties: bool) -> None:
        copy, original = self._scratch_path(node.origin), self._originals.get(node)
        if not node.source and not empties:
            raise CannotIsolate(f"it read {node.origin}, which the survey overwrote unread and so did not keep")
        with _in_scratch(node.origin):
            if not node.is_file:
                target = os.readlink(node.source) if node.kind == stat.S_IFLNK else ""
                make_entry(copy, node.kind, target)
            elif empties:
                make_entry(copy, node.kind)
            else:
                copy_content(node.source, copy, original.size_bytes if original else os.path.getsize(node.source))
            if original:
                original.give_attributes_to(copy)
            else:
                shutil.copystat(node.source, copy, follow_symlinks=False)
            if node.is_file and os.access(node.source, os.W_OK):  # the mode may be meant for another owner
                os.chmod(copy, os.stat(copy).st_mode | (stat.S_IWUSR if os.geteuid() else 0))
        self._originals.pop(node, None)
        node.source, node.is_own = copy, True
        self._nodes[inode_of(os.lstat(copy))] = node

    def _scratch_path(self, path: str) -> str:
        folder = self.scratch
        if path.startswith("/dev/shm/"):
            os.makedirs(folder := self._shared_memory, 0o700, exist_ok=True)
        return os.path.join(folder, str(next(self._numbers)))

    def new_node(self, path: str, mode: int, target: str = "") -> Node:
        """Returns a new file, folder or link that has no name yet. `target` is that of a symbolic link."""
        source, kind = self._scratch_path(path), stat.S_IFMT(mode)
        with _in_scratch(path):
            make_entry(source, kind, target)
        if kind != stat.S_IFLNK:
            os.chmod(source, stat.S_IMODE(mode))
        node = Node(source, kind, inode_of(os.lstat(source)), is_own=True, is_written=True)
        self._nodes[node.inode] = node
        return node

    def create(self, place: Place, make: Callable[[], Node]) -> Node:
        if place.node:
            raise refusal(errno.EEXIST)
        _check_may_change(place)
        self._put(place, node := make())
        return node

    def link(self, node: Node, place: Place) -> None:
        if node.is_folder:
            raise refusal(errno.EPERM)
        if node.is_outside:
            raise refusal(errno.EXDEV)
        self.create(place, lambda: node)
        self._more_names[node] += 1

    def remove(self, place: Place, is_folder: bool) -> None:
        node = existing(place)
        self._check_replaceable(node, is_folder)
        _check_may_change(place)
        self._put(place, None)
        self._release(node)

    def rename(self, old: Place, new: Place, flags: int) -> None:
        node = existing(old)
        _check_may_change(old)
        _check_may_change(new)
        if old.is_outside or new.is_outside:
            raise refusal(errno.EXDEV)
        if new.node and flags & RENAME_NOREPLACE:
            raise refusal(errno.EEXIST)
        if new.node is node:
            return
        if new.path.startswith(old.path + "/") or flags & ~(RENAME_EXCHANGE | RENAME_NOREPLACE):
            raise refusal(errno.EINVAL)
        if flags & RENAME_EXCHANGE:
            if old.path.startswith(new.path + "/"):
                raise refusal(errno.EINVAL)
            self._put(old, existing(new))
        else:
            if new.node:
                self._check_replaceable(new.node, node.is_folder)
                self._release(new.node)
            self._put(old, None)
        self._put(new, node)

    def _check_replaceable(self, node: Node, by_folder: bool) -> None:
        if node.is_folder != by_folder:
            raise refusal(errno.ENOTDIR if by_folder else errno.EISDIR)
        if node.is_folder and self.entries(node):
            raise refusal(errno.ENOTEMPTY)

    def _release(self, node: Node) -> None:
        """Frees the space of a file that the run made, once it has lost its last name."""
        self._more_names[node] -= 1
        is_gone = node.is_file and node.is_own and self._more_names[node] < 0
        if is_gone and inode_of(os.lstat(node.source)) == node.inode:
            os.unlink(node.source)
            del self._nodes[node.inode], self._more_names[node]

    def _put(self, place: Place, node: Node | None) -> None:
        assert place.folder
        self._attach(place, node)
        place.folder.changed_names.add(place.name)

    def _attach(self, place: Place, node: Node | None) -> None:
        assert place.folder
        place.folder.children[place.name] = node
        if node and node.is_folder:
            node.parent = place.folder
            _set_paths(node, place.path)


def existing(place: Place) -> Node:
    if place.node is None:
        raise refusal(errno.ENOENT)
    return place.node


def _check_may_change(place: Place) -> None:
    if place.folder is None:
        raise refusal(errno.EINVAL)
    if not os.access(place.folder.source, os.W_OK | os.X_OK):
        raise refusal(errno.EACCES)


def _set_paths(folder: Node, path: str) -> None:
    folder.path = path
    for name, node in folder.children.items():
        if node and node.is_folder:
            _set_paths(node, os.path.join(path, name))


@contextlib.contextmanager
def _in_scratch(path: str) -> Iterator[None]:
    """Turns a failure in the scratch folder into CannotIsolate, since the program would not have met it."""
    try:
        yield
    except OSError as error:
        raise CannotIsolate(f"its copy of {path} could not be made in the project: {error.strerror}") from error
