"""Which of a kernel's arrays and variables may be the same memory for some caller."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from offlens.kernel.c.bound import BoundArray, BoundVariable
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.trace import Trace
from offlens.kernel.c.types import Type


def may_overlap(
    trace: Trace, arrays: Sequence[BoundArray], scalars: Sequence[BoundVariable], strict: bool
) -> list[tuple[Cell | Element, Cell | Element]]:
    """Returns pairs, of which one is written. `strict` minds two that are only read, too."""
    writes: dict[Cell | Element, bool] = {array.cell: array.is_written for array in arrays}
    buffers = set(writes)
    written = {scalar.cell for scalar in scalars}
    writes |= {cell: cell in written for cell in (use.cell for use in trace.uses) if is_exposed(cell, arrays)}
    writes |= dict.fromkeys(_bounds(trace), False)
    pairs = []
    for one, other in combinations(writes, 2):
        is_written = writes[one] or writes[other]
        if (is_written or (strict and buffers >= {one, other})) and _may_meet(one, other, buffers, is_written):
            pairs.append((one, other))
    return pairs


def _bounds(trace: Trace) -> Iterator[Element]:
    counts = (dimension.counter.count for dimension in trace.dimensions if dimension.counter.count)
    return (part.place for count in counts for part in count.walk() if isinstance(part.place, Element))


def is_exposed(cell: Cell, arrays: Sequence[BoundArray]) -> bool:
    """Whether a variable may be part of an array."""
    if cell.is_pointer:
        return False
    owners = [link for link in cell.lineage[:-1] if link.type.is_reference or link.name == "*"]
    in_element = any(owner.type.name in array.cell.type.element.parts for owner in owners for array in arrays)
    return cell.type.is_reference or in_element


def _may_meet(one: Cell | Element, other: Cell | Element, buffers: set[Cell | Element], is_written: bool) -> bool:
    """`restrict` says nothing of what is only read."""
    cells = [place.array if isinstance(place, Element) else place for place in (one, other)]
    types: list[Type] = [
        cell.type.element if place in buffers or isinstance(place, Element) else cell.type
        for place, cell in zip((one, other), cells, strict=True)
    ]
    if (
        cells[0] == cells[1]
        or not types[0].may_alias(types[1])
        or (is_written and any(cell.type.is_restrict for cell in cells))
    ):
        return False
    if any(cell.is_pointer or cell.table or cell.type.library_name == "span" for cell in cells):
        return True
    ways = [[link for link in cell.lineage if link.type.is_reference or link.name == "*"] for cell in cells]
    roots = [cell.lineage[0].declaration for cell in cells]
    is_younger = any(
        not way and root.kind == "VAR_DECL" and not root.is_global for way, root in zip(ways, roots, strict=True)
    )
    is_given = any(
        len(way) == 1 and (way[0].is_member_of_this or way[0].declaration.kind == "PARM_DECL" and way[0].name != "*")
        for way in ways
    )
    return ways[0] != ways[1] and not (is_younger and is_given)
