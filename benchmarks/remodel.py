"""Prints how long another device takes to model, for a project that has been collected.

python benchmarks/remodel.py PROJECT_DIR
"""

import statistics
import sys
import time
from pathlib import Path

from offlens.model.model import Model
from offlens.plan.program import plan_program
from offlens.store.project import Project
from offlens_devices import device_names, load_device


def main() -> None:
    results = Project(Path(sys.argv[1])).load() if len(sys.argv) == 2 else None
    if results is None or results.choices is None:
        sys.exit(__doc__)
    started = time.perf_counter()
    model = Model(plan_program(results.profile, results.choices.plan, results.judgements))
    print(f"planning {len(model.plan.kernels)} kernels, once: {1e3 * (time.perf_counter() - started):.0f} ms")
    times_ms = []
    for device in [load_device(name) for name in device_names()]:
        started = time.perf_counter()
        model.project(device, results.choices.model)
        times_ms.append(1e3 * (time.perf_counter() - started))
    print(
        f"each of {len(times_ms)} devices: median {statistics.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms"
    )


if __name__ == "__main__":
    main()
