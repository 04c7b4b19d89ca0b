"""From the launches that were replayed to the work of all launches."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from offlens.collect.kernels.records import Command, Replay
from offlens.ir.instrument.kernels import ATOMIC, STORE, KernelShapes
from offlens.measured.accelerator import Accesses, Batch, Work

_MODES = ("load", "store", "atomic")
_BATCHES_PER_DOUBLING = 2


def size_class(work_items: int) -> int:
    return round(_BATCHES_PER_DOUBLING * math.log2(max(work_items, 1)))


def batches(launches: Iterable[Command], replays: Sequence[Replay], shapes: KernelShapes | None) -> tuple[Batch, ...]:
    """Returns the launches grouped by size, the longest group first.

    A launch that was not replayed is taken to be like the nearest that was, per work-item.
    """
    by_size: dict[int, list[Command]] = defaultdict(list)
    for launch in launches:
        by_size[size_class(math.prod(launch.global_size))].append(launch)
    known: dict[int, list[Replay]] = defaultdict(list)
    for replay in sorted(replays, key=lambda replay: replay.ordinal):
        known[size_class(replay.work_items)].append(replay)
    found = []
    for size, own in by_size.items():
        items, work = [math.prod(launch.global_size) for launch in own], None
        if known and shapes:
            similar = known[min(known, key=lambda known_size: abs(known_size - size))]
            work = _mean_work(similar, _represented(own, items, similar), len(own), shapes)
        local_size = own[0].local_size if any(own[0].local_size) else None
        time_s = sum(launch.time_s for launch in own)
        found.append(Batch(len(own), time_s, own[0].global_size, local_size, sum(items) / len(own), work))
    return tuple(sorted(found, key=lambda batch: -batch.time_s))


def _represented(launches: Sequence[Command], items: Sequence[int], replays: Sequence[Replay]) -> Counter[int]:
    """How many work-items each replay stands for. Processes that have a launch of the same number share it."""
    ordinals, shares = [replay.ordinal for replay in replays], Counter[int]()
    turns = Counter[int]()
    for launch, count in zip(launches, items, strict=True):
        after = bisect_left(ordinals, launch.ordinal)
        near = (at for at in (after - 1, after) if 0 <= at < len(ordinals))
        ordinal = ordinals[min(near, key=lambda at: abs(ordinals[at] - launch.ordinal))]
        first, last = bisect_left(ordinals, ordinal), bisect_left(ordinals, ordinal + 1)
        shares[first + turns[ordinal] % (last - first)] += count
        turns[ordinal] += 1
    return shares


def replayed_items(replay: Replay) -> int:
    return replay.lines["ran"][0][0]


def footprints(replay: Replay, scale: float) -> dict[int, tuple[float, float]]:
    """Bytes loaded and stored of each buffer, by `scale` times the work-items that ran."""
    regions = replay.lines["region"]
    return {key: (min(loaded * scale, size), min(stored * scale, size)) for key, size, loaded, stored in regions}


def _mean_work(replays: Sequence[Replay], represented: Counter[int], launches: int, shapes: KernelShapes) -> Work:
    operations, idle, instructions, sums = (defaultdict[str, float](float) for _ in range(4))
    sites: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0] * 6)
    for at, items in represented.items():
        replay = replays[at]
        scale = items / launches / replayed_items(replay)
        waiting = {
            shapes.site_blocks[site] for site, mode, count, *_ in replay.lines["site"] if count and mode != STORE
        }
        for number, count, watched, in_lockstep in replay.lines["block"]:
            block, idling = shapes.blocks[number], in_lockstep / watched - 1 if watched else 0.0
            for kind, per_block in block.operations.items():
                operations[kind] += per_block * count * scale
                idle[kind] += per_block * count * scale * idling
            instructions["barrier"] += block.barriers * count * scale
            if number in waiting:
                sums["waits"] += block.waits * count * scale
        for site, mode, count, size, local_count, local_size, *watches in replay.lines["site"]:
            instructions[f"global {_MODES[mode]}"] += count * scale
            instructions[f"local {_MODES[mode]}"] += local_count * scale
            sums[_MODES[mode]] += size * scale
            if mode != ATOMIC:
                sums["local"] += local_size * scale
            for column, value in enumerate((count, size, *watches)):
                sites[site, mode][column] += value * scale
        whole = replay.work_items / replayed_items(replay)
        sums["unique"] += sum(map(sum, footprints(replay, whole).values())) * scale / whole
        sums["group"] += replay.lines["totals"][0][0] * scale
        sums["queue"] += replay.lines["totals"][0][1] * scale
    accesses = [(mode, _accesses(mode, *totals)) for (_, mode), totals in sites.items() if totals[0]]
    return Work(
        operations=dict(operations),
        loaded_bytes=sums["load"],
        stored_bytes=sums["store"],
        local_bytes=sums["local"],
        unique_bytes=sums["unique"],
        group_bytes=sums["group"],
        accesses=tuple(access for mode, access in accesses if mode != ATOMIC),
        idle_operations={kind: count for kind, count in idle.items() if count},
        instructions={kind: count for kind, count in instructions.items() if count},
        footprints=tuple((items, size) for items, size in replays[represented.most_common(1)[0][0]].lines["tile"]),
        atomic_sectors=sum(access.count * access.pieces[0] for mode, access in accesses if mode == ATOMIC),
        atomic_queue=sums["queue"],
        waits=sums["waits"],
    )


def _accesses(
    mode: int, count: float, size: float, lanes: float, small: float, medium: float, large: float
) -> Accesses:
    """Returns a site's accesses. One that no watched work-item made is rare, and so has its sectors to itself."""
    pieces = (small / lanes, medium / lanes, large / lanes) if lanes else (1.0, 1.0, 1.0)
    return Accesses(count, size / count, pieces, mode == STORE)
