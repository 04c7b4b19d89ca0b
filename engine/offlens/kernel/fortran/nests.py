"""A loop's statements, the `do` loops among them, and which of those can be collapsed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.fortran.reading import Procedure
from offlens.kernel.fortran.symbols import Bounds
from offlens.kernel.fortran.syntax import LOOP_ENDS, LOOPS, Statement, all_of_kind, name_of, names
from offlens.kernel.kernel import Mention
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import NO_LOOP, Loop


@dataclass(frozen=True)
class Do:
    head: Statement
    end_line: int  # on which its last statement starts
    id: int  # in the profile

    def holds(self, statement: Statement) -> bool:
        return self.head.line < statement.line <= self.end_line


class Nest:
    def __init__(self, procedure: Procedure, loop: Loop, loops: Sequence[Loop]) -> None:
        """`loops` are all of the program."""
        self.loop, self.scope = loop, procedure.scope
        self.statements = [own for own in procedure.statements if loop.line <= own.line <= loop.end_line]
        self.outside = [other for other in procedure.statements if not loop.line <= other.line <= loop.end_line]
        self.written = {statement.target for statement in self.statements if statement.target}
        in_file = [other for other in loops if other.file == loop.file and not other.library]
        ids = {other.line: other.id for other in sorted(in_file, key=lambda other: other.end_line)}
        ids[loop.line] = loop.id
        self.dos = {  # of the whole procedure, by their heads
            head: Do(head, _end_line(head, procedure.statements), ids.get(head.line, NO_LOOP))
            for head in procedure.statements
            if head.kind in LOOPS
        }

    def refusal(self, reason: str, statement: Statement | None = None) -> Refusal:
        return Refusal(self.loop.file, statement.line if statement else self.loop.line, reason, outline=False)

    @property
    def set_parallel(self) -> str:
        """The option by which users give their word for the loop."""
        return f"--set-parallel={os.path.basename(self.loop.file)}:{self.loop.line}"

    def mention(self, statement: Statement, writes: bool) -> Mention:
        """flang places an access on the first line of its statement, and in no true column."""
        return Mention(self.loop.file, statement.line, 0, writes)

    def has_lasting(self, bounds: Bounds) -> bool:
        """Returns whether declared bounds, which are fixed on entry, are in variables that stay as they were then."""
        assigned = self.written.union(statement.target for statement in self.outside)
        parts = [*bounds.lower.walk(), *(bounds.upper.walk() if bounds.upper else ())]
        return not any(part.text in assigned for part in parts)

    def naming(self, name: str) -> list[Statement]:
        return [statement for statement in self.statements if name in statement.names]

    def around(self, statement: Statement) -> list[Do]:
        """Returns the loops of the nest that hold a statement, outermost first."""
        return [do for do in self.dos.values() if do.head.line >= self.loop.line and do.holds(statement)]

    def collapsible(self, wanted: Sequence[int]) -> list[Do]:
        """Returns the loop and, as far as `collapse` can take them, the wanted loops inside it."""
        collapsed = [self.dos[self.statements[0]]]
        for statement in self.statements[1:]:
            inner = self.dos.get(statement)
            if inner is None or inner.id not in wanted or not self._can_join(inner, collapsed):
                break
            collapsed.append(inner)
        return collapsed

    def _can_join(self, inner: Do, outer: Sequence[Do]) -> bool:
        control = inner.head.control
        if control is None or any(do.head.target in names(control[1]) for do in outer):
            return False
        outer_names = {(do.head.node.item.name or "").lower() for do in outer}
        for statement in self.statements:
            if statement.line > inner.end_line and statement.kind not in LOOP_ENDS:
                return False
            if all_of_kind(statement.node, "Exit_Stmt") and self.around(statement)[-1] is inner:
                return False
            cycles = all_of_kind(statement.node, "Cycle_Stmt")
            if any(cycle.children[1] and name_of(cycle.children[1]) in outer_names for cycle in cycles):
                return False
        return True


def _end_line(head: Statement, statements: Sequence[Statement]) -> int:
    if head.kind == "Label_Do_Stmt":
        label = int(str(head.node.children[1]))
        return next(statement.line for statement in statements if statement.node.item.label == label)
    return int(head.node.parent.children[-1].item.span[0])
