"""Kernels from the counters of NVIDIA's and AMD's profilers."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from offlens.accelerator import Accelerator, Accesses, Batch, Kernel, KernelRun, Work
from offlens.collect.kernels.counting import size_class
from offlens.collect.kernels.exports import NSIGHT, Launch, read_export
from offlens.errors import InputError
from offlens_devices import Device, device_names, load_device

_NVIDIA_OPERATIONS = {f"{p}{k}": f"{n}.{k}" for p, n in (("f", "fp32"), ("d", "fp64")) for k in ("add", "mul", "fma")}
_NVIDIA_LEVELS = {"L1": "l1tex__t_bytes", "L2": "lts__t_bytes", "DRAM": "dram__bytes"}
_NVIDIA_ACCESSES = {
    name: f"sm__sass_data_bytes_mem_{space}"
    for name, space in (("loaded", "global_op_ld"), ("stored", "global_op_st"), ("SLM", "shared"))
}
_DURATION, _CARD = "gpu__time_duration.sum", "device__attribute_display_name"
NCU_METRICS = (
    _DURATION,
    _CARD,
    "launch__grid_size",
    "launch__block_size",
    *(f"sm__sass_thread_inst_executed_op_{each}_pred_on.sum" for each in (*_NVIDIA_OPERATIONS, "integer")),
    *(f"{each}.sum" for each in (*_NVIDIA_LEVELS.values(), *_NVIDIA_ACCESSES.values())),
)
NCU_OPTIONS = (
    "--csv",
    "--page=raw",
    "--print-units=base",
    "--clock-control=none",
    f"--metrics={','.join(NCU_METRICS)}",
)
_AMD_KINDS = {"ADD": "add", "MUL": "mul", "FMA": "fma", "TRANS": "simple"}
_AMD_OPERATIONS = {f"SQ_INSTS_VALU_{k}_F{bits}": f"fp{bits}.{n}" for bits in (32, 64) for k, n in _AMD_KINDS.items()}
_AMD_WAVE, _ELEMENT_BYTES = 64, 8


@dataclass(frozen=True)
class _Measured:
    time_s: float
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    operations: dict[str, float]
    levels_bytes: dict[str, float]  # and "loaded" and "stored", where they are known


class _Lacking(Exception):
    """Names the metrics."""


def import_kernels(paths: Sequence[Path], baseline: Device | None, command: tuple[str, ...] = ()) -> KernelRun:
    """Without a `baseline`, the card is looked for among the device files by the name that the profiler gives."""
    profiler, launches = read_export(paths)
    reader: Callable[[Launch], _Measured] = _of_nvidia if profiler == NSIGHT else _of_amd
    by_name, lacking = defaultdict[str, list[_Measured]](list), list[str]()
    for launch in launches:
        try:
            measured = reader(launch)
            by_name[launch.name].append(measured)
        except _Lacking as error:
            lacking.append(str(error))
    if not by_name:
        remedy = f"Profile again with `ncu {' '.join(NCU_OPTIONS)}`."
        if profiler != NSIGHT:
            remedy = "Profile again with the counters in docs/kernels.md. Cards before MI200 do not count FLOP."
        raise InputError(f"{paths[0]} lacks {lacking[0]}. {remedy}")
    card = launches[0].texts.get(_CARD, "")
    baseline = baseline or _device_named(card)
    name = card or (baseline.label if baseline else f"Unnamed {'NVIDIA' if profiler == NSIGHT else 'AMD'} GPU")
    kernels = sorted((_kernel(*each) for each in by_name.items()), key=lambda k: -sum(b.time_s for b in k.batches))
    return KernelRun(
        source=profiler,
        command=command or tuple(path.name for path in paths),
        elapsed_s=None,
        busy_s=sum(each.time_s for own in by_name.values() for each in own),
        accelerators=(Accelerator(name, "GPU", "CUDA" if profiler == NSIGHT else "ROCm"),),
        limits=(baseline,),
        kernels=tuple(kernels),
        transfers=None,
        warnings=tuple(f"{len(lacking)} launches lack {each}, and are left out." for each in lacking[:1]),
    )


def _device_named(card: str) -> Device | None:
    words = set(re.split(r"[\W_]+", card.lower()))
    return next((each for each in map(load_device, device_names()) if set(each.label.lower().split()) <= words), None)


def _count(launch: Launch, *names: str) -> int:
    if count := next((int(launch.values[name]) for name in names if name in launch.values), 0):
        return count
    raise _Lacking(names[0])


def _sizes(launch: Launch, kind: str) -> tuple[int, ...]:
    """Older releases have no such column, but the product as a metric."""
    if found := re.fullmatch(
        r"\(([1-9]\d{0,11}), *([1-9]\d{0,11}), *([1-9]\d{0,11})\)", launch.texts.get(f"{kind} Size", "")
    ):
        return tuple(map(int, found.groups()))
    return _count(launch, f"launch__{kind.lower()}_size", f"{kind} Size"), 1, 1


def _trimmed(global_size: Sequence[int], local_size: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    dimensions = max((at + 1 for at, size in enumerate(global_size) if size > 1), default=1)
    return tuple(global_size[:dimensions]), tuple(local_size[:dimensions])


def _of_nvidia(launch: Launch) -> _Measured:
    values = launch.values
    time_s = values.get(_DURATION) or values.get("Duration")
    if not time_s:
        raise _Lacking(_DURATION)

    def total(name: str) -> float | None:
        """The roofline sections give rates."""
        hertz = next(
            (values[each] for each in values if re.fullmatch(r"sm(sp)?__cycles_elapsed.avg.per_second", each)), 0
        )
        forms = {"sum": 1.0, "sum.per_second": time_s, "sum.per_cycle_elapsed": hertz * time_s * name.startswith("sm")}
        names = (name, name.replace("sm__", "smsp__"))
        found = (
            values[key] * scale
            for n in names
            for form, scale in forms.items()
            if scale and (key := f"{n}.{form}") in values
        )
        return next(found, None)

    kinds = {**_NVIDIA_OPERATIONS, "integer": "int32.add"}
    counted = {kind: total(f"sm__sass_thread_inst_executed_op_{name}_pred_on") for name, kind in kinds.items()}
    levels = {level: total(name) for level, name in (_NVIDIA_LEVELS | _NVIDIA_ACCESSES).items()}
    read, written = total("dram__bytes_read"), total("dram__bytes_write")
    levels["DRAM"] = read + written if read is not None and written is not None else levels["DRAM"]
    if levels["L2"] is None and (sectors := total("lts__t_sectors")) is not None:
        levels["L2"] = 32 * sectors
    missing = [name for name, kind in _NVIDIA_OPERATIONS.items() if counted[kind] is None]
    if missing or levels["DRAM"] is None:
        raise _Lacking(f"sm__sass_thread_inst_executed_op_{missing[0]}_pred_on.sum" if missing else "dram__bytes.sum")
    grid, block = (_sizes(launch, each) for each in ("Grid", "Block"))
    sizes = _trimmed([a * b for a, b in zip(grid, block, strict=True)], block)
    known = ({key: value for key, value in each.items() if value is not None} for each in (counted, levels))
    return _Measured(time_s, *sizes, *known)


def _of_amd(launch: Launch) -> _Measured:
    """By the formulas of AMD's own roofline: an instruction counts for all 64 lanes."""
    values = {name.replace("TCC_EA0_", "TCC_EA_"): value for name, value in launch.values.items()}
    is_mi300 = "TCC_EA0_RDREQ_sum" in launch.values
    texts = [
        launch.texts.get(a) or launch.texts.get(b, "")
        for a, b in (("Start_Timestamp", "BeginNs"), ("End_Timestamp", "EndNs"))
    ]
    if not all(text.isascii() and text.isdigit() and len(text) < 21 for text in texts) or int(texts[1]) <= int(
        texts[0]
    ):
        raise _Lacking("timestamps in plain digits")
    requests = ["TCC_EA_RDREQ_sum", "TCC_EA_RDREQ_32B_sum", "TCC_EA_WRREQ_sum", "TCC_EA_WRREQ_64B_sum"]
    if missing := [
        name for name in (*_AMD_OPERATIONS, *requests, *["TCC_BUBBLE_sum"] * is_mi300) if name not in values
    ]:
        raise _Lacking(missing[0].replace("TCC_EA_", "TCC_EA0_") if is_mi300 else missing[0])
    kinds = {**_AMD_OPERATIONS, "SQ_INSTS_VALU_INT32": "int32.add", "SQ_INSTS_VALU_INT64": "int64.add"}
    operations = {kind: _AMD_WAVE * values[name] for name, kind in kinds.items() if name in values}
    reads, short_reads, writes, long_writes = (values[name] for name in requests)
    beyond = 64 * (reads + values.get("TCC_BUBBLE_sum", 0)) - 32 * short_reads + 32 * (writes + long_writes)
    sizes = [_count(launch, "Grid_Size", "grd")], [_count(launch, "Workgroup_Size", "wgr")]
    levels = dict(_amd_caches(values, is_mi300)) | {"LLC" if is_mi300 else "DRAM": max(beyond, 0)}
    return _Measured((int(texts[1]) - int(texts[0])) / 1e9, *_trimmed(*sizes), operations, levels)


