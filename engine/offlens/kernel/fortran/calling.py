"""The part of a walk that reads expressions, and follows the calls in them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from offlens.kernel.fortran import arguments, callees, obstacles, tree
from offlens.kernel.fortran.intrinsics import INQUIRIES
from offlens.kernel.fortran.meaning import arguments_of, intrinsic_of, is_data, rank_of, symbols_of, without_keyword
from offlens.kernel.fortran.places import Datum, Frame, Place, Unported
from offlens.kernel.fortran.recording import Recorder, State, joined
from offlens.kernel.fortran.statements import (
    Body,
    Jump,
    Leap,
    each_in,
)
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.tree import Designator, Expression, Sort
from offlens.kernel.symbolic.values import ZERO, Value


class ExpressionWalker(Recorder, ABC):
    @abstractmethod
    def _body(self, body: Body) -> None:
        """Walks a callee's statements."""

    @contextmanager
    def _in(self, scope: Scope) -> Iterator[None]:
        outside, self._frame.scope = self._frame.scope, scope
        yield
        self._frame.scope = outside

    def _declare(self, symbol: Symbol, scope: Scope) -> None:
        if "parameter" in symbol.attributes or symbol.common is not None or "save" in symbol.attributes:
            return
        self._frame.bound[symbol] = self._expressions.inner(symbol)
        with self._in(scope):
            for bounds in symbol.shape:
                self._read(*filter(None, (bounds.lower, bounds.upper)))

    def _read(self, *expressions: Expression, skipping: Designator | None = None) -> None:
        for expression in expressions:
            obstacles.check_expression(expression, self._frame.scope)
            if not isinstance(expression, Designator):
                self._read(*tree.children(expression), skipping=skipping)
            elif is_data(expression, self._frame.scope):
                if expression != skipping:
                    type = symbols_of(expression, self._frame.scope)[-1].type
                    for place in self._expressions.components(self._reached(expression), type):
                        self._record(place, writes=False)
            elif callees.is_built_in(expression, self._frame.scope):
                self._read_arguments(expression, skipping)
            else:
                self._call(expression)

    def _read_arguments(self, reference: Designator, skipping: Designator | None) -> None:
        given = list(map(without_keyword, arguments_of(reference)))
        is_inquiry = intrinsic_of(reference, self._frame.scope) in INQUIRIES
        if is_inquiry and isinstance(given[0], Designator) and is_data(given[0], self._frame.scope):
            self._reached(given[0])
            del given[0]
        self._read(*given, skipping=skipping)

    def _reached(self, designator: Designator) -> Place:
        """Reads its subscripts, and notes the datum that it leads into."""
        self._read(*tree.children(designator))
        frame, place = self._frame, self._expressions.place(designator, self._frame)
        if place is None:
            raise Unported(obstacles.of_deep_object(designator))
        if place.datum.is_inner or symbols_of(designator, frame.scope)[0] in frame.bound:
            obstacles.check_inner(place.datum)
            return place
        obstacles.check_datum(place.datum, frame)
        self._trace.named.setdefault(place.datum, self._written)
        if frame.callers:
            self._note_reach(designator, place.datum)
        elif not frame.is_kernels_text:
            self._trace.named_elsewhere.add(place.datum)
        return place

    # Calls

    def _call(self, reference: Designator) -> None:
        caller, written = self._frame, self._written
        if formula := caller.scope.symbol(reference.base).formula:
            self._statement_function(reference, *formula)
            return
        ends, results = list[State](), set[Value]()
        candidates = callees.candidates(reference, caller, self._reader)
        for callee in candidates:
            before, outside = self._state(), self._context
            if len(candidates) > 1:
                self._context += (self._expressions.unknown(),)
            self._note_call(reference, callee)
            results.add(self._enter(callee))
            ends.append(self._state())
            self._restore(before)
            self._written, self._context = written, outside
        self._restore(joined(ends))
        is_integer = all(caller.scope.result_sort(callee.procedure) is Sort.INTEGER for callee in candidates)
        if is_integer and not rank_of(reference, caller.scope):
            caller.results[reference] = results.pop() if len(results) == 1 else self._expressions.unknown()

    def _enter(self, callee: callees.Callee) -> Value:
        """Returns the value of an integer function."""
        caller, procedure = self._frame, callee.procedure
        scope, body = self._reader.scope(procedure), self._reader.body(procedure)
        obstacles.check_callee(procedure, scope, body, caller)
        frame = Frame(scope, callers=(*caller.callers, caller.scope.owner), is_kernels_text=False)
        self._bind(callee.actuals, frame)
        loops, leaps = self._loops, self._leaps
        self._frame, self._loops, self._leaps = frame, [], defaultdict(list)
        for symbol in callees.variables(procedure, scope):
            if symbol not in frame.bound and symbol not in frame.objects:
                self._declare(symbol, scope)
        for bounds in (bounds for name in callee.actuals for bounds in scope.symbol(name).shape):
            self._read(*filter(None, (bounds.lower, bounds.upper)))
        jumps = any(isinstance(inner, Jump) for inner in each_in(body[:-1] if _ends_in_return(body) else body))
        if jumps or any(isinstance(destination, int) for destination in leaps):
            self._context += (self._expressions.unknown(),)
        self._body(body)
        self._arrive(procedure.end.label)
        self._arrive(Leap.RETURN)
        result = self._expressions.integer(tree.named(procedure.result), frame) if procedure.result else ZERO
        self._frame, self._loops, self._leaps = caller, loops, leaps
        return result

    def _bind(self, actuals: dict[str, Expression], frame: Frame) -> None:
        """Scalars go first, since the shapes of the arrays are in terms of them."""
        dummies = {frame.scope.symbol(name): actual for name, actual in actuals.items()}
        for dummy in sorted(dummies, key=lambda dummy: dummy.rank):
            if whole := self._deep_object(dummies[dummy]):
                frame.objects[dummy] = whole
                self._trace.callees[frame.scope.owner].objects.add(dummy.name)
                continue
            place = self._passed(dummies[dummy], dummy)
            if dummy.rank:
                passing = arguments.Passing(self._expressions, self._frame, frame)
                if passing.is_copied(place, dummies[dummy], dummy):
                    self._record(place, writes=False)
                    if not dummy.is_intent_in:
                        self._record(place, writes=True)
                place = passing.array(place, dummies[dummy], dummy)
                self._trace.requires |= dict.fromkeys(passing.requires)
            frame.bound[dummy] = place

    def _deep_object(self, actual: Expression) -> Datum | None:
        """Returns the argument if it is one object with allocatable components."""
        frame = self._frame
        if not isinstance(actual, Designator) or not is_data(actual, frame.scope) or rank_of(actual, frame.scope):
            return None
        symbols = symbols_of(actual, frame.scope)
        if symbols[0] in frame.bound or symbols[-1].type.is_flat:
            return None
        self._read(*tree.children(actual))
        return self._expressions.deep_object(actual, frame)

    def _passed(self, actual: Expression, dummy: Symbol) -> Place:
        """Returns a variable's own place, or a new one that holds the value of an expression."""
        is_variable = isinstance(actual, Designator) and is_data(actual, self._frame.scope)
        if isinstance(actual, Designator) and is_variable and "value" not in dummy.attributes:
            place = self._reached(actual)
            if not place.datum.is_inner or "parameter" not in place.datum.symbols[0].attributes:
                return place
        self._read(actual)
        place = self._expressions.inner(dummy)
        self._hold(place.datum, self._expressions.integer(actual, self._frame))
        return place

    def _statement_function(self, reference: Designator, dummies: Sequence[str], value: Expression) -> None:
        caller, scope = self._frame, self._reader.scope(self._frame.scope.owner)
        frame = replace(caller, scope=scope, bound=dict(caller.bound), is_kernels_text=False, results={})
        for name, actual in zip(dummies, arguments_of(reference), strict=False):
            frame.bound[scope.symbol(name)] = self._passed(tree.Operation("(", (actual,)), scope.symbol(name))
        self._frame = frame
        self._read(value)
        self._frame = caller
        if scope.symbol(reference.base).type.sort is Sort.INTEGER:
            caller.results[reference] = self._expressions.integer(value, frame)


def _ends_in_return(body: Body) -> bool:
    return bool(body) and isinstance(body[-1], Jump) and body[-1].form is Leap.RETURN
