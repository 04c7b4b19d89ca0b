"""Sees each call of a run that works on the real files, before the kernel carries it out."""

import contextlib
import os
import stat

from offlens.isolation.backup import Backup, tree_at
from offlens.isolation.calls import RENAME_EXCHANGE, Action, Call, creates_anew, opens_to_read, opens_to_write
from offlens.isolation.reads import Reads, belongs_to_the_system
from offlens.isolation.tree import DeadEnd, Node, Place, Tree

_UNWATCHED = {Action.SEEK, Action.ENTER, Action.NAME_WORKING_FOLDER, Action.EXECUTE, Action.BIND, Action.READ_INPUT}


class Watcher:
    actions = frozenset(Action) - _UNWATCHED

    def __init__(self, tree: Tree, backup: Backup, reads: Reads) -> None:
        self._tree, self._backup, self.reads = tree, backup, reads

    def answer(self, call: Call, path: str) -> None:
        if not (call.only_reads and belongs_to_the_system(path) and ".." not in path and not path.startswith("/proc")):
            with contextlib.suppress(OSError):  # the kernel will tell the program the same
                self._watch(call, path)
        call.notification.proceed()

    def give_up(self, call: Call, fault: str) -> None:
        self._backup.start.fault = self._backup.start.fault or fault
        call.notification.proceed()

    def _watch(self, call: Call, path: str) -> None:
        self._tree.followed.clear()
        try:
            place = self._tree.locate(call, path)
        except DeadEnd as end:
            if call.only_reads and not self._tree.is_outside(end.folder):
                self.reads.note_missing(end.path)
            return
        finally:
            for link in self._tree.followed:
                self._note_read(link)
        if call.action in (Action.LINK, Action.RENAME):
            self._before_second_name(call, place, self._tree.locate(call, call.text("new_path"), "new_folder", False))
        elif not place.is_outside:
            self._before(call, place)

    def _before(self, call: Call, place: Place) -> None:
        backup, node = self._backup, place.node
        match call.action:
            case Action.OPEN:
                self.before_opening(place, call.flags)
            case Action.LOOK:
                self._note_read(node) if node else self.reads.note_missing(place.path)
            case Action.LIST if node:
                self.reads.note_listing(backup.origin_of(place.path, node.inode))
            case Action.SET_ATTRIBUTE:
                backup.before_naming(place.path)
            case Action.RESIZE:
                backup.before_writing(place.path)
            case Action.REMOVE if node:
                backup.before_removing(place.path)
                self.reads.note_made(place.path)
            case Action.MAKE_FOLDER | Action.MAKE_NODE | Action.MAKE_SYMLINK if not node:
                self._before_making(place.path)

    def before_opening(self, place: Place, flags: int) -> None:
        node = place.node
        if node is None:
            if opens_to_read(flags):
                self.reads.note_missing(place.path)
            if flags & os.O_CREAT:
                self._before_making(place.path)
            return
        if opens_to_read(flags):
            self._note_read(node)
            self._backup.note_read(node.inode)
            if node.kind == stat.S_IFIFO and self._backup.origin_of(place.path, node.inode):
                self.reads.are_known = False
        if opens_to_write(flags) and node.is_file and not creates_anew(flags) and os.access(place.path, os.W_OK):
            appends = bool(flags & os.O_APPEND and flags & os.O_WRONLY)
            self._backup.before_writing(place.path, bool(flags & os.O_TRUNC), appends)

    def _before_second_name(self, call: Call, old: Place, new: Place) -> None:
        if old.node is None:
            self.reads.note_missing(old.path)
            return
        moves = [(old, new)]
        if call.action is Action.RENAME and call.flags & RENAME_EXCHANGE:
            moves.append((new, old))
        elif call.action is Action.RENAME and new.node and not new.is_outside:
            self._backup.before_removing(new.path)
        for source, target in moves:
            if source.is_outside and not target.is_outside:
                self._before_making(target.path)
            elif target.is_outside and not source.is_outside:
                self._backup.before_writing(source.path)
            elif not source.is_outside:
                self._backup.before_moving(source.path, target.path)
                for path in (*tree_at(source.path), target.path):
                    self.reads.note_made(path)

    def _before_making(self, path: str) -> None:
        self._backup.before_naming(path)
        self.reads.note_made(path)

    def _note_read(self, node: Node) -> None:
        if not node.is_outside:
            self.reads.note(self._backup.origin_of(node.source, node.inode), node.kind)
