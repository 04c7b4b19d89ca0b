"""A Kernel bound to the text of its loop, which a printer needs in order to spell it."""

from dataclasses import dataclass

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

    @property
    def is_written(self) -> bool:
        return self.stated.direction is not Direction.IN


@dataclass(frozen=True)
class BoundVariable:
    stated: Variable
    cell: Cell
    constant: int = 0  # the one value that a flag is set to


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
    requires: tuple[Value, ...]
    claimed: tuple[Access, ...]  # the host checks that no two work-items meet in these
    may_overlap: tuple[Cell | Element, ...]
    gaps: tuple[Refusal, ...]

    @property
    def order(self) -> list[int]:
        """Positions in the nest, from the slowest loop to the fastest."""
        return [self.stated.nest.index(loop) for loop in self.stated.range]
