"""Reads the file that the sampler fills in each process. `runtime/sampler/sampler.h` describes it."""

import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from offlens.collect.capture import damaged, rank_of
from offlens.collect.events import EVENT, Cover, Events, Mask, Numbers, State, lengths
from offlens.collect.run_kinds import RunKind
from offlens.collect.timeline import per_stack, share_time
from offlens.common.errors import OfflensError
from offlens.common.places import Place

_HEADER = struct.Struct(f"5q64s{1 << 13}s{1 << 17}s{1 << 17}s")
_VERSION, _MOST_THREADS, _MOST_EVENTS = 2, 1 << 17, 1 << 21
_LLVM_POOLS = ("libomp.", "libomp-", "libiomp")
_OPENMP_POOLS = ("libgomp", *_LLVM_POOLS)
_POOLS = ("libtbb.", *_OPENMP_POOLS)
_SYSTEM = ("libc.", "libc-", "libpthread", "libofflens_")
_DRIVERS = ("libOpenCL", "libsycl", "libur_", "libpocl", "libintelocl", "libcpu_device", "libtask_executor", "libcuda")
_STARTING_FRAMES = 4  # libc's two, the sampler's, and the thread's own function
_CODE_BLOCK_BYTES = 256
Frames = tuple[tuple[str, int], ...]  # binary and address in it, outermost first


@dataclass(frozen=True)
class Stack:
    python_line: Place | None
    origin: Frames  # in another thread: where it was created, or where its pool was given this work
    in_pool: bool
    frames: Frames
    ticks: float  # of elapsed time
    samples: float
    in_page_fault: bool
    in_mpi: bool


@dataclass(frozen=True)
class Activity:
    """What other ranks may have waited for. Each array has a row of starts and one of ends, in the machine's ticks."""

    in_mpi: Numbers  # of the first thread, as is the next
    outside_mpi: Numbers
    denied: Numbers  # a core
    core_ticks: float  # of work outside MPI, summed over the threads


@dataclass(frozen=True)
class Samples:
    rank: int
    machine: bytes
    modules: frozenset[str]
    stacks: list[Stack]
    threads: int
    cpus: frozenset[int]  # that it may run on
    activity: Activity


def read_samples(
    folder: Path, most_ticks: float, has_static_schedules: bool = False, holds: Sequence[tuple[float, float]] = ()
) -> list[Samples]:
    """Returns the samples of each process. With `has_static_schedules`, OpenMP divides all work beforehand.

    `holds` says from when until when, in the machine's ticks, offlens kept each of the run's system calls waiting.
    """
    files = [file for file in sorted(folder.iterdir()) if file.stat().st_size >= _HEADER.size]
    if not files:
        raise OfflensError(
            "The sampler could not start in the program. It needs free space in the project directory, which every "
            "node must see, and cannot enter a set-user-id program."
        )
    try:
        return [_read(file, most_ticks, has_static_schedules, np.reshape(holds, (-1, 2))) for file in files]
    except (ValueError, IndexError) as error:
        raise damaged(RunKind.SURVEY) from error


def _read(path: Path, most_ticks: float, has_static_schedules: bool, holds: Numbers) -> Samples:
    with path.open("rb") as file:
        header = _HEADER.unpack(file.read(_HEADER.size))
    version, words, count, threads, first_tick, machine, allowed, listing, lines = header
    if version not in (0, _VERSION) or not 0 <= count <= _MOST_EVENTS or not 0 <= 8 * words <= path.stat().st_size:
        raise ValueError(path)
    births = np.fromfile(path, np.uint32, min(threads, _MOST_THREADS), offset=_HEADER.size)
    events = np.fromfile(path, EVENT, count, offset=(start := _HEADER.size + 4 * _MOST_THREADS))
    if np.any((events["since"] > events["until"]) | (events["until"] > most_ticks)):
        raise ValueError(path)
    table = np.fromfile(path, np.int64, words, offset=start + EVENT.itemsize * _MOST_EVENTS)
    rows = (line.split(" ", 3) for line in os.fsdecode(listing.rstrip(b"\0")).splitlines())
    modules = [_Module(int(bias), int(low), int(high), name) for bias, low, high, name in rows]
    stacks = _Stacks(table, modules, has_static_schedules)
    cpus = frozenset(cpu for cpu, is_allowed in enumerate(allowed) if is_allowed)
    timeline = share_time(events, births, stacks, max(len(cpus), 1), Cover(*np.maximum(holds - first_tick, 0).T))
    timed = []
    for key, share in timeline.shares.items():
        depth = stacks.pool_depth(key.origin)
        timed.append(
            Stack(
                python_line=_python_line(lines, key.python_line),
                origin=stacks.frames(key.origin)[: depth or None],
                in_pool=bool(depth),
                frames=stacks.frames(key.stack),
                ticks=share.ticks,
                samples=share.samples,
                in_page_fault=bool(key.in_page_fault),
                in_mpi=stacks.in_mpi(key.stack),
            )
        )
    activity = _activity(events, timeline.works, per_stack(stacks.in_mpi, events["stack"]) > 0, first_tick)
    loaded = frozenset(module.path for module in modules)
    return Samples(rank_of(path), machine, loaded, timed, timeline.threads, cpus, activity)


