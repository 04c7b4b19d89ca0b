"""Statements, and loops above all: what counts in them, and what they leave behind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.c import updates
from offlens.kernel.c.places import Cell, Element, Location, Pointer, Target
from offlens.kernel.c.sources import Site, Sources
from offlens.kernel.c.syntax import LOOPS, Node
from offlens.kernel.c.trace import Dimension, Lessons, Trace
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk.calls import Calls
from offlens.kernel.c.walk.counting import offset_of, trip_count, with_offset
from offlens.kernel.c.walk.memory import kind_of
from offlens.kernel.c.walk.state import Exits, State, merged
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import FALSE, ONE, TRUE, ZERO, Value

_MOST_WALKS = 12
_FORBIDDEN = {
    "GOTO_STMT": "`goto` is not ported. Use `continue`, or a flag.",
    "INDIRECT_GOTO_STMT": "`goto` is not ported. Use `continue`, or a flag.",
    "CXX_TRY_STMT": "A kernel cannot catch exceptions. Put the `try` around the loop.",
    "ASM_STMT": "Assembly code cannot run on a GPU.",
    "CASE_STMT": "A `case` inside another statement is not ported.",
    "DEFAULT_STMT": "A `default` inside another statement is not ported.",
}


def walk(sources: Sources, site: Site, nest: Sequence[Node], copies_all: bool, lenient: bool) -> Trace:
    """`nest` are the loops of the range. A lenient walk notes what it cannot port as gaps, and goes on."""
    known, labels = Lessons(), dict[object, int]()
    for _ in range(_MOST_WALKS):
        walker = Statements(sources, site, known, labels)
        walker.nest, walker.copies_all, walker.lenient = [each.key for each in nest], copies_all, lenient
        walker.statement(site.statement)
        if walker.learnt == known:
            walker.trace.names = known.names
            return walker.trace
        known = walker.learnt
    raise site.statement.refusal("The variables of this nest depend on each other too deeply to follow.")


class Statements(Calls):
    nest: Sequence[int] = ()
    lenient = False

    def statement(self, node: Node) -> None:
        try:
            self._dispatch(node)
        except Refusal as refusal:
            if not self.lenient or not refusal.outline or node.kind in LOOPS or self.in_head:
                raise
            self.trace.gaps.append(refusal)

    def _dispatch(self, node: Node) -> None:
        kind = node.kind
        if kind in _FORBIDDEN:
            raise node.refusal(_FORBIDDEN[kind])
        if kind in LOOPS:
            self._loop(node)
        elif kind in ("COMPOUND_STMT", "DECL_STMT", "UNEXPOSED_STMT", "LABEL_STMT", "NULL_STMT"):
            for part in node.parts:
                self.statement(part)
        elif kind == "VAR_DECL":
            self._variable_declaration(node)
        elif kind == "SWITCH_STMT":
            self._switch(node)
        elif kind in ("BREAK_STMT", "CONTINUE_STMT", "RETURN_STMT"):
            self._jump(node)
        elif kind == "IF_STMT" or node.cursor.kind.is_expression():
            outer, self.update = self.update, updates.match(node) or (self.update if self._is_arm(node) else None)
            self._if(node) if kind == "IF_STMT" else self.evaluate(node)
            self.update = outer
        elif kind == "UNEXPOSED_DECL" or not node.cursor.kind.is_declaration():
            raise node.refusal(f"offlens cannot follow `{node.text[:40]}` into a kernel.")

    def _is_arm(self, node: Node) -> bool:
        return self.update is not None and self.update.statement.kind == "IF_STMT" and self.update.statement.holds(node)

    def _variable_declaration(self, node: Node) -> None:
        if node.is_global and not (node.type.is_const and node.type.is_plain):
            raise node.refusal(f"`{node.name}` is static, so all iterations share it. Declare it before the loop.")
        given = node.initialiser
        if node.is_global:
            self.bound[node.key] = self.temporary(node, self.value(given) if given else ZERO)
        else:
            self.declare(node, self.evaluate(given) if given else None, given or node)

    def _if(self, node: Node) -> None:
        parts = list(node.parts)
        while parts[0].kind in ("DECL_STMT", "VAR_DECL"):
            self.statement(parts.pop(0))
        after = node.unit.skip_blanks(node.file, parts[0].end)
        if not node.starts_in_macro and node.unit.data(node.file)[after : after + 1] == b";":
            self.statement(parts.pop(0))

        def arm(statements: list[Node]) -> Value:
            for each in statements:
                self.statement(each)
            return ZERO

        self.branch(node, values.truth(self.value(parts[0])), lambda: arm(parts[1:2]), lambda: arm(parts[2:]))

    def _switch(self, node: Node) -> None:
        *head, test, body = node.parts
        for each in head:
            self.statement(each)
        value, exits, departures = self.value(test), Exits(node), self.departures
        before, self.state = self.state, replace(self.state.under(TRUE), dead=True)
        self.frames[-1].exits.append(exits)
        has_default = False
        for part in body.parts if body.kind == "COMPOUND_STMT" else [body]:
            while part.kind in ("CASE_STMT", "DEFAULT_STMT"):
                has_default |= part.kind == "DEFAULT_STMT"
                is_simple = len(part.parts) == 2
                taken = values.binary("==", value, self.value(part.parts[0])) if is_simple else self.unknown(part)
                self.state = merged([before.under(taken), self.state], before.context, self.label(part), False)
                part = part.parts[-1]
            self.statement(part)
        self.frames[-1].exits.pop()
        self.departures -= len(exits.breaks)
        ends = [*exits.breaks, self.state, *([] if has_default else [before.under(self.unknown(node))])]
        self.state = merged(ends, before.context, self.label(node), departures == self.departures)

    def _jump(self, node: Node) -> None:
        frame = self.frames[-1]
        if node.kind == "RETURN_STMT":
            if frame.callee is None:
                raise node.refusal("`return` leaves the loop, and a kernel runs every iteration.", outline=False)
            result = self.evaluate(node.parts[0]) if node.parts else None
            if result and not Type(frame.callee.definition.cursor.result_type).is_reference:
                result = self.load(result, node.parts[0])
            frame.returns.append((self.state, result))
        else:
            is_break = node.kind == "BREAK_STMT"
            exits = next(each for each in reversed(frame.exits) if is_break or each.statement.kind in LOOPS)
            if exits.statement.key in self.nest and frame.callee is None:
                if is_break:
                    raise node.refusal("`break` leaves the loop, and a kernel runs every iteration.", outline=False)
                self.trace.continues.append(node)
            (exits.breaks if is_break else exits.continues).append(self.state)
        self.departures += 1
        self.state = replace(self.state.under(TRUE), dead=True)

    def _loop(self, node: Node) -> None:
        key, is_range = (*self.path, node.key), node.key in self.nest and len(self.frames) == 1
        if node.kind == "DO_STMT" and self._runs_once(node):
            return
        is_each = node.kind == "CXX_FOR_RANGE_STMT"
        start, test, advance = (None, None, None) if is_each else node.clauses
        held = dict(self.state.held)
        with self.heading(is_range):
            if start:
                self.statement(start)
        started = {cell for cell, value in self.state.held.items() if cell.name and held.get(cell) is not value}
        started = {cell for cell in started if start and (cell.outer or start.holds(cell.declaration))}
        array = self._elements(node) if is_each else None
        changed = self.known.changed.get(key, set())
        firsts = {cell: self._first(cell, node, key) for cell in changed if cell in self.state.held or cell.outer}
        steps = {cell: self.known.steps[key, cell] for cell in firsts if (key, cell) in self.known.steps}
        before, departures = self.state, self.departures
        counter, variable = self._counter(node, key, test, firsts, steps)
        trips = self.algebra.tidy(counter.trips(counter.index, counter.first), wide=False)
        self.state = before.under(TRUE)
        for cell, first in firsts.items():
            self.state.held[cell] = self._in_trip(node, key, cell, first, steps.get(cell), trips)
        begun = dict(self.state.held)
        self.loops.append(key)
        if array:
            counter = replace(counter, condition=values.binary("<", counter.index, array[1]), count=array[1])
        else:
            counter = self._tested(node, counter, test, is_range)
        self.state = replace(self.state, context=(*before.context, counter))
        element = self._bind_element(node, array[0], counter.index) if array else None
        if is_range:
            self._enter_range(Dimension(node, counter, variable, element), before, steps, started)
        exits = self._iterate(node, key, advance, is_range)
        self.loops.pop()
        self._learn_steps(key, firsts, begun, before)
        self._leave(node, counter, before, firsts, steps, exits, departures)
        if test and counter.count and any(updates.has_effect(each) for each in test.walk()):
            with self.heading(is_range):
                self.value(test)
        if is_range and node.key == self.nest[0]:
            ends = ((cell, self.state.held.get(cell)) for cell in self.trace.at_start)
            self.trace.at_end = {cell: value for cell, value in ends if isinstance(value, Value)}

    def _first(self, cell: Cell, node: Node, key: tuple[int, ...]) -> Value | Pointer:
        return self.current(cell, node) if cell.is_pointer or (key, cell) in self.known.steps else ZERO

    def _runs_once(self, node: Node) -> bool:
        if (
            node.parts[-1].bare.kind not in ("INTEGER_LITERAL", "CXX_BOOL_LITERAL_EXPR")
            or self.value(node.parts[-1]) != ZERO
        ):
            return False
        before, exits, departures = self.state, Exits(node), self.departures
        self.frames[-1].exits.append(exits)
        self.statement(node.loop_body)
        self.frames[-1].exits.pop()
        self.departures -= len(exits.breaks + exits.continues)
        ends = [*exits.breaks, *exits.continues, self.state]
        self.state = merged(ends, before.context, self.label(node), departures == self.departures)
        return True

    def _elements(self, node: Node) -> tuple[Pointer, Value]:
        """The first element of what a range-based loop goes through, and their number."""
        source = node.parts[-2]
        if len(node.parts) != 3 or source.type.sort not in ("array", "container"):
            raise source.refusal("Only arrays, `std::vector`, `std::array` and `std::span` can be gone through.")
        array = self.location(source)
        self.trace.viewed.update(each.place for each in array.targets if isinstance(each.place, Cell))
        return self.first_element(array, source), self.length(array, source.type, source)

    def _bind_element(self, node: Node, first: Pointer, index: Value) -> Element | None:
        location, declaration = Location(self.moved(first, "+", index, node).targets), node.parts[0]
        if declaration.kind != "VAR_DECL":
            raise node.refusal("Structured bindings are not ported. Name the element, and use its members.")
        if declaration.type.is_reference and declaration.type.name == node.parts[-2].type.element.name:
            self.bound[declaration.key] = location
        else:
            loaded = self.load(location, declaration)
            is_same = declaration.type.name == node.parts[-2].type.element.name
            self.declare(declaration, loaded if is_same else self.unknown(declaration), declaration)
        place = location.targets[0].place if len(location.targets) == 1 else None
        return place if isinstance(place, Element) else None

    def _counter(
        self,
        node: Node,
        key: tuple[int, ...],
        test: Node | None,
        firsts: dict[Cell, Value | Pointer],
        steps: dict[Cell, Value],
    ) -> tuple[Counter, Cell | None]:
        """The loop's own variable counts if it moves by one. Otherwise the trips are counted."""
        tested = (cell for cell in sorted(steps, key=lambda cell: cell.label) if test and test.names(cell.declaration))
        variable = next(tested, None)
        first, step = (firsts[variable], steps[variable]) if variable else (None, None)
        is_own = step is not None and step.operator == "number" and step.constant in (1, -1)
        is_own &= isinstance(first, Value)
        is_own &= node.key not in self.nest or (variable is not None and _moves_in_head_alone(node, variable))
        wanted = variable.name if variable and is_own else f"{variable.name if variable else 'loop'}_trip"
        taken = {*self.known.names, *(each.index.text for each in self.state.context if isinstance(each, Counter))}
        name = next(name for name in (wanted, *(f"{wanted}_{n}" for n in range(2, 99))) if name not in taken)
        unknown, stop = self.unknown(node, "test"), self.known.stops.get(key, FALSE)
        loop = self.sources.loop_id(node)
        if variable and step and isinstance(first, Value) and is_own:
            type = variable.type.name if variable.type.kind != "ENUM" else "int"
            index = values.index(name, kind_of(variable.type))
            return Counter(index, type, first, step.constant or 1, unknown, key, None, stop, loop), variable
        return Counter(values.index(name, "int"), "long", ZERO, 1, unknown, key, None, stop, loop), variable

    def _in_trip(
        self, node: Node, key: tuple[int, ...], cell: Cell, first: Value | Pointer, step: Value | None, trips: Value
    ) -> Value | Pointer:
        unknown = replace(self.unknown(node, f"{cell.key}"), kind=kind_of(cell.type))
        if step and (offset := offset_of(first)):
            moved = values.binary("+", offset, values.binary("*", step, trips))
            return with_offset(first, self.algebra.tidy(moved, wide=False))
        if isinstance(first, Value):
            return unknown
        later = self.known.pointers.get((key, cell), Pointer())
        places = dict.fromkeys(
            replace(t.place, steps=tuple(unknown if isinstance(s, Value) else s for s in t.place.steps))
            if isinstance(t.place, Element)
            else t.place
            for t in (*first.targets, *later.targets)
        )
        if len(places) == 1 and offset_of(first):
            return (
                with_offset(first, unknown) if self._keeps_row(first, later) else Pointer((Target(next(iter(places))),))
            )
        return Pointer(tuple(Target(place, self.unknown(node, f"{cell.key} {n}")) for n, place in enumerate(places)))

    def _keeps_row(self, first: Pointer, later: Pointer) -> bool:
        return all(with_offset(Pointer((each,)), ZERO) == with_offset(first, ZERO) for each in later.targets)

    def _tested(self, node: Node, counter: Counter, test: Node | None, is_range: bool) -> Counter:
        """What the test reads is read once more than the body runs."""
        if test is None or node.kind == "DO_STMT":
            return replace(counter, condition=TRUE) if test is None else counter
        depth, seen = len(self.state.context), len(self.trace.accesses)
        self.state = replace(self.state, context=(*self.state.context, counter))
        with self.heading(is_range):
            condition = values.truth(self.value(test))
        outer = self._indices(self.state.context[:depth])
        for number, access in enumerate(self.trace.accesses[seen:], seen):
            parts = (*access.element.subscripts, *access.context[depth + 1 :])
            if all(isinstance(each, Value) and each.varies <= outer for each in parts):
                self.trace.accesses[number] = replace(
                    access, context=access.context[:depth] + access.context[depth + 1 :]
                )
        return trip_count(replace(counter, condition=condition), outer, self.algebra)

    def _indices(self, context: Sequence[Counter | Value]) -> frozenset[str]:
        return frozenset(each.index.text for each in context if isinstance(each, Counter))

    def _enter_range(self, dimension: Dimension, before: State, steps: dict[Cell, Value], started: set[Cell]) -> None:
        """`started` are the variables that the head of the loop sets."""
        trace, changed = self.trace, self.known.changed.get(dimension.counter.key, set())
        carried = {cell for cell in changed - set(steps) if not before.assigned.isdisjoint(cell.lineage)}
        carried |= {cell for cell in changed - set(steps) if not cell.outer and cell in before.held}
        carried |= {cell for cell in (*started, *steps) if not cell.type.is_integer}
        if carried:
            name = min(cell.label for cell in carried)
            reason = (
                f"`{name}` goes from one iteration to the next and is no integer counter. Set it in or before the loop."
            )
            trace.objections.append(dimension.statement.refusal(reason))
        trace.dimensions.append(dimension)
        for cell in sorted({*trace.at_start, *steps, *started}, key=lambda cell: cell.declaration.start):
            held = self.state.held.get(cell)
            if isinstance(held, Value) and (cell in steps or cell not in changed):
                trace.at_start[cell] = held
            else:
                trace.at_start.pop(cell, None)

    def _iterate(self, node: Node, key: tuple[int, ...], advance: Node | None, is_range: bool) -> Exits:
        exits, frame, context, departures = Exits(node), self.frames[-1], self.state.context, self.departures
        returns = len(frame.returns)
        frame.exits.append(exits)
        self.statement(node.loop_body)
        frame.exits.pop()
        self.departures -= len(exits.continues)
        ends = [*exits.continues, self.state]
        self.state = merged(ends, context, self.label(node, "continue"), departures == self.departures)
        self.departures -= len(exits.breaks)
        if is_range and node.key == self.nest[-1]:
            self.trace.assigned = self.state.assigned
        with self.heading(is_range):
            if advance:
                self.statement(advance)
        if node.kind == "DO_STMT":
            self.value(node.parts[-1])
        leaving = [*exits.breaks, *(state for state, _ in frame.returns[returns:])]
        if leaving:
            self.learnt.stops[key] = values.either(*(state.path(len(context)) for state in leaving))
        return exits

    def _learn_steps(
        self,
        key: tuple[int, ...],
        firsts: dict[Cell, Value | Pointer],
        begun: dict[Cell, Value | Pointer],
        before: State,
    ) -> None:
        for cell in firsts:
            first, last = begun[cell], self.state.held.get(cell)
            if isinstance(last, Pointer):
                self.learnt.pointers[key, cell] = Pointer(tuple(dict.fromkeys(Target(t.place) for t in last.targets)))
            start, end = offset_of(first), offset_of(last) if last else None
            if not start or not end or not last or with_offset(first, ZERO) != with_offset(last, ZERO):
                continue
            step = self.algebra.tidy(values.binary("-", end, start), wide=False)
            is_counted = cell.type.is_integer or (cell.is_pointer and not cell.outer)
            if is_counted and cell.type.kind != "BOOL" and step.known and step.varies <= self._indices(before.context):
                self.learnt.steps[key, cell] = step

    def _leave(
        self,
        node: Node,
        counter: Counter,
        before: State,
        firsts: dict[Cell, Value | Pointer],
        steps: dict[Cell, Value],
        exits: Exits,
        departures: int,
    ) -> None:
        count, last = counter.count if counter.stop == FALSE else None, self.state
        runs = count and values.binary(">", count, ZERO) == TRUE and not last.dead
        if count and node.key not in self.nest:
            count = values.choice(values.binary(">", count, ZERO), count, ZERO)
        self.state = before.under(TRUE if departures == self.departures else self.unknown(node, "left"))
        if runs or (node.kind == "DO_STMT" and not exits.breaks):
            self.state = replace(self.state, assigned=last.assigned)
        for cell in self.known.changed.get(counter.key, ()):
            first = firsts.get(cell, self.known.pointers.get((counter.key, cell), last.held.get(cell, ZERO)))
            step = steps.get(cell) if count else None
            after = self._in_trip(node.loop_body, counter.key, cell, first, step, count or ONE)
            self.state.held[cell] = after


def _moves_in_head_alone(loop: Node, variable: Cell) -> bool:
    """Only then can a kernel's own index take the variable's place."""
    _, test, advance = loop.clauses
    if loop.kind != "FOR_STMT" or not test or not advance or not advance.names(variable.declaration):
        return False
    changed = (
        each.parts[0].bare for part in (test, loop.loop_body) for each in part.walk() if updates.has_effect(each)
    )
    return not any(each.kind == "DECL_REF_EXPR" and each.names(variable.declaration) for each in changed)
