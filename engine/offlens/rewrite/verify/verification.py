"""Runs the original and the port, each on its own view of the user's files, and says whether they agree."""

from __future__ import annotations

import struct
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from offlens.build.discovery import discover
from offlens.build.program import Build, Request
from offlens.common.errors import OfflensError
from offlens.common.progress import Progress
from offlens.kernel.c.bound import BoundKernel
from offlens.rewrite.fortran.port import FortranPort
from offlens.rewrite.fortran.verifying import build_port
from offlens.rewrite.porter import Porter
from offlens.rewrite.verify import building, comparing, probes
from offlens.rewrite.verify.outputs import differences, read_if_there

_HEAD = struct.Struct("=4q")


@dataclass(frozen=True)
class Check:
    request: Request
    compiler: str | None
    command: str | None  # the user's: it gets a run's output, and what it prints is compared instead
    tolerance: float | None


@dataclass(frozen=True)
class LoopOutcome:
    loop: int
    calls: int
    launches: int
    compared_calls: int
    largest_difference: float  # relative to the largest number in its array; at most 1
    time_s: float
    problem: str | None


@dataclass(frozen=True)
class Verification:
    device: str | None
    is_gpu: bool
    tolerance: float  # of the output
    loops: tuple[LoopOutcome, ...]
    problems: tuple[str, ...]


def verify(
    porter: Porter, loops: Sequence[int], keeps: bool, check: Check, cache: Path, progress: Progress
) -> Verification:
    back_end, program = porter.options.back_end, porter.sources.program
    port = porter.port(loops, keeps, probes.probe(back_end), checks=False)
    compiler = building.find_compiler(back_end, check.compiler, port.kernels[0].site.unit.compilation)
    build = _discover(check, cache)
    with tempfile.TemporaryDirectory(prefix="offlens-verify-") as name:
        folder = Path(name)
        progress.step(f"verify: building the port with {compiler}")
        executable = building.ScratchBuild(program, port, back_end, compiler, folder).make(build)
        is_single = any(place.type.scalar.kind == "FLOAT" for loop in port.kernels for place in probes.written(loop))
        tolerance = comparing.TOLERANCES[4 if is_single else 8] if check.tolerance is None else check.tolerance
        differing = differences(build, executable, folder, check.command, tolerance, progress)
        tallies = read_if_there(folder / "tallies").decode(errors="replace")
        rows = [line.split(" ", 5) for line in tallies.splitlines()]
        outcomes = tuple(_outcome(kernel, rows, folder / "results", check.tolerance) for kernel in port.kernels)
    problems = [outcome.problem for outcome in outcomes if outcome.problem] + differing
    device = rows[0][5] if rows and rows[0][5] else None
    return Verification(device, bool(rows) and rows[0][4] == "1", tolerance, outcomes, tuple(problems))


def verify_fortran(port: FortranPort, check: Check, cache: Path, progress: Progress) -> Verification:
    build = _discover(check, cache)
    with tempfile.TemporaryDirectory(prefix="offlens-verify-") as name:
        progress.step("verify: building the port")
        executable = build_port(build, port, check.compiler, Path(name))
        tolerance = comparing.TOLERANCES[8] if check.tolerance is None else check.tolerance
        differing = differences(build, executable, Path(name), check.command, tolerance, progress)
    return Verification(None, False, tolerance, (), tuple(differing))


def _discover(check: Check, cache: Path) -> Build:
    build = discover(check.request, cache)
    if not build.is_direct or build.request.launcher or any(image.is_found for image in build.images):
        raise OfflensError(
            "--verify needs an executable that it can start itself and link anew. Name one that runs the loop after "
            "`--`, without a launcher, or port without --verify."
        )
    return build


def _records(path: Path, loop: int) -> Iterator[tuple[int, bool, bytes]]:
    if path.exists():
        with path.open("rb") as file:
            while len(head := file.read(_HEAD.size)) == _HEAD.size:
                own, position, is_port, size_bytes = _HEAD.unpack(head)
                if own == loop:
                    yield position, bool(is_port), file.read(size_bytes)
                else:
                    file.seek(size_bytes, 1)


def _outcome(kernel: BoundKernel, rows: list[list[str]], results: Path, tolerance: float | None) -> LoopOutcome:
    loop, places = kernel.site.loop, probes.written(kernel)
    row = next((row for row in rows if int(row[0]) == loop.id), ["", "0", "0", "0"])
    calls, launches, expected = int(row[1]), int(row[2]), dict[int, bytes]()
    compared, worst, problem, scales = 0, 0.0, None, [dict[int, float]() for _ in places]
    for position, is_port, data in _records(results, loop.id):
        if not is_port:
            comparing.raise_scales(scales[position], places[position].type, data)
    for position, is_port, data in _records(results, loop.id):
        compared += is_port and not position
        if not is_port:
            expected[position] = data
        elif places[position].matters:
            difference, text = comparing.data_difference(
                places[position].type, expected[position], data, scales[position], tolerance
            )
            worst = max(worst, difference)
            problem = problem or (text and f"{loop.position}: `{places[position].cell.label}` holds {text}.")
    if not launches:
        why = "each call was empty or took the serial loop" if calls else "the program did not reach it"
        problem = f"{loop.position}: The kernel never ran: {why}. Verify with another input."
    return LoopOutcome(loop.id, calls, launches, compared, min(worst, 1.0), float(row[3]), problem)
