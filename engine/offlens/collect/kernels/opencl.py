"""Runs the program under the OpenCL layer: once to time its commands, and once to count its kernels."""

import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from offlens.build import runtime
from offlens.collect.kernels import counting, sources
from offlens.collect.kernels.back_ends import Target, why_no_kernels
from offlens.collect.kernels.records import KERNEL, Code, Command, Records, read_records
from offlens.collect.launch import Launcher
from offlens.collect.run_kinds import RunKind
from offlens.common.errors import OfflensError
from offlens.common.files import file_digest
from offlens.common.places import Place
from offlens.common.progress import Progress
from offlens.common.source_text import read_source
from offlens.common.units import plural
from offlens.ir.instrument.kernels import KernelShapes
from offlens.measured.accelerator import Accelerator, Direction, Kernel, KernelRun, Transfer
from offlens.measured.profile import Run
from offlens.source.ported import keys_in
from offlens_devices import Device

_DIRECTIONS: dict[int, Direction] = {1: "to device", 2: "from device", 3: "on device"}
_UNCACHED = {"PYOPENCL_NO_CACHE": "1", "SYCL_CACHE_PERSISTENT": "0"}  # a cached binary cannot be counted


class NoKernels(OfflensError):
    """Says why none was seen."""


@dataclass
class _Counted:
    shapes: dict[int, KernelShapes] = field(default_factory=dict)  # by program
    refusals: dict[int, str] = field(default_factory=dict)
    records: Records = field(default_factory=Records)
    failure: str = "the counting run did not launch it"


def profile_opencl(
    target: Target,
    launcher: Launcher,
    cache: Path,
    progress: Progress,
    counts: bool,
    limits_of: Callable[[Accelerator, str], Device | None],
) -> KernelRun:
    """Returns the program's kernels, timed, and with `counts` also counted.

    `limits_of` is given a device and the library of its driver.
    """
    if target.is_hidden:
        raise NoKernels(why_no_kernels(target, 0, 0))
    with tempfile.TemporaryDirectory(dir=cache, prefix="run-") as name:
        progress.step("kernels: timing")
        run, timed = _run(target, launcher, Path(name, "timed"), {}, RunKind.KERNEL_TIMING)
        launches: dict[tuple[Code, Accelerator], list[Command]] = defaultdict(list)
        for command in (command for command in timed.commands if command.kind == KERNEL and command.end_ns):
            assert command.code
            launches[command.code, command.accelerator].append(command)
        if not launches:
            raise NoKernels(why_no_kernels(target, timed.processes, run.exit_status))
        accelerators = tuple(dict.fromkeys(accelerator for _, accelerator in launches))
        programs = {code.program: timed.drivers[accelerator] for code, accelerator in launches}
        counted = _Counted(failure="a survey only times. Collect with `--collect=roofline --profile-gpu`")
        if counts:
            counted = _count(target, launcher, Path(name), timed, programs, progress)
        finder = sources.Finder([launcher.request.directory, *launcher.request.search_folders, *target.source_folders])
        kernels = [
            _kernel(code, accelerators.index(accelerator), own, counted, _place(code, timed, counted, finder))
            for (code, accelerator), own in launches.items()
        ]
    return KernelRun(
        source="OpenCL",
        command=run.command,
        elapsed_s=run.elapsed_s,
        busy_s=_busy_s(timed.commands),
        accelerators=accelerators,
        limits=tuple(limits_of(accelerator, timed.drivers[accelerator]) for accelerator in accelerators),
        kernels=tuple(sorted(kernels, key=lambda kernel: -sum(batch.time_s for batch in kernel.batches))),
        transfers=tuple(_transfers(timed)),
        cycle_bytes=_cycle_bytes(launches, counted.records),
        directory=run.directory,
        warnings=tuple(_warnings(target, run, timed)),
        sources={kernel.place.file: file_digest(kernel.place.file) for kernel in kernels if kernel.place},
    )


def _run(
    target: Target, launcher: Launcher, folder: Path, more: Mapping[str, str], run_kind: RunKind
) -> tuple[Run, Records]:
    folder.mkdir()
    given = {**os.environ, **launcher.request.environment}
    layers = ":".join(filter(None, (given.get("OPENCL_LAYERS"), runtime.preload("opencl", {}))))
    variables = {"OPENCL_LAYERS": layers, "OFFLENS_CAPTURE": str(folder), "OFFLENS_INHERIT": "1", **_UNCACHED, **more}
    lasts = not more and not launcher.has_lasted  # the timing run, where no survey came before it
    return launcher.run(target.executable, variables | target.variables, run_kind, lasts), read_records(folder)


