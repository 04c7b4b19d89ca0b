"""Recognises `force[j] += pull` on a struct, where the user's operator adds member to member."""

from dataclasses import dataclass

from offlens.kernel.c.syntax import LOOPS, Node

_SIGNS = {"operator+=": "", "operator-=": "-"}


@dataclass(frozen=True)
class Memberwise:
    statement: Node
    target: Node
    operand: Node
    sign: str  # of what is added
    members: tuple[str, ...]


def match(call: Node, definition: Node) -> Memberwise | None:
    """`definition` is that of the operator, which may be a member function or not."""
    statement = next((node for node in reversed([call, *call.ancestors()]) if node.bare is call), call)
    if definition.name not in _SIGNS or not _is_statement(statement) or call.starts_in_macro or not definition.body:
        return None
    target, operand = call.arguments
    steps = [part for part in definition.body.parts if part.kind != "RETURN_STMT"]
    members = [_member_updated(step, definition) for step in steps]
    if not members or not all(members) or target.type.name != operand.type.name:
        return None
    return Memberwise(statement, target, operand, _SIGNS[definition.name], tuple(members))


def _is_statement(node: Node) -> bool:
    parent = node.parent
    if parent is None:
        return False
    is_branch = parent.kind == "IF_STMT" and parent.parts[0] is not node
    return parent.kind == "COMPOUND_STMT" or is_branch or (parent.kind in LOOPS and parent.loop_body is node)


def _member_updated(step: Node, definition: Node) -> str:
    """Returns the `x` of `x += other.x`, if that member is public, and else nothing."""
    if step.kind != "COMPOUND_ASSIGNMENT_OPERATOR" or f"operator{step.operator}" != definition.name:
        return ""
    own, other = (side.bare for side in step.parts)
    if own.kind != "MEMBER_REF_EXPR" or other.kind != "MEMBER_REF_EXPR" or own.name != other.name:
        return ""
    *left, right = (parameter.key for parameter in definition.parameters)
    is_public = own.target is not None and own.target.cursor.access_specifier.name == "PUBLIC"
    return own.name if is_public and _owners(own) == left and _owners(other) == [right] else ""


def _owners(member: Node) -> list[int]:
    """Returns the key of the variable that it is a member of. `this` has none, and anything else has 0."""
    owners = (part.bare for part in member.operands if part.bare.kind != "CXX_THIS_EXPR")
    return [owner.target.key if owner.kind == "DECL_REF_EXPR" and owner.target else 0 for owner in owners]
