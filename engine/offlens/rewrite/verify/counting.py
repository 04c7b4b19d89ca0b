"""What `runtime/traffic/` counted in a run of the port: the calls of each loop, launches and bytes."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offlens.common.source_text import printable_source
from offlens.measured.profile import Loop
from offlens.rewrite.edits import Change
from offlens.rewrite.verify.runs import Run, Runner
from offlens.source.ported import key_of, keys_in


@dataclass
class Counts:
    """Launches and bytes are known only on some devices, and there is a `device` just then."""

    calls: Counter[tuple[str, int, bool]] = field(default_factory=Counter)  # by file, line, and whether on the device
    device: str | None = None
    is_gpu: bool = False
    launches: int = 0
    to_device_bytes: int = 0
    from_device_bytes: int = 0
    has_shared_memory: bool = False
    has_lost_count: bool = False


def counted_run(
    runner: Runner, executable: Path, folder: Path, given: Mapping[str, str], follows_pages: bool
) -> tuple[Run, Counts]:
    """Only a run that `follows_pages` counts the bytes of shared memory. It is slower, and may disturb the program."""
    captures = Path(tempfile.mkdtemp(dir=folder))
    variables = {**given, "OFFLENS_CAPTURE": str(captures)}
    if follows_pages:
        variables["OFFLENS_FOLLOW_PAGES"] = "1"
    run, counts = runner.port(executable, variables), Counts()
    for capture in captures.iterdir():
        for line in os.fsdecode(capture.read_bytes()).splitlines():
            _add(counts, *line.split(" ", 1))
    return run, counts


def _add(counts: Counts, kind: str, rest: str = "") -> None:
    if kind == "device":
        is_gpu, name = rest.split(" ", 1)
        counts.device, counts.is_gpu = name.strip(), is_gpu == "1"
    elif kind == "traffic":
        counts.launches, counts.to_device_bytes, counts.from_device_bytes, shared, lost = map(int, rest.split())
        counts.has_shared_memory, counts.has_lost_count = bool(shared), bool(lost)
    elif kind == "loop":
        on_device, on_host, line, file = rest.split(" ", 3)
        counts.calls[file, int(line), True] += int(on_device)
        counts.calls[file, int(line), False] += int(on_host)


def calls_by_loop(counts: Counts, loops: Iterable[Loop], changes: Sequence[Change]) -> Counter[tuple[int, bool]]:
    """Returns the calls by loop id, and whether on the device. A call is of the loop whose comment is next above it."""
    ids = {key_of(loop): loop.id for loop in loops}
    marks = {change.path: _marks(change.after) for change in changes}
    found: Counter[tuple[int, bool]] = Counter()
    for (file, line, on_device), calls in counts.calls.items():
        above = {path: [at for at in lines if at <= line] for path, lines in marks.items()}
        candidates = [path for path in marks if above[path]]
        if candidates:
            path = max(candidates, key=lambda path: (_common_ending(path, file), above[path][-1]))
            if loop := ids.get(marks[path][above[path][-1]]):
                found[loop, on_device] += calls
    return found


def _marks(text: bytes) -> Mapping[int, str]:
    """Returns the key of each ported loop, by the line of its comment."""
    return {at: key for at, line in enumerate(printable_source(text).split("\n"), 1) for key in keys_in(line)}


def _common_ending(one: str, other: str) -> int:
    """Returns in how many last parts two paths agree. The compiler knew the file by a relative path, in a copy."""
    return len(os.path.commonprefix([one.split("/")[::-1], other.split("/")[::-1]]))
