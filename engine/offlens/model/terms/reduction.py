"""The last step of a reduction."""

from collections.abc import Iterator

import numpy as np

from offlens.model.constants import Kind
from offlens.model.limiters import Limiter
from offlens.model.term import Launch, Overlap, Term


def terms(launch: Launch) -> Iterator[Term]:
    """A second, tiny kernel, and the copy of its result to the host."""
    device = launch.device
    copy_s = 0.0 if device.integrated else device["Copy_latency"]
    time_s = np.where(launch.table.reductions > 0, device["Launch_latency"] + copy_s, 0.0)
    yield Term(Limiter.REDUCTION, time_s, Kind.LAUNCH, Overlap.NEVER)
