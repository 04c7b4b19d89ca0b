"""Sorts the objects that kernels copy into groups: those that one array may reach are one group."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from offlens.ir.pointers.objects import ANYTHING, OUTSIDE, Effect, Kind, Object, Target
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.rewrite.memory.pointers import Pointers

ANY_EFFECT = Effect.READS | Effect.WRITES | Effect.RELEASES
_SMALL_BYTES = 16  # a variable so small is copied with each launch


@dataclass(eq=False)
class Group:
    """Memory whose host accesses need marks: that of kept arrays, or that which a kernel's scan reads."""

    name: str
    parts: dict[Object, set[range]] = field(default_factory=dict)  # bytes of each object. None are listed for all

    def add(self, object: Object, part: range | None) -> None:
        is_whole = part is None or self.parts.get(object) == set()
        self.parts[object] = set() if is_whole or part is None else {*self.parts.get(object, ()), part}

    def add_array(self, pointers: Pointers, cell: Cell) -> None:
        size_bytes = cell.type.size_bytes if cell.type.is_fixed_array and not cell.is_pointer else 0
        for object, offset, stride in pointers.elements(cell):
            self.add(object, range(offset, offset + size_bytes) if size_bytes > 0 and not stride else None)

    def holds(self, target: Target, size_bytes: int) -> bool:
        """Whether an access of so many bytes, or with 0 of any number, may touch the group."""
        parts = self.parts[target.object]
        if not parts or target.stride or not size_bytes:
            return True
        return any(target.offset < part.stop and part.start < target.offset + size_bytes for part in parts)


def grouped(
    pointers: Pointers, kernels: Sequence[BoundKernel], gaining: Collection[int], shared: Collection[Object]
) -> list[Group]:
    """Returns the groups that are worth keeping: they hold nothing shared, and serve one of the `gaining` loops."""
    arrays = [(kernel, array.cell, pointers.storage(array.cell)) for kernel in kernels for array in kernel.arrays]
    classes: list[frozenset[Object]] = []
    for _, _, objects in arrays:
        if not is_unknown(objects):
            joined = objects.union(*(other for other in classes if other & objects))
            classes = [*(other for other in classes if not other & objects), joined]
    groups, names = {}, Names(())
    for kernel, cell, objects in arrays:
        own = next((other for other in classes if objects <= other), None)
        if own is None or own in groups or kernel.stated.loop not in gaining or not own.isdisjoint(shared):
            continue
        if any(not 0 < object.size_bytes <= _SMALL_BYTES for object in own):
            groups[own] = Group(names.fresh(_name(cell, own)))
            for _, member, reached in arrays:
                if reached <= own:
                    groups[own].add_array(pointers, member)
    return list(groups.values())


def is_unknown(objects: Iterable[Object]) -> bool:
    return any(object.kind is Kind.UNKNOWN for object in objects)


def _name(cell: Cell, objects: Collection[Object]) -> str:
    """That of the variable, or else the one by which the first kernel knows the array."""
    declared = list({object.declaration for object in objects})
    label = declared[0].name if len(declared) == 1 and declared[0] else cell.label
    return re.sub(r"[^\w.]+", "_", label.replace("->", "."), flags=re.ASCII).strip("_") or "data"


class Bits:
    """Sets of groups and of what is done to them, as the bits of a number."""

    def __init__(self, kept: Sequence[Group], scanned: Sequence[Group]) -> None:
        self.kept, self.scanned = kept, scanned
        self._shifts = {group: 3 * at for at, group in enumerate((*kept, *scanned))}
        self._by_object: dict[Object, list[Group]] = {}
        for group in self._shifts:
            for object in group.parts:
                self._by_object.setdefault(object, []).append(group)
        self._escaped = [group for group in self._shifts if any(object.escapes for object in group.parts)]
        self.scans = self.of(scanned)
        self.launch = 1 << 3 * len(self._shifts)  # stands for any kernel, whatever its groups
        self.lost = 0  # the groups that have turned out not to be markable
        self.reads, self.writes, self.releases = (self.of(kept, effect) for effect in Effect)

    def of(self, groups: Iterable[Group], effect: Effect = ANY_EFFECT) -> int:
        return sum(effect.value << self._shifts[group] for group in set(groups))

    def groups(self, mask: int) -> list[Group]:
        return [group for group, shift in self._shifts.items() if mask >> shift & 7]

    def names(self, mask: int) -> str:
        """Returns the kept groups as a mark lists them."""
        return '"' + ", ".join(group.name for group in self.groups(mask & ~self.scans)) + '"'

    def kept_group(self, objects: frozenset[Object]) -> Group | None:
        """Returns the group in which an array with these objects stays on the device, if it does."""
        found = next((group for group in self.kept if objects <= group.parts.keys()), None)
        return None if found is None or self.of([found]) & self.lost else found

    def touched(self, targets: Iterable[Target], effect: Effect, size_bytes: int = 0) -> int:
        found: list[Group] = []
        for target in targets:
            found += self._shifts if target.object is ANYTHING else ()
            found += self._escaped if target.object is OUTSIDE else ()
            found += (group for group in self._by_object.get(target.object, ()) if group.holds(target, size_bytes))
        return self.of(found, effect)
