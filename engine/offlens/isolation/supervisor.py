"""The thread that answers the calls of one command and of all that it starts."""

import contextlib
import errno
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import Protocol

from offlens.isolation import seccomp
from offlens.isolation.calls import Action, Call, filter_for
from offlens.isolation.reads import Reads

# Only a process under supervision finds it. `runtime/common/support.c` stops one that was started elsewhere.
PROOF = "/proc/offlens-supervises-this"
_PATIENCE_S = 3  # for processes that outlive the command
_POLL_MS = 10


class CannotIsolate(Exception):
    """Its message says why a run cannot be isolated, as in "it used chroot"."""


class Handler(Protocol):
    actions: frozenset[Action]
    reads: Reads

    def answer(self, call: Call, path: str) -> None:
        """An OSError is what the call fails with."""

    def give_up(self, call: Call, fault: str) -> None:
        """Answers a call that cannot be followed."""


class Supervisor:
    def __init__(self, handler: Handler, lasts: bool) -> None:
        """Processes that outlive a run that `lasts` go on with the real files. Others lose all access to files."""
        self.fault = ""  # the first thing that could not be isolated
        self.holds_s: list[tuple[float, float]] = []  # from when until when each call waited here, by `time.monotonic`
        self.lasts, self._handler = lasts, handler
        self._terminal = os.fstat(0).st_rdev if os.isatty(0) else None
        self._program = filter_for(handler.actions | {Action.READ_INPUT} if self._terminal else handler.actions)
        self._here, self._there = socket.socketpair()
        self._threads: set[int] = set()
        self._deadline_s: float | None = None

    def enter(self) -> None:
        """For the child to call, between `fork` and `exec`."""
        if not self.lasts:  # the kernel would write a core file among the real ones
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        socket.send_fds(self._there, [b"!"], [seccomp.install(self._program)])

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Answers calls for the time of the block, in which the command is started and waited for."""
        thread = threading.Thread(target=self._serve, daemon=True)
        with seccomp.adopting_orphans(), self._here:
            thread.start()
            patience_s = 0
            try:
                yield
                patience_s = _PATIENCE_S
            finally:
                self._there.close()
                self._deadline_s = time.monotonic() + patience_s
                thread.join()

    def _serve(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # one would cut an answer in two
        descriptors = socket.recv_fds(self._here, 1, 1)[1]
        if not descriptors:
            return
        listener, poller = descriptors[0], select.poll()
        os.set_inheritable(listener, False)
        seccomp.wake_quickly(listener)
        poller.register(listener, select.POLLIN)
        try:
            while self._deadline_s is None or time.monotonic() < self._deadline_s:
                events = poller.poll(_POLL_MS)
                if events and events[0][1] & select.POLLIN:
                    self._receive(listener)
                elif events:
                    return
                elif self._deadline_s is not None:
                    self._reap()
            if self.lasts and not any(event & select.POLLHUP for _, event in poller.poll(0)):
                _leave_running(listener)
        finally:
            os.close(listener)

    def _receive(self, listener: int) -> None:
        try:
            call = Call(seccomp.Notification(listener))
        except FileNotFoundError:
            return
        received_s = time.monotonic()
        self._threads.add(call.thread)
        try:
            self._answer(call)
        except OSError as error:
            call.notification.fail(error.errno or errno.EIO)
        except seccomp.Unreadable:
            self._give_up(call, "one of its processes does not let offlens read the names of its files")
        except CannotIsolate as fault:
            self._give_up(call, str(fault))
        except Exception as error:
            self._give_up(call, f"offlens failed on its call of {call.signature.name}, with {error!r}")
        self.holds_s.append((received_s, time.monotonic()))

    def _answer(self, call: Call) -> None:
        if call.action is Action.UNSUPPORTED:
            raise CannotIsolate(f"it used {call.signature.name}")
        if call.action is Action.READ_INPUT:
            with contextlib.suppress(OSError):
                if os.stat(call.origin()).st_rdev == self._terminal:
                    self._handler.reads.are_known = False
            call.notification.proceed()
        elif (path := call.text("path")) == PROOF:
            call.notification.succeed()
        else:
            self._handler.answer(call, path)

    def _give_up(self, call: Call, fault: str) -> None:
        self.fault = self.fault or fault
        if not self.lasts:  # it would go on with files that are not as it expects
            with contextlib.suppress(ProcessLookupError):
                os.kill(call.thread, signal.SIGKILL)
        self._handler.give_up(call, fault)

    def _reap(self) -> None:
        """Waits for orphans that have ended, which count as under the filter until then."""
        for thread in self._threads:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(thread, os.WNOHANG)


def _leave_running(listener: int) -> None:
    """Hands the calls of what is still running to a process that ends with the last of them."""
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-I", seccomp.__file__, str(listener)]
    subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", pass_fds=[listener], start_new_session=True
    )
