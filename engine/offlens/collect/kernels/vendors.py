"""Kernels from the counters of NVIDIA's and AMD's profilers."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from offlens.collect.kernels.amd import Amd
from offlens.collect.kernels.counters import Counts, Lacking, Range, Vendor
from offlens.collect.kernels.counting import size_class
from offlens.collect.kernels.exports import Launch, read_export
from offlens.collect.kernels.joining import Process, join_passes
from offlens.collect.kernels.nvidia import Nvidia
from offlens.collect.kernels.sources import imported_name
from offlens.collect.kernels.tables import NSIGHT
from offlens.common.errors import InputError
from offlens.measured.accelerator import Accelerator, Accesses, Batch, Kernel, KernelRun, Work
from offlens_devices import Device, device_of_card

_ELEMENT_BYTES = 8


@dataclass(frozen=True)
class _Measured:
    """One launch."""

    symbol: str
    card: Accelerator
    range: Range
    time_s: float
    counts: Counts | None
    lacks: str = ""  # the metric, if it has no counts of its own

    @property
    def kind(self) -> tuple[str, str, Range]:
        return self.symbol, self.card.name, self.range


def import_kernels(paths: Sequence[Path], baseline: Device | None, command: tuple[str, ...] = ()) -> KernelRun:
    """Adds up the launches of all ranks and runs. Without a `baseline`, a card's name selects its device file."""
    profiler, found = read_export(paths)
    vendor = Nvidia() if profiler == NSIGHT else Amd([launch for series in found for launch in series.launches])
    processes = join_passes(found, vendor)
    counted = [process for process in processes if process.counters]
    timed = [process for process in processes if not process.counters]
    launches, notes = _launches(counted, timed, vendor)
    cards = list({launch.card.name: launch.card for launch in launches}.values())
    if baseline and len(cards) > 1:
        names = " and ".join(card.name or "an unnamed one" for card in cards)
        raise InputError(f"--baseline-device names one GPU, but these kernels ran on {names}. Import them apart.")
    by_kernel = defaultdict[tuple[str, str], list[_Measured]](list)
    for launch in launches:
        by_kernel[launch.symbol, launch.card.name].append(launch)
    numbers = {card.name: number for number, card in enumerate(cards)}
    kernels: list[Kernel] = []
    for (_, card_name), own in by_kernel.items():
        kernels += _kernels(own, numbers[card_name])
    for process in counted:
        notes += (f"{copy} has the process and times of {process.path}, so they count once." for copy in process.copies)
    if len(counted) > 1:
        notes.append(f"Launches and times are the sums over {len(counted)} processes, as ranks or as runs.")
    unnamed = baseline.label if baseline else f"Unnamed {'NVIDIA' if profiler == NSIGHT else 'AMD'} GPU"
    return KernelRun(
        source=profiler,
        command=command or tuple(path.name for path in paths),
        elapsed_s=None,
        busy_s=sum(launch.time_s for launch in launches),
        accelerators=tuple(replace(card, name=card.name or unnamed) for card in cards),
        limits=tuple(baseline or _device_of(card) for card in cards),
        kernels=tuple(sorted(kernels, key=lambda kernel: -sum(batch.time_s for batch in kernel.batches))),
        transfers=None,
        warnings=tuple(dict.fromkeys(notes)),
    )


def _device_of(card: Accelerator) -> Device | None:
    """Returns the card's device file, unless the export shows only a part of that card."""
    device = device_of_card(card.name)
    return device if device and card.compute_units in (None, device["EU_count"]) else None


def _launches(counted: list[Process], timed: list[Process], vendor: Vendor) -> tuple[list[_Measured], list[str]]:
    """Returns every launch, and notes on them. `timed` are passes that time more launches than were counted."""
    launches, samples, notes = list[_Measured](), list[_Measured](), list[str]()
    for process in counted or timed:
        own = _measure(process, vendor)
        if not any(launch.counts for launch in own):
            raise _lacks(process, own[0].lacks, vendor)
        samples += own
        if process.is_timed_apart or not timed:
            launches += own
    if not timed:
        for process in counted:
            notes += vendor.notes(list(process.launches.values()), process.is_timed_apart)
    else:
        for process in timed:
            launches += _measure(process, vendor)
        _refuse_another_run(counted, timed, samples, launches)
    launches = _with_borrowed_counts(launches, samples)
    with_own = sum(launch.counts is not None for launch in samples)
    with_any = sum(launch.counts is not None for launch in launches)
    if with_any > with_own:
        notes.append(
            f"All {len(launches):,} launches were timed, and {with_own:,} counted. Their counters also stand for "
            f"{with_any - with_own:,} others of the same kernel and range."
        )
    return launches, notes


