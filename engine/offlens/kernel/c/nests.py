"""Which loops of a nest can form a kernel's range."""

from offlens.kernel.c.places import Cell
from offlens.kernel.c.syntax import LOOPS, Node
from offlens.kernel.c.trace import Trace
from offlens.kernel.c.updates import has_effect
from offlens.kernel.refusal import together
from offlens.kernel.symbolic.values import Value


def inner_loop(loop: Node) -> Node | None:
    """Returns the loop that is the last statement of this one's body, if there is one."""
    body = loop.loop_body
    last = body.parts[-1] if body.kind == "COMPOUND_STMT" and body.parts else body
    return last if last.kind in LOOPS and not last.starts_in_macro else None


def trip_counts(trace: Trace) -> tuple[Value, ...]:
    """Returns that of each loop of the range, which the host must be able to work out."""
    counts = []
    for dimension in trace.dimensions:
        counter = dimension.counter
        if counter.count is None or counter.count.varies or counter.first.varies or not counter.first.known:
            raise dimension.statement.refusal(
                "The number of iterations cannot be worked out before the loop starts. "
                "Count with an integer that moves by a fixed step to a fixed bound."
            )
        counts.append(counter.count)
    return tuple(counts)


def check_nest(trace: Trace) -> None:
    """Each work-item repeats what stands between the loops of the range, so that may only set variables."""
    if trace.objections:
        raise together(trace.objections)
    last, inner = trace.dimensions[-1].counter, trace.dimensions[-1].statement
    effects = [access.node for access in trace.accesses if access.writes and last not in access.context]
    effects += [use.node for use in trace.uses if use.update and not use.in_head and last not in use.context]
    effects += [jump for jump in (*trace.continues, *trace.exits, *trace.messages) if not inner.holds(jump)]
    if effects:
        raise effects[0].refusal("The loop around it does more than set variables.")
    between = [statement for dimension in trace.dimensions[:-1] for statement in dimension.before_inner]
    outer_counters = [dimension.variable for dimension in trace.dimensions[:-1]]
    for cell, value in trace.at_start.items():
        is_changed = any(_assigns(statement, cell) or statement.holds(cell.declaration) for statement in between)
        is_named = cell not in outer_counters and any(statement.names(cell.declaration) for statement in between)
        if not value.known or is_changed or is_named:
            raise inner.refusal(f"`{cell.label}` cannot be worked out from the number of the iteration.")


def _assigns(statement: Node, cell: Cell) -> bool:
    targets = (node.parts[0] for node in statement.walk() if has_effect(node))
    return any(target.bare.kind == "DECL_REF_EXPR" and target.names(cell.declaration) for target in targets)
