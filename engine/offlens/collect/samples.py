"""Reads the file that `runtime/sampler.c` fills."""

import os
import struct
from array import array
from dataclasses import dataclass
from pathlib import Path

from offlens.errors import OfflensError

_HEADER = struct.Struct(f"4q{1 << 17}s")
_VERSION = 1


@dataclass(frozen=True)
class Stack:
    frames: tuple[tuple[str, int], ...]  # binary and address in it, outermost first
    samples: int
    time_s: float


@dataclass(frozen=True)
class Samples:
    stacks: list[Stack]
    threads: int


def read_samples(path: Path) -> Samples:
    if not path.exists() or path.stat().st_size < _HEADER.size:
        raise OfflensError(
            "The sampler could not start in the program. It needs free space in the project directory, and "
            "cannot enter a set-user-id program."
        )
    with path.open("rb") as file:
        version, used, _, threads, listing = _HEADER.unpack(file.read(_HEADER.size))
        assert version == _VERSION
        words = array("q", file.read(8 * used))
    lines = (line.split(" ", 3) for line in os.fsdecode(listing.rstrip(b"\0")).splitlines())
    modules = [(int(bias), int(low), int(high), name) for bias, low, high, name in lines]

    def locate(address: int) -> tuple[str, int]:
        return next(((name, address - bias) for bias, low, high, name in modules if low <= address < high), ("", 0))

    stacks, at = [], 1
    while at < used:
        _, depth, samples, nanoseconds = words[at : at + 4]
        leaf, *returns = words[at + 4 : at + 4 + depth]
        frames = (*(locate(address - 1) for address in reversed(returns)), locate(leaf))
        stacks.append(Stack(frames, samples, nanoseconds / 1e9))
        at += 4 + depth
    return Samples(stacks, threads)
