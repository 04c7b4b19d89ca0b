"""Ports analysed programs to CUDA, verifies them on this machine's GPU, and prints their times beside the promise.

    python benchmarks/gpu/applications.py WORK_FOLDER FOLDER ... [--memory=shared|copies]

Each FOLDER holds a program, its sources and `.offlens`, analysed on this machine for its GPU. No file of it changes.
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
from pathlib import Path

HEADING = """\
| Program | Memory | Loops ported | Verified | Original | Promised | Port |
|---|---|---|---|---|---|---|"""
_LONGEST_S = 60


class Failure(Exception):
    """A step failed for one program. The others go on."""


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


def port_copy(folder: Path, copy: Path, options: list[str]) -> None:
    """Leaves the built port in the copy, and what it says of itself in `port.json`. Keeps one that is there."""
    if (copy / "port.json").exists():
        return
    rewrite = ["--rewrite=cuda", *options]
    port = json.loads(_offlens(folder, *rewrite, "--verify", "--format=json"))
    port["command"] = json.loads(_offlens(folder, "--report=projection", "--format=json"))["program"]["command"]
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns(".offlens"))
    for done in (
        _run(copy, "patch", "-p1", given=_offlens(folder, *rewrite)),
        _run(copy, "sh", "-c", port["build"]["command"]),
    ):
        if done.returncode:
            raise Failure((done.stdout + done.stderr)[-3000:])
    (copy / "port.json").write_text(json.dumps(port))


def _median_s(folder: Path, command: list[str]) -> float:
    times_s = []
    for _ in range(3):
        start_s = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True, timeout=_LONGEST_S)
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def row(copy: Path) -> str:
    port = json.loads((copy / "port.json").read_text())
    promise = port["promise"]
    for problem in port["verification"]["problems"]:
        print(f"{copy.name}: {problem}", file=sys.stderr)
    cells = (
        copy.name,
        promise["memory"],
        f"{len(port['loops'])} of {len(port['loops']) + len(port['left_out'])}",
        "No" if port["verification"]["problems"] else "Yes",
        f"{promise['measured_time_s']:.2f} s",
        f"{promise['estimated_time_s']:.2f} s",
        f"{_median_s(copy, [port['build']['program'], *port['command'][1:]]):.2f} s",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--memory", choices=["shared", "copies"])
    parser.add_argument("--build-only", action="store_true", help="verify and build, and time nothing")
    options = parser.parse_args()
    memory = [f"--memory={options.memory}"] if options.memory else []
    copies = {folder: options.work / folder.resolve().name for folder in options.folders}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = {folder: pool.submit(port_copy, folder, copy, memory) for folder, copy in copies.items()}
    print(HEADING)
    for folder, build in builds.items():
        try:
            build.result()
            if not options.build_only:
                print(row(copies[folder]), flush=True)
        except (Failure, subprocess.SubprocessError) as failure:
            print(f"{folder}: {failure}", file=sys.stderr)


if __name__ == "__main__":
    main()
