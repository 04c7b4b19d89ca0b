"""Measures this machine's roofs, then the same with likwid-bench, and prints their ratios. Needs x86-64.

python benchmarks/roofs.py [TRIES]

A roof is the best of many short trials, so likwid-bench's figure is the best of TRIES short runs (default 20).
Each takes a second to start, so this takes about 45 s per try.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from offlens.collect.host import this_host
from offlens.collect.roofs import measure_roofs, working_sets
from offlens.machine import Roof

_RUN_S = 0.004


def _kernels(roof: Roof) -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    width = "avx512" if "avx512f" in flags else "avx" if "avx" in flags else "sse"
    if roof.kind == "memory":
        return [f"{kernel}_{width}" for kernel in ("load", "update", "daxpy")]
    precision, *words = roof.name.split()
    suffixes = {"scalar": "", "vector": f"_{width}", "FMA": "_fma"}
    return ["peakflops" + "_sp" * (precision == "FP32") + "".join(suffixes[word] for word in words)]


def _likwid(kernel: str, roof: Roof, size_bytes: int, threads: int) -> float:
    work = size_bytes * threads * (1 if roof.kind == "memory" else 3)  # about, per repeat
    repeats = max(round(_RUN_S * roof.rate / work), 2)
    command = ["likwid-bench", "-t", kernel, "-i", str(repeats), "-W", f"N:{size_bytes * threads}B:{threads}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures = dict(re.findall(r"^([\w/]+):\s+([\d.e+-]+)", output, re.MULTILINE))
    return 1e6 * float(figures["MByte/s" if roof.kind == "memory" else "MFlops/s"])


def main() -> None:
    if sys.argv[2:] or not all(word.isdecimal() for word in sys.argv[1:]):
        sys.exit(__doc__)
    host, tries = this_host(), int(sys.argv[1]) if sys.argv[1:] else 20
    roofs = measure_roofs(host)
    measured = {1: roofs.one_core, host.cpus: roofs.all_cores}
    best = {(threads, roof): (0.0, "") for threads, own in measured.items() for roof in own if roof.kind != "int"}
    for _ in range(tries):
        for threads, roof in best:
            sizes = working_sets(host, threads)
            size_bytes = sizes.get(roof.name, sizes["L1"])
            rates = ((_likwid(kernel, roof, size_bytes, threads), kernel) for kernel in _kernels(roof))
            best[threads, roof] = max(best[threads, roof], *rates)
    print(f"{host.processor}\n{'Roof':<17}{'Threads':>8}{'offlens':>9}{'likwid':>9}{'Ratio':>7}  Kernel")
    for (threads, roof), (rate, kernel) in best.items():
        print(f"{roof.name:<17}{threads:8}{roof.rate / 1e9:9.1f}{rate / 1e9:9.1f}{roof.rate / rate:7.2f}  {kernel}")
    print(f"load average: {os.getloadavg()[2]:.1f}")


if __name__ == "__main__":
    main()
