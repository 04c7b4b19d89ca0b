"""`memcpy` and `memset` as loops over the elements of their arrays."""

from offlens.kernel.c import libclang
from offlens.kernel.c.lowering import iterators
from offlens.kernel.c.lowering.texts import as_operand, one_line
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type


def assignment(call: Node, index: str) -> str:
    """memcpy(to, from, n * sizeof *to)
    -> to[i] = from[i];"""
    to, source, _ = call.arguments
    if call.name == "memset":
        if libclang.constant(source.cursor) != 0 or not _unit(to).is_number:
            raise call.refusal("`memset` is ported only where it sets numbers to 0. Write it out as a loop.", False)
        return f"{_element(to, index)} = 0;"
    if _unit(to).name != _unit(source).name or not _unit(to).is_plain:
        raise call.refusal("`memcpy` is ported only between arrays of one plain type. Write it out as a loop.", False)
    return f"{_element(to, index)} = {_element(source, index)};"


def count(call: Node) -> str:
    """Returns the number of elements, or refuses a size that need not be a whole number of them."""
    size, unit_bytes = call.arguments[2], _unit(call.arguments[0]).size_bytes
    factors = _factors(size)
    for factor in factors:
        if factor.bare.kind == "CXX_UNARY_EXPR" and libclang.constant(factor.cursor) == unit_bytes and len(factors) > 1:
            return "(long)" + " * ".join(as_operand(other) for other in factors if other is not factor)
    if not _is_multiple(size, unit_bytes):
        reason = f"`{one_line(size)}` need not be a whole number of elements. Write it as a product with `sizeof`."
        raise call.refusal(reason, outline=False)
    return f"(long)({as_operand(size)} / {unit_bytes})"


def _factors(size: Node) -> list[Node]:
    is_product = size.bare.kind == "BINARY_OPERATOR" and size.bare.operator == "*" and not size.starts_in_macro
    return [factor for part in size.bare.parts for factor in _factors(part)] if is_product else [size]


def _is_multiple(size: Node, unit_bytes: int) -> bool:
    for factor in _factors(size):
        constant, variable = libclang.constant(factor.cursor), factor.bare.target
        if isinstance(constant, int) and constant % unit_bytes == 0:
            return True
        is_constant_variable = factor.bare.kind == "DECL_REF_EXPR" and variable and variable.type.is_const
        if (
            variable
            and is_constant_variable
            and variable.initialiser
            and _is_multiple(variable.initialiser, unit_bytes)
        ):
            return True
    return False


def _unit(pointer: Node) -> Type:
    """Returns the type of what the loop assigns. The rows of an array of several dimensions count as one."""
    if pointer.bare.type.sort not in ("pointer", "array"):
        raise pointer.refusal(f"`{one_line(pointer)}` is no array. Write the call out as a loop.", outline=False)
    return pointer.bare.type.element.scalar


def _element(pointer: Node, index: str) -> str:
    first, type = as_operand(pointer.bare), pointer.bare.type.element
    if type.sort != "array":
        return iterators.position(pointer.bare).element(index)
    while type.sort == "array":
        first, type = f"{first}[0]", type.element
    return f"(&{first}[0])[{index}]"
