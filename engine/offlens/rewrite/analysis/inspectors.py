"""Host loops that go through a kernel's subscripts, where no formula says what they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from offlens.rewrite import values
from offlens.rewrite.lines import braced
from offlens.rewrite.trace import Access, Context, Counter
from offlens.rewrite.values import FALSE, TRUE, ZERO, Value


@dataclass(frozen=True)
class Visit:
    """A statement that is to run wherever an access is made."""

    context: Context
    statement: str


def _is_finite(counter: Counter) -> bool:
    ends = counter.condition != TRUE or (counter.stop.known and counter.stop != FALSE)
    return counter.first.known and counter.condition.known and ends


def _known_part(condition: Value) -> Value:
    if condition.operator == "&&":
        return values.both(*map(_known_part, condition.operands))
    return condition if condition.known else TRUE


def needed(context: Context, subscripts: Sequence[Value], kept: int = 0) -> Context | None:
    """The loops and conditions that decide the subscripts. The first `kept` loops stay in any case."""
    varies = frozenset[str]().union(*(each.varies for each in subscripts))
    found: list[Counter | Value] = []
    for position, step in reversed(list(enumerate(context))):
        is_kept = sum(isinstance(each, Counter) for each in context[:position]) < kept
        if isinstance(step, Counter) and (step.index.text in varies or is_kept):
            if not _is_finite(step):
                return None
            found.append(step)
            varies |= step.first.varies | step.condition.varies | (step.stop.varies if step.stop.known else varies)
            continue
        runs = values.binary(">", step.count, ZERO) if isinstance(step, Counter) and step.count else TRUE
        condition = runs if isinstance(step, Counter) else _known_part(step)
        found += [condition] * (condition != TRUE)
        varies |= condition.varies
    return tuple(reversed(found)) if all(each.known for each in subscripts) else None


def can_follow(access: Access) -> bool:
    return needed(access.context, access.element.subscripts[:1]) is not None


def is_exact(access: Access) -> bool:
    return all(
        step.stop.known and _is_finite(step) if isinstance(step, Counter) else step.known for step in access.context
    )


def inputs(accesses: Sequence[Access]) -> Iterator[Value]:
    """All that the host reads in order to follow these."""
    for access in accesses:
        for step in (*access.context, *access.element.subscripts):
            parts = (
                (step.first, step.condition, step.stop, step.count or ZERO) if isinstance(step, Counter) else (step,)
            )
            yield from (each for part in parts for each in part.walk() if each.known)


def printed(visits: Sequence[Visit], depth: int = 0) -> list[str]:
    lines = list(dict.fromkeys(visit.statement for visit in visits if len(visit.context) == depth))
    for step in dict.fromkeys(visit.context[depth] for visit in visits if len(visit.context) > depth):
        body = printed([visit for visit in visits if visit.context[depth : depth + 1] == (step,)], depth + 1)
        if isinstance(step, Counter):
            name = step.index.text
            body += [f"if ({step.stop.text}) break;"] * (step.stop.known and step.stop != FALSE)
            advance = f"{'++' if step.step > 0 else '--'}{name}"
            lines += braced(f"for ({step.type} {name} = {step.first.text}; {step.condition.text}; {advance})", body)
        else:
            lines += braced(f"if ({step.text})", body)
    return lines
