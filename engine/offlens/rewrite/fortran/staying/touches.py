"""What a statement does to arrays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.staying.paths import Path


class Act(Enum):
    READ = "read"  # by the host
    WRITE = "write"  # of any part, by the host
    KERNEL_READ = "kernel read"
    KERNEL_WRITE = "kernel write"
    SWAP = "swap"  # of two pointers or allocatable arrays: each keeps its memory, under the other's name
    POINT = "point"  # the name then stands for other memory
    ALLOCATE = "allocate"  # or deallocate
    UNMARKED = "unmarked"  # the host may read or write it, where no update can be put


BY_HOST = (Act.READ, Act.WRITE)
BY_KERNEL = (Act.KERNEL_READ, Act.KERNEL_WRITE)
RENAMING = (Act.SWAP, Act.POINT, Act.ALLOCATE)


@dataclass(frozen=True)
class Touch:
    path: Path
    act: Act
    place: Written | None = None  # of a kernel, or of what ends a region
    reason: str = ""  # for that, in words that follow "which"
    repeats: bool = False  # a loop is around the kernel


@dataclass(frozen=True)
class Actual:
    """A variable, or a part of one, as a designator names it."""

    path: Path
    is_part: bool = False
    is_scattered: bool = False  # it may have gaps, so a call may work on a copy of it


@dataclass(eq=False)
class Invocation:
    procedure: ProgramUnit
    actuals: dict[Symbol, Actual]  # by dummy


@dataclass
class Facts:
    """Of one statement. Those of a construct are of its own lines, without what it holds."""

    touches: set[Touch] = field(default_factory=set)
    invocations: list[Invocation] = field(default_factory=list)


def on_the_way(path: Path, act: Act, place: Written | None = None, reason: str = "") -> Iterator[Touch]:
    """Yields a touch of each array that holds a place. One that only holds a pointer to it is read."""
    for array in path.arrays():
        rest = path.symbols[len(array.symbols) :]
        if any(symbol.is_indirect for symbol in rest):
            yield Touch(array, Act.READ)
        else:
            yield Touch(array, act, place, reason)
