"""Exports in the layouts of Nsight Compute and rocprof, with figures of our own: a triad on 2^24 doubles."""

import csv
import io

import pytest

from offlens.collect.kernels.vendors import import_kernels
from offlens.model.roofs import work_of

N = 1 << 24
TRIAD = "void triad<double>(double *, const double *, long)"
START_NS = 1_700_000_000_000_000_001  # beyond what a double holds exactly
DURATION, CARD = "gpu__time_duration.sum", "device__attribute_display_name"
OPERATIONS = "sm__sass_thread_inst_executed_op_{}_pred_on.sum"
NVIDIA = {  # the unit, and the value
    CARD: ("", "Tesla V100-SXM2-16GB"),
    DURATION: ("usecond", "1,000.00"),
    "dram__bytes.sum": ("Mbyte", "402.65"),
    "lts__t_bytes.sum": ("Kbyte", "402,653.18"),
    "l1tex__t_bytes.sum": ("byte", "402,653,184"),
    **{OPERATIONS.format(operation): ("inst", "0") for operation in ("fadd", "fmul", "ffma", "dadd", "dmul")},
    OPERATIONS.format("dfma"): ("inst", "16,777,216"),
    OPERATIONS.format("integer"): ("inst", "n/a"),
}
AMD = {f"SQ_INSTS_VALU_{kind}_F{bits}": 0 for kind in ("ADD", "MUL", "FMA", "TRANS") for bits in (32, 64)}
AMD |= {"SQ_INSTS_VALU_FMA_F64": N // 64, "TCC_EA_RDREQ_sum": N // 4, "TCC_EA_RDREQ_32B_sum": 0}
AMD |= {"TCC_EA_WRREQ_sum": N // 8, "TCC_EA_WRREQ_64B_sum": N // 8}
_NOISE = '==PROF== Connected to process 7 (./app)\nsize, 3", said the program\n"ID", but no header\n'


def _text(rows, quoting=csv.QUOTE_ALL):
    csv.writer(text := io.StringIO(), quoting=quoting, lineterminator="\n").writerows(rows)
    return text.getvalue()


def nsight(raw, metrics=NVIDIA, names=(TRIAD, TRIAD), process=7, capability="7.0"):
    """Returns the raw page or the details page, after some output of the program."""
    heads = ["ID", "Process ID", "Host Name", "Kernel Name", "Block Size", "Grid Size", "CC"]
    ranges = "(256, 1, 1)", "(65536, 1, 1)"
    launches = [[at, process, "127.0.0.1", name, *ranges, capability] for at, name in enumerate(names)]
    units, values = zip(*metrics.values(), strict=True)
    if raw:
        rows = ([*launch, *values] for launch in launches)
        return _NOISE + _text([[*heads, *metrics], [*[""] * len(heads), *units], *rows])
    rows = ([*launch, name, *cells] for launch in launches for name, cells in metrics.items())
    return _NOISE + _text([[*heads, "Metric Name", "Metric Unit", "Metric Value", "Rule Name"], *rows]) + "done, 1\n"


def rocprof(version, counters=AMD, time_ns=1_000_000, name=TRIAD):
    """Returns two launches. Only version 3 quotes every text, and has one counter a row."""
    launches = [[at, f"{name} [clone .kd]", N, 256, START_NS, START_NS + time_ns] for at in range(2)]
    heads = ["Dispatch_Id", "Kernel_Name", "Grid_Size", "Workgroup_Size", "Start_Timestamp", "End_Timestamp"]
    if version == 3:
        rows = ([*launch, *counter] for launch in launches for counter in counters.items())
        return _text([[*heads, "Counter_Name", "Counter_Value"], *rows], csv.QUOTE_NONNUMERIC)
    heads = ["Index", "KernelName", "grd", "wgr", "BeginNs", "EndNs"] if version == 1 else heads
    return _text([[*heads, *counters], *([*launch, *counters.values()] for launch in launches)], csv.QUOTE_MINIMAL)


def lasting(milliseconds, metrics=NVIDIA):
    """Returns the metrics with another time for each launch."""
    return metrics | {DURATION: ("msecond", str(milliseconds))}


def imported(folder, *texts, baseline=None):
    """Returns the KernelRun of these exports, which are written to 0.csv, 1.csv and so on."""
    paths = [folder / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_kernels(paths, baseline)


def totals(run):
    """Returns the launches, the seconds, the FLOP and the bytes beyond L2 of all kernels together."""
    launches = time_s = flop = memory_bytes = 0
    for kernel in run.kernels:
        for batch in kernel.batches:
            launches += batch.launches
            time_s += batch.time_s
            if batch.work:
                flop += batch.launches * work_of(batch.work.operations)[0]
                memory_bytes += batch.launches * batch.work.unique_bytes
    return launches, time_s, flop, memory_bytes


def triads(launches, time_s):
    """Returns what `totals` equals for so many launches of the triad."""
    return pytest.approx((launches, time_s, launches * 2 * N, launches * 24 * N), rel=1e-4)
