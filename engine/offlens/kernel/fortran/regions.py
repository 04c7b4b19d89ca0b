"""The statement that a loop of the profile stands for, and the nest of loops that its kernel has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from offlens.kernel.fortran import lowering, obstacles, tree
from offlens.kernel.fortran.lowering import REDUCTIONS, Lowering, executable
from offlens.kernel.fortran.meaning import intrinsic_of, is_data, rank_of, symbols_of, type_of
from offlens.kernel.fortran.places import Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import (
    Assignment,
    Block,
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
    all_written,
    each_in,
    expressions_of,
    path_to,
)
from offlens.kernel.fortran.symbols import Scope, Symbol, Type
from offlens.kernel.fortran.text import Written, masked, without_if
from offlens.kernel.fortran.tree import Designator, Expression, NotParsed, Sort
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import NO_LOOP, Loop

_COUNTERS = "ijklmnp"
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Level:
    """One loop of a kernel's range."""

    loop: Do
    range: Range
    id: int  # in the profile


@dataclass(frozen=True)
class Result:
    """The variable that takes the place of a reducing intrinsic in its statement."""

    name: str
    reference: Designator
    statement: str  # the text with the variable in that place


@dataclass
class Region:
    reader: Reader
    loop: Loop
    statement: Statement  # as the user wrote it
    scope: Scope  # that it stands in, with the variables that the port adds
    nest: Do  # the statement itself if that is a `do`
    is_lowered: bool = False  # it is an array statement, which the nest stands for
    joined: Do | None = None  # the loops in the nest that stand for an array statement which is all of a `do`'s body
    guard: str = ""  # `if (c)`, where that stands ahead of an array statement on its line
    result: Result | None = None
    allocated: Assignment | None = None  # the statement, if it may give its left side another shape

    @property
    def procedure(self) -> ProgramUnit:
        return self.scope.owner

    @property
    def set_parallel(self) -> str:
        """The option by which users give their word for the loop."""
        return f"--set-parallel={os.path.basename(self.loop.file)}:{self.loop.line}"

    def refusal(self, reason: str, written: Written | None = None) -> Refusal:
        return (written or self.statement.written).refusal(reason)

    def new_variable(self, wanted: str, type: Type = Type()) -> str:  # noqa: B008
        """Returns a name that means nothing yet in the procedure."""
        for number in count(1):
            name = wanted[:_LONGEST_NAME] + (f"_{number}" if number > 1 else "")
            if name not in self.procedure.names and not self.scope.find(name):
                self.scope.symbols[name] = Symbol(name, type, home=self.procedure)
                return name
        raise AssertionError

    def loop_ids(self, written: Written) -> list[int]:
        """Returns the profile's loops at a statement, outermost first."""
        if written.file != self.loop.file:
            return []
        on_line = (loop for loop in self.reader.program.loops if (loop.file, loop.line) == (written.file, written.line))
        own = [loop for loop in on_line if _written_at(self.procedure, loop) is written]
        return [loop.id for loop in sorted(own, key=lambda loop: (loop.ordinal, loop.id))]

    def levels(self, loop: Do) -> list[Level]:
        ids = [] if self.is_lowered else self.loop_ids(loop.written)
        ids = ids[::-1] if loop.form is Repetition.FORALL and loop is self.joined else ids
        ids = ids if len(ids) >= len(loop.ranges) else [NO_LOOP] * len(loop.ranges)
        return [Level(loop, own, id) for own, id in zip(loop.ranges, ids, strict=False)]

    def collapsible(self, wanted: Sequence[int]) -> list[list[Level]]:
        """Returns the levels of the nest's own loop and, as far as `collapse` can take them, of the wanted inner ones.

        The indices of a `do concurrent` are put in the wanted order.
        """
        loops = [self.nest]
        while not self.is_lowered and (inner := _only_inner(loops)) and _can_join(inner, loops):
            is_wanted = inner.form is not Repetition.FORALL and any(own.id in wanted for own in self.levels(inner))
            if not is_wanted and inner is not self.joined:
                break
            loops.append(inner)
        return [
            sorted(self.levels(loop), key=lambda level: wanted.index(level.id) if level.id in wanted else -1)
            for loop in loops
        ]


