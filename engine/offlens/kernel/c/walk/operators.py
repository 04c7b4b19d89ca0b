"""Rules for the built-in operators."""

from collections.abc import Callable

from offlens.kernel.c.places import Element, Location, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.walk import memory, operands
from offlens.kernel.c.walk.state import LONGEST_HELD_TEXT, LONGEST_TEXT, Result, chosen
from offlens.kernel.c.walk.walker import Walker, kind_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import FALSE, ONE, OPPOSITE, ZERO, Value

_LONGEST_COARSE_TEXT = 40


def subscript(walker: Walker, node: Node) -> Location:
    """a[i]
    -> the location of that element, which is not yet read"""
    base, offset = sorted(node.parts, key=lambda part: part.type.is_number)
    return memory.element_at(operands.pointer(walker, base), operands.value(walker, offset), node)


def unary(walker: Walker, node: Node) -> Result:
    """-x, or ~x
    -> the same operator on the value of `x`, unless `_UNARY` has a rule for it"""
    if node.operator in _UNARY:
        return _UNARY[node.operator](walker, node)
    value = operands.value(walker, node.parts[0])
    return values.prefix(node.operator, value, value.kind)


def binary(walker: Walker, node: Node) -> Result:
    """x + y, or x < y
    -> the same operator on their values, unless `_BINARY` has a rule for it"""
    if node.operator in _BINARY:
        return _BINARY[node.operator](walker, node)
    left, right = (operands.rvalue(walker, part) for part in node.parts)
    return arithmetic(walker, node.operator, left, right, node)


def compound_assignment(walker: Walker, node: Node) -> Result:
    """x += y
    -> a read and a write of `x`. Its value is unknown from here on if it may be rounded or may wrap"""
    left, right = node.parts
    operand, location = operands.value(walker, right), operands.location(walker, left)
    value = arithmetic(walker, node.operator[:-1], memory.load(walker, location, left), operand, node)
    if isinstance(value, Value) and (operand.kind == "float" or left.type.size_bytes < 4):
        value = walker.unknown(node)
    memory.store(walker, location, value, left)
    return value


def conditional(walker: Walker, node: Node) -> Result:
    """test ? a[i] : b[i]
    -> either location, each under its condition"""
    condition, then, otherwise = node.parts
    test = operands.condition(walker, condition)
    first, second = walker.branch(node, test, lambda: walker.evaluate(then), lambda: walker.evaluate(otherwise))
    is_extreme = walker.update is not None and walker.update.operator in ("min", "max") and node.type.is_number
    if type(first) is not type(second) or is_extreme:  # each side is then read under its own name
        first, second = walker.branch(
            node,
            test,
            lambda: memory.load(walker, first, then),
            lambda: memory.load(walker, second, otherwise),
            "loaded",
        )
    return chosen(test, first, second, walker.unknown(node))


def arithmetic(
    walker: Walker, operator: str, left: Value | Pointer, right: Value | Pointer, node: Node
) -> Value | Pointer:
    """Returns `left operator right`, for numbers and pointers."""
    if isinstance(left, Value) and isinstance(right, Value):
        if operator not in values.BINDING:
            raise node.refusal(f"offlens cannot follow `{operator}` into a kernel.")
        if operator == "/" and (quotient := _exact_quotient(walker, left, right, node)):
            return quotient
        if operator in ("<<", ">>") and right.operator in ("+", "-"):
            right = walker.algebra.tidy(right, wide=False)
        value = values.binary(operator, left, right, kind_of(node.type))
        rounds = value.kind == "float" and value.varies  # a device may round otherwise than the host
        return walker.unknown(node) if rounds or len(value.text) > LONGEST_TEXT else value
    if operator in ("+", "-") and isinstance(left, Pointer) and isinstance(right, Value):
        return memory.moved(left, operator, right, node)
    if operator in ("+", "-") and isinstance(left, Value) and isinstance(right, Pointer):
        return memory.moved(right, operator, left, node)
    pointers = [operand for operand in (left, right) if isinstance(operand, Pointer) and operand.targets]
    if len(pointers) == 2:
        return _between_pointers(walker, operator, pointers, node)
    is_not_null = operands.is_not_null(walker, pointers[0], node) if pointers else FALSE
    return is_not_null if operator == "!=" else values.negation(is_not_null)


