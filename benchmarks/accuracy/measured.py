"""Scores the model on kernels that were timed on a GPU.

    python benchmarks/accuracy/measured.py FILE.csv ...

A file is one that `--verify` saved on a GPU, or one that `benchmarks/gpu/kernels.py` printed.
"""

import argparse
import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

_TIMES = {"kernels": ("predicted_s", "measured_s")}
_TIMES["with transfers"] = ("predicted_with_transfers_s", "measured_with_transfers_s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    ratios = defaultdict(list)
    for path in parser.parse_args().files:
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                card = f"{row['gpu']} as {row['modelled']}" if "gpu" in row else path.resolve().parent.name
                for kind, (predicted, measured) in _TIMES.items():
                    if row.get(measured) and float(row[measured]) > 0:
                        ratios[f"{card}, {kind}"].append(float(row[predicted]) / float(row[measured]))
    if not ratios:
        sys.exit("These files hold no measured time.")
    print("| Rows | Count | Median error | Mean error | Within 2× |\n|---|---|---|---|---|")
    for label, found in ratios.items():
        errors, are_near = np.abs(np.array(found) - 1), [0.5 <= ratio <= 2 for ratio in found]
        print(f"| {label} | {len(found)} | {np.median(errors):.1%} | {errors.mean():.1%} | {np.mean(are_near):.0%} |")


if __name__ == "__main__":
    main()
