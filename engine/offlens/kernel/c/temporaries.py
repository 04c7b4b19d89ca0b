"""Arrays that each iteration may use as a temporary of its own."""

from collections.abc import Sequence

from offlens.kernel.c import inspectors
from offlens.kernel.c.trace import Access
from offlens.kernel.symbolic.contexts import Counter


def is_alike(access: Access, counters: Sequence[Counter]) -> bool:
    """Whether all work-items touch the same elements with it. `counters` form the range."""
    indices = {counter.index.text for counter in counters}
    deciding = list(access.element.subscripts)
    for step in access.context[len(counters) :]:
        deciding += (step.first, step.condition, step.stop) if isinstance(step, Counter) else (step,)
    return all(value.known and not indices & value.varies for value in deciding)


def can_be_rehearsed(accesses: Sequence[Access], counters: Sequence[Counter]) -> bool:
    """Whether the host can find out that an array is written before it is read, by following one work-item.

    That serves where it rests on the input, as for the stages of an FFT, which need a length that is a power of two.
    """
    starts_with_store = accesses[0].writes and not accesses[0].operator
    return starts_with_store and all(_can_be_followed(access, counters) for access in accesses)


def _can_be_followed(access: Access, counters: Sequence[Counter]) -> bool:
    is_in_body = access.context[: len(counters)] == tuple(counters)
    return is_in_body and not access.is_partial and is_alike(access, counters) and inspectors.is_exact(access)
