"""Runs the command line in a process group of its own, which can be killed whole."""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offlens.progress import ERROR_PREFIX, STEP_PREFIX, WARNING_PREFIX

_LONGEST_ERROR = 30  # lines


@dataclass
class Outcome:
    cancelled: bool = False
    error: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Job:
    def __init__(self, arguments: Sequence[str], folder: Path) -> None:
        self._arguments, self._folder = arguments, folder
        self._process: asyncio.subprocess.Process | None = None
        self._outcome = Outcome()

    def cancel(self) -> None:
        self._outcome.cancelled = True
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def run(self, on_step: Callable[[str], None]) -> Outcome:
        outcome = self._outcome
        self._process = process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "offlens", *self._arguments),  # -P: import nothing from the workspace
            cwd=self._folder,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        if outcome.cancelled:
            self.cancel()
        assert process.stderr
        while not process.stderr.at_eof():
            with contextlib.suppress(ValueError):  # the program wrote an endless line, which is dropped
                self._read((await process.stderr.readline()).decode(errors="replace").rstrip(), on_step)
        if await process.wait() == 0 or outcome.cancelled:
            outcome.error.clear()
        elif not outcome.error:
            outcome.error.append(f"offlens ended with status {process.returncode}. Run it in a terminal to see why.")
        self._process = None
        return outcome

    def _read(self, line: str, on_step: Callable[[str], None]) -> None:
        outcome = self._outcome
        if ERROR_PREFIX in line:
            outcome.error = [line.partition(ERROR_PREFIX)[2]]
        elif outcome.error:
            outcome.error += [line] * (bool(line) and len(outcome.error) < _LONGEST_ERROR)
        elif line.startswith(WARNING_PREFIX):
            outcome.warnings.append(line.removeprefix(WARNING_PREFIX))
        elif line.startswith(STEP_PREFIX):
            on_step(line.removeprefix(STEP_PREFIX))