def _amd_caches(values: dict[str, float], is_mi300: bool) -> Iterator[tuple[str, float]]:
    if "TCP_TOTAL_CACHE_ACCESSES_sum" in values:
        yield "L1", 64 * values["TCP_TOTAL_CACHE_ACCESSES_sum"]
    if "TCP_TCC_READ_REQ_sum" in values:
        others = sum(
            values.get(f"TCP_TCC_{each}_REQ_sum", 0) for each in ("WRITE", "ATOMIC_WITH_RET", "ATOMIC_WITHOUT_RET")
        )
        yield "L2", 64 * (values["TCP_TCC_READ_REQ_sum"] * (1 + is_mi300) + others)


def _kernel(symbol: str, launches: Sequence[_Measured]) -> Kernel:
    by_size: dict[int, list[_Measured]] = defaultdict(list)
    for launch in launches:
        by_size[size_class(math.prod(launch.global_size))].append(launch)
    name = re.sub(r"\(.*", "", symbol.replace("(anonymous namespace)::", "")).removeprefix("void ").removesuffix(".kd")
    batches = sorted(map(_batch, by_size.values()), key=lambda batch: -batch.time_s)
    return Kernel(name or symbol, symbol, None, 0, tuple(batches), counted_share=1.0)


def _batch(launches: Sequence[_Measured]) -> Batch:
    def mean(tables: Sequence[dict[str, float]]) -> dict[str, float]:
        return {key: sum(each.get(key, 0) for each in tables) / len(tables) for key in tables[0]}

    levels, first = mean([each.levels_bytes for each in launches]), launches[0]
    items = sum(math.prod(each.global_size) for each in launches) / len(launches)
    last = levels.get("DRAM", levels.get("LLC", 0.0))
    second = levels.get("L2", last)
    dense = (_ELEMENT_BYTES / 32, _ELEMENT_BYTES / 64, _ELEMENT_BYTES / 128)  # the counters have paid for any scatter
    accesses = Accesses(max(levels.get("L1", 0), second) / _ELEMENT_BYTES, _ELEMENT_BYTES, dense, False)
    own = levels.pop("loaded", None), levels.pop("stored", None), levels.get("SLM")
    work = Work(
        mean([each.operations for each in launches]), *own, last, second, (accesses,), waits=items, levels_bytes=levels
    )
    return Batch(len(launches), sum(each.time_s for each in launches), first.global_size, first.local_size, items, work)
