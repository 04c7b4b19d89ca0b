"""Reads the file that the sampler fills in each process. `runtime/sampler.h` describes it."""

import os
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from offlens.collect.capture import damaged, rank_of
from offlens.collect.timeline import EVENT, share_time
from offlens.errors import OfflensError
from offlens.places import Place

_HEADER = struct.Struct(f"4q64s{1 << 17}s{1 << 17}s")
_VERSION, _MOST_THREADS, _MOST_EVENTS = 1, 1 << 17, 1 << 21
_POOLS = ("libgomp", "libomp", "libiomp", "libtbb.")
_DRIVERS = ("libOpenCL", "libsycl", "libur_", "libpocl", "libintelocl", "libcpu_device", "libtask_executor", "libcuda")
_STARTING_FRAMES = 4  # libc's two, the sampler's, and the thread's own function
Frames = tuple[tuple[str, int], ...]  # binary and address in it, outermost first


@dataclass(frozen=True)
class Stack:
    python_line: Place | None
    origin: Frames  # in another thread: where it was created, or where its pool was given this work
    in_pool: bool
    frames: Frames
    ticks: float  # of elapsed time
    samples: float


@dataclass(frozen=True)
class Samples:
    rank: int
    machine: bytes
    modules: frozenset[str]
    stacks: list[Stack]
    threads: int


def read_samples(folder: Path, most_ticks: float) -> list[Samples]:
    files = [file for file in sorted(folder.iterdir()) if file.stat().st_size >= _HEADER.size]
    if not files:
        raise OfflensError(
            "The sampler could not start in the program. It needs free space in the project directory, which every "
            "node must see, and cannot enter a set-user-id program."
        )
    try:
        return [_read(file, most_ticks) for file in files]
    except (ValueError, IndexError) as error:
        raise damaged("survey") from error


def _read(path: Path, most_ticks: float) -> Samples:
    with path.open("rb") as file:
        version, words, count, threads, machine, listing, lines = _HEADER.unpack(file.read(_HEADER.size))
    if version not in (0, _VERSION) or not 0 <= count <= _MOST_EVENTS or not 0 <= 8 * words <= path.stat().st_size:
        raise ValueError(path)
    births = np.fromfile(path, np.uint32, min(threads, _MOST_THREADS), offset=_HEADER.size)
    events = np.fromfile(path, EVENT, count, offset=(start := _HEADER.size + 4 * _MOST_THREADS))
    if np.any((events["since"] > events["until"]) | (events["until"] > most_ticks)):
        raise ValueError(path)
    table = np.fromfile(path, np.int64, words, offset=start + EVENT.itemsize * _MOST_EVENTS)
    rows = (line.split(" ", 3) for line in os.fsdecode(listing.rstrip(b"\0")).splitlines())
    modules = [(int(bias), int(low), int(high), name) for bias, low, high, name in rows]

    @cache
    def locate(address: int) -> tuple[str, int]:
        return next(((name, address - bias) for bias, low, high, name in modules if low <= address < high), ("", 0))

    @cache
    def frames_at(index: int) -> Frames:
        if not index:
            return ()
        leaf, *returns = table[index + 2 : index + 2 + table[index + 1]].tolist()
        return (*(locate(address - 1) for address in reversed(returns)), locate(leaf))

    def pool_depth(index: int) -> int:
        named = (os.path.basename(name) for name, _ in frames_at(index))
        return next((at for at, name in enumerate(named) if name.startswith(_POOLS + _DRIVERS)), 0)

    def in_driver(index: int) -> bool:
        return any(os.path.basename(name).startswith(_DRIVERS) for name, _ in frames_at(index))

    def is_idle(index: int) -> bool:
        names = [os.path.basename(name) for name, _ in frames_at(index)]
        # OpenBLAS's own threads spin from the start. Its time is that of the thread that calls it.
        return names[-1].startswith(_POOLS) or any("openblas" in name for name in names[:_STARTING_FRAMES])

    def python_line(offset: int) -> Place | None:
        line, function, file = os.fsdecode(lines[offset:].partition(b"\n")[0]).split(" ", 2) if offset else ("", "", "")
        return Place(file, int(line), 0, function) if offset else None

    shares, working = share_time(events, births, pool_depth, is_idle, in_driver)
    stacks = [
        Stack(python_line(line), frames_at(origin)[: depth or None], bool(depth), frames_at(stack), *share)
        for (line, origin, stack), share in shares.items()
        for depth in [pool_depth(origin)]
    ]
    return Samples(rank_of(path), machine, frozenset(module[3] for module in modules), stacks, working)
