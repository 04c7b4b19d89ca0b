"""Rules for the standard algorithms without a function of the user's, inside a loop. The kernel keeps the call."""

from collections.abc import Callable
from dataclasses import replace

from offlens.kernel.c.places import Pointer
from offlens.kernel.c.walk import memory, operands, operators
from offlens.kernel.c.walk.block_calls import touch_each
from offlens.kernel.c.walk.state import Call
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic.values import Value


def _range(walker: Walker, call: Call) -> tuple[Pointer, Value]:
    """Returns the first two arguments as a start and a count."""
    first, last = call.arguments[:2]
    if not walker.task.abilities.runs_library or first.type.sort != "pointer" or not first.type.element.is_number:
        raise call.refusal()
    start = operands.pointer(walker, first)
    count = operators.arithmetic(walker, "-", operands.pointer(walker, last), start, call.node)
    assert isinstance(count, Value)
    return start, count


def _sum(walker: Walker, call: Call) -> Value:
    """std::inner_product(a, a + n, b, 0.0)
    -> reads in an inner loop of `n` trips, and an unknown value"""
    start, count = _range(walker, call)
    touch_each(walker, start, count, False, call.arguments[0])
    if call.name == "inner_product":
        touch_each(walker, operands.pointer(walker, call.arguments[2]), count, False, call.arguments[2])
    if not call.arguments[-1].type.is_number:
        raise call.refusal()
    operands.value(walker, call.arguments[-1])
    return walker.unknown(call.node)


def _fill(walker: Walker, call: Call) -> Value:
    """std::fill(a, a + n, x)
    -> a write in an inner loop of `n` trips"""
    start, count = _range(walker, call)
    operands.value(walker, call.arguments[2])
    touch_each(walker, start, count, True, call.arguments[0])
    return walker.unknown(call.node)


def _copy(walker: Walker, call: Call) -> Pointer:
    """std::copy(a, a + n, b)
    -> a read and a write in an inner loop of `n` trips"""
    (start, count), to = _range(walker, call), operands.pointer(walker, call.arguments[2])
    touch_each(walker, start, count, False, call.arguments[0])
    touch_each(walker, to, count, True, call.arguments[2])
    return memory.moved(to, "+", count, call.node)


def _extreme(walker: Walker, call: Call) -> Pointer:
    """std::min_element(a, a + n)
    -> reads in an inner loop of `n` trips, and a pointer to somewhere among them"""
    start, count = _range(walker, call)
    touch_each(walker, start, count, False, call.arguments[0])
    return memory.moved(start, "+", replace(walker.unknown(call.node), kind="int"), call.node)


RULES: dict[tuple[str, int], Callable[[Walker, Call], Value | Pointer]] = {
    ("accumulate", 3): _sum,
    ("inner_product", 4): _sum,
    ("fill", 3): _fill,
    ("copy", 3): _copy,
    ("min_element", 2): _extreme,
    ("max_element", 2): _extreme,
}
