"""Names the one element that a load or a store touches, so that a mark need not move its whole array."""

import re

from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import has_effect

_PLAIN = ("DECL_REF_EXPR", "INTEGER_LITERAL", "UNEXPOSED_EXPR", "PAREN_EXPR", "CXX_THIS_EXPR")
_OPAQUE = ("LAMBDA_EXPR", "StmtExpr", "CXX_NEW_EXPR", "ASM_STMT")
_ACCESSORS = ("operator[]", "operator*", "operator->", "front", "back", "data", "size", "get", "begin", "end")
_NULL = "(?:NULL|nullptr|0)"
# A function's body without its blanks, such as `{if(*p!=NULL){free(*p);*p=NULL;}}`.
_ONLY_FREES = re.compile(
    rf"\{{(?:if\((?P<tested>\*?\w+)(?:!={_NULL})?\))?\{{?(?:std::)?free\((?P<freed>\*?(?P<name>\w+))\);"
    rf"(?:(?P=freed)={_NULL};)?\}}?\}}"
)


def elements(code: Node, offset: int, size_bytes: int, calls_are_pure: bool) -> list[str]:
    """Returns expressions, one of which is what the access at this offset touches.

    They mean the same just ahead of the statement or condition. There are none where that is not certain.
    `calls_are_pure` says that no function which the code calls changes anything that its caller can see.
    """
    nodes = list(code.walk())
    if (code.file, offset) in code.unit.macro_uses or any(node.kind in _OPAQUE for node in nodes):
        return []
    calls = (node for node in nodes if node.kind == "CALL_EXPR" and node is not code.bare)
    gives_address = any(node.kind == "UNARY_OPERATOR" and node.operator == "&" for node in nodes)
    if not calls_are_pure and (gives_address or not all(_is_accessor(c) or _only_uses_values(c) for c in calls)):
        return []
    found = [node for node in nodes if _is_element(node, size_bytes) and node.start <= offset < node.end]
    for change in filter(has_effect, nodes):
        is_in_operand = any(part.start <= offset < part.end for part in change.parts)
        if change.start <= offset < change.end and not is_in_operand:  # the access has the place of the operator
            found = [change.parts[0].bare] if _is_element(change.parts[0].bare, size_bytes) else []
    declared = [node for node in nodes if node.kind == "VAR_DECL"]
    if not all(_is_steady(node) and not any(map(node.names, declared)) for node in found):
        return []
    if _is_straight(code, nodes):
        return [" ".join(node.text.split()) for node in found]
    is_valid = all(_is_always_valid(node, nodes) for node in found)
    return [" ".join(_unchecked(node).split()) for node in found] if is_valid else []


def _unchecked(element: Node) -> str:
    """Returns an element's text such that no library checks its subscript, which the code itself may yet test."""
    if element.kind != "CALL_EXPR":
        return element.text
    return f"{element.operands[0].text}.data()[{element.operands[-1].text}]"


def freed_pointer(code: Node) -> str:
    """Returns the `p` of the statement `free(p)` or `delete[] p`, or nothing."""
    is_free = code.kind == "CALL_EXPR" and code.name == "free" and code.target is not None and code.target.is_system
    if not (is_free or code.kind == "CXX_DELETE_EXPR") or code.starts_in_macro:
        return ""
    pointer = code.parts[-1]
    return _named_pointer(pointer) if is_free or pointer.type.element.is_plain else ""


def freed_by_wrapper(code: Node) -> str:
    """Returns the `p` of `release(p)` or `release(&p)`, if that function only frees it and perhaps sets it to null."""
    target = code.target if code.kind == "CALL_EXPR" and not code.starts_in_macro else None
    defined = target.cursor.get_definition() if target and target.kind == "FUNCTION_DECL" else None
    function = code.unit.declaration(defined) if defined is not None else None
    if function is None or function.body is None or len(function.parameters) != 1 or len(code.arguments) != 1:
        return ""
    found = _ONLY_FREES.fullmatch("".join(function.body.text.split()))
    calls = [node.target for node in function.body.walk() if node.kind == "CALL_EXPR"]
    if not found or found["name"] != function.parameters[0].name or not all(own and own.is_system for own in calls):
        return ""
    if found["tested"] not in (None, found["freed"]):
        return ""
    argument = code.arguments[0].bare
    if found["freed"] == found["name"]:
        return _named_pointer(argument)
    return _named_pointer(argument.parts[0]) if argument.kind == "UNARY_OPERATOR" and argument.operator == "&" else ""


def _named_pointer(pointer: Node) -> str:
    is_plain = pointer.bare.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and pointer.bare.type.sort == "pointer"
    return pointer.text if is_plain and _is_steady(pointer) else ""


def _is_straight(code: Node, nodes: list[Node]) -> bool:
    """Whether all of the code runs, and assigns nothing before its last step."""
    for node in nodes:
        is_sequence = node.kind == "BINARY_OPERATOR" and node.operator in ("&&", "||", ",")
        if node.kind == "CONDITIONAL_OPERATOR" or is_sequence or (has_effect(node) and node is not code.bare):
            return False
    return code.parent is None or code.parent.kind != "FOR_STMT" or code is code.parent.loop_body


def _is_always_valid(element: Node, nodes: list[Node]) -> bool:
    """Whether it is like `a[n - 1]`, whose address needs only variables that the code does not assign."""
    is_in_container = element.name == "operator[]" and element.operands[0].type.sort == "container"
    is_subscript = element.kind == "ARRAY_SUBSCRIPT_EXPR" or is_in_container
    for part in (inner for operand in element.operands for inner in operand.walk() if not inner.kind.endswith("_REF")):
        is_sum = part.kind == "BINARY_OPERATOR" and part.operator in ("+", "-", "*")
        is_half = part.kind == "BINARY_OPERATOR" and part.operator == "/" and part.parts[1].kind == "INTEGER_LITERAL"
        is_member = part.kind == "MEMBER_REF_EXPR" and all(own.type.sort == "record" for own in part.operands)
        is_alias = (
            part.kind == "DECL_REF_EXPR" and part.target and part.target.type.is_reference and part.type.is_number
        )
        if is_alias or not (part.kind in _PLAIN or is_sum or is_half or is_member):
            return False
    loop = nodes[0].parent if nodes[0].parent and nodes[0].parent.kind == "FOR_STMT" else None
    head = [node for part in loop.parts[:-1] for node in part.walk()] if loop else []
    if any(node.kind == "CALL_EXPR" and not _is_accessor(node) for node in head):
        return False
    changed = [node.parts[0].bare for node in (*nodes, *head) if has_effect(node) and node is not nodes[0].bare]
    variables = [node.target if node.kind == "DECL_REF_EXPR" else None for node in changed]
    variables += (node for node in head if node.kind == "VAR_DECL")
    return is_subscript and all(own and not own.type.is_reference and not element.names(own) for own in variables)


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
