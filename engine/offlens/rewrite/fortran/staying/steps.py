"""Between which statements a port can put lines of its own."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import (
    Body,
    Do,
    Jump,
    Leap,
    Statement,
    all_written,
    bodies,
    each_in,
    last_written,
)
from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran import directives
from offlens.rewrite.fortran.layout import Layout
from offlens.rewrite.fortran.staying.scanning import labels_named

_OPENS = re.compile(r"parallel(?!do|loop)|task(?!loop|wait|yield)|single|master|masked|critical|sections|workshare")
_NO_OPENINGS = ("end", "declare", "requires", "routine")
_HINT = re.compile(r"(?i)\s*[!c*](gcc|dir|dec)\$\s*(ivdep|(no)?unroll|(no)?vector|simd)")  # which a `do` must follow
_CONDITIONAL = re.compile(r"#\s*(if|el|endif)")


@dataclass(frozen=True, eq=False)
class Step:
    """One statement, or several that no line can part: they share a line, or a construct of OpenMP holds them."""

    statements: tuple[Statement, ...]
    first_line: int  # with the directives that belong to it
    last_line: int
    is_threaded: bool = False
    is_tied: bool = False  # it shares a line with the construct around it, so no line can go before or after it

    @property
    def first(self) -> Written:
        return self.statements[0].written


class Steps:
    """Of one procedure."""

    def __init__(self, reader: Reader, procedure: ProgramUnit, layout: Layout) -> None:
        self._layout, executed = layout, procedure.executed
        self._executed = executed
        self.of = cache(self._group)
        self._directives = directives.directives(layout, procedure.head.line, procedure.end.line)
        closing = [procedure.contained[0].head] if procedure.contained else [procedure.end]
        ordered = [procedure.head, *procedure.specification, *executed, *closing]
        self._previous = dict(zip(ordered[1:], ordered, strict=False))
        self._next = dict(zip(ordered, ordered[1:], strict=False))
        self._jumps_to = Counter(label for written in executed for label in labels_named(written.code))
        loops = (statement for statement in each_in(reader.body(procedure)) if isinstance(statement, Do))
        self._loops_ended_by = Counter(loop.end for loop in loops)

    @property
    def has_jumps(self) -> bool:
        return bool(self._jumps_to)

    def may_be_repeated_by_jump(self, written: Written) -> bool:
        """Returns whether a jump from it, or from after it, goes to it or to before it."""
        at = self._executed.index(written)
        earlier = {own.label for own in self._executed[: at + 1]}
        return any(not earlier.isdisjoint(labels_named(own.code)) for own in self._executed[at:])

    def _between(self, before: Written, after: Written) -> list[directives.Directive]:
        return [found for found in self._directives if before.end_line < found.lines.start < after.line]

    def _group(self, body: Body) -> list[Step]:
        steps, depth = list[Step](), 0
        for statement in body:
            first, last = statement.written, last_written(statement)
            previous, following = self._previous.get(first, first), self._next.get(last, last)
            ahead = [own for own in self._between(previous, first) if not own.code.startswith(_NO_OPENINGS)]
            behind = [own for own in self._between(last, following) if own.code.startswith("end")]
            first_line = ahead[0].lines.start if ahead else first.line
            while _HINT.match(self._layout.line(first_line - 1)):
                first_line -= 1
            last_line = behind[-1].lines.stop - 1 if behind else last.end_line
            step = Step((statement,), first_line, last_line, is_threaded=bool(ahead or behind))
            if steps and (depth > 0 or steps[-1].last_line >= first_line):
                earlier = steps.pop()
                is_threaded = earlier.is_threaded or step.is_threaded
                step = Step((*earlier.statements, statement), earlier.first_line, last_line, is_threaded)
            depth += sum(bool(_OPENS.match(own.code)) for own in ahead)
            depth -= sum(bool(_OPENS.match(own.code.removeprefix("end"))) for own in behind)
            steps.append(step)
        return [
            Step(own.statements, own.first_line, own.last_line, own.is_threaded, self._is_tied(own)) for own in steps
        ]

    def _is_tied(self, step: Step) -> bool:
        first, last = step.first, last_written(step.statements[-1])
        own_loops = sum(isinstance(inner, Do) and inner.end is last for inner in each_in(step.statements))
        previous, following = self._previous.get(first, first), self._next.get(last, last)
        shares_line = (previous is not first and previous.end_line >= first.line) or following.line <= last.end_line
        return shares_line or self._loops_ended_by[last] > own_loops

    def is_entered_at_top(self, steps: Sequence[Step]) -> bool:
        """Returns whether a line ahead of them runs before any of them does, in every build."""
        written = _written_in(steps)
        inside = Counter(label for own in written for label in labels_named(own.code))
        is_closed = all(inside[own.label] == self._jumps_to[own.label] for own in written if own.label)
        return is_closed and not steps[0].is_tied and not steps[-1].is_tied and self._is_one_branch(steps)

    def is_left_at_bottom(self, steps: Sequence[Step]) -> bool:
        written = _written_in(steps)
        labels = {own.label for own in written}
        has_far_jump = any(not labels >= labels_named(own.code) for own in written)
        return not has_far_jump and not any(leaves(own, ()) for step in steps for own in step.statements)

    def is_structured(self, steps: Sequence[Step]) -> bool:
        return self.is_entered_at_top(steps) and self.is_left_at_bottom(steps)

    def has_label_or_jump(self, step: Step) -> bool:
        return any(own.label in self._jumps_to or labels_named(own.code) for own in _written_in([step]))

    def _is_one_branch(self, steps: Sequence[Step]) -> bool:
        """Returns whether their two ends are under the same conditions of the preprocessor."""
        depth = 0
        for number in range(steps[0].first_line, steps[-1].last_line + 1):
            if found := _CONDITIONAL.match(self._layout.line(number)):
                if found[1] != "if" and not depth:
                    return False
                depth += {"if": 1, "el": 0, "endif": -1}[found[1]]
        return not depth


def _written_in(steps: Sequence[Step]) -> list[Written]:
    return list(dict.fromkeys(own for step in steps for statement in step.statements for own in all_written(statement)))


def leaves(statement: Statement, around: tuple[Statement, ...]) -> bool:
    """Returns whether a `return`, an `exit` or a `cycle` in it goes beyond these constructs and the statement."""
    if isinstance(statement, Jump) and statement.form is not Leap.GO_TO:
        if statement.form is Leap.RETURN:
            return True
        if statement.destination:
            return not any(own.written.code.startswith(f"{statement.destination}:") for own in around)
        return not any(isinstance(own, Do) for own in around)
    if re.search(r"(^|\))return[\w(]", statement.written.code) and "=" not in statement.written.code:  # `return 1`
        return True
    return any(leaves(inner, (*around, statement)) for body in bodies(statement) for inner in body)