def _count(
    target: Target, launcher: Launcher, folder: Path, timed: Records, programs: Mapping[int, str], progress: Progress
) -> _Counted:
    from offlens.build.kernels import Uncountable, build_replay  # loads LLVM

    counted = _Counted()
    progress.step(f"kernels: building {len(programs)} program{plural(len(programs))} for the host")
    for program, driver in programs.items():
        try:
            counted.shapes[program] = build_replay(timed.programs.get(program, ()), folder / f"{program}.so", driver)
        except Uncountable as error:
            counted.refusals[program] = str(error)
    if counted.shapes:
        progress.step("kernels: counting")
        try:
            _run(target, launcher, folder / "counted", {"OFFLENS_REPLAY": str(folder)}, RunKind.KERNEL_COUNTING)
        except OfflensError as error:
            counted.failure = f"the counting run ended early: {str(error).partition(' during ')[0].rstrip('.')}"
        counted.records = read_records(folder / "counted")
    return counted


def _place(code: Code, timed: Records, counted: _Counted, finder: sources.Finder) -> Place | None:
    texts = [read_source(part.file) for part in timed.programs.get(code.program, ()) if part.kind == "source"]
    shapes = counted.shapes.get(code.program)
    if first := shapes and shapes.places.get(code.symbol):
        return sources.launch_place(first)
    return None if code.symbol.startswith("_Z") else finder.place(code.symbol, "\n".join(texts))


def _kernel(
    code: Code, accelerator: int, launches: Sequence[Command], counted: _Counted, place: Place | None
) -> Kernel:
    replays = [replay for replay in counted.records.replays.get(code, ()) if replay.lines["totals"]]
    batches = counting.batches(launches, replays, counted.shapes.get(code.program))
    share = sum(map(counting.replayed_items, replays)) / max(
        sum(math.prod(launch.global_size) for launch in launches), 1
    )
    why_not = counted.refusals.get(code.program) or counted.records.failures.get(code) or counted.failure
    kernel = Kernel(sources.sycl_name(code.symbol, place), code.symbol, place, accelerator, batches, min(share, 1.0))
    above = sources.lines_of(place.file)[: place.line][-2:] if place else []
    return replace(kernel, why_not_counted="" if replays else why_not, ported_from="".join(keys_in("\n".join(above))))


def _busy_s(commands: Sequence[Command]) -> float:
    """Returns for how long the busiest device of any process ran commands. Those that overlap count once."""
    busy_ns, ends_ns = defaultdict[tuple[str, int], int](int), defaultdict[tuple[str, int], int](int)
    for command in sorted(commands, key=lambda command: command.start_ns):
        busy_ns[command.clock] += max(command.end_ns - max(command.start_ns, ends_ns[command.clock]), 0)
        ends_ns[command.clock] = max(ends_ns[command.clock], command.end_ns)
    return max(busy_ns.values()) / 1e9


def _transfers(timed: Records) -> Iterator[Transfer]:
    for kind, direction in _DIRECTIONS.items():
        own = [command for command in timed.commands if command.kind == kind and command.size_bytes]
        sizes = [command.size_bytes for command in own]
        if direction == "to device":
            sizes += timed.initialised
        yield Transfer(direction, len(sizes), sum(sizes), sum(command.time_s for command in own))


def _cycle_bytes(launches: Mapping[tuple[Code, Accelerator], Sequence[Command]], counted: Records) -> float:
    touched: dict[int, float] = defaultdict(float)
    for code in (code for (code, _), own in launches.items() if len(own) > 1):
        for replay in (replay for replay in counted.replays.get(code, ()) if replay.lines["totals"]):
            for key, sizes in counting.footprints(replay, replay.work_items / counting.replayed_items(replay)).items():
                touched[key] = max(touched[key], *sizes)
    return sum(touched.values())


def _warnings(target: Target, run: Run, timed: Records) -> Iterator[str]:
    yield from target.notes
    if run.exit_status:
        yield f"The program exited with status {run.exit_status}, so it may not have launched all its kernels."
    if lost := sum(not command.end_ns for command in timed.commands if command.kind == KERNEL):
        yield f"{lost} launches failed, or had not finished when the program ended. They are left out."
