"""Names the one element that a load or a store touches, so that a mark need not move its whole array."""

from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import has_effect

_BRANCHING = ("CONDITIONAL_OPERATOR", "LAMBDA_EXPR", "StmtExpr", "CXX_NEW_EXPR", "ASM_STMT")
_ACCESSORS = ("operator[]", "operator*", "operator->", "front", "back", "data", "size", "get", "begin", "end")


def elements(code: Node, offset: int, size_bytes: int) -> list[str]:
    """Returns expressions, one of which is what the access at this offset touches.

    They mean the same just ahead of the statement or condition. There are none where that is not certain.
    """
    nodes = list(code.walk())
    if (code.file, offset) in code.unit.macro_uses or not _is_straight(code, nodes):
        return []
    found = [node for node in nodes if _is_element(node, size_bytes) and node.start <= offset < node.end]
    for change in filter(has_effect, nodes):
        is_in_operand = any(part.start <= offset < part.end for part in change.parts)
        if change.start <= offset < change.end and not is_in_operand:  # the access has the place of the operator
            found = [change.parts[0].bare] if _is_element(change.parts[0].bare, size_bytes) else []
    declared = [node for node in nodes if node.kind == "VAR_DECL"]
    if not all(_is_steady(node) and not any(map(node.names, declared)) for node in found):
        return []
    return [" ".join(node.text.split()) for node in found]


def freed_pointer(code: Node) -> str:
    """Returns the `p` of the statement `free(p)` or `delete[] p`, or nothing."""
    is_free = code.kind == "CALL_EXPR" and code.name == "free" and code.target is not None and code.target.is_system
    if not (is_free or code.kind == "CXX_DELETE_EXPR") or code.starts_in_macro:
        return ""
    pointer = code.parts[-1]
    is_plain = pointer.bare.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and pointer.bare.type.sort == "pointer"
    has_no_destructor = is_free or pointer.type.element.is_plain
    return pointer.text if is_plain and has_no_destructor and _is_steady(pointer) else ""


def _is_straight(code: Node, nodes: list[Node]) -> bool:
    """Whether all of the code runs, and changes nothing that an address may depend on before its last step."""
    for node in nodes:
        is_sequence = node.kind == "BINARY_OPERATOR" and node.operator in ("&&", "||", ",")
        gives_address = node.kind == "UNARY_OPERATOR" and node.operator == "&"
        if node.kind in _BRANCHING or is_sequence or gives_address or (has_effect(node) and node is not code.bare):
            return False
        if node.kind == "CALL_EXPR" and node is not code.bare and not (_is_accessor(node) or _only_uses_values(node)):
            return False
    return True


def _only_uses_values(call: Node) -> bool:
    """Whether it is a function of C's library, or writes to a stream."""
    target = call.target
    if target is None or not target.is_system:
        return False
    return (
        call.name == "operator<<"
        or all(part.type.is_number for part in call.operands[1:])
        and target.kind != "CXX_METHOD"
    )


def _is_accessor(call: Node, depth: int = 0) -> bool:
    """Whether it only works out a value or an address."""
    target = call.target
    if target is None or target.cursor.is_virtual_method():
        return False
    if target.is_system:
        owner = Type(target.scopes[0].type) if target.kind == "CXX_METHOD" else None
        is_flat = owner is not None and (owner.sort in ("container", "pointer") or owner.library_name == "unique_ptr")
        return is_flat and call.name in _ACCESSORS
    defined = target.cursor.get_definition()
    body = call.unit.declaration(defined).body if defined is not None else None
    if body is None or depth > 3 or [part.kind for part in body.parts] != ["RETURN_STMT"]:
        return False
    return _is_steady(body.parts[0], depth + 1)


def _is_steady(node: Node, depth: int = 0) -> bool:
    """Whether it may be worked out once more, and earlier."""
    parts = list(node.walk())
    if not depth and (node.starts_in_macro or "//" in node.text or "#" in node.text):
        return False
    calls = (part for part in parts if part.kind == "CALL_EXPR")
    has_effects = any(has_effect(part) or part.kind in ("CXX_NEW_EXPR", "CXX_DELETE_EXPR") for part in parts)
    return not has_effects and all(_is_accessor(call, depth) for call in calls)


def _is_element(node: Node, size_bytes: int) -> bool:
    target = node.target if node.kind in ("MEMBER_REF_EXPR", "DECL_REF_EXPR", "CALL_EXPR") else None
    if node.kind == "MEMBER_REF_EXPR":
        is_place = target is not None and target.kind == "FIELD_DECL" and not target.cursor.is_bitfield()
        is_place = is_place and all(_is_place(owner.bare) for owner in node.operands)
    elif node.kind == "CALL_EXPR":
        is_place = target is not None and Type(target.cursor.result_type).is_reference
    elif node.kind == "DECL_REF_EXPR":
        is_place = target is not None and target.kind in ("VAR_DECL", "PARM_DECL") and target.type.is_reference
    else:
        is_place = node.kind == "ARRAY_SUBSCRIPT_EXPR" or (node.kind == "UNARY_OPERATOR" and node.operator == "*")
    return is_place and node.type.is_number and size_bytes <= node.type.size_bytes


def _is_place(owner: Node) -> bool:
    """Whether a member of it has an address, which one of a temporary has not."""
    is_value = owner.kind == "CALL_EXPR" and owner.type.sort != "pointer"
    return not is_value or (owner.target is not None and Type(owner.target.cursor.result_type).is_reference)
