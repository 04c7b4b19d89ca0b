"""An iterator or a pointer as an array and an offset: `v.begin() + 1` leads to `v[1]`."""

from dataclasses import dataclass

from offlens.kernel.c.lowering.texts import as_operand, one_line
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import has_effect

_BEGINS, _ENDS = ("begin", "cbegin", "data"), ("end", "cend")


@dataclass(frozen=True)
class Position:
    array: str  # that can take a subscript
    offset: str = ""  # terms, each with its sign, such as ` + n - 1`

    def element(self, index: str) -> str:
        return f"{self.array}[{index}{self.offset}]"

    def distance_to(self, end: "Position") -> str | None:
        """Returns the number of elements between two positions in one array."""
        if end.array != self.array or not end.offset:
            return None
        if end.offset.startswith(f"{self.offset} "):
            return _as_sum(end.offset.removeprefix(self.offset))
        return f"{_as_sum(end.offset)} - ({_as_sum(self.offset)})"


def _as_sum(terms: str) -> str:
    return terms.removeprefix(" + ").strip()


def position(iterator: Node) -> Position:
    node = _without_copies(iterator)
    is_array = node.type.sort == "array"
    if (node.type.sort != "pointer" and not is_array) or any(map(has_effect, node.walk())):
        raise iterator.refusal(
            f"`{one_line(iterator)[:40]}` is no pointer, and no iterator of a vector or an array. Only those can be "
            "indexed in a kernel."
        )
    if node.kind == "CALL_EXPR" and node.target and node.target.is_system and node.name in (*_BEGINS, *_ENDS):
        container = _container(node)
        if container and node.name in _BEGINS:
            return Position(container)
        if container:
            is_bare_array = node.operands[-1].bare.type.sort == "array"
            size = (
                f"(long)(sizeof {container} / sizeof {container}[0])" if is_bare_array else f"(long){container}.size()"
            )
            return Position(container, f" + {size}")
    sign = node.operator.removeprefix("operator")
    if node.kind in ("BINARY_OPERATOR", "CALL_EXPR") and sign in ("+", "-"):
        left, right = node.arguments[0], node.arguments[-1]
        if right.type.is_integer:
            start = position(left)
            step = one_line(right) if right.bare.operator == "*" else as_operand(right)
            return Position(start.array, f"{start.offset} {sign} {step}")
    return Position(as_operand(node))


def count(first: Node, last: Node) -> str:
    return position(first).distance_to(position(last)) or f"{as_operand(last)} - {as_operand(first)}"


def _without_copies(node: Node) -> Node:
    node = node.bare
    is_copy = node.kind == "CALL_EXPR" and len(node.operands) == 1 and node.operands[0].type.is_iterator
    is_made = node.target is None or node.target.kind == "CONSTRUCTOR"
    return _without_copies(node.operands[0]) if is_copy and is_made else node


def _container(call: Node) -> str | None:
    """Returns the `v` of `v.begin()` or of `std::begin(v)`."""
    callee = call.operands[0]
    if callee.kind != "MEMBER_REF_EXPR":
        return as_operand(call.operands[-1]) if len(call.operands) == 2 else None
    if not callee.operands:
        return None
    owner = callee.operands[0]
    return f"(*{as_operand(owner)})" if owner.type.sort == "pointer" else as_operand(owner)
