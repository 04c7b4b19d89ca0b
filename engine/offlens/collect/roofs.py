"""Measures this machine's roofs with the micro-benchmarks of `runtime/roofs/roofs.c`."""

import math
import os
import platform
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import psutil

from offlens.build import runtime, toolchain
from offlens.common.errors import OfflensError
from offlens.measured.machine import Host, Roof, Roofs

_FUSED = {"float": "vector FMA", "int": "vector multiply-add"}
_ROUNDS, _QUICK_ROUNDS = 80, 6
_DRAM_OVER_CACHES = 8


def measure_roofs(host: Host) -> Roofs:
    if not host.caches:
        raise OfflensError(
            "Linux does not describe this machine's caches under /sys/devices/system/cpu, so its roofs cannot be "
            "measured. If this is a container, mount /sys in it."
        )
    cpus = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory(prefix="offlens-") as folder:
        program = _compile(Path(folder, "roofs"))
        one_core = _run(program, cpus[:1], working_sets(host, 1), _ROUNDS)
        all_cores = _run(program, cpus, working_sets(host, len(cpus)), _ROUNDS) if cpus[1:] else one_core
        return Roofs(host, one_core, all_cores)


def measure_memory_rate(host: Host) -> float:
    """Returns the bytes per second between memory and all cores. It takes a fraction of the time of all roofs."""
    cpus = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory(prefix="offlens-") as folder:
        sizes = {"DRAM": working_sets(host, len(cpus))["DRAM"]}
        return _run(_compile(Path(folder, "roofs")), cpus, sizes, _QUICK_ROUNDS)[-1].rate


def working_sets(host: Host, threads: int) -> dict[str, int]:
    """Bytes per thread that lie well inside each level and well outside the one before."""
    shares = [cache.size_bytes / min(cache.shared_by, threads) for cache in host.caches]
    sizes = [shares[0] / 2]
    sizes += [math.sqrt(sum(shares[:at]) * sum(shares[: at + 1])) for at in range(1, len(shares))]
    sizes.append(min(_DRAM_OVER_CACHES * sum(shares), psutil.virtual_memory().available / 2 / threads))
    names = [*(cache.name for cache in host.caches), "DRAM"]
    return {name: int(size) // 1024 * 1024 for name, size in zip(names, sizes, strict=True)}


def _compile(program: Path) -> Path:
    native = "-mcpu=native" if platform.machine() == "aarch64" else "-march=native"
    options = ["-O2", native, "-ffp-contract=fast", "-fno-tree-vectorize", "-pthread"]
    try:
        toolchain.run_tool([*toolchain.driver(cxx=False), *options, runtime.SOURCES / "roofs/roofs.c", "-o", program])
    except toolchain.ToolFailed as error:
        raise OfflensError(
            f"The benchmarks for the roofs do not compile here:\n{error}\n"
            "Install the C library's headers (libc6-dev or glibc-devel)."
        ) from error
    return program


def _run(program: Path, cpus: Sequence[int], sizes: Mapping[str, int], rounds: int) -> tuple[Roof, ...]:
    levels = {size: name for name, size in sizes.items()}
    command = [str(program), str(rounds), ",".join(map(str, cpus)), *map(str, levels)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise OfflensError(
            f"The benchmarks for the roofs ended with status {done.returncode}. {done.stderr.strip()}\n"
            "Try again with more memory free."
        )
    roofs, bandwidths = [], dict.fromkeys(levels.values(), 0.0)
    for kernel, size, rate in map(str.split, done.stdout.splitlines()):
        if level := levels.get(int(size)):
            bandwidths[level] = max(bandwidths[level], float(rate))
        else:
            precision, width = kernel.split("_")
            kind: Literal["float", "int"] = "float" if precision.startswith("fp") else "int"
            roofs.append(Roof(f"{precision.upper()} {_FUSED[kind] if width == 'fma' else width}", kind, float(rate)))
    return (*roofs, *(Roof(level, "memory", rate) for level, rate in bandwidths.items()))
