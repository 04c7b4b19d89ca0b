"""The test of whether two accesses can meet: whether the distance between them can lie between two limits.

A linearised subscript makes the distance `row * index + rest`, as in `n * (i - i') + (j - j')`, which isl cannot
decide. It is then taken apart into linear cases. Either the index is zero, or the rest makes up for whole rows.

The name of a symbol starts with `MOVING` if it changes with the iterations, as a loop's counter does.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_

from offlens.polyhedra.inequalities import ONE, System, between
from offlens.polyhedra.polynomial import Monomial, Polynomial

MOVING = "#"
_ZERO = Polynomial()


@dataclass(frozen=True)
class Meeting:
    """That `distance` lies between `low` and `high`, while `besides` holds too."""

    distance: Polynomial
    low: Polynomial = _ZERO
    high: Polynomial = _ZERO
    besides: tuple[Polynomial, ...] = ()

    @property
    def system(self) -> System:
        return [*self.besides, *between(self.distance, self.low, self.high)]

    def splits(self) -> Iterator[list[Case]]:
        """Yields the ways to take it apart. Wherever the accesses meet, one case of each way holds."""
        for row, index, rest in _rows(self.distance):
            same_row = Meeting(index, besides=tuple(between(rest, self.low, self.high)))
            ahead = Overflow(row, index, rest, self.low, self.high)
            behind = Overflow(row, index.times(-1), rest.times(-1), self.high.times(-1), self.low.times(-1))
            yield [same_row, ahead, behind]


@dataclass(frozen=True)
class Overflow:
    """That the rest is a row or more below the limits, so that a positive index may make up for it."""

    row: Polynomial
    index: Polynomial
    rest: Polynomial
    low: Polynomial
    high: Polynomial

    @property
    def system(self) -> System:
        return [self.high - self.rest - self.row]

    def splits(self) -> Iterator[list[Case]]:
        next_row = Meeting(self.index, ONE, ONE, tuple(between(self.rest + self.row, self.low, self.high)))
        further = Linear((self.index - Polynomial.number(2), self.high - self.rest - self.row.times(2)))
        negative_row = Linear((self.row.times(-1) - ONE,))  # one of the two overflows then holds for any rest
        yield [negative_row, further, next_row]


@dataclass(frozen=True)
class Linear:
    system: System

    def splits(self) -> Iterator[list[Case]]:
        yield from ()


Case = Meeting | Overflow | Linear  # its `system` is necessary for it, and its `splits` say more


def may_happen(case: Case, is_possible: Callable[[System], bool], assumed: System = ()) -> bool:
    """Returns False only if the case cannot be. `is_possible` says whether a system fits what the caller knows."""
    assumed = [*assumed, *case.system]
    if not is_possible(assumed):
        return False
    return all(any(may_happen(part, is_possible, assumed) for part in parts) for parts in case.splits())


def ensuring(meeting: Meeting) -> System | None:
    """Returns conditions on moving symbols alone under which the accesses meet for any row length, if there are any."""
    if all(map(_is_linear_in_counters, meeting.system)):
        return meeting.system
    for _, index, rest in _rows(meeting.distance):
        same_row = Meeting(index, besides=(*meeting.besides, *between(rest, meeting.low, meeting.high)))
        if (conditions := ensuring(same_row)) is not None:
            return conditions
    return None


def has_rows(polynomial: Polynomial) -> bool:
    """Returns whether something that moves is multiplied by a symbol that does not."""
    return bool(_strides(polynomial))


def _is_linear_in_counters(polynomial: Polynomial) -> bool:
    return all(len(monomial) == 1 and not _steady(monomial) for monomial, _ in polynomial.varying.terms)


def _steady(monomial: Monomial) -> Monomial:
    return tuple(name for name in monomial if not name.startswith(MOVING))


def _strides(polynomial: Polynomial) -> list[Monomial]:
    return [_steady(monomial) for monomial, _ in polynomial.terms if _steady(monomial) not in ((), monomial)]


def _common_factor(monomials: list[Monomial]) -> Monomial:
    return tuple(sorted(reduce(and_, map(Counter, monomials)).elements())) if monomials else ()


def _rows(distance: Polynomial) -> Iterator[tuple[Polynomial, Polynomial, Polynomial]]:
    """Yields ways to write a distance as `row * index + rest`.

    The first row is what all strides have in common, such as `nx * ny`. The others are single symbols that are in
    every product, as loops' bounds may be known in terms of those only.
    """
    products = [_steady(monomial) for monomial, _ in distance.terms if len(monomial) > 1]
    lengths = [_common_factor(_strides(distance)), *((name,) for name in _common_factor(products))]
    for length in dict.fromkeys(filter(None, lengths)):
        index, rest = distance.divided(length)
        scale = math.gcd(*(factor for _, factor in index.terms))
        scaled = Polynomial(tuple((monomial, factor // scale) for monomial, factor in index.terms))
        yield Polynomial(((length, scale),)), scaled, rest
