"""Executes a statement and its callees symbolically, into a Trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

from offlens.kernel.fortran import arguments, callees, obstacles, tree
from offlens.kernel.fortran.expressions import Expressions, extent
from offlens.kernel.fortran.intrinsics import INQUIRIES
from offlens.kernel.fortran.meaning import arguments_of, intrinsic_of, is_data, rank_of, symbols_of, without_keyword
from offlens.kernel.fortran.places import Datum, Frame, Place, Span, Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import (
    Assignment,
    Block,
    Body,
    Branch,
    Call,
    Choice,
    Do,
    Jump,
    Leap,
    Other,
    Range,
    Repetition,
    Statement,
    each_in,
)
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.trace import Access, CallSite, Reach, Trace
from offlens.kernel.fortran.tree import Designator, Expression, Sort
from offlens.kernel.fortran.updates import kept_extreme, takes_atomic, update_operator
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import ONE, TRUE, ZERO, Value

_MOST_ALTERNATIVES = 5  # beyond them a condition is taken as unknown, since the time for a set doubles with each
_MOST_STATEMENTS = 50_000  # with those of each call


def walk(reader: Reader, statement: Statement, scope: Scope) -> tuple[Trace, Expressions]:
    """Raises a Refusal for the first thing that keeps the statement off a device, whatever its dependences are.

    The first pass finds what is written. The second then knows which values the statement leaves as they are.
    """
    expressions = Expressions(scope, reader)
    expressions.changing = _Walker(reader, expressions, scope).run(statement).written
    return _Walker(reader, expressions, scope).run(statement), expressions


@dataclass(frozen=True)
class _State:
    """What is known of scalars at one point."""

    held: dict[Datum, Value]
    set: frozenset[Datum]


class _Walker:
    """Follows integer variables through straight code, and keeps only what agrees wherever two ways join."""

    def __init__(self, reader: Reader, expressions: Expressions, scope: Scope) -> None:
        self._reader, self._expressions, self._frame = reader, expressions, Frame(scope)
        self._trace, self._context = Trace(), Context()
        self._set, self._assigned = frozenset[Datum](), list[Datum]()
        self._loops: list[Do] = []  # of this frame
        self._leaps: dict[object, list[_State]] = defaultdict(list)  # by a loop, a label or `Leap.RETURN`
        self._statements = count()
        expressions.held = {}

    def run(self, statement: Statement) -> Trace:
        obstacles.check_jumps(statement)
        self._statement(statement)
        self._trace.imports = self._expressions.names.imports
        return self._trace

    # Statements

    def _body(self, body: Body) -> None:
        for statement in body:
            self._arrive(statement.written.label)
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        self._written = statement.written
        try:
            if next(self._statements) > _MOST_STATEMENTS:
                raise Unported("The loop and what it calls are too large to follow.")
            match statement:
                case Assignment():
                    self._assignment(statement)
                case Do():
                    self._loop(statement)
                case Branch():
                    self._branch(statement)
                case Block():
                    self._block(statement)
                case Call():
                    self._call(statement.reference)
                case Jump():
                    self._leaps[self._destination(statement)].append(self._state())
                case Other():
                    raise Unported(obstacles.of_statement(statement))
        except Unported as reason:
            raise self._written.refusal(str(reason)) from None

    def _assignment(self, assignment: Assignment) -> None:
        target, scope = assignment.target, self._frame.scope
        obstacles.check_assignment(assignment, scope)
        operator = update_operator(assignment, scope)
        is_own = self._frame.is_kernels_text and not rank_of(target, scope)
        atomic = assignment if operator and is_own and takes_atomic(assignment, scope) else None
        self._read(assignment.value, skipping=target if operator else None)
        place = self._reached(target)
        if isinstance(assignment.value, tree.Literal):  # a flag is only set
            operator = operator if place.datum.is_scalar else ""
        elif operator:
            self._record(place, False, operator, atomic)
        value = self._expressions.integer(assignment.value, self._frame)
        self._record(place, True, operator, atomic)
        self._hold(place.datum, value)

    def _branch(self, branch: Branch) -> None:
        if branch.form is Choice.TYPE:
            raise Unported("`select type` needs the type at run time, which a device does not have. Move it out.")
        if extreme := kept_extreme(branch, self._frame.scope):
            self._keep_extreme(*extreme)
            return
        outside, failed, ends = self._context, list[Value](), list[_State]()
        for arm in branch.arms:
            self._written, self._context = arm.written, (*outside, *failed)
            if arm.test:
                self._read(arm.test)
            condition = self._expressions.unknown()
            if branch.form is Choice.IF:
                condition = self._expressions.condition(arm.test, self._frame) if arm.test else TRUE
                if _alternatives((*self._context, condition)) > _MOST_ALTERNATIVES:
                    condition = self._expressions.unknown()
                failed.append(values.negation(condition))
            before = self._state()
            self._context += (condition,)
            self._body(arm.body)
            ends.append(self._state())
            self._restore(before)
        self._context = outside
        is_complete = any(arm.test is None for arm in branch.arms)
        self._restore(_joined(ends if is_complete else [*ends, self._state()]))

    def _keep_extreme(self, assignment: Assignment, operator: str) -> None:
        self._read(assignment.value)
        place = self._reached(assignment.target)
        for writes in (False, True):
            self._record(place, writes, operator)
        self._hold(place.datum, self._expressions.unknown())

    def _block(self, block: Block) -> None:
        scope = self._reader.inside(block, self._frame.scope)
        for symbol in scope.symbols.values():
            if symbol.selector:
                place = self._passed(symbol.selector, symbol)
                self._frame.bound[symbol] = arguments.associated(place, symbol.selector)
            elif "parameter" in symbol.attributes:
                continue
            elif symbol.home is not scope.owner or "save" in symbol.attributes:
                raise Unported(f"The `block` has `{symbol.name}` by `use` or `save`. Declare it outside the loop.")
            else:
                self._declare(symbol, scope)
        with self._in(scope):
            self._body(block.body)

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

    # Loops and jumps

    def _loop(self, loop: Do) -> None:
        for own in loop.ranges:
            self._read(*filter(None, (own.first, own.last, own.step)))
        counters = {own: self._counter(loop, own) for own in loop.ranges}
        outside, scope = self._context, self._frame.scope
        if loop.form is not Repetition.COUNTED:  # its counters are its own
            scope = replace(scope, host=scope, symbols={}, is_construct=True)
            for own in loop.ranges:
                scope.symbols[own.counter] = Symbol(
                    own.counter, replace(scope.symbol(own.counter).type, sort=Sort.INTEGER)
                )
                self._declare(scope.symbols[own.counter], scope)
        with self._in(scope):
            places = [self._reached(tree.named(own.counter)) for own in loop.ranges]
            for place in places:
                self._record(place, writes=True)
                self._hold(place.datum, self._expressions.unknown())
            self._context += tuple(counters.values())
            self._iterate(loop, {place.datum: own.index for place, own in zip(places, counters.values(), strict=True)})
        self._trace.counters |= {(loop, own): counter for own, counter in counters.items()}
        self._context = outside

    def _iterate(self, loop: Do, indices: dict[Datum, Value]) -> None:
        """Walks the body. If that changes a value which was known before, it walks it again without that."""
        inside, accesses, assigned = self._context, len(self._trace.accesses), len(self._assigned)
        self._loops.append(loop)
        while True:
            before, self._context = self._state(), inside
            self._expressions.held |= indices
            if loop.test:
                self._read(loop.test)
            if loop.test or not loop.ranges or any(isinstance(inner, Jump) for inner in each_in(loop.body)):
                self._context += (self._expressions.unknown(),)  # that an iteration gets as far as the statement
            self._body(loop.body)
            self._arrive(loop)
            self._trace.always_set[loop] = before.set if loop.test else self._set
            stale = before.held.keys() & set(self._assigned[assigned:])
            self._restore(replace(before, held={key: own for key, own in before.held.items() if key not in stale}))
            if not stale:
                break
            del self._trace.accesses[accesses:]
        self._loops.pop()

    def _counter(self, loop: Do, own: Range) -> Counter:
        index, key = self._expressions.index(own.counter), (loop.written.line,)
        ends = (own.first, own.last, own.step or tree.ONE)
        first, last, stride = (self._expressions.integer(end, self._frame) for end in ends)
        if not stride.constant:  # all that is known is that no two iterations have the same index
            return Counter(index, "integer", self._expressions.unknown(), 1, TRUE, key, None)
        step = 1 if stride.constant > 0 else -1
        condition = values.binary("<=" if step > 0 else ">=", index, last)
        span = values.binary("-", last, first) if step > 0 else values.binary("-", first, last)
        if stride.constant != step:
            remainder = values.binary("%", values.binary("-", index, first), values.number(abs(stride.constant)))
            condition = values.both(condition, values.binary("==", remainder, ZERO))
            span = values.binary("/", span, values.number(abs(stride.constant)))
        return Counter(index, "integer", first, step, condition, key, values.binary("+", span, ONE))

    def _destination(self, jump: Jump) -> object:
        """After `exit`, as after any loop, only what was known before it is known. So that is like `cycle`."""
        if jump.form is Leap.GO_TO:
            return int(jump.destination)
        if jump.form is Leap.RETURN:
            return Leap.RETURN
        return next(loop for loop in reversed(self._loops) if jump.destination in ("", loop.name))

    def _arrive(self, destination: object) -> None:
        if destination in self._leaps:
            self._restore(_joined([self._state(), *self._leaps.pop(destination)]))

    def _state(self) -> _State:
        return _State(dict(self._expressions.held), self._set)

    def _restore(self, state: _State) -> None:
        self._expressions.held, self._set = dict(state.held), state.set

    # Expressions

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

    # Calls

    def _call(self, reference: Designator) -> None:
        caller, written = self._frame, self._written
        if formula := caller.scope.symbol(reference.base).formula:
            self._statement_function(reference, *formula)
            return
        ends, results = list[_State](), set[Value]()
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
        self._restore(_joined(ends))
        is_integer = all(caller.scope.result_sort(callee.procedure) is Sort.INTEGER for callee in candidates)
        if is_integer and not rank_of(reference, caller.scope):
            caller.results[reference] = results.pop() if len(results) == 1 else self._expressions.unknown()

    def _note_call(self, reference: Designator, callee: callees.Callee) -> None:
        frame, head = self._frame, Designator((*reference.parts[:-1], tree.Part(reference.parts[-1].name)))
        site = CallSite(frame.scope.owner if frame.callers else None, head, callee.procedure, callee.passed_object)
        self._trace.calls[site] = None
        self._trace.callees.setdefault(callee.procedure, Reach()).is_dispatched |= callee.is_dispatched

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


def _joined(states: Sequence[_State]) -> _State:
    first = states[0]
    held = {datum: own for datum, own in first.held.items() if all(state.held.get(datum) == own for state in states)}
    return _State(held, first.set.intersection(*(state.set for state in states)))


def _alternatives(context: Context) -> int:
    """Returns how often the conditions or their opposites can split a set in two."""
    conditions = (step for step in context if isinstance(step, Value))
    return sum(part.operator in ("&&", "||", "==", "!=") for condition in conditions for part in condition.walk())


def _ends_in_return(body: Body) -> bool:
    return bool(body) and isinstance(body[-1], Jump) and body[-1].form is Leap.RETURN
