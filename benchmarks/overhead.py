"""Prints each analysis's wall time over the program's own, with a warm cache, beside Cachegrind's.

    python benchmarks/overhead.py [--repeats N] [--only survey,low] 'PROGRAM ARGUMENTS' 'PROGRAM ARGUMENTS' ...

The programs are ones that you have already built with -O2 -g. Each is analysed once to fill its cache. Then the program
alone and each analysis run in turn, and a figure is the ratio of their medians. Memory is the peak of the whole process
tree at medium accuracy, which is summed every 20 ms.
"""

import argparse
import contextlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

OFFLENS = str(Path(sys.executable).with_name("offlens"))
ANALYSES = {
    "survey": ["--collect=survey"],
    **{level: ["--collect=offload", f"--accuracy={level}"] for level in ("low", "medium", "high")},
}
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", f"--cachegrind-out-file={os.devnull}"]


@dataclass(frozen=True)
class Cost:
    time_s: float
    peak_bytes: int


def resident_bytes(root: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return sum(each.memory_info().rss for each in (root, *root.children(recursive=True)))
    return 0


def measure(command: list[str], watches_memory: bool = False) -> Cost:
    sums, ended = [0], threading.Event()

    def watch(root: psutil.Process) -> None:
        while watches_memory and not ended.wait(0.02):
            sums.append(resident_bytes(root))

    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        threading.Thread(target=watch, args=(process,)).start()
        _, status, usage = os.wait4(process.pid, 0)
        time_s = time.perf_counter() - started
        ended.set()
        if status:
            errors.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{errors.read().decode(errors='replace')[-2000:]}")
    return Cost(time_s, max(*sums, usage.ru_maxrss * 1024))


def compare(text: str, labels: list[str], repeats: int, folder: str) -> list[float]:
    """Each analysis has a project of its own, so that none finds the results of another."""
    program = shlex.split(text)
    commands = {
        label: [OFFLENS, "--quiet", f"--project-dir={folder}/{label}", *ANALYSES[label], "--", *program]
        for label in labels
        if label in ANALYSES
    }
    peaks = {label: measure(command).peak_bytes for label, command in commands.items()}
    rounds = [[measure(command) for command in (program, *commands.values())] for _ in range(repeats)]
    own_s, *times_s = (statistics.median(cost.time_s for cost in costs) for costs in zip(*rounds, strict=True))
    times_s += [measure([*CACHEGRIND, *program]).time_s] if "cachegrind" in labels else []
    cells = [f"{time_s / own_s:.2f}×" for time_s in times_s]
    if "medium" in peaks:
        peak_bytes = measure(commands["medium"], watches_memory=True).peak_bytes
        cells.append(f"{peak_bytes / 1e6:.0f} / {measure(program, watches_memory=True).peak_bytes / 1e6:.0f}")
    print(f"| {text} | {own_s:.1f} s | {' | '.join(cells)} |", flush=True)
    return [time_s / own_s for time_s in times_s]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, metavar="N")
    parser.add_argument("--only", default=",".join([*ANALYSES, "cachegrind"]), metavar="LIST")
    parser.add_argument("programs", nargs="+")
    options = parser.parse_args()
    labels = [label for label in (*ANALYSES, "cachegrind") if label in options.only.split(",")]
    if "cachegrind" in labels and not shutil.which(CACHEGRIND[0]):
        parser.error("install valgrind, or leave cachegrind out with --only")
    heads = ["Program", "Alone", *map(str.capitalize, labels), *["MB at medium / alone"] * ("medium" in labels)]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    rows = []
    for text in options.programs:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(text, labels, options.repeats, folder))
    means = (f"{statistics.geometric_mean(column):.2f}×" for column in zip(*rows, strict=True))
    print(f"| Geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
