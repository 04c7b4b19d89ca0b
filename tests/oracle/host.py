"""Does for one launch what a port's host code does first: its tests, and its scan for clashes."""

import math
import operator
from collections import defaultdict

from offlens.kernel.c.inspectors import claim_context
from offlens.kernel.symbolic.contexts import Counter

_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: int(left / right),
    "%": lambda left, right: left - right * int(left / right),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
    "?:": lambda condition, then, otherwise: then if condition else otherwise,
    "-x": operator.neg,
    "!x": operator.not_,
    "convert": int,
    "truncate": int,
}
_FUNCTIONS = {"offlens_min": min, "offlens_max": max, "offlens_floor_div": operator.floordiv}


def evaluated(value, variables):
    if value.operator == "number":
        return value.constant
    if value.operator in ("name", "index"):
        return variables[value.text]
    if value.operator == "load":
        return variables["keys"][evaluated(value.place.subscripts[0], variables)]
    function = _FUNCTIONS[value.text.partition("(")[0]] if value.operator == "call" else _OPERATIONS[value.operator]
    return function(*(evaluated(operand, variables) for operand in value.operands))


def _visits(context, variables):
    """Yields the variables at each point at which the loops and conditions are passed."""
    if not context:
        yield variables
    elif isinstance(counter := context[0], Counter):
        index = evaluated(counter.first, variables)
        while evaluated(counter.condition, inside := variables | {counter.index.text: index}):
            yield from _visits(context[1:], inside)
            index += counter.step
    elif evaluated(context[0], variables):
        yield from _visits(context[1:], variables)


def passes_tests(kernel, variables):
    return all(evaluated(condition, variables) for condition in kernel.requires)


def scan_finds_clash(kernel, variables):
    counters = tuple(dimension.counter for dimension in kernel.trace.dimensions)
    visitors, written = defaultdict(set), set()
    for access in kernel.claimed:
        for inside in _visits(claim_context(access, counters), variables):
            element = access.element.array, *(evaluated(step, inside) for step in access.element.subscripts)
            visitors[element].add(tuple(inside[counter.index.text] for counter in counters))
            if access.writes:
                written.add(element)
    return any(len(visitors[element]) > 1 for element in written)


def holds_in_fortran(test, variables):
    """Evaluates the text of a test. Its divisions are exact, or of numbers that are not negative."""
    for fortran, python in ((".and.", "and"), (".or.", "or"), (".not.", "not"), ("/=", "!="), (" / ", " // ")):
        test = test.replace(fortran, python)
    functions = {"mod": _OPERATIONS["%"], "keys": variables["keys"].__getitem__, "floor": math.floor, "dble": float}
    return eval(test, variables | functions)
