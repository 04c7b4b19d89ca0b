"""Measures this machine's roofs, then the same with likwid-bench, and prints their ratios. Needs x86-64.

python benchmarks/roofs.py [TRIES]

A roof is the best of many short trials, so likwid-bench's figure is the best of TRIES short runs (default 5).
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from offlens.collect.host import this_host
from offlens.collect.roofs import measure_roofs, working_sets
from offlens.machine import Roof

_RUN_S = 0.02


def _kernels(roof: Roof) -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    width = "avx512" if "avx512f" in flags else "avx" if "avx" in flags else "sse"
    if roof.kind == "memory":
        return [f"{kernel}_{width}" for kernel in ("load", "update", "daxpy")]
    precision, *words = roof.name.split()
    suffixes = {"scalar": "", "vector": f"_{width}", "FMA": "_fma"}
    return ["peakflops" + "_sp" * (precision == "FP32") + "".join(suffixes[word] for word in words)]


def _likwid(kernel: str, roof: Roof, size_bytes: int, threads: int, tries: int) -> float:
    label = "MByte/s" if roof.kind == "memory" else "MFlops/s"
    repeats, best = max(round(_RUN_S * roof.rate / threads / size_bytes), 2), 0.0
    for _ in range(tries):
        command = ["likwid-bench", "-t", kernel, "-i", str(repeats), "-W", f"N:{size_bytes * threads}B:{threads}"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        figures = dict(re.findall(r"^([\w/]+):\s+([\d.e+-]+)", output, re.MULTILINE))
        best = max(best, 1e6 * float(figures[label]))
    return best


def main() -> None:
    if sys.argv[2:] or not all(word.isdecimal() for word in sys.argv[1:]):
        sys.exit(__doc__)
    host, tries = this_host(), int(sys.argv[1]) if sys.argv[1:] else 5
    roofs = measure_roofs(host)
    print(f"{host.processor}\n{'Roof':<17}{'Threads':>8}{'offlens':>9}{'likwid':>9}{'Ratio':>7}  Kernel")
    for threads, own in {1: roofs.one_core, host.cpus: roofs.all_cores}.items():
        sizes = working_sets(host, threads)
        for roof in (roof for roof in own if roof.kind != "int"):
            size_bytes = sizes.get(roof.name, sizes["L1"])
            rate, kernel = max((_likwid(each, roof, size_bytes, threads, tries), each) for each in _kernels(roof))
            figures = f"{roof.rate / 1e9:9.1f}{rate / 1e9:9.1f}{roof.rate / rate:7.2f}"
            print(f"{roof.name:<17}{threads:8}{figures}  {kernel}", flush=True)
    print(f"load average: {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
