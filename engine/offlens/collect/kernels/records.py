"""Reads what the OpenCL layer wrote in each process of a run."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from offlens.build.program import ProgramPart
from offlens.measured.accelerator import Accelerator

KERNEL = 0
_CPU, _GPU = 2, 4


class Code(NamedTuple):
    """Names a kernel alike in every process and run."""

    program: int
    symbol: str


@dataclass(frozen=True)
class Command:
    kind: int
    accelerator: Accelerator
    clock: tuple[str, int]  # the process and the device
    start_ns: int
    end_ns: int  # 0 if it failed or never finished
    size_bytes: int
    code: Code | None
    ordinal: int
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]

    @property
    def time_s(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9


@dataclass(frozen=True)
class Replay:
    ordinal: int
    work_items: int
    lines: dict[str, list[list[int]]]


@dataclass
class Records:
    processes: int = 0  # that loaded the layer
    commands: list[Command] = field(default_factory=list)
    drivers: dict[Accelerator, str] = field(default_factory=dict)
    programs: dict[int, list[ProgramPart]] = field(default_factory=dict)
    initialised: list[int] = field(default_factory=list)  # sizes of buffers that were made from the host's data
    replays: dict[Code, list[Replay]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[Code, str] = field(default_factory=dict)


def read_records(folder: Path) -> Records:
    records = Records()
    for path in sorted(file for file in folder.iterdir() if not file.suffix):
        records.processes += 1
        process = _Process(path, records)
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            for line in (line for line in file if line.endswith("\n")):  # a killed process may leave half of one
                head, *texts = line[:-1].split("\t")
                kind, *numbers = head.split()
                process.read(kind, list(map(int, numbers)), texts)
    return records


class _Process:
    def __init__(self, path: Path, records: Records) -> None:
        self._path, self._records = path, records
        self._accelerators: dict[int, Accelerator] = {}
        self._codes: dict[int, Code] = {}
        self._contents: dict[int, ProgramPart] = {}
        self._links: dict[int, dict[int, None]] = defaultdict(dict)
        self._replay: dict[str, list[list[int]]] = {}

    def read(self, kind: str, numbers: list[int], texts: list[str]) -> None:
        records, first = self._records, numbers[0]
        if kind == "command":
            _, device, start_ns, end_ns, size_bytes, code, ordinal, dimensions, *sizes = numbers
            ranges = tuple(sizes[:dimensions]), tuple(sizes[3 : 3 + dimensions])
            what = first, self._accelerators[device], (self._path.name, device), start_ns, end_ns, size_bytes
            records.commands.append(Command(*what, self._codes.get(code), ordinal, *ranges))
        elif kind == "device":
            name, platform, version, driver, library = (text.strip() for text in texts)
            self._accelerators[first] = accelerator_of(name, numbers[1], platform, version, driver, *numbers[2:])
            records.drivers[self._accelerators[first]] = library
        elif kind == "content":
            self._contents[first] = ProgramPart(texts[0], Path(f"{self._path}.{first}"), "", "")
        elif kind == "specialised" and (base := self._contents.get(numbers[1])):
            self._contents[first] = replace(base, constants=(*base.constants, (numbers[2], numbers[3])))
        elif kind == "program" and (base := self._contents.get(numbers[1])):
            records.programs[first] = [replace(base, options=texts[0], directory=texts[1])]
        elif kind == "linked":
            self._links[first][numbers[1]] = None
            records.programs[first] = [
                part for linked in self._links[first] for part in records.programs.get(linked, ())
            ]
        elif kind == "kernel":
            self._codes[first] = Code(numbers[1], texts[0])
        elif kind == "initialised":
            records.initialised.append(first)
        elif kind == "failed":
            records.failures[self._codes[first]] = texts[0]
        elif kind == "replay":
            self._replay = defaultdict(list)
            records.replays[self._codes[first]].append(Replay(numbers[1], numbers[2], self._replay))
        elif kind in ("tile", "ran", "block", "totals", "site", "region"):
            self._replay[kind].append(numbers)


def accelerator_of(
    name: str, type_bits: int, platform: str, version: str, driver: str, units: int, memory_bytes: int
) -> Accelerator:
    """A simulator claims to be every type of device, and is no GPU."""
    if type_bits & _CPU:
        return Accelerator(name, "CPU", platform, version, driver, units, memory_bytes)
    return Accelerator(
        name, "GPU" if type_bits & _GPU else "accelerator", platform, version, driver, units, memory_bytes
    )
