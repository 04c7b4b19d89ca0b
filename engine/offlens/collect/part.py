"""A part of a run that is named in seconds.

The twin is slower than the program, so the same seconds would hold other work. The survey therefore begins and ends the
part at landmarks, which every run passes in the same order: lines of output, and collective calls of MPI.
"""

import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from offlens.build import runtime
from offlens.build.program import Request
from offlens.common.errors import InputError
from offlens.measured.profile import Bounds, Run

_NEVER = 2**63 - 1
_USE_HEADER = "Call offlens_collection_resume() and offlens_collection_pause() instead; see `offlens --header`."
_UNBUFFERED = {"PYTHONUNBUFFERED": "1", "GFORTRAN_UNBUFFERED_PRECONNECTED": "y", "FORT_FMT_RECL": "1000000"}


def run_part(
    request: Request,
    surveyed: Mapping[str, Bounds],
    variables: Mapping[str, str],
    scratch: Path,
    run: Callable[[Mapping[str, str]], Run],
) -> Run:
    """Collects a part of a run. The survey goes by the clock, and later runs by its `surveyed` bounds."""
    if surveyed:
        listing = "".join(f"/{name}/{bounds.first} {bounds.last or _NEVER}" for name, bounds in surveyed.items())
        added, waits = {"OFFLENS_PART": listing}, any(bounds.first for bounds in surveyed.values())
    else:
        until_ns = _NEVER if request.stop_after_s is None else round(request.stop_after_s * 1e9)
        added = {"OFFLENS_PART_NS": f"{round(request.resume_after_s * 1e9)} {until_ns}"}
        waits = request.resume_after_s > 0
    added |= {"LD_PRELOAD": runtime.preload("landmarks", {**os.environ, **request.environment, **variables})}
    with tempfile.TemporaryDirectory(dir=scratch, prefix="run-") as folder:
        added |= {"OFFLENS_PART_NOTES": folder, **_UNBUFFERED, **({"OFFLENS_PAUSED": "1"} if waits else {})}
        done = run({**variables, **added})
        found = {file.name: _bounds(file) for file in Path(folder).iterdir()}
    if not surveyed and waits and not found:
        raise InputError(
            f"{request.command[0]} printed no line after {request.resume_after_s:g} s, and a part begins at one. "
            "Lower --resume-after, have it print its progress, or pause with the calls of `offlens --header`."
        )
    if surveyed and _landmarks(found) != _landmarks(surveyed):
        raise InputError(f"{request.command[0]} printed other lines than in the survey. {_USE_HEADER}")
    return replace(done, part=found)


def _landmarks(part: Mapping[str, Bounds]) -> dict[str, tuple[int, int]]:
    return {name: (bounds.first, bounds.last) for name, bounds in part.items()}


def _bounds(file: Path) -> Bounds:
    rows = [tuple(map(int, line.split())) for line in file.read_text().splitlines()]
    crossed = {phase: (landmark, time_ns / 1e9) for phase, landmark, time_ns in rows}
    if len(crossed) < len(rows):
        raise InputError(f"{file.name.partition('_')[2]} is started several times in one run. {_USE_HEADER}")
    (first, from_s), (last, until_s) = crossed.get(0, (0, 0.0)), crossed.get(1, (0, 0.0))
    return Bounds(first, last, from_s, until_s)


def described(run: Run) -> str:
    if not run.part:
        return "the program printed no line after the time to stop, so the whole run was collected"
    bounds = next(iter(run.part.values()))
    return f"collected from {bounds.from_s:.2f} s to " + (f"{bounds.until_s:.2f} s" if bounds.last else "the end")
