"""Each statement's own facts, for the procedures that can run, and the graph of their calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.statements import Body, Statement, bodies, each_in
from offlens.kernel.fortran.symbols import Scope
from offlens.kernel.fortran.text import matched
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.staying.finding import Finder, Program
from offlens.rewrite.fortran.staying.paths import Path
from offlens.rewrite.fortran.staying.touches import Facts, Invocation


class Calls:
    def __init__(self, program: Program, kernels: Sequence[BoundKernel]) -> None:
        self._program, reader = program, program.reader
        self.kernels: dict[Statement, list[BoundKernel]] = defaultdict(list)
        for kernel in kernels:
            self.kernels[kernel.region.statement].append(kernel)
        self.facts: dict[Statement, Facts] = {}
        self.of_result: dict[int, Facts] = {}  # of the reducing intrinsic that a kernel stands for, by its loop
        self.on_entry: dict[ProgramUnit, Facts] = {}  # of a procedure's declarations
        self.callees: dict[ProgramUnit, list[ProgramUnit]] = {}
        self.procedures: list[ProgramUnit] = []  # each after those that it calls, unless they call it too
        self.is_recursive = False
        mains = [procedure for procedure in reader.procedures if procedure.is_main]
        for procedure in (*(mains or reader.procedures), *program.targets.unannounced):
            self._read(procedure)
        called = {callee for callees in self.callees.values() for callee in callees}
        self.entries = mains or [procedure for procedure in self.procedures if procedure not in called]
        self.with_kernels = self._callers_of({kernel.procedure for kernel in kernels})
        self._lose_what_c_names()

    def _read(self, procedure: ProgramUnit) -> None:
        if procedure in self.callees:
            self.is_recursive |= procedure not in self.procedures
            return
        program, reader = self._program, self._program.reader
        scopes, body = reader.scopes(procedure), reader.body(procedure)
        invocations = list[Invocation]()
        swaps = {own for inner in (body, *_inner_bodies(body)) for own in _swaps(inner, procedure)}
        for statement, scope in scopes.items():
            skipped = []
            for kernel in self.kernels.get(statement, ()):
                if kernel.region.result:
                    skipped.append(kernel.region.result.reference)
                    (finder := Finder(program, statement.written, scope)).use(skipped[-1])
                    self.of_result[kernel.stated.loop] = finder.facts
                    invocations += finder.facts.invocations
            finder = Finder(program, statement.written, scope, skipped)
            self.facts[statement] = finder.statement(statement, statement in swaps)
        self.on_entry[procedure] = self._declarations(procedure, {reader.scope(procedure), *scopes.values()})
        invocations += (*self.invocations(body), *self.on_entry[procedure].invocations)
        self.callees[procedure] = list(dict.fromkeys(own.procedure for own in invocations))
        for callee in self.callees[procedure]:
            self._read(callee)
        self.procedures.append(procedure)

    def _declarations(self, procedure: ProgramUnit, scopes: Iterable[Scope]) -> Facts:
        """Returns what the bounds of its arrays read and call."""
        facts = Facts()
        for scope in scopes:
            self._program.variables.declare(scope)
            finder = Finder(self._program, procedure.head, scope)
            for symbol in [own for own in scope.symbols.values() if own.home is procedure]:
                for end in (end for bounds in symbol.shape for end in (bounds.lower, bounds.upper) if end):
                    finder.use(end)
            facts.touches |= finder.facts.touches
            facts.invocations += finder.facts.invocations
        return facts

    def _lose_what_c_names(self) -> None:
        reader, targets = self._program.reader, self._program.targets
        for owner in (*reader.modules, *self.procedures):
            for symbol in list(reader.scope(owner).symbols.values()):
                is_of_module = symbol.home is not None and symbol.home.is_module
                is_named = is_of_module and targets.is_named_in_c(f"{owner.name}_mod_{symbol.name}")
                if is_named or (symbol.common is not None and targets.is_named_in_c(symbol.common or "blnk")):
                    self._program.variables.lose(Path((symbol,)), "C can reach")

    def invocations(self, statements: Sequence[Statement]) -> Iterator[Invocation]:
        """Yields those of the statements and of all that they hold."""
        for statement in each_in(statements):
            yield from self.facts[statement].invocations

    def _callers_of(self, procedures: set[ProgramUnit]) -> set[ProgramUnit]:
        while more := {own for own in self.procedures if not procedures.isdisjoint(self.callees[own])} - procedures:
            procedures |= more
        return procedures

    def reaches_kernel(self, statements: Sequence[Statement]) -> bool:
        holds_one = any(statement in self.kernels for statement in each_in(statements))
        return holds_one or any(own.procedure in self.with_kernels for own in self.invocations(statements))


def _inner_bodies(body: Body) -> Iterator[Body]:
    return (inner for statement in each_in(body) for inner in bodies(statement))


def _swaps(body: Body, procedure: ProgramUnit) -> Iterator[Statement]:
    """Yields each three statements such as `t => a; a => b; b => t`, or the same with `move_alloc`.

    A move frees what its target had, so `t` must be a variable of the procedure that nothing else allocates.
    """
    moves = []  # to where, and from where
    for statement in body:
        code = statement.written.code
        moved = matched(r"callmove_alloc<>", code)
        names = moved[0].replace("from=", "").replace(",to=", ",").split(",")[::-1] if moved else code.split("=>")
        moves.append(names if len(names) == 2 and not set("(=") & set("".join(names)) else None)
    for at, (first, second, third) in enumerate(zip(moves, moves[1:], moves[2:], strict=False)):
        if first and second and third and (first[1], second[1], third[1]) == (second[0], third[0], first[0]):
            naming = [own for inner in procedure.with_contained() for own in inner.executed if first[0] in own.names]
            is_declared_here = any(first[0] in own.names and own.code[:3] != "use" for own in procedure.specification)
            is_spare = is_declared_here and first[0] not in procedure.dummies and len(naming) == 2
            if is_spare or "=>" in body[at].written.code:
                yield from body[at : at + 3]
