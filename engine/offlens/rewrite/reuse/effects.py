"""What host code may do to arrays that stay on the device. It goes by types: any `double` may be one of theirs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from offlens.kernel.c import libclang
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import has_effect

_ELEMENTS = ("operator[]", "at", "front", "back", "operator*", "operator->")
_SHAPE = ("size", "ssize", "empty", "data", "begin", "end", "cbegin", "cend", "capacity")
_UNRELATED = ("basic_", "duration", "time_point", "_IO_FILE", "_Set", "ios_base", "__iom")
_OPAQUE = ("CXX_DELETE_EXPR", "ASM_STMT")


class Level(IntEnum):
    NONE = 0
    READS = 1
    WRITES = 2


@dataclass(frozen=True)
class Touch:
    node: Node
    level: Level
    is_element: bool = False  # the node names all that is touched


def is_unrelated(type: Type) -> bool:
    """Strings, streams and clocks hold none of a kernel's arrays."""
    return type.library_name.startswith(_UNRELATED) or (type.sort == "pointer" and is_unrelated(type.element))


class Effects:
    def __init__(self, sources: Sources, kept: Sequence[Type], written: Sequence[Type]) -> None:
        """The types are those of the arrays' elements."""
        self._sources, self._kept, self._written = sources, kept, written
        self._levels: dict[Node, Level] = {}

    def level(self, type: Type, writes: bool) -> Level:
        if any(type.may_alias(other) for other in (self._kept if writes else self._written)):
            return Level.WRITES if writes else Level.READS
        return Level.NONE

    def callee(self, call: Node) -> Node | None:
        """The definition of the user's function that a node surely calls."""
        target = call.target if call.kind == "CALL_EXPR" else None
        if not target or target.kind not in FUNCTIONS or target.is_system or libclang.is_virtual_call(call.cursor):
            return None
        return self._sources.definition(target)

    def of_function(self, definition: Node) -> Level:
        if definition not in self._levels:
            self._levels[definition] = Level.WRITES  # for a recursive call
            self._levels[definition] = max((touch.level for touch in self.touches(definition)), default=Level.NONE)
        return self._levels[definition]

    def touches(self, code: Node, but: Sequence[Node] = ()) -> list[Touch]:
        """`but` are callees whose bodies are looked after by the caller. Inner expressions come first."""
        found = (touch for node in code.walk() for touch in self._touches(node, but))
        return [touch for touch in found if touch.level][::-1]

    def _touches(self, node: Node, but: Sequence[Node]) -> Iterator[Touch]:
        kind, type = node.kind, node.type
        if kind in _OPAQUE:
            yield Touch(node, Level.WRITES)
        elif kind == "CXX_FOR_RANGE_STMT" and node.parts[-2].type.sort in ("array", "container"):
            yield Touch(node, self.level(node.parts[-2].type.element, False))
        elif kind == "CXX_FOR_RANGE_STMT" or (kind == "VAR_DECL" and self._has_destructor(type)):
            yield Touch(node, Level.WRITES)
        elif kind == "CALL_EXPR":
            yield from self._call(node, but)
        elif self._is_indirect(node):
            yield self._element(node)

    def _has_destructor(self, type: Type) -> bool:
        """One that may free what was there before the object."""
        return type.sort == "record" and not (type.is_plain or type.is_reference or is_unrelated(type))

    def _is_indirect(self, node: Node) -> bool:
        if node.kind == "ARRAY_SUBSCRIPT_EXPR" or (node.kind == "UNARY_OPERATOR" and node.operator == "*"):
            return True
        target = node.target if node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") else None
        if target and target.kind == "FIELD_DECL" and (not node.parts or node.parts[0].type.sort == "pointer"):
            owner = Type(target.scopes[0].type).name
            if any(owner in kept.parts for kept in self._kept):
                return True
        return (
            target is not None and target.kind in ("VAR_DECL", "PARM_DECL", "FIELD_DECL") and target.type.is_reference
        )

    def _element(self, node: Node) -> Touch:
        """Of the whole lvalue that the node starts."""
        for user in node.ancestors():
            is_member = user.kind == "MEMBER_REF_EXPR" and user.target is not None and user.target.kind == "FIELD_DECL"
            if user.kind != "PAREN_EXPR" and not (is_member and node.type.sort == "record"):
                break
            node = user
        type = node.type
        is_address = user.kind == "UNARY_OPERATOR" and user.operator == "&"
        if not type.is_plain or type.sort == "array" or is_address or user.kind == "RETURN_STMT":
            return Touch(node, Level.NONE)
        is_assigned = has_effect(user) and user.parts[0] is node
        is_passed = user.kind in ("CALL_EXPR", "MEMBER_REF_EXPR", "CONDITIONAL_OPERATOR") and not type.is_const
        return Touch(node, self.level(type, is_assigned or is_passed), is_element=True)

    def _call(self, node: Node, but: Sequence[Node]) -> Iterator[Touch]:
        target = node.target
        if target is None and len(node.parts) <= 1:
            return
        is_temporary = not any(user.kind in ("VAR_DECL", "CXX_NEW_EXPR") for user in _direct_users(node))
        if but and is_temporary and not node.type.is_plain and target and target.kind == "CONSTRUCTOR":
            yield Touch(node, Level.WRITES)
        if target and target.kind in FUNCTIONS and target.is_system:
            yield from self._library(node, target)
        elif target and target.kind in FUNCTIONS and target.cursor.is_default_method():
            yield Touch(node, Level.NONE if node.type.is_plain else Level.WRITES)
        elif (definition := self.callee(node)) is None:
            yield Touch(node, Level.WRITES)
        else:
            yield Touch(node, Level.NONE if definition in but else self.of_function(definition))
            if Type(definition.cursor.result_type).is_reference and not _returns_member(definition):
                yield self._element(node)

    def _library(self, node: Node, target: Node) -> Iterator[Touch]:
        operands = [part for part in node.parts if part.type.kind != "FUNCTIONPROTO" and not _names(part, target)]
        operands += [part for operand in node.parts if _names(operand, target) for part in operand.bare.parts]
        first = operands[-1].type if operands and node.parts[0].bare.kind == "MEMBER_REF_EXPR" else None
        holder = first or (operands[0].type if operands else node.type)
        if holder.sort in ("container", "pointer") and holder.library_name:
            if target.name in _ELEMENTS:
                yield self._element(node)
                return
            if (
                target.name in _SHAPE
                or holder.sort == "pointer"
                or (target.name == "swap" and not holder.is_fixed_array)
            ):
                return
        if target.name == "swap" and holder.sort == "pointer":
            return
        for operand in operands:
            yield Touch(node, self._passed(operand))

    def _passed(self, operand: Node) -> Level:
        """By a library that is given this."""
        type = operand.type
        if type.is_plain and type.sort != "array" and not type.is_fixed_array or is_unrelated(type):
            return Level.NONE
        if operand.bare.kind in ("STRING_LITERAL", "CXX_NULL_PTR_LITERAL_EXPR", "GNU_NULL_EXPR") or not operand.file:
            return Level.NONE
        if type.sort not in ("pointer", "array", "container"):
            return Level.WRITES
        writes = not type.element.is_const and not (type.sort == "container" and type.is_const)
        given = (
            operand.bare.type.element if operand.bare.type.sort in ("pointer", "array", "container") else type.element
        )
        if given.is_plain:
            return self.level(given, writes)
        is_manipulator = (
            given.kind == "FUNCTIONPROTO" and operand.bare.target is not None and operand.bare.target.is_system
        )
        return (
            Level.NONE if is_manipulator else Level.WRITES if writes or given.kind == "FUNCTIONPROTO" else Level.READS
        )


def _names(part: Node, function: Node) -> bool:
    return part.bare.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and part.bare.target is function


def _direct_users(node: Node) -> Iterator[Node]:
    for user in node.ancestors():
        yield user
        if user.kind != "UNEXPOSED_EXPR" and not (user.kind == "CALL_EXPR" and user.type.name == node.type.name):
            return


def _returns_member(definition: Node) -> bool:
    returned = [node.parts[0].bare for node in definition.walk() if node.kind == "RETURN_STMT" and node.parts]
    return all(value.kind == "MEMBER_REF_EXPR" and not value.parts and not _is_reference(value) for value in returned)


def _is_reference(member: Node) -> bool:
    return member.target is not None and member.target.type.is_reference
