"""Statements that only print, throw or end the program, under a condition that the host can test first."""

from collections.abc import Sequence

from offlens.kernel.c import library, updates
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import ZERO, Value


def only_reports(walker: Walker, branch: Node) -> bool:
    statements = _statements(branch)
    return bool(statements) and all(_is_report(walker, statement) for statement in statements)


def follow(walker: Walker, node: Node, test: Value, branch: Node, otherwise: Sequence[Node]) -> None:
    """if (n < 1) { printf("bad size %d\\n", n); exit(1); }
    -> a launch requires `n >= 1`, and else the host runs the iterations"""
    is_taken, trace = _when_taken(walker, test), walker.trace
    if is_taken is None or not walker.task.hides_host_code:
        walker.branch(node, test, lambda: _in_kernel(walker, branch), lambda: walker.execute(*otherwise))
        return
    trace.host_only += (statement for statement in _statements(branch) if statement not in trace.host_only)
    trace.requires.append(values.negation(is_taken))
    walker.execute(*otherwise)


def leave_to_host(walker: Walker, statement: Node) -> bool:
    """switch (mode) { case 0: ...; default: throw std::logic_error("no such mode"); }
    -> a launch requires `mode == 0`. Returns whether the statement is of this kind"""
    conditions = [step for step in walker.state.context if not isinstance(step, Counter)]
    if not conditions or not walker.task.hides_host_code or not _is_report(walker, statement):
        return False
    is_taken = _when_taken(walker, values.both(*conditions))
    if is_taken is None:
        return False
    if statement not in walker.trace.host_only:
        walker.trace.host_only.append(statement)
    walker.trace.requires.append(values.negation(is_taken))
    walker.depart()
    return True


def _statements(branch: Node) -> list[Node]:
    return branch.parts if branch.kind == "COMPOUND_STMT" else [branch]


def _in_kernel(walker: Walker, branch: Node) -> None:
    """A later walk may know enough to leave the branch to the host, so a refusal waits for the last."""
    try:
        walker.execute(branch)
    except Refusal as refusal:
        walker.trace.objections.append(refusal)


def _when_taken(walker: Walker, test: Value) -> Value | None:
    """Returns a condition that holds if any iteration takes the branch, or None if the host cannot test one."""
    if not test.known or test.varies or walker.in_head:
        return None
    around = []
    for step in walker.state.context:
        if isinstance(step, Counter):
            step = values.binary(">", step.count, ZERO) if step.count else values.unknown(step.index.text)
        around.append(step)
    steady = [condition for condition in around if condition.known and not condition.varies]
    if not _may_fail(test):
        return test
    # The host may read an element or divide only where the loop would too.
    return values.both(*steady[len(walker.task.nest) :], test) if steady == around else None


def _may_fail(test: Value) -> bool:
    return any(part.operator in ("load", "/", "%") or "->" in part.text for part in test.walk())


def _is_report(walker: Walker, statement: Node) -> bool:
    """Whether it prints, throws or ends the program, and names no data but numbers of the work-item's own."""
    if statement.bare.kind not in ("CALL_EXPR", "CXX_THROW_EXPR") or statement.starts_in_macro:
        return False
    throws = statement.bare.kind == "CXX_THROW_EXPR"
    return all(_is_harmless(walker, node, throws) for node in statement.walk())


def _is_harmless(walker: Walker, node: Node, throws: bool) -> bool:
    if node.kind == "CALL_EXPR":  # an exception may be put together by any of the library's functions
        return (node.target is None or node.target.is_system) and (throws or library.only_reports(node.name))
    if node.kind == "DECL_REF_EXPR" and node.target:
        return _may_be_named(walker, node.target)
    return not updates.has_effect(node) and node.kind not in ("MEMBER_REF_EXPR", "CXX_THIS_EXPR", "LAMBDA_EXPR")


def _may_be_named(walker: Walker, declared: Node) -> bool:
    """A kernel must capture the same variables with and without the statement."""
    if declared.is_system or declared.kind == "ENUM_CONSTANT_DECL":
        return True
    is_own = declared.key in walker.bound and declared.kind not in FUNCTIONS
    return is_own and declared.type.is_number and not declared.type.is_reference
