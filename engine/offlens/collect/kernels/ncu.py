"""Runs a CUDA program under Nsight Compute's `ncu`, one for each rank."""

import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from offlens.build.flags import SOURCE_SUFFIXES
from offlens.collect.kernels.back_ends import Target
from offlens.collect.kernels.exports import Launch, read_export
from offlens.collect.kernels.nvidia import COUNTING_OPTIONS, CSV_OPTIONS, TIMING_OPTIONS, reaches_limit
from offlens.collect.kernels.opencl import NoKernels
from offlens.collect.kernels.vendors import import_kernels
from offlens.collect.launch import Launcher
from offlens.collect.run_kinds import RunKind
from offlens.common.progress import Progress
from offlens.measured.accelerator import KernelRun
from offlens_devices import Device

_NO_KERNELS = "No kernels were profiled"
_REMEDIES = {
    "ERR_NVGPUCTRPERM": "The driver lets only administrators read its counters. Run as root, or have it loaded with "
    "NVreg_RestrictProfilingToAdminUsers=0.",
    _NO_KERNELS: "Give the program an input on which it launches one.",
}


def profile_cuda(
    target: Target, launcher: Launcher, cache: Path, progress: Progress, baseline: Device | None
) -> KernelRun:
    """Reads the counters of the first launches of each kernel. If there may be more, a second run times them all."""
    request = launcher.request
    program = target.executable if request.command[0].endswith(SOURCE_SUFFIXES) else request.command[0]
    with tempfile.TemporaryDirectory(dir=cache, prefix="run-") as folder:
        progress.step("kernels: reading counters with ncu")
        logs = _run(launcher, program, COUNTING_OPTIONS, Path(folder, "counters"))
        if any(reaches_limit(_launches_in(log)) for log in logs):
            progress.step("kernels: timing every launch with ncu")
            logs += _run(launcher, program, TIMING_OPTIONS, Path(folder, "times"))
        return import_kernels(logs, baseline, (*request.launcher, *request.command))


def _run(launcher: Launcher, program: str, options: Sequence[str], folder: Path) -> list[Path]:
    """Returns the logs of the ranks that launched kernels. A script stands in for the program, inside its launcher."""
    folder.mkdir()
    ncu = shlex.join(("ncu", *CSV_OPTIONS, *options, "--target-processes=all"))
    log = f"$(mktemp {shlex.quote(str(folder / 'log.XXXXXXXX'))})"  # --log-file expands none of ncu's macros
    script = folder / "under-ncu"
    script.write_text(f'#!/bin/sh\nexec {ncu} --log-file="{log}" {shlex.quote(program)} "$@"\n')
    script.chmod(0o700)
    launcher.run(script, {}, RunKind.KERNEL_TIMING)
    texts = {path: path.read_text(errors="replace") for path in sorted(folder.glob("log.*"))}
    logs = [path for path, text in texts.items() if '"Kernel Name"' in text]
    others = [text for path, text in texts.items() if path not in logs]
    failures = [text for text in others if _NO_KERNELS not in text or "ERR_NVGPUCTRPERM" in text]
    if failures or not logs:
        of_ranks = f" in {len(others)} of its {len(texts)} processes" if logs else ""
        cause = _cause("".join((failures or others)[:1]))
        raise NoKernels(f"ncu measured no kernel of {os.path.basename(program)}{of_ranks}. {cause}")
    return logs


def _cause(log: str) -> str:
    """Returns what ncu complained of, and a remedy."""
    said = [line.split("== ", 1)[-1] for line in log.splitlines() if line.startswith(("==ERROR", "==WARN"))]
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if sign in log), "Check that it runs under ncu.")
    return " ".join((*said, remedy))


def _launches_in(log: Path) -> list[Launch]:
    """Returns the launches of all processes that one ncu followed."""
    _, found = read_export([log])
    return [launch for series in found for launch in series.launches]
