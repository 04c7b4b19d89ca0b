"""What a loop becomes on a device, in terms that no language and no back end owns.

A front end makes it from the source. `plan/` evaluates it for the run, and the back ends print it. It holds no part
of a syntax tree, so it is stored with the results.
"""

from dataclasses import dataclass
from enum import Enum

from offlens.polyhedra.polynomial import Polynomial


class Memory(Enum):
    """How a port's heap objects get to the device. Globals and stack arrays are copied in either case."""

    SHARED = "shared"  # pages follow whoever touches them
    COPIES = "copies"


class Direction(Enum):
    IN = "in"
    OUT = "out"
    INOUT = "inout"


class Role(Enum):
    PRIVATE = "private"  # nothing reads it after the loop
    LAST = "last"  # the last work-item's value goes back
    INDUCTION = "induction"  # worked out from the position in the range
    REDUCTION = "reduction"
    FLAG = "flag"  # only ever set to one constant


class Purpose(Enum):
    EXTENT = "extent"  # to find the least and the greatest subscript
    CLASH = "clash"  # to make sure that no two work-items meet in an element
    TEMPORARY = "temporary"  # to make sure that a work-item writes an element before it reads it. One stands for all


@dataclass(frozen=True)
class Size:
    """Bytes per launch. A symbol of the formula is a loop's id, and stands for its trip count.

    Where trip counts do not give it, there is no formula. It is then the stretch from the least to the greatest
    subscript, or with `is_whole` the object that the array lies in, and the profile has both.
    """

    formula: Polynomial | None = None
    is_whole: bool = False
    is_conditional: bool = False  # it is zero in a call whose arguments keep the loop from the array
    most_bytes: int = 0  # the array's declared size, if it has one


@dataclass(frozen=True)
class Mention:
    """Where the source reads or writes an element. This is how an array is found in the profile."""

    file: str
    line: int
    column: int  # 0 in Fortran, whose profile has no true columns
    writes: bool
    moves_with: int = 0  # the id of the kernel's loop, if each of its iterations is sure to reach another element here


@dataclass(frozen=True)
class Array:
    """Each launch allocates it on the device, and copies it as its direction says."""

    name: str
    direction: Direction
    size: Size
    mentions: tuple[Mention, ...]
    returned: Size | None = None  # where less than its size goes back
    overwritten: Size | None = None  # written before any read. If that is all of it, nothing is copied in
    is_scratch: bool = False  # a temporary of each iteration, so every work-item is allocated one more
    section: str = ""  # how a Fortran clause names it, where its name is not enough
    is_sliced: bool = False  # a launch that copies it takes one slice only, such as `a(:, :, k)` for a steady `k`
    needs_shared: bool = False  # it cannot be copied: it is reached through stored pointers, or has no known extent
    may_stay: bool = True  # on the device between launches, as far as is known


@dataclass(frozen=True)
class Variable:
    """A variable from outside that the loop writes. A small array that is a temporary of each iteration is one too."""

    name: str
    role: Role
    size_bytes: int = 0  # that go to the device and back in each launch
    operator: str = ""  # of a reduction
    by_atomics: bool = False  # each work-item adds its part to the result itself
    needs_start: bool = False  # the kernel needs its value from before the loop
    is_live: bool = False  # it may be read after the loop
    mentions: tuple[Mention, ...] = ()  # where each update is itself atomic, as in Fortran: those updates


@dataclass(frozen=True)
class Accumulation:
    """Work-items combine values in elements of an array."""

    array: str
    operator: str
    by_atomics: bool  # or else there is a single element, and it is reduced as a variable would be
    mentions: tuple[Mention, ...]


@dataclass(frozen=True)
class Scan:
    """Ahead of a launch, the host goes through an array's subscripts, once for each iteration of a loop."""

    array: str
    purpose: Purpose
    loop: int


@dataclass(frozen=True)
class Kernel:
    loop: int
    nest: tuple[int, ...]  # the ids of the loops that form the range, outermost first
    range: tuple[int, ...]  # the same, from the slowest to the fastest
    arrays: tuple[Array, ...] = ()
    variables: tuple[Variable, ...] = ()
    accumulations: tuple[Accumulation, ...] = ()
    scans: tuple[Scan, ...] = ()
    tests: tuple[str, ...] = ()  # that the host makes first. Where one fails, the serial loop runs
    peeked: tuple[str, ...] = ()  # the arrays of which the host reads an element for a launch's range or tests
    warnings: tuple[str, ...] = ()
