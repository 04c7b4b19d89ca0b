"""Cells, and how the function that holds the loop can name each."""

from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.c import libclang
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.syntax import IDENTIFIER, RECORDS, Node
from offlens.kernel.c.types import Type


def variable(declaration: Node, outer: bool, function: Node) -> Cell:
    """One unit's global is the same cell as another's of that name."""
    if not declaration.is_global:
        return Cell((declaration.key,), declaration.name, declaration.name, declaration.type, declaration, outer)
    spaces = [scope.spelling for scope in function.scopes]
    is_visible = all(scope.spelling in (*spaces, function.name, "") for scope in declaration.scopes)
    text = declaration.name if is_visible else declaration.qualified_name
    if text in function.variables and not function.holds(declaration):
        text = f"::{declaration.qualified_name}"
    return Cell((declaration.cursor.get_usr(),), declaration.name, text, declaration.type, declaration, True)


def pointee(pointer: Cell) -> Cell:
    text = pointer.text and f"*{pointer.operand}"
    return Cell((*pointer.key, "*"), "*", text, pointer.type.element, pointer.declaration, pointer.outer, pointer)


def rows(slot: Element, node: Node) -> Cell:
    """Returns the cell for all the rows that this element and its like lead to."""
    table, offset_bytes = slot.array, 0
    type, inner_steps = table.type.element, slot.steps[table.table_steps + 1 :]
    for step in inner_steps:
        found = type.member(step) if isinstance(step, str) else None
        if found is None:
            raise node.refusal(
                f"The pointers in `{table.label}` lie in an inner array or a base class. Make them plain members."
            )
        offset_bytes, type = offset_bytes + found[0], found[1]
    name = ".".join(["[]", *map(str, inner_steps)])
    return replace(
        table,
        key=(*table.key, name),
        name=name,
        type=type,
        parent=table,
        size="",
        table=table,
        row_offset_bytes=offset_bytes,
        table_steps=len(slot.steps),
    )


def member(owner: Cell, field: Node, function: Node) -> Cell:
    is_accessible = _is_accessible(field, function)
    accessors = () if is_accessible else _accessors(owner.type, field)

    def cell(text: str, by_accessor: bool = False, subscripter: str = "") -> Cell:
        key, text = (*owner.key, field.name), text if owner.text else ""
        sizes = (f"{_joined(owner, method.name, function)}()" for method in accessors if _gives_size(method, field))
        size = next(sizes, "") or _distance(owner, accessors, field, function)
        return Cell(key, field.name, text, field.type, field, owner.outer, owner, by_accessor, subscripter, size)

    if is_accessible:
        return cell(_joined(owner, field.name, function))
    for method in accessors:
        returned = method.body.parts[0].parts[0].bare if method.body else method
        zeros = ", ".join("0" for _ in method.parameters)
        callee = _callee(owner, method, function)
        is_address = returned.kind == "UNARY_OPERATOR" and returned.operator == "&"
        subscript = _subscript(returned.parts[0].bare if is_address else returned, field)
        result = Type(method.cursor.result_type)
        if _is_field(returned, field) and not zeros and (result.is_reference or field.type.sort != "container"):
            return cell(f"{callee}()", by_accessor=field.type.sort == "array" and not result.is_reference)
        if _calls(returned, field) == "data":
            return cell(f"{callee}({zeros})", by_accessor=True)
        if _calls(returned, field) == "begin" and not zeros:
            return cell(f"&{callee}()[0]", by_accessor=True)
        if subscript and _is_zero_at_origin(subscript) and (is_address or result.is_reference):
            is_plain = not is_address and len(method.parameters) == 1 and subscript.bare.kind == "DECL_REF_EXPR"
            return cell(f"{'' if is_address else '&'}{callee}({zeros})", True, callee if is_plain else "")
    getters = (method for method in accessors if _gives_element(method, field) and owner.text)
    return cell("", subscripter=next((_callee(owner, method, function) for method in getters), ""))


def _callee(owner: Cell, method: Node, function: Node) -> str:
    return owner.operand if method.name == "operator()" else _joined(owner, method.name, function)


