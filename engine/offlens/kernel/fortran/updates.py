"""The assignments that `omp atomic` takes."""

from offlens.kernel.fortran.syntax import Node, Statement, all_of_kind, items, kind, name_of, names

_OPERATORS = {"+": "+", "-": "+", "*": "*", ".AND.": "&&", ".OR.": "||"}
_OPERATIONS = ("Level_2_Expr", "Add_Operand", "Or_Operand", "Equiv_Operand")


def atomic_operator(statement: Statement) -> str | None:
    """Returns the operator of `x = x + e`, `x = e * x` or `x = max(x, e)`, if a directive can stand before it."""
    if statement.kind != "Assignment_Stmt" or statement.node.item.label:
        return None
    target, _, source = statement.node.children
    if all_of_kind(target, "Subscript_Triplet") or names(statement.node).count(name_of(target)) != 2:
        return None
    if kind(source) in _OPERATIONS:
        left, operator, right = source.children
        is_update = _are_alike(left, target) or (_are_alike(right, target) and operator != "-")
        return _OPERATORS.get(operator) if is_update else None
    if kind(source) == "Intrinsic_Function_Reference" and name_of(source.children[0]) in ("min", "max"):
        arguments = items(source.children[1])
        if _are_alike(arguments[0], target) or _are_alike(arguments[-1], target):
            return name_of(source.children[0])
    return None


def _are_alike(one: Node, other: Node) -> bool:
    return str(one).lower() == str(other).lower()
