"""The statements that a procedure executes, as a tree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.tree import Designator, Expression


@dataclass(frozen=True, eq=False)
class Assignment:
    written: Written
    target: Designator
    value: Expression


@dataclass(frozen=True)
class Range:
    counter: str
    first: Expression
    last: Expression
    step: Expression | None = None

    def __str__(self) -> str:
        return f"{self.counter} = {self.first}, {self.last}{f', {self.step}' if self.step else ''}"


class Repetition(Enum):
    COUNTED = "do"
    WHILE = "do while"  # or with no test at all
    CONCURRENT = "do concurrent"
    FORALL = "forall"


@dataclass(frozen=True, eq=False)
class Do:
    written: Written
    end: Written  # its last statement, which is in its body too if it is more than an `end do`
    form: Repetition
    ranges: tuple[Range, ...]
    body: Body
    test: Expression | None = None  # of `do while`, or a mask
    name: str = ""
    specifiers: str = ""  # a type for the counters of `do concurrent`, or its `local(...)` and the like


@dataclass(frozen=True)
class Arm:
    written: Written
    test: Expression | None  # None for `else`, `elsewhere` and `case default`
    body: Body


class Choice(Enum):
    IF = "if"
    WHERE = "where"
    CASE = "select case"  # the test of each arm is the selector
    TYPE = "select type"


@dataclass(frozen=True, eq=False)
class Branch:
    written: Written
    end: Written
    form: Choice
    arms: tuple[Arm, ...]


@dataclass(frozen=True, eq=False)
class Block:
    """A `block` with its declarations, or an `associate` with its names."""

    written: Written
    end: Written
    body: Body
    declarations: tuple[Written, ...] = ()
    associations: tuple[tuple[str, Expression], ...] = ()


@dataclass(frozen=True, eq=False)
class Call:
    written: Written
    reference: Designator  # with the arguments in its last part


class Leap(Enum):
    CYCLE = "cycle"
    EXIT = "exit"
    GO_TO = "go to"
    RETURN = "return"


@dataclass(frozen=True, eq=False)
class Jump:
    written: Written
    form: Leap
    destination: str = ""  # a label, or the name of a construct


@dataclass(frozen=True, eq=False)
class Continue:
    """It does nothing, but may have a label. One stands for each `end do` and `end if` that has."""

    written: Written


@dataclass(frozen=True, eq=False)
class Other:
    """It may read and write all that it names."""

    written: Written
    keyword: str  # empty if it could not be parsed


Statement = Assignment | Do | Branch | Block | Call | Jump | Continue | Other
Body = tuple[Statement, ...]


def bodies(statement: Statement) -> list[Body]:
    if isinstance(statement, Branch):
        return [arm.body for arm in statement.arms]
    return [statement.body] if isinstance(statement, (Do, Block)) else []


def each_in(body: Sequence[Statement]) -> Iterator[Statement]:
    """Yields the statements and all that they hold, in the order of the text."""
    for statement in body:
        yield statement
        for inner in bodies(statement):
            yield from each_in(inner)


def expressions_of(statement: Statement) -> list[Expression]:
    """Returns its own, without those of the statements that it holds."""
    match statement:
        case Assignment(_, target, value):
            return [target, value]
        case Call(_, reference):
            return [reference]
        case Do():
            ends = (end for own in statement.ranges for end in (own.first, own.last, own.step))
            return list(filter(None, (*ends, statement.test)))
        case Branch():
            return [arm.test for arm in statement.arms if arm.test]
        case Block():
            return [selector for _, selector in statement.associations]
    return []


def all_written(statement: Statement) -> list[Written]:
    """Returns the text of a statement and of all that it holds, in order."""
    found = [statement.written, *(statement.declarations if isinstance(statement, Block) else ())]
    for position, body in enumerate(bodies(statement)):
        if isinstance(statement, Branch):
            found.append(statement.arms[position].written)
        found += (written for inner in body for written in all_written(inner))
    return list(dict.fromkeys([*found, last_written(statement)]))


def last_written(statement: Statement) -> Written:
    return statement.end if isinstance(statement, (Do, Branch, Block)) else statement.written


def path_to(wanted: Statement, body: Sequence[Statement]) -> list[Statement]:
    """Returns the constructs around a statement, outermost first, and then the statement itself."""
    for statement in body:
        if statement is wanted:
            return [statement]
        for inner in bodies(statement):
            if path := path_to(wanted, inner):
                return [statement, *path]
    return []
