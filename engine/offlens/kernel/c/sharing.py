"""What it takes for work-items to write an array side by side: nothing, a test, atomics, or a copy for each."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.c import inspectors, temporaries
from offlens.kernel.c.bound import ElementReduction
from offlens.kernel.c.extents import Extents
from offlens.kernel.c.liveness import is_live
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.sources import Site
from offlens.kernel.c.trace import Access, Trace
from offlens.kernel.c.updates import OnNan, Update, as_store, assigned_number, has_atomic, has_effect
from offlens.kernel.kernel import Accumulation
from offlens.kernel.request import Request, Trust
from offlens.kernel.symbolic import coverage
from offlens.kernel.symbolic.conflicts import Clashes, Conflicts
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.values import Value


class Sharing:
    def __init__(self, site: Site, trace: Trace, request: Request, sets: Polyhedra) -> None:
        self._site, self._request, self.sets, self._accesses = site, request, sets, trace.accesses
        self.counters = tuple(dimension.counter for dimension in trace.dimensions)
        entered = sets.steady(sets.domain(self.counters))
        self.extents, self.conflicts = Extents(sets, entered, trace.accesses), Conflicts(sets, entered, self.counters)
        self.requires: list[Value] = []  # conditions under which work-items do not meet
        self.claimed: list[Access] = []  # that the host goes through to make sure of that
        self.rehearsed: list[Cell] = []  # temporaries of which the host checks that they are written first
        self.shared: list[Access] = []  # that accumulate into elements which work-items have in common

    def is_written_first(self, accesses: Sequence[Access]) -> bool:
        """Whether a work-item reads only what it has written itself."""
        is_partial = any(access.is_partial for access in accesses)
        return not is_partial and coverage.is_written_first(self.sets, accesses, len(self.counters))

    def settle(self, cell: Cell, accesses: Sequence[Access], may_copy: bool, may_rehearse: bool) -> bool:
        """Makes sure that work-items do not meet in a written array. Returns whether that takes a copy for each."""
        is_reduction = any(reduction.variable == cell.top_table.name for reduction in self._request.reductions)
        found = self.conflicts.of(accesses, is_reduction)
        if (found.unproved or found.requires) and may_copy and self._is_temporary(cell, accesses):
            return True
        if found.unproved and may_copy and may_rehearse and temporaries.can_be_rehearsed(accesses, self.counters):
            self.rehearsed.append(cell)
            return True
        self.requires += found.requires
        self.shared += found.accumulations
        if not found.unproved or (self._request.trust is Trust.USER and not found.is_certain):
            return False
        stores = [] if found.accumulations else _flag_stores(found.unproved, accesses)
        if stores and (is_reduction or stores[0].node.type.size_bytes >= 4):
            self.shared += stores
        elif is_reduction and not found.accumulations:  # a test that iterations never meet would fail
            raise next(access.node for access in found.unproved if access.writes).refusal(
                f"Iterations accumulate in the same elements of `{cell.label}`, but not in a form that can be made "
                f"atomic. Give each update a statement of its own, such as `{cell.name}[k] += value;`."
            )
        else:
            self._claim(cell, found, may_copy)
        return False

    def _is_temporary(self, cell: Cell, accesses: Sequence[Access]) -> bool:
        indices = {counter.index.text for counter in self.counters}
        subscripts = (subscript for access in accesses for subscript in access.element.subscripts)
        if any(indices & subscript.varies for subscript in subscripts) or not self.is_written_first(accesses):
            return False
        is_alike = all(temporaries.is_alike(access, self.counters) for access in accesses if access.writes)
        return is_alike or (not is_live(cell, self._site) and not cell.is_pointer)

    def _claim(self, cell: Cell, found: Clashes[Access], has_address: bool) -> None:
        node = next(access.node for access in found.unproved if access.writes)
        was_seen = any(private.variable == cell.name for private in self._request.private)  # so the check would fail
        if found.is_certain or was_seen:
            raise node.refusal(f"Several iterations touch the element of `{cell.label}` that is written here.")
        if found.accumulations or not has_address or not all(map(self._can_be_followed, found.unproved)):
            loop = self._site.loop
            raise node.refusal(
                f"Whether two iterations write one element of `{cell.label}` depends on values that the loop works "
                f"out. If they never do, say so with --set-parallel={os.path.basename(loop.file)}:{loop.line}."
            )
        self.claimed += dict.fromkeys(found.unproved)

    def _can_be_followed(self, access: Access) -> bool:
        context = inspectors.needed(access.context, access.element.subscripts, len(self.counters))
        return context is not None and self.counters[-1] in access.context

    def in_step(self, arrays: Sequence[Cell]) -> frozenset[Cell]:
        """Returns arrays that have the same subscripts, so that work-items would not meet if they were one array."""
        alike: dict[object, list[Cell]] = defaultdict(list)
        for cell in arrays:
            subscripts = {access.steps for access in self._accesses if access.element.array == cell}
            alike[cell.type.element.name, cell.table_steps, *subscripts].append(cell)
        for cells in sorted(alike.values(), key=len, reverse=True):
            accesses = [access for access in self._accesses if access.element.array in cells]
            if len(cells) > 1 and any(access.writes for access in accesses):
                found = self.conflicts.of(accesses, is_reduction=False)
                if not found.unproved and not found.accumulations and set(found.requires) <= set(self.requires):
                    return frozenset(cells)
        return frozenset()

    def reductions_and_atomics(self) -> tuple[tuple[ElementReduction, ...], tuple[Update, ...]]:
        """Sorts the shared updates, once every array is settled."""
        reductions: dict[Element, dict[int, Update]] = defaultdict(dict)
        atomics: dict[int, Update] = {}
        for access in self.shared:
            update = access.update
            assert update
            is_atomic = has_atomic(update.operator, update.target.type) and update.on_nan is not OnNan.TAKES
            if update.memberwise:  # whose target is named once for each member
                is_atomic &= not any(map(has_effect, update.memberwise.target.walk()))
            if update.operand is None or not is_atomic:
                raise access.node.refusal(
                    f"Iterations share this element of `{access.element.array.label}`, "
                    "and no atomic operation does this to it."
                )
            group = reductions[access.element] if self._is_reducible(access, update) else atomics
            group[update.statement.key] = update
        reduced = (ElementReduction(element, tuple(updates.values())) for element, updates in reductions.items())
        return tuple(reduced), tuple(atomics.values())

    def _is_reducible(self, access: Access, update: Update) -> bool:
        """Whether every work-item adds once to the same element, and to no other of that array."""
        element = access.element
        is_fixed = all(subscript.known and not subscript.varies for subscript in element.subscripts)
        is_own = (
            self._site.statement.holds(update.statement) and access.context == self.counters and not update.memberwise
        )
        is_alone = all(other.element == element for other in self.shared if other.element.array == element.array)
        is_named = element.array.named == element.array and not access.is_partial
        return (
            is_fixed and is_own and is_alone and is_named and update.operator in "+*" and not self._request.by_atomics
        )

    def accumulations(self, atomics: Sequence[Update]) -> tuple[Accumulation, ...]:
        statements = {update.statement.key for update in atomics}
        grouped: dict[tuple[str, str, bool], list[Access]] = defaultdict(list)
        for access in self.shared:
            assert access.update
            key = access.element.array.label, access.operator, access.update.statement.key in statements
            grouped[key].append(access)
        return tuple(
            Accumulation(*key, tuple(dict.fromkeys(access.mention for access in accesses)))
            for key, accesses in grouped.items()
        )


def _flag_stores(clashing: Sequence[Access], accesses: Sequence[Access]) -> list[Access]:
    """The accesses like the clashing ones as atomic stores, if they all write one constant. Otherwise none."""
    kinds = {(access.element, access.context) for access in clashing}
    alike = [access for access in accesses if (access.element, access.context) in kinds]
    constants = {assigned_number(access.node) if access.writes else None for access in alike}
    stores = [replace(access, update=as_store(access.node)) for access in alike]
    return stores if len(constants) == 1 and None not in constants and all(store.update for store in stores) else []
