"""The updates that the regions need: around the host's steps, and where a kernel's test leaves it to the host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from offlens.kernel.fortran import tree
from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.meaning import intrinsic_of, is_data
from offlens.kernel.fortran.statements import Assignment, Body, Branch, Choice, Other, each_in
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.staying import outside
from offlens.rewrite.fortran.staying.calls import Calls
from offlens.rewrite.fortran.staying.directions import Directions
from offlens.rewrite.fortran.staying.effects import Effects
from offlens.rewrite.fortran.staying.finding import Program
from offlens.rewrite.fortran.staying.paths import Path
from offlens.rewrite.fortran.staying.regions import Stretch
from offlens.rewrite.fortran.staying.steps import Step
from offlens.rewrite.fortran.staying.touches import BY_HOST, Act

Kept = frozenset[tuple[Path, bool]]  # arrays, and whether a kernel may have written each


@dataclass
class Update:
    fetched: set[Path] = field(default_factory=set)  # before
    sent: set[Path] = field(default_factory=set)  # after


@dataclass
class Run:
    """Steps of the host that follow one another, and share their updates."""

    procedure: ProgramUnit
    steps: list[Step]
    update: Update
    condition: str = ""  # without which its one step touches nothing


class Updates:
    def __init__(
        self, program: Program, calls: Calls, effects: Effects, directions: Directions, stretches: Sequence[Stretch]
    ) -> None:
        self._program, self._calls, self._effects = program, calls, effects
        self._of_step: dict[Step, Update] = defaultdict(Update)
        self.of_kernel: dict[int, Update] = defaultdict(Update)  # by its loop
        self.served: dict[tuple[int, str], Path] = {}  # what a kernel finds on the device, by its loop and designator
        self._visited: set[tuple[ProgramUnit, Kept]] = set()
        self._starts = {stretch.steps[0] for stretch in stretches}
        self._ends = {stretch.steps[-1] for stretch in stretches}
        for stretch in stretches:
            kept = frozenset((array, directions.is_written(stretch, array)) for array in stretch.arrays)
            self._visit(stretch.steps, stretch.procedure, kept)
        opened = (own for own in calls.procedures if own not in effects.sealed)
        self.runs = [run for own in opened for run in self._runs(program.reader.body(own), own)]

    def _visit(self, steps: Sequence[Step], procedure: ProgramUnit, kept: Kept) -> None:
        effects = self._effects
        for step in steps:
            for touch in effects.of_step(step, procedure).to_update:
                self._note(self._of_step[step], touch.path, touch.act is Act.WRITE, kept)
            inner_bodies = effects.inner_bodies(step)
            for statement in step.statements if inner_bodies else each_in(step.statements):
                for kernel in self._calls.kernels.get(statement, ()):
                    self._visit_kernel(kernel, kept)
            for body in inner_bodies:
                self._visit(effects.steps[procedure].of(body), procedure, kept)
            for invocation in effects.invocations(step):
                self._visit_callee(invocation.procedure, kept)

    def _visit_callee(self, callee: ProgramUnit, kept: Kept) -> None:
        if (callee, kept) in self._visited:
            return
        self._visited.add((callee, kept))
        body = self._program.reader.body(callee)
        if callee not in self._effects.sealed:
            self._visit(self._effects.steps[callee].of(body), callee, kept)
            return
        for kernel in (own for statement in each_in(body) for own in self._calls.kernels.get(statement, ())):
            self._visit_kernel(kernel, kept)
        for inner in self._calls.callees[callee]:
            self._visit_callee(inner, kept)

    def _visit_kernel(self, kernel: BoundKernel, kept: Kept) -> None:
        for name, (path, writes) in self._effects.mapped(kernel).items():
            if any(self._program.aliases.overlap(path, array) for array, _ in kept):
                self.served[kernel.stated.loop, name] = path
            if kernel.may_run_on_host:
                self._note(self.of_kernel[kernel.stated.loop], path, writes, kept)

    def _note(self, update: Update, path: Path, writes: bool, kept: Kept) -> None:
        for array, is_written in kept:
            if self._program.aliases.overlap(path, array):
                if is_written:
                    update.fetched.add(path)
                if writes:
                    update.sent.add(path)

    def _runs(self, body: Body, procedure: ProgramUnit) -> Iterator[Run]:
        effects, run, passed = self._effects, None, list[Step]()
        for step in effects.steps[procedure].of(body):
            update, condition = self._of_step.get(step, Update()), self._condition(step, procedure)
            joins = not condition and self._is_only_the_hosts(step, procedure)
            if not joins or step in self._starts:
                run = None
            passed.append(step)
            if update.fetched or update.sent:
                if run is None or not effects.steps[procedure].is_structured([*run.steps, *passed]):
                    run, passed = Run(procedure, [], Update(), condition), [step]
                    yield run
                run.steps += passed
                run.update.fetched |= update.fetched
                run.update.sent |= update.sent
                passed = []
            if not joins or step in self._ends:
                run = None
            for inner in effects.inner_bodies(step):
                yield from self._runs(inner, procedure)

    def _is_only_the_hosts(self, step: Step, procedure: ProgramUnit) -> bool:
        """Returns whether it has no update, launch or allocation inside, and surely needs what it names."""
        effects = self._effects
        effect, callees = effects.of_step(step, procedure), {own.procedure for own in effects.invocations(step)}
        is_plain = all(touch.act in BY_HOST and not touch.path.may_be_absent for touch in effect.touches)
        return is_plain and not effects.inner_bodies(step) and callees <= effects.sealed

    def _condition(self, step: Step, procedure: ProgramUnit) -> str:
        """Returns the test of `if (test) statement`, where it can be made again before and after the statement."""
        branch, *others = step.statements
        if others or not isinstance(branch, Branch) or branch.form is not Choice.IF or branch.written is not branch.end:
            return ""
        test, (statement,), facts = branch.arms[0].test, branch.arms[0].body, self._calls.facts
        scope = self._effects.scope_of(branch, procedure)
        if test is None or facts[branch].touches or facts[branch].invocations or branch.written.has_macros:
            return ""
        references = (own for own in tree.below(test) if isinstance(own, tree.Designator) and not is_data(own, scope))
        if not all(outside.is_repeatable(intrinsic_of(own, scope)) for own in references):
            return ""
        if step in self._of_step and self._of_step[step].sent:
            is_plain = isinstance(statement, Assignment) and statement.target.base not in tree.names(test)
            if not is_plain or facts[statement].invocations:
                return ""
        return "" if isinstance(statement, Other) and not statement.keyword else str(test)
