"""What becomes of each variable that is declared outside the loop and written in it."""

from offlens.kernel.c.bound import BoundVariable
from offlens.kernel.c.liveness import is_live
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Site
from offlens.kernel.c.trace import Trace, Use
from offlens.kernel.c.updates import assigned_constant, has_atomic
from offlens.kernel.kernel import Role, Variable
from offlens.kernel.refusal import unported_reduction
from offlens.kernel.request import Request
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import FALSE

FLAG_BYTES = 4  # a flag goes to the device as an `int`


def classify(site: Site, trace: Trace, request: Request) -> list[BoundVariable]:
    written = dict.fromkeys(use.cell for use in trace.uses if use.writes)
    outermost = [cell for cell in written if not any(owner in written for owner in cell.lineage[:-1])]
    return [_variable(site, trace, cell, request) for cell in outermost]


def _concerns(use: Use, cell: Cell) -> bool:
    return use.cell == cell or (use.cell.overlaps(cell) and not use.cell.is_pointer and not cell.is_pointer)


def _variable(site: Site, trace: Trace, cell: Cell, request: Request) -> BoundVariable:
    name, uses = cell.label, [use for use in trace.uses if _concerns(use, cell)]
    operators = {use.update.operator if use.update and use.cell == cell else None for use in uses}
    if len(operators) == 1 and (operator := operators.pop()) and not any(use.in_head for use in uses):
        by_atomics = request.by_atomics and has_atomic(operator, cell.type)
        needs_start = operator not in ("+", "*", "^")
        reduction = Variable(name, Role.REDUCTION, cell.type.size_bytes, operator, by_atomics, needs_start, True)
        return BoundVariable(reduction, cell)
    live = is_live(cell, site)
    if cell in trace.at_start and cell.named == cell:
        end = trace.at_end.get(cell)
        if live and not (end and end.known and not end.varies):
            raise uses[0].node.refusal(f"`{name}` is used after the loop, and its last value has no formula.")
        return BoundVariable(Variable(name, Role.INDUCTION, is_live=live), cell)
    if head := next((use for use in uses if use.in_head and use.writes), None):
        raise head.node.refusal(f"The head of the loop writes `{name}`. Do that in its body.")
    is_reduced = any(reduction.variable in (cell.name, cell.named.name) for reduction in request.reductions)
    as_reduction = unported_reduction(name, request.reductions) if is_reduced else ""  # a more exact refusal
    exposed = next((use for use in uses if use.exposed), None)
    if exposed and cell.is_pointer:
        raise exposed.node.refusal(f"The pointer `{name}` moves with the iterations. Index it instead.")
    if exposed and not _is_written_by_all_or_none(cell, uses, trace):
        reason = f"`{name}` may be read before this iteration has written it, and so carry a value to the next."
        raise exposed.node.refusal(as_reduction or reason)
    if not live:
        return BoundVariable(Variable(name, Role.PRIVATE, needs_start=bool(exposed)), cell)
    writes = [use for use in uses if use.writes]
    is_always = cell in trace.assigned
    if not cell.is_pointer and (is_always or all(_is_steady(use, trace) for use in writes)):
        needs_start = bool(exposed) or not is_always
        return BoundVariable(
            Variable(name, Role.LAST, cell.type.size_bytes, needs_start=needs_start, is_live=True), cell
        )
    constants = {assigned_constant(use.node) if use.writes and use.cell == cell else None for use in uses}
    if cell.type.is_integer and len(constants) == 1 and (constant := constants.pop()) is not None:
        return BoundVariable(Variable(name, Role.FLAG, FLAG_BYTES, needs_start=True, is_live=True), cell, constant)
    what = "a pointer" if cell.is_pointer else "written by some iterations only"
    raise writes[0].node.refusal(
        as_reduction or f"`{name}` is {what}, and may be used after the loop. Declare it inside."
    )


def _is_written_by_all_or_none(cell: Cell, uses: list[Use], trace: Trace) -> bool:
    """Whether each work-item writes it before any read, unless none does: `if (vary) w = x[i]; y[i] = w;`."""
    first_exposed = next(at for at, use in enumerate(uses) if use.exposed)
    if any(use.writes for use in uses[first_exposed:]) or any(use.cell != cell or use.in_head for use in uses):
        return False
    outer = len(trace.dimensions)
    writes = [use for use in uses if use.writes]
    is_in_inner_loop = any(len([s for s in use.context if isinstance(s, Counter)]) > outer for use in writes)
    return not is_in_inner_loop and all(_is_steady(use, trace) for use in writes)


def _is_steady(use: Use, trace: Trace) -> bool:
    """Whether every work-item makes it if one does."""
    own = frozenset[str]()
    for step in (step for step in use.context if step not in [dimension.counter for dimension in trace.dimensions]):
        if isinstance(step, Counter):
            own |= step.index.varies
        parts = (step.first, step.condition, step.stop) if isinstance(step, Counter) else (step, FALSE)
        if not all(part.varies <= own for part in parts):
            return False
    return True
