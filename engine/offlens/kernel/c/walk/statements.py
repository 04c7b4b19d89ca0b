"""The table of rules for statements, and the rules for branches and jumps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from offlens.kernel.c import struct_sums, updates
from offlens.kernel.c.syntax import LOOPS, Node
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import loops, memory, operands, reports, variables
from offlens.kernel.c.walk.state import Exits, merged
from offlens.kernel.c.walk.walker import Walker
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import TRUE, Value


def execute(walker: Walker, node: Node) -> None:
    """Applies the rule for this kind of statement. In a lenient walk, a refusal becomes a gap."""
    try:
        _apply_rule(walker, node)
    except Refusal as refusal:
        if not walker.task.lenient or not refusal.outline or node.kind in LOOPS or walker.in_head:
            raise
        walker.trace.gaps.append(refusal)


def _apply_rule(walker: Walker, node: Node) -> None:
    if node.kind in REFUSED:
        raise node.refusal(REFUSED[node.kind])
    if node.kind in RULES:
        RULES[node.kind](walker, node)
    elif node.cursor.kind.is_expression():
        if reports.leave_to_host(walker, node):
            return
        earlier_uses = len(walker.trace.uses)
        with _as_update(walker, node):
            walker.evaluate(node)
        if walker.task.abilities.reduces_structs and (
            update := struct_sums.match(node, walker.task.sources.definition)
        ):
            _as_sum_of_struct(walker, update, earlier_uses)
    elif node.kind == "UNEXPOSED_DECL" or not node.cursor.kind.is_declaration():  # to declare a type does nothing
        raise node.refusal(f"offlens cannot follow `{node.text[:40]}` into a kernel.")


@contextmanager
def _as_update(walker: Walker, node: Node) -> Iterator[None]:
    """While a statement that only accumulates is followed, the accesses of its target are recorded as updates."""
    outer = walker.update
    is_arm = outer is not None and outer.statement.kind == "IF_STMT" and outer.statement.holds(node)
    walker.update = updates.match(node) or (outer if is_arm else None)
    if walker.update and (whole := walker.frames[-1].memberwise):
        walker.update = replace(walker.update, statement=whole.statement, memberwise=whole)
    yield
    walker.update = outer


def _as_sum_of_struct(walker: Walker, update: updates.Update, earlier_uses: int) -> None:
    """total = total + x;
    -> one update of `total`, in the place of what the operator does with its members"""
    uses = walker.trace.uses
    own = [use for use in uses[earlier_uses:] if update.target.names(use.cell.lineage[0].declaration)]
    if own:
        uses[earlier_uses:] = (use for use in uses[earlier_uses:] if use not in own)
        uses.append(replace(own[-1], cell=own[-1].cell.lineage[0], writes=True, update=update))


def _sequence(walker: Walker, node: Node) -> None:
    """{ x = a[i]; b[i] = x; }
    -> each part in order"""
    walker.execute(*node.parts)


def _if(walker: Walker, node: Node) -> None:
    """if (i > 0) b[i] = a[i - 1];
    -> accesses under the condition `i > 0`"""
    with _as_update(walker, node):
        parts = list(node.parts)
        while parts[0].kind in ("DECL_STMT", "VAR_DECL"):
            walker.execute(parts.pop(0))
        after = node.unit.skip_blanks(node.file, parts[0].end)
        if not node.starts_in_macro and node.unit.data(node.file)[after : after + 1] == b";":  # `if (k = f(); k)`
            walker.execute(parts.pop(0))
        test, then, otherwise = operands.condition(walker, parts[0]), parts[1:2], parts[2:]
        if reports.only_reports(walker, then[0]):
            reports.follow(walker, node, test, then[0], otherwise)
        else:
            walker.branch(node, test, lambda: walker.execute(*then), lambda: walker.execute(*otherwise))


def _switch(walker: Walker, node: Node) -> None:
    """switch (k) { case 1: b[i] = 0; }
    -> accesses under the condition `k == 1`, or that of a case which falls through to them"""
    *head, test, body = node.parts
    walker.execute(*head)
    value, exits, departures = operands.value(walker, test), Exits(node), walker.departures
    before, walker.state = walker.state, replace(walker.state.under(TRUE), dead=True)
    walker.frames[-1].exits.append(exits)
    has_default, matches_none = False, _matches_no_case(walker, node, value)
    for part in body.parts if body.kind == "COMPOUND_STMT" else [body]:
        while part.kind in ("CASE_STMT", "DEFAULT_STMT"):
            has_default |= part.kind == "DEFAULT_STMT"
            if len(part.parts) == 2:
                taken = values.binary("==", value, operands.value(walker, part.parts[0]))
            else:
                taken = matches_none if part.kind == "DEFAULT_STMT" else walker.unknown(part)
            walker.state = merged([before.under(taken), walker.state], before.context, walker.label(part), False)
            part = part.parts[-1]
        walker.execute(part)
    walker.frames[-1].exits.pop()
    walker.departures -= len(exits.breaks)
    ends = [*exits.breaks, walker.state]
    if not has_default:
        ends.append(before.under(matches_none))
    walker.state = merged(ends, before.context, walker.label(node), departures == walker.departures)


def _matches_no_case(walker: Walker, switch: Node, value: Value) -> Value:
    """Returns the condition for `default`. It is spelt out only if the host could test it."""
    labels = [node for node in switch.parts[-1].walk() if node.kind == "CASE_STMT" and _switch_of(node) is switch]
    if not value.known or value.varies or any(len(label.parts) != 2 for label in labels):
        return walker.unknown(switch)
    return values.both(*(values.binary("!=", value, operands.value(walker, label.parts[0])) for label in labels))


def _switch_of(label: Node) -> Node:
    return next(node for node in label.ancestors() if node.kind == "SWITCH_STMT")


def _return(walker: Walker, node: Node) -> None:
    """return a[i];
    -> one of the callee's results, under the conditions that lead here"""
    frame = walker.frames[-1]
    if frame.callee is None:
        raise node.refusal("`return` leaves the loop, and a kernel runs every iteration.", outline=False)
    result = walker.evaluate(node.parts[0]) if node.parts else None
    if result and not Type(frame.callee.definition.cursor.result_type).is_reference:
        result = memory.load(walker, result, node.parts[0])
    frame.returns.append((walker.state, result))
    walker.depart()


