"""Which way a region copies each of its arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from offlens.kernel.fortran.statements import Body, Call, Do, Statement, bodies, each_in, last_written, path_to
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.staying.calls import Calls
from offlens.rewrite.fortran.staying.effects import Effects
from offlens.rewrite.fortran.staying.finding import Program
from offlens.rewrite.fortran.staying.paths import ANY_ARRAY, Path
from offlens.rewrite.fortran.staying.regions import Stretch
from offlens.rewrite.fortran.staying.touches import Act, Touch


class Directions:
    def __init__(self, program: Program, calls: Calls, effects: Effects) -> None:
        self._program, self._calls, self._effects = program, calls, effects
        self._sites: dict[ProgramUnit, list[tuple[ProgramUnit, Statement]]] = defaultdict(list)
        for caller in calls.procedures:
            for statement in each_in(program.reader.body(caller)):
                for invocation in calls.facts[statement].invocations:
                    self._sites[invocation.procedure].append((caller, statement))

    def is_written(self, stretch: Stretch, array: Path) -> bool:
        """Returns whether a kernel in it may write the array."""
        touches = (own for step in stretch.steps for own in self._effects.of_step(step, stretch.procedure).touches)
        return self._has(array, (touch for touch in touches if touch.act is Act.KERNEL_WRITE))

    def of(self, stretch: Stretch, array: Path) -> tuple[bool, bool]:
        """Returns whether the region copies it in, and whether out."""
        procedure, first, last = stretch.procedure, stretch.steps[0].statements[0], stretch.steps[-1].statements[-1]
        is_temporary = _is_temporary(array, procedure)
        is_new = (
            is_temporary and not array.last.is_indirect and not self._has(array, self._beside(first, procedure, False))
        )
        later = self._beside(last, procedure, True) if is_temporary else self._after(last, procedure, set())
        return not is_new, self.is_written(stretch, array) and self._has(array, later)

    def _has(self, array: Path, touches: Iterable[Touch]) -> bool:
        needing = {touch.path for touch in touches if touch.act is not Act.ALLOCATE}
        return any(self._program.aliases.overlap(path, array) for path in needing)

    def _beside(self, statement: Statement, procedure: ProgramUnit, is_after: bool) -> Iterator[Touch]:
        """Yields what may happen before or after a statement, in one call of its procedure."""
        body: Body = self._program.reader.body(procedure)
        if any(
            map(self._effects.steps[procedure].may_be_repeated_by_jump, (statement.written, last_written(statement)))
        ):
            yield from self._plain(body, procedure)
            return
        for construct in path_to(statement, body):
            at = body.index(construct)
            yield from self._plain(body[at + 1 :] if is_after else body[:at], procedure)
            if construct is statement:
                return
            if isinstance(construct, Do) or not is_after:
                yield from self._plain([construct], procedure)
            body = next(inner for inner in bodies(construct) if path_to(statement, inner))

    def _plain(self, statements: Iterable[Statement], procedure: ProgramUnit) -> Iterator[Touch]:
        return (touch for statement in statements for touch in self._effects.plain(statement, procedure))

    def _after(self, statement: Statement, procedure: ProgramUnit, seen: set[ProgramUnit]) -> Iterator[Touch]:
        """Yields what may happen after a statement, until the program ends."""
        yield from self._beside(statement, procedure, True)
        if procedure in self._calls.entries and not procedure.is_main:
            yield Touch(ANY_ARRAY, Act.READ)
        if procedure not in seen:
            seen.add(procedure)
            for caller, site in self._sites[procedure]:
                is_alone = isinstance(site, Call) and len(self._calls.facts[site].invocations) == 1
                yield from self._calls.facts[site].touches if is_alone else self._plain([site], caller)
                yield from self._after(site, caller, seen)


def _is_temporary(array: Path, procedure: ProgramUnit) -> bool:
    """Returns whether it is a variable that each call of the procedure has anew."""
    root = array.root
    is_own = root.home is procedure and root.is_local and len(array.symbols) == 1 and root.type.definition is None
    return is_own and not procedure.is_main and "-fno-automatic" not in procedure.unit.flags
