"""A nest's accesses to arrays, with their subscripts and the loops and conditions around them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from offlens.kernel.fortran.expressions import Expressions
from offlens.kernel.fortran.nests import Do, Nest
from offlens.kernel.fortran.symbols import Sort
from offlens.kernel.fortran.syntax import (
    ALTERNATIVES,
    CLOSINGS,
    OPENINGS,
    Node,
    Statement,
    all_of_kind,
    items,
    kind,
    name_nodes,
    name_of,
)
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import ONE, TRUE, ZERO, Value

_INQUIRIES = ("size", "lbound", "ubound")  # they read no element of their first argument


@dataclass(frozen=True)
class Access:
    steps: tuple[Value, ...]  # its subscripts. One that spans a section is an index of its own
    writes: bool
    context: Context
    statement: Statement
    operator: str = ""  # `arrays.py` tells updates by their form


@dataclass
class Trace:
    accesses: dict[str, list[Access]] = field(default_factory=lambda: defaultdict(list))  # by array, in order
    counters: dict[Do, Counter] = field(default_factory=dict)


@dataclass
class _Construct:
    """A `do`, an `if` or a `select case` that the walk is in."""

    outside: Context
    do: Do | None = None
    failed: tuple[Value, ...] = ()  # that the tests of its earlier branches did
    assigned: set[str] = field(default_factory=set)


def walk(nest: Nest) -> Trace:
    walker = _Walker(nest)
    for statement in nest.statements:
        walker.step(statement)
    return walker.trace


class _Walker:
    """Follows integer variables through straight code, and forgets them wherever two ways join."""

    def __init__(self, nest: Nest) -> None:
        self._nest, self._expressions = nest, Expressions(nest.scope, nest.written)
        self._open: list[_Construct] = []
        self._context: Context = ()
        self.trace = Trace()

    def step(self, statement: Statement) -> None:
        if statement in self._nest.dos:
            self._enter_loop(self._nest.dos[statement])
        elif statement.kind in (*OPENINGS, "If_Stmt"):
            self._open.append(_Construct(self._context))
            self._enter_branch(statement)
        elif statement.kind in ALTERNATIVES:
            self._forget(self._open[-1].assigned)
            self._enter_branch(statement)
        if assignment := statement.assignment:
            self._assign(assignment, statement)
        if statement.kind in (*CLOSINGS, "If_Stmt"):
            self._leave()
        while self._open and (do := self._open[-1].do) and do.end_line == statement.line:
            self._leave()

    def _forget(self, names: set[str]) -> None:
        for name in names:
            self._expressions.held.pop(name, None)

    def _leave(self) -> None:
        construct = self._open.pop()
        self._forget(construct.assigned)
        self._context = construct.outside

    def _enter_branch(self, statement: Statement) -> None:
        construct = self._open[-1]
        self._context = (*construct.outside, *construct.failed)
        if statement.kind in ("If_Then_Stmt", "If_Stmt", "Else_If_Stmt"):
            test = statement.node.children[0]
            self._record(test, statement)
            condition = self._expressions.condition(test)
            self._context += (condition,)
            construct.failed += (values.negation(condition),)
        else:
            self._record(statement.node, statement)
            if statement.kind == "Case_Stmt":
                self._context += (self._expressions.unknown(),)

    def _enter_loop(self, do: Do) -> None:
        counter = self._counter(do)
        body = list(filter(do.holds, self._nest.statements))
        assigned = {inner.target for inner in body if inner.target}
        if counter:
            self._record(do.head.node, do.head)
        self._forget(assigned)
        self._open.append(_Construct(self._context, do, assigned=assigned))
        if counter:
            self._hold(counter.index.text, counter.index)
            self._context += (counter,)
            self.trace.counters[do] = counter
        else:  # the test of a `do while` sees what earlier iterations have assigned
            self._record(do.head.node, do.head)
        if not counter or any(all_of_kind(inner.node, "Cycle_Stmt", "Exit_Stmt") for inner in body):
            self._context += (self._expressions.unknown(),)  # that an iteration gets as far as the statement

    def _counter(self, do: Do) -> Counter | None:
        control = do.head.control
        if control is None:
            return None
        index, key = values.index(name_of(control[0]), "int"), (do.head.line,)
        first, last, stride = (*map(self._expressions.integer, control[1]), ONE)[:3]
        if not stride.constant:  # all that is known is that no two iterations have the same index
            return Counter(index, "integer", self._expressions.unknown(), 1, TRUE, key, None, loop=do.id)
        step = 1 if stride.constant > 0 else -1
        condition = values.binary("<=" if step > 0 else ">=", index, last)
        span = values.binary("-", last, first) if step > 0 else values.binary("-", first, last)
        count: Value | None = values.binary("+", span, ONE)
        if stride.constant != step:
            remainder = values.binary("%", values.binary("-", index, first), values.number(abs(stride.constant)))
            condition, count = values.both(condition, values.binary("==", remainder, ZERO)), None
        return Counter(index, "integer", first, step, condition, key, count, loop=do.id)

    def _hold(self, name: str, value: Value) -> None:
        self._expressions.held[name] = value
        for construct in self._open:
            construct.assigned.add(name)

    def _assign(self, assignment: Node, statement: Statement) -> None:
        target, _, source = assignment.children
        self._record(assignment, statement, written=name_nodes(target)[0])
        symbol = self._nest.scope.symbol(name_of(target))
        if symbol.type.sort is Sort.INTEGER and not symbol.rank:
            self._hold(name_of(target), self._expressions.integer(source))

    def _record(self, node: Node, statement: Statement, written: Node = None) -> None:
        """Notes each access in a part of a statement. `written` is the occurrence of a name that is assigned to."""
        subscripts = {id(part.children[0]): items(part.children[1]) for part in all_of_kind(node, "Part_Ref")}
        calls = all_of_kind(node, "Intrinsic_Function_Reference")
        measured = {id(items(call.children[1])[0]) for call in calls if name_of(call.children[0]) in _INQUIRIES}
        for name in sorted(name_nodes(node), key=lambda name: name is written):  # the write comes last
            rank = self._nest.scope.symbol(name_of(name)).rank
            if rank and id(name) not in measured:
                positions = list(map(self._position, subscripts.get(id(name), [None] * rank)))
                steps = tuple(step for step, _ in positions)
                context = (*self._context, *(limit for _, limits in positions for limit in limits))
                self.trace.accesses[name_of(name)].append(Access(steps, name is written, context, statement))

    def _position(self, subscript: Node) -> tuple[Value, list[Value]]:
        """Returns a subscript, and for a section the conditions that bound it. None stands for a whole dimension."""
        if subscript is not None and kind(subscript) != "Subscript_Triplet":
            return self._expressions.integer(subscript), []
        lower, upper, stride = subscript.children if subscript is not None else (None, None, None)
        if stride is not None:
            return self._expressions.unknown(), []
        index, ends = self._expressions.any_index(), ((">=", lower), ("<=", upper))
        return index, [values.binary(relation, index, self._expressions.integer(end)) for relation, end in ends if end]
