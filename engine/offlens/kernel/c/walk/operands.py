"""An expression, followed and put in the form that a rule needs: a number, a condition, a pointer or a location."""

from offlens.kernel.c.places import Cell, Element, Location, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.walk import memory
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import TRUE, ZERO, Value


def rvalue(walker: Walker, node: Node) -> Value | Pointer:
    return memory.load(walker, walker.evaluate(node), node)


def value(walker: Walker, node: Node) -> Value:
    """Returns the number. For a pointer, it returns whether that is not null."""
    found = rvalue(walker, node)
    if isinstance(found, Pointer):
        return is_not_null(walker, found, node)
    is_flag = node.type.kind == "BOOL" and found.operator == "name"  # `!= 0` would be split into two ranges
    return values.binary(">", found, ZERO) if is_flag else found


def condition(walker: Walker, node: Node) -> Value:
    return values.truth(value(walker, node))


def pointer(walker: Walker, node: Node) -> Pointer:
    found = rvalue(walker, node)
    if isinstance(found, Value) and found != ZERO:
        raise node.refusal("It is not known where this pointer leads. Index a named array instead.")
    return found if isinstance(found, Pointer) else Pointer()


def location(walker: Walker, node: Node) -> Location:
    """Returns the place of an lvalue, or a temporary that holds any other value."""
    found = walker.evaluate(node)
    return found if isinstance(found, Location) else memory.temporary(walker, node, found)


def is_not_null(walker: Walker, address: Pointer, node: Node) -> Value:
    """Returns the condition under which the pointer leads somewhere."""
    tests = []
    for target in address.targets:
        place, test = target.place, TRUE
        if isinstance(place, Cell) and place.outer and place.name == "*":
            raise node.refusal(f"`{place.lineage[-2].label}` may be null. Test it before the loop.")
        if isinstance(place, Element) and place.array.table:
            test = values.truth(walker.unknown(node, "null"))
        elif isinstance(place, Element) and place.array.outer and place.array.is_pointer:
            test = values.truth(memory.named(walker, place.array.operand, place.array, "other"))
        tests.append(values.both(target.condition, test))
    return values.either(*tests)
