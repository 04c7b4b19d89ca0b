"""Runs `runtime/roofs/roofs.cl` on an OpenCL device. It is a program of its own, so that a faulty driver harms nothing.

Without an argument it prints the devices, and with the number of one, that device's parameters. Both are JSON.
"""

import json
import math
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
import pyopencl as cl

_GROUP, _REPEATS, _LONG_ENOUGH_S = 128, 7, 0.01
_NEAR_BYTES, _LEAST_SET_BYTES, _ONE_PASS_BYTES, _MOST_BYTES = 1 << 13, 1 << 16, 1 << 24, 1 << 30
_QUEUEING_S = 0.05  # in which the host surely queues all the launches that are timed
_LEAST_SWEEP_S = 0.001  # beside which the start of a kernel does not count
_CACHED = 1.35  # times DRAM's rate, for a set to count as held by a cache
_TYPES = {"float": np.float32, "double": np.float64, "uint": np.uint32}
_WIDTHS = (1, 4, 16)
Launch = Callable[[int], Any]


def all_devices() -> list[Any]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    return [device for platform in platforms for device in platform.get_devices()]


def _least_s(launch: Callable[[], Any]) -> float:
    events = [launch() for _ in range(_REPEATS)]
    cl.wait_for_events(events)
    return max(float(min(event.profile.end - event.profile.start for event in events)), 1) / 1e9


def _per_second(launch: Launch) -> float:
    """Returns the rounds per second of a kernel, given enough of them to hide its launch."""
    rounds = 4
    while (time_s := _least_s(lambda: launch(rounds))) < _LONG_ENOUGH_S and rounds < 1 << 24:  # noqa: B023
        rounds *= 4
    return rounds / time_s


