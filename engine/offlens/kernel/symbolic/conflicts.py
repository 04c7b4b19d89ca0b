"""Whether two work-items can touch one element, for any input and not only for the one that was analysed."""

from __future__ import annotations

from collections import Counter as Multiset
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement, pairwise
from typing import Generic, Protocol, TypeVar

from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.domains import Affine, Polyhedra, Set, all_of, any_of, constant, everything
from offlens.kernel.symbolic.values import Value
from offlens.polyhedra.polynomial import Monomial, Polynomial

_APART: frozenset[str] = frozenset()


class Reference(Protocol):
    """A read or a write of an array's element, as any front end has it."""

    @property
    def steps(self) -> tuple[Value | str, ...]:
        """Subscripts, and the names of members."""

    @property
    def writes(self) -> bool: ...

    @property
    def operator(self) -> str:
        """With which it accumulates, if it does."""

    @property
    def context(self) -> Context: ...


Access = TypeVar("Access", bound=Reference)


def _subscripts(access: Reference) -> list[Value]:
    return [step for step in access.steps if isinstance(step, Value)]


def _are_of_one_member(one: Reference, other: Reference) -> bool:
    members = ([step for step in access.steps if isinstance(step, str)] for access in (one, other))
    return all(own == theirs for own, theirs in zip(*members, strict=False))


@dataclass
class Clashes(Generic[Access]):
    """What it takes to run the accesses to one array in parallel."""

    requires: list[Value] = field(default_factory=list)
    accumulations: list[Access] = field(default_factory=list)  # that several work-items make to one element
    unproved: list[Access] = field(default_factory=list)
    is_certain: bool = False  # the unproved ones clash whatever the input


def _quotient(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    left = Multiset(monomial) - Multiset(divisor)
    return tuple(sorted(left.elements())) if left.total() == len(monomial) - len(divisor) else None


class Conflicts:
    def __init__(self, polyhedra: Polyhedra, entered: Set, counters: Sequence[Counter]) -> None:
        self._sets, self._algebra, self._entered, self._counters = polyhedra, polyhedra.algebra, entered, counters

    def of(self, accesses: Sequence[Access], is_reduction: bool) -> Clashes[Access]:
        """`is_reduction` says that iterations were seen to accumulate into one element."""
        found, bad = Clashes[Access](), list[Set]()
        kinds = {(a.steps, a.context, a.writes, a.operator): a for a in accesses}
        distinct = [each for each in kinds.values() if each.writes or not each.operator]
        for number, one in enumerate(distinct):
            for other in distinct[number:]:
                if not (one.writes or other.writes) or not _are_of_one_member(one, other):
                    continue
                joins = one.operator and one.operator == other.operator
                if joins and one in found.accumulations and other in found.accumulations:
                    continue
                if not joins and one in found.unproved and other in found.unproved:
                    continue
                clash, is_exact = self._clash(one, other, self._counters)
                if clash.is_empty():
                    continue
                if not (joins and is_reduction) and self._is_avoidable(any_of([*bad, clash]), (one, other)):
                    bad.append(clash)
                elif joins:
                    found.accumulations += (one, other)
                else:
                    found.unproved += (one, other)
                    found.is_certain |= is_exact
        if bad:
            found.requires.append(self._sets.condition(self._entered.subtract(any_of(bad)), self._entered))
        shared = {(each.steps, each.context) for each in found.accumulations}
        found.accumulations = [each for each in accesses if each.operator and (each.steps, each.context) in shared]
        return found

    def are_apart(self, accesses: Sequence[Reference]) -> bool:
        """Returns whether, for every input, no work-item touches an element that another writes."""
        distinct = {(access.steps, access.context, access.writes): access for access in accesses}.values()
        pairs = (pair for pair in combinations_with_replacement(distinct, 2) if pair[0].writes or pair[1].writes)
        return all(self._clash(one, other, self._counters)[0].is_empty() for one, other in pairs)

    def is_injective(self, access: Reference) -> bool:
        counters = [each for each in access.context if isinstance(each, Counter)]
        return bool(self._clash(access, access, counters)[0].is_empty())

    def _is_avoidable(self, clash: Set, accesses: Sequence[Reference]) -> bool:
        """Whether some input escapes it other than by keeping the loops short."""
        sets, large = self._sets, self._entered
        counts = (step.count for each in accesses for step in each.context if isinstance(step, Counter))
        for count in dict.fromkeys(each for each in counts if each and not each.varies):
            larger = (large.intersect(sets.affine(count).ge_set(constant(least))) for least in (4096, 8, 2))
            large = next((each for each in larger if not sets.as_built(each).is_empty()), large)
        return not sets.as_built(large.subtract(clash)).is_empty()

    def _clash(self, one: Reference, other: Reference, counters: Sequence[Counter]) -> tuple[Set, bool]:
        """The inputs for which they may meet in two iterations, and whether they then surely do."""
        sets = self._sets
        apart = any_of(sets.affine(each.index).ne_set(sets.affine(each.index, _APART)) for each in counters)
        pairs = list(zip(_subscripts(one), _subscripts(other), strict=False))
        meetings = [self._meeting(*pair) for pair in pairs]
        domains = (sets.domain(one.context), sets.domain(other.context, _APART), self._entered)
        found = all_of([*domains, *(meeting for meeting, _ in meetings), apart])
        return sets.steady(found), sets.is_exact(found) and all(is_exact for _, is_exact in meetings)

    def _meeting(self, one: Value, other: Value) -> tuple[Set, bool]:
        """`i * n + j` is taken apart into digits: two are equal if each digit is, or if one overflows its place."""
        sets, algebra = self._sets, self._algebra
        (fixed, parts), (other_fixed, other_parts) = (
            algebra.by_coefficient(algebra.polynomial(e)) for e in (one, other)
        )
        strides = sorted({(), *parts, *other_parts}, key=len)
        ratios = [_quotient(larger, smaller) for smaller, larger in pairwise(strides)]
        if not all(ratios):
            return everything(), False
        steady = dict.fromkeys(strides, Polynomial())
        for monomial, factor in (fixed - other_fixed).terms:
            stride = next(each for each in reversed(strides) if _quotient(monomial, each) is not None)
            steady[stride] += Polynomial(((_quotient(monomial, stride) or (), factor),))
        digits: list[Affine] = [
            sets.of_polynomial(parts.get(each, Polynomial()) + steady[each]).sub(
                sets.of_polynomial(other_parts.get(each, Polynomial()), _APART)
            )
            for each in strides
        ]
        bases = [sets.of_polynomial(Polynomial(((ratio or (), 1),))) for ratio in ratios]
        overflows = [
            side.ge_set(base) for digit, base in zip(digits, bases, strict=False) for side in (digit, digit.neg())
        ]
        return any_of([all_of(digit.eq_set(constant(0)) for digit in digits), *overflows]), not overflows
