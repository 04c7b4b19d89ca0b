"""Which elements of an array a loop touches, as expressions that hold for every input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from offlens.kernel.c import inspectors
from offlens.kernel.c.places import Cell
from offlens.kernel.c.trace import Access
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.values import ONE, TRUE, ZERO, Value
from offlens.polyhedra.isl import Set, all_of
from offlens.polyhedra.polynomial import Monomial, Polynomial

_ONE = Polynomial.number(1)


@dataclass(frozen=True)
class Interval:
    """Of first subscripts. `end` is the one after the last."""

    first: Value
    end: Value
    condition: Value = TRUE


@dataclass(frozen=True)
class Extent:
    intervals: tuple[Interval, ...] = ()
    inspected: tuple[Access, ...] = ()  # whose subscripts the host goes through
    assumed: bool = False  # it takes in elements that a condition may keep the loop from
    missing: Access | None = None  # of which nothing can be said
    requires: tuple[Value, ...] = ()
    is_never_empty: bool = False
    is_whole: bool = False  # it is the array's length, whatever the subscripts are
    unclamped: tuple[Interval, ...] = ()  # before they were cut to the array's length

    @property
    def is_one_interval(self) -> bool:
        return len(self.intervals) == 1 and not self.inspected and not self.missing


@dataclass(frozen=True)
class _Piece:
    first: Polynomial
    end: Polynomial
    when: Set
    is_exact: bool
    requires: tuple[Value, ...]


def whole(count: Value) -> Extent:
    return Extent((Interval(ZERO, count),), is_never_empty=True, is_whole=True)


class Extents:
    def __init__(self, polyhedra: Polyhedra, entered: Set, accesses: Sequence[Access]) -> None:
        """`entered` holds where the range is not empty."""
        self._sets, self._algebra, self._entered = polyhedra, polyhedra.algebra, entered
        self._pieces: dict[tuple[Value, Context], _Piece | None] = {}
        self._usual = {
            access.element.steps[0] for access in accesses if all(isinstance(s, Counter) for s in access.context)
        }

    def of(self, array: Cell, accesses: Sequence[Access]) -> Extent:
        if flat := next((access for access in accesses if self._runs_over_rows(access)), None):
            return whole(array.length) if array.length else Extent(missing=flat)
        distinct = {(access.element.subscripts[0], access.context): access for access in accesses}
        live = [access for access in distinct.values() if not self._sets.domain(access.context).is_empty()]
        found = [(access, self._piece(access)) for access in live]
        exact = [piece for _, piece in found if piece and piece.is_exact]
        rest = [(access, piece) for access, piece in found if not piece or not self._is_within(piece, exact)]
        if array.length and any(piece is None for _, piece in rest):
            return whole(array.length)
        guessed, inspected = [], []
        for access, piece in rest:
            is_usual = access.element.steps[0] in self._usual and access.element.subscripts[0].known
            if piece and (array.length or is_usual or not inspectors.can_follow(access)):
                guessed.append(piece)
            elif inspectors.can_follow(access):
                inspected.append(access)
            else:
                return Extent(missing=access)
        intervals = unclamped = self._intervals([*exact, *guessed])
        if guessed and array.length:
            intervals = [self._clamped(interval, array.length) for interval in intervals]
        assumed = (bool(guessed) and not array.length) or not all(map(inspectors.is_exact, inspected))
        requires = tuple(dict.fromkeys(condition for piece in (*exact, *guessed) for condition in piece.requires))
        is_certain = bool(inspected) or (not guessed and any(self._entered.is_subset(piece.when) for piece in exact))
        return Extent(
            tuple(intervals), tuple(inspected), assumed, None, requires, is_certain, unclamped=tuple(unclamped)
        )

    def _runs_over_rows(self, access: Access) -> bool:
        """As in `(&a[0][0])[i * n + j]`."""
        steps = access.element.steps
        if len(steps) < 2 or not isinstance(steps[0], Value) or not isinstance(steps[1], Value):
            return False
        _, parts = self._algebra.by_coefficient(self._algebra.polynomial(steps[1]))
        return steps[0] == ZERO and bool(parts) and (any(parts) or access.element.array.length is not None)

    def _piece(self, access: Access) -> _Piece | None:
        key = access.element.subscripts[0], access.context
        if key not in self._pieces:
            self._pieces[key] = self._bound(*key)
        return self._pieces[key]

    def _bound(self, subscript: Value, context: Context) -> _Piece | None:
        """Each stride's multiplier is bounded on its own, which is exact if one iteration has all their extremes."""
        sets, algebra = self._sets, self._algebra
        fixed, parts = algebra.by_coefficient(algebra.polynomial(subscript))
        if not all(algebra.atoms[name].known for name in fixed.symbols.union(*parts)):
            return None
        domain = sets.domain(context).intersect(self._entered)
        when = sets.steady(domain)
        ends, corners, is_exact = [fixed, fixed + _ONE], [domain, domain], sets.is_exact(domain)
        for stride, part in parts.items():
            affine = sets.of_polynomial(part)
            image = sets.image([affine], domain)
            if not image.is_bounded():
                return None
            is_exact &= sets.is_exact(affine)
            for side, extreme in enumerate((image.dim_min(0), image.dim_max(0))):
                ends[side] += Polynomial(((stride, 1),)) * algebra.polynomial(sets.number(extreme, when))
                corners[side] = corners[side].intersect(affine.eq_set(extreme))
        if len(parts) > 1 and not all(when.is_subset(sets.steady(corner)) for corner in corners):
            return None
        is_remainder = any(part.operator == "%" for part in subscript.walk())
        if is_remainder and not is_exact and not sets.is_never_negative(ends[0], when):
            return None  # `key[i] % 64` could be negative, but that does not show that such elements exist
        requires = tuple(sign for stride in parts for sign in self._signs(stride, when))
        return _Piece(ends[0], ends[1], when, is_exact, requires)

    def _signs(self, stride: Monomial, when: Set) -> list[Value]:
        atoms = (self._algebra.atoms[name] for name in stride)
        doubtful = (atom for atom in atoms if atom.kind != "unsigned" and (atom.constant is None or atom.constant < 0))
        unproved = (atom for atom in doubtful if not self._sets.is_never_negative(self._algebra.polynomial(atom), when))
        return [values.binary(">=", atom, ZERO) for atom in unproved]

    def _is_within(self, piece: _Piece, others: Sequence[_Piece]) -> bool:
        def covers(other: _Piece) -> bool:
            room = (piece.first - other.first, other.end - piece.end)
            return piece.when.is_subset(other.when) and all(self._sets.is_never_negative(r, piece.when) for r in room)

        return any(other is piece for other in others) or any(map(covers, others))

    def _intervals(self, pieces: list[_Piece]) -> list[Interval]:
        groups: list[list[_Piece]] = []
        for piece in pieces:
            group = next((group for group in groups if group[0].when.is_equal(piece.when)), None)
            groups.append([piece]) if group is None else group.append(piece)
        joined = [
            replace(
                g[0],
                first=self._extreme([p.first for p in g], g[0].when, 1),
                end=self._extreme([p.end for p in g], g[0].when, -1),
            )
            for g in groups
        ]
        for piece in list(joined):
            if self._is_within(piece, others := [other for other in joined if other is not piece]):
                joined = others
        return [self._interval(piece) for piece in joined]

    def _extreme(self, candidates: list[Polynomial], when: Set, sign: int) -> Polynomial:
        """The least of them, or with a sign of -1 the greatest."""
        kept: list[Polynomial] = []
        for candidate in dict.fromkeys(candidates):
            if not any(self._sets.is_never_negative((candidate - other).times(sign), when) for other in kept):
                kept = [o for o in kept if not self._sets.is_never_negative((o - candidate).times(sign), when)] + [
                    candidate
                ]
        function = "offlens_min" if sign > 0 else "offlens_max"
        texts = (self._algebra.value(limit, wide=True) for limit in kept)
        return self._algebra.polynomial(reduce(lambda one, other: values.call(function, (one, other)), texts))

    def _interval(self, piece: _Piece) -> Interval:
        first, end = (self._algebra.value(limit, wide=True) for limit in (piece.first, piece.end))
        is_harmless = all(part.operator != "load" for part in (*first.walk(), *end.walk()))
        if is_harmless and self._sets.is_never_negative(piece.first - piece.end, self._entered.subtract(piece.when)):
            return Interval(first, end)
        return Interval(first, end, self._sets.condition(piece.when, self._entered))

    def _clamped(self, interval: Interval, length: Value) -> Interval:
        first = values.number(max(interval.first.constant or 0, 0)) if interval.first.operator == "number" else None
        is_length = self._algebra.polynomial(interval.end) == self._algebra.polynomial(length)
        end = interval.end if is_length else values.call("offlens_min", (interval.end, length))
        return Interval(first or values.call("offlens_max", (interval.first, ZERO)), end, interval.condition)

    def fills(self, writes: Sequence[Access], interval: Interval) -> bool:
        """Whether the writes reach every element of a one-dimensional interval."""
        sets = self._sets
        certain = [access for access in writes if len(access.element.steps) == 1]
        pairs = [(sets.affine(access.element.subscripts[0]), sets.domain(access.context)) for access in certain]
        images = [sets.image([one], domain) for one, domain in pairs if sets.is_exact(one) and sets.is_exact(domain)]
        probe = values.index("?element", "int")
        bounds = (
            values.binary(">=", probe, interval.first),
            values.binary("<", probe, interval.end),
            interval.condition,
        )
        wanted = sets.image([sets.affine(probe)], all_of([self._entered, *map(sets.holds, bounds)]))
        return bool(images) and bool(wanted.is_subset(reduce(lambda one, other: one.union(other), images)))

    def iterations(self, access: Access) -> Value | None:
        """How often an access is made, where its loops form a box."""
        counters = [step for step in access.context if isinstance(step, Counter)]
        counts = [
            counter.count for counter in counters if counter.count and not counter.count.varies and counter.stop == ZERO
        ]
        if len(counts) != len(access.context):
            return None
        return self._algebra.tidy(reduce(lambda one, other: values.binary("*", one, other), counts, ONE))
