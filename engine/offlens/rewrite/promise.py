"""What a port is estimated to gain and to move, for the input that was analysed."""

from dataclasses import dataclass

from offlens.kernel.kernel import Memory
from offlens.model.projection import Interval, Projection


@dataclass(frozen=True)
class Promise:
    """The field names are keys of the JSON of `--rewrite`."""

    device: str
    memory: Memory | None
    speedup: float | None  # of the whole program
    speedup_range: Interval | None
    measured_time_s: float | None
    estimated_time_s: float | None
    ported_fraction: float | None  # of the measured time
    to_device_bytes: int | None
    from_device_bytes: int | None
    launches: int | None
    startup_s: float | None = None  # of the GPU, which the speedup and the estimated time include
    long_run_speedup: float | None = None  # without it

    @property
    def moved_bytes(self) -> int | None:
        if self.to_device_bytes is None or self.from_device_bytes is None:
            return None
        return self.to_device_bytes + self.from_device_bytes


def promise_of(projection: Projection) -> Promise:
    """`projection` offloads the loops of the port, and no others."""
    assert projection.device
    program = projection.program
    return Promise(
        device=projection.device.label,
        memory=projection.port.memory if projection.port else None,
        speedup=program.amdahl_speedup,
        speedup_range=program.amdahl_speedup_range,
        measured_time_s=program.measured_time_s,
        estimated_time_s=program.estimated_time_s,
        ported_fraction=program.accelerated_fraction,
        to_device_bytes=program.to_device_bytes,
        from_device_bytes=program.from_device_bytes,
        launches=program.launches,
        startup_s=program.startup_s,
        long_run_speedup=program.long_run_speedup,
    )
