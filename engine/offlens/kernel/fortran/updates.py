"""Statements that combine a value into a variable or an element, and those among them that `omp atomic` takes."""

from collections.abc import Sequence

from offlens.kernel.fortran.meaning import arguments_of, intrinsic_of, type_of
from offlens.kernel.fortran.statements import Assignment, Branch, Choice, Continue
from offlens.kernel.fortran.symbols import Scope
from offlens.kernel.fortran.tree import Designator, Expression, Literal, Operation, Sort, below

_OPERATORS = {"+": "+", "-": "+", "*": "*", ".and.": "&&", ".or.": "||"}
_EXTREMES = {
    **dict.fromkeys(("min", "min0", "amin1", "dmin1"), "min"),
    **dict.fromkeys(("max", "max0", "amax1", "dmax1"), "max"),
}
_FLAGS = {".true.": "||", ".false.": "&&"}


def update_operator(assignment: Assignment, scope: Scope) -> str:
    """Returns the operator of such as `x = a + x - b` or `x = .true.`, or nothing."""
    target, value = assignment.target, assignment.value
    if isinstance(value, Literal):
        return _FLAGS.get(value.text, "")
    operator = _combination(value, scope)[0]
    is_truncated = type_of(target, scope).sort is Sort.INTEGER and type_of(value, scope).sort is not Sort.INTEGER
    is_update = operator and _occurrences(target, value) == 1 and _is_operand(target, value, operator, scope)
    return operator if is_update and not is_truncated else ""


def takes_atomic(assignment: Assignment, scope: Scope) -> bool:
    """Returns whether an update is like `x = x + e`, `x = e * x` or `x = max(x, e)`."""
    target, value = assignment.target, assignment.value
    operator, operands = _combination(value, scope)
    is_specific = isinstance(value, Designator) and value.base != operator  # such as `dmax1`
    is_parenthesised = isinstance(value, Operation) and value.operator == "("
    arrays = (inner for inner in below(value) if isinstance(inner, Designator))
    is_named_once = sum(_path(inner) == _path(target) for inner in arrays) == 1
    is_at_an_end = target in (*operands[:1], *operands[-1:])
    return is_at_an_end and is_named_once and not is_specific and not is_parenthesised


def _path(designator: Designator) -> list[str]:
    return [part.name for part in designator.parts]


def kept_extreme(branch: Branch, scope: Scope) -> tuple[Assignment, str] | None:
    """Returns the assignment of `if (e > x) x = e`, on one line or on three, and `min` or `max`."""
    arm = branch.arms[0] if len(branch.arms) == 1 and branch.form is Choice.IF else None
    body = [statement for statement in arm.body if not isinstance(statement, Continue)] if arm else []
    match arm and arm.test, body:
        case Operation("<" | "<=" | ">" | ">=" as relation, sides), [Assignment(_, target, value) as assignment]:
            lesser, greater = sides if relation.startswith("<") else sides[::-1]
            is_truncated = (
                type_of(target, scope).sort is Sort.INTEGER and type_of(value, scope).sort is not Sort.INTEGER
            )
            if {lesser, greater} == {target, value} and not _occurrences(target, value) and not is_truncated:
                return assignment, "max" if lesser == target else "min"
    return None


def _occurrences(target: Designator, value: Expression) -> int:
    return sum(inner == target for inner in below(value))


def _is_operand(target: Designator, expression: Expression, operator: str, scope: Scope) -> bool:
    if expression == target:
        return True
    if isinstance(expression, Operation) and expression.operator == "(":
        return _is_operand(target, expression.operands[0], operator, scope)
    own_operator, operands = _combination(expression, scope)
    return own_operator == operator and any(_is_operand(target, operand, operator, scope) for operand in operands)


def _combination(expression: Expression, scope: Scope) -> tuple[str, Sequence[Expression]]:
    """Returns the operator of an expression, and the operands that could change places. A subtrahend cannot."""
    match expression:
        case Operation("(", (inner,)):
            return _combination(inner, scope)
        case Operation(operator, (left, right)) if operator in _OPERATORS:
            return _OPERATORS[operator], (left,) if operator == "-" else (left, right)
        case Designator() if intrinsic_of(expression, scope) in _EXTREMES:
            return _EXTREMES[expression.base], arguments_of(expression)
    return "", ()
