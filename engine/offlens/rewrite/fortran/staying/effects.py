"""What each step does to arrays, with all that it holds and calls, and which of that an update can serve.

A procedure is open or sealed. Updates go inside an open one. A sealed one gets none, since it is pure, or runs in a
loop of the host, on threads or on the device. What it touches is then updated around the step that calls it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.statements import (
    Block,
    Body,
    Branch,
    Call,
    Choice,
    Do,
    Jump,
    Leap,
    Repetition,
    Statement,
    bodies,
    each_in,
)
from offlens.kernel.fortran.symbols import Scope
from offlens.kernel.fortran.tree import parsed
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.directives import conditions_as_built
from offlens.rewrite.fortran.routines import Layouts
from offlens.rewrite.fortran.stand_ins import leaves_record
from offlens.rewrite.fortran.staying.calls import Calls
from offlens.rewrite.fortran.staying.finding import Program
from offlens.rewrite.fortran.staying.paths import Path
from offlens.rewrite.fortran.staying.steps import Step, Steps
from offlens.rewrite.fortran.staying.touches import BY_HOST, BY_KERNEL, RENAMING, Act, Invocation, Touch, on_the_way

Touches = frozenset[Touch]


@dataclass(frozen=True)
class Effect:
    """Of one step."""

    touches: Touches  # all of them
    to_update: Touches  # those by the host that updates around the step would serve


class Effects:
    def __init__(self, program: Program, calls: Calls, layouts: Layouts, can_let_go: bool) -> None:
        """`can_let_go` says that a region can give up an array early, so that the host may allocate it anew."""
        self._program, self._calls, self._can_let_go = program, calls, can_let_go
        self._reader, self._aliases, self._layouts = program.reader, program.aliases, layouts
        self.steps = {own: Steps(self._reader, own, layouts(own.unit)) for own in calls.procedures}
        self.sealed = self._find_sealed()
        self.summaries: dict[ProgramUnit, Touches] = dict.fromkeys(calls.procedures, frozenset())
        while True:
            before = dict(self.summaries)
            self.of_step, self.plain = cache(self._of_step), cache(self._plain)
            for procedure in calls.procedures:
                self.summaries[procedure] |= self._summarise(procedure)
            if not calls.is_recursive or self.summaries == before:
                break

    def scope_of(self, statement: Statement, procedure: ProgramUnit) -> Scope:
        return self._reader.scopes(procedure)[statement]

    def inner_bodies(self, step: Step) -> list[Body]:
        """Returns the bodies in which lines can go. A loop that has no kernel is served as a whole."""
        statement, *others = step.statements
        is_kernel = any(not own.region.result for own in self._calls.kernels.get(statement, ()))
        if others or step.is_threaded or is_kernel or not isinstance(statement, (Do, Branch, Block)):
            return []
        if statement.written is statement.end or statement.written.is_included:
            return []
        if isinstance(statement, Do):
            is_serial = statement.form in (Repetition.COUNTED, Repetition.WHILE)
            return [statement.body] if is_serial and self._calls.reaches_kernel([statement]) else []
        return (
            [] if isinstance(statement, Branch) and statement.form in (Choice.WHERE, Choice.TYPE) else bodies(statement)
        )

    def all_steps(self, body: Body, procedure: ProgramUnit) -> Iterator[Step]:
        for step in self.steps[procedure].of(body):
            yield step
            for inner in self.inner_bodies(step):
                yield from self.all_steps(inner, procedure)

    def invocations(self, step: Step) -> list[Invocation]:
        """Returns those that are in none of its inner steps."""
        if self.inner_bodies(step):
            return self._calls.facts[step.statements[0]].invocations
        return list(self._calls.invocations(step.statements))

    def _find_sealed(self) -> set[ProgramUnit]:
        calls, sealed = self._calls, list(self._program.targets.unannounced)
        for procedure in calls.procedures:
            is_pure = "impure" not in procedure.prefixes and "pure" in procedure.prefixes
            if (
                is_pure
                or "elemental" in procedure.prefixes
                or procedure.head.is_included
                or procedure not in calls.with_kernels
                and self._is_served_better_outside(procedure)
            ):
                sealed.append(procedure)
            sealed += (own.procedure for own in calls.on_entry[procedure].invocations)
            for step in self.all_steps(self._reader.body(procedure), procedure):
                for callee in (own.procedure for own in self.invocations(step)):
                    if step.is_threaded or (callee not in calls.with_kernels and not self._is_plain_call(step)):
                        sealed.append(callee)
        for procedure in (sealed := list(dict.fromkeys(sealed))):
            sealed += (callee for callee in calls.callees[procedure] if callee not in sealed)
        return set(sealed)

    def _is_served_better_outside(self, procedure: ProgramUnit) -> bool:
        scope = self._reader.scope(procedure)
        has_unknown_size = any(scope.symbol(name).is_assumed_size for name in procedure.dummies)
        return bool(procedure.result) or has_unknown_size or self.steps[procedure].has_jumps

    def _is_plain_call(self, step: Step) -> bool:
        """Returns whether it is one `call`, perhaps after an `if`, to which the host gives no element to write."""
        *guards, last = each_in(step.statements)
        facts = self._calls.facts[last]
        writes = any(touch.act is Act.WRITE and touch.path.last.type.is_flat for touch in facts.touches)
        is_alone = all(isinstance(own, Branch) and own.written is last.written for own in guards)
        return isinstance(last, Call) and is_alone and not writes and not last.written.is_included

    def _summarise(self, procedure: ProgramUnit) -> Touches:
        """Returns what its callers can see."""
        body, declarations = self._reader.body(procedure), self._calls.on_entry[procedure]
        on_entry = declarations.touches | self._invoked(declarations.invocations)
        if procedure in self.sealed:
            touches = {*on_entry, *(touch for statement in body for touch in self.plain(statement, procedure))}
        else:
            touches = {
                touch for step in self.steps[procedure].of(body) for touch in self.of_step(step, procedure).touches
            }
            touches |= {Touch(own.path, Act.UNMARKED, procedure.head, "needs it for a declaration") for own in on_entry}
        if self.steps[procedure].has_jumps or any(_is_return(statement) for statement in each_in(body[:-1])):
            touches = _conditional(touches)
        return frozenset(seen for touch in touches if (seen := _seen_by_callers(touch, procedure)))

    def translated(self, touch: Touch, invocation: Invocation) -> Iterator[Touch]:
        """Yields a callee's touch in the caller's terms."""
        root = touch.path.root
        if root.home is not invocation.procedure or not root.is_dummy:
            yield touch
        elif actual := invocation.actuals.get(root):
            path = actual.path.extended(touch.path.symbols[1:])
            is_named = touch.path.is_named or (len(touch.path.symbols) == 1 and not root.is_indirect)
            for own in on_the_way(path if is_named else path.unnamed(), touch.act, touch.place, touch.reason):
                yield replace(own, repeats=touch.repeats and own.act is touch.act)

    def _invoked(self, invocations: Iterable[Invocation]) -> set[Touch]:
        return {
            own
            for invocation in invocations
            for touch in self.summaries[invocation.procedure]
            for own in self.translated(touch, invocation)
        }

    def _plain(self, statement: Statement, procedure: ProgramUnit, with_open_callees: bool = True) -> Touches:
        """Returns what it does, wherever updates may or may not go."""
        facts, held = self._calls.facts[statement], (own for body in bodies(statement) for own in body)
        inner = {touch for own in held for touch in self.plain(own, procedure, with_open_callees)}
        invoked = self._invoked(own for own in facts.invocations if with_open_callees or own.procedure in self.sealed)
        touches = facts.touches | invoked | _held(statement, inner)
        for kernel in self._calls.kernels.get(statement, ()):
            touches = touches | self._of_result(kernel) if kernel.region.result else self._of_kernel(kernel, touches)
        return frozenset(touches)

    def _of_result(self, kernel: BoundKernel) -> set[Touch]:
        facts = self._calls.of_result[kernel.stated.loop]
        return self._of_kernel(kernel, facts.touches | self._invoked(facts.invocations))

    def _of_kernel(self, kernel: BoundKernel, as_on_host: set[Touch]) -> set[Touch]:
        """What its text names and no clause maps, such as a private array, is the host's."""
        variables, scope, touches = self._program.variables, kernel.region.scope, set[Touch]()
        for name in kernel.host_reads:
            actual = variables.actual(parsed(name.replace(" ", "")), scope)
            touches.update(on_the_way(actual.path, Act.READ) if actual else ())
        is_conditional = conditions_as_built(kernel, self._layouts(kernel.procedure.unit))
        for path, writes in self.mapped(kernel).values():
            for array in (path, *self._behind_pointer(path)):
                touches.update(on_the_way(array, Act.KERNEL_WRITE if writes else Act.KERNEL_READ, kernel.first))
            if is_conditional:
                touches.add(Touch(path, Act.UNMARKED, kernel.first, "runs on the host under another `#if`"))
            elif kernel.test_of_threads and writes:
                touches.add(Touch(path, Act.UNMARKED, kernel.first, "writes it on the host, if threads call it"))
            elif kernel.may_run_on_host and not variables.spelling(path, scope):
                touches.add(Touch(path, Act.UNMARKED, kernel.first, "may run on the host, where it has no name"))
        for datum in _named_in_common(kernel):
            block = datum.symbol.common
            for member in variables.members_of(block):
                touches.add(Touch(member, Act.UNMARKED, kernel.first, f"names `{datum}`, so GCC maps all of /{block}/"))
        served = {touch.path.symbols for touch in touches}
        for touch in as_on_host:
            if touch.path.symbols not in served or (touch.act is Act.ALLOCATE and not self._can_let_go):
                touches.add(Touch(touch.path, Act.UNMARKED, kernel.first, touch.reason or "needs the host's copy"))
        return touches

    def _behind_pointer(self, path: Path) -> list[Path]:
        """After `u => grid%u`, a kernel on `u` is a reason for `grid%u` to stay. Nothing else rests on this."""
        root, targets = path.root, self._program.pointed_to.get(path.root, [])
        is_local = root.home and not root.home.is_module and not root.is_dummy and "save" not in root.attributes
        return [targets[0].extended(path.symbols[1:])] if is_local and len(targets) == 1 else []

    def mapped(self, kernel: BoundKernel) -> dict[str, tuple[Path, bool]]:
        """Returns the arrays that it maps as they are, and whether it writes each, by their designators."""
        found = {}
        for mapped in (own for own in kernel.mapped if not own.is_packed and own.symbol.rank):
            if actual := self._program.variables.actual(mapped.datum.designator, kernel.region.scope):
                found[mapped.designator] = actual.path.arrays()[-1], mapped.writes
        return found

    def _of_step(self, step: Step, procedure: ProgramUnit) -> Effect:
        statement, inner_bodies = step.statements[0], self.inner_bodies(step)
        invocations, facts = self.invocations(step), self._calls.facts[statement]
        opened = self._invoked(own for own in invocations if own.procedure not in self.sealed)
        if inner_bodies:
            own = facts.touches | self._invoked(own for own in invocations if own.procedure in self.sealed)
            own = own.union(*map(self._of_result, self._calls.kernels.get(statement, ())))
            inner_steps = (inner for body in inner_bodies for inner in self.steps[procedure].of(body))
            held = _held(
                statement, {touch for inner in inner_steps for touch in self.of_step(inner, procedure).touches}
            )
            if isinstance(statement, Do) and statement.form is Repetition.WHILE:
                own, opened = _held(statement, own), _held(statement, opened)
        else:
            held, own = set(), {touch for inner in step.statements for touch in self.plain(inner, procedure, False)}
            for construct in each_in(step.statements):
                opened = _held(construct, opened)
        surely_there = {touch.path.symbols for touch in own if touch.path.is_named}
        own = {
            replace(touch, path=Path(touch.path.symbols)) if touch.path.symbols in surely_there else touch
            for touch in own
        }
        rivals = [*opened, *(touch for touch in own if touch.act not in BY_HOST)]
        if isinstance(statement, Do) and statement.form is Repetition.WHILE:
            rivals += held
        touches, to_update = own | opened | held, set()
        for touch in (touch for touch in own if touch.act in BY_HOST):
            if reason := self._why_not_served(touch, step, procedure, rivals):
                touches.add(Touch(touch.path, Act.UNMARKED, step.first, reason))
            else:
                to_update.add(touch)
        return Effect(frozenset(touches), frozenset(to_update))

    def _why_not_served(self, touch: Touch, step: Step, procedure: ProgramUnit, rivals: Sequence[Touch]) -> str:
        """`rivals` are what else happens to arrays between an update before the step and one after it."""
        statement, steps = step.statements[0], self.steps[procedure]
        if not self._program.variables.spelling(touch.path, self.scope_of(statement, procedure)):
            return "touches it on the host, under a name that a directive cannot have"
        if step.is_tied or not steps.is_entered_at_top([step]):
            return "touches it on the host, and has a label, shares its line or ends a loop"
        if touch.act is Act.WRITE and (self.inner_bodies(step) or not steps.is_left_at_bottom([step])):
            return "writes it on the host, and may jump past an update"
        is_read_first = touch.act is Act.READ and self._is_read_first(touch, step)
        for rival in (rival for rival in rivals if self._aliases.overlap(rival.path, touch.path)):
            only_read = touch.act is Act.READ and rival.act in (Act.READ, Act.KERNEL_READ)
            if rival.act in RENAMING or not (only_read or is_read_first):
                return "touches it both on the host and in a kernel or a callee"
        return ""

    def _is_read_first(self, touch: Touch, step: Step) -> bool:
        """Returns whether the host reads it only to start the step: for a bound, a test or an argument."""
        statement, *others = step.statements
        if any(not kernel.region.result for kernel in self._calls.kernels.get(statement, ())):
            return not others
        if others or isinstance(statement, Do) and statement.form is Repetition.WHILE:
            return False
        is_simple = self._is_plain_call(step) or isinstance(statement, Do) and bool(self.inner_bodies(step))
        sealed = self._invoked(own for own in self.invocations(step) if own.procedure in self.sealed)
        return is_simple and touch not in sealed


