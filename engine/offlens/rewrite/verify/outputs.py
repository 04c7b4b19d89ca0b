"""Runs the original and the port, and compares what they print and the files that they write."""

import filecmp
import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from offlens.build.program import Build
from offlens.collect.launch import Launcher
from offlens.collect.run_kinds import RunKind
from offlens.common.errors import OfflensError
from offlens.common.progress import Progress
from offlens.isolation.runs import Files, ViewedFiles
from offlens.isolation.view import View
from offlens.rewrite.verify.comparing import text_difference

_FILTER_HINT = "If that is a timing, leave it out with --verify-command, as in 'grep -v seconds'."
_MOST_SAID = 600  # characters


@dataclass(frozen=True)
class _Run:
    status: int
    printed: dict[str, bytes]  # by what a message calls it
    view: View | None  # of the files afterwards; None where they are not compared


def differences(
    build: Build, port: Path, folder: Path, command: str | None, tolerance: float, progress: Progress
) -> list[str]:
    """Returns a sentence for each. With the user's `command`, only what that prints after each run is compared."""
    launcher, runs = Launcher(build.request), []
    if not build.request.isolates:
        progress.warn("Without isolation, both programs work on your real files, and those are not compared.")
    with ExitStack() as stack:
        programs = (("original", RunKind.ORIGINAL, Path(build.executable)), ("port", RunKind.PORT, port))
        for name, run_kind, executable in programs:
            progress.step(f"verify: running the {name}")
            files = stack.enter_context(launcher.untouched_files(run_kind, folder))
            runs.append(_run(launcher, files, executable, folder, command, run_kind))
        expected, found = runs
        problems = []
        if expected.status != found.status:
            problems.append(f"The port exited with status {found.status}, and the original with {expected.status}.")
        for name, text in expected.printed.items():
            if difference := text_difference(text, found.printed[name], tolerance):
                problems.append(f"In {name}, {difference}" + ("" if command else f"\n  {_FILTER_HINT}"))
        if expected.view and found.view:
            problems += _file_differences(expected.view, found.view, build.request.directory, tolerance)
        return problems


def read_if_there(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _run(
    launcher: Launcher, files: Files, executable: Path, folder: Path, command: str | None, run_kind: RunKind
) -> _Run:
    stdout, stderr = folder / "stdout", folder / "stderr"
    with stdout.open("wb") as launcher.stdout, stderr.open("wb") as launcher.stderr:
        try:
            status = launcher.run_on(files, executable, {"OFFLENS_PROBE_FOLDER": str(folder)}, run_kind).exit_status
        except OfflensError as error:
            said = _last_words(stderr.read_bytes())
            raise OfflensError(f"{error} It said: {said}" if said else str(error)) from error
    if command is None:
        printed = {"the output": stdout.read_bytes(), "the error output": stderr.read_bytes()}
        return _Run(status, printed, files.view if isinstance(files, ViewedFiles) else None)
    (both := folder / "printed").write_bytes(stdout.read_bytes() + stderr.read_bytes())
    with both.open("rb") as given, stdout.open("wb") as launcher.stdout, stderr.open("wb") as launcher.stderr:
        own_status, _ = launcher.execute(files, ("sh", "-c", command), "/bin/sh", {}, {0: given.fileno()}, run_kind)
    if own_status:
        said = _last_words(stdout.read_bytes() + stderr.read_bytes())
        raise OfflensError(f"--verify-command exited with status {own_status} after the {run_kind}. {said}".strip())
    return _Run(status, {"what --verify-command printed": stdout.read_bytes()}, None)


def _last_words(printed: bytes) -> str:
    return printed.decode(errors="replace").strip()[-_MOST_SAID:]


def _file_differences(expected: View, found: View, directory: str, tolerance: float) -> Iterator[str]:
    """Compilers and drivers of a GPU keep caches, which are no results.

    So outside the working folder only what the original wrote counts, and no hidden file. Inside it, only the hidden
    files that the port alone wrote are left out.
    """
    by_original, by_port = set(expected.changed_paths()), set(found.changed_paths())
    for path in sorted(by_original | by_port):
        name = os.path.relpath(path, os.path.realpath(directory))
        is_inside = not name.startswith("../")
        is_hidden = any(part.startswith(".") and part != ".." for part in name.split("/"))
        counts = (is_inside or not is_hidden) if path in by_original else (is_inside and not is_hidden)
        one, other = (_content_path(view, path) if counts else None for view in (expected, found))
        name = name if is_inside else path
        if one and other:
            if not filecmp.cmp(one, other, shallow=False):
                difference = text_difference(Path(one).read_bytes(), Path(other).read_bytes(), tolerance)
                yield from [f"In {name}, {difference}\n  {_FILTER_HINT}"] if difference else []
        elif one or other:
            yield f"There is a file {name} after the {'original' if one else 'port'} only."


def _content_path(view: View, path: str) -> str | None:
    """Returns the real file that holds what the view has at the path. None if that is no file."""
    node = view.node_at(path)
    return view.description(node) if node and node.is_file else None