def region_of(reader: Reader, loop: Loop) -> Region:
    procedure = reader.procedure_at(loop.file, loop.line, loop.column)
    written, scopes = _written_at(procedure, loop), reader.scopes(procedure)
    found = next((statement for statement in scopes if statement.written is written), None)
    if written.is_included:
        raise written.refusal("The loop is in an included file. Move it to one that is compiled.")
    if found is None:
        raise written.refusal(
            "No kernel can stand ahead of a part of a construct, such as an `else if`. Assign its value first."
        )
    path = path_to(found, reader.body(procedure))
    statement = next(filter(_is_array_construct, path), found)
    if any(isinstance(other, Other) and other.keyword == "entry" for other in scopes):
        raise written.refusal(f"`{procedure.name}` has an `entry`, whose arguments offlens does not follow.")
    if re.search("pure|elemental", procedure.prefixes) and "impure" not in procedure.prefixes:
        raise written.refusal(f"`{procedure.name}` is pure or elemental, so it may launch no kernel. Port a caller.")
    if any(isinstance(outer, Do) and outer.form is Repetition.CONCURRENT for outer in path[: path.index(statement)]):
        raise written.refusal("No kernel may be launched inside a `do concurrent`. Port that loop instead.")
    around = scopes[statement]
    scope = replace(around, host=around, symbols={}, is_construct=True)
    region = Region(reader, loop, statement, scope, Do(written, written, Repetition.COUNTED, (), ()))
    loops = (reader.program.loops[id - 1] for id in region.loop_ids(written))
    if (outermost := next((other for other in loops if other.nest == loop.nest), loop)).id != loop.id:
        raise written.refusal(f"The loop is one dimension of its statement. Port loop {outermost.id}, which is all.")
    try:
        region.nest = _nest(region)
    except Unported as reason:
        raise region.refusal(str(reason)) from None
    region.is_lowered = region.nest is not statement
    return region


def with_body_joined(region: Region, wanted: Sequence[int]) -> Region | None:
    """Returns the region of such as `do j = 1, n; a(:, j) = 0; end do` with the statement's dimensions as loops."""
    loops = [levels[0].loop for levels in region.collapsible(wanted)]
    body = executable(loops[-1].body)
    if region.is_lowered or len(body) != 1 or loops[-1].test or body[0].written.label:
        return None
    statement, scope = body[0], replace(region.scope, symbols={})
    is_array = _is_array_construct(statement) or isinstance(statement, Assignment) and rank_of(statement.target, scope)
    is_plain = not any(written.has_macros or written.label for written in all_written(statement))
    if not is_array or not is_plain or not set(region.loop_ids(statement.written)).intersection(wanted):
        return None
    inner = replace(region, statement=statement, scope=scope)
    try:
        nest = joined = _nest(inner)
    except Unported:
        return None
    if inner.allocated or not _can_join(joined, loops):
        return None
    for loop in reversed(loops):
        nest = replace(loop, body=(nest,))
    return replace(region, scope=scope, nest=nest, joined=joined)


def _written_at(procedure: ProgramUnit, loop: Loop) -> Written:
    on_line = [written for written in procedure.executed if written.line <= loop.line <= written.end_line]
    begun = [written for written in on_line if (written.line, written.column) <= (loop.line, loop.column)]
    return begun[-1] if begun else next(iter(on_line), procedure.head)


def _is_array_construct(statement: Statement) -> bool:
    return isinstance(statement, (Do, Branch)) and statement.form in (Repetition.FORALL, Choice.WHERE)


def _nest(region: Region) -> Do:
    statement, text = region.statement, region.statement.written.text
    if isinstance(statement, Do) and statement.form is not Repetition.FORALL:
        if statement.form is Repetition.WHILE:
            what = "`do while`" if statement.test else "`do` without bounds"
            raise Unported(f"The number of iterations of a {what} is not known ahead. Write a counted `do`.")
        if _reductions(text, region.scope):
            raise Unported("The loop has a reducing intrinsic in its bounds. Assign that to a variable first.")
        if statement.specifiers:
            raise Unported(f"`{statement.specifiers}` on `do concurrent` is not ported. Leave it out.")
        return statement
    if isinstance(statement, Branch) and statement.form is Choice.IF and statement.end is statement.written:
        guard, inner = without_if(text)
        if region.loop.is_assignment or not _reductions(guard, region.scope):
            region.guard, statement, text = guard, statement.arms[0].body[0], inner
    if isinstance(statement, Do):
        return _of_forall(statement)
    if isinstance(statement, Branch) and statement.form is Choice.WHERE and (mask := statement.arms[0].test):
        return _of_elements(region, statement, mask)
    if isinstance(statement, Assignment) and rank_of(statement.target, region.scope):
        region.allocated = statement if _may_reallocate(statement, region.scope) else None
        return _of_elements(region, statement, statement.target)
    return _of_reduction(region, statement, text)


def _of_forall(forall: Do) -> Do:
    if forall.specifiers or not all(isinstance(inner, Assignment) for inner in executable(forall.body)):
        raise Unported("A `forall` with a type, or around more than assignments, is not ported. Write `do` loops.")
    ranges, body = forall.ranges[::-1], lowering.masked_by(forall.written, forall.test, executable(forall.body))
    return replace(forall, ranges=ranges, body=body, test=None)


def _of_elements(region: Region, statement: Statement, leading: Expression) -> Do:
    for inner in (
        inner for own in each_in([statement]) for whole in expressions_of(own) for inner in tree.below(whole)
    ):
        if (function := intrinsic_of(inner, region.scope)) in REDUCTIONS:
            obstacles.check_expression(inner, region.scope)
            raise Unported(f"`{function}` inside an array statement needs a kernel of its own. Assign it first.")
    lowered = _lowering(region, leading)
    return lowered.nest(statement.written, (lowered.statement(statement),))


