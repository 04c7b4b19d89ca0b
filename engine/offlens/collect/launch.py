"""Runs the user's program, or its twin, as the user would: same arguments, input, environment and folder."""

import contextlib
import errno
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from offlens.build.program import Request
from offlens.errors import InputError, OfflensError
from offlens.profile import Run

_CHUNK_BYTES = 1 << 16
_LAUNCHER_PATIENCE_S = 5


class StepFailed(OfflensError):
    """A command of `offlens.toml` failed."""


class Launcher:
    """Every run reads the same standard input: a file is rewound, and a pipe is recorded as it is read."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.stdout: BinaryIO | None = None  # where the program's go, if not to our own
        self.stderr: BinaryIO | None = None
        mode = os.fstat(0).st_mode
        self._offset = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None
        piped = stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
        self._recording = tempfile.TemporaryFile() if piped else None  # noqa: SIM115

    def run(self, executable: str | Path, variables: Mapping[str, str], what: str) -> Run:
        """The runtime removes `variables` before the program starts."""
        request = self.request
        run_step("reset-command", request.reset_command, request.directory)
        if self._offset is not None:
            os.lseek(0, self._offset, os.SEEK_SET)
        variables = {**request.environment, **variables, **({"OFFLENS_PAUSED": "1"} if request.start_paused else {})}
        command = request.command
        if request.launcher:  # which may neither pass variables on, nor be sampled itself
            assignments = (f"{name}={value}" for name, value in variables.items())
            command = (*request.launcher, "env", *assignments, str(executable), *command[1:])
            executable, variables = command[0], request.environment
        started = time.perf_counter()
        with self._start(command, executable, variables) as process:
            status = self._wait(process, what)
        elapsed_s = time.perf_counter() - started
        if (folder := variables.get("OFFLENS_CAPTURE")) and not shutil.disk_usage(folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), folder)
        if status < 0:
            raise OfflensError(_crash_message(command[0], -status, what))
        return Run((*request.launcher, *request.command), request.directory, elapsed_s, status)

    def _start(
        self, command: tuple[str, ...], executable: str | Path, variables: Mapping[str, str]
    ) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                command,
                executable=executable,
                cwd=self.request.directory,
                env={**os.environ, **variables},
                stdin=subprocess.PIPE if self._recording else None,
                stdout=self.stdout,
                stderr=self.stderr,
                bufsize=0,
                close_fds=False,  # those that we were given are the program's, such as MPICH's PMI_FD
            )
        except FileNotFoundError as error:
            raise InputError(f"There is no program {command[0]}. Check PATH, or the launcher setting.") from error

    def _wait(self, process: subprocess.Popen[bytes], what: str) -> int:
        ended, end = os.pipe()
        feeder = threading.Thread(target=self._feed, args=(process, ended))
        feeder.start()
        try:
            return process.wait(self.request.timeout_s)
        except subprocess.TimeoutExpired:
            raise OfflensError(
                f"{self.request.command[0]} was still running after {self.request.timeout_s:g} s of the {what}. "
                "Give it a smaller input, or raise timeout."
            ) from None
        finally:
            if process.poll() is None:
                _kill_tree(process.pid, bool(self.request.launcher))
            os.close(end)
            feeder.join()
            os.close(ended)

    def _feed(self, process: subprocess.Popen[bytes], ended: int) -> None:
        """Replays what earlier runs were given, then goes on with the pipe, which may never close."""
        if not self._recording or not process.stdin:
            return
        self._recording.seek(0)
        with contextlib.suppress(BrokenPipeError), process.stdin as pipe:
            while chunk := self._recording.read(_CHUNK_BYTES) or self._read_more(ended):
                while chunk:
                    chunk = chunk[pipe.write(chunk) :]

    def _read_more(self, ended: int) -> bytes:
        assert self._recording
        if ended in select.select([0, ended], [], [])[0]:
            return b""
        chunk = os.read(0, _CHUNK_BYTES)
        self._recording.write(chunk)
        return chunk


def run_step(
    setting: str, command: str | tuple[str, ...], directory: str, variables: Mapping[str, str] | None = None
) -> None:
    """Runs a command of `offlens.toml`. A string goes through the shell."""
    if command:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            env={**os.environ, **(variables or {})},
        )
        if done.returncode:
            raise StepFailed(
                f"The {setting} of offlens.toml exited with status {done.returncode}. Mend what it reports above."
            )


def _kill_tree(pid: int, asks_first: bool) -> None:
    """A launcher is asked first, since only it can end what runs on other nodes."""
    import psutil  # slow to load, and seldom needed

    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        tree = [*root.children(recursive=True), root]
        if asks_first:
            root.terminate()
            psutil.wait_procs([root], _LAUNCHER_PATIENCE_S)
        for process in tree:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def end_descendants() -> None:
    """After an interrupt, which may have come while a process was being started."""
    import psutil

    for child in psutil.Process().children():
        _kill_tree(child.pid, asks_first=False)


def _crash_message(program: str, number: int, what: str) -> str:
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    remedy = "Mend the crash, or give it an input on which it finishes."
    if what == "run of the port":
        remedy = "Nothing was changed."
    elif what not in ("survey", "timing run", "run of the original"):
        remedy = (
            "That run is of a copy built by clang. If your own build finishes, look for undefined behaviour "
            "with -fsanitize=address,undefined, or raise `ulimit -s`."
        )
    return f"{program} was killed by {name} ({signal.strsignal(number)}) during the {what}. {remedy}"
