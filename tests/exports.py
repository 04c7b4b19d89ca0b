"""Exports in the layouts of Nsight Compute and rocprof, with figures of our own: a triad on 2^24 doubles."""

import csv
import io

N = 1 << 24
TRIAD = "void triad<double>(double *, const double *, long)"
OPERATIONS = "sm__sass_thread_inst_executed_op_{}_pred_on.sum"
NVIDIA = {  # the unit, and the value
    "device__attribute_display_name": ("", "Tesla V100-SXM2-16GB"),
    "gpu__time_duration.sum": ("usecond", "1,000.00"),
    "dram__bytes.sum": ("Mbyte", "402.65"),
    "lts__t_bytes.sum": ("Kbyte", "402,653.18"),
    "l1tex__t_bytes.sum": ("byte", "402,653,184"),
    **{OPERATIONS.format(each): ("inst", "0") for each in ("fadd", "fmul", "ffma", "dadd", "dmul")},
    OPERATIONS.format("dfma"): ("inst", "16,777,216"),
    OPERATIONS.format("integer"): ("inst", "n/a"),
}
AMD = {f"SQ_INSTS_VALU_{kind}_F{bits}": 0 for kind in ("ADD", "MUL", "FMA", "TRANS") for bits in (32, 64)}
AMD |= {"SQ_INSTS_VALU_FMA_F64": N // 64, "TCC_EA_RDREQ_sum": N // 4, "TCC_EA_RDREQ_32B_sum": 0}
AMD |= {"TCC_EA_WRREQ_sum": N // 8, "TCC_EA_WRREQ_64B_sum": N // 8}
_NOISE = '==PROF== Connected to process 7 (./app)\nsize, 3", said the program\n"ID", but no header\n'


def _text(rows):
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


def nsight(raw, metrics=NVIDIA, names=(TRIAD, TRIAD)):
    heads = ["ID", "Host Name", "Kernel Name", "Block Size", "Grid Size"]
    launches = [[at, "127.0.0.1", name, "(256, 1, 1)", "(65536, 1, 1)"] for at, name in enumerate(names)]
    units, values = zip(*metrics.values(), strict=True)
    if raw:
        return _NOISE + _text([[*heads, *metrics], [*[""] * len(heads), *units], *([*e, *values] for e in launches)])
    rows = ([*each, name, *cells] for each in launches for name, cells in metrics.items())
    return _NOISE + _text([[*heads, "Metric Name", "Metric Unit", "Metric Value", "Rule Name"], *rows]) + "done, 1\n"


def rocprof(version, counters=AMD):
    start = 1_700_000_000_000_000_001  # beyond what a double holds exactly
    launches = [[at, f"{TRIAD} [clone .kd]", N, 256, start, start + 1_000_000] for at in range(2)]
    heads = ["Dispatch_Id", "Kernel_Name", "Grid_Size", "Workgroup_Size", "Start_Timestamp", "End_Timestamp"]
    if version == 3:
        return _text(
            [[*heads, "Counter_Name", "Counter_Value"], *([*e, *c] for e in launches for c in counters.items())]
        )
    heads = ["Index", "KernelName", "grd", "wgr", "BeginNs", "EndNs"] if version == 1 else heads
    return _text([[*heads, *counters], *([*each, *counters.values()] for each in launches)])
