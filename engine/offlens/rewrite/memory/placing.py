"""Decides which arrays of a port are in shared memory, and what the host must then still test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from offlens.kernel.c import inspectors
from offlens.kernel.c.bound import BoundArray, BoundKernel
from offlens.kernel.c.extents import Extent
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.refusal import Refusal, together
from offlens.rewrite.memory.pointers import Object, Pointers
from offlens.rewrite.memory.sharing import Sharing

Place = Cell | Element
_ARGUMENT_BYTES = 256  # up to which a snapshot is a kernel's argument, and costs no copy


class Placer:
    def __init__(self, pointers: Pointers, sharing: Sharing, shares_all: bool, runs_smart_pointers: bool) -> None:
        """Without `shares_all`, only what cannot be copied is shared."""
        self._pointers, self._sharing, self._shares_all = pointers, sharing, shares_all
        self._runs_smart_pointers = runs_smart_pointers

    def shared_objects(self, kernels: Sequence[BoundKernel]) -> frozenset[Object]:
        """Returns those that must move. It refuses a kernel that needs one which cannot."""
        found: set[Object] = set()
        for kernel in kernels:
            refusals, owners = [], _owners_of_unnamed(kernel)
            for array in kernel.arrays:
                if not (self._shares_all or array.why_shared or not owners.isdisjoint(array.cell.lineage)):
                    continue
                objects = self._pointers.storage(array.cell)
                if not (why_not := self._sharing.why_not(objects)):
                    found |= objects
                elif needed := array.why_shared:
                    lack = needed.reason.partition(". ")[0]
                    remedy = "" if array.cell.table else f" {needed.reason.partition('. ')[2]} Or else share it:"
                    refusals.append(Refusal(needed.file, needed.line, f"{lack}.{remedy} {why_not}"))
            if refusals:
                raise together(refusals)
        return frozenset(found)

    def whole_objects(self, kernel: BoundKernel, moved: frozenset[Object]) -> frozenset[Cell]:
        """Returns the objects of which a copy of the bytes serves the kernel, so that their functions can be called."""
        trace = kernel.trace
        wanted = {*trace.methods, *trace.passed, *_owners_of_unnamed(kernel)}
        holders = (link for cell in (*trace.arrays, *(use.cell for use in trace.uses)) for link in cell.lineage[:-1])
        small = (link for link in holders if link.type.sort == "record" and link.type.size_bytes <= _ARGUMENT_BYTES)
        wanted |= {
            link for link in small if not link.type.is_small_value and link.key != ("this", "*") and not link.table
        }
        objects = (cell for cell in wanted if cell.text and cell.type.sort in ("record", "container"))
        objects = (cell for cell in objects if cell.key != ("this",) and not cell.table)
        return frozenset(cell for cell in objects if self._can_be_whole(kernel, cell, moved))

    def _can_be_whole(self, kernel: BoundKernel, cell: Cell, moved: frozenset[Object]) -> bool:
        trace = kernel.trace
        arrays = [array.cell for array in kernel.arrays if cell in array.cell.lineage]
        touched = [other for other in (*arrays, *(use.cell for use in trace.uses)) if cell in other.lineage]
        links = [link for other in touched for link in other.lineage[len(cell.lineage) :]]
        if not self._runs_smart_pointers and any(link.type.is_smart_pointer for link in links):
            return False
        if any(link.name == "*" or link.type.is_reference for link in links):
            return False
        if any(cell.overlaps(scalar.cell) for scalar in kernel.scalars):
            return False
        in_place = any(not (array.type.holds_row or array.table) for array in arrays)
        if in_place or not all(self._pointers.storage(array) <= moved for array in arrays):
            return False
        members = (node for node, _ in trace.mentions if node.kind == "MEMBER_REF_EXPR")
        return not (cell.is_member_of_this and any(node.starts_in_macro for node in members))

    def placed(self, kernel: BoundKernel, moved: frozenset[Object]) -> BoundKernel:
        """Returns the kernel without the extents and the tests that it no longer needs."""
        shared = {array.cell for array in kernel.arrays if moved and self._pointers.storage(array.cell) <= moved}
        kernel = self._with_fewer_tests(kernel)
        arrays = [self._as_shared(kernel, array) if array.cell in shared else array for array in kernel.arrays]
        for array in arrays:
            is_tested = array.cell in (*kernel.may_overlap, *kernel.scanned_rows)
            is_passed = not kernel.whole.isdisjoint(array.cell.lineage)
            if array.why_shared and not array.cell.text and (is_tested or not is_passed):
                raise array.why_shared
        return replace(kernel, arrays=tuple(arrays))

    def _as_shared(self, kernel: BoundKernel, array: BoundArray) -> BoundArray:
        extent = array.extent
        ends = (value for interval in extent.intervals for value in (interval.first, interval.end, interval.condition))
        is_cheap = extent.is_one_interval and not any(part.operator == "load" for end in ends for part in end.walk())
        is_needed = array.stated.is_scratch or any(access.element.array == array.cell for access in kernel.claimed)
        keeps_extent = is_needed or (is_cheap and not extent.assumed and array.cell in kernel.may_overlap)
        return replace(array, is_shared=True, extent=extent if keeps_extent else Extent(), returned=None)

    def _with_fewer_tests(self, kernel: BoundKernel) -> BoundKernel:
        """Rows that have an allocation each are apart if their tables are. The host must go through other rows."""
        pairs: list[tuple[Place, Place]] = []
        scanned: list[Place] = []
        for one, other in kernel.overlaps:
            if not self._pointers.may_meet(self._objects(kernel, one), self._objects(kernel, other)):
                continue
            if not _are_rows(one) and not _are_rows(other):
                pairs.append(_as_named(one, other))
            elif isinstance(one, Cell) and isinstance(other, Cell) and self._are_owned_alike(one, other):
                if _path(one) == _path(other):
                    pairs.append((one.top_table, other.top_table))
            else:
                scanned += (one, other)
        for array in kernel.arrays:
            slots = {access.element.slot for access in kernel.trace.accesses if access.element.array == array.cell}
            has_one_row = len(slots) == 1 and not any(step.varies for slot in slots if slot for step in slot.subscripts)
            if array.cell.table and array.is_written and not has_one_row and not self._pointers.owns_rows(array.cell):
                scanned.append(array.cell)
        _check_scan(kernel, scanned)
        in_step = {cell.top_table for cell in kernel.in_step if cell.table}
        in_step |= {cell for cell in kernel.in_step if not any(rows.cell.table == cell for rows in kernel.arrays)}
        return replace(
            kernel, overlaps=tuple(pairs), in_step=frozenset(in_step), scanned_rows=tuple(dict.fromkeys(scanned))
        )

    def _are_owned_alike(self, one: Cell, other: Cell) -> bool:
        tables = {cell.top_table.type.element.name for cell in (one, other)}
        return len(tables) == 1 and all(cell.table and self._pointers.owns_rows(cell) for cell in (one, other))

    def _objects(self, kernel: BoundKernel, place: Place) -> frozenset[Object]:
        if isinstance(place, Element):
            return self._pointers.storage(place.array)
        return self._pointers.storage(place) if place in kernel.trace.arrays else self._pointers.holder(place)

    def host_reads(self, kernel: BoundKernel, moved: frozenset[Object]) -> bool:
        """Whether the host may read shared memory in order to launch the kernel."""
        return any(not objects.isdisjoint(moved) for objects in self._read_for_launch(kernel))

    def _read_for_launch(self, kernel: BoundKernel) -> Iterator[frozenset[Object]]:
        trace = kernel.trace
        named = (*trace.arrays, *(use.cell for use in trace.uses), *kernel.whole)
        for cell in {link for own in named for link in own.lineage if not link.table and link.key != ("this",)}:
            yield self._pointers.holder(cell)
        for element in kernel.host_loads():
            yield self._pointers.storage(element.array)


def _owners_of_unnamed(kernel: BoundKernel) -> set[Cell]:
    """Returns the objects with an array that the host cannot name. A kernel must get them whole."""
    unnamed = (array.cell for array in kernel.arrays if not array.cell.text)
    return set(map(_named_owner, unnamed))


def _named_owner(cell: Cell) -> Cell:
    return next(link for link in reversed(cell.lineage) if link.text)


def _as_named(one: Place, other: Place) -> tuple[Place, Place]:
    """Two vectors that the host cannot name are apart if the objects that hold them are."""
    if not (isinstance(one, Cell) and isinstance(other, Cell)) or one.text or other.text:
        return one, other
    owners = _named_owner(one), _named_owner(other)
    links = (
        link for cell, owner in zip((one, other), owners, strict=True) for link in cell.lineage[len(owner.lineage) :]
    )
    is_held = all(link.name != "*" and not link.type.is_reference for link in links)
    own_elements = all(cell.type.library_name in ("vector", "unique_ptr") for cell in (one, other))
    return owners if is_held and own_elements else (one, other)


def _are_rows(place: Place) -> bool:
    return (place.array if isinstance(place, Element) else place).table is not None


def _path(rows: Cell) -> tuple[object, ...]:
    """Returns the members that lead from the top table to the rows."""
    return rows.key[len(rows.top_table.key) :]


def _check_scan(kernel: BoundKernel, scanned: Sequence[Place]) -> None:
    for access in kernel.trace.accesses:
        if access.element.array in scanned and not inspectors.can_follow(access):
            raise access.node.refusal(
                f"Whether two iterations meet in `{access.element.array.label}` depends on where its rows lie, and on "
                "subscripts that the loop works out. Allocate each row by itself, or use one flat array."
            )
