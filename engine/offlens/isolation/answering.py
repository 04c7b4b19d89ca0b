"""Answers each call of a run from its view. The kernel gets only those that read, where it would find the same."""

import contextlib
import errno
import filecmp
import os
import socket
import stat
import struct
import threading
from collections import deque
from collections.abc import Callable

from offlens.isolation.calls import AT_REMOVE_FOLDER, Action, Call, creates_anew, opens_to_read, opens_to_write
from offlens.isolation.reads import Reads
from offlens.isolation.stand_ins import StandIns
from offlens.isolation.states import inode_of
from offlens.isolation.tree import DeadEnd, Node, Place, refusal
from offlens.isolation.view import View, existing

_ENTRY = struct.Struct("=QqHB")  # linux_dirent64, up to its name
_ONLY_FOR_CREATING = os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW


class Answerer:
    actions = frozenset(Action) - {Action.READ_INPUT}

    def __init__(self, view: View, stand_ins: StandIns, reads: Reads) -> None:
        self._view, self._stand_ins, self.reads = view, stand_ins, reads
        self._listings: dict[tuple[str, int], tuple[Node, deque[bytes]]] = {}  # by process and descriptor
        self._handlers: dict[Action, Callable[[Call, Place], None]] = {
            Action.OPEN: self._open,
            Action.LOOK: self._look,
            Action.SET_ATTRIBUTE: self._change,
            Action.RESIZE: self._change,
            Action.MAKE_FOLDER: self._make,
            Action.MAKE_NODE: self._make,
            Action.MAKE_SYMLINK: self._make,
            Action.LINK: self._add_name,
            Action.RENAME: self._add_name,
            Action.REMOVE: self._remove,
            Action.LIST: self._list,
            Action.ENTER: self._enter,
            Action.NAME_WORKING_FOLDER: self._name_working_folder,
            Action.EXECUTE: self._execute,
        }

    def answer(self, call: Call, path: str) -> None:
        if call.action is Action.SEEK:
            return self._seek(call)
        if call.action is Action.BIND:
            return self._bind(call)
        if call.action is Action.RESIZE and "file" in call.values:  # only the run's own copies are open for writing
            return call.notification.proceed()
        place = self._locate(call, path)
        if place.is_outside and place.is_real and call.action not in (Action.LINK, Action.RENAME):
            return call.notification.proceed()
        return self._handlers[call.action](call, place)

    def give_up(self, call: Call, fault: str) -> None:
        call.notification.fail(errno.EIO)

    def _locate(self, call: Call, path: str) -> Place:
        self._view.followed.clear()
        try:
            return self._view.locate(call, path)
        except DeadEnd as end:
            if call.only_reads and not self._view.is_outside(end.folder):
                self.reads.note_missing(end.path)
            raise
        finally:
            for link in self._view.followed:
                self._note_read(link)

    def _note_read(self, node: Node) -> None:
        if not node.is_outside:
            self.reads.note(node.origin, node.kind)

    def _look(self, call: Call, place: Place) -> None:
        if place.node is None:
            self.reads.note_missing(place.path)
        self._note_read(node := existing(place))
        source = self._view.description(node)
        if place.is_real and source == place.path:
            call.notification.proceed()
        else:
            call.notification.succeed(call.repeat_on(source))

    def _open(self, call: Call, place: Place) -> None:
        view, flags = self._view, call.flags
        if place.node is None and opens_to_read(flags):
            self.reads.note_missing(place.path)
        if place.node is None and flags & os.O_CREAT:
            node = view.create(place, lambda: view.new_node(place.path, stat.S_IFREG | 0o600))
            self.reads.note_made(place.path)
            return _give_new(call, node, flags)
        node = existing(place)
        if flags & os.O_TMPFILE == os.O_TMPFILE and node.is_folder:
            return _give_new(call, view.new_node(place.path + "/", stat.S_IFREG | 0o600), flags & ~os.O_TMPFILE)
        if node.is_folder:
            self._forget_closed_listings()
        before, source = node.source, self.file_to_open(place, flags)
        if place.is_real and source == place.path:
            return call.notification.proceed()
        if node.kind == stat.S_IFIFO:  # it waits for the other end, whose call must be answered meanwhile
            return threading.Thread(target=_give_when_open, args=(call, source), daemon=True).start()
        if before != source and opens_to_write(flags):
            _move_readers(call, before, source)
        return call.notification.give(os.open(source, flags & ~(_ONLY_FOR_CREATING | os.O_PATH)), flags)

    def file_to_open(self, place: Place, flags: int) -> str:
        """Returns the path of the real file that stands for an existing one, when it is opened with these flags."""
        node = existing(place)
        if creates_anew(flags):
            raise refusal(errno.EEXIST)
        if node.kind == stat.S_IFLNK:
            raise refusal(errno.ELOOP)
        if opens_to_read(flags):
            self._note_read(node)
            if node.kind == stat.S_IFIFO and node.origin:
                self.reads.are_known = False
        if not (node.is_file and opens_to_write(flags)) or node.is_outside:
            return self._view.readable(node)
        if not self._view.may_write(node):
            raise refusal(errno.EACCES)
        return self._view.writable(node, empties=bool(flags & os.O_TRUNC))

    def _change(self, call: Call, place: Place) -> None:
        node = existing(place)
        source = node.source if node.is_outside else self._view.writable(node)
        call.notification.succeed(call.repeat_on(source))

    def _make(self, call: Call, place: Place) -> None:
        if call.action is Action.MAKE_SYMLINK:
            mode = stat.S_IFLNK
        elif call.action is Action.MAKE_FOLDER:
            mode = stat.S_IFDIR | _permissions(call)
        elif stat.S_IFMT(call.values["mode"] & 0xFFFF) in (0, stat.S_IFREG, stat.S_IFIFO):
            mode = (stat.S_IFMT(call.values["mode"] & 0xFFFF) or stat.S_IFREG) | _permissions(call)
        else:
            raise refusal(errno.EPERM)
        self._view.create(place, lambda: self._view.new_node(place.path, mode, call.text("target")))
        self.reads.note_made(place.path)
        call.notification.succeed()

    def _add_name(self, call: Call, old: Place) -> None:
        new = self._view.locate(call, call.text("new_path"), "new_folder", follows=False)
        if old.is_outside and old.is_real and new.is_outside and new.is_real:
            return call.notification.proceed()
        if old.node is None:
            self.reads.note_missing(old.path)
        if call.action is Action.LINK:
            self._view.link(existing(old), new)
        else:
            self._view.rename(old, new, call.flags)
        self.reads.note_made(old.path)
        self.reads.note_made(new.path)
        return call.notification.succeed()

    def _remove(self, call: Call, place: Place) -> None:
        self._view.remove(place, bool(call.at & AT_REMOVE_FOLDER))
        self.reads.note_made(place.path)
        call.notification.succeed()

    def _list(self, call: Call, place: Place) -> None:
        """Answers `getdents64`. A listing is made whole at its first call, and handed out in pieces."""
        folder, key = existing(place), (call.status("Tgid"), call.values["file"])
        if not folder.is_folder:
            raise refusal(errno.ENOTDIR)
        if key not in self._listings or self._listings[key][0] is not folder:
            self.reads.note_listing(folder.origin)
            entries = {".": folder, "..": folder.parent or folder, **self._view.entries(folder)}
            self._listings[key] = folder, deque(map(_entry, entries, entries.values()))
        waiting, piece = self._listings[key][1], bytearray()
        while waiting and len(piece) + len(waiting[0]) <= call.values["size"] & 0xFFFFFFFF:
            piece += waiting.popleft()
        if waiting and not piece:
            raise refusal(errno.EINVAL)
        call.notification.write(call.values["out"], bytes(piece))
        call.notification.succeed(len(piece))

    def _seek(self, call: Call) -> None:
        if self._listings and not call.values["offset"]:
            self._listings.pop((call.status("Tgid"), call.values["file"]), None)
        call.notification.proceed()

    def _forget_closed_listings(self) -> None:
        """Drops the listings of closed folders, whose numbers the folder that is about to be opened may get."""
        for process, descriptor in list(self._listings):
            if not os.path.isdir(f"/proc/{process}/fd/{descriptor}"):
                del self._listings[process, descriptor]

    def _name_working_folder(self, call: Call, place: Place) -> None:
        name = os.fsencode(place.path) + b"\0"
        if len(name) > call.values["size"]:
            raise refusal(errno.ERANGE)
        call.notification.write(call.values["out"], name)
        call.notification.succeed(len(name))

    def _enter(self, call: Call, place: Place) -> None:
        folder = existing(place)
        if not folder.is_folder:
            raise refusal(errno.ENOTDIR)
        real = _as_the_kernel_reads(call, call.text("path"))
        self._stand_ins.folder(real)
        self._view.note_working_folder(inode_of(os.stat(real)), folder)
        call.notification.proceed()

    def _execute(self, call: Call, place: Place) -> None:
        source = self._view.readable(existing(place))
        if call.text("path") and not (place.is_real and source == place.path):
            real = _as_the_kernel_reads(call, call.text("path"))
            if not (os.path.isfile(real) and filecmp.cmp(real, source, shallow=False)):
                self._stand_ins.link(real, source)
        call.notification.proceed()

    def _bind(self, call: Call) -> None:
        address = call.notification.read(call.values["data"], min(call.values["size"] & 0xFFFFFFFF, 128))
        path = os.fsdecode(address[2:].partition(b"\0")[0])
        if address[:2] == struct.pack("=H", socket.AF_UNIX) and path:
            place = self._view.locate(call, path)
            if not place.is_outside:
                if place.node:
                    raise refusal(errno.EADDRINUSE)
                real = _as_the_kernel_reads(call, path)
                self._stand_ins.make_way_for(real)
                self._view.create(place, lambda: Node(real, stat.S_IFSOCK, (0, 1), is_own=True))
        call.notification.proceed()


