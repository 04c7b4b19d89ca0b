"""Prints each analysis's wall time over the program's own, with a warm cache, beside Cachegrind's.

    python benchmarks/overhead.py [--repeats N] [--only survey,low] 'PROGRAM ARGUMENTS' 'PROGRAM ARGUMENTS' ...

The programs are ones that you have already built with -O2 -g. Each is analysed once to fill its cache. Then the program
alone and the analyses run in turn, and a figure is the ratio of their medians. Memory is the peak of the whole process
tree at medium accuracy, which is summed every 50 ms.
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
    "low": ["--collect=offload", "--accuracy=low"],
    "medium": ["--collect=offload", "--accuracy=medium"],
    "default": ["--collect=offload"],
    "high": ["--collect=offload", "--accuracy=high"],
}
SURVEYS = 3  # to each of the others, since their margin is the smallest
CACHEGRIND = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", f"--cachegrind-out-file={os.devnull}"]


@dataclass(frozen=True)
class Cost:
    time_s: float
    peak_bytes: int


def resident_bytes(root: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return sum(process.memory_info().rss for process in (root, *root.children(recursive=True)))
    return 0


def measure(command: list[str], watches_memory: bool = False) -> Cost:
    sums, ended = [0], threading.Event()

    def watch(root: psutil.Process) -> None:
        while watches_memory and not ended.wait(0.05):
            sums.append(resident_bytes(root))

    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        threading.Thread(target=watch, args=(psutil.Process(process.pid),)).start()
        status = process.wait()
        time_s = time.perf_counter() - started
        ended.set()
        if status:
            errors.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{errors.read().decode(errors='replace')[-2000:]}")
    return Cost(time_s, max(sums))


def compare(text: str, labels: list[str], repeats: int, folder: str) -> list[float]:
    program, analyses = shlex.split(text), [label for label in labels if label in ANALYSES]

    def analyse(label: str) -> Cost:
        """Without earlier results, whose verdicts would spare it a dependencies run."""
        Path(folder, "results.json").unlink(missing_ok=True)
        command = [OFFLENS, "--quiet", f"--project-dir={folder}", *ANALYSES[label], "--", *program]
        return measure(command, watches_memory=label == "medium")

    analyse(analyses[-1])
    own, costs = [], {label: [] for label in analyses}
    more_surveys = ["survey"] * (SURVEYS - 1) if "survey" in analyses else []
    for label in [*more_surveys, *analyses] * repeats:
        own.append(measure(program, watches_memory=not own))
        costs[label].append(analyse(label))
    own_s = statistics.median(cost.time_s for cost in own)
    ratios = [statistics.median(cost.time_s for cost in runs) / own_s for runs in costs.values()]
    ratios += [measure([*CACHEGRIND, *program]).time_s / own_s] if "cachegrind" in labels else []
    cells = [f"{ratio:.2f}×" for ratio in ratios]
    if "medium" in costs:
        cells.append(f"{max(cost.peak_bytes for cost in costs['medium']) / 1e6:.0f} / {own[0].peak_bytes / 1e6:.0f}")
    print(f"| {text} | {own_s:.1f} s | {' | '.join(cells)} |", flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=1, metavar="N")
    parser.add_argument("--only", default=",".join([*ANALYSES, "cachegrind"]), metavar="LIST")
    parser.add_argument("programs", nargs="+")
    options = parser.parse_args()
    labels = [label for label in (*ANALYSES, "cachegrind") if label in options.only.split(",")]
    if "cachegrind" in labels and not shutil.which(CACHEGRIND[0]):
        parser.error("install valgrind, or leave cachegrind out with --only")
    heads = ["Program", "Alone", *map(str.capitalize, labels)]
    if "medium" in labels:
        heads.append("MB at medium / alone")
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    rows = []
    for text in options.programs:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(text, labels, options.repeats, folder))
    means = (f"{statistics.geometric_mean(column):.2f}×" for column in zip(*rows, strict=True))
    print(f"| Geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
