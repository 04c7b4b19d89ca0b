"""A Kernel bound to the text of its loop, which a printer needs in order to spell it."""

from dataclasses import dataclass

from offlens.kernel.c import inspectors
from offlens.kernel.c.extents import Extent
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.sources import Site
from offlens.kernel.c.trace import Access, Trace
from offlens.kernel.c.updates import Update
from offlens.kernel.kernel import Array, Direction, Kernel, Variable
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic.values import Value


@dataclass(frozen=True)
class BoundArray:
    """The sizes of `stated`, as expressions in the program's variables."""

    stated: Array
    cell: Cell
    extent: Extent
    returned: Extent | None = None
    overwritten: Value | None = None  # a number of numbers
    why_shared: Refusal | None = None  # why it cannot be copied. Its extent is then empty
    is_shared: bool = False  # the port has it in shared memory. `rewrite/memory/placing.py` decides that

    @property
    def has_extent(self) -> bool:
        """One in shared memory has an extent only where a test needs it, and it costs no scan."""
        return not self.is_shared or self.extent != Extent()

    @property
    def is_written(self) -> bool:
        return self.stated.direction is not Direction.IN


@dataclass(frozen=True)
class BoundVariable:
    stated: Variable
    cell: Cell
    constant: int = 0  # the one value that a flag is set to
    noted_with: Cell | None = None  # the minimum or maximum whose place it holds


@dataclass(frozen=True)
class ElementReduction:
    element: Element
    updates: tuple[Update, ...]


@dataclass(frozen=True)
class BoundKernel:
    stated: Kernel
    site: Site
    trace: Trace
    counts: tuple[Value, ...]  # of the loops of the nest
    arrays: tuple[BoundArray, ...]
    local_arrays: tuple[Cell, ...]  # declared outside, and a temporary of each iteration
    scalars: tuple[BoundVariable, ...]
    element_reductions: tuple[ElementReduction, ...]
    atomics: tuple[Update, ...]
    parallel_if: tuple[Value, ...]  # conditions under which work-items do not meet, and need nothing of the host
    claimed: tuple[Access, ...]  # the host checks that no two work-items meet in these
    overlaps: tuple[tuple[Cell | Element, Cell | Element], ...]  # pairs that may be one memory, and must not
    in_step: frozenset[Cell]  # arrays with the same subscripts, any of which may be the very same
    gaps: tuple[Refusal, ...]
    nan_updates: tuple[Update, ...] = ()  # after a NaN in one of these, the iterations run again in their order
    whole: frozenset[Cell] = frozenset()  # objects that it gets with their own type
    rehearsed: tuple[Cell, ...] = ()  # the host checks that an iteration reads only what it has written of these
    scanned_rows: tuple[Cell | Element, ...] = ()  # the host checks that these, and their rows, lie apart

    @property
    def requires(self) -> tuple[Value, ...]:
        """The conditions for a launch."""
        for_extents = (condition for array in self.arrays for condition in array.extent.requires)
        return tuple(dict.fromkeys((*self.parallel_if, *for_extents)))

    @property
    def may_overlap(self) -> tuple[Cell | Element, ...]:
        return tuple(dict.fromkeys(place for pair in self.overlaps for place in pair))

    @property
    def scanned(self) -> list[Access]:
        """The accesses whose subscripts the host goes through."""
        for_extents = (access for array in self.arrays for access in array.extent.inspected)
        in_rows = (access for access in self.trace.accesses if access.element.array in self.scanned_rows)
        return [*self.claimed, *for_extents, *in_rows]

    def host_loads(self) -> list[Element]:
        """Returns the elements that the host may read for a launch."""
        extents = [extent for array in self.arrays for extent in (array.extent, array.returned) if extent]
        intervals = [interval for extent in extents for interval in extent.intervals]
        read = [value for interval in intervals for value in (interval.first, interval.end, interval.condition)]
        read += (dimension.counter.first for dimension in self.trace.dimensions)
        read += (*self.counts, *self.requires, *self.trace.at_start.values(), *inspectors.inputs(self.scanned))
        return [part.place for value in read for part in value.walk() if isinstance(part.place, Element)]

    def writes(self, place: Cell | Element) -> bool:
        """Whether it writes a variable, an array, the rows behind an array, or an array that an object owns."""
        arrays = (array.cell for array in self.arrays if array.is_written)
        is_array = any(place in (*cell.lineage, cell.top_table) for cell in arrays)
        return is_array or any(scalar.cell == place for scalar in self.scalars)

    @property
    def order(self) -> list[int]:
        """Positions in the nest, from the slowest loop to the fastest."""
        return [self.stated.nest.index(loop) for loop in self.stated.range]