def _as_the_kernel_reads(call: Call, path: str) -> str:
    return os.path.realpath(os.path.join(call.origin(), path))


def _permissions(call: Call) -> int:
    return call.values["mode"] & 0o7777 & ~int(call.status("Umask"), 8)


def _give_new(call: Call, node: Node, flags: int) -> None:
    """Gives the caller a file that it has created. The mode is set last, since it may forbid writing."""
    descriptor = os.open(node.source, flags & ~_ONLY_FOR_CREATING)
    os.fchmod(descriptor, _permissions(call))
    call.notification.give(descriptor, flags)


def _move_readers(call: Call, original: str, copy: str) -> None:
    """Where the caller has the original open, it gets the copy, so that it reads what it is about to write."""
    folder = f"/proc/{call.thread}"
    for number in os.listdir(f"{folder}/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.path.samefile(f"{folder}/fd/{number}", original):
                with open(f"{folder}/fdinfo/{number}") as lines:
                    offset, flags = int(next(lines).split()[1]), int(next(lines).split()[1], 8)
                descriptor = os.open(copy, os.O_RDONLY)
                os.lseek(descriptor, offset, os.SEEK_SET)
                call.notification.replace(int(number), descriptor, flags)


def _give_when_open(call: Call, source: str) -> None:
    try:
        call.notification.give(os.open(source, call.flags & ~(_ONLY_FOR_CREATING | os.O_PATH)), call.flags)
    except OSError as error:
        with contextlib.suppress(OSError):  # the run is over
            call.notification.fail(error.errno or errno.EIO)


def _entry(name: str, node: Node) -> bytes:
    spelled = os.fsencode(name)
    size_bytes = (_ENTRY.size + len(spelled) + 8) // 8 * 8
    return (_ENTRY.pack(node.inode[1], 0, size_bytes, node.kind >> 12) + spelled).ljust(size_bytes, b"\0")
