"""What was measured of the kernels that a program launched. Amounts are sums, unless a field says otherwise."""

from dataclasses import dataclass, field
from typing import Literal

from offlens.common.places import Place
from offlens_devices import Device

Direction = Literal["to device", "from device", "on device"]
OWN_SOURCE = "OpenCL"  # of a run that offlens collected itself


@dataclass(frozen=True)
class Accelerator:
    """The device that really ran kernels."""

    name: str
    kind: Literal["GPU", "CPU", "accelerator"]
    platform: str
    version: str = ""
    driver: str = ""
    compute_units: int | None = None
    memory_bytes: int | None = None

    @property
    def label(self) -> str:
        return self.name if self.kind == "GPU" else f"{self.name} ({self.kind} device)"


@dataclass(frozen=True)
class Accesses:
    """Loads or stores of global memory. Pieces are what 32 neighbouring work-items touch, of 32, 64 and 128 bytes."""

    count: float
    size_bytes: float
    pieces: tuple[float, float, float]  # per access
    writes: bool


@dataclass(frozen=True)
class Work:
    """Of one launch."""

    operations: dict[str, float]
    loaded_bytes: float | None  # of global memory
    stored_bytes: float | None
    local_bytes: float | None
    unique_bytes: float
    group_bytes: float  # that work-groups load, each sector once per group
    accesses: tuple[Accesses, ...]
    idle_operations: dict[str, float] = field(default_factory=dict)  # that lanes sit through
    instructions: dict[str, float] = field(default_factory=dict)  # other than operations
    footprints: tuple[tuple[float, float], ...] = ()  # bytes that the first so many work-items touch
    atomic_sectors: float = 0.0
    atomic_queue: float = 0.0
    waits: float = 0.0  # for memory, of all work-items
    levels_bytes: dict[str, float] = field(default_factory=dict)  # where a vendor's counters measured them


@dataclass(frozen=True)
class Batch:
    """Launches of about one size. The sizes are those of the first."""

    launches: int
    time_s: float
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None  # None where the driver chose
    work_items: float  # per launch
    work: Work | None


@dataclass(frozen=True)
class Kernel:
    name: str
    symbol: str
    place: Place | None
    accelerator: int
    batches: tuple[Batch, ...]
    counted_share: float = 0.0  # of its work-items; the others are scaled from them
    why_not_counted: str = ""
    ported_from: str = ""  # the key of a Prediction


@dataclass(frozen=True)
class Transfer:
    direction: Direction
    count: int
    size_bytes: int
    time_s: float


@dataclass(frozen=True)
class KernelRun:
    source: str  # OpenCL, Nsight Compute or rocprof
    command: tuple[str, ...]
    elapsed_s: float | None
    busy_s: float  # while any command ran on a device
    accelerators: tuple[Accelerator, ...]
    limits: tuple[Device | None, ...]  # of each accelerator: measured on it, or a device file's
    kernels: tuple[Kernel, ...]
    transfers: tuple[Transfer, ...] | None
    cycle_bytes: float = 1e30  # what the kernels that run repeatedly touch together
    directory: str = ""
    warnings: tuple[str, ...] = ()
    sources: dict[str, str] = field(default_factory=dict)  # the digest of each file that holds a kernel

    @property
    def is_replayed(self) -> bool:
        """Whether offlens timed and counted the kernels itself. Otherwise a vendor's profiler did."""
        return self.source == OWN_SOURCE


@dataclass(frozen=True)
class Prediction:
    """What was estimated for a loop before offlens ported it."""

    file: str
    line: int
    function: str
    device: str
    launches: int
    kernel_time_s: float
    cpu_time_s: float | None
