"""Builds the twin on a spare core, while the user's own build and the survey run."""

import contextlib
import multiprocessing
import os
from collections.abc import Callable, Iterator

import psutil

from offlens.common.errors import OfflensError


def _spare_cores() -> list[int]:
    """Returns half of the physical cores, so that the program which is being timed shares none."""
    allowed = sorted(os.sched_getaffinity(0))
    return allowed[: min(len(allowed), psutil.cpu_count(logical=False) or 1) // 2]


def _attempt(work: Callable[[], object]) -> None:
    with contextlib.suppress(OfflensError, OSError):
        work()


@contextlib.contextmanager
def meanwhile(work: Callable[[], object], quiet: bool = False) -> Iterator[None]:
    """Does `work` beside the block, or before it if there is no core to spare or the block needs a `quiet` machine.

    The work only fills the cache. If it fails, the step that needs it will try again and say why.
    """
    cores = _spare_cores()
    if quiet or not cores:
        _attempt(work)
        yield
        return

    def in_background() -> None:
        os.sched_setaffinity(0, cores)
        _attempt(work)

    process = multiprocessing.get_context("fork").Process(target=in_background)
    process.start()
    try:
        yield
    except BaseException:
        process.kill()
        raise
    finally:
        process.join()
