"""Ports analysed programs to CUDA, verifies them on this machine's GPU, and prints their times beside the promise.

    python benchmarks/gpu/applications.py WORK_FOLDER FOLDER ... [--memory=shared|copies]

Each FOLDER holds a program, its sources and `.offlens`, analysed on this machine for its GPU. None of its files changes.
The original's time is the survey's. The port's is the median of three whole runs, each with the start of the GPU.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HEADING = """\
| Program | Memory | Loops ported | Verified | Original | Promised | Port |
|---|---|---|---|---|---|---|"""
_LONGEST_S = 60


class Failure(Exception):
    """A step failed for one program. The others go on."""


@dataclass(frozen=True)
class Ported:
    folder: Path  # a copy, with the original program and the port's
    command: list[str]  # of the original
    port: Any  # as --rewrite prints it in JSON


def _run(folder: Path, *command: str, given: str = "") -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"PORT_FLAGS": "-arch=native"}
    return subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True, text=True)


def _offlens(folder: Path, *arguments: str) -> str:
    """A port that fails its verification is printed too."""
    done = _run(folder, sys.executable, "-m", "offlens", "--quiet", *arguments)
    if "--verify" in arguments and "could not be compared" in done.stderr:
        print(f"{folder}: {done.stderr[done.stderr.index('could not be compared') :][:3000]}", file=sys.stderr)
    if not done.stdout:
        raise Failure(done.stderr[-3000:])
    return done.stdout


def port_copy(folder: Path, copy: Path, options: list[str]) -> Ported:
    rewrite = ["--rewrite=cuda", *options]
    command = json.loads(_offlens(folder, "--report=projection", "--format=json"))["program"]["command"]
    port = json.loads(_offlens(folder, *rewrite, "--verify", "--format=json"))
    shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns(".offlens"))
    for done in (
        _run(copy, "patch", "-p1", given=_offlens(folder, *rewrite)),
        _run(copy, "sh", "-c", port["build"]["command"]),
    ):
        if done.returncode:
            raise Failure((done.stdout + done.stderr)[-3000:])
    (copy / "port.json").write_text(json.dumps(port))
    return Ported(copy, command, port)


def _median_s(folder: Path, command: list[str]) -> float:
    times_s = []
    for _ in range(3):
        start_s = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True, timeout=_LONGEST_S)
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def row(ported: Ported) -> str:
    port, promise = ported.port, ported.port["promise"]
    for problem in port["verification"]["problems"]:
        print(f"{ported.folder.name}: {problem}", file=sys.stderr)
    cells = (
        ported.folder.name,
        promise["memory"],
        f"{len(port['loops'])} of {len(port['loops']) + len(port['left_out'])}",
        "No" if port["verification"]["problems"] else "Yes",
        f"{promise['measured_time_s']:.2f} s",
        f"{promise['estimated_time_s']:.2f} s",
        f"{_median_s(ported.folder, [port['build']['program'], *ported.command[1:]]):.2f} s",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--memory", choices=["shared", "copies"])
    options = parser.parse_args()
    memory = [f"--memory={options.memory}"] if options.memory else []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        ports = {
            folder: pool.submit(port_copy, folder, options.work / folder.resolve().name, memory)
            for folder in options.folders
        }
    print(HEADING)
    for folder, port in ports.items():
        try:
            print(row(port.result()), flush=True)
        except (Failure, subprocess.SubprocessError) as failure:
            print(f"{folder}: {failure}", file=sys.stderr)


if __name__ == "__main__":
    main()
