"""The code that still runs on the host once some loops are ported, and what may happen before and after each part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from offlens.ir.pointers import outside
from offlens.ir.pointers.analysis import Analysis, Instance
from offlens.ir.pointers.outside import Behaviour
from offlens.ir.pointers.summaries import Summary

Facts = Callable[[Instance, int], int]  # a set of bits for each event


class Stretch(NamedTuple):
    """The text of a ported loop. Its ends are lines and columns."""

    file: str
    start: tuple[int, int]
    end: tuple[int, int]


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)


class Host:
    def __init__(self, analysis: Analysis, loops: Sequence[Stretch]) -> None:
        self.analysis = analysis
        self._loops: dict[str, list[tuple[int, Stretch]]] = defaultdict(list)
        for number, loop in enumerate(loops):
            self._loops[loop.file].append((number, loop))
        self._ported: dict[Summary, dict[int, int]] = {}
        self.roots = [*filter(None, [analysis.main]), *analysis.constructors, *analysis.exit_handlers]
        self.roots += analysis.callbacks
        # Unknown code may run a callback in another thread, or at any time.
        self.is_concurrent = bool(analysis.callbacks)
        self.has_jumps = any(map(outside.jumps, analysis.outside_symbols))
        self.instances = self.reached(self.roots)
        self.callers: dict[Instance, list[tuple[Instance, int]]] = defaultdict(list)
        for instance in self.instances:
            for index, callee in self.calls(instance):
                self.callers[callee].append((instance, index))

    def ported(self, summary: Summary) -> dict[int, int]:
        """Returns the events of a function that lie in ported loops, each with the number of its loop."""
        if summary not in self._ported:
            places = (summary.unit.place(event.location) for event in summary.events if summary.is_user)
            self._ported[summary] = {
                index: number
                for index, place in enumerate(places)
                for number, loop in self._loops.get(place.file, ())
                if loop.start <= (place.line, place.column) < loop.end
            }
        return self._ported[summary]

    def calls_unknown(self, instance: Instance, index: int) -> bool:
        names = instance.outside_calls.get(index, ())
        return any(not name or outside.behaviour(name) is Behaviour.UNKNOWN for name in names)

    def may_wait(self, instance: Instance, index: int) -> bool:
        """Whether another thread, or a callback, may get on during the event."""
        behaviours = map(outside.behaviour, instance.outside_calls.get(index, ()))
        is_locking = instance.summary.events[index].synchronises or Behaviour.SYNCHRONISES in behaviours
        return self.is_concurrent and (is_locking or self.calls_unknown(instance, index))

    def exits(self, instance: Instance, index: int) -> bool:
        """Whether the event may run the handlers of the program's end."""
        return "@exit" in instance.outside_calls.get(index, ()) or self.calls_unknown(instance, index)

    def calls(self, instance: Instance) -> Iterator[tuple[int, Instance]]:
        """Yields the functions of the program that an instance calls outside ported loops, each with its event."""
        ported = self.ported(instance.summary)
        for index, callees in instance.callees.items():
            if index not in ported:
                yield from ((index, callee) for callee in callees)

    def reached(self, starts: Iterable[Instance]) -> list[Instance]:
        """Returns these and all that they call on the host. Callers mostly come first."""
        found = list(dict.fromkeys(starts))
        seen = set(found)
        for instance in found:
            for _, callee in self.calls(instance):
                if callee not in seen:
                    seen.add(callee)
                    found.append(callee)
        return found

    @cached_property
    def loop_events(self) -> dict[int, list[tuple[Instance, int]]]:
        """The events of each ported loop that the program can reach."""
        found = defaultdict(list)
        for instance in self.instances:
            for index, number in self.ported(instance.summary).items():
                found[number].append((instance, index))
        return found

    def called_by_loop(self, number: int) -> list[Instance]:
        events = self.loop_events.get(number, ())
        return self.reached(callee for instance, index in events for callee in instance.callees.get(index, ()))

    def totals(self, own: dict[Instance, int]) -> dict[Instance, int]:
        """Returns each instance's bits together with those of all that it calls."""
        found, waiting = defaultdict(int, own), [instance for instance, mask in own.items() if mask]
        while waiting:
            callee = waiting.pop()
            for caller, _ in self.callers.get(callee, ()):
                if found[callee] & ~found[caller]:
                    found[caller] |= found[callee]
                    waiting.append(caller)
        return found


