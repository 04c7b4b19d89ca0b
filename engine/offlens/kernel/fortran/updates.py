"""Statements that combine a value into a variable or an element, and those among them that `omp atomic` takes."""

from collections.abc import Sequence

from offlens.kernel.fortran.syntax import Node, Statement, all_of_kind, items, kind, name_of, names

_OPERATORS = {"+": "+", "-": "+", "*": "*", ".AND.": "&&", ".OR.": "||"}
_OPERATIONS = ("Level_2_Expr", "Add_Operand", "Or_Operand", "Equiv_Operand")
_EXTREMES = dict.fromkeys(("min", "min0", "amin1", "dmin1"), "min") | dict.fromkeys(
    ("max", "max0", "amax1", "dmax1"), "max"
)
_FLAGS = {".TRUE.": "||", ".FALSE.": "&&"}
_LESS, _GREATER = ("<", "<=", ".LT.", ".LE."), (">", ">=", ".GT.", ".GE.")


def atomic_operator(statement: Statement) -> str | None:
    """Returns the operator of `x = x + e`, `x = e * x` or `x = max(x, e)`, if a directive can stand before it."""
    if statement.kind != "Assignment_Stmt" or statement.node.item.label:
        return None
    target, _, source = statement.node.children
    if all_of_kind(target, "Subscript_Triplet") or statement.names.count(name_of(target)) != 2:
        return None
    operator, operands = _combination(source)
    if kind(source) not in _OPERATIONS and operator and name_of(source.children[0]) != operator:
        return None  # a specific name, such as `dmax1`
    return operator if operands and (_are_alike(operands[0], target) or _are_alike(operands[-1], target)) else None


def other_use(statements: Sequence[Statement], name: str, operator: str) -> Statement | None:
    """Returns the first statement that names the variable other than to combine a value into it with the operator."""
    settled: set[Statement] = set()
    for position, statement in enumerate(statements):
        if name not in statement.names or statement in settled or _updates(statement, name, operator):
            continue
        if not _keeps_extreme(statements[position:], name, operator):
            return statement
        if statement.kind == "If_Then_Stmt":
            settled.add(statements[position + 1])
    return None


def _updates(statement: Statement, name: str, operator: str) -> bool:
    """Returns whether it is like `x = a + x - b`, or like `if (...) x = .true.`."""
    if statement.assignment is None or statement.target != name:
        return False
    source = statement.assignment.children[2]
    if statement.sets(name):
        return _FLAGS.get(str(source)) == operator
    return statement.names.count(name) == 2 and _is_operand(name, source, operator)


def _is_operand(name: str, node: Node, operator: str) -> bool:
    if kind(node) == "Parenthesis":
        return _is_operand(name, node.children[1], operator)
    if kind(node) == "Name":
        return name_of(node) == name
    own_operator, operands = _combination(node)
    return own_operator == operator and any(_is_operand(name, operand, operator) for operand in operands)


def _keeps_extreme(statements: Sequence[Statement], name: str, operator: str) -> bool:
    """Returns whether they start with `if (e > x) x = e`, on one line or on three."""
    kinds = [statement.kind for statement in statements[:3]]
    if kinds[0] != "If_Stmt" and kinds != ["If_Then_Stmt", "Assignment_Stmt", "End_If_Stmt"]:
        return False
    test, storing = statements[0].node.children[0], statements[0 if kinds[0] == "If_Stmt" else 1]
    if kind(test) != "Level_4_Expr" or storing.assignment is None or storing.target != name:
        return False
    left, relation, right = test.children
    if relation not in (*_LESS, *_GREATER) or names(test).count(name) != 1:
        return False
    lesser, greater = (left, right) if relation in _LESS else (right, left)
    old, new = (lesser, greater) if operator == "max" else (greater, lesser)
    return operator in ("min", "max") and _are_alike(old, name) and _are_alike(new, storing.assignment.children[2])


def _combination(node: Node) -> tuple[str | None, Sequence[Node]]:
    """Returns the operator of an expression, and the operands that could change places. A subtrahend cannot."""
    if kind(node) in _OPERATIONS:
        left, operator, right = node.children
        return _OPERATORS.get(operator), (left,) if operator == "-" else (left, right)
    if kind(node) == "Intrinsic_Function_Reference":
        return _EXTREMES.get(name_of(node.children[0])), items(node.children[1])
    return None, ()


def _are_alike(one: Node, other: Node) -> bool:
    return str(one).lower() == str(other).lower()
