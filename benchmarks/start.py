"""Prints how long a cold first analysis and `--help` take, against a compiler's and Python's own times.

python benchmarks/start.py

Cold is a new project directory and an empty user's cache, so the runtime is compiled too. Each figure is a median.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

OFFLENS = str(Path(sys.executable).with_name("offlens"))
SOURCE = Path(__file__).parents[1] / "examples" / "mandelbrot" / "mandelbrot.c"


def timed(*commands: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(SOURCE, folder)
        started, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": f"{folder}/cache"}
        for command in commands:
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True, input=b"")
        return time.perf_counter() - started


def compare(label: str, own: Callable[[], float], baseline: Callable[[], float], rounds: int) -> None:
    own_s, baseline_s = map(statistics.median, zip(*((own(), baseline()) for _ in range(rounds)), strict=True))
    print(f"| {label} | {own_s:.3f} s | {baseline_s:.3f} s | {own_s / baseline_s:.1f}× |", flush=True)


if __name__ == "__main__":
    print("| Command | Time | Baseline | Ratio |\n|---|---|---|---|")
    compare(
        "Cold analysis of Mandelbrot, against `g++ -O2` and a run",
        lambda: timed([OFFLENS, "--collect=offload", "--", SOURCE.name]),
        lambda: timed(["g++", "-O2", "-fpermissive", SOURCE.name], ["./a.out"]),
        5,
    )
    compare(
        "`--help`, against Python's start",
        lambda: timed([OFFLENS, "--help"]),
        lambda: timed([sys.executable, "-c", ""]),
        21,
    )
