"""What keeps a statement off a device, whatever its dependences are."""

from __future__ import annotations

from collections.abc import Sequence

from offlens.kernel.fortran import intrinsics
from offlens.kernel.fortran.meaning import arguments_of, intrinsic_of, is_data, rank_of, symbols_of, type_of
from offlens.kernel.fortran.places import Datum, Frame, Unported
from offlens.kernel.fortran.statements import Assignment, Body, Do, Jump, Leap, Other, Statement, bodies
from offlens.kernel.fortran.symbols import Scope
from offlens.kernel.fortran.tree import Designator, Expression, Literal, Operation, Sort, by_keyword
from offlens.kernel.fortran.units import ProgramUnit

NOT_PARSED = "offlens cannot parse this statement. An implied `do` or a substring may be the reason."
_DESCRIBED = {  # statements that no keyword names
    "pointer assignment": "A pointer assignment",
    "computed go to": "A computed `go to`",
    "arithmetic if": "An arithmetic `if`",
}
_DOTTED = (".and.", ".or.", ".not.", ".eqv.", ".neqv.")


def of_statement(statement: Other) -> str:
    if not statement.keyword:
        return NOT_PARSED
    subject = _DESCRIBED.get(statement.keyword, f"The `{statement.keyword}` statement")
    return f"{subject} is not ported. Write it out, or move it out of the loop."


def of_deep_object(designator: Designator) -> str:
    return (
        f"`{designator}` is used as a whole, but is polymorphic or has allocatable or pointer components, which cannot "
        "be mapped with it. Name or pass the components instead."
    )


def check_jumps(kernel: Statement) -> None:
    _check_jumps([kernel], (), frozenset(), kernel)


def _check_jumps(
    body: Sequence[Statement], loops: Sequence[Do], ahead: frozenset[int], kernel: Statement | None
) -> None:
    """`ahead` are the labels that follow in the constructs around the body."""
    for position, statement in enumerate(body):
        labels = ahead.union(later.written.label for later in body[position + 1 :] if later.written.label)
        if isinstance(statement, Jump) and (reason := _of_jump(statement, loops, labels, kernel)):
            raise statement.written.refusal(reason)
        for inner in bodies(statement):
            _check_jumps(inner, (*loops, statement) if isinstance(statement, Do) else loops, labels, kernel)


def _of_jump(jump: Jump, loops: Sequence[Do], labels: frozenset[int], kernel: Statement | None) -> str | None:
    if jump.form is Leap.GO_TO:
        is_ahead = int(jump.destination) in labels
        return None if is_ahead else f"`go to {jump.destination}` goes back or leaves the loop, which is not ported."
    if jump.form is Leap.RETURN:
        return "`return` leaves the loop, which a kernel cannot." if kernel else None
    loop = next((loop for loop in reversed(loops) if jump.destination in ("", loop.name)), None)
    if loop is None or (loop is kernel and jump.form is Leap.EXIT):
        return f"`{jump.form.value}` leaves the loop, or a construct that is no loop, which a kernel cannot."
    return None


def check_expression(expression: Expression, scope: Scope) -> None:
    match expression:
        case Literal(_, Sort.UNKNOWN):
            raise Unported(NOT_PARSED)
        case Operation(operator, operands) if operator != "(":
            is_own = operator.startswith(".") and operator not in _DOTTED
            if is_own or any(type_of(operand, scope).sort is Sort.DERIVED for operand in operands):
                raise Unported(f"`{operator}` is an operator of the program's own here. Call its function instead.")
        case Designator() if (name := intrinsic_of(expression, scope)) in intrinsics.REDUCING:
            if has_dimension(expression, scope):
                raise Unported(f"`{name}` along one dimension is not ported. Write it as loops.")
        case Designator() if symbols_of(expression, scope)[-1].type.sort is Sort.CHARACTER:
            raise Unported(f"`{expression}` is a string, and a kernel has none. Test it ahead of the loop.")


def has_dimension(reduction: Designator, scope: Scope) -> bool:
    """Returns whether it is such as `sum(a, dim=2)`, whose result is an array."""
    given = by_keyword(arguments_of(reduction), ("array", "dim"))
    if reduction.base == "dot_product" or "dim" not in given or "array" not in given:
        return False
    return type_of(given["dim"], scope).sort is not Sort.LOGICAL and rank_of(given["array"], scope) > 1


def check_assignment(assignment: Assignment, scope: Scope) -> None:
    target = assignment.target
    check_expression(target, scope)
    if not is_data(target, scope):
        raise Unported(f"offlens cannot find the declaration of `{target}`.")
    symbol = symbols_of(target, scope)[-1]
    definition = symbol.type.definition
    if definition and (scope.find("assignment(=)") or "assignment(=)" in definition.bindings):
        raise Unported(f"`=` may be an assignment of the program's own for `{target}`. Assign its components.")


def check_inner(datum: Datum) -> None:
    if datum.is_inner and (datum.symbol.is_indirect or not datum.symbol.type.is_flat):
        raise Unported(f"`{datum}` would be allocated or pointed at in the kernel, which is not ported.")


def check_datum(datum: Datum, frame: Frame) -> None:
    base, symbol = datum.symbols[0], datum.symbol
    if symbol.type.sort is Sort.UNKNOWN:
        raise Unported(f"offlens cannot find the declaration of `{datum}`, so it does not know what to map.")
    for attribute in ("equivalence", "volatile"):
        if attribute in base.attributes:
            raise Unported(f"`{base.name}` is declared with `{attribute}`, so it is not mapped. Use a plain variable.")
    if symbol.is_indirect and datum.is_scalar:
        raise Unported(f"`{datum}` is a scalar pointer or allocatable. Copy its value to a plain variable.")
    if datum.is_component and not frame.is_kernels_text and not frame.callers:
        raise Unported(f"`{datum}` is a component that a statement function names. Pass it as an argument.")


def check_callee(callee: ProgramUnit, scope: Scope, body: Body, caller: Frame) -> None:
    if callee in (*caller.callers, caller.scope.owner):
        raise Unported(f"`{callee.name}` is recursive, which is not ported.")
    if callee.head.is_included:
        raise Unported(f"`{callee.name}` is in an included file. Move it to one that is compiled.")
    if callee.result and scope.symbol(callee.result).rank:
        raise Unported(f"`{callee.name}` returns an array. Make it a subroutine that fills one.")
    _check_jumps(body, (), frozenset(filter(None, [callee.end.label])), None)
