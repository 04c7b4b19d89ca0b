"""Rules for `memcpy` and `memset` inside a loop. The kernel keeps the call."""

from dataclasses import replace

from offlens.kernel.c.places import Cell, Element, Location, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.walk import memory, operands
from offlens.kernel.c.walk.state import Call
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import ZERO, Value


def copy(walker: Walker, call: Call) -> Pointer:
    """memcpy(&b[i * n], &a[i * n], n * sizeof(double))
    -> a read and a write in an inner loop of `n` trips"""
    to, source, size = call.arguments
    size_bytes = operands.value(walker, size)
    _go_through(walker, call, source.bare, size_bytes, writes=False)
    return _go_through(walker, call, to.bare, size_bytes, writes=True)


def fill(walker: Walker, call: Call) -> Pointer:
    """memset(&b[i * n], 0, n * sizeof(double))
    -> a write in an inner loop of `n` trips"""
    to, byte, size = call.arguments
    operands.value(walker, byte)
    return _go_through(walker, call, to.bare, operands.value(walker, size), writes=True)


def _go_through(walker: Walker, call: Call, argument: Node, size_bytes: Value, writes: bool) -> Pointer:
    element = argument.type.element if argument.type.sort in ("pointer", "array") else None
    pointer, size = operands.pointer(walker, argument), walker.algebra.polynomial(size_bytes)
    if all(_is_own_array(target.place) for target in pointer.targets):
        return pointer
    is_plain = element and element.is_plain and element.sort != "array"
    if not element or not is_plain or (elements := size.divided_exactly(element.size_bytes)) is None:
        reason = f"`{call.name}` must be given an array of plain elements, and a size that is a product with `sizeof`."
        raise call.node.refusal(reason)
    touch_each(walker, pointer, walker.algebra.value(elements), writes, argument)
    return pointer


def touch_each(walker: Walker, first: Pointer, count: Value, writes: bool, node: Node) -> None:
    """Records the accesses of an inner loop over so many elements."""
    before, location = walker.state, Location(first.targets)
    if count != values.ONE:
        index = values.index(f"element_{walker.label(node)}", "int")
        counter = Counter(index, "long", ZERO, 1, values.binary("<", index, count), (*walker.path, node.key), count)
        walker.state, location = (
            replace(before, context=(*before.context, counter)),
            memory.element_at(first, index, node),
        )
    memory.touch(walker, location, writes, node)
    walker.state = replace(walker.state, context=before.context)


def _is_own_array(place: Cell | Element) -> bool:
    """Whether it lies in an array of the work-item's own, of whose elements nothing is known anyway."""
    return not isinstance(place, Cell) and not place.array.outer
