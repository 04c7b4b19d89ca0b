"""Rules for the members of `std::vector`, `std::array` and `std::span`, and for the operators of their iterators."""

from collections.abc import Callable
from dataclasses import dataclass

from offlens.kernel.c.places import Location, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import memory, operands, operators
from offlens.kernel.c.walk.state import Call, Result
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ONE, ZERO, Value

FREE_FUNCTIONS = ("size", "ssize", "empty", "begin", "end", "data")  # `std::size(v)` means `v.size()`


@dataclass(frozen=True)
class Container:
    location: Location
    type: Type
    first: Pointer  # to its first element


def member(walker: Walker, call: Call, type: Type) -> Result:
    """Returns what the rule for this member gives. A member without a rule is refused."""
    location = call.owner or operands.location(walker, call.arguments[0])
    if call.name not in MEMBERS:
        raise call.refusal()
    first = memory.first_element(walker, location, type, call.node)
    if call.name != "operator[]" and not walker.in_head:  # a bare pointer has no other member
        walker.trace.viewed.update(memory.cells_of(location))
    return MEMBERS[call.name](walker, call, Container(location, type, first))


def _object_of(call: Call) -> Node:
    """Returns the expression that a member function or a member operator is called on."""
    first = call.node.parts[0]
    is_named = first.kind == "MEMBER_REF_EXPR" and first.target is call.function
    return first.operands[0] if is_named else first


def smart_pointer_member(walker: Walker, call: Call) -> Result:
    """owner.get(), or owner[i]
    -> the same as for the pointer that it holds"""
    if call.owner is None or call.name not in ("get", "operator*", "operator->", "operator[]"):
        raise call.refusal()
    if call.name != "get":
        return iterator_operator(walker, call)
    if not walker.in_head:
        walker.trace.viewed.update(memory.cells_of(call.owner))
    return memory.load(walker, call.owner, _object_of(call))


def iterator_operator(walker: Walker, call: Call) -> Result:
    """*it, ++it or it != end
    -> the same as for a pointer"""
    node, operator = call.node, call.name.removeprefix("operator")
    given = [memory.load(walker, call.owner, _object_of(call))] if call.owner else []
    given += [operands.rvalue(walker, argument) for argument in call.arguments]
    iterator = given[0]
    if isinstance(iterator, Pointer) and operator in ("*", "->", "[]"):
        offset = given[1] if operator == "[]" and isinstance(given[1], Value) else ZERO
        element = memory.element_at(iterator, offset, node)
        return Pointer(element.targets) if operator == "->" else element
    if call.owner and operator in ("++", "--", "+=", "-="):
        is_step = operator in ("++", "--")
        after = operators.arithmetic(walker, operator[0], iterator, ONE if is_step else given[1], node)
        memory.store(walker, call.owner, after, node)
        return iterator if is_step and call.arguments else after  # `it++` has a dummy argument
    if len(given) != 2 or operator not in values.BINDING:
        raise call.refusal()
    return operators.arithmetic(walker, operator, iterator, given[1], node)


def _subscript(walker: Walker, call: Call, container: Container) -> Location:
    """v[i]
    -> the location of that element"""
    return memory.element_at(container.first, operands.value(walker, call.arguments[0]), call.node)


def _size(walker: Walker, call: Call, container: Container) -> Value:
    """v.size()
    -> a length that the host can ask for"""
    return memory.length(walker, container.location, container.type, call.node)


def _empty(walker: Walker, call: Call, container: Container) -> Value:
    """v.empty()
    -> `v.size() == 0`"""
    return values.binary("==", _size(walker, call, container), ZERO)


def _begin(walker: Walker, call: Call, container: Container) -> Pointer:
    """v.begin()
    -> `&v[0]`"""
    return container.first


def _end(walker: Walker, call: Call, container: Container) -> Pointer:
    """v.end()
    -> `&v[v.size()]`"""
    return memory.moved(container.first, "+", _size(walker, call, container), call.node)


def _front(walker: Walker, call: Call, container: Container) -> Location:
    """v.front()
    -> `v[0]`"""
    return Location(container.first.targets)


def _back(walker: Walker, call: Call, container: Container) -> Location:
    """v.back()
    -> `v[v.size() - 1]`"""
    return memory.element_at(container.first, values.binary("-", _size(walker, call, container), ONE), call.node)


# In a kernel, `View` of rewrite/support/views.h stands in for the container, so it needs each of these too.
MEMBERS: dict[str, Callable[[Walker, Call, Container], Result]] = {
    "operator[]": _subscript,
    "size": _size,
    "ssize": _size,
    "empty": _empty,
    "data": _begin,
    "begin": _begin,
    "cbegin": _begin,
    "end": _end,
    "cend": _end,
    "front": _front,
    "back": _back,
}
