"""Runs the original and the port, each in a copy of the working directory, and says whether they agree."""

from __future__ import annotations

import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from offlens.build.discovery import discover
from offlens.build.program import Build, Request
from offlens.collect.launch import Launcher
from offlens.errors import OfflensError
from offlens.progress import Progress
from offlens.rewrite.fortran.port import FortranPort
from offlens.rewrite.fortran.verifying import build_port
from offlens.rewrite.kernel import Kernel
from offlens.rewrite.port import Porter
from offlens.rewrite.verify import building, comparing, probes

_HEAD = struct.Struct("=4q")
_MOST_COPIED_BYTES = 256_000_000
_FILTER_HINT = "If that is a timing, leave it out with --verify-command, as in 'grep -v seconds'."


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


@dataclass(frozen=True)
class _Run:
    status: int
    outputs: dict[str, bytes]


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
        expected, found = _run_both(build, executable, folder, check, progress)
        rows = [line.split(" ", 5) for line in _read(folder / "tallies").decode(errors="replace").splitlines()]
        outcomes = tuple(_outcome(each, rows, folder / "results", check.tolerance) for each in port.kernels)
    is_single = any(each.type.scalar.kind == "FLOAT" for kernel in port.kernels for each in probes.written(kernel))
    tolerance = comparing.TOLERANCES[4 if is_single else 8] if check.tolerance is None else check.tolerance
    problems = [each.problem for each in outcomes if each.problem] + list(
        _differences(expected, found, tolerance, check)
    )
    device = rows[0][5] if rows and rows[0][5] else None
    return Verification(device, bool(rows) and rows[0][4] == "1", tolerance, outcomes, tuple(problems))


def verify_fortran(port: FortranPort, check: Check, cache: Path, progress: Progress) -> Verification:
    build = _discover(check, cache)
    with tempfile.TemporaryDirectory(prefix="offlens-verify-") as name:
        progress.step("verify: building the port")
        executable = build_port(build, port, check.compiler, Path(name))
        expected, found = _run_both(build, executable, Path(name), check, progress)
    tolerance = comparing.TOLERANCES[8] if check.tolerance is None else check.tolerance
    return Verification(None, False, tolerance, (), tuple(_differences(expected, found, tolerance, check)))


def _discover(check: Check, cache: Path) -> Build:
    build = discover(check.request, cache)
    if not build.is_direct or build.request.launcher or any(image.is_found for image in build.images):
        raise OfflensError(
            "--verify needs an executable that it can start itself and link anew. Name one that runs the loop after "
            "`--`, without a launcher, or port without --verify."
        )
    return build


def _run_both(build: Build, executable: Path, folder: Path, check: Check, progress: Progress) -> tuple[_Run, _Run]:
    directory = Path(check.request.directory)
    launcher = Launcher(replace(check.request, directory=str(_place(folder, directory))))
    progress.step("verify: running the original")
    expected = _run(launcher, Path(build.executable), directory, folder, check, "run of the original")
    progress.step("verify: running the port")
    return expected, _run(launcher, executable, directory, folder, check, "run of the port")


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _place(folder: Path, directory: Path) -> Path:
    return folder / "run" / directory.relative_to(directory.anchor)


def _copy_directory(directory: Path, folder: Path) -> Path:
    """Very large files, and all that lies around the directory, are linked so that relative paths still lead there."""

    def copy(source: str, target: str) -> None:
        if Path(source).is_file() and Path(source).stat().st_size <= _MOST_COPIED_BYTES:
            shutil.copy2(source, target)
        else:
            Path(target).symlink_to(source)

    def ignored(inside: str, names: list[str]) -> list[str]:
        return [name for name in names if name in (".git", ".offlens") or Path(inside, name) == folder]

    shutil.rmtree(folder / "run", ignore_errors=True)
    shutil.copytree(directory, _place(folder, directory), True, ignored, copy)
    for entry in (entry for parent in directory.parents for entry in parent.glob("*")):
        if not _place(folder, entry).exists():
            _place(folder, entry).symlink_to(entry)
    return _place(folder, directory)


def _stamps(place: Path) -> dict[Path, int]:
    return {file: file.stat().st_mtime_ns for file in place.rglob("*") if file.is_file() and not file.is_symlink()}


def _run(launcher: Launcher, executable: Path, directory: Path, folder: Path, check: Check, what: str) -> _Run:
    place = _copy_directory(directory, folder)
    before, variables = _stamps(place), {"OFFLENS_PROBE_FOLDER": str(folder)}
    streams = folder / "stdout", folder / "stderr"
    with streams[0].open("wb") as launcher.stdout, streams[1].open("wb") as launcher.stderr:
        try:
            status = launcher.run(executable, variables, what).exit_status
        except OfflensError as error:
            said = streams[1].read_text(errors="replace").strip()[-600:]
            raise OfflensError(f"{error}{f' It said: {said}' * bool(said)}") from error
    if check.command is None:
        written = {
            str(file.relative_to(place)): file.read_bytes()
            for file, at in _stamps(place).items()
            if before.get(file) != at
        }
        return _Run(status, {"the output": _read(streams[0]), "the error output": _read(streams[1]), **written})
    done = subprocess.run(
        check.command, shell=True, cwd=place, input=b"".join(map(_read, streams)), capture_output=True
    )
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").strip()[-600:]
        raise OfflensError(f"--verify-command exited with status {done.returncode} after the {what}. {said}".strip())
    return _Run(status, {"what --verify-command printed": done.stdout})


def _differences(expected: _Run, found: _Run, tolerance: float, check: Check) -> Iterator[str]:
    if expected.status != found.status:
        yield f"The port exited with status {found.status}, and the original with {expected.status}."
    for name in {**expected.outputs, **found.outputs}:
        difference = comparing.text_difference(expected.outputs.get(name, b""), found.outputs.get(name, b""), tolerance)
        if difference:
            yield f"In {name}, {difference}" + f"\n  {_FILTER_HINT}" * (check.command is None)


def _records(path: Path, loop: int) -> Iterator[tuple[int, bool, bytes]]:
    if path.exists():
        with path.open("rb") as file:
            while len(head := file.read(_HEAD.size)) == _HEAD.size:
                own, position, is_port, size_bytes = _HEAD.unpack(head)
                if own == loop:
                    yield position, bool(is_port), file.read(size_bytes)
                else:
                    file.seek(size_bytes, 1)


def _outcome(kernel: Kernel, rows: list[list[str]], results: Path, tolerance: float | None) -> LoopOutcome:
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
