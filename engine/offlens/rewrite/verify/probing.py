"""A second build of the port, in which each loop is timed, counted, and compared with the serial loop."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from offlens.build import toolchain
from offlens.kernel.c.bound import BoundKernel
from offlens.rewrite.builds import links, script
from offlens.rewrite.builds.recipe import Planner, Recipe
from offlens.rewrite.verify import comparing, probes, scratch
from offlens.rewrite.verify.runs import Runner

_HERE = Path(__file__).parent
_HEAD = struct.Struct("=4q")


@dataclass(frozen=True)
class LoopOutcome:
    loop: int
    calls: int  # with at least one iteration
    launches: int  # the calls that ran on the device
    compared_calls: int = 0  # with the serial loop
    largest_difference: float = 0.0  # relative to the largest number in its array; at most 1
    time_s: float | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Probed:
    device: str | None
    is_gpu: bool
    loops: dict[int, LoopOutcome]


def run_probes(planner: Planner, root: str, runner: Runner, folder: Path, tolerance: float | None) -> Probed:
    """`planner` is for a port that has the probes in it."""
    port, library = planner.port, folder / "probe.o"
    assert port
    toolchain.run_tool([*toolchain.driver(False), "-O2", "-fPIC", "-c", _HERE / "probe.c", "-o", library])
    build = script.write(_with_probes(planner.recipe(root), library))
    changes = (*planner.changes, *links.forwarding_headers(build.recipe, port.changes), *build.changes)
    executable = scratch.build_in(folder / "probed", build, changes, [*planner.original.program.sources, port.header])
    runner.port(executable, {"OFFLENS_PROBE_FOLDER": str(folder)})
    tallies = folder / "tallies"
    rows = [line.split(" ", 5) for line in tallies.read_text(errors="replace").splitlines()] if tallies.exists() else []
    outcomes = (_outcome(kernel, rows, folder / "results", tolerance) for kernel in port.kernels)
    device = rows[0][5] if rows and rows[0][5] else None
    return Probed(device, bool(rows) and rows[0][4] == "1", {outcome.loop: outcome for outcome in outcomes})


def _with_probes(recipe: Recipe, library: Path) -> Recipe:
    steps = []
    for step in recipe.steps:
        added = [*step.command.added, "-w", "-include", str(_HERE / "probe.h")]
        if step.has_kernels:
            added += recipe.back_end.probe_options
        steps.append(replace(step, command=replace(step.command, added=tuple(added))))
    return replace(recipe, steps=tuple(steps), link=replace(recipe.link, added=(*recipe.link.added, str(library))))


def records(path: Path, loop: int) -> Iterator[tuple[int, bool, bytes]]:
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
    for position, is_port, data in records(results, loop.id):
        if not is_port:
            comparing.raise_scales(scales[position], places[position].type, data)
    for position, is_port, data in records(results, loop.id):
        compared += is_port and not position
        if not is_port:
            expected[position] = data
        elif places[position].matters:
            difference, text = comparing.data_difference(
                places[position].type, expected[position], data, scales[position], tolerance
            )
            worst = max(worst, difference)
            problem = problem or (text and f"{loop.position}: `{places[position].cell.label}` holds {text}.")
    return LoopOutcome(loop.id, calls, launches, compared, min(worst, 1.0), float(row[3]), problem)
