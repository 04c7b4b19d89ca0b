"""Compares the figure for all cores with real OpenMP runs of ten loops. It needs an idle machine.

python benchmarks/all_cores.py

The figure comes from an analysis of the serial build. A measured speedup is from the best of five runs of each build.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

_SOURCE = Path(__file__).with_suffix(".c")
_RUNS = 5


def _output(folder: str, *command: str | Path) -> str:
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def _best_times_s(folder: str, program: str) -> dict[str, float]:
    runs = [dict(map(str.split, _output(folder, program).splitlines())) for _ in range(_RUNS)]
    return {name: min(float(run[name]) for run in runs) for name in runs[0]}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _output(folder, "gcc", "-O2", "-g", _SOURCE, "-lm", "-o", "serial")
        _output(folder, "gcc", "-O2", "-fopenmp", _SOURCE, "-lm", "-o", "threads")
        serial_s, threads_s = _best_times_s(folder, "./serial"), _best_times_s(folder, "./threads")
        offlens = (sys.executable, "-m", "offlens", "--quiet")
        _output(folder, *offlens, "--collect=offload", "--accuracy=medium", "--", "./serial")
        report = json.loads(_output(folder, *offlens, "--report=projection", "--format=json"))
    print("| Loop | Predicted | Measured | Error of the time |\n|---|---|---|---|")
    for name, time_s in serial_s.items():
        loop = min((loop for loop in report["loops"] if loop["function"] == name), key=lambda loop: loop["line"])
        predicted, measured = loop["estimate"]["all_cores_speedup"], time_s / threads_s[name]
        print(f"| {name} | {predicted:.2f}× | {measured:.2f}× | {measured / predicted - 1:+.0%} |")


if __name__ == "__main__":
    main()
