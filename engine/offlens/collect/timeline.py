"""Turns the samples of a process's threads into elapsed time.

Each tick is shared among the threads that work during it. A thread that is in a system call, or that spins in its
pool's library, does not work. When none does, the tick goes to what the first thread is waiting in.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FIELDS = {"since": 4, "until": 4, "stack": 4, "thread": 4, "in_kernel": 2, "stride": 2, "python_line": 4}  # bytes
EVENT = np.dtype([(name, f"u{size}") for name, size in _FIELDS.items()])
Events = NDArray[Any]
Key = tuple[int, int, int]  # the line of Python, the stack that set the thread to work, and its own
_IDLE_SHARE = 0.02  # a thread that works less than this, against the busiest, only helps
_JOINING_SHARE = 0.25  # of a worker's time, from which the first thread counts as one of them


def _each(function: Callable[[int], int], stacks: NDArray[Any]) -> NDArray[np.bool_]:
    distinct, where = np.unique(stacks, return_inverse=True)
    return np.array([function(each) for each in distinct.tolist()], bool)[where]


def _covering(since: NDArray[Any], until: NDArray[Any], length: int) -> NDArray[np.int_]:
    """How many of the intervals hold each tick."""
    return np.cumsum(np.bincount(since, minlength=length + 1) - np.bincount(until, minlength=length + 1))[:length]


def _sums(per_tick: NDArray[Any], events: Events) -> NDArray[np.float64]:
    total = np.concatenate([[0.0], np.cumsum(per_tick)])
    return np.asarray(total[events["until"]] - total[events["since"]])


def share_time(
    events: Events,
    births: NDArray[np.uint32],
    pool_depth: Callable[[int], int],
    is_idle: Callable[[int], bool],
    in_driver: Callable[[int], bool],
) -> tuple[dict[Key, tuple[float, float]], int]:
    """The ticks and samples of each stack, and how many threads worked side by side, besides a device driver's."""
    if not len(events):
        return {}, 1
    works = ~(events["in_kernel"].astype(bool) | _each(is_idle, events["stack"]))
    workers = _covering(events["since"][works], events["until"][works], int(events["until"].max()))
    waits = (events["thread"] == 0) * _sums(workers == 0, events)
    ticks = np.where(works, _sums(1 / np.maximum(workers, 1), events), waits)
    keys = np.stack([events["python_line"], births[events["thread"]], events["stack"]], axis=1)
    pooled, forks = _each(pool_depth, keys[:, 1]), events[(events["thread"] == 0) & _each(pool_depth, events["stack"])]
    if len(forks):
        nearest = forks[np.minimum(np.searchsorted(forks["until"], events["until"][pooled]), len(forks) - 1)]
        keys[pooled, 0], keys[pooled, 1] = nearest["python_line"], nearest["stack"]
    distinct, where = np.unique(keys, axis=0, return_inverse=True)
    totals = (np.bincount(where.ravel(), each).tolist() for each in (ticks, ticks / np.maximum(events["stride"], 1)))
    rows = zip(distinct.tolist(), *totals, strict=True)
    shares = {(a, b, c): (total, samples) for (a, b, c), total, samples in rows if total}
    serving = pooled & (_each(in_driver, births[events["thread"]]) | _each(in_driver, events["stack"]))
    own = ~np.isin(events["thread"], events["thread"][serving])
    return shares, max(_side_by_side(events[works & own]), 1 + int(_alive(events[pooled & own]).max(initial=0)))


def _alive(events: Events) -> NDArray[np.int_]:
    """How many threads are between their first and their last event, at each tick."""
    first = np.unique(events["thread"], return_index=True)[1]
    last = len(events) - 1 - np.unique(events["thread"][::-1], return_index=True)[1]
    return _covering(events["since"][first], events["until"][last], int(events["until"].max(initial=0)))


def _side_by_side(working: Events) -> int:
    """The most threads that have begun to work and will work again. They may be more than there are cores."""
    busy = np.bincount(working["thread"], working["until"] - working["since"], minlength=2)
    is_worker = (busy >= _IDLE_SHARE * busy[1:].max()) & (np.arange(len(busy)) > 0)
    if busy[1:].sum() <= _IDLE_SHARE * busy[0]:
        return 1
    workers = _alive(working[is_worker[working["thread"]]])
    own = working[(working["thread"] == 0) & (working["until"] <= len(workers))]
    return int(workers.max()) + bool(_sums(workers > 0, own).sum() > _JOINING_SHARE * busy[1:].sum() / workers.max())