def _break(walker: Walker, node: Node) -> None:
    """break;
    -> this path goes on behind the inner loop or the `switch`"""
    exits = walker.frames[-1].exits[-1]
    if walker.is_in_range(exits.statement):
        raise node.refusal("`break` leaves the loop, and a kernel runs every iteration.", outline=False)
    exits.breaks.append(walker.state)
    walker.depart()


def _continue(walker: Walker, node: Node) -> None:
    """continue;
    -> this path goes on at the end of the loop's body"""
    exits = next(around for around in reversed(walker.frames[-1].exits) if around.statement.kind in LOOPS)
    if walker.is_in_range(exits.statement):
        walker.trace.continues.append(node)
    exits.continues.append(walker.state)
    walker.depart()


# Both are keyed by the name of libclang's CursorKind.
RULES: dict[str, Callable[[Walker, Node], None]] = {
    "COMPOUND_STMT": _sequence,
    "DECL_STMT": _sequence,
    "UNEXPOSED_STMT": _sequence,
    "LABEL_STMT": _sequence,
    "NULL_STMT": _sequence,
    "VAR_DECL": variables.declaration,
    "IF_STMT": _if,
    "SWITCH_STMT": _switch,
    "RETURN_STMT": _return,
    "BREAK_STMT": _break,
    "CONTINUE_STMT": _continue,
    "FOR_STMT": loops.tested_loop,
    "WHILE_STMT": loops.tested_loop,
    "DO_STMT": loops.do_loop,
    "CXX_FOR_RANGE_STMT": loops.range_based_loop,
}
REFUSED = {
    "GOTO_STMT": "`goto` is not ported. Use `continue`, or a flag.",
    "INDIRECT_GOTO_STMT": "`goto` is not ported. Use `continue`, or a flag.",
    "CXX_TRY_STMT": "A kernel cannot catch exceptions. Put the `try` around the loop.",
    "ASM_STMT": "Assembly code cannot run on a GPU.",
    "CASE_STMT": "A `case` inside another statement is not ported.",
    "DEFAULT_STMT": "A `default` inside another statement is not ported.",
}
