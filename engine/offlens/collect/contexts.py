"""The counting run's records, sorted by the calling context that they belong to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from offlens.collect.capture import Records
from offlens.collect.reuse import reuse_distances
from offlens.ir.shape import FunctionShape, UnitShape

LoopKey = tuple[int, int]  # a context's id, and the state of one of its loops
Hulls = dict[tuple[int, int], tuple[int, int]]  # the lowest and highest address, by site and process


class LoopTally(NamedTuple):
    finished: int = 0  # calls that did not end in an exception or `exit`
    trips: int = 0
    least: int = 0
    most: int = 0
    lockstep: int = 0
    measured: int = 0
    weight: int = 0  # calls that the measured ones stand for
    weighted_trips: int = 0


@dataclass(eq=False)
class Context:
    """One function as called along one path."""

    id: int
    shape: FunctionShape
    parent: Context | None
    call: int  # in the parent
    counters: list[int]
    threads: list[int] = field(default_factory=list)  # that ran each block, where the function ran on several
    entered: set[int] = field(default_factory=set)  # calls that reached instrumented code
    loops: dict[int, LoopTally] = field(default_factory=dict)
    transfers: dict[int, list[list[int]]] = field(default_factory=lambda: defaultdict(list))
    overlaps: dict[int, set[tuple[int, int]]] = field(default_factory=lambda: defaultdict(set))
    group_bytes: dict[int, int] = field(default_factory=dict)
    reuses: dict[int, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    hulls: dict[int, Hulls] = field(default_factory=lambda: defaultdict(dict))
    footprints: dict[tuple[int, LoopKey], int] = field(default_factory=dict)
    patterns: dict[tuple[int, LoopKey], list[int]] = field(default_factory=dict)


def read_contexts(records: Records, units: Sequence[UnitShape]) -> dict[int, Context]:
    """Returns the contexts by id. Each comes after its parent."""
    shapes = {function.key: function for unit in units for function in unit.functions}
    contexts: dict[int, Context] = {}
    for number, key, parent, call, *counters in sorted(records["node"]):
        contexts[number] = Context(number, shapes[key], contexts.get(parent), call, counters)
    for number, *threads in records["threads"]:
        contexts[number].threads = threads
    for number, call in records["entered"]:
        contexts[number].entered.add(call)
    for number, state, *tally in records["loop"]:
        contexts[number].loops[state] = LoopTally(*tally)
    for number, state, *transfer in records["transfer"]:
        contexts[number].transfers[state].append(transfer)
    for number, state, writer, other in records["overlap"]:
        contexts[number].overlaps[state].add((writer, other))
    for number, group, total in records["group"]:
        contexts[number].group_bytes[group] = total
    for number, group, armed, *bins in records["reuse"]:
        contexts[number].reuses[group] = reuse_distances(armed, bins)
    for number, group, site, process, low, high in records["hull"]:
        contexts[number].hulls[group][site, process] = low, high
    for number, group, owner, state, total in records["footprint"]:
        contexts[number].footprints[group, (owner, state)] = total
    for number, trace, owner, state, *pattern in records["pattern"]:
        contexts[number].patterns[trace, (owner, state)] = pattern
    return contexts
