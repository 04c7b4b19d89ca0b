"""The marks around a kernel: for what the host reads in order to launch it, and for what the kernel changes."""

from collections.abc import Iterable, Mapping, Sequence

from offlens.ir.pointers.host import union
from offlens.ir.pointers.objects import Effect, Target
from offlens.kernel.c import inspectors
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.symbolic.values import Value
from offlens.rewrite.memory.groups import Bits, Group
from offlens.rewrite.memory.mark_text import SUBSCRIPTS_MAY_CHANGE, whole_marks
from offlens.rewrite.memory.pointers import Pointers
from offlens.rewrite.printing.block import Setting


class LaunchMarks:
    def __init__(self, pointers: Pointers, bits: Bits, kernels: Sequence[BoundKernel]) -> None:
        self._pointers, self._bits = pointers, bits
        written = (array.cell for kernel in kernels for array in kernel.arrays if array.is_written)
        dirty = bits.of(filter(None, (bits.kept_group(pointers.storage(cell)) for cell in written)))
        # To read needs no mark where no kernel writes.
        self._needed = (dirty | bits.writes | bits.releases | bits.of(bits.scanned, Effect.WRITES)) & ~bits.lost

    def setting(self, instances: Sequence[BoundKernel], touched: int) -> Setting:
        """`instances` are those of one loop, and `touched` is what the IR shows that loop to do."""
        bits, kernel = self._bits, instances[0]
        arrays = [array for own in instances for array in own.arrays]
        found = {array.cell: bits.kept_group(self._pointers.storage(array.cell)) for array in arrays}
        # An array without a group may be the same memory as one with it. Neither then stays after this kernel.
        doubtful = union(self._in_array(cell, True) for cell, group in found.items() if group is None)
        groups = {cell: group for cell, group in found.items() if group and not bits.of([group]) & doubtful}
        used = union(self._in_array(array.cell, array.is_written) for array in arrays)
        used |= union(self._in_variable(cell, True) for own in instances for cell in _written_by_host(own))
        unkept = union(self._in_array(array.cell, array.is_written) for array in arrays if array.cell not in groups)
        scanned = union(self._in_array(cell, False) for cell in scanned_arrays(kernel))
        return Setting(
            groups={cell: f'"{group.name}"' for cell, group in groups.items()},
            reads_stale=" ".join(whole_marks(bits, scanned)),
            opening=tuple(self._opening(kernel, groups, touched, unkept)),
            closing=(SUBSCRIPTS_MAY_CHANGE,) if used & bits.scans else (),
            ahead_of_serial=tuple(whole_marks(bits, used)),
        )

    def _opening(self, kernel: BoundKernel, groups: Mapping[Cell, Group], touched: int, unkept: int) -> list[str]:
        """Returns a mark for each place that can be named, and for the whole of any other group that is touched."""
        bits, lines, whole = self._bits, [], unkept
        named = bits.of(groups.values())
        for place in _used_by_host(kernel):
            writes = place in _written_by_host(kernel)
            mask = (
                self._in_array(place.array, False) if isinstance(place, Element) else self._in_variable(place, writes)
            )
            if not place.text:
                whole |= mask
            elif mask & ~bits.scans:
                handing = f"offlens_hand_back(OFFLENS_VARIABLE({place.text}, 1));"
                lines.append(handing if writes else f"OFFLENS_HOST_READS({place.text});")
                named |= bits.of(bits.groups(mask))
        whole |= touched & ~named & self._needed
        return [*whole_marks(bits, whole & ~bits.scans), *dict.fromkeys(lines)]

    def _in_array(self, cell: Cell, writes: bool) -> int:
        size_bytes = cell.type.size_bytes if cell.type.is_fixed_array and not cell.is_pointer else 0
        return self._reached(self._pointers.elements(cell), writes, size_bytes)

    def _in_variable(self, cell: Cell, writes: bool) -> int:
        return self._reached(self._pointers.addresses(cell), writes, cell.type.size_bytes)

    def _reached(self, targets: Iterable[Target], writes: bool, size_bytes: int) -> int:
        effect = Effect.WRITES if writes else Effect.READS
        return self._bits.touched(targets, effect, max(size_bytes, 0)) & self._needed


def _limits(kernel: BoundKernel) -> list[Value]:
    """Returns the values that the ends of its arrays are worked out from."""
    extents = (extent for array in kernel.arrays for extent in (array.extent, array.returned) if extent)
    intervals = (interval for extent in extents for interval in extent.intervals)
    return [limit for interval in intervals for limit in (interval.first, interval.end, interval.condition)]


def scanned_arrays(kernel: BoundKernel) -> list[Cell]:
    """Returns the arrays that the host reads in a scan, with the tables that lead to them."""
    if not kernel.scanned:
        return []
    read = (*inspectors.inputs(kernel.scanned), *(part for limit in _limits(kernel) for part in limit.walk()))
    cells = [value.place.array for value in read if isinstance(value.place, Element)]
    cells += (rows.table for rows in kernel.scanned_rows if isinstance(rows, Cell) and rows.table)
    for cell in cells:
        cells += [cell.table] if cell.table else []
    return list(dict.fromkeys(cells))


def _written_by_host(kernel: BoundKernel) -> list[Cell]:
    return [*(scalar.cell for scalar in kernel.scalars), *kernel.local_arrays]


def _used_by_host(kernel: BoundKernel) -> list[Cell | Element]:
    """Returns the variables, and the single elements, that the host uses for a launch. Subscripts come first."""
    trace, on_device = kernel.trace, {array.cell for array in kernel.arrays}
    firsts = [dimension.counter.first for dimension in trace.dimensions]
    values = (*kernel.counts, *_limits(kernel), *firsts, *trace.at_start.values(), *kernel.requires)
    places = [part.place for value in values for part in value.walk() if not part.varies]
    variables = [use.cell for use in trace.uses if not use.cell.is_pointer]
    variables += (cell.value_holder or cell for cell in trace.arrays if cell not in on_device)  # passed by value
    return list(dict.fromkeys([*variables, *(place for place in reversed(places) if isinstance(place, Element))]))
