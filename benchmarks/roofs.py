"""Measures this machine's roofs, then the same with likwid-bench, and prints their ratios. Needs x86-64.

python benchmarks/roofs.py [TRIES]

A roof is the best of many short trials, so likwid-bench's figure is the best of TRIES short runs (default 100).
Each sleeps for a second before it runs, so several are started at once. Two that meet only spoil each other.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from offlens.collect.host import this_host
from offlens.collect.roofs import measure_roofs, working_sets
from offlens.measured.machine import Host, Roof

_RUN_S = 0.002
_AT_ONCE = 12


def _kernels(roof: Roof) -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    width = "avx512" if "avx512f" in flags else "avx" if "avx" in flags else "sse"
    if roof.kind == "memory":
        return [f"{kernel}_{width}" for kernel in ("load", "update", "daxpy")]
    precision, *words = roof.name.split()
    suffixes = {"scalar": "", "vector": f"_{width}", "FMA": "_fma"}
    return ["peakflops" + ("_sp" if precision == "FP32" else "") + "".join(suffixes[word] for word in words)]


def _likwid(host: Host, threads: int, roof: Roof, kernel: str) -> float:
    sizes = working_sets(host, threads)
    size_bytes = sizes.get(roof.name, sizes["L1"])
    work = size_bytes * threads * (1 if roof.kind == "memory" else 3)  # about, per repeat
    repeats = max(round(_RUN_S * roof.rate / work), 2)
    command = ["likwid-bench", "-t", kernel, "-i", str(repeats), "-W", f"N:{size_bytes * threads}B:{threads}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures = dict(re.findall(r"^([\w/]+):\s+([\d.e+-]+)", output, re.MULTILINE))
    return 1e6 * float(figures["MByte/s" if roof.kind == "memory" else "MFlops/s"])


def main() -> None:
    if sys.argv[2:] or not all(word.isdecimal() for word in sys.argv[1:]):
        sys.exit(__doc__)
    host, tries = this_host(), int(sys.argv[1]) if sys.argv[1:] else 100
    roofs = measure_roofs(host)
    measured = {1: roofs.one_core, host.cpus: roofs.all_cores}
    best = {(threads, roof): (0.0, "") for threads, own in measured.items() for roof in own if roof.kind != "int"}
    runs = [(threads, roof, kernel) for threads, roof in best for kernel in _kernels(roof)]
    small = [run for run in runs if run[1].name != "DRAM"] * tries
    large = [run for run in runs if run[1].name == "DRAM"] * (tries // _AT_ONCE + 1)  # these are busy for long
    for batch, at_once in ((small, _AT_ONCE), (large, 1)):
        with ThreadPoolExecutor(at_once) as pool:
            for (threads, roof, kernel), rate in zip(
                batch, pool.map(lambda run: _likwid(host, *run), batch), strict=True
            ):
                best[threads, roof] = max(best[threads, roof], (rate, kernel))
    print(f"{host.processor}\n{'Roof':<17}{'Threads':>8}{'offlens':>9}{'likwid':>9}{'Ratio':>7}  Kernel")
    for (threads, roof), (rate, kernel) in best.items():
        print(f"{roof.name:<17}{threads:8}{roof.rate / 1e9:9.1f}{rate / 1e9:9.1f}{roof.rate / rate:7.2f}  {kernel}")
    print(f"load average: {os.getloadavg()[2]:.1f}")


if __name__ == "__main__":
    main()