def _gives_element(method: Node, field: Node) -> bool:
    """Returns whether it is like `int next(int i) { return m_next[i]; }`, with no conversion of the element."""
    subscript = _subscript(method.body.parts[0].parts[0].bare, field) if method.body else None
    named = subscript.bare.target if subscript and subscript.bare.kind == "DECL_REF_EXPR" else None
    is_exact = Type(method.cursor.result_type).name == field.type.element.name if named else False
    return is_exact and named is not None and [named.key] == [parameter.key for parameter in method.parameters]


def _joined(owner: Cell, name: str, function: Node) -> str:
    if owner.name != "*" or owner.parent is None:
        return f"{owner.operand}.{name}"
    is_own = owner.parent.name == "this" and function.cursor.specialized_template is None
    is_plain = is_own and name not in function.variables
    return name if is_plain else f"{owner.parent.operand}->{name}"


def _is_accessible(field: Node, function: Node) -> bool:
    access = field.cursor.access_specifier.name
    if access not in ("PRIVATE", "PROTECTED"):
        return True
    classes = [Type(scope.type) for scope in function.scopes if scope.kind.name in RECORDS]
    for derived in classes if access == "PROTECTED" else ():
        classes += derived.bases
    return Type(field.scopes[0].type).name in [derived.name for derived in classes]


def _accessors(owner: Type, field: Node) -> tuple[Node, ...]:
    """Returns the public member functions that are one `return` of the field. Those that allow writing come first."""
    methods = map(field.unit.declaration, owner.public_definitions)
    usable = [method for method in methods if field.name in method.members_named and _only_returns(method)]
    usable.sort(key=lambda method: (method.cursor.is_const_method() != owner.is_const, len(method.parameters)))
    return tuple(usable)


def _only_returns(method: Node) -> bool:
    """Returns whether it is like `T get(int i) { return ...; }`."""
    statements = method.body.parts if method.body else []
    returns_value = len(statements) == 1 and statements[0].kind == "RETURN_STMT" and bool(statements[0].parts)
    return returns_value and all(parameter.type.is_integer for parameter in method.parameters)


def _is_field(node: Node, field: Node) -> bool:
    node = node.bare
    is_own = all(part.bare.kind == "CXX_THIS_EXPR" for part in node.parts)
    return node.kind == "MEMBER_REF_EXPR" and is_own and node.name == field.name


def _gives_size(method: Node, field: Node) -> bool:
    returned = method.body.parts[0].parts[0].bare if method.body else method
    returned = returned.parts[-1].bare if returned.kind.endswith("CAST_EXPR") else returned
    return _calls(returned, field) == "size" and not method.parameters


def _distance(owner: Cell, accessors: Sequence[Node], field: Node, function: Node) -> str:
    """Returns the size as the distance between two iterators, if the class gives both."""
    plain = (method for method in reversed(accessors) if method.body and not method.parameters)
    giving = {_calls(method.body.parts[0].parts[0].bare, field): method.name for method in plain if method.body}
    if not giving.keys() >= {"begin", "end"}:
        return ""
    return f"({_joined(owner, giving['end'], function)}() - {_joined(owner, giving['begin'], function)}())"


def _calls(node: Node, field: Node) -> str:
    """Returns the `size` of `field.size()`, or nothing for any other expression."""
    while node.kind == "CALL_EXPR" and len(node.operands) == 1 and node.operands[0].bare.kind == "CALL_EXPR":
        node = node.operands[0].bare  # a copy of the result
    member = node.parts[0] if node.kind == "CALL_EXPR" and len(node.parts) == 1 else None
    is_of_field = member and member.kind == "MEMBER_REF_EXPR" and member.parts and _is_field(member.parts[0], field)
    return IDENTIFIER.findall(member.text.replace(".", " "))[-1] if member and is_of_field else ""


def _subscript(node: Node, field: Node) -> Node | None:
    is_subscript = node.kind == "ARRAY_SUBSCRIPT_EXPR" or (node.kind == "CALL_EXPR" and node.name == "operator[]")
    return node.parts[-1] if is_subscript and _is_field(node.parts[0], field) else None


def _is_zero_at_origin(node: Node) -> bool:
    node = node.bare
    if node.kind == "BINARY_OPERATOR" and node.operator in "+*":
        return (all if node.operator == "+" else any)(map(_is_zero_at_origin, node.parts))
    if node.kind.endswith("CAST_EXPR"):
        return _is_zero_at_origin(node.parts[-1])
    return bool(node.target and node.target.kind == "PARM_DECL") or libclang.constant(node.cursor) == 0
