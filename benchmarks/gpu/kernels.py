"""Ports kernels to CUDA, runs them on this machine's GPU, and prints their times beside the prediction, as CSV.

    python benchmarks/gpu/kernels.py WORK_FOLDER DEVICE [KERNEL ...]

DEVICE is offlens's name for the GPU. It needs nvcc and ncu. Ports that WORK_FOLDER already holds are not built again.
The cases are in `cases.csv`. Times and bytes are sums over all launches of a run. A time is the device's, without the
gaps between launches, and caches stay as the launch before left them.
"""

import argparse
import csv
import json
import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offlens.collect.kernels.nvidia import CSV_OPTIONS
from offlens.model.limiters import Limiter

HERE = Path(__file__).parent
SOURCES = {"kernels": HERE.parent / "accuracy/kernels.c", "varied": HERE / "varied.c"}
REPEATS = 3
HEADING = "source,kernel,sizes,launches,bounded_by,predicted_s,measured_s,predicted_dram_bytes,measured_dram_bytes"
_OFFLENS = (sys.executable, "-m", "offlens", "--quiet")
_TAXES = (Limiter.DATA_TRANSFER, Limiter.LAUNCH_TAX)
_NANOSECONDS, _DRAM_BYTES = "gpu__time_duration.sum", "dram__bytes.sum"


class Failure(Exception):
    """A step failed for one kernel. The others go on."""


@dataclass(frozen=True)
class Case:
    source: str
    kernel: str
    sizes: str

    @property
    def name(self) -> str:
        return "-".join((self.kernel, *self.sizes.split()))

    @property
    def arguments(self) -> list[str]:
        return [self.kernel, str(REPEATS), *self.sizes.split()]


def _output(folder: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"`{' '.join(command)}` failed: {(done.stderr or done.stdout)[-1000:]}")
    return done.stdout


def _offlens(folder: Path, *arguments: str) -> Any:
    return json.loads(_output(folder, *_OFFLENS, "--format=json", *arguments))


def build_port(case: Case, folder: Path, device: str) -> None:
    """Leaves what the port says of itself, and the original's output, in `port.json`."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source = Path(shutil.copy(SOURCES[case.source], folder))
    lines = source.read_text().split("\n")
    _output(folder, "gcc", "-O2", "-g", source.name, "-o", "serial", "-lm")
    _output(folder, *_OFFLENS, "--collect=offload", f"--config={device}", "--", "./serial", *case.arguments)
    report = _offlens(folder, "--report=projection")
    loops = [
        loop
        for loop in report["loops"]
        if loop["file"].endswith(source.name) and "// kernel" in lines[loop["line"] - 1]
    ]
    select = ",".join(f"{source.name}:{loop['line']}" for loop in loops if loop["calls"])
    options = ["--rewrite=cuda", "--memory=copies", f"--select={select}", "--in-place"]
    port = _offlens(folder, *options)
    _output(folder, "sh", "-c", f"PORT_FLAGS=-arch=native {port['build']['command']}")
    port["output"] = _output(folder, "./serial", *case.arguments)
    (folder / "port.json").write_text(json.dumps(port))


def measure(case: Case, folder: Path) -> str:
    port = json.loads((folder / "port.json").read_text())
    ncu = ["ncu", *CSV_OPTIONS, "--clock-control=none", "--cache-control=none", "--log-file=ncu.csv"]
    output = _output(folder, *ncu, f"--metrics={_NANOSECONDS},{_DRAM_BYTES}", port["build"]["program"], *case.arguments)
    if output != port["output"] and not math.isclose(float(output), float(port["output"]), rel_tol=1e-4):
        raise Failure(f"The port prints {output.strip()}, and the original {port['output'].strip()}.")
    table = [line for line in (folder / "ncu.csv").read_text().split("\n") if line.startswith('"')]
    launches = list(csv.DictReader(table))[1:]  # the first row has the units
    if not launches:
        raise Failure("The port launched no kernel.")
    estimates = [entry["estimate"] for entry in port["estimates"]]
    longest = max(estimates, key=lambda estimate: estimate["kernel_time_s"])
    levels = [level for estimate in estimates for level in estimate["memory_levels"]]
    figures = (
        sum(estimate["kernel_time_s"] + estimate["launch_tax_s"] for estimate in estimates),
        _total(launches, _NANOSECONDS) / 1e9,
        sum(level["traffic_bytes"] for level in levels if level["name"] == "DRAM"),
        _total(launches, _DRAM_BYTES),
    )
    limiters_s = {name: time_s for name, time_s in longest["limiters_s"].items() if name not in _TAXES}
    texts = (case.source, case.kernel, case.sizes, str(len(launches)), max(limiters_s, key=limiters_s.__getitem__))
    return ",".join((*texts, *(f"{figure:.4g}" for figure in figures)))


def _total(launches: list[dict[str, str]], metric: str) -> float:
    return sum(float(launch[metric].replace(",", "")) for launch in launches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("device")
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--build-only", action="store_true", help="stop before the GPU is needed")
    options = parser.parse_args()
    with (HERE / "cases.csv").open(newline="") as file:
        cases = [Case(**row) for row in csv.DictReader(file) if row["kernel"] in options.kernels or not options.kernels]
    folders = {case: options.work / case.name for case in cases}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        missing = [case for case in cases if not (folders[case] / "port.json").exists()]
        builds = {case: pool.submit(build_port, case, folders[case], options.device) for case in missing}
    print(HEADING)
    for case in cases:
        try:
            if case in builds:
                builds[case].result()
            if not options.build_only:
                print(measure(case, folders[case]), flush=True)
        except Failure as failure:
            print(f"{case.name}: {failure}", file=sys.stderr)


if __name__ == "__main__":
    main()
