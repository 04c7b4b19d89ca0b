"""Whether what a kernel leaves in a variable may be read after it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from offlens.kernel.fortran import tree
from offlens.kernel.fortran.expressions import Expressions
from offlens.kernel.fortran.host_names import common_layout
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.regions import Region
from offlens.kernel.fortran.statements import (
    Assignment,
    Block,
    Body,
    Branch,
    Choice,
    Do,
    Jump,
    Leap,
    Other,
    Repetition,
    Statement,
    all_written,
    bodies,
    expressions_of,
)
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.text import split
from offlens.kernel.fortran.trace import Access
from offlens.kernel.fortran.tree import Literal, Sort
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.fortran.walking import walk
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic import coverage, values
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.values import Value

_REMEMBERED = 64  # each variable of each kernel asks about the same loops
_walk = lru_cache(maxsize=_REMEMBERED)(walk)
_MAY_JUMP = ("", "computed go to", "arithmetic if")
_HAS_OTHER_NAMES = {"dummy", "result", "pointer", "target", "equivalence", "namelist", "volatile", "bind"}


def is_live(region: Region, datum: Datum) -> bool:
    symbol, reader, own = datum.symbol, region.reader, region.procedure
    if datum.is_component or symbol.selector or symbol.attributes & _HAS_OTHER_NAMES:
        return True
    if _is_in_statement_function(reader, own, symbol.name):
        return True
    is_own_scalar = symbol.is_local and symbol.home is own and datum.is_scalar
    if is_own_scalar and _Flow(region.statement, symbol.name).is_live_after(reader.body(own)):
        return True
    return _is_read_outside_loops(reader, symbol, own if is_own_scalar else None)


@lru_cache(maxsize=_REMEMBERED)
def _is_read_outside_loops(reader: Reader, symbol: Symbol, followed: ProgramUnit | None) -> bool:
    """Returns whether any procedure but `followed` may read what was there before a loop of its own."""
    assert symbol.home
    try:
        members = [symbol] if symbol.common is None else _same_in_common(reader, symbol)
    except Refusal:
        return True
    for member in members:
        assert member.home
        if member.home.is_module and _is_renamed(reader, member):
            return True
        seeing = reader.procedures if member.home.is_module else member.home.with_contained()
        if any(_may_read(reader, own, member) for own in seeing if member.name in own.names and own is not followed):
            return True
    return not members


def _same_in_common(reader: Reader, symbol: Symbol) -> list[Symbol]:
    """Returns each declaration of it, or none unless all of its block's are alike, as from one included file."""
    declaring = (
        unit
        for unit in (*reader.modules, *reader.procedures)
        if any(written.code.startswith("common") for written in unit.specification)
    )
    layouts, found = set(), list[Symbol]()
    for scope in map(reader.scope, declaring):
        members = scope.commons.get(symbol.common or "", [])
        if any(member.attributes & _HAS_OTHER_NAMES for member in members):
            return []
        if members:
            layouts.add(common_layout(scope, symbol.common or ""))
            found += (member for member in members if member.name == symbol.name)
    return found if len(layouts) == 1 else []


DoubtfulRead = tuple[list[Access], Access]  # the earlier stores that could cover it, and the read


def is_written_first(expressions: Expressions, accesses: Sequence[Access], depth: int) -> bool:
    """Returns whether each pass through the first `depth` parts of the context reads only what it has written."""
    return not any(doubtful_reads(expressions, accesses, depth))


def doubtful_reads(expressions: Expressions, accesses: Sequence[Access], depth: int) -> Iterator[DoubtfulRead]:
    """Yields each read of such a pass that is not covered for all inputs."""
    sets = Polyhedra()
    stores, checked = dict[object, Access](), set[object]()
    for access in accesses:
        key = access.steps, access.context
        if access.writes:
            if not access.operator:
                stores.setdefault(key, access)
        elif key not in checked:
            checked.add(key)
            near = [store for store in stores.values() if not _differ_in_a_number(store, access)]
            if not coverage.is_written_first(sets, [*near, _within_bounds(expressions, access)], depth):
                yield near, access


def _differ_in_a_number(one: Access, other: Access) -> bool:
    pairs = zip(one.steps, other.steps, strict=False)
    return any(own != theirs and _is_number(own) and _is_number(theirs) for own, theirs in pairs)


def _is_number(step: Value | str) -> bool:
    return isinstance(step, Value) and step.operator == "number"


def _within_bounds(expressions: Expressions, read: Access) -> Access:
    """Returns it with what the declaration says of its subscripts."""
    limits: list[Value] = []
    for subscript, span in zip(read.steps, expressions.whole(read.datum).spans, strict=False):
        if isinstance(subscript, Value) and span.last.known:
            limits += (values.binary(">=", subscript, span.first), values.binary("<=", subscript, span.last))
    return replace(read, context=(*read.context, *limits))


def _is_renamed(reader: Reader, symbol: Symbol) -> bool:
    statements = (written for unit in (*reader.modules, *reader.procedures) for written in unit.specification)
    return any(re.match(rf"use.*=>{symbol.name}\b", written.code) for written in statements)


