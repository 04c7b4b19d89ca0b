"""Projects published kernel times from one GPU to another, and compares them with that one's published times.

    python benchmarks/accuracy/between_gpus.py WORK_FOLDER

Each kernel is counted at each size by `--profile-gpu`, on any OpenCL device. The devices were timed at different sizes,
so each time is predicted from each other device's time at the size that is nearest in counted bytes.
"""

import argparse
import itertools
import math
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from launch import ARRAYS, REPEATS
from rows import HERE, Row, offlens, published_rows

from offlens.cli.arguments import parse
from offlens.cli.invocation import Invocation
from offlens.model.kernel_estimates import modelled_s
from offlens.model.table import KernelTable
from offlens.plan.launches import plan_launches
from offlens.store.project import Project


@dataclass(frozen=True)
class Timing:
    row: Row
    counted_bytes: float
    anchor: float  # measured over modelled time
    bandwidth: float


def timing(row: Row, work: Path) -> Timing:
    project = Project(work / row.run_name)
    if project.load() is None:
        program = sys.executable, str(HERE / "launch.py"), row.function, *row.sizes
        offlens(project.path, "--collect=tripcounts", "--profile-gpu", "--", *program)
    invocation = Invocation.here(parse(["--devices", *row.device_options]))
    run, device = project.load().profile.kernels, invocation.workspace.device(invocation.modeling.device)
    assert not any(kernel.why_not_counted for kernel in run.kernels), run.kernels
    table = KernelTable(plan_launches(run))
    anchor = row.measured_s / (modelled_s(table, device).sum() / REPEATS)
    return Timing(row, table.unique_bytes.sum(), anchor, device["Memory_BW"])


def errors(baseline: Timing, target: Timing) -> tuple[float, float]:
    """Of the anchored model, and of the measured time scaled by bytes and by the ratio of the bandwidths."""
    plain_s = (
        baseline.row.measured_s * target.counted_bytes / baseline.counted_bytes * baseline.bandwidth / target.bandwidth
    )
    return abs(baseline.anchor / target.anchor - 1), abs(plain_s / target.row.measured_s - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work.absolute()
    timings = [timing(row, work) for row in published_rows() if row.function in ARRAYS]
    found: dict[str, list[tuple[float, float]]] = {}
    for target, card in itertools.product(timings, sorted({timing.row.card for timing in timings})):
        others = [timing for timing in timings if (timing.row.card, timing.row.function) == (card, target.row.function)]
        if others and card != target.row.card:
            baseline = min(others, key=lambda other: abs(math.log(other.counted_bytes / target.counted_bytes)))
            for group in ("All", target.row.kernel, f"{card.split()[1]} to {target.row.card.split()[1]}"):
                found.setdefault(group, []).append(errors(baseline, target))
    print(
        "| Projections | Count | Median error | Mean error | Bandwidth ratio's median | Its mean |\n"
        "|---|---|---|---|---|---|"
    )
    for group, pairs in sorted(found.items()):
        figures = (average(errors) for errors in np.array(pairs).T for average in (np.median, np.mean))
        print(f"| {group} | {len(pairs)} | {' | '.join(f'{figure:.1%}' for figure in figures)} |")


if __name__ == "__main__":
    main()