def _lowering(region: Region, leading: Expression) -> Lowering:
    rank = rank_of(leading, region.scope)
    if rank > len(_COUNTERS):
        raise Unported(f"`{leading}` has more than {len(_COUNTERS)} dimensions. Write the statement as loops.")
    if not rank:
        raise Unported(f"offlens cannot tell the shape of `{leading}`. Assign it to an array first.")
    return Lowering(leading, [region.new_variable(own, Type(Sort.INTEGER)) for own in _COUNTERS[:rank]], region.scope)


def _may_reallocate(assignment: Assignment, scope: Scope) -> bool:
    """An array that is an operand itself has the shape of the value."""
    target, value = assignment.target, assignment.value
    if target.parts[-1].arguments is not None or "allocatable" not in symbols_of(target, scope)[-1].attributes:
        return False
    return bool(rank_of(value, scope)) and target not in _array_operands(value, scope)


def _array_operands(expression: Expression, scope: Scope) -> Iterator[Expression]:
    if isinstance(expression, Designator) and is_data(expression, scope):
        yield expression
    elif rank_of(expression, scope):
        for inner in tree.children(expression):
            yield from _array_operands(inner, scope)


def _of_reduction(region: Region, statement: Statement, text: str) -> Do:
    scope, spans = region.scope, _reductions(text, region.scope)
    is_output = isinstance(statement, Other) and statement.keyword in ("print", "write")
    has_implied_do = re.search(r",\w+=[^=]+,", re.sub(r"^write\(.*?\)", "", "".join(text.lower().split())))
    if spans and isinstance(statement, Block):
        raise Unported("A reducing intrinsic in an `associate` is not ported. Assign its value first.")
    if spans and is_output and has_implied_do:
        raise Unported("A reducing intrinsic in output with an implied `do` is not ported. Assign its value first.")
    if not spans or (isinstance(statement, Other) and not is_output):
        raise Unported(_why_not_an_array_statement(statement, scope))
    if len(spans) > 1:
        raise Unported("The statement has several reducing intrinsics. Give each a statement of its own.")
    start, end = spans[0]
    try:
        reference = tree.parsed("".join(text[start:end].lower().split()))
    except NotParsed:
        raise Unported(obstacles.NOT_PARSED) from None
    assert isinstance(reference, Designator)
    obstacles.check_expression(reference, scope)
    type = type_of(reference, scope)
    if type.sort not in (Sort.INTEGER, Sort.REAL, Sort.COMPLEX) and reference.base not in ("any", "all"):
        raise Unported(f"`{reference.base}` is ported for numbers only, and offlens does not see that these are.")
    lowered = _lowering(region, lowering.reduced_arguments(reference, scope)["array"])
    name = region.new_variable(f"{reference.base}_result", type)
    region.result = Result(name, reference, f"{text[:start]}{name}{text[end:]}")
    return lowered.nest(statement.written, (lowered.reduction(statement.written, reference, tree.named(name)),))


def _why_not_an_array_statement(statement: Statement, scope: Scope) -> str:
    for inner in (inner for whole in expressions_of(statement) for inner in tree.below(whole)):
        if (function := intrinsic_of(inner, scope)) in ("minloc", "maxloc", "findloc", "norm2", "matmul"):
            return f"`{function}` is not ported. Write it as loops."
    if isinstance(statement, Other):
        return obstacles.of_statement(statement)
    if isinstance(statement, Call):
        return f"The loop is in the call of `{statement.reference.parts[-1].name}`, or copies one of its arguments."
    return "The compiler made this loop, of a statement that is no array assignment. Write it as a `do`."


def _reductions(text: str, scope: Scope) -> list[tuple[int, int]]:
    """Returns where each reducing intrinsic starts and ends in the text."""
    searched = re.sub(r"""'[^']*'|"[^"]*\"""", lambda found: "_" * len(found[0]), text.lower())
    calls = re.finditer(rf"(?<![\w%])({'|'.join(REDUCTIONS)})\s*\(", searched)
    starts = (found.start() for found in calls if not scope.hides(found[1]))
    return [(start, start + masked(text[start:]).index(")") + 1) for start in starts]


def _only_inner(loops: Sequence[Do]) -> Do | None:
    body = executable(loops[-1].body)
    inner = body[0] if len(body) == 1 and not loops[-1].test else None
    is_counted = isinstance(inner, Do) and inner.form is not Repetition.WHILE
    return inner if isinstance(inner, Do) and is_counted and not inner.specifiers else None


def _can_join(inner: Do, outer: Sequence[Do]) -> bool:
    counters = {own.counter for loop in outer for own in loop.ranges}
    bounds = [end for own in inner.ranges for end in (own.first, own.last, own.step)]
    if counters.intersection([*tree.names(*bounds), *(own.counter for own in inner.ranges)]):
        return False
    labels = {str(statement.written.label) for statement in each_in(inner.body)}
    for jump in (statement for statement in each_in(inner.body) if isinstance(statement, Jump)):
        around = [loop for loop in path_to(jump, [inner]) if isinstance(loop, Do)]
        left = next((loop for loop in reversed(around) if jump.destination in ("", loop.name)), None)
        if jump.form is Leap.GO_TO:
            if jump.destination not in labels:
                return False
        elif left is None or (left is inner and jump.form is Leap.EXIT):
            return False
    return True
