"""Reads the lines that the counting and dependence runtimes write when each process ends."""

from collections import defaultdict
from pathlib import Path

from offlens.collect.run_kinds import RunKind
from offlens.common.errors import OfflensError

Records = dict[str, list[list[int]]]
_VERSION = 1


def rank_of(capture: Path) -> int:
    """Returns the MPI rank of the process that wrote the file, or -1."""
    return int(capture.name.partition("_")[0])


def read_captures(folder: Path, run_kind: RunKind) -> list[Records]:
    """Returns, for each process, the numbers on each line, grouped by the word that starts the line."""
    files = sorted((file for file in folder.iterdir() if file.suffix != ".partial"), key=rank_of)
    if not files or len(files) < len(list(folder.iterdir())):
        raise OfflensError(
            f"The {run_kind} left no results. Either the disk is full, a process was killed, or the program replaced "
            "itself with `exec`: name the program that does the work."
        )
    try:
        return list(map(_read, files))
    except ValueError as error:
        raise damaged(run_kind) from error


def damaged(run_kind: RunKind) -> OfflensError:
    return OfflensError(
        f"The records of the {run_kind} are damaged. The program may have written over them: look for stray writes "
        "with -fsanitize=address."
    )


def _read(path: Path) -> Records:
    records: Records = defaultdict(list, rank=[[rank_of(path)]])
    with path.open() as file:
        for line in file:
            kind, *numbers = line.split()
            records[kind].append(list(map(int, numbers)))
    if records["version"] != [[_VERSION]]:
        raise ValueError(path)
    return records
