"""Updates that work-items make to the same memory."""

from collections.abc import Iterator

import numpy as np

from offlens.model.constants import ATOMIC_ACCESSES, Kind
from offlens.model.limiters import Limiter
from offlens.model.term import Launch, Overlap, Term


def terms(launch: Launch) -> Iterator[Term]:
    """The longer of all updates at the shared cache's rate, and of the queue at the busiest address."""
    table, device = launch.table, launch.device
    spread_s = table.atomic_sectors * ATOMIC_ACCESSES * 32 / device["L2_BW"]
    queue_s = table.atomic_queue * launch.constants.contended_atomic_cycles / device["Frequency"]
    yield Term(Limiter.ATOMICS, np.maximum(spread_s, queue_s), Kind.ATOMICS, Overlap.PIPELINED)