def _named_in_common(kernel: BoundKernel) -> list[Datum]:
    members = (datum for datum in kernel.trace.named if datum.symbol.common is not None)
    return [datum for datum in members if not leaves_record(kernel, datum)]


def _is_return(statement: Statement) -> bool:
    return isinstance(statement, Jump) and statement.form is Leap.RETURN


def _conditional(touches: Iterable[Touch]) -> set[Touch]:
    """An array that is touched only under a condition may not exist otherwise."""
    return {replace(touch, path=touch.path.unnamed()) if touch.path.may_be_absent else touch for touch in touches}


def _held(construct: Statement, touches: set[Touch]) -> set[Touch]:
    """Returns the touches of its bodies as they are seen from outside it."""
    if isinstance(construct, Do):
        return {replace(touch, repeats=True) if touch.act in BY_KERNEL else touch for touch in touches}
    return _conditional(touches) if isinstance(construct, Branch) else touches


def _seen_by_callers(touch: Touch, procedure: ProgramUnit) -> Touch | None:
    root = touch.path.root
    if root.home is not procedure or root.is_dummy or root.common is not None:
        return touch
    outlasts_call = "save" in root.attributes or "-fno-automatic" in procedure.unit.flags or "result" in root.attributes
    is_reachable = outlasts_call or touch.path.has_pointer or touch.act is Act.SWAP
    return replace(touch, path=touch.path.unnamed()) if is_reachable else None
