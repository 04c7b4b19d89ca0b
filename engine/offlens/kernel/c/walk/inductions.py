"""The variables that a loop changes: which of them counts, and what each holds in an iteration and afterwards."""

from dataclasses import replace

from offlens.kernel.c import updates
from offlens.kernel.c.places import Cell, Element, Pointer, Target
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.walk import memory
from offlens.kernel.c.walk.counting import indices, offset_of, with_offset
from offlens.kernel.c.walk.walker import Walker, kind_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import FALSE, ONE, ZERO, Value


class Inductions:
    """Is made just ahead of the loop's first iteration. An induction moves by the same step in every iteration."""

    def __init__(self, walker: Walker, loop: Node) -> None:
        self._walker, self._loop, self.key = walker, loop, (*walker.path, loop.key)
        self.changed = walker.known.changed.get(self.key, set())
        self._firsts: dict[Cell, Value | Pointer] = {}  # ahead of the loop
        self.steps: dict[Cell, Value] = {}
        for cell in self.changed:
            if cell in walker.state.held or cell.outer:
                step = walker.known.steps.get((self.key, cell))
                with walker.heading(cell.outer and cell.is_pointer):  # no kernel gets the array that it leads to now
                    self._firsts[cell] = memory.current(walker, cell, loop) if cell.is_pointer or step else ZERO
                if step:
                    self.steps[cell] = step
        self._begun: dict[Cell, Value | Pointer] = {}  # at the start of the iteration

    def counter(self, test: Node | None) -> tuple[Counter, Cell | None]:
        """Returns the loop's counter, and the induction that its test names.

        That variable is the counter if it moves by one from a known start. Otherwise the counter numbers the trips."""
        walker, loop = self._walker, self._loop
        candidates = sorted(self.steps, key=lambda cell: cell.label)
        variable = next((cell for cell in candidates if test and test.names(cell.declaration)), None)
        unknown, stop = walker.unknown(loop, "test"), walker.known.stops.get(self.key, FALSE)
        if variable and isinstance(first := self._firsts[variable], Value) and first.known and self._counts(variable):
            index = values.index(self._unused(variable.name), kind_of(variable.type))
            type, step = "int" if variable.type.kind == "ENUM" else variable.type.name, self.steps[variable].constant
        else:
            index = values.index(self._unused(f"{variable.name if variable else 'loop'}_trip"), "int")
            type, first, step = "long", ZERO, 1
        loop_id = walker.task.sources.loop_id(loop)
        return Counter(index, type, first, step or 1, unknown, self.key, None, stop, loop_id), variable

    def _counts(self, variable: Cell) -> bool:
        step = self.steps[variable]
        if step.operator != "number" or step.constant not in (1, -1):
            return False
        return self._loop.key not in self._walker.task.nest or _moves_in_head_alone(self._loop, variable)

    def _unused(self, wanted: str) -> str:
        taken = self._walker.known.names | indices(self._walker.state.context)
        numbered = (f"{wanted}_{number}" for number in range(2, 99))
        return next(name for name in (wanted, *numbered) if name not in taken)

    def begin_iteration(self, trips: Value) -> None:
        """Gives each variable what it holds after so many trips."""
        held = self._walker.state.held
        for cell, first in self._firsts.items():
            held[cell] = self._after_trips(self._loop, cell, first, self.steps.get(cell), trips)
        self._begun = dict(held)

    def learn_steps(self, outer_indices: frozenset[str]) -> None:
        """Notes for the next walk how far the iteration has moved each variable."""
        walker = self._walker
        for cell in self._firsts:
            first, last = self._begun[cell], walker.state.held.get(cell)
            if isinstance(last, Pointer):
                targets = dict.fromkeys(Target(target.place) for target in last.targets)
                walker.learnt.pointers[self.key, cell] = Pointer(tuple(targets))
            start, end = offset_of(first), offset_of(last) if last else None
            if not start or not end or not last or with_offset(first, ZERO) != with_offset(last, ZERO):
                continue
            step = walker.algebra.tidy(values.binary("-", end, start), wide=False)
            is_counted = cell.type.is_integer or (cell.is_pointer and not cell.outer)
            if is_counted and cell.type.kind != "BOOL" and step.known and step.varies <= outer_indices:
                walker.learnt.steps[self.key, cell] = step

    def end_loop(self, count: Value | None, in_iteration: dict[Cell, Value | Pointer]) -> None:
        """Gives each variable what it holds after the loop. `count` is None if the number of trips is not known."""
        walker = self._walker
        for cell in self.changed:
            first = self._firsts.get(cell, walker.known.pointers.get((self.key, cell), in_iteration.get(cell, ZERO)))
            step = self.steps.get(cell) if count else None
            walker.state.held[cell] = self._after_trips(self._loop.loop_body, cell, first, step, count or ONE)

    def _after_trips(
        self, node: Node, cell: Cell, first: Value | Pointer, step: Value | None, trips: Value
    ) -> Value | Pointer:
        """Returns `first + step * trips`. Without a step, a pointer is somewhere in the arrays that it may lead to."""
        walker = self._walker
        unknown = replace(walker.unknown(node, f"{cell.key}"), kind=kind_of(cell.type))
        if step and (offset := offset_of(first)):
            moved = values.binary("+", offset, values.binary("*", step, trips))
            return with_offset(first, walker.algebra.tidy(moved, wide=False))
        if isinstance(first, Value):
            return unknown
        later = walker.known.pointers.get((self.key, cell), Pointer())
        places = list(dict.fromkeys(_anywhere(target.place, unknown) for target in (*first.targets, *later.targets)))
        if len(places) == 1 and offset_of(first):
            return with_offset(first, unknown) if _keeps_row(first, later) else Pointer((Target(places[0]),))
        conditions = (walker.unknown(node, f"{cell.key} {number}") for number in range(len(places)))
        return Pointer(tuple(map(Target, places, conditions)))


def _anywhere(place: Cell | Element, unknown: Value) -> Cell | Element:
    """Returns the place with `unknown` for each of its subscripts."""
    if isinstance(place, Cell):
        return place
    return replace(place, steps=tuple(unknown if isinstance(step, Value) else step for step in place.steps))


def _keeps_row(first: Pointer, later: Pointer) -> bool:
    return all(with_offset(Pointer((target,)), ZERO) == with_offset(first, ZERO) for target in later.targets)


def _moves_in_head_alone(loop: Node, variable: Cell) -> bool:
    """Whether only the third clause of a `for` changes the variable, so that a kernel's index can take its place."""
    _, test, advance = loop.clauses
    if loop.kind != "FOR_STMT" or not test or not advance or not advance.names(variable.declaration):
        return False
    effects = filter(updates.has_effect, (*test.walk(), *loop.loop_body.walk()))
    written = (effect.parts[0].bare for effect in effects)
    return not any(target.kind == "DECL_REF_EXPR" and target.names(variable.declaration) for target in written)
