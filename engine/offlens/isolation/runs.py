"""The files that a run works on: the real ones, the real ones under watch, or a view of them."""

import contextlib
import fcntl
import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from offlens.isolation.answering import Answerer
from offlens.isolation.backup import Backup
from offlens.isolation.inputs import InputFile
from offlens.isolation.reads import Reads
from offlens.isolation.restoring import restore
from offlens.isolation.stand_ins import StandIns
from offlens.isolation.start import START, Start
from offlens.isolation.states import Inode, inode_of, status_of
from offlens.isolation.supervisor import CannotIsolate, Supervisor
from offlens.isolation.tree import Tree
from offlens.isolation.view import View
from offlens.isolation.watching import Watcher

_ASIDE = "run-aside"
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class Files:
    """The real files, without isolation."""

    holds_s: Sequence[tuple[float, float]] = ()  # in which the latest command waited for offlens, by `time.monotonic`

    @contextlib.contextmanager
    def supervising(self) -> Iterator[Callable[[], None]]:
        """One command is started and waited for inside. It calls what is yielded, between `fork` and `exec`."""
        yield lambda: None

    def reopened(self, descriptor: int) -> int:
        """Returns a new descriptor for the run, in the place of an open file that offlens was given."""
        return os.dup(descriptor)

    def inputs(self) -> tuple[InputFile, ...] | None:
        """Returns what the run read, once it is over, or None if that is not known."""
        return None


class WatchedFiles(Files):
    """The real files. What the run overwrites is kept."""

    def __init__(self, tree: Tree, backup: Backup) -> None:
        self._tree, self._start, self._reads = tree, backup.start, Reads()
        self._watcher = Watcher(tree, backup, self._reads)

    @contextlib.contextmanager
    def supervising(self) -> Iterator[Callable[[], None]]:
        supervisor = Supervisor(self._watcher, lasts=True)
        self.holds_s = supervisor.holds_s
        with supervisor.serving():
            yield supervisor.enter

    def reopened(self, descriptor: int) -> int:
        place = self._tree.opened(f"/proc/self/fd/{descriptor}")
        if not place.is_outside:
            self._watcher.before_opening(place, fcntl.fcntl(descriptor, fcntl.F_GETFL))
        return os.dup(descriptor)

    def inputs(self) -> tuple[InputFile, ...] | None:
        return self._reads.inputs(self._start, lambda path: not os.path.lexists(path))


class ViewedFiles(Files):
    """The files as the survey found them. What the run writes goes with it."""

    def __init__(self, view: View) -> None:
        self.view, self._reads, self._stand_ins = view, Reads(), StandIns()
        self._answerer = Answerer(view, self._stand_ins, self._reads)

    @contextlib.contextmanager
    def supervising(self) -> Iterator[Callable[[], None]]:
        supervisor = Supervisor(self._answerer, lasts=False)
        self.holds_s = supervisor.holds_s
        try:
            with supervisor.serving():
                yield supervisor.enter
        finally:
            self._stand_ins.remove()
        if supervisor.fault:
            raise CannotIsolate(supervisor.fault)

    def reopened(self, descriptor: int) -> int:
        link = f"/proc/self/fd/{descriptor}"
        place = self.view.opened(link)
        if place.is_outside:
            return os.dup(descriptor)
        if self.view.node_at(path := os.readlink(link)):  # as the survey found it
            place = self.view.at(path)
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        return os.open(self._answerer.file_to_open(place, flags), flags)

    def inputs(self) -> tuple[InputFile, ...] | None:
        return self._reads.inputs(self.view.start, lambda path: self.view.node_at(path) is None)


def kept_start(cache: Path, command: str) -> Start:
    """Returns what the last survey overwrote, if it ran this command and the user has changed none of that since.

    Otherwise the start is empty: runs begin with the files as they are.
    """
    start = Start.load(str(cache / START))
    if start.command != command or start.is_changed_by_user():
        return Start(start.folder, command)
    if start.fault:
        raise CannotIsolate(
            f"in the survey {start.fault}. After `offlens --clear-cache`, runs start from the files as they are now"
        )
    return start


@contextlib.contextmanager
def watched(start: Start, own_folders: Iterable[Path]) -> Iterator[WatchedFiles]:
    """Rolls the real files back to the start, for a run whose writes last and make the next start.

    What the last survey left waits aside meanwhile, and returns to each path that this one does not change.
    """
    aside = Backup(_empty_start(os.path.join(os.path.dirname(start.folder), _ASIDE), ""))
    backup = None
    with _ending_in_order():
        try:
            try:
                restore(start, start.names, aside)
            finally:
                aside.finish()
                backup = Backup(_empty_start(start.folder, start.command))
            yield WatchedFiles(Tree(own_folders, _streams()), backup)
        finally:
            if backup:
                restore(aside.start, [path for path in aside.start.names if not backup.has_changed(path)], backup)
                shutil.rmtree(aside.start.folder)
                backup.finish()
                backup.start.save()


@contextlib.contextmanager
def sparing(start: Start, cache: Path) -> Iterator[WatchedFiles]:
    """Yields the real files for a command between two runs, and undoes what it does to those of the start."""
    with _ending_in_order(), tempfile.TemporaryDirectory(dir=cache, prefix="run-") as scratch:
        backup = Backup(_empty_start(os.path.join(scratch, "before"), ""))
        try:
            yield WatchedFiles(Tree([cache], _streams()), backup)
        finally:
            backup.finish()
            discarded = Backup(_empty_start(os.path.join(scratch, "after"), ""))
            restore(backup.start, backup.start.names.keys() & start.names.keys(), discarded)


@contextlib.contextmanager
def viewed(start: Start, cache: Path, own_folders: Iterable[Path]) -> Iterator[ViewedFiles]:
    with _ending_in_order(), tempfile.TemporaryDirectory(dir=cache, prefix="run-") as scratch:
        shared_memory = f"/dev/shm/.offlens-{os.path.basename(scratch)}"
        view = View(start, os.path.realpath(scratch), shared_memory, (*own_folders, Path(shared_memory)), _streams())
        try:
            yield ViewedFiles(view)
        finally:
            shutil.rmtree(shared_memory, ignore_errors=True)


def _empty_start(folder: str, command: str) -> Start:
    if status_of(folder):
        shutil.rmtree(folder)
    os.mkdir(folder, stat.S_IRWXU)
    return Start(folder, command)


def _streams() -> list[Inode]:
    return [inode_of(os.fstat(descriptor)) for descriptor in (1, 2)]


class _Ended(BaseException):
    """Carries the number of a signal."""


@contextlib.contextmanager
def _ending_in_order() -> Iterator[None]:
    """A signal that would end offlens at once, as an editor's cancel does, ends it after the files are in order."""

    def end(number: int, _: object) -> None:
        for caught in numbers:
            signal.signal(caught, signal.SIG_IGN)
        raise _Ended(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, end)
    try:
        yield
    except _Ended as ended:
        signal.signal(ended.args[0], signal.SIG_DFL)
        signal.raise_signal(ended.args[0])
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
