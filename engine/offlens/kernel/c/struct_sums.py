"""Recognises `total = total + x` on a struct of numbers, where that adds to each member."""

from collections.abc import Callable

from offlens.kernel.c import memberwise
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import Update

Definitions = Callable[[Node], Node | None]


def match(statement: Node, definition_of: Definitions) -> Update | None:
    """The sum must be a local variable, which no callee can name."""
    node = statement.bare
    operator = node.operator.removeprefix("operator") if node.kind in ("BINARY_OPERATOR", "CALL_EXPR") else ""
    if operator not in ("=", "+=", "-=") or len(node.arguments) != 2:
        return None
    target, value = node.arguments
    variable = target.bare.target if target.bare.kind == "DECL_REF_EXPR" else None
    if variable is None or variable.is_global or variable.type.is_reference or member_type(variable.type) is None:
        return None
    if operator == "=":
        is_plain_copy = node.target is None or node.target.is_system or node.target.cursor.is_default_method()
        adds = is_plain_copy and _adds_to(value, variable, definition_of)
    else:
        definition = definition_of(node.target) if node.target and not node.target.is_system else None
        own = memberwise.match(node, definition) if definition else None
        adds = (own is not None or variable.type.library_name == "complex") and not value.names(variable)
    return Update(statement, target.bare, "+", frozenset(), None) if adds else None


def member_type(type: Type) -> Type | None:
    """Returns the one type of all members of a struct of numbers that can be copied byte by byte, or None."""
    if type.sort != "record" or not type.is_small_value or not type.is_trivial or type.bases:
        return None
    members = [type.element] if type.library_name == "complex" else [member for _, member in type.fields]
    is_uniform = len({member.name for member in members}) == 1 and members[0].is_number
    return members[0] if is_uniform and members[0].size_bytes >= 4 and members[0].kind != "ENUM" else None


def _adds_to(value: Node, variable: Node, definition_of: Definitions) -> bool:
    """Whether the value is the variable plus something that does not depend on it."""
    node = _without_copies(value)
    if node.type.name != variable.type.name:
        return False
    function = node.target if node.kind == "CALL_EXPR" else None
    if function is None:
        return node.kind == "INIT_LIST_EXPR" and _adds_to_members(node.operands, variable)
    if function.is_system:
        is_sum = variable.type.library_name == "complex" and function.name in ("operator+", "operator-")
        return is_sum and len(node.arguments) == 2 and _only_use(node.arguments, variable) == 0
    definition = definition_of(function)
    if definition is None or definition.body is None:
        return False
    if function.kind == "CONSTRUCTOR":
        return _takes_members_in_order(definition, variable.type) and _adds_to_members(node.arguments, variable)
    position, statements = _only_use(node.arguments, variable), definition.body.parts
    if position is None or len(node.arguments) != len(definition.parameters) or len(statements) != 1:
        return False
    returned = statements[0].parts if statements[0].kind == "RETURN_STMT" else []
    return bool(returned) and _adds_to(returned[0], definition.parameters[position], _once(definition_of, function))


def _once(definition_of: Definitions, called: Node) -> Definitions:
    """Keeps a recursive function from being followed again."""
    return lambda function: None if function.key == called.key else definition_of(function)


def _only_use(arguments: list[Node], variable: Node) -> int | None:
    """Returns the position of the one argument that is the variable, if no other names it."""
    naming = [at for at, argument in enumerate(arguments) if argument.names(variable)]
    return naming[0] if len(naming) == 1 and _without_copies(arguments[naming[0]]).kind == "DECL_REF_EXPR" else None


def _adds_to_members(members: list[Node], variable: Node) -> bool:
    """Whether these are like `total.x + a, total.y + b`."""
    fields = [field.spelling for field, _ in variable.type.fields]
    if len(members) != len(fields):
        return False
    for member, field in zip(members, fields, strict=True):
        node = member.bare
        if node.kind != "BINARY_OPERATOR" or node.operator not in ("+", "-") or node.type.name != member.type.name:
            return False
        own, other = node.parts if node.operator == "-" or node.parts[0].names(variable) else node.parts[::-1]
        is_own = own.bare.kind == "MEMBER_REF_EXPR" and own.bare.name == field and len(own.bare.operands) == 1
        if not is_own or _only_use(own.bare.operands, variable) is None or other.names(variable):
            return False
    return True


def _takes_members_in_order(constructor: Node, type: Type) -> bool:
    """Whether it is like `V(double x, double y) : x(x), y(y) {}`."""
    members = [child.name for child in constructor.children if child.kind == "MEMBER_REF"]
    given = [value.bare.target for value in constructor.operands]
    is_in_order = members == [field.spelling for field, _ in type.fields] and given == constructor.parameters
    return is_in_order and constructor.body is not None and not constructor.body.parts


def _without_copies(node: Node) -> Node:
    node = node.bare
    is_made = node.kind == "CALL_EXPR" and (node.target is None or node.target.kind == "CONSTRUCTOR")
    wraps = is_made or node.kind in ("COMPOUND_LITERAL_EXPR", "CXX_FUNCTIONAL_CAST_EXPR")
    is_copy = wraps and len(node.operands) == 1 and node.operands[0].type.name == node.type.name
    return _without_copies(node.operands[0]) if is_copy else node
