"""How much of each array a kernel needs, and which way it goes."""

from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.c.bound import BoundArray
from offlens.kernel.c.extents import Extent, whole
from offlens.kernel.c.liveness import is_live
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sharing import Sharing
from offlens.kernel.c.sizes import Sizes
from offlens.kernel.c.sources import Site
from offlens.kernel.c.trace import Access, Trace
from offlens.kernel.kernel import Array, Direction, Size
from offlens.kernel.refusal import Refusal, together
from offlens.kernel.request import Options
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter

_MOST_LOCAL_BYTES = 4096


class ArrayPlanner:
    def __init__(self, site: Site, trace: Trace, options: Options, sharing: Sharing) -> None:
        self._site, self._trace, self._options, self._sharing = site, trace, options, sharing
        self._extents, self._sizes = sharing.extents, Sizes(trace, site.loop.is_block)
        self.local_arrays: list[Cell] = []  # temporaries that a work-item declares for itself
        self.gaps: list[Refusal] = []

    def arrays(self) -> list[BoundArray]:
        """Returns those that lie in the device's memory. One inside a small struct that is only read is an argument."""
        written = {access.element.array for access in self._trace.accesses if access.writes}
        found, refusals = [], []
        for cell in self._trace.arrays:
            is_argument = cell.value_holder and not any(map(cell.value_holder.overlaps, written))
            try:
                if not is_argument and (array := self._array(cell)):
                    found.append(array)
            except Refusal as refusal:
                refusals.append(refusal)
        if refusals:
            raise together(refusals)
        return found

    def _array(self, cell: Cell) -> BoundArray | None:
        accesses = [access for access in self._trace.accesses if access.element.array == cell]
        writes = [access for access in accesses if access.writes]
        why_shared = self._why_shared(cell)
        may_rehearse = self._options.abilities.needs_cxx
        is_scratch = bool(writes) and self._sharing.settle(cell, accesses, not why_shared, may_rehearse)
        is_rehearsed = cell in self._sharing.rehearsed
        is_small = cell.type.is_fixed_array and cell.type.size_bytes <= _MOST_LOCAL_BYTES
        if is_scratch and not is_rehearsed and is_small and cell.named == cell and not is_live(cell, self._site):
            self.local_arrays.append(cell)
            return None
        mentions = tuple(dict.fromkeys(access.mention for access in accesses))
        direction = Direction.INOUT if writes else Direction.IN
        extent = Extent(inspected=tuple(accesses)) if is_rehearsed else why_shared or self._extent(cell, accesses)
        if isinstance(extent, Refusal):
            if self._options.abilities.shares_memory and not is_scratch:
                stated = Array(cell.label, direction, Size(), mentions, needs_shared=True)
                return BoundArray(stated, cell, Extent(), why_shared=extent)
            if not self._options.with_gaps or why_shared:
                raise extent
            self.gaps.append(extent)
            extent = whole(values.name(f"COUNT_OF_{cell.name}"))
        stated = Array(cell.label, direction, self._sizes.of(cell, extent), mentions, is_scratch=is_scratch)
        array = BoundArray(stated, cell, extent)
        return self._with_fewer_copies(array, accesses, writes) if writes and not is_scratch else array

    def _why_shared(self, cell: Cell) -> Refusal | None:
        node = self._trace.arrays[cell]
        if not cell.text:
            return node.refusal(
                f"`{cell.top_table.label}` is private, and no public member function gives its address. "
                "Add one that returns a reference."
            )
        abilities, is_smart = self._options.abilities, cell.type.is_smart_pointer
        can_call = abilities.runs_smart_pointers if is_smart else abilities.runs_library
        if cell.table and cell.type.library_name and not can_call:
            able = "SYCL" if is_smart else "SYCL, CUDA or HIP"
            raise node.refusal(
                f"`{cell.table.label}` holds `std::{cell.type.library_name}`s, whose members only a kernel in {able} "
                "can call. Port to that, or keep the numbers in one flat array."
            )
        if cell.table:
            return node.refusal(
                f"`{cell.table.label}` holds pointers, which only shared memory keeps valid. "
                "Port to SYCL, CUDA or HIP with shared memory, or keep the numbers in one flat array."
            )
        return None

    def _with_fewer_copies(self, array: BoundArray, accesses: Sequence[Access], writes: Sequence[Access]) -> BoundArray:
        cell, extent, copies_parts = array.cell, array.extent, self._options.abilities.copies_parts
        if extent.is_one_interval and self._sharing.is_written_first(accesses):
            distinct = [write for write in writes if self._is_whole_and_distinct(write)]
            stores = next(filter(None, map(self._extents.iterations, distinct)), None)
            only = extent.intervals[0]
            is_all = stores == self._sharing.sets.algebra.tidy(values.binary("-", only.end, only.first))
            if cell.type.element.sort != "array" and (is_all or self._extents.fills(writes, only)):
                return replace(array, stated=replace(array.stated, direction=Direction.OUT))
            if copies_parts and stores and _is_nest_from_zero(distinct[0]):
                stated = replace(array.stated, overwritten=self._sizes.of_numbers(cell, stores))
                return replace(array, stated=stated, overwritten=stores)
        back = self._extents.of(cell, writes)
        if copies_parts and back.is_one_interval and back.intervals != extent.intervals and not self._given(cell):
            return replace(array, stated=replace(array.stated, returned=self._sizes.of(cell, back)), returned=back)
        return array

    def _is_whole_and_distinct(self, write: Access) -> bool:
        """Whether it writes another whole element each time."""
        return not write.element.members and self._sharing.conflicts.is_injective(write)

    def _given(self, cell: Cell) -> str | None:
        return self._options.extents.get(cell.label) or self._options.extents.get(cell.name)

    def _extent(self, cell: Cell, accesses: Sequence[Access]) -> Extent | Refusal:
        if given := self._given(cell):
            constant = int(given) if given.isdecimal() else None
            return whole(values.name(given if given.isidentifier() or constant else f"({given})", constant=constant))
        extent = self._extents.of(cell, accesses)
        if not extent.missing:
            return extent
        return extent.missing.node.refusal(
            f"The extent of `{cell.label}` cannot be derived from its subscripts. "
            f"Give the number of its elements with --extent {cell.label}=COUNT, in the program's variables."
        )


def _is_nest_from_zero(write: Access) -> bool:
    steps = write.context
    return len(steps) > 1 and all(isinstance(step, Counter) and step.first == values.ZERO for step in steps)
