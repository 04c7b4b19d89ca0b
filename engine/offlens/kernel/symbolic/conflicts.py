"""Whether two work-items can touch one element, for any input and not only for the one that was analysed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Generic, TypeVar

from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.references import Reference, members, subscripts
from offlens.kernel.symbolic.values import Value
from offlens.polyhedra.inequalities import System
from offlens.polyhedra.isl import Set, all_of, any_of, constant, everything, nothing, pieces
from offlens.polyhedra.meeting import MOVING, Case, Meeting, has_rows, may_happen
from offlens.polyhedra.polynomial import Polynomial

_APART: frozenset[str] = frozenset()  # the second work-item has no index in common with the first
_FIRST, _SECOND = f"{MOVING}1", f"{MOVING}2"  # mark a symbol that has a value in each of the two
_LONG_TRIPS = (4096, 8, 2)

Access = TypeVar("Access", bound=Reference)


@dataclass
class Clashes(Generic[Access]):
    """What it takes to run the accesses to one array in parallel."""

    requires: list[Value] = field(default_factory=list)
    accumulations: list[Access] = field(default_factory=list)  # that several work-items make to one element
    unproved: list[Access] = field(default_factory=list)
    is_certain: bool = False  # the unproved ones clash whatever the input


class Conflicts:
    def __init__(self, polyhedra: Polyhedra, entered: Set, counters: Sequence[Counter]) -> None:
        """`counters` form the range, and `entered` holds where that is not empty."""
        self._sets, self._algebra, self._entered, self._counters = polyhedra, polyhedra.algebra, entered, counters

    def of(self, accesses: Sequence[Access], is_reduction: bool) -> Clashes[Access]:
        """`is_reduction` says that iterations were seen to accumulate into one element."""
        found, tested, reached = Clashes[Access](), list[Set](), list[Set]()
        for one, other in _pairs(access for access in accesses if access.writes or not access.operator):
            joins = one.operator and one.operator == other.operator
            settled = found.accumulations if joins else found.unproved
            if one in settled and other in settled:
                continue
            clash, is_exact = self._clash(one, other, self._counters)
            if clash.is_empty():
                continue
            needs_atomics = joins and (is_reduction or self._clashes_whenever_it_runs(clash, one, other))
            both_run = self._reached_by_two(one, other)
            if not needs_atomics and self._is_avoidable(any_of([*tested, clash, both_run.complement()]), (one, other)):
                tested.append(clash)
                reached.append(both_run)
            elif joins:
                found.accumulations += (one, other)
            else:
                found.unproved += (one, other)
                found.is_certain |= is_exact
        if tested:
            at_risk = self._entered.intersect(any_of(reached))  # for other inputs, the test may say anything
            found.requires.append(self._sets.condition(at_risk.subtract(any_of(tested)), at_risk))
        shared = {(access.steps, access.context) for access in found.accumulations}
        updates = (access for access in accesses if access.operator)
        found.accumulations = [update for update in updates if (update.steps, update.context) in shared]
        return found

    def are_apart(self, accesses: Sequence[Reference]) -> bool:
        """Returns whether, for every input, no work-item touches an element that another writes."""
        return all(self._clash(one, other, self._counters)[0].is_empty() for one, other in _pairs(accesses))

    def is_injective(self, access: Reference) -> bool:
        """Returns whether it touches another element in each iteration of the loops around it."""
        counters = [step for step in access.context if isinstance(step, Counter)]
        return bool(self._clash(access, access, counters)[0].is_empty())

    def test_against(self, failing: Set, accesses: Sequence[Reference]) -> Value | None:
        """Returns a condition that rules those inputs out. Cases that need short loops are left out of it."""
        long_loops = self._sets.as_built(self._with_long_loops(accesses))
        cases = [case for case in pieces(self._entered.subtract(failing)) if not case.is_disjoint(long_loops)]
        return self._sets.condition(any_of(cases), self._entered) if cases else None

    def _reached_by_two(self, one: Reference, other: Reference) -> Set:
        """Returns the inputs for which conditions such as `i > low` let two work-items get to the accesses."""
        own, theirs = (
            tuple(step for step in access.context if isinstance(step, Counter) or step.varies)
            for access in (one, other)
        )
        if all(isinstance(step, Counter) for step in (*own, *theirs)):
            return everything()
        sets = self._sets
        return sets.steady(all_of([sets.domain(own), sets.domain(theirs, _APART), self._apart(self._counters)]))

    def _apart(self, counters: Sequence[Counter]) -> Set:
        indices = (counter.index for counter in counters)
        return any_of(self._sets.affine(index).ne_set(self._sets.affine(index, _APART)) for index in indices)

    def _clashes_whenever_it_runs(self, clash: Set, one: Reference, other: Reference) -> bool:
        """A test would then only ask that the accesses are skipped, as under `if (threads == 1)`."""
        running = all_of(self._sets.steady(self._sets.domain(own.context)) for own in (one, other))
        return not self._is_avoidable(any_of([clash, running.complement()]), (one, other))

    def _is_avoidable(self, clash: Set, accesses: Sequence[Reference]) -> bool:
        """Returns whether some input escapes it other than by keeping the loops short."""
        return not self._sets.as_built(self._with_long_loops(accesses).subtract(clash)).is_empty()

    def _with_long_loops(self, accesses: Sequence[Reference]) -> Set:
        sets, long_loops = self._sets, self._entered
        counts = (step.count for access in accesses for step in access.context if isinstance(step, Counter))
        for count in dict.fromkeys(count for count in counts if count and not count.varies):
            longer = (long_loops.intersect(sets.affine(count).ge_set(constant(trips))) for trips in _LONG_TRIPS)
            long_loops = next((inputs for inputs in longer if not sets.as_built(inputs).is_empty()), long_loops)
        return long_loops

    def _clash(self, one: Reference, other: Reference, counters: Sequence[Counter]) -> tuple[Set, bool]:
        """Returns the inputs for which they may meet in two iterations, and whether they then surely do."""
        sets = self._sets
        pairs = list(zip(subscripts(one), subscripts(other), strict=False))
        meetings = [Meeting(self._marked(own, _FIRST) - self._marked(theirs, _SECOND)) for own, theirs in pairs]
        domains = (sets.domain(one.context), sets.domain(other.context, _APART), self._entered)
        periods = (sets.of_remainders(own, theirs, _APART) for own, theirs in pairs)
        found = all_of([*domains, *map(self._outline, meetings), *periods, self._apart(counters)])

        def is_possible(system: System) -> bool:
            return not found.intersect(self._solutions(system)).is_empty()

        if not all(may_happen(meeting, is_possible) for meeting in meetings if any(meeting.splits())):
            return nothing(), True
        return sets.steady(found), sets.is_exact(found) and not any(has_rows(meeting.distance) for meeting in meetings)

    def _outline(self, case: Case) -> Set:
        """Returns the case, taken apart only until it is linear. That keeps a test as plain as `pitch >= columns`."""
        own = self._solutions(side for side in case.system if not has_rows(side))
        parts = next(case.splits(), None) if any(map(has_rows, case.system)) else None
        return own.intersect(any_of(map(self._outline, parts))) if parts else own

    def _solutions(self, system: Iterable[Polynomial]) -> Set:
        sides = []
        for side in system:
            second = Polynomial(tuple(term for term in side.terms if any(name.startswith(_SECOND) for name in term[0])))
            first = self._sets.of_polynomial((side - second).renamed(_unmarked))
            sides.append(first.add(self._sets.of_polynomial(second.renamed(_unmarked), _APART)))
        return all_of(side.ge_set(constant(0)) for side in sides)

    def _marked(self, subscript: Value, mark: str) -> Polynomial:
        polynomial = self._algebra.polynomial(subscript)
        return polynomial.renamed(lambda name: mark + name if self._algebra.atoms[name].varies else name)


def _unmarked(name: str) -> str:
    return name.removeprefix(_FIRST).removeprefix(_SECOND)


def _pairs(accesses: Iterable[Access]) -> Iterator[tuple[Access, Access]]:
    """Yields the pairs of one member in which at least one writes. Accesses that are alike count once."""
    distinct = {(access.steps, access.context, access.writes, access.operator): access for access in accesses}
    for one, other in combinations_with_replacement(distinct.values(), 2):
        are_of_one_member = all(own == theirs for own, theirs in zip(members(one), members(other), strict=False))
        if (one.writes or other.writes) and are_of_one_member:
            yield one, other
