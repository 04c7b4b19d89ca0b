"""Rules for loops. The body is followed once, as any one of the iterations."""

from dataclasses import replace

from offlens.kernel.c import updates
from offlens.kernel.c.places import Cell, Element, Location
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Dimension
from offlens.kernel.c.walk import memory, operands, variables
from offlens.kernel.c.walk.counting import indices, trip_count
from offlens.kernel.c.walk.inductions import Inductions
from offlens.kernel.c.walk.state import Exits, merged
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import FALSE, TRUE, ZERO, Value


def tested_loop(walker: Walker, node: Node) -> None:
    """for (int j = 0; j < n; ++j) sum += a[j];
    -> one access of `a[j]`, under a counter `j` that takes `n` trips"""
    start, test, advance = node.clauses
    started = _start(walker, node, start) if start else set()
    loop = Loop(walker, node, test)
    loop.enter(_with_test(walker, node, loop.counter, test))
    loop.add_to_range(started)
    loop.iterate(advance)
    if test and loop.counter.count and any(map(updates.has_effect, test.walk())):  # the test that fails has them too
        with walker.heading(loop.is_in_range):
            operands.value(walker, test)
    loop.finish()


def do_loop(walker: Walker, node: Node) -> None:
    """do { ... } while (0)
    -> a block that `break` leaves. With any other test it is a loop whose trips are not counted"""
    test = node.parts[-1]
    if test.bare.kind not in ("INTEGER_LITERAL", "CXX_BOOL_LITERAL_EXPR") or operands.value(walker, test) != ZERO:
        tested_loop(walker, node)
        return
    context, departures = walker.state.context, walker.departures
    exits = _body(walker, node)
    walker.departures -= len(exits.breaks + exits.continues)
    ends = [*exits.breaks, *exits.continues, walker.state]
    walker.state = merged(ends, context, walker.label(node), departures == walker.departures)


def range_based_loop(walker: Walker, node: Node) -> None:
    """for (double &x : v) x = 0;
    -> one access of `v[loop_trip]`, under a counter that takes `v.size()` trips"""
    source = node.parts[-2]
    if len(node.parts) != 3 or source.type.sort not in ("array", "container"):
        raise source.refusal("Only arrays, `std::vector`, `std::array` and `std::span` can be gone through.")
    array = operands.location(walker, source)
    walker.trace.viewed.update(memory.cells_of(array))
    first, count = (
        memory.first_element(walker, array, source.type, source),
        memory.length(walker, array, source.type, source),
    )
    loop = Loop(walker, node, None)
    index = loop.counter.index
    loop.enter(replace(loop.counter, condition=values.binary("<", index, count), count=count))
    loop.add_to_range(set(), _bind_element(walker, node, memory.element_at(first, index, node)))
    loop.iterate(None)
    loop.finish()


