"""A second build of the port, in which each loop is timed, counted, and compared with the serial loop."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from offlens.build import toolchain
from offlens.kernel.c.bound import BoundKernel
from offlens.rewrite.builds import links
from offlens.rewrite.builds.recipe import Planner, Recipe
from offlens.rewrite.verify import comparing, probes, scratch, stand_in
from offlens.rewrite.verify.devices import Device
from offlens.rewrite.verify.runs import Runner

_HERE = Path(__file__).parent
_HEAD = struct.Struct("=4q")


@dataclass(frozen=True)
class LoopOutcome:
    """Times and bytes are known only on a GPU."""

    loop: int
    calls: int  # with at least one iteration
    launches: int  # the calls that ran on the device
    compared_calls: int = 0  # with the serial loop
    largest_difference: float = 0.0  # relative to the largest number in its array; at most 1
    time_s: float | None = None  # of all its calls, with their transfers and the host's tests
    problem: str | None = None
    kernel_time_s: float | None = None  # from each launch to its end, with any shared pages that the kernel fetches
    to_device_bytes: int | None = None  # copied by CUDA or HIP, in a port without shared memory
    from_device_bytes: int | None = None


@dataclass(frozen=True)
class Probed:
    device: str | None
    is_gpu: bool
    loops: dict[int, LoopOutcome]
    copied_bytes: tuple[int, int] | None = None  # to the device and back, in the whole run


@dataclass(frozen=True)
class Tally:
    calls: int = 0
    launches: int = 0
    to_device_bytes: int = 0
    from_device_bytes: int = 0
    time_s: float = 0.0
    kernel_time_s: float = 0.0


@dataclass(frozen=True)
class Tallies:
    device: str | None
    is_gpu: bool
    loops: dict[int, Tally]  # 0 for the code between them


def run_probes(
    planner: Planner, root: str, device: Device, runner: Runner, folder: Path, tolerance: float | None
) -> Probed:
    """`planner` is for a port that has the probes in it. On a GPU it runs twice: to compare, and to measure."""
    port, recipe = planner.port, planner.recipe(root)
    assert port
    dialect = stand_in.DIALECTS.get(recipe.back_end.name)
    build = device.build_of(_with_probes(recipe, _link_options(dialect, folder)))
    changes = (*planner.changes, *links.forwarding_headers(build.recipe, port.changes), *build.changes)
    executable = scratch.build_in(folder / "probed", build, changes, [*planner.original.program.sources, port.header])
    compared = _run(runner, executable, folder, device.run_variables(runner))
    loops = {}
    for kernel in port.kernels:
        number = kernel.site.loop.id
        loops[number] = _outcome(kernel, compared.loops.get(number, Tally()), folder / "results", tolerance)
    if not compared.is_gpu or not device.may_be_gpu or compared.device == stand_in.NAME:
        return Probed(device.name or compared.device, False, loops)
    counts_bytes = dialect and not any(array.is_shared for kernel in port.kernels for array in kernel.arrays)
    timed = _run(runner, executable, folder, {"OFFLENS_PROBE_TIMES": "1", "CUDA_MODULE_LOADING": "EAGER"}).loops
    for number, tally in ((number, timed[number]) for number in loops if number in timed):
        loops[number] = replace(loops[number], time_s=tally.time_s, kernel_time_s=tally.kernel_time_s or None)
        if counts_bytes:
            sent, returned = tally.to_device_bytes, tally.from_device_bytes
            loops[number] = replace(loops[number], to_device_bytes=sent, from_device_bytes=returned)
    sent = sum(tally.to_device_bytes for tally in timed.values())
    returned = sum(tally.from_device_bytes for tally in timed.values())
    return Probed(compared.device, True, loops, (sent, returned) if counts_bytes and timed else None)


def _run(runner: Runner, executable: Path, folder: Path, variables: dict[str, str]) -> Tallies:
    (folder / "tallies").unlink(missing_ok=True)
    runner.port(executable, {**variables, "OFFLENS_PROBE_FOLDER": str(folder)})
    return tallies_in(folder)


def tallies_in(folder: Path) -> Tallies:
    """Returns what `probe.c` wrote there."""
    file = folder / "tallies"
    if not file.exists():
        return Tallies(None, False, {})
    head, *rows = file.read_text(errors="replace").splitlines()
    is_gpu, _, name = head.partition(" ")
    loops = {}
    for number, calls, launches, sent, returned, time_s, kernel_time_s in map(str.split, rows):
        counts = int(calls), int(launches), int(sent), int(returned)
        loops[int(number)] = Tally(*counts, float(time_s), float(kernel_time_s))
    return Tallies(name or None, is_gpu == "1", loops)


def _link_options(dialect: stand_in.Dialect | None, folder: Path) -> list[str]:
    """Compiles the probes' own code, and returns what links it."""

    def compiled(name: str, *options: str) -> str:
        made = folder / f"{name}.o"
        toolchain.run_tool([*toolchain.driver(False), "-O2", "-fPIC", *options, "-c", _HERE / f"{name}.c", "-o", made])
        return str(made)

    options = [compiled("probe")]
    if dialect:
        options.append(compiled("probe_copies", f"-DPREFIX={dialect.prefix}"))
        for name in ("Malloc", "Free", "Memcpy"):
            options += ("-Xlinker", f"--wrap={dialect.prefix}{name}")
    return options


def _with_probes(recipe: Recipe, link_options: list[str]) -> Recipe:
    steps = []
    for step in recipe.steps:
        added = [*step.command.added, "-w", "-include", str(_HERE / "probe.h")]
        if step.has_kernels:
            added += recipe.back_end.probe_options
        steps.append(replace(step, command=replace(step.command, added=tuple(added))))
    return replace(recipe, steps=tuple(steps), link=replace(recipe.link, added=(*recipe.link.added, *link_options)))


def records(path: Path, loop: int) -> Iterator[tuple[int, bool, bytes]]:
    if path.exists():
        with path.open("rb") as file:
            while len(head := file.read(_HEAD.size)) == _HEAD.size:
                own, position, is_port, size_bytes = _HEAD.unpack(head)
                if own == loop:
                    yield position, bool(is_port), file.read(size_bytes)
                else:
                    file.seek(size_bytes, 1)


def _outcome(kernel: BoundKernel, tally: Tally, results: Path, tolerance: float | None) -> LoopOutcome:
    loop, places = kernel.site.loop, probes.written(kernel)
    expected: dict[int, bytes] = {}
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
    return LoopOutcome(loop.id, tally.calls, tally.launches, compared, min(worst, 1.0), problem=problem)
