"""Rules for casts, written or implicit."""

from offlens.kernel.c import libclang
from offlens.kernel.c.places import Element, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import memory, operands
from offlens.kernel.c.walk.state import Result
from offlens.kernel.c.walk.walker import Walker, kind_of
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import ZERO, Value


def implicit(walker: Walker, node: Node) -> Result:
    """(i + 1), or a conversion that the compiler adds
    -> as a cast. libclang shows default arguments and designators in the same way"""
    parts = node.operands
    if len(parts) == 1:
        return cast(walker, node)
    constant = None if parts else libclang.constant(node.cursor)
    if isinstance(constant, int):
        return values.number(constant)
    for part in parts:
        operands.value(walker, part)
    return walker.unknown(node)


def cast(walker: Walker, node: Node) -> Result:
    """(long)i
    -> `i`, marked with its new type where that may change the number"""
    inner, target = node.operands[-1], node.type
    found, source = walker.evaluate(inner), inner.type
    if target.sort == "void":
        return memory.load(walker, found, inner) if source.is_number else found
    if source.name == target.name or source.sort == target.sort == "array":  # a parameter keeps its array type
        return found
    if (source.sort in ("record", "container") or source.is_smart_pointer) and not target.is_number:
        return found
    loaded = memory.load(walker, found, inner)
    if target.sort in ("pointer", "array"):
        return _as_pointer(loaded, source, node)
    if isinstance(loaded, Pointer):
        if target.kind != "BOOL":
            raise node.refusal("An address is used as a number, and would be another on the device.")
        return operands.is_not_null(walker, loaded, node)
    return _as_number(loaded, source, target, is_written=node.kind != "UNEXPOSED_EXPR")


def _as_pointer(found: Value | Pointer, source: Type, node: Node) -> Pointer:
    if found in (ZERO, Pointer()):
        return Pointer()
    if isinstance(found, Value) or source.sort not in ("pointer", "array"):
        raise node.refusal("A number is used as an address, which would be the host's.")
    before, after = source.element, node.type.element
    is_same = before.scalar.name == after.scalar.name and before.sort == after.sort
    if is_same or (before.sort == after.sort == "record" and not before.is_plain):
        return found
    places = [target.place for target in found.targets]
    is_in_array = all(isinstance(place, Element) and isinstance(place.steps[-1], Value) for place in places)
    if not is_in_array or not _consists_of(before, after):
        raise node.refusal(f"A pointer to `{before.name}` is cast to `{after.name}`. Cast it before the loop.")
    return memory.in_parts(found, before.size_bytes // after.size_bytes)


def _consists_of(whole: Type, part: Type) -> bool:
    """Whether it is nothing but numbers of one type, as a complex number or a row of a matrix is."""
    if whole.is_number or not part.is_number or not whole.is_plain or whole.size_bytes < part.size_bytes:
        return whole.is_number and whole.name == part.name
    if whole.is_fixed_array or whole.library_name == "complex":
        return _consists_of(whole.element, part)
    members = [member for _, member in whole.fields]
    is_packed = sum(member.size_bytes for member in members) == whole.size_bytes
    return is_packed and all(_consists_of(member, part) for member in members)


def _as_number(value: Value, source: Type, target: Type, is_written: bool) -> Value:
    if target.kind == "BOOL":
        return values.truth(value)
    kind = kind_of(target)
    fits_any_integer = value.operator == "number" and 0 <= (value.constant or 0) < 128
    if not target.is_number or (fits_any_integer and kind != "float"):
        return value
    if (source.sort, source.size_bytes) == (target.sort, target.size_bytes):
        return value
    drops_sign = is_written and kind == "unsigned" and source.sort != "unsigned"
    narrows = (target.size_bytes < 4 or drops_sign) and target.size_bytes <= source.size_bytes
    keeps_number = source.is_integer and target.is_integer and not narrows
    if keeps_number and source.size_bytes < 4 and kind == "int":
        return value
    return values.cast("int" if target.kind == "ENUM" else target.name, value, kind, keeps_number)
