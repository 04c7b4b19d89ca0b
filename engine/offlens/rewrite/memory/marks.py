"""Chooses a mark for each host access to a group, or finds that there can be none.

A function that may launch a kernel has its accesses marked inside. For one that cannot, the mark stands at its call,
unless a mark inside would copy less: for one element, or only under a condition.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from offlens.common.places import Place
from offlens.ir.pointers.analysis import Instance
from offlens.ir.pointers.host import Happenings, Host, union
from offlens.ir.pointers.objects import LIBRARY, Effect, Object
from offlens.ir.pointers.summaries import Access, Call, Event, Summary
from offlens.kernel.c.syntax import LOOPS, Node, Unit
from offlens.kernel.refusal import Refusal
from offlens.rewrite.memory import elements, statements
from offlens.rewrite.memory.groups import Bits
from offlens.rewrite.memory.pointers import Pointers
from offlens.rewrite.memory.statements import Finder, Placement, Side, Spot

_DESTRUCTOR = re.compile(r'D[012]Ev"?$')


@dataclass(frozen=True)
class Mark:
    spot: Spot
    mask: int
    element: str = ""  # that alone is read or written, or the pointer that is freed


@dataclass
class Plan:
    marks: list[Mark] = field(default_factory=list)
    failures: list[tuple[int, Place]] = field(default_factory=list)  # what is touched where no mark can stand
    saves_copies: bool = False  # compared with a mark ahead of the function's call

    def add(self, other: Plan) -> None:
        self.marks += other.marks
        self.failures += other.failures
        self.saves_copies |= other.saves_copies


class Marker:
    def __init__(self, pointers: Pointers, host: Host, bits: Bits, launches: Happenings, patches: bool) -> None:
        """`launches` has a bit for each kind of access that needs a mark after a kernel.

        With `patches`, a write of one element may leave the rest of its array on the device.
        """
        self._pointers, self._host, self._bits, self._launches, self._patches = pointers, host, bits, launches, patches
        self._compilations = {unit: compilation for compilation, unit in pointers.units.items()}
        self._plans: dict[Instance, Plan] = {}
        self._functions: dict[Summary, Node | None] = {}
        self._direct = {instance: self._own_needs(instance) for instance in host.instances}
        self._at_exit = self._needs_at_exit()
        self._leave_out_last_releases()
        self._totals = self._summed()

    def _summed(self) -> dict[Instance, int]:
        return self._host.totals({instance: union(masks.values()) for instance, masks in self._direct.items()})

    def touched(self, instance: Instance, index: int) -> int:
        graph = self._host.analysis.graph
        touches = instance.touches(index)
        return union(self._bits.touched(graph.targets(touch.node), touch.effect, touch.size_bytes) for touch in touches)

    def _own_needs(self, instance: Instance) -> dict[int, int]:
        ported, before = self._host.ported(instance.summary), self._launches.before[instance]
        running = self._launches.events[instance]
        needs = (
            (index, self.touched(instance, index) & (mask | running.get(index, 0)))
            for index, mask in enumerate(before)
            if index not in ported and (mask or index in running)
        )
        scans = self._bits.scans  # a change of subscripts matters only if a scan may follow
        later = self._launches.after[instance] if scans else before
        return {index: own for index, mask in needs if (own := mask & (~scans | later[index] | running.get(index, 0)))}

    def _needs_at_exit(self) -> int:
        """Returns what the handlers of the program's end need, and notes it wherever that end may begin.

        It is marked there, while the device's runtime still exists. Handlers that launch kernels are marked inside.
        """
        host, bits, totals = self._host, self._bits, self._summed()
        touched = union(totals[handler] for handler in host.analysis.exit_handlers)
        if self._launches.at_exit or not touched:
            return 0
        if not self._passing_marks(self._marked_places(~bits.releases)).at_exit:  # they only free
            return 0
        needed = bits.of(bits.groups(touched & ~bits.scans), Effect.READS) & self._launches.everything
        for instance, masks in self._direct.items():
            for index in (index for index in instance.outside_calls if host.exits(instance, index)):
                masks[index] = masks.get(index, 0) | needed & self._launches.before[instance][index]
        return needed

    def _marked_places(self, mask: int) -> set[Place]:
        needs = ((instance, index, own) for instance, masks in self._direct.items() for index, own in masks.items())
        return {instance.place(index) for instance, index, own in needs if own & mask}

    def _passing_marks(self, places: set[Place]) -> Happenings:
        """Returns which events may launch a kernel or run a mark. A mark runs in each call of its function."""

        def passes(instance: Instance, index: int) -> int:
            event = instance.summary.events[index]
            is_indirect = isinstance(event, Call) and not event.callee and index in instance.callees
            return int(is_indirect or index in self._host.ported(instance.summary) or instance.place(index) in places)

        return Happenings(self._host, passes)

    def _leave_out_last_releases(self) -> None:
        """A block may outlive its array if no kernel and no mark follows, which would copy it back."""
        releases = self._bits.releases
        last = [
            (instance, index) for instance, masks in self._direct.items() for index in masks if masks[index] & releases
        ]
        places = self._marked_places(~releases)
        while last:
            later = self._passing_marks(places).after
            needed = {instance.place(index) for instance, index in last if later[instance][index]}
            last = [(instance, index) for instance, index in last if not later[instance][index]]
            if needed <= places:
                break
            places |= needed
        for instance, index in last:
            self._direct[instance][index] &= ~releases

    def plan(self) -> Plan:
        """Returns the marks of the whole program."""
        analysis, plan = self._host.analysis, Plan()
        unmarked = [] if self._launches.at_exit else analysis.exit_handlers
        roots = {root for root in self._host.roots if root not in unmarked or root in analysis.callbacks}
        for instance in self._host.instances:
            if self._totals[instance] and (instance in roots or self._launches.totals[instance]):
                plan.add(self._inside(instance))
        if self._at_exit and analysis.main:
            main = self.function(analysis.main.summary)
            if main and main.body and main.body.kind == "COMPOUND_STMT":
                plan.marks.append(Mark(Spot(main.body.parts[0], Side.BEFORE, "main"), self._at_exit))
            else:
                plan.failures.append((self._at_exit, _declaration(analysis.main.summary)))
        return plan

    def ahead_of(self, instance: Instance, index: int, mask: int) -> Plan:
        """Returns the marks for one event, in the text of its own function."""
        return self._at(instance, self._finder(instance), index, mask)

    def launch_places(self) -> Iterator[Place]:
        """Yields the places in the user's functions at which a kernel may run."""
        for instance, masks in self._launches.events.items():
            yield from (instance.place(index) for index in masks if instance.summary.is_user)

    def local_variable(self, object: Object) -> Node | None:
        """Returns the declaration of a stack object, if a guard after it runs after every kernel in its life."""
        if object.declaration is None or object.is_per_thread or self._host.has_jumps:
            return None
        graph, found = self._host.analysis.graph, None
        for instance in self._host.instances:
            slot = next((slot for slot in instance.summary.slots if slot.declaration == object.declaration), None)
            if slot is None or (function := self.function(instance.summary)) is None:
                continue
            for index, call in instance.summary.calls:
                is_launching_end = index in self._launches.events[instance] and _DESTRUCTOR.search(call.callee)
                if is_launching_end and object in (
                    own.object for own in graph.targets(instance.base + call.arguments[0])
                ):
                    return None
            found = found or Finder(function, ()).declaration(object.declaration.name, object.declaration.line)
        return found

    def unit(self, summary: Summary) -> Unit | None:
        try:
            return self._pointers.sources.unit(self._compilations[summary.unit])
        except Refusal:
            return None

    def function(self, summary: Summary) -> Node | None:
        """Returns the function's text, if marks can be written into it."""
        if summary not in self._functions:
            unit, line = self.unit(summary) if summary.is_user else None, _declaration(summary).line
            places = (summary.unit.place(event.location) for event in summary.events)
            found = (
                next(filter(None, (statements.function_at(unit, place, line) for place in places)), None)
                if unit
                else None
            )
            usable = found and statements.takes_marks(found) and _declaration(summary) not in self._on_device
            self._functions[summary] = found if usable else None
        return self._functions[summary]

    @cached_property
    def _on_device(self) -> set[Place]:
        """The functions that kernels call."""
        called = (instance for loop in self._host.loop_events for instance in self._host.called_by_loop(loop))
        return {_declaration(instance.summary) for instance in called}

    @cached_property
    def _in_host_loops(self) -> set[Place]:
        """The functions that are called in a loop without kernels, where a mark inside would run again and again."""
        called = []
        for instance in self._host.instances:
            summary = instance.summary
            launching = {summary.events[index].block for index in self._launches.events[instance]}
            for index, callee in self._host.calls(instance):
                if self._totals[callee] and (loop := summary.innermost_loop(summary.events[index].block)):
                    called += [] if loop & launching else [callee]
        return {_declaration(instance.summary) for instance in self._host.reached(called)}

    def _inside(self, instance: Instance) -> Plan:
        """Returns the marks that the function needs if its callers have none for it."""
        if instance in self._plans:
            return self._plans[instance]
        self._plans[instance] = Plan(failures=[(self._totals[instance], _declaration(instance.summary))])  # recursion
        plan, finder, before = Plan(), self._finder(instance), self._launches.before[instance]
        for index, mask in self._direct[instance].items():
            plan.add(self._at(instance, finder, index, mask) if mask else Plan())
        for index, callee in self._host.calls(instance):
            is_repeated = index in instance.outside_calls
            mask = self._totals[callee] & (-1 if is_repeated else before[index])
            if mask and not self._launches.totals[callee]:
                plan.add(self._for_call(instance, finder, index, callee, mask))
        self._plans[instance] = plan
        return plan

    def _for_call(self, caller: Instance, finder: Finder | None, index: int, callee: Instance, mask: int) -> Plan:
        outer = self._at(caller, finder, index, mask)
        # Inside a wrapper around `free`, a mark would give up the groups of all its callers.
        is_better_outside = not mask & ~self._bits.releases or _declaration(callee.summary) in self._in_host_loops
        if is_better_outside and not outer.failures:
            return outer
        inner = self._inside(callee)
        if inner.failures:
            return outer if not outer.failures or not callee.summary.is_user else inner
        return inner if outer.failures or inner.saves_copies else outer

    def _finder(self, instance: Instance) -> Finder | None:
        function = self.function(instance.summary)
        places = [instance.place(index) for index in self._launches.events[instance]]
        if function is None or any(place.file != function.file or not place.line for place in places):
            return None
        return Finder(function, {statements.offset_of(function.unit, place) for place in places})

    def _at(self, instance: Instance, finder: Finder | None, index: int, mask: int) -> Plan:
        """Returns the marks for an event in the text of its own function."""
        place, function = instance.place(index), self.function(instance.summary)
        failed = Plan(failures=[(mask, place)])
        if finder is None or function is None or function.body is None or place.file != function.file or not place.line:
            return failed
        offset, event = statements.offset_of(function.unit, place), instance.summary.events[index]
        if not function.body.start <= offset < function.body.end:
            return failed
        placement = finder.place(offset)
        is_in_loop = placement is not None and placement.spots[0].statement.kind in LOOPS and len(placement.spots) == 1
        if isinstance(event, Call) and _DESTRUCTOR.search(event.callee) and not is_in_loop:
            ended = (own for own in instance.summary.variables if own.value == event.arguments[0] and own.loads == 1)
            if variable := next(ended, None):
                found = finder.declaration(variable.declaration.name, variable.declaration.line)
                return (
                    Plan([Mark(Spot(found.parent, Side.AT_END, found.name), mask)])
                    if found and found.parent
                    else failed
                )
        if placement is None:
            return failed
        if instance.callees.get(index):
            narrow = self._freed_by_callee(placement, mask)
        else:
            narrow = self._narrow(instance, placement, event, offset, mask)
        parts = [(mask & ~self._bits.scans, element) for element in narrow] + [(mask & self._bits.scans, "")]
        marks = [
            Mark(spot, *part) for spot in placement.spots for part in (parts if narrow else [(mask, "")]) if part[0]
        ]
        return Plan(marks, saves_copies=bool(narrow) or placement.is_conditional)

    def _narrow(self, instance: Instance, placement: Placement, event: Event, offset: int, mask: int) -> list[str]:
        """Returns the elements that an event touches, or the pointer that it frees, if they can be named."""
        if placement.code is None or not mask & ~self._bits.scans:
            return []
        if isinstance(event, Access):
            is_possible = (
                event.is_of_number and not event.synchronises and (self._patches or event.effect is Effect.READS)
            )
            is_pure = self._calls_are_pure(instance, placement.code)
            return elements.elements(placement.code, offset, event.size_bytes, is_pure) if is_possible else []
        is_release = not mask & ~self._bits.releases
        return [pointer] if is_release and (pointer := elements.freed_pointer(placement.code)) else []

    def _freed_by_callee(self, placement: Placement, mask: int) -> list[str]:
        is_release = bool(mask) and not mask & ~self._bits.releases
        pointer = elements.freed_by_wrapper(placement.code) if placement.code and is_release else ""
        return [pointer] if pointer else []

    def _calls_are_pure(self, instance: Instance, code: Node) -> bool:
        """Whether the functions that the code calls write only their own variables, and the library's."""
        graph = self._host.analysis.graph
        start, end = (statements.position_of(code.unit, code.file, at) for at in (code.start, code.end))
        places = ((index, instance.place(index)) for index, _ in instance.summary.calls)
        events = [(instance, index) for index, place in places if start <= (place.line, place.column) < end]
        callees = self._host.reached(callee for _, index in events for callee in instance.callees.get(index, ()))
        events += ((callee, index) for callee in callees for index in range(len(callee.summary.events)))
        slots = (callee.base + slot.address for callee in callees if callee.caller for slot in callee.summary.slots)
        own = {LIBRARY, *(target.object for node in slots for target in graph.targets(node))}
        changes = (touch for owner, index in events for touch in owner.touches(index) if touch.effect != Effect.READS)
        return all(target.object in own for touch in changes for target in graph.targets(touch.node))


def _declaration(summary: Summary) -> Place:
    return summary.unit.debug.declaration(summary.function.subprogram)
