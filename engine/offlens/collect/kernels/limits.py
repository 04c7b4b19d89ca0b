"""Measures an OpenCL device, and describes it as the model wants a device described."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from offlens.collect.kernels.records import accelerator_of
from offlens.common.errors import OfflensError
from offlens.measured.accelerator import Accelerator
from offlens_devices import Device, Parameter
from offlens_devices.schema import QUANTITIES

_PROGRAM = "offlens.collect.kernels.benchmarks"
_AS_MEASURED = ("Memory_BW", "L1_BW", "L2_BW", "L2_size", "SLM_BW", "Launch_latency", "Copy_latency")
_ASSUMED_HZ, _ASSUMED_L1_BYTES, _MOST_THREADS = 1e9, 1 << 15, 2048


def _ask(driver: str, *arguments: str) -> Any:
    """`driver` is the library of the one platform to load, or empty for all that are installed."""
    # The driver comes before NumPy, whose C++ library may be older than the driver's own.
    code = f"import ctypes, runpy; ctypes.CDLL({driver or None!r}); runpy.run_module({_PROGRAM!r}, run_name='__main__')"
    command = [sys.executable, "-P", "-c", code, *arguments]
    variables = {**os.environ, "PYOPENCL_NO_CACHE": "1", **({"OCL_ICD_VENDORS": driver} if driver else {})}
    done = subprocess.run(
        command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", text=True
    )
    if done.returncode:
        last = "".join(done.stderr.strip().splitlines()[-1:]) or f"status {done.returncode}"
        raise OfflensError(
            f"The OpenCL benchmarks failed ({last}). Check the driver with `clinfo`, and free the device."
        )
    return json.loads(done.stdout.splitlines()[-1])


def installed(driver: str = "") -> list[Accelerator]:
    return [accelerator_of(*description) for description in _ask(driver)]


def measure(accelerator: Accelerator, driver: str = "") -> Device:
    names = [(device.platform, device.name) for device in installed(driver)]
    if (accelerator.platform, accelerator.name) not in names:
        raise OfflensError(f"{accelerator.name} is not to be found outside the program, so its roofs are not measured.")
    found = _ask(driver, str(names.index((accelerator.platform, accelerator.name))))
    parameters = dict(_parameters(accelerator, found))
    name = re.sub(r"\W+", "_", accelerator.name.lower()).strip("_")
    return Device(name, accelerator.label, parameters, designed_units=parameters["EU_count"].value)


def _parameters(accelerator: Accelerator, found: Mapping[str, float]) -> Iterator[tuple[str, Parameter]]:
    measured = f"measured by offlens through {accelerator.platform} {accelerator.driver}"
    reported, units = "reported by the driver", accelerator.compute_units or 1
    has_clock = QUANTITIES["Frequency"].span.holds(found["Frequency"])
    hertz = found["Frequency"] if has_clock else _ASSUMED_HZ
    yield "EU_count", Parameter(units, reported)
    yield "Frequency", Parameter(hertz, reported if has_clock else "not reported", not has_clock)
    lanes = {
        kind: found[kind] / units / hertz / (1 if kind == "INT32" else 2)
        for kind in ("FP32", "FP64", "INT32")
        if kind in found
    }
    yield from ((f"{kind}_lanes", Parameter(value, f"{measured}, per unit and clock")) for kind, value in lanes.items())
    yield "Issue_lanes", Parameter(max(lanes["FP32"], lanes["INT32"]), "that of the widest pipe", True)
    yield "Threads_per_unit", Parameter(min(2 * found["most_group_items"], _MOST_THREADS), "two work-groups", True)
    yield "L1_size", Parameter(units * _ASSUMED_L1_BYTES, "a usual size", True)
    yield "Sector_size", Parameter(32 if "NVIDIA" in accelerator.platform else 64, "the vendor's usual size", True)
    yield from ((key, Parameter(found[key], reported)) for key in ("SIMD_width", "Line_size", "SLM_size") if found[key])
    yield from ((key, Parameter(found[key], measured)) for key in _AS_MEASURED)
    yield from (
        (key, Parameter(found[key] * hertz, measured)) for key in found if key.endswith(("1_latency", "2_latency"))
    )
    yield "Memory_latency", Parameter(found["Memory_latency"] * hertz, measured)
    if not found["shares_memory"]:
        yield "PCIe_BW", Parameter(found["PCIe_BW"], measured)
        if accelerator.memory_bytes:
            yield "Memory_size", Parameter(accelerator.memory_bytes, reported)
