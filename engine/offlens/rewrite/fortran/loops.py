"""Loops as lines of text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.statements import Assignment, Branch, Range, Statement
from offlens.kernel.fortran.symbols import Scope
from offlens.kernel.fortran.tree import operand


def indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["  " * depth + line for line in lines]


def heads(ranges: Sequence[Range], name: str = "") -> list[str]:
    """The innermost loop gets the name, so that `cycle` means what it did."""
    lines = [f"do {own}" for own in ranges]
    lines[-1] = f"{name}: {lines[-1]}" if name else lines[-1]
    return ["  " * depth + line for depth, line in enumerate(lines)]


def ends(count: int, name: str = "") -> list[str]:
    lines = ["  " * depth + "end do" for depth in reversed(range(count))]
    return [f"{lines[0]} {name}".rstrip(), *lines[1:]]


def nest(ranges: Sequence[Range], body: Sequence[Statement]) -> list[str]:
    return [*heads(ranges), *indented(_lines(body), len(ranges)), *ends(len(ranges))]


def _lines(body: Sequence[Statement]) -> list[str]:
    lines = []
    for statement in body:
        if isinstance(statement, Assignment):
            lines.append(f"{statement.target} = {statement.value}")
            continue
        assert isinstance(statement, Branch)
        for position, arm in enumerate(statement.arms):
            lines.append(f"{'else ' if position else ''}if ({arm.test}) then" if arm.test else "else")
            lines += indented(_lines(arm.body))
        lines.append("end if")
    return lines


def is_last(own: Range, scope: Scope) -> str:
    """Returns the test for the last iteration. A step is a constant."""
    if own.step is None:
        return f"{own.counter} == {own.last}"
    return f"{own.counter} + {operand(own.step)} {'>' if (constant(own.step, scope) or 0) > 0 else '<'} {own.last}"


def final_counters(ranges: Sequence[Range], live: Sequence[str]) -> list[str]:
    """Returns statements that leave those counters as the serial loops would have."""
    lines, entered = [], dict[str, None]()
    for own in ranges:
        first, last, step = operand(own.first), operand(own.last), own.step and operand(own.step)
        trips = f"({own.last} - {first} + {step})/{step}"
        final = f"{own.first} + max({trips}, 0)*{step}" if step else f"max({own.first}, {own.last} + 1)"
        if own.counter in live:
            guard = f"if ({' .and. '.join(entered)}) " if entered else ""
            lines.append(f"{guard}{own.counter} = {final}")
        entered[f"{trips} > 0" if step else f"{first} <= {last}"] = None
    return lines
