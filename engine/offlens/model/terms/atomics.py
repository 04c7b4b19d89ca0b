"""Updates that work-items make to the same memory."""

from collections.abc import Iterator

import numpy as np

from offlens.model.constants import ATOMIC_ACCESSES, INTEGER_ATOMIC_SHARE, Kind
from offlens.model.limiters import Limiter
from offlens.model.term import Launch, Overlap, Term


def terms(launch: Launch) -> Iterator[Term]:
    """The longer of the queue at the busiest address, and of all updates plus the queue at the busiest block.

    A cache that holds copies of what is read serves an update only where its address is at home.
    """
    table, device, constants = launch.table, launch.device, launch.constants
    floats, integers, block_sectors = table.atomic_queues
    address_cycles = np.maximum(floats, integers * INTEGER_ATOMIC_SHARE) * constants.contended_atomic_cycles
    spread_s = table.atomic_sectors * ATOMIC_ACCESSES * 32 * device["L2_copies"] / device["L2_BW"]
    block_s = block_sectors * constants.atomic_sector_cycles / device["Frequency"]
    time_s = np.maximum(address_cycles / device["Frequency"], spread_s + block_s)
    yield Term(Limiter.ATOMICS, time_s, Kind.ATOMICS, Overlap.PIPELINED)