class Happenings:
    """Things that some events do, as bits: which of them each event may do, and which may come before or after it."""

    def __init__(self, host: Host, direct: Facts) -> None:
        self._host, analysis = host, host.analysis
        own = {
            instance: {
                index: mask for index in range(len(instance.summary.events)) if (mask := direct(instance, index))
            }
            for instance in host.instances
        }
        self.everything = union(mask for masks in own.values() for mask in masks.values())
        self.totals = host.totals({instance: union(masks.values()) for instance, masks in own.items()})
        self.at_exit = union(self.totals[handler] for handler in analysis.exit_handlers)
        for instance, masks in own.items():
            for index in self._unordered(instance):
                masks[index] = self.everything
            for index in instance.outside_calls if self.at_exit else ():
                if host.exits(instance, index):
                    masks[index] = masks.get(index, 0) | self.at_exit
        self.totals = host.totals({instance: union(masks.values()) for instance, masks in own.items()})
        for instance, masks in own.items():
            for index, callee in host.calls(instance):
                if self.totals[callee]:
                    masks[index] = masks.get(index, 0) | self.totals[callee]
        self.events = own  # with what their callees do. Those that do nothing are left out
        self._is_unordered = host.is_concurrent or host.has_jumps

    def _unordered(self, instance: Instance) -> Iterator[int]:
        """Yields the events during which another thread, a callback or a jump may have done anything."""
        host, ported = self._host, self._host.ported(instance.summary)
        for index in range(len(instance.summary.events)) if host.is_concurrent or host.has_jumps else ():
            jumps = any(map(outside.jumps, instance.outside_calls.get(index, ())))
            if index not in ported and (jumps or host.may_wait(instance, index)):
                yield index

    @cached_property
    def before(self) -> dict[Instance, list[int]]:
        """For each event, what may have been done when it starts."""
        analysis = self._host.analysis
        starts = dict.fromkeys(self._host.roots, self.everything)
        constructed = union(self.totals[constructor] for constructor in analysis.constructors)
        for first in filter(None, (analysis.main, *analysis.constructors)):
            starts[first] = self.everything if first in analysis.callbacks else constructed
        return self._spread(starts, is_forward=True)

    @cached_property
    def after(self) -> dict[Instance, list[int]]:
        """For each event, what may still be done once it has ended."""
        starts, main = dict.fromkeys(self._host.roots, self.everything), self._host.analysis.main
        if main:
            starts[main] = self.everything if self._is_unordered else self.at_exit
        return self._spread(starts, is_forward=False)

    def _spread(self, starts: dict[Instance, int], is_forward: bool) -> dict[Instance, list[int]]:
        within = {instance: self._within(instance, is_forward) for instance in self._host.instances}
        around, waiting = defaultdict(int, starts), list(reversed(self._host.instances))
        while waiting:
            caller = waiting.pop()
            for index, callee in self._host.calls(caller):
                is_called_back = index in caller.outside_calls  # and so perhaps several times
                mask = around[caller] | within[caller][index] | (self.totals[callee] if is_called_back else 0)
                if mask & ~around[callee]:
                    around[callee] |= mask
                    waiting.append(callee)
        return {instance: [mask | around[instance] for mask in masks] for instance, masks in within.items()}

    def _within(self, instance: Instance, is_forward: bool) -> list[int]:
        """Returns, for each event, what the same call of its function may do before it, or else after it."""
        summary, masks = instance.summary, self.events[instance]
        found = [0] * len(summary.events)
        if not masks:
            return found
        neighbours: dict[int, list[int]] = defaultdict(list)
        for block, successors in enumerate(summary.successors):
            for successor in successors:
                neighbours[block if is_forward else successor].append(successor if is_forward else block)
        entering, leaving = defaultdict[int, int](int), defaultdict[int, int](int)
        for index, mask in masks.items():
            leaving[summary.events[index].block] |= mask
        waiting = list(leaving)
        while waiting:
            block = waiting.pop()
            for neighbour in neighbours[block]:
                if leaving[block] & ~entering[neighbour]:
                    entering[neighbour] |= leaving[block]
                    leaving[neighbour] |= leaving[block]
                    waiting.append(neighbour)
        for index in range(len(found)) if is_forward else reversed(range(len(found))):
            block = summary.events[index].block
            found[index] = entering[block]
            entering[block] |= masks.get(index, 0)
        return found
