"""The part of a Projection that is about kernels which really ran. Field names are the keys of the JSON report."""

from dataclasses import dataclass

from offlens.measured.accelerator import Accelerator, Prediction, Transfer
from offlens.measured.machine import Roof
from offlens.model.limiters import Limiter


@dataclass(frozen=True)
class KernelLevel:
    name: str
    traffic_bytes: int
    share_of_roof: float | None
    modelled: bool


@dataclass(frozen=True)
class WorkSize:
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    launches: int
    time_s: float


@dataclass(frozen=True)
class KernelEstimate:
    """On the target device. Transfers belong to the whole run, so a kernel has none."""

    kernel_time_s: float
    launch_tax_s: float
    transfer_tax_s: float
    time_s: float
    time_range_s: tuple[float, float]
    speedup: float
    speedup_range: tuple[float, float]
    bounded_by: tuple[Limiter, ...]
    limiters_s: dict[Limiter, float]
    memory_levels: tuple[KernelLevel, ...]
    occupancy: float
    anchored: bool  # scaled so that the model gives the measured time on the GPU that it was measured on
    to_device_bytes: None = None
    from_device_bytes: None = None
    with_reuse: None = None


@dataclass(frozen=True)
class KernelResult:
    name: str
    symbol: str
    file: str | None
    line: int | None
    column: int | None
    accelerator: int  # in the run's list
    launches: int
    time_s: float
    work_sizes: tuple[WorkSize, ...]
    counted_share: float  # of its work-items; the counts of the others are scaled
    why_not_counted: str | None
    predicted: Prediction | None
    flop: int | None = None
    integer_operations: int | None = None
    operations: dict[str, int] | None = None
    instruction_mix: dict[str, int] | None = None
    loaded_bytes: int | None = None
    stored_bytes: int | None = None
    local_bytes: int | None = None
    memory_levels: tuple[KernelLevel, ...] = ()
    lane_efficiency: float | None = None
    occupancy: float | None = None  # modelled
    limiter: Limiter | None = None  # the roof that it is nearest to
    share_of_roof: float | None = None
    headroom: float | None = None
    recommendations: tuple[str, ...] = ()
    estimate: KernelEstimate | None = None


@dataclass(frozen=True)
class RunResult:
    source: str
    accelerators: tuple[Accelerator, ...]
    roofs: tuple[tuple[Roof, ...], ...]  # of each accelerator; none if they are not known
    roofs_measured: bool  # true of the runs that offlens timed and counted itself
    elapsed_s: float | None
    busy_s: float
    idle_s: float | None
    kernel_time_s: float
    occupancy: float | None
    transfers: tuple[Transfer, ...] | None
    estimated_kernel_time_s: float | None = None  # on the target, with launches; uncounted kernels as measured
    estimated_transfer_tax_s: float | None = None
    speedup: float | None = None  # of kernels and transfers together
    speedup_range: tuple[float, float] | None = None