class Loop:
    """The stages that all kinds of loop go through, in their order."""

    def __init__(self, walker: Walker, node: Node, test: Node | None) -> None:
        """Finds the counter, and takes the variables to the start of an iteration."""
        self._walker, self._node, self.is_in_range = walker, node, walker.is_in_range(node)
        self._inductions = Inductions(walker, node)
        self._before, self._departures = walker.state, walker.departures
        self.counter, self._variable = self._inductions.counter(test)
        trips = walker.algebra.tidy(self.counter.trips(self.counter.index, self.counter.first), wide=False)
        walker.state = self._before.under(TRUE)
        self._inductions.begin_iteration(trips)
        walker.loops.append(self._inductions.key)

    def enter(self, counter: Counter) -> None:
        """Goes into the body. `counter` is this loop's, with its condition and its count."""
        self.counter = counter
        self._walker.state = replace(self._walker.state, context=(*self._before.context, counter))

    def add_to_range(self, started: set[Cell], element: Element | None = None) -> None:
        """Makes the loop a dimension, if it is one of the range. `started` are the variables that its head sets."""
        if not self.is_in_range:
            return
        trace, changed, steps = self._walker.trace, self._inductions.changed, self._inductions.steps
        if carried := self._carried(started):
            name = min(cell.label for cell in carried)
            reason = f"`{name}` goes from one iteration to the next and is no integer counter."
            trace.objections.append(self._node.refusal(f"{reason} Set it in or before the loop."))
        trace.dimensions.append(Dimension(self._node, self.counter, self._variable, element))
        for cell in sorted({*trace.at_start, *steps, *started}, key=_in_order_of_declaration):
            held = self._walker.state.held.get(cell)
            if isinstance(held, Value) and (cell in steps or cell not in changed):
                trace.at_start[cell] = held
            else:
                trace.at_start.pop(cell, None)

    def _carried(self, started: set[Cell]) -> set[Cell]:
        """Returns the variables whose value a work-item needs and cannot work out from its index."""
        before, steps = self._before, self._inductions.steps
        carried = {cell for cell in (*started, *steps) if not cell.type.is_integer}
        for cell in self._inductions.changed - set(steps):
            if not before.assigned.isdisjoint(cell.lineage) or (not cell.outer and cell in before.held):
                carried.add(cell)
        return carried

    def iterate(self, advance: Node | None) -> None:
        """Follows the body and the clause that advances the loop, and leaves it."""
        walker, node = self._walker, self._node
        frame, context, departures = walker.frames[-1], walker.state.context, walker.departures
        earlier_returns = len(frame.returns)
        exits = _body(walker, node)
        walker.departures -= len(exits.continues)
        ends = [*exits.continues, walker.state]
        walker.state = merged(ends, context, walker.label(node, "continue"), departures == walker.departures)
        walker.departures -= len(exits.breaks)
        if self.is_in_range and node.key == walker.task.nest[-1]:
            walker.trace.assigned = walker.state.assigned
        if advance:
            with walker.heading(self.is_in_range):
                walker.execute(advance)
        if node.kind == "DO_STMT":
            operands.value(walker, node.parts[-1])
        if leaving := [*exits.breaks, *(state for state, _ in frame.returns[earlier_returns:])]:
            walker.learnt.stops[self.counter.key] = values.either(*(state.path(len(context)) for state in leaving))
        walker.loops.pop()
        self._inductions.learn_steps(indices(self._before.context))
        self._leave(exits)

    def _leave(self, exits: Exits) -> None:
        walker, node, last = self._walker, self._node, self._walker.state
        count = self.counter.count if self.counter.stop == FALSE else None
        always_runs = count and values.binary(">", count, ZERO) == TRUE and not last.dead
        if count and node.key not in walker.task.nest:
            count = values.choice(values.binary(">", count, ZERO), count, ZERO)
        has_returns = self._departures != walker.departures
        walker.state = self._before.under(walker.unknown(node, "left") if has_returns else TRUE)
        if always_runs or (node.kind == "DO_STMT" and not exits.breaks):
            walker.state = replace(walker.state, assigned=last.assigned)
        self._inductions.end_loop(count, last.held)

    def finish(self) -> None:
        """Records what the inductions hold after the outermost loop of the range."""
        walker = self._walker
        if self.is_in_range and self._node.key == walker.task.nest[0]:
            ends = ((cell, walker.state.held.get(cell)) for cell in walker.trace.at_start)
            walker.trace.at_end = {cell: value for cell, value in ends if isinstance(value, Value)}


def _start(walker: Walker, loop: Node, start: Node) -> set[Cell]:
    """Follows the first clause of a `for`, and returns the variables that it sets."""
    earlier = dict(walker.state.held)
    with walker.heading(walker.is_in_range(loop)):
        walker.execute(start)
    changed = (cell for cell, value in walker.state.held.items() if cell.name and earlier.get(cell) is not value)
    return {cell for cell in changed if cell.outer or start.holds(cell.declaration)}


def _with_test(walker: Walker, loop: Node, counter: Counter, test: Node | None) -> Counter:
    """Follows the test, and returns the counter with its condition, and with its count if there is a formula."""
    if test is None:
        return replace(counter, condition=TRUE)
    if loop.kind == "DO_STMT":
        return counter
    around, accesses, earlier = walker.state.context, walker.trace.accesses, len(walker.trace.accesses)
    walker.state = replace(walker.state, context=(*around, counter))
    with walker.heading(walker.is_in_range(loop)):
        condition = operands.condition(walker, test)
    depth, outer = len(around), indices(around)
    for number, access in enumerate(accesses[earlier:], earlier):  # a bound is read even if there is no trip
        inner = access.context[depth + 1 :]
        if all(isinstance(part, Value) and part.varies <= outer for part in (*access.element.subscripts, *inner)):
            accesses[number] = replace(access, context=access.context[:depth] + inner)
    return trip_count(replace(counter, condition=condition), outer, walker.algebra)


def _body(walker: Walker, loop: Node) -> Exits:
    """Follows the body, and returns the paths that jump out of it."""
    exits, frame = Exits(loop), walker.frames[-1]
    frame.exits.append(exits)
    walker.execute(loop.loop_body)
    frame.exits.pop()
    return exits


def _bind_element(walker: Walker, loop: Node, location: Location) -> Element | None:
    """Makes the variable of a range-based loop stand for this location, and returns the element that it is."""
    declared = loop.parts[0]
    if declared.kind != "VAR_DECL":
        raise loop.refusal("Structured bindings are not ported. Name the element, and use its members.")
    is_same_type = declared.type.name == loop.parts[-2].type.element.name
    if declared.type.is_reference and is_same_type:
        walker.bound[declared.key] = location
    else:
        loaded = memory.load(walker, location, declared)
        variables.bind(walker, declared, loaded if is_same_type else walker.unknown(declared), declared)
    place = location.targets[0].place if len(location.targets) == 1 else None
    return place if isinstance(place, Element) else None


def _in_order_of_declaration(cell: Cell) -> tuple[int, int, str]:
    """The variables of `int i, j;` start at the same place."""
    return cell.declaration.start, cell.declaration.end, cell.label
