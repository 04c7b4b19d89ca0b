"""What becomes of each scalar that the kernel writes."""

from __future__ import annotations

from collections.abc import Sequence

from offlens.kernel.fortran.liveness import is_live
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.subject import Subject, is_named, mention
from offlens.kernel.fortran.trace import Access
from offlens.kernel.fortran.tree import Sort
from offlens.kernel.kernel import Role, Variable
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Trust
from offlens.measured.findings import LOCATED_EXTREMES

_OPERATORS = ("+", "*", "min", "max")
_WORD_BYTES = 8  # the most that an atomic operation takes, and what a variable of unknown kind is counted as


def classify(subject: Subject, datum: Datum) -> Variable:
    region, request, name, accesses = subject.region, subject.request, str(datum), subject.trace.of(datum)
    first, size_bytes = accesses[0], datum.symbol.type.size_bytes or _WORD_BYTES
    if operator := _reducing(subject, datum, accesses):
        has_atomic = datum.symbol.type.sort is not Sort.COMPLEX and size_bytes <= _WORD_BYTES
        by_atomics = request.by_atomics and has_atomic and all(access.atomic for access in accesses)
        mentions = tuple(mention(access) for access in accesses if access.writes) if by_atomics else ()
        return Variable(name, Role.REDUCTION, size_bytes, operator, by_atomics, is_live=True, mentions=mentions)
    if not first.writes:
        reason = f"`{name}` goes from one iteration to the next. Work it out from the counter."
        raise region.refusal(reason, first.written)
    needs_start = datum in subject.trace.read_unset
    if needs_start and (request.trust is Trust.ONE_INPUT or len(subject.levels) > 1):
        raise region.refusal(
            f"An iteration may read `{name}` without having set it. If it never reads what another has set, "
            f"say so with {region.set_parallel}.",
            first.written,
        )
    is_read_later = is_live(region, datum)
    if any(level.range.counter == name for level in subject.levels):
        return Variable(name, Role.INDUCTION, is_live=is_read_later)
    if not is_read_later:
        return Variable(name, Role.PRIVATE, needs_start=needs_start)
    if datum not in subject.trace.always_set[subject.levels[-1].loop] or needs_start:
        reason = f"`{name}` is set by some iterations only, and may be used after the loop."
        raise region.refusal(reason, first.written)
    return Variable(name, Role.LAST, size_bytes, is_live=True)


def _unported_reduction(subject: Subject, name: str, first: Access) -> Refusal:
    for reduction in subject.request.reductions:
        if extreme := LOCATED_EXTREMES.get(reduction.operator):
            return first.written.refusal(
                f"A {extreme} together with its place, `{reduction.variable}`, is not ported. Find the {extreme} in "
                "one loop, and the least index that holds it in a second."
            )
    return first.written.refusal(
        f"`{name}` is a reduction, but not in a form that is ported. Combine it with one value in one statement, "
        "by `+`, `*`, `min`, `max`, `.and.` or `.or.`."
    )


def _reducing(subject: Subject, datum: Datum, accesses: Sequence[Access]) -> str | None:
    """Returns the operator if it is a reduction. Where the statements do not show that, the analysis may."""
    region, request, name = subject.region, subject.request, str(datum)
    found = next((reduction for reduction in request.reductions if is_named(datum, reduction.variable)), None)
    if found and found.operator not in (*_OPERATORS, "&&", "||") and not accesses[0].operator:
        raise _unported_reduction(subject, name, accesses[0])
    operator = found.operator if found and found.operator in _OPERATORS else accesses[0].operator
    other = next((access for access in accesses if access.operator != operator), None)
    if operator and not other:
        return operator
    if not found or not other:
        return None
    if operator not in _OPERATORS or any(own.operator.endswith("loc") for own in request.reductions):
        raise _unported_reduction(subject, name, accesses[0])
    if request.trust is Trust.ONE_INPUT:
        raise region.refusal(
            f"`{name}` was a reduction in this run, but this statement may make it something else for another input. "
            f"If it never does, say so with {region.set_parallel}.",
            other.written,
        )
    return operator
