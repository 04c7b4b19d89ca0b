"""The metrics of Nsight Compute, and the commands that collect them."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from offlens.collect.kernels.counters import Counts, Lacking, Range, Vendor, whole_number
from offlens.collect.kernels.exports import Launch
from offlens.measured.accelerator import Accelerator

_OPERATIONS = {
    "fadd": "fp32.add",
    "fmul": "fp32.mul",
    "ffma": "fp32.fma",
    "dadd": "fp64.add",
    "dmul": "fp64.mul",
    "dfma": "fp64.fma",
}
_PACKED = {"fadd2": "fp32.add", "fmul2": "fp32.mul", "ffma2": "fp32.fma"}  # each does two operations
_INSTRUCTIONS = _OPERATIONS | _PACKED | {"integer": "int32.add"}
_WITH_PACKED = ("10.0", "10.3")  # compute capabilities
_WITHOUT_DRAM = ("7.2", "8.7", "10.1", "11.0", "12.1")  # these share the host's memory, which they call sysmem
_LEVELS = {
    "L1": "l1tex__t_bytes",
    "L2": "lts__t_bytes",
    "loaded": "sm__sass_data_bytes_mem_global_op_ld",
    "stored": "sm__sass_data_bytes_mem_global_op_st",
    "SLM": "sm__sass_data_bytes_mem_shared",
}
_SYSMEM_READ, _SYSMEM_WRITTEN = "lts__d_sectors_fill_sysmem", "lts__t_sectors_aperture_sysmem_op_write"
_SYSMEM_MISSED = "lts__t_sectors_aperture_sysmem_lookup_miss"  # the one that `--set=full` has
_SECTOR_BYTES = 32
_DURATION, _ATTRIBUTE = "gpu__time_duration.sum", "device__attribute_"
_CLOCKS = ("smsp__cycles_elapsed.avg.per_second", "sm__cycles_elapsed.avg.per_second")

# To read its counters, ncu runs a launch many times. It numbers the launches of each kernel and range from 1.
KERNEL_LIMIT, _FIRST_LAUNCHES = 19, "^1?[0-9]$"
PROCESS_LIMIT = 2000  # for a program whose ranges keep changing
_TIMING_METRICS = (
    _DURATION,
    "launch__grid_size",
    "launch__block_size",
    *(_ATTRIBUTE + name for name in ("display_name", "multiprocessor_count", "total_memory", "integrated")),
)
# ncu fails on a name that the chip lacks, whereas an expression stands for those of its names that the chip has.
_COUNTER_METRICS = (
    f"regex:^sm__sass_thread_inst_executed_op_({'|'.join(_INSTRUCTIONS)})_pred_on[.]sum$",
    f"regex:^({'|'.join(('dram__bytes', _SYSMEM_READ, _SYSMEM_WRITTEN, *_LEVELS.values()))})[.]sum$",
)
# ncu's own demangling gives one name to the kernels of all lambdas that have the same parameters.
CSV_OPTIONS = ("--csv", "--page=raw", "--print-units=base", "--print-kernel-base=mangled")
TIMING_OPTIONS = ("--clock-control=none", f"--metrics={','.join(_TIMING_METRICS)}")
COUNTING_OPTIONS = (
    "--clock-control=none",
    "--kernel-name-base=mangled",
    f"--kernel-id=:::{_FIRST_LAUNCHES}",
    f"--launch-count={PROCESS_LIMIT}",
    f"--metrics={','.join((*_TIMING_METRICS, *_COUNTER_METRICS))}",
)
_EXPORT = (
    "In an MPI job, ncu goes after the launcher: `mpirun -n 4 ncu ... PROGRAM`. Turn each process's report into a "
    f"file with `ncu --import REPORT {' '.join(CSV_OPTIONS)} > REPORT.csv`, and import all of them together."
)


class Nvidia(Vendor):
    COUNTERS = re.compile(r"sm(sp)?__sass_|dram__bytes|lts__[td]_(bytes|sectors)|l1tex__t_bytes")
    remedy = (
        f"Profile again with `ncu {shlex.join(COUNTING_OPTIONS)} --export=counters.%h.%p PROGRAM`. That stops at "
        f"{KERNEL_LIMIT} launches of each kernel and range; if there are more, time them all with `ncu "
        f"{shlex.join(TIMING_OPTIONS)} --export=times.%h.%p PROGRAM`. {_EXPORT}"
    )

    def time_s(self, launch: Launch) -> float:
        if time_s := launch.value(_DURATION, "s") or launch.value("Duration", "s"):
            return time_s
        raise Lacking(_DURATION)

    def range(self, launch: Launch) -> Range:
        grid, block = _sizes(launch, "Grid"), _sizes(launch, "Block")
        items = [groups * size for groups, size in zip(grid, block, strict=True)]
        dimensions = max((at + 1 for at, size in enumerate(items) if size > 1), default=1)
        return tuple(items[:dimensions]), block[:dimensions]

    def counts(self, launch: Launch) -> Counts:
        operations, levels = self._operations(launch), {}
        for level, metric in _LEVELS.items():
            if (size_bytes := self._total(launch, metric, "byte")) is not None:
                levels[level] = size_bytes
        if "L2" not in levels and (sectors := self._total(launch, "lts__t_sectors", "sector")) is not None:
            levels["L2"] = _SECTOR_BYTES * sectors
        return Counts(operations, levels | {"DRAM": self._memory_bytes(launch)})

    def card(self, launch: Launch) -> Accelerator:
        units, memory = (launch.cells.get(_ATTRIBUTE + name) for name in ("multiprocessor_count", "total_memory"))
        has_both = units and memory and not memory.unit
        return Accelerator(
            launch.text(_ATTRIBUTE + "display_name"),
            "GPU",
            "CUDA",
            compute_units=whole_number(launch, _ATTRIBUTE + "multiprocessor_count") if has_both else None,
            memory_bytes=whole_number(launch, _ATTRIBUTE + "total_memory") if has_both else None,
        )

    def notes(self, launches: Sequence[Launch], is_timed_apart: bool) -> list[str]:
        most = _most_alike(launches)
        if is_timed_apart or (most != KERNEL_LIMIT and len(launches) != PROCESS_LIMIT):
            return []
        reached = f"{KERNEL_LIMIT} launches of a kernel" if most == KERNEL_LIMIT else f"{PROCESS_LIMIT:,} launches"
        return [
            f"The profile has {reached}, which is the advised limit. If the program makes more, the totals lack "
            f"them: also import a profile of `ncu {shlex.join(TIMING_OPTIONS)}`."
        ]

    def _total(self, launch: Launch, metric: str, unit: str) -> float | None:
        """Returns a metric's sum over the launch. The roofline sections give it as a rate."""
        for name in (metric, metric.replace("sm__", "smsp__")):
            if (total := launch.value(f"{name}.sum", unit)) is not None:
                return total
            if (rate := launch.value(f"{name}.sum.per_second", f"{unit}/s")) is not None:
                return rate * self.time_s(launch)
            clock = next((clock for clock in _CLOCKS if clock in launch.cells), "")
            hertz = launch.value(clock, "cycle/s") if name.startswith("sm") else None
            if hertz and (rate := launch.value(f"{name}.sum.per_cycle_elapsed", f"{unit}/cycle")) is not None:
                return rate * hertz * self.time_s(launch)
        return None

    def _operations(self, launch: Launch) -> dict[str, float]:
        needed = [*_OPERATIONS, *_PACKED] if _capability(launch) in _WITH_PACKED else _OPERATIONS
        operations: dict[str, float] = {}
        for instruction, kind in _INSTRUCTIONS.items():
            metric = f"sm__sass_thread_inst_executed_op_{instruction}_pred_on"
            count = self._total(launch, metric, "inst")
            if count is not None:
                operations[kind] = operations.get(kind, 0) + (2 * count if instruction in _PACKED else count)
            elif instruction in needed:
                raise Lacking(f"{metric}.sum")
        return operations

    def _memory_bytes(self, launch: Launch) -> float:
        read, written = (self._total(launch, f"dram__bytes_{way}", "byte") for way in ("read", "write"))
        if read is not None and written is not None:
            return read + written
        if (both := self._total(launch, "dram__bytes", "byte")) is not None:
            return both
        if not _shares_memory(launch):  # then sysmem is the traffic over PCIe
            raise Lacking("dram__bytes.sum")
        read, written = (self._total(launch, metric, "sector") for metric in (_SYSMEM_READ, _SYSMEM_WRITTEN))
        if read is not None and written is not None:
            return _SECTOR_BYTES * (read + written)
        if (missed := self._total(launch, _SYSMEM_MISSED, "sector")) is not None:
            return _SECTOR_BYTES * missed
        raise Lacking(f"{_SYSMEM_READ if read is None else _SYSMEM_WRITTEN}.sum")


