"""Makes one set of records out of those of all threads and processes. Contexts with the same path become one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from offlens.collect.capture import Records

_UNNAMED_SITES = 2  # small blocks and the stack


def _added(one: Iterable[int], other: Iterable[int]) -> list[int]:
    return [a + b for a, b in zip(one, other, strict=True)]


def _tallies(one: list[int], other: list[int]) -> list[int]:
    least = min((tally[2] for tally in (one, other) if tally[0]), default=0)
    return [*_added(one[:2], other[:2]), least, max(one[3], other[3]), *_added(one[4:], other[4:])]


def _patterns(one: list[int], other: list[int]) -> list[int]:
    """Adds two patterns. The first keeps its address, so that those of one loop stay comparable."""
    return [one[0], one[1] if one[2] else other[1], *_added(one[2:], other[2:])]


def _sites(one: list[int], other: list[int]) -> list[int]:
    return [*one[:2], *_added(one[2:4], other[2:4]), max(one[4], other[4])]


# For each kind: what the leading numbers are (a context, a site, a process, or else), and how the rest add up.
_KINDS: dict[str, tuple[str, Callable[[list[int], list[int]], list[int]]]] = {
    "entered": ("c-", _added),
    "loop": ("c-", _tallies),
    "transfer": ("c-s", _added),
    "overlap": ("c---", _added),
    "group": ("c-", _added),
    "reuse": ("c-", _added),
    "hull": ("c-sp", lambda one, other: [min(one[0], other[0]), max(one[1], other[1])]),
    "footprint": ("c-c-", _added),
    "pattern": ("c-c-", _patterns),
    "handover": ("c-c-s-", _added),
    "site": ("s", _sites),
}


def merge(processes: Sequence[Records]) -> Records:
    """Returns the records of all processes as one set.

    A `hull` gains its process, and `threads` says how many threads of one process ran each block.
    """
    merger = _Merger()
    for number, records in enumerate(processes):
        merger.add(number, records)
    return merger.records()


class _Merger:
    def __init__(self) -> None:
        self._contexts: dict[tuple[int, int, int], int] = {}
        self._sites: dict[tuple[int, int], int] = {}
        self._counters: dict[int, list[int]] = {}
        self._threads: dict[int, list[int]] = {}
        self._rows: dict[str, dict[tuple[int, ...], list[int]]] = defaultdict(dict)
        self._flows: list[list[int]] = []
        self._folded = 0

    def add(self, process: int, records: Records) -> None:
        contexts = self._add_nodes(records["node"])
        sites = {number: number for number in range(_UNNAMED_SITES + 1)}
        for row in records["site"]:
            row[1] = contexts.get(row[1], row[1])
            sites[row[0]] = self._sites.setdefault((row[1], row[2]), len(self._sites) + _UNNAMED_SITES + 1)
        records["hull"] = [[*row[:3], process, *row[3:]] for row in records["hull"]]
        renamed = {"c": contexts, "s": sites}
        for kind, (roles, combine) in _KINDS.items():
            rows = self._rows[kind]
            for row in records[kind]:
                key = tuple(
                    renamed[role][number] if role in renamed else number
                    for role, number in zip(roles, row, strict=False)
                )
                rows[key] = combine(rows[key], row[len(key) :]) if key in rows else row[len(key) :]
        first = len(self._flows)
        for number, parent, site, owner, *rest in records["flow"]:
            self._flows.append([first + number, parent and first + parent, sites[site], contexts[owner], *rest])
        self._folded += records["folded"][0][0]

    def _add_nodes(self, nodes: list[list[int]]) -> dict[int, int]:
        """Adds one process's contexts, and returns the merged number of each."""
        contexts, running = {0: 0}, defaultdict[int, list[list[int]]](list)
        for number, _, key, parent, call, *counters in sorted(nodes):
            merged = contexts[number] = self._contexts.setdefault(
                (key, contexts[parent], call), len(self._contexts) + 1
            )
            self._counters[merged] = _added(self._counters[merged], counters) if merged in self._counters else counters
            running[merged].append(counters)
        for merged, by_thread in running.items():
            if len(by_thread) > 1:
                threads = [len(by_thread) - block.count(0) for block in zip(*by_thread, strict=True)]
                self._threads[merged] = list(map(max, threads, self._threads.get(merged, threads)))
        return contexts

    def records(self) -> Records:
        found: Records = defaultdict(list, flow=self._flows, folded=[[self._folded]])
        found["node"] = [[number, *path, *self._counters[number]] for path, number in self._contexts.items()]
        found["threads"] = [[number, *threads] for number, threads in self._threads.items()]
        found |= {kind: [[*key, *rest] for key, rest in rows.items()] for kind, rows in self._rows.items()}
        return found
