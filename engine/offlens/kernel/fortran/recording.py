"""What a walk knows at one point, and how it notes an access in the Trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.fortran import callees, tree
from offlens.kernel.fortran.expressions import Expressions, extent
from offlens.kernel.fortran.meaning import symbols_of
from offlens.kernel.fortran.places import Datum, Frame, Place, Span, Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import (
    Assignment,
    Do,
)
from offlens.kernel.fortran.symbols import Scope
from offlens.kernel.fortran.trace import Access, CallSite, Reach, Trace
from offlens.kernel.fortran.tree import Designator, Sort
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import Value


@dataclass(frozen=True)
class State:
    """What is known of scalars at one point."""

    held: dict[Datum, Value]
    set: frozenset[Datum]


class Recorder:
    def __init__(self, reader: Reader, expressions: Expressions, scope: Scope) -> None:
        self._reader, self._expressions, self._frame = reader, expressions, Frame(scope)
        self._trace, self._context, self._written = Trace(), Context(), scope.owner.head
        self._set, self._assigned = frozenset[Datum](), list[Datum]()
        self._loops: list[Do] = []  # of this frame
        self._leaps: dict[object, list[State]] = defaultdict(list)  # by a loop, a label or `Leap.RETURN`
        expressions.held = {}

    def _arrive(self, destination: object) -> None:
        if destination in self._leaps:
            self._restore(joined([self._state(), *self._leaps.pop(destination)]))

    def _state(self) -> State:
        return State(dict(self._expressions.held), self._set)

    def _restore(self, state: State) -> None:
        self._expressions.held, self._set = dict(state.held), state.set

    def _note_reach(self, designator: Designator, datum: Datum) -> None:
        callee, symbols = self._frame.scope.owner, symbols_of(designator, self._frame.scope)
        length = next(position for position, symbol in enumerate(symbols, 1) if symbol.type.is_flat)
        spelled = Designator(tuple(tree.Part(part.name) for part in designator.parts[:length]))
        if self._trace.callees[callee].data.setdefault(spelled, datum) is not datum:
            raise Unported(f"`{callee.name}` is called for two objects with allocatable components. Pass `{spelled}`.")

    def _record(self, place: Place, writes: bool, operator: str = "", atomic: Assignment | None = None) -> None:
        datum = place.datum
        if datum.is_inner:
            return
        for callee in (*self._frame.callers, self._frame.scope.owner)[1:] if writes else ():
            self._trace.callees[callee].writes.add(datum)
        if datum.is_scalar and (place.steps or not writes) and datum not in self._set:
            self._trace.read_unset.add(datum)
        elif datum.is_scalar and writes:
            self._set |= {datum}
        steps, limits = list[Value | str](), list[Counter | Value]()
        for step in place.steps:
            if isinstance(step, Span):
                step = (counter := self._across(step)).index
                limits.append(counter)
            steps.append(step)
        is_skippable = any(isinstance(destination, int) for destination in self._leaps)
        is_partial = place.is_reshaped or not all(span.is_dense for span in place.spans)
        if writes and (is_skippable or is_partial):
            limits.append(self._expressions.unknown())
        context = (*self._context, *limits)
        self._trace.accesses.append(Access(datum, tuple(steps), writes, context, self._written, operator, atomic))

    def _across(self, span: Span) -> Counter:
        index = self._expressions.index(":")
        return Counter(index, "integer", span.first, 1, values.binary("<=", index, span.last), (), extent(span))

    def _hold(self, datum: Datum, value: Value) -> None:
        if datum.is_scalar and datum.symbol.type.sort is Sort.INTEGER:
            self._expressions.held[datum] = value
            self._assigned.append(datum)

    def _note_call(self, reference: Designator, callee: callees.Callee) -> None:
        frame, head = self._frame, Designator((*reference.parts[:-1], tree.Part(reference.parts[-1].name)))
        site = CallSite(frame.scope.owner if frame.callers else None, head, callee.procedure, callee.passed_object)
        self._trace.calls[site] = None
        self._trace.callees.setdefault(callee.procedure, Reach()).is_dispatched |= callee.is_dispatched


def joined(states: Sequence[State]) -> State:
    first = states[0]
    held = {datum: own for datum, own in first.held.items() if all(state.held.get(datum) == own for state in states)}
    return State(held, first.set.intersection(*(state.set for state in states)))