def _exact_quotient(walker: Walker, left: Value, right: Value, node: Node) -> Value | None:
    """Returns the `n` of `8 * n / 8`, for sizes in bytes, which do not wrap."""
    is_size = node.type.sort == "unsigned" and node.type.size_bytes == 8 and not left.varies
    if not is_size or right.operator != "number" or not right.constant:
        return None
    quotient = walker.algebra.polynomial(left).divided_exactly(right.constant)
    return None if quotient is None else walker.algebra.value(quotient, wide=True)


def _between_pointers(walker: Walker, operator: str, pointers: list[Pointer], node: Node) -> Value:
    """Returns the difference of two pointers, or how they compare."""
    one, other = (pointer.targets[0].place if len(pointer.targets) == 1 else None for pointer in pointers)
    if isinstance(one, Element) and isinstance(other, Element):
        if one.at(ZERO) == other.at(ZERO):
            return values.binary(operator, one.subscripts[-1], other.subscripts[-1])
        if operator in OPPOSITE and one.array == other.array:
            return walker.unknown(node)
        are_given = all(end.array.is_pointer and end.array.text and len(end.steps) == 1 for end in (one, other))
        if operator == "-" and are_given and walker.in_head:  # as `last - first`, which the host works out
            distance = memory.named(walker, f"({one.array.operand} - {other.array.operand})", one.array, "int")
            return values.binary("-", values.binary("+", distance, one.subscripts[0]), other.subscripts[0])
    raise node.refusal("Pointers into different arrays are compared, and lie elsewhere on the device.")


def _dereference(walker: Walker, node: Node) -> Location:
    """*cursor
    -> the location that the pointer leads to"""
    return Location(operands.pointer(walker, node.parts[0]).targets)


def _address(walker: Walker, node: Node) -> Pointer:
    """&a[i]
    -> a pointer to that element"""
    operand = node.parts[0]
    location = operands.location(walker, operand)
    memory.note_mutable(walker, location, operand.type)
    if operand.type.sort == "array" and memory.cells_of(location):
        raise node.refusal("The address of a whole array is taken. Use that of its first element.")
    return Pointer(location.targets)


def _step(walker: Walker, node: Node) -> Result:
    """k++, or --k
    -> a read and a write of `k`"""
    operand, is_postfix = node.parts[0], node.operator.startswith("x")
    location = operands.location(walker, operand)
    before = memory.load(walker, location, operand)
    after = arithmetic(walker, node.operator[-1], before, ONE, node)
    memory.store(walker, location, after, operand)
    return before if is_postfix else after


def _unchanged(walker: Walker, node: Node) -> Result:
    """+x
    -> `x`"""
    return walker.evaluate(node.parts[0])


def _not(walker: Walker, node: Node) -> Value:
    """!(i < n)
    -> `i >= n`"""
    return values.negation(operands.condition(walker, node.parts[0]))


def _assignment(walker: Walker, node: Node) -> Result:
    """x = y
    -> a read of `y`, and then a write of `x`"""
    left, right = node.parts
    value = operands.rvalue(walker, right)
    longest = _LONGEST_COARSE_TEXT if walker.known.is_coarse else LONGEST_HELD_TEXT
    if isinstance(value, Value) and len(value.text) > longest:
        value = walker.unknown(node, "coarse")
    memory.store(walker, operands.location(walker, left), value, left)
    return value


def _comma(walker: Walker, node: Node) -> Result:
    """++i, ++j
    -> both in order, with the result of the second"""
    walker.evaluate(node.parts[0])
    return walker.evaluate(node.parts[1])


def _short_circuit(walker: Walker, node: Node) -> Value:
    """i < n && a[i] > 0
    -> `a[i]` is read only where `i < n`"""
    left, right = node.parts
    first = operands.condition(walker, left)
    goes_on = first if node.operator == "&&" else values.negation(first)
    second, _ = walker.branch(node, goes_on, lambda: operands.condition(walker, right), lambda: ZERO)
    return values.both(first, second) if node.operator == "&&" else values.either(first, second)


_UNARY: dict[str, Callable[[Walker, Node], Result]] = {
    "*": _dereference,
    "&": _address,
    "++": _step,
    "--": _step,
    "x++": _step,
    "x--": _step,
    "+": _unchanged,
    "__extension__": _unchanged,
    "!": _not,
}
_BINARY: dict[str, Callable[[Walker, Node], Result]] = {
    "=": _assignment,
    ",": _comma,
    "&&": _short_circuit,
    "||": _short_circuit,
}
