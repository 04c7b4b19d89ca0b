"""Compares the model with published GPU kernel times.

    python benchmarks/accuracy/score.py WORK_FOLDER [--rows] [--plot FILE.svg]

Each row is counted and projected by the command line. The constants are then fitted again for each
kernel, without that kernel, and the figures are those of these left-out predictions.
"""

import argparse
import itertools
import json
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from plot import scatter
from rows import Row, count_all, kernel_lines, offlens, read_rows

from offlens.model.constants import FITTED, Constants
from offlens.model.execution import kernel_times
from offlens.model.limiters import Limiter
from offlens.model.table import KernelTable
from offlens.plan.program import plan_program
from offlens.plan.tree import flop_of
from offlens.store.project import Project

# The first value of each is what is assumed where no other kernel bears on it.
CONSTANTS = [
    Constants(*values) for values in itertools.product((4, 2, 3, 6, 12), (1, 0.6, 0.8), (2, 1, 4), (1, 2, 3.2, 5))
]
MI300A_LLC_BW = (6e12, 3.5e12, 4e12, 4.5e12, 5e12)
GRID = list(itertools.product(CONSTANTS, MI300A_LLC_BW))
FEWEST_KERNELS = 3  # for a range of a limiter's own


@dataclass(frozen=True)
class Prediction:
    shipped_s: float
    roofline_s: float
    on_grid_s: list[float]
    kind: str


