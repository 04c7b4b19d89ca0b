"""Whether a Kernel's atomics, reductions and private copies make a launch do what the serial loop does."""

from offlens.kernel.kernel import Role
from oracle.brute_force import READ, WRITE, by_place


def race(kernel, work_items, line_of):
    """Returns an event that goes wrong, or None. `line_of` has each statement's line by its label."""
    for by_item in by_place(work_items).values():
        events = [event for own in by_item.values() for event in own]
        if all(event.action == READ for event in events):
            continue
        names = {event.name for event in events}
        if len(names) > 1 or not _is_right(kernel, names.pop(), by_item, len(work_items), line_of):
            return events[-1]
    return None


def _is_right(kernel, name, by_item, count, line_of):
    """Of one place that is written. `by_item` has its events for each of the `count` work-items that has any."""
    events = [event for own in by_item.values() for event in own]
    is_written_first = all(own[0].action == WRITE for own in by_item.values())
    is_written_last = count - 1 in by_item
    variable = next((variable for variable in kernel.variables if variable.name == name), None)
    if variable and variable.role is Role.REDUCTION:
        return all(event.action == variable.operator for event in events)
    if variable:
        return is_written_first and (variable.role is Role.PRIVATE or is_written_last)
    if any(array.is_scratch for array in kernel.arrays if array.name.lower() == name):
        return is_written_first and is_written_last
    atomic = {
        (mention.line, accumulation.operator)
        for accumulation in kernel.accumulations
        for mention in accumulation.mentions
        if accumulation.array.lower() == name
    }
    are_atomic = all((line_of[event.statement], event.action) in atomic for event in events)
    return len(by_item) == 1 or (are_atomic and len({event.action for event in events}) == 1)
