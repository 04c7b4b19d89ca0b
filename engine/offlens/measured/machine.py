"""The machine that a program ran on, and the limits that were measured on it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Cache:
    name: str  # L1, L2, ...
    size_bytes: int  # of one instance
    shared_by: int  # of the CPUs that offlens may use


@dataclass(frozen=True)
class Host:
    name: str
    processor: str
    system: str
    cpus: int  # that offlens may use
    caches: tuple[Cache, ...]  # for data, nearest first

    @property
    def cache_bytes(self) -> float:
        """What the caches of all its CPUs hold together."""
        return sum(cache.size_bytes * self.cpus / max(cache.shared_by, 1) for cache in self.caches)

    def is_like(self, other: "Host") -> bool:
        """Whether one core of either has the same limits."""
        own, others = ([cache.size_bytes for cache in host.caches] for host in (self, other))
        return self.processor == other.processor and own == others


@dataclass(frozen=True)
class Roof:
    name: str
    kind: Literal["float", "int", "memory"]
    rate: float  # operations or bytes per second


@dataclass(frozen=True)
class Roofs:
    host: Host
    one_core: tuple[Roof, ...]
    all_cores: tuple[Roof, ...]
