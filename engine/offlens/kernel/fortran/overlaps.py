"""A mapped array must be contiguous, and lie apart from the others or be the very same.

Where the callers show that it is not, the port packs it into an array of its own. Where it may not be, the port tests.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from offlens.kernel.fortran.meaning import is_data, symbols_of
from offlens.kernel.fortran.origins import Origins, may_have_strides
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.subject import Subject
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.tree import Designator, Sort


@dataclass
class Layouts:
    packed: list[Datum] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)


def layouts(subject: Subject, mapped: Sequence[Datum]) -> Layouts:
    return _Planner(subject, mapped).plan()


class _Planner:
    def __init__(self, subject: Subject, mapped: Sequence[Datum]) -> None:
        self._subject, self._mapped, self._written = subject, mapped, subject.trace.written
        self._origins, self._found = Origins(subject.region.reader), Layouts()
        pairs = combinations(subject.trace.named, 2)
        self._aliases = [pair for pair in pairs if self._written.intersection(pair) and _may_alias(*pair)]

    def plan(self) -> Layouts:
        for datum in self._mapped:
            if may_have_strides(datum.symbol):
                self._make_contiguous(datum)
        for one, other in self._aliases:
            if one not in self._mapped or other not in self._mapped:
                reason = (
                    f"`{one}` and `{other}` may be the same memory, and the kernel writes one. Use one name for it."
                )
                raise self._subject.region.refusal(reason)
            self._test(_apart(one, other), (one, other))
        only_read = [datum for datum in self._mapped if datum not in self._written and datum.symbol.rank]
        for one, other in combinations(only_read, 2):
            if one not in self._found.packed and other not in self._found.packed:
                self._keep_apart(one, other)
        return self._found

    def _make_contiguous(self, datum: Datum) -> None:
        origins = self._origins.of(datum.symbol)
        if any(origin.is_strided for origin in origins) and self._can_pack(datum):
            self._found.packed.append(datum)
        elif any(origin.is_strided or origin.array is None for origin in origins):
            self._test(f"is_contiguous({datum})", (datum,))

    def _keep_apart(self, one: Datum, other: Datum) -> None:
        """Both are only read, so the language lets them overlap."""
        if one.symbol.type.sort is not other.symbol.type.sort:
            return
        pairs = [(own, theirs) for own in self._origins.of(one.symbol) for theirs in self._origins.of(other.symbol)]
        shared = [(own, theirs) for own, theirs in pairs if own.array and own.array is theirs.array]
        is_unseen = any(own.array is theirs.array is None for own, theirs in pairs)
        if any(own.is_range or theirs.is_range for own, theirs in shared) and self._can_pack(other):
            self._found.packed.append(other)
        elif one.symbol.is_assumed_size or other.symbol.is_assumed_size:
            return
        elif (
            any(own.is_part or theirs.is_part for own, theirs in shared)
            or (is_unseen and may_have_strides(one.symbol) and may_have_strides(other.symbol))
            or _may_point_into(_path(one), _path(other))
        ):
            same = f"(loc({one}) == loc({other}) .and. sizeof({one}) == sizeof({other}))"
            self._test(f"{_apart(one, other)} .or. {same}", (one, other))

    def _can_pack(self, datum: Datum) -> bool:
        symbol, trace = datum.symbol, self._subject.trace
        is_plain = symbol.type.sort is not Sort.DERIVED and not symbol.is_assumed_size
        is_aliased = any(datum in pair for pair in self._aliases)
        return (
            is_plain and not is_aliased and datum not in trace.named_elsewhere and "optional" not in symbol.attributes
        )

    def _test(self, test: str, data: Collection[Datum]) -> None:
        for datum in data:
            if "optional" in datum.symbols[0].attributes or datum.symbol.is_assumed_size:
                raise self._subject.region.refusal(
                    f"`{datum}` may overlap another array or have strides, and being optional or of assumed size, it "
                    "cannot be tested for that. Declare its shape."
                )
        self._found.tests.append(test)


def _apart(one: Datum, other: Datum) -> str:
    return f"loc({one}) + sizeof({one}) <= loc({other}) .or. loc({other}) + sizeof({other}) <= loc({one})"


def _path(datum: Datum) -> list[Symbol]:
    """Returns its symbols, with the selector's in the place of a name that `associate` gives."""
    path = list(datum.symbols)
    while (
        isinstance(selector := path[0].selector, Designator) and (scope := path[0].around) and is_data(selector, scope)
    ):
        path[:1] = symbols_of(selector, scope)
    return path


def _may_alias(one: Datum, other: Datum) -> bool:
    """Returns whether the language lets a program write through one what it sees through the other."""
    own, theirs = _path(one), _path(other)
    if all(symbol is their_symbol for symbol, their_symbol in zip(own, theirs, strict=False)):
        return True
    sorts = {one.symbol.type.sort, other.symbol.type.sort}
    if len(sorts) > 1 and Sort.DERIVED not in sorts:
        return False
    if any(datum.is_scalar and not (datum.symbol.is_dummy or datum.symbol.selector) for datum in (one, other)):
        return False
    if all("target" in path[0].attributes for path in (own, theirs)) and _are_of_one_kind(own, theirs):
        dummies = [path[0] for path in (own, theirs) if path[0].is_dummy]
        if any(not dummy.rank or dummy.is_assumed_shape or dummy.is_indirect for dummy in dummies):
            return True
    return not one.is_scalar and not other.is_scalar and _may_point_into(own, theirs)


def _may_point_into(own: Sequence[Symbol], theirs: Sequence[Symbol]) -> bool:
    through_pointers = [any("pointer" in symbol.attributes for symbol in path) for path in (own, theirs)]
    are_targets = (
        is_pointed or "target" in path[0].attributes
        for is_pointed, path in zip(through_pointers, (own, theirs), strict=True)
    )
    return any(through_pointers) and all(are_targets) and _are_of_one_kind(own, theirs)


def _are_of_one_kind(own: Sequence[Symbol], theirs: Sequence[Symbol]) -> bool:
    """Returns False for two different components, neither of which is a pointer."""
    are_components = len(own) > 1 and len(theirs) > 1
    return (
        not are_components or own[-1] is theirs[-1] or any("pointer" in path[-1].attributes for path in (own, theirs))
    )