def _lacks(process: Process, metric: str, vendor: Vendor) -> InputError:
    hint = "Passes in other files join it if they have the same launches."
    return InputError(f"{process.path} lacks {metric}. {vendor.remedy} {hint}")


def _measure(process: Process, vendor: Vendor) -> list[_Measured]:
    try:
        return [_measured(launch, vendor) for launch in process.launches.values()]
    except Lacking as error:  # without a launch's time, every total would be wrong
        raise _lacks(process, str(error), vendor) from error


def _measured(launch: Launch, vendor: Vendor) -> _Measured:
    time_s = vendor.time_s(launch)
    timed = _Measured(launch.name, vendor.card(launch), vendor.range(launch), time_s, None)
    try:
        return replace(timed, counts=vendor.counts(launch))
    except Lacking as error:
        return replace(timed, lacks=str(error))


def _refuse_another_run(
    counted: list[Process], timed: list[Process], samples: list[_Measured], launches: list[_Measured]
) -> None:
    """Times can stand in for the counted launches only if they are of as many processes and of the same kernels."""
    waiting = sum(not process.is_timed_apart for process in counted)
    missing = {launch.symbol for launch in samples} - {launch.symbol for launch in launches}
    if waiting != len(timed) or missing:
        raise InputError(
            f"{timed[0].path} has times but no counters, and is not of the same processes and kernels as the files "
            "with counters. Give one of each kind for every rank, or leave it out."
        )


def _with_borrowed_counts(launches: list[_Measured], samples: list[_Measured]) -> list[_Measured]:
    """Gives a launch without counts the mean of those of the same kernel, card and range."""
    by_kind = defaultdict[tuple[str, str, Range], list[Counts]](list)
    for sample in samples:
        if sample.counts:
            by_kind[sample.kind].append(sample.counts)
    means = {kind: _mean(counts) for kind, counts in by_kind.items()}
    return [launch if launch.counts else replace(launch, counts=means.get(launch.kind)) for launch in launches]


def _mean(counts: Sequence[Counts]) -> Counts:
    """Returns the mean of each figure that all of them have."""

    def mean(tables: Sequence[dict[str, float]]) -> dict[str, float]:
        common = [key for key in tables[0] if all(key in table for table in tables)]
        return {key: sum(table[key] for table in tables) / len(tables) for key in common}

    return Counts(mean([count.operations for count in counts]), mean([count.levels_bytes for count in counts]))


def _kernels(launches: Sequence[_Measured], accelerator: int) -> list[Kernel]:
    """Returns the kernel. Launches that have no counts stand apart, so that their time does not lower its rates."""
    symbol = launches[0].symbol
    kernel, kernels = Kernel(imported_name(symbol), symbol, None, accelerator, ()), []
    if counted := [launch for launch in launches if launch.counts]:
        kernels.append(replace(kernel, batches=_batches(counted), counted_share=1.0))
    if others := [launch for launch in launches if not launch.counts]:
        reason = f"the profile lacks {others[0].lacks} of these launches"
        kernels.append(replace(kernel, batches=_batches(others), why_not_counted=reason))
    return kernels


def _batches(launches: Sequence[_Measured]) -> tuple[Batch, ...]:
    by_size = defaultdict[int, list[_Measured]](list)
    for launch in launches:
        by_size[size_class(math.prod(launch.range[0]))].append(launch)
    return tuple(sorted(map(_batch, by_size.values()), key=lambda batch: -batch.time_s))


def _batch(launches: Sequence[_Measured]) -> Batch:
    items = sum(math.prod(launch.range[0]) for launch in launches) / len(launches)
    counts = [launch.counts for launch in launches if launch.counts]
    work = _work(_mean(counts), items) if counts else None
    return Batch(len(launches), sum(launch.time_s for launch in launches), *launches[0].range, items, work)


def _work(counts: Counts, items: float) -> Work:
    levels = dict(counts.levels_bytes)
    last = levels.get("DRAM", levels.get("LLC", 0.0))
    second = levels.get("L2", last)
    dense = (_ELEMENT_BYTES / 32, _ELEMENT_BYTES / 64, _ELEMENT_BYTES / 128)  # the counters have paid for any scatter
    accesses = Accesses(max(levels.get("L1", 0), second) / _ELEMENT_BYTES, _ELEMENT_BYTES, dense, False)
    own = levels.pop("loaded", None), levels.pop("stored", None), levels.get("SLM")
    return Work(counts.operations, *own, last, second, (accesses,), waits=items, levels_bytes=levels)
