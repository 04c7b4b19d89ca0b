"""Runs a nest for one input, and notes what each iteration touches."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from oracle.nests import Loop

READ, WRITE = "read", "write"  # any other action is the operator of an update


@dataclass(frozen=True)
class Event:
    name: str  # of the variable, array or pointer
    subscripts: tuple[int, ...]
    place: tuple  # in memory, whichever name leads there
    action: str
    statement: str  # its label


@dataclass(frozen=True)
class Call:
    """One execution of a loop. An iteration is a list of events and of calls of inner loops."""

    label: str
    variables: dict  # as they are at its start
    iterations: list

    def calls(self):
        """Returns this one and those inside it."""
        return [self, *(step for steps in self.iterations for step in steps if isinstance(step, Call))]

    def work_items(self, depth=1):
        """Returns the events of each iteration, or with a depth of 2 those of each iteration of the inner loop."""
        if depth > 1:
            return [events for inner in self.calls()[1:] for events in inner.work_items()]
        return [list(_flattened(steps)) for steps in self.iterations]


def _flattened(steps):
    for step in steps:
        if isinstance(step, Call):
            yield from (event for events in step.work_items() for event in events)
        else:
            yield step


@cache
def _compiled(expression):
    return compile(expression, "nest", "eval")


@cache
def _parsed(place):
    name, subscripts = re.fullmatch(r"(\w)(?:\[(.*)\])?", place).groups()
    return name, _compiled(f"({subscripts.replace('][', ', ')},)" if subscripts else "()")


def run(nest, given):
    """Returns the call of the outermost loop."""
    variables = {"n": given.n, "m": given.m, "k": given.k, "keys": given.keys}
    pointers = {"p": given.p, "q": given.q}

    def value(expression):
        return eval(_compiled(expression), {}, variables)

    def event(place, action, statement):
        name, code = _parsed(place)
        subscripts = eval(code, {}, variables)
        array, offset = pointers.get(name, (name, 0))
        return Event(name, subscripts, (array, *(at + offset for at in subscripts)), action, statement.label)

    def call(loop):
        first, end = value(loop.first), value(loop.end)
        made = Call(loop.label, dict(variables), [])
        for index in range(first, end, loop.step) if loop.step > 0 else range(end - 1, first - 1, -1):
            variables[loop.counter], steps = index, []
            for part in loop.body:
                if isinstance(part, Loop):
                    steps.append(call(part))
                elif value(part.condition or "1"):
                    steps += (event(read, READ, part) for read in part.reads)
                    steps.append(event(part.target, part.operator or WRITE, part))
            made.iterations.append(steps)
        return made

    return call(nest)


def by_place(work_items):
    """Returns the events in each place, by the number of their work-item."""
    history = defaultdict(lambda: defaultdict(list))
    for number, events in enumerate(work_items):
        for event in events:
            history[event.place][number].append(event)
    return history


def _effective(events):
    """Returns the actions without those that are overwritten unread."""
    actions = []
    for event in events:
        while event.action == WRITE and actions and actions[-1] != READ:
            actions.pop()
        actions.append(event.action)
    return actions


def has_dependence(call):
    """Returns whether two iterations conflict other than in a reduction or in a temporary."""
    for place, by_iteration in by_place(call.work_items()).items():
        histories = list(map(_effective, by_iteration.values()))
        actions = {action for history in histories for action in history}
        is_written_first = all(history[0] == WRITE for history in histories)
        # A scalar's last value is well defined even if an inner loop of no iterations skips the write.
        is_private = is_written_first and (len(histories) == len(call.iterations) or len(place) == 1)
        if len(histories) > 1 and not is_private and (len(actions) > 1 or actions == {WRITE}):
            return True
    return False


def dependent_loops(nest, given):
    """Returns the labels of the loops that have a dependence in some call, and of those that repeat at all."""
    calls = run(nest, given).calls()
    dependent = {call.label for call in calls if has_dependence(call)}
    return dependent, {call.label for call in calls if len(call.iterations) > 1}
