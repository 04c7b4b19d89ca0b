"""Builds a port with its own command, in a scratch folder that stands for `/`.

The project's files are copied there. Everything beside them is a link to the real thing, so any relative path works.
"""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from offlens.common.errors import OfflensError
from offlens.rewrite.builds.written import PortBuild
from offlens.rewrite.edits import Change

_LARGEST_COPY_BYTES = 4 << 20  # a larger file is taken for data, which no build writes
_MOST_LINES = 12
# Files by which a folder is known to hold what some tool made, and no sources.
_MARKS_OF_OUTPUT = ("CMakeCache.txt", "pyvenv.cfg", "conda-meta")


def build_in(scratch: Path, build: PortBuild, changes: Sequence[Change], sources: Iterable[str]) -> Path:
    """Returns the program. `sources` are the user's files that the compiler reads."""
    output = Path(os.path.normpath(os.path.join(build.root, build.output_folder)))
    files = {*sources, *(step.source for step in build.recipe.steps), *(change.path for change in changes)}
    folders = {Path(build.root), output.parent}
    for folder in (folder for tree in build.trees for folder in _folders_of(tree, output)):
        folders.add(folder)
        files.update(str(path) for path in _entries(folder) if _is_small_file(path))
    folders.update(Path(os.path.realpath(os.path.dirname(file))) for file in files)
    copied = {Path(os.path.realpath(file)) for file in files}
    mirrored = {above for folder in folders for above in (folder, *folder.parents)}
    for folder in sorted(mirrored):
        _inside(scratch, folder).mkdir(parents=True, exist_ok=True)
        for path in (path for path in _entries(folder) if path not in mirrored and path != output):
            _mirror(path, scratch, is_copied=path in copied)
    for change in changes:
        _inside(scratch, Path(change.path)).unlink(missing_ok=True)
        _inside(scratch, Path(change.path)).write_bytes(change.after)
    command = build.command
    for tree in build.trees:  # an option of CMake may name a file of the project
        command = command.replace(f"={tree}/", f"={_inside(scratch, Path(tree))}/")
    _run(command, _inside(scratch, Path(build.root)), scratch, build)
    return _inside(scratch, Path(os.path.normpath(os.path.join(build.root, build.program))))


def _inside(scratch: Path, path: Path) -> Path:
    return scratch / path.relative_to("/")


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _folders_of(tree: str, output: Path) -> Iterator[Path]:
    for parent, names, _ in os.walk(tree):
        kept = [name for name in names if not name.startswith(".") and Path(parent, name) != output]
        names[:] = [name for name in kept if not any(os.path.exists(Path(parent, name, m)) for m in _MARKS_OF_OUTPUT)]
        yield Path(parent)


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _LARGEST_COPY_BYTES


def _mirror(path: Path, scratch: Path, is_copied: bool) -> None:
    copy = _inside(scratch, path)
    if path.is_symlink():
        target = Path(os.readlink(path))
        copy.symlink_to(_inside(scratch, target) if target.is_absolute() else target)
    elif is_copied and os.access(path, os.R_OK):
        shutil.copy2(path, copy)
    else:
        copy.symlink_to(path)


def _run(command: str, folder: Path, scratch: Path, build: PortBuild) -> None:
    jobs = str(os.cpu_count() or 1)
    variables = {"LC_ALL": "C", "MAKEFLAGS": f"-j{jobs}", "CMAKE_BUILD_PARALLEL_LEVEL": jobs, "PWD": str(folder)}
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        lines = done.stdout.decode(errors="replace").replace(str(scratch), "").splitlines()
        telling = (
            at
            for at, line in enumerate(lines)
            if any(word in line for word in ("error:", "Error", "undefined", "ld: cannot"))
        )
        first = next(telling, max(len(lines) - _MOST_LINES, 0))
        shown = "\n".join(f"  {line[:300]}" for line in lines[first : first + _MOST_LINES])
        raise OfflensError(f"The port does not build with `{build.command}`, so nothing was changed:\n{shown}")
