"""What becomes of each variable that is declared outside the loop and written in it."""

from dataclasses import replace

from offlens.kernel.abilities import Abilities
from offlens.kernel.c.bound import BoundVariable
from offlens.kernel.c.liveness import is_live
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Site
from offlens.kernel.c.trace import Trace, Use
from offlens.kernel.c.updates import OnNan, Update, assigned_constant, has_atomic
from offlens.kernel.kernel import Role, Variable
from offlens.kernel.refusal import Refusal, together, unported_reduction
from offlens.kernel.request import Request
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import FALSE

FLAG_BYTES = 4  # a flag goes to the device as an `int`
_WITHOUT_NANS = frozenset({"-ffast-math", "-ffinite-math-only", "-Ofast"})


def classify(site: Site, trace: Trace, request: Request, abilities: Abilities) -> list[BoundVariable]:
    written = dict.fromkeys(use.cell for use in trace.uses if use.writes)
    outermost = [cell for cell in written if not any(owner in written for owner in cell.lineage[:-1])]
    located = _located_extremes(trace) if abilities.reduces_structs else {}
    found, refusals = [], []
    for cell in outermost:
        try:
            found.append(located.get(cell) or _variable(site, trace, cell, request))
        except Refusal as refusal:
            refusals.append(refusal)
    if refusals:
        raise together(refusals)
    _check_exceptions(site, trace, found)
    return found


def _check_exceptions(site: Site, trace: Trace, written: list[BoundVariable]) -> None:
    """When the host runs a kernel's body and that throws, the variables that it keeps copies of are not set."""
    throw = next((statement for statement in trace.host_only if statement.bare.kind == "CXX_THROW_EXPR"), None)
    may_catch = any(node.kind == "CXX_TRY_STMT" for node in site.statement.ancestors())
    seen = [own for own in written if own.stated.role is not Role.REDUCTION and (own.stated.is_live or may_catch)]
    if throw and seen:
        raise throw.refusal(f"After this exception `{seen[0].cell.label}` may be read. Declare it inside the loop.")


def _located_extremes(trace: Trace) -> dict[Cell, BoundVariable]:
    """Returns the pairs of variables that only `if (x < least) least = x, at = i;` names."""
    found = {}
    for use in trace.uses:
        if not (use.update and use.update.noted and use.node.bare.key == use.update.noted.bare.key):
            continue
        statement, place = use.update.statement.key, use.cell
        inside = [other for other in trace.uses if other.update and other.update.statement.key == statement]
        cells = {other.cell for other in inside}
        if len(cells) == 2 and len(inside) == sum(other.cell in cells for other in trace.uses):
            (extreme,) = cells - {place}
            are_narrow = extreme.type.size_bytes <= 4 and place.type.size_bytes <= 4
            size_bytes = 16 if are_narrow else 24  # of both, and of the iteration's number
            stated = Variable(extreme.label, Role.REDUCTION, size_bytes, use.update.operator, is_live=True)
            found[extreme] = BoundVariable(stated, extreme)
            found[place] = BoundVariable(replace(stated, name=place.label, size_bytes=0), place, noted_with=extreme)
    return found


def nan_updates(site: Site, trace: Trace, abilities: Abilities) -> tuple[Update, ...]:
    """Returns the updates of variables whose result depends on the order if there is a NaN, or refuses them."""
    updates = (use.update for use in trace.uses if use.update and use.update.on_nan is OnNan.TAKES)
    found = tuple({update.statement.key: update for update in updates}.values())
    if not found or not _WITHOUT_NANS.isdisjoint(site.unit.compilation.flags):
        return ()
    read = {access.element.array for access in trace.accesses if not access.writes}
    can_repeat = not any(access.writes and access.element.array in read for access in trace.accesses)
    if not can_repeat or not abilities.repeats_in_order or not site.statement.holds(found[0].statement):
        name, function = found[0].target.text, f"f{found[0].operator}"
        raise found[0].statement.refusal(
            f"A NaN would make `{name}` forget the iterations before it, and work-items have no order. "
            f"Write `{name} = {function}({name}, x)`, which passes over a NaN."
        )
    return found


def _concerns(use: Use, cell: Cell) -> bool:
    return use.cell == cell or (use.cell.overlaps(cell) and not use.cell.is_pointer and not cell.is_pointer)


def _operator(use: Use) -> str | None:
    return use.update.operator if use.update and not use.update.noted else None


def _variable(site: Site, trace: Trace, cell: Cell, request: Request) -> BoundVariable:
    name, uses = cell.label, [use for use in trace.uses if _concerns(use, cell)]
    operators = {_operator(use) if use.cell == cell else None for use in uses}
    if len(operators) == 1 and (operator := operators.pop()) and not any(use.in_head for use in uses):
        is_ordinary = all(use.update and use.update.on_nan is not OnNan.TAKES for use in uses)
        by_atomics = request.by_atomics and has_atomic(operator, cell.type) and is_ordinary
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
