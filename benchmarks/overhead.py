"""Prints each analysis's wall time over the program's own, with a cold and with a warm cache.

    python benchmarks/overhead.py [--hottest N] -- PROGRAM [ARGUMENTS]

The program is one that you have already built with -O2 -g. Cold is a new project directory. The
program's own time and each warm figure are the median of three runs, taken in turn.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

OFFLENS = [sys.executable, "-m", "offlens", "--quiet"]
ANALYSES = {
    "survey": ["--collect=survey"],
    "tripcounts": ["--collect=tripcounts"],
    "medium": ["--collect=offload", "--accuracy=medium"],
    "high": ["--collect=offload", "--accuracy=high"],
}


def measure(command: list[str]) -> tuple[float, int]:
    """Wall time, and the peak memory of the largest process."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{command[0]} failed:\n{errors.read().decode(errors='replace')[-2000:]}")
        return time.perf_counter() - started, usage.ru_maxrss * 1024


def compare(label: str, options: list[str], program: list[str], project: str) -> None:
    command = [*OFFLENS, f"--project-dir={project}", *options, "--", *program]
    cold_s, _ = measure(command)
    own, warm = zip(*((measure(program), measure(command)) for _ in range(3)), strict=True)
    own_s, warm_s = (statistics.median(time_s for time_s, _ in runs) for runs in (own, warm))
    memory = f"{max(peak for _, peak in warm) / 1e6:.0f} MB / {max(peak for _, peak in own) / 1e6:.0f} MB"
    print(f"| {label} | {own_s:.2f} s | {cold_s / own_s:.2f}× | {warm_s / own_s:.2f}× | {memory} |", flush=True)


def hottest(project: str, program: list[str], count: int) -> str:
    """The loops with the most time in them, inner loops and callees included."""
    measure([*OFFLENS, f"--project-dir={project}", "--collect=offload", "--", *program])
    report = subprocess.check_output([*OFFLENS, f"--project-dir={project}", "--report=survey", "--format=json"])
    loops = sorted(json.loads(report)["loops"], key=lambda loop: -(loop["total_time_s"] or 0))
    return ",".join(str(loop["id"]) for loop in loops[:count])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hottest", type=int, metavar="N", help="also time a dependencies run on the N hottest loops")
    parser.add_argument("--only", action="store_true", help="time nothing but that run")
    parser.add_argument("program", nargs="+")
    options = parser.parse_args()
    print("| Analysis | Program alone | Cold | Warm | Peak memory, warm / alone |\n|---|---|---|---|---|")
    for label, arguments in () if options.only else ANALYSES.items():
        with tempfile.TemporaryDirectory() as project:
            compare(label, arguments, options.program, project)
    if options.hottest:
        with tempfile.TemporaryDirectory() as project:
            marked = f"--mark-up-list={hottest(project, options.program, options.hottest)}"
            compare(
                f"dependencies of {options.hottest} loops", ["--collect=dependencies", marked], options.program, project
            )


if __name__ == "__main__":
    main()