class Bench:
    def __init__(self, device: Any) -> None:
        self._device, self._context = device, cl.Context([device])
        self._queue = cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self._group = min(_GROUP, device.max_work_group_size)
        self._items: int = device.max_compute_units * 32 * self._group
        most = min(device.max_mem_alloc_size, device.global_mem_size // 3, _MOST_BYTES)
        self._size = 1 << (most.bit_length() - 1)
        self._large, self._out = self._zeros(self._size), self._zeros(1 << 16)
        self._floats = {width: self._build("float", width) for width in _WIDTHS}

    def _zeros(self, size: int) -> Any:
        buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(self._queue, buffer, np.zeros(16, np.float32), 0, size).wait()
        return buffer

    def _build(self, scalar: str, width: int) -> dict[str, Any]:
        options = [f"-DS={scalar}", f"-DT={scalar}{width if width > 1 else ''}", "-cl-mad-enable"]
        source = files("offlens").joinpath("runtime/roofs/roofs.cl").read_text()
        if width == 1:  # `all` of a scalar tests its sign
            options.append("-Dall=")
        if scalar == "uint":
            options.append("-DINTEGER")
        program = cl.Program(self._context, source).build(options)
        return {kernel.function_name: kernel for kernel in program.all_kernels()}

    def _run(self, kernel: Any, items: int, *arguments: object) -> Any:
        kernel.set_args(*arguments)
        return cl.enqueue_nd_range_kernel(self._queue, kernel, (items,), (min(self._group, items),))

    def operations(self, scalar: str) -> float:
        out = self._zeros(1 << 16)

        def rate(width: int) -> float:
            kernels = self._floats[width] if scalar == "float" else self._build(scalar, width)
            kernel, values = (
                kernels.get("integers", kernels["arithmetic"]),
                np.array([2, 3] if scalar == "uint" else [0.5, 1]),
            )
            given = self._items, out, *values.astype(_TYPES[scalar])
            return 64 * width * self._items * _per_second(lambda rounds: self._run(kernel, *given, np.int32(rounds)))

        return max(map(rate, _WIDTHS))

    def near(self, name: str) -> float:
        def rate(width: int) -> float:
            memory = self._large if name == "first_level" else cl.LocalMemory(_NEAR_BYTES)
            given = self._floats[width][name], self._items, memory, self._out, np.uint32(_NEAR_BYTES // 4 // width - 1)
            return 32 * width * self._items * _per_second(lambda rounds: self._run(*given, np.int32(rounds)))

        return max(map(rate, _WIDTHS))

    def _sweep(self, size: int, width: int) -> float:
        swept = max(size, _ONE_PASS_BYTES * 4 if size < _ONE_PASS_BYTES else 0)
        given = self._large, self._out, np.uint64(size // 32 // width - 1)
        while True:
            time_s = _least_s(partial(self._run, self._floats[width]["sweep"], swept // 32 // width, *given))
            if time_s >= _LEAST_SWEEP_S or swept >= _MOST_BYTES:
                return swept / time_s
            swept *= 4

    def _update(self, size: int, width: int) -> float:
        kernels, count = self._floats[width], size // 4 // width
        both = count // 2, self._large, self._large, np.uint64(count // 2)
        return max(
            1.5 * size / _least_s(lambda: self._run(kernels["update"], *both)),
            2 * size / _least_s(lambda: self._run(kernels["scale"], count, self._large, np.float32(2))),
        )

    def bandwidths(self) -> dict[str, float]:
        """Returns the bandwidths of memory and of L2, and L2's size.

        The cache is as large as the largest set that moves much faster than the two largest of all.
        """
        sizes = [1 << power for power in range(_LEAST_SET_BYTES.bit_length() - 1, self._size.bit_length())]
        rates = {
            size: max(run(size, width) for width in _WIDTHS for run in (self._sweep, self._update)) for size in sizes
        }
        memory = max(rates[size] for size in sizes[-2:])
        cache = max((size for size in sizes if rates[size] > _CACHED * memory), default=sizes[0])
        beyond_first = min(self._device.max_compute_units << 18, cache)
        within = (rates[size] for size in sizes if beyond_first <= size <= cache)
        # The cache holds this set and not its double, and the model takes data to fill four fifths of a cache.
        return {"Memory_BW": memory, "L2_BW": max(*within, memory), "L2_size": 1.5 * cache}

    def latency_s(self, size: int) -> float:
        order = np.random.default_rng(0).permutation(size // 128).astype(np.uint32) * 32
        links = np.zeros(size // 4, np.uint32)
        links[order] = np.roll(order, -1)
        table = cl.Buffer(self._context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=links)
        given = self._floats[1]["chase"], 1, table, self._zeros(64)
        return 1 / _per_second(lambda steps: self._run(*given, np.int32(steps)))

    def launch_s(self) -> float:
        """Returns the time between launches that are queued behind long ones, so that the host is not waited for."""
        long_one = self._floats[4]["scale"], self._size // 16, self._large, np.float32(2)
        for _ in range(math.ceil(_QUEUEING_S / _least_s(lambda: self._run(*long_one)))):
            self._run(*long_one)
        events = [self._run(self._floats[1]["nothing"], 1) for _ in range(256)]
        self._queue.finish()
        return max(float(np.median(np.diff([event.profile.end for event in events]))), 1) / 1e9

    def transfers(self) -> dict[str, float]:
        size = min(self._size, 1 << 27)
        pinned = cl.Buffer(self._context, cl.mem_flags.ALLOC_HOST_PTR, size)
        mapped: Any = cl.enqueue_map_buffer(self._queue, pinned, cl.map_flags.WRITE, 0, (size,), np.dtype(np.uint8))
        host = mapped[0]
        host[:] = 0
        pairs = (self._large, host), (host, self._large)
        copy_s = sum(_least_s(lambda: cl.enqueue_copy(self._queue, *pair)) for pair in pairs) / 2  # noqa: B023
        times_s = []
        for _ in range(64):
            started = time.perf_counter()
            cl.enqueue_copy(self._queue, host[:4], self._large)
            times_s.append(time.perf_counter() - started)
        return {"PCIe_BW": size / copy_s, "Copy_latency": float(np.median(times_s))}

    def parameters(self) -> dict[str, float]:
        device, found = self._device, self.bandwidths()
        found["L1_BW"] = max(self.near("first_level"), found["L2_BW"])
        is_ordinary = device.local_mem_type == cl.device_local_mem_type.GLOBAL
        found["SLM_BW"] = max(self.near("local_memory"), found["L1_BW"] if is_ordinary else 0)
        found |= {"FP32": self.operations("float"), "INT32": self.operations("uint")}
        found |= {"FP64": self.operations("double")} if "cl_khr_fp64" in device.extensions else {}
        sizes = {"L1": _NEAR_BYTES, "L2": int(found["L2_size"]) // 3, "Memory": min(self._size, 1 << 28)}
        found |= {f"{level}_latency": self.latency_s(size) for level, size in sizes.items()}
        found |= {"Launch_latency": self.launch_s(), **self.transfers()}
        multiple = cl.kernel_work_group_info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
        return found | {
            "Frequency": device.max_clock_frequency * 1e6,
            "SIMD_width": self._floats[1]["arithmetic"].get_work_group_info(multiple, device),
            "Line_size": device.global_mem_cacheline_size,
            "SLM_size": device.local_mem_size * device.max_compute_units,
            "most_group_items": device.max_work_group_size,
            "shares_memory": bool(device.type & cl.device_type.CPU or device.host_unified_memory),
        }


def _description(device: Any) -> list[object]:
    texts = (device.platform.name, device.version, device.driver_version)
    return [device.name.strip(), device.type, *map(str.strip, texts), device.max_compute_units, device.global_mem_size]


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # of compilers' remarks
    devices = all_devices()
    answer = Bench(devices[int(sys.argv[1])]).parameters() if sys.argv[1:] else list(map(_description, devices))
    print("\n" + json.dumps(answer))  # a driver may have printed too
