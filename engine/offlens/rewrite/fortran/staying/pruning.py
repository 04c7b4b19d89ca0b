"""Drops the updates that others make needless, as where host procedures follow one another.

    call first     from(a)  ...  to(a)         from(a)  ...
    call second    from(a)  ...  to(a)                  ...  to(a)

A fetch goes if on every way to it the array was fetched, and no kernel has written it since. A send then goes if on
every way from it the array is sent again before anything reads the device's copy. The second is the first, backwards.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from offlens.kernel.fortran.statements import Body, Call, Jump, Leap, Statement, each_in
from offlens.kernel.fortran.units import ProgramUnit
from offlens.rewrite.fortran.staying.calls import Calls
from offlens.rewrite.fortran.staying.effects import Effects
from offlens.rewrite.fortran.staying.finding import Program
from offlens.rewrite.fortran.staying.paths import Path
from offlens.rewrite.fortran.staying.regions import Stretch
from offlens.rewrite.fortran.staying.steps import Step
from offlens.rewrite.fortran.staying.touches import BY_HOST, Act, Invocation
from offlens.rewrite.fortran.staying.updates import Run

Done = frozenset[Path]  # the arrays for which another update does the work


def prune(program: Program, calls: Calls, effects: Effects, stretches: Sequence[Stretch], runs: list[Run]) -> None:
    """In a recursion one name stands for several arrays, so there every update stays."""
    if not calls.is_recursive:
        _Fetches(program, calls, effects, stretches, runs).prune()
        _Sends(program, calls, effects, stretches, runs).prune()
        runs[:] = [run for run in runs if run.update.fetched or run.update.sent]


class _Walk(ABC):
    """Goes through the steps in one direction. It forgets all at a jump, and learns nothing in a branch or a loop."""

    def __init__(
        self, program: Program, calls: Calls, effects: Effects, stretches: Sequence[Stretch], runs: Sequence[Run]
    ) -> None:
        self._program, self._calls, self._effects = program, calls, effects
        self._starting, self._ending = ({run.steps[end]: run for run in runs} for end in (0, -1))
        self._stretches = stretches
        self._undone, self._learnt = cache(self._find_undone), cache(self._learn)
        self._on_entry: dict[ProgramUnit, Done] = {}

    @abstractmethod
    def _in_order(self, steps: Sequence[Step]) -> Iterable[Step]: ...

    @abstractmethod
    def _undone_by(self, step: Step, procedure: ProgramUnit) -> Iterable[Path]:
        """Returns the arrays whose updates the step makes needed again. Its inner steps and callees are asked too."""

    @abstractmethod
    def _arrive(self, step: Step, done: Done, prunes: bool) -> Done: ...

    @abstractmethod
    def _leave(self, step: Step, done: Done) -> Done: ...

    def prune(self) -> None:
        self._on_entry = dict.fromkeys(self._calls.entries, frozenset())
        for procedure in reversed(self._calls.procedures):
            if procedure not in self._effects.sealed:
                self._walk(self._body(procedure), procedure, self._on_entry.get(procedure, frozenset()), prunes=True)

    def _body(self, procedure: ProgramUnit) -> Body:
        return self._program.reader.body(procedure)

    def _walk(self, body: Body, procedure: ProgramUnit, done: Done, prunes: bool) -> Done:
        effects = self._effects
        for step in self._in_order(effects.steps[procedure].of(body)):
            if self._jumps(step, procedure):
                done = frozenset()
            done = self._arrive(step, done, prunes)
            throughout = self._without(done, self._undone(step, procedure))
            statement, opened = step.statements[0], self._opened(step)
            is_one_call = len(step.statements) == 1 and isinstance(statement, Call) and len(opened) == 1
            for inner in effects.inner_bodies(step) if prunes else ():
                self._walk(inner, procedure, throughout, prunes)
            for invocation in opened if prunes else ():
                passed = frozenset(_passed_down(done if is_one_call else throughout, invocation))
                self._on_entry[invocation.procedure] = self._on_entry.get(invocation.procedure, passed) & passed
            done = throughout
            if is_one_call:
                done |= frozenset(_passed_up(self._learnt(opened[0].procedure), opened[0]))
            done = frozenset() if self._jumps(step, procedure) else self._leave(step, done)
        return done

    def _opened(self, step: Step) -> list[Invocation]:
        return [own for own in self._effects.invocations(step) if own.procedure not in self._effects.sealed]

    def _jumps(self, step: Step, procedure: ProgramUnit) -> bool:
        """Returns whether control may enter or leave it elsewhere than at its ends. A last `return` does not."""
        steps = self._effects.steps[procedure]
        is_last_return = step.statements == self._body(procedure)[-1:] and _is_return(step.statements[0])
        is_structured = steps.is_structured([step]) and not steps.has_label_or_jump(step)
        return not is_structured and not (is_last_return and not step.first.label)

    def _learn(self, procedure: ProgramUnit) -> Done:
        """Returns what any call of it does."""
        body = self._body(procedure)
        returns = [own for own in each_in(body) if _is_return(own) and own is not body[-1]]
        return frozenset() if returns else self._walk(body, procedure, frozenset(), prunes=False)

    def _find_undone(self, step: Step, procedure: ProgramUnit) -> frozenset[Path]:
        effects = self._effects
        inner = [(own, procedure) for body in effects.inner_bodies(step) for own in effects.steps[procedure].of(body)]
        for callee in (invocation.procedure for invocation in self._opened(step)):
            inner += ((own, callee) for own in effects.steps[callee].of(self._body(callee)))
        held = (path for own, owner in inner for path in (*self._undone(own, owner), *self._undone_around(own)))
        return frozenset((*self._undone_by(step, procedure), *held))

    def _undone_around(self, step: Step) -> Iterable[Path]:
        """Returns the same for the lines that the port puts around the step."""
        return ()

    def _without(self, done: Done, undone: Iterable[Path]) -> Done:
        undone, overlap = list(undone), self._program.aliases.overlap
        return frozenset(path for path in done if not any(overlap(path, other) for other in undone))


class _Fetches(_Walk):
    def _in_order(self, steps: Sequence[Step]) -> Iterable[Step]:
        return steps

    def _undone_by(self, step: Step, procedure: ProgramUnit) -> Iterable[Path]:
        touches = self._effects.of_step(step, procedure).touches
        return (touch.path for touch in touches if touch.act not in (*BY_HOST, Act.KERNEL_READ))

    def _arrive(self, step: Step, done: Done, prunes: bool) -> Done:
        run = self._starting.get(step)
        if run is None:
            return done
        learnt = frozenset(() if run.condition else run.update.fetched)
        if prunes:
            run.update.fetched -= done
        return done | learnt

    def _leave(self, step: Step, done: Done) -> Done:
        return done


class _Sends(_Walk):
    def _in_order(self, steps: Sequence[Step]) -> Iterable[Step]:
        return reversed(steps)

    def _undone_by(self, step: Step, procedure: ProgramUnit) -> Iterable[Path]:
        return (touch.path for touch in self._effects.of_step(step, procedure).touches if touch.act not in BY_HOST)

    def _undone_around(self, step: Step) -> Iterable[Path]:
        return (*self._closed_after(step), *self._fetched_before(step))

    def _closed_after(self, step: Step) -> list[Path]:
        return [array for stretch in self._stretches if stretch.steps[-1] is step for array in stretch.arrays]

    def _fetched_before(self, step: Step) -> Iterable[Path]:
        return self._starting[step].update.fetched if step in self._starting else ()

    def _arrive(self, step: Step, done: Done, prunes: bool) -> Done:
        done, run = self._without(done, self._closed_after(step)), self._ending.get(step)
        if run is None:
            return done
        learnt = frozenset(() if run.condition else run.update.sent)
        if prunes:
            run.update.sent -= done
        return done | learnt

    def _leave(self, step: Step, done: Done) -> Done:
        return self._without(done, self._fetched_before(step))


def _is_return(statement: Statement) -> bool:
    return isinstance(statement, Jump) and statement.form is Leap.RETURN


def _passed_down(done: Done, invocation: Invocation) -> Iterator[Path]:
    """Yields the arrays also under the names of the dummies that they are given to."""
    yield from done
    for dummy, actual in invocation.actuals.items():
        start = actual.path.symbols
        for path in (path for path in done if path.symbols[: len(start)] == start and not actual.is_scattered):
            yield Path((dummy, *path.symbols[len(start) :]))


def _passed_up(done: Done, invocation: Invocation) -> Iterator[Path]:
    """Yields those of a callee's arrays that are all of an array of its caller's."""
    for path in done:
        root, actual = path.root, invocation.actuals.get(path.root)
        spans_actual = not root.rank or root.is_assumed_shape or root.is_indirect
        if root.home is not invocation.procedure or root.common is not None:
            yield path
        elif spans_actual and actual and not actual.is_part and not any(own.rank for own in actual.path.symbols[:-1]):
            yield actual.path.extended(path.symbols[1:])