def predict(row: Row, work: Path) -> Prediction:
    project, marked = Project(work / row.run_name), kernel_lines()
    options = [*row.device_options, *row.mapping_options(), "--format=json"]
    loops = [
        loop
        for loop in json.loads(offlens(project.path, "--collect=projection", *options))["loops"]
        if loop["line"] in marked
    ]
    shipped_s = (
        sum(loop["estimate"]["kernel_time_s"] + loop["estimate"]["launch_tax_s"] for loop in loops) / row.repeats
    )
    limiters = sum((Counter(loop["estimate"]["limiters_s"]) for loop in loops), Counter())
    del limiters[Limiter.DATA_TRANSFER]
    results = project.load()
    device, plan, ids = (
        results.choices.device,
        plan_program(results.profile, results.choices.plan, results.judgements),
        {loop["id"] for loop in loops},
    )
    kernels = [kernel for kernel in plan.kernels if plan.tree.instances[kernel.instance].loop in ids]
    table = KernelTable(kernels)
    launch_s = table.launches.sum() * device["Launch_latency"]
    on_grid_s = []
    for constants in CONSTANTS:
        variants = (
            [device.with_values({"LLC_BW": rate}, "fit") for rate in MI300A_LLC_BW]
            if device.name == "mi300a"
            else [device]
        )
        times_s = [
            (kernel_times(table, variant, constants).kernel_s.sum() + launch_s) / row.repeats for variant in variants
        ]
        on_grid_s += times_s * (len(MI300A_LLC_BW) // len(variants))
    peak = (
        2 * device["EU_count"] * device["Frequency"] * device["FP32_lanes" if row.function == "sgemm" else "FP64_lanes"]
    )
    flop = np.array([flop_of(plan.tree.operations[kernel.instance]) for kernel in kernels])
    roofline_s = np.maximum(flop / peak, table.unique_bytes * table.launches / device["Memory_BW"]).sum() / row.repeats
    kind = kernel_times(table, device, FITTED).kinds[Limiter(limiters.most_common(1)[0][0])]
    return Prediction(shipped_s, roofline_s, on_grid_s, kind.value)


def kernel_weights(names: np.ndarray) -> np.ndarray:
    return np.array([1 / np.sum(names == name) for name in names])


def quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def best_constants(ratios: np.ndarray, names: np.ndarray) -> int:
    """The least mean absolute log error, with each kernel weighted equally."""
    return int(np.argmin(np.round(kernel_weights(names) @ np.abs(np.log(ratios)), 3)))


def residuals(ratios: np.ndarray, names: np.ndarray, kinds: np.ndarray, kind: str) -> tuple[float, float]:
    """Measured over predicted. A limiter that too few kernels have borrows from all but the DRAM-bound."""
    own = kinds == kind if len(set(names[kinds == kind])) >= FEWEST_KERNELS else kinds != "memory"
    # With k kernels to learn from, a new one falls outside their extremes about 2 times in k + 1.
    tail = max(0.1 - 1 / (len(set(names[own])) + 1), 0.0)
    return tuple(quantile(1 / ratios[own], kernel_weights(names[own]), share) for share in (tail, 1 - tail))


def line(label: str, ratios: np.ndarray, weights: np.ndarray | None = None) -> str:
    weights, errors = np.ones(len(ratios)) if weights is None else weights, np.abs(ratios - 1)
    within = np.average((ratios >= 0.5) & (ratios <= 2), weights=weights)
    return (
        f"| {label} | {len(ratios)} | {quantile(errors, weights, 0.5):.1%} | "
        f"{np.average(errors, weights=weights):.1%} | {within:.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", action="store_true", help="print every row")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    rows, work = read_rows(), options.work.absolute()
    count_all(rows, work)
    by_run = [
        list(group) for _, group in itertools.groupby(sorted(rows, key=lambda r: r.run_name), lambda r: r.run_name)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        predictions = [
            prediction
            for group in pool.map(lambda group: [predict(row, work) for row in group], by_run)
            for prediction in group
        ]
    report([row for group in by_run for row in group], predictions, options)


def report(rows: list[Row], predictions: list[Prediction], options: argparse.Namespace) -> None:
    measured, scored = np.array([row.measured_s for row in rows]), np.array([row.scored for row in rows])
    names, kinds = np.array([row.kernel for row in rows]), np.array([prediction.kind for prediction in predictions])
    grid = np.array([prediction.on_grid_s for prediction in predictions]) / measured[:, None]
    fitted = {name: best_constants(grid[names != name], names[names != name]) for name in set(names)}
    left_out = np.array([grid[at, fitted[name]] for at, name in enumerate(names)])
    shipped = np.array([prediction.shipped_s for prediction in predictions]) / measured
    roofline = np.array([prediction.roofline_s for prediction in predictions]) / measured
    for at, row in enumerate(rows if options.rows else ()):
        print(
            f"{row.run_name:34} {row.card[:22]:22} {kinds[at]:8} {1e6 * row.measured_s:11.1f} µs  left out "
            f"{left_out[at]:.2f}  shipped {shipped[at]:.2f}"
        )
    print("| Rows | Count | Median error | Mean error | Within 2× |\n|---|---|---|---|---|")
    for label, ratios in (("Left out", left_out), ("Shipped constants", shipped), ("Plain roofline", roofline)):
        print(line(f"{label}, per row", ratios[scored]))
        print(line(f"{label}, per kernel", ratios[scored], kernel_weights(names[scored])))
    print(line("Calibration rows", shipped[~scored]))
    for labels in (
        np.array([" ".join(row.card.partition(" (")[0].split()[1:]) for row in rows]),
        np.array([row.category for row in rows]),
    ):
        for label in sorted(set(labels[scored])):
            print(line(f"Left out, {label}", left_out[scored & (labels == label)]))
    ratios, names, kinds = left_out[scored], names[scored], kinds[scored]
    ranges = [
        residuals(ratios[names != n], names[names != n], kinds[names != n], k)
        for n, k in zip(names, kinds, strict=True)
    ]
    covered = [min(low, 1) <= 1 / ratio <= max(high, 1) for ratio, (low, high) in zip(ratios, ranges, strict=True)]
    print(
        f"\nRanges learnt without a kernel hold {np.mean(covered):.0%} of its rows "
        f"({np.average(covered, weights=kernel_weights(names)):.0%} per kernel)."
    )
    print(
        "Ranges from all kernels:",
        {
            str(k): tuple(round(error, 2) for error in residuals(ratios, names, kinds, k))
            for k in sorted({*kinds, "compute"})
        },
    )
    print(
        "Best fit to all kernels: "
        f"{GRID[best_constants(grid, np.array([row.kernel for row in rows]))]}\nShipped: {FITTED}"
    )
    if options.plot:
        options.plot.write_text(
            scatter(measured[scored], ratios * measured[scored], [row.card.split()[1] for row in rows if row.scored])
        )


if __name__ == "__main__":
    main()