def _python_line(lines: bytes, offset: int) -> Place | None:
    if not offset:
        return None
    line, function, file = os.fsdecode(lines[offset:].partition(b"\n")[0]).split(" ", 2)
    return Place(file, int(line), 0, function)


def _activity(events: Events, works: Mask, in_mpi: Mask, first_tick: int) -> Activity:
    intervals = np.stack([events["since"], events["until"]]) + float(first_tick)
    denied = events["state"] == State.DENIED
    first = (events["thread"] == 0) & ~denied
    core_ticks = float(lengths(events[works & ~in_mpi]).sum())
    return Activity(intervals[:, first & in_mpi], intervals[:, first & ~in_mpi], intervals[:, denied], core_ticks)


class _Module(NamedTuple):
    bias: int
    low: int
    high: int
    path: str


class _Stacks:
    """The sampler's table of stacks. Each is known by its index there, and 0 is the empty one."""

    def __init__(self, table: Numbers, modules: list[_Module], has_static_schedules: bool) -> None:
        self._table, self._modules, self._has_static_schedules = table, modules, has_static_schedules
        self._sites: dict[Frames, int] = {}
        self._locate, self.frames, self._names = cache(self._located), cache(self._frames), cache(self._binaries)

    def _located(self, address: int) -> tuple[str, int]:
        holder = next((module for module in self._modules if module.low <= address < module.high), None)
        return (holder.path, address - holder.bias) if holder else ("", 0)

    def _frames(self, index: int) -> Frames:
        if not index:
            return ()
        leaf, *returns = self._table[index + 2 : index + 2 + self._table[index + 1]].tolist()
        return (*(self._locate(address - 1) for address in reversed(returns)), self._locate(leaf))

    def _binaries(self, index: int) -> list[str]:
        return [os.path.basename(path) for path, _ in self.frames(index)]

    def pool_depth(self, index: int) -> int:
        """Returns how many frames lie outside the first call of a pool's library, or 0 if there is none."""
        return next((at for at, name in enumerate(self._names(index)) if name.startswith(_POOLS + _DRIVERS)), 0)

    def fork_site(self, index: int) -> int:
        depth = self.pool_depth(index)
        return self._sites.setdefault(self.frames(index)[:depth], len(self._sites) + 1) if depth else 0

    def forks_fixed_shares(self, index: int) -> bool:
        depth = self.pool_depth(index)
        return self._has_static_schedules and depth > 0 and self._names(index)[depth].startswith(_OPENMP_POOLS)

    def code_block(self, index: int) -> int:
        return int(self._table[index + 2]) // _CODE_BLOCK_BYTES

    def in_driver(self, index: int) -> bool:
        return any(name.startswith(_DRIVERS) for name in self._names(index))

    def in_mpi(self, index: int) -> bool:
        return any(name.startswith("libmpi") for name in self._names(index))

    def is_idle(self, index: int) -> bool:
        names = self._names(index)
        # LLVM's pool yields and sleeps through the C library. Under another, a call of that may be a loop's tail call.
        caller = next((name for name in reversed(names) if name and not name.startswith(_SYSTEM)), "")
        # OpenBLAS's own threads spin from the start. Its time is that of the thread that calls it.
        is_blas_thread = any("openblas" in name for name in names[:_STARTING_FRAMES])
        return names[-1].startswith(_POOLS) or caller.startswith(_LLVM_POOLS) or is_blas_thread
