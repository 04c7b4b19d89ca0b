"""Executes a statement and its callees symbolically, into a Trace."""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from offlens.kernel.fortran import arguments, obstacles, tree
from offlens.kernel.fortran.calling import ExpressionWalker
from offlens.kernel.fortran.expressions import Expressions
from offlens.kernel.fortran.meaning import rank_of
from offlens.kernel.fortran.places import Datum, Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.recording import State, joined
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
from offlens.kernel.fortran.trace import Trace
from offlens.kernel.fortran.tree import Sort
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


class _Walker(ExpressionWalker):
    """Walks statements. Where two ways join, it keeps only what is known on both."""

    def __init__(self, reader: Reader, expressions: Expressions, scope: Scope) -> None:
        super().__init__(reader, expressions, scope)
        self._statements = count()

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
            what = "rank" if "selectrank(" in branch.written.code else "type"
            raise Unported(f"`select {what}` needs the {what} at run time, which a device does not have. Move it out.")
        if extreme := kept_extreme(branch, self._frame.scope):
            self._keep_extreme(*extreme)
            return
        outside, failed, ends = self._context, list[Value](), list[State]()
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
        self._restore(joined(ends if is_complete else [*ends, self._state()]))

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


def _alternatives(context: Context) -> int:
    """Returns how often the conditions or their opposites can split a set in two."""
    conditions = (step for step in context if isinstance(step, Value))
    return sum(part.operator in ("&&", "||", "==", "!=") for condition in conditions for part in condition.walk())