def _may_read(reader: Reader, procedure: ProgramUnit, symbol: Symbol) -> bool:
    """Returns False if all that reads it there is in loops that set it first, or if the procedure does."""

    def may_read(statement: Statement) -> bool:
        scope = scopes[statement]
        if not any(symbol.name in written.names for written in all_written(statement)):
            return False
        if isinstance(statement, Do) and _sets_first(reader, statement, scope, symbol):
            return False
        is_read = scope.symbol(symbol.name) is symbol and _reads(statement, symbol.name)
        return is_read or any(may_read(inner) for body in bodies(statement) for inner in body)

    try:
        scopes = reader.scopes(procedure)
    except Refusal:
        return True
    if _is_in_statement_function(reader, procedure, symbol.name):
        return True
    whole = Block(procedure.head, procedure.end, reader.body(procedure))
    return any(map(may_read, whole.body)) and not _sets_first(reader, whole, reader.scope(procedure), symbol)


def _is_in_statement_function(reader: Reader, procedure: ProgramUnit, name: str) -> bool:
    formulas = (symbol.formula for symbol in reader.scope(procedure).symbols.values() if symbol.formula)
    return any(name in tree.names(value) and name not in dummies for dummies, value in formulas)


def _sets_first(reader: Reader, statement: Statement, scope: Scope, symbol: Symbol) -> bool:
    if isinstance(statement, Do) and _counts_with(statement, symbol.name):
        return not _reads(statement, symbol.name)
    try:
        trace, expressions = _walk(reader, statement, scope)
    except Refusal:
        return False
    data = [datum for datum in trace.named if datum.symbols[0] is symbol]
    return all(
        datum not in trace.read_unset if datum.is_scalar else is_written_first(expressions, trace.of(datum), 0)
        for datum in data
    )


def _counts_with(loop: Do, name: str) -> bool:
    return any(own.counter == name for own in loop.ranges)


def _reads(statement: Statement, name: str) -> bool:
    """Without the statements that it holds."""
    match statement:
        case Assignment(_, target, value):
            return name in tree.names(value, *tree.children(target))
        case Other(written, "allocate" | "deallocate"):
            listed = split(written.code.partition("allocate(")[2][:-1])
            return any(re.search(rf"\W{name}\b", item) for item in listed)
        case Other(written):
            is_implied_counter = re.search(rf",{name}=[^=]", written.code)
            return name in written.names and not is_implied_counter
        case Block(declarations=declarations) if any(name in written.names for written in declarations):
            return True
    own = expressions_of(statement)
    is_unparsed = any(isinstance(whole, Literal) and whole.sort is Sort.UNKNOWN for whole in own)
    return is_unparsed or name in tree.names(*own)


class _Flow:
    """Goes backwards through a procedure, until it knows at each label and loop whether a scalar is read next."""

    def __init__(self, kernel: Statement, name: str) -> None:
        self._kernel, self._name = kernel, name
        self._live: set[object] = set()  # labels, loops at the start of their bodies, and `_kernel_end`
        self._kernel_end = object()

    def is_live_after(self, body: Body) -> bool:
        known = -1
        while known < len(self._live):
            known = len(self._live)
            self._before_body(body, False, False)
        return self._kernel_end in self._live

    def _before_body(self, body: Body, is_live: bool, is_live_on_leaving: bool) -> bool:
        """`is_live_on_leaving` is of where a `cycle` or an `exit` may lead."""
        for statement in reversed(body):
            if statement is self._kernel and is_live:
                self._live.add(self._kernel_end)
            is_live = self._before(statement, is_live, is_live_on_leaving) or _reads(statement, self._name)
            if statement.written.label and is_live:
                self._live.add(statement.written.label)
        return is_live

    def _before(self, statement: Statement, is_live: bool, on_leaving: bool) -> bool:
        match statement:
            case Assignment(_, target):
                return is_live and target != tree.named(self._name)
            case Do():
                at_end = is_live or statement in self._live or bool(statement.test and _reads(statement, self._name))
                is_read = self._before_body(statement.body, at_end, on_leaving or at_end)
                if _counts_with(statement, self._name):
                    return is_live and statement.form is not Repetition.COUNTED
                if is_read:
                    self._live.add(statement)
                return is_live or is_read
            case Branch(arms=arms):
                in_arms = [self._before_body(arm.body, is_live, on_leaving or is_live) for arm in arms]
                is_complete = statement.form is not Choice.WHERE and any(arm.test is None for arm in arms)
                return any(in_arms) or (is_live and not is_complete)
            case Block(body=body):  # it may have another variable of that name
                return self._before_body(body, is_live, on_leaving or is_live) or is_live
            case Jump(_, Leap.GO_TO, destination):
                return int(destination) in self._live
            case Jump(_, form):
                return on_leaving and form is not Leap.RETURN
            case Other(written, keyword) if keyword in _MAY_JUMP or re.search(r"\b(err|end|eor)=", written.code):
                return is_live or any(isinstance(place, int) for place in self._live)
        return is_live
