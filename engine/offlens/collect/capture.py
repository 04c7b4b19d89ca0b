"""Reads the lines that the counting and dependence runtimes write when the program ends."""

from collections import defaultdict
from pathlib import Path

from offlens.errors import OfflensError

Records = dict[str, list[list[int]]]
_VERSION = 1


def read_capture(path: Path, what: str) -> Records:
    """The numbers of each line, by the word that starts it."""
    if not path.exists():
        raise OfflensError(
            f"The {what} left no results. Either the disk is full, or the program replaced itself with `exec`: "
            "name the program that does the work."
        )
    records: Records = defaultdict(list)
    with path.open() as file:
        for line in file:
            kind, *numbers = line.split()
            records[kind].append(list(map(int, numbers)))
    assert records["version"] == [[_VERSION]]
    return records
