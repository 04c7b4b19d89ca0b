"""The published timings, and the run of the installed `offlens` that stands for each."""

import csv
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
SOURCE = HERE / "kernels.c"
CALIBRATION_SUITES = ("BabelStream", "gpu-benches")
REPEATS = 2
_FUNCTIONS = {"memset": "fill", "2mm": "mm2", "3mm": "mm3", "naive": "sgemm", "coalesced": "sgemm"}
_FUNCTIONS["small-kernels scale"] = "scale"
_RUN_ONCE = ("gemm", "mm2", "mm3", "sgemm", "adi", "fdtd_2d", "floyd_warshall", "jacobi_1d", "jacobi_2d")
# Cards without a file of their own are a relative with their measured triad bandwidth and queued launch interval.
_DEVICES = {
    "NVIDIA V100": ("v100", ""),
    "NVIDIA H100": ("h100", ""),
    "NVIDIA RTX A6000": ("rtx_a6000", ""),
    "NVIDIA A100 SXM4 40GB": ("a100", ""),
    "NVIDIA A100 SXM4 80GB": ("a100", "Memory_BW=1772.4e9"),
    "NVIDIA H200": ("h100", "Memory_BW=3783e9,L2_BW=9920.3e9"),
    "NVIDIA L40": ("rtx4090", "EU_count=142,Memory_BW=831e9,L2_size=96MB"),
    "NVIDIA RTX 2080 Ti": ("t4", "EU_count=68,Memory_BW=555.7e9"),
    "AMD MI100": ("mi100", ""),
    "AMD MI210": ("mi210", ""),
    "AMD MI250X": ("mi250x", ""),
    "AMD MI300A": ("mi300a", ""),
    "AMD RX 6900 XT": (
        "mi100",
        "EU_count=80,Memory_BW=437e9,L2_size=4MB,L2_BW=4645.1e9,LLC_size=128MB,Launch_latency=3.28us",
    ),
    "Intel UHD P630": ("gen9_gt2", "Memory_BW=35.3e9"),
    "Intel Iris Pro 580": ("gen9_gt4e", "Memory_BW=27.3e9"),
}


@dataclass(frozen=True)
class Row:
    kernel: str
    function: str
    sizes: tuple[str, ...]
    card: str
    category: str
    measured_s: float
    scored: bool

    @property
    def repeats(self) -> int:
        """Repeating a kernel warms the caches, as in the measurement. The long ones do that by themselves."""
        return 1 if self.function in _RUN_ONCE else REPEATS

    @property
    def run_name(self) -> str:
        return "-".join((self.function, *self.sizes))

    @property
    def device_options(self) -> list[str]:
        name, changes = next(device for start, device in _DEVICES.items() if self.card.startswith(start))
        return [f"--config={name}", f"--set-parameter={changes}"]

    def mapping_options(self) -> list[str]:
        """What tells offlens the thread mapping that was measured."""
        marked = kernel_lines()
        options = [f"--set-parallel={','.join(f'kernels.c:{line}' for line in marked)}", "--no-assume-dependencies"]
        for line in (line for line, (function, _) in marked.items() if function == self.function):
            options += {
                "outer": [f"--thread-mapping=kernels.c:{line}"],
                "atomic": [f"--use-atomics=kernels.c:{line}"],
            }.get(marked[line][1], [])
            if self.kernel == "naive":
                options.append(f"--thread-mapping=kernels.c:{line + 1},kernels.c:{line}")
        return options


def kernel_lines() -> dict[int, tuple[str, str]]:
    """The function and the mark of each loop that was a kernel."""
    marked, function = {}, ""
    for number, line in enumerate(SOURCE.read_text().split("\n"), 1):
        if line.startswith(("KERNEL ", "static inline")):
            function = line.partition("(")[0].split()[-1]
        if "// kernel" in line:
            marked[number] = function, line.partition("// kernel")[2].strip()
    return marked


def read_rows() -> list[Row]:
    rows = []
    with (HERE / "timings.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            name = row["kernel"].split("_", 1)[-1].lower()
            sizes = tuple(size.partition("=")[2] for size in row["problem_size"].split(";"))
            scored = row["suite"] not in CALIBRATION_SUITES
            rows.append(
                Row(
                    row["kernel"],
                    _FUNCTIONS.get(name, name),
                    sizes,
                    row["device"],
                    row["category"],
                    float(row["measured_seconds"]),
                    scored,
                )
            )
    return rows


def offlens(project: Path, *arguments: str) -> str:
    command = [sys.executable, "-m", "offlens", "--quiet", f"--project-dir={project}", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def count_all(rows: list[Row], work: Path) -> None:
    """A counting run per kernel and size. Those that `work` already holds are kept."""
    missing = {row.run_name: row for row in rows if not (work / row.run_name / "results.json").exists()}
    if missing:
        offlens(work / "first", "--collect=tripcounts", "--", str(SOURCE), "copy", "1", "1")

    def count(row: Row) -> None:
        project = work / row.run_name
        shutil.copytree(work / "first" / "cache", project / "cache", dirs_exist_ok=True)
        offlens(project, "--collect=tripcounts", "--", str(SOURCE), row.function, str(row.repeats), *row.sizes)
        shutil.rmtree(project / "cache")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(count, sorted(missing.values(), key=lambda row: -row.measured_s)))
