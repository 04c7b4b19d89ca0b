"""Host loops that go through a kernel's subscripts, where no formula says what they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from offlens.kernel.c.trace import Access
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import FALSE, TRUE, ZERO, Value
from offlens.measured.profile import NO_LOOP


@dataclass(frozen=True)
class ExtentVisit:
    """In this context the host notes a subscript, or with `end` all from that one up to the end."""

    context: Context
    first: Value
    end: Value | None = None


def extent_visit(access: Access) -> ExtentVisit:
    """A run of neighbouring elements, as in `value[k]`, needs no loop of its own. For a row, it is within that row."""
    *to_row, subscript = _leading_subscripts(access)
    context, algebra = needed(access.context, [*to_row, subscript]) or (), Algebra()
    last = context[-1] if context else None
    if isinstance(last, Counter) and last.count and last.step > 0 and last.always_finishes:
        offset = algebra.tidy(values.binary("-", subscript, last.index))
        if not any(last.index.text in value.varies for value in (offset, *to_row)):
            first = algebra.tidy(values.binary("+", last.first, offset))
            return ExtentVisit(context[:-1], first, algebra.tidy(values.binary("+", first, last.count)))
    return ExtentVisit(context, subscript)


def _leading_subscripts(access: Access) -> list[Value]:
    """Returns those that lead to the access's row, if it has one, and the first within its array or row."""
    slot = access.element.slot
    return access.element.subscripts[: len(slot.subscripts) + 1 if slot else 1]


def claim_context(access: Access, counters: tuple[Counter, ...]) -> Context:
    """Returns the loops and conditions in which the host claims an access's element for an iteration of the range."""
    context = needed(access.context, access.element.subscripts, len(counters)) or ()
    return (*counters, *(step for step in context if step not in counters))


def innermost_loop(context: Context) -> int:
    """Returns its id, or NO_LOOP."""
    return next((step.loop for step in reversed(context) if isinstance(step, Counter) and step.loop), NO_LOOP)


def _is_finite(counter: Counter) -> bool:
    ends = counter.condition != TRUE or (counter.stop.known and counter.stop != FALSE)
    return counter.first.known and counter.condition.known and ends


def _known_part(condition: Value) -> Value:
    if condition.operator == "&&":
        return values.both(*map(_known_part, condition.operands))
    return condition if condition.known else TRUE


def needed(context: Context, subscripts: Sequence[Value], kept: int = 0) -> Context | None:
    """The loops and conditions that decide the subscripts. The first `kept` loops stay in any case."""
    varies = frozenset[str]().union(*(subscript.varies for subscript in subscripts))
    found: list[Counter | Value] = []
    for position, step in reversed(list(enumerate(context))):
        is_kept = sum(isinstance(outer, Counter) for outer in context[:position]) < kept
        if isinstance(step, Counter) and (step.index.text in varies or is_kept):
            if not _is_finite(step):
                return None
            found.append(step)
            varies |= step.first.varies | step.condition.varies | (step.stop.varies if step.stop.known else varies)
            continue
        runs = values.binary(">", step.count, ZERO) if isinstance(step, Counter) and step.count else TRUE
        condition = runs if isinstance(step, Counter) else _known_part(step)
        if condition != TRUE:
            found.append(condition)
        varies |= condition.varies
    return tuple(reversed(found)) if all(subscript.known for subscript in subscripts) else None


def can_follow(access: Access) -> bool:
    return needed(access.context, _leading_subscripts(access)) is not None


def is_exact(access: Access) -> bool:
    return all(
        step.stop.known and _is_finite(step) if isinstance(step, Counter) else step.known for step in access.context
    )


def inputs(accesses: Sequence[Access]) -> Iterator[Value]:
    """All that the host reads in order to follow these."""
    for access in accesses:
        slot = access.element.slot
        while slot:
            yield replace(values.derived(slot.text, "load", tuple(slot.subscripts), "other", "atom"), place=slot)
            slot = slot.slot
        for step in (*access.context, *access.element.subscripts):
            parts = (
                (step.first, step.condition, step.stop, step.count or ZERO) if isinstance(step, Counter) else (step,)
            )
            yield from (value for part in parts for value in part.walk() if value.known)