def reaches_limit(launches: Sequence[Launch]) -> bool:
    """Whether an ncu with COUNTING_OPTIONS that profiled these launches may have passed over others."""
    return len(launches) >= PROCESS_LIMIT or _most_alike(launches) >= KERNEL_LIMIT


def _most_alike(launches: Sequence[Launch]) -> int:
    """Returns the largest number of launches that have one kernel and one range."""
    grid, block = ("Grid Size", "launch__grid_size"), ("Block Size", "launch__block_size")
    kinds = Counter((launch.name, launch.text(*grid), launch.text(*block)) for launch in launches)
    return max(kinds.values())


def _capability(launch: Launch) -> str:
    """Returns text such as 10.0, which a spreadsheet saves as 10 or 10,0. It is empty if the export has none."""
    major, _, minor = launch.text("CC").replace(",", ".").partition(".")
    major = launch.text(_ATTRIBUTE + "compute_capability_major") or major
    minor = launch.text(_ATTRIBUTE + "compute_capability_minor") or minor
    return f"{major}.{minor[:1] or 0}" if major else ""


def _shares_memory(launch: Launch) -> bool:
    is_named = re.search(r"\b(GB10|GB20B|Orin|Thor|Xavier)\b", launch.text(_ATTRIBUTE + "display_name"))
    return bool(is_named) or launch.text(_ATTRIBUTE + "integrated") == "1" or _capability(launch) in _WITHOUT_DRAM


def _sizes(launch: Launch, kind: str) -> tuple[int, ...]:
    """Returns the three sizes of the grid or of a block. Older releases have only their product, as a metric."""
    size = r"([1-9][0-9]{0,11})"
    if found := re.fullmatch(rf"\({size}, *{size}, *{size}\)", launch.text(f"{kind} Size")):
        return tuple(map(int, found.groups()))
    return whole_number(launch, f"launch__{kind.lower()}_size", f"{kind} Size"), 1, 1
