"""The dependencies run: watches every access of the marked loops, and of their callees, in shadow memory."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from offlens.build.twin import shadow_twin
from offlens.collect.capture import Records, read_captures
from offlens.collect.grounds import environment_digest
from offlens.collect.run_kinds import RunKind
from offlens.collect.subject import Subject
from offlens.common.errors import OfflensError
from offlens.common.places import Place
from offlens.common.units import plural, size_text
from offlens.ir import library
from offlens.ir.watch import LOOP_BITS, SITES_PER_UNIT, Watched, WatchedSite, WatchList
from offlens.measured.findings import Dependence, DependenceKind, Private, Reduction
from offlens.measured.profile import Check, Counts, Loop

DEFAULT_SHADOW_BYTES = 8 << 30
_KINDS = (DependenceKind.RAW, DependenceKind.WAR, DependenceKind.WAW)  # by the number that the runtime writes
_REDUCTION, _PRIVATE, _OUTSIDE = 3, 4, 5


@dataclass(frozen=True)
class CheckLimits:
    calls: int = 0  # per loop; 0 is all
    shadow_bytes: int = DEFAULT_SHADOW_BYTES
    stops_at_first: bool = False  # a loop is checked only until soon after its first dependence


def check_dependencies(
    subject: Subject,
    loops: Collection[Loop],
    marked: Collection[Loop],
    counts: Counts,
    limits: CheckLimits,
    rerun: bool,
) -> dict[int, Check]:
    """Checks `loops` in a twin that can check all the `marked` ones, so that a later choice needs no other twin.

    `rerun` says that the run has the command and the input of the counting run, and so makes the same calls.
    """
    twin = shadow_twin(
        subject.build, subject.sources, _watched(marked, counts, limits), subject.cache, subject.progress
    )
    calls = _expected_calls(loops, counts) if rerun else {}
    settings = {"CALL_LIMIT": limits.calls, "SHADOW_BYTES": limits.shadow_bytes}
    stopping = _stopping_at_first(loops, counts) if limits.stops_at_first else set()
    if calls and _may_end_early(subject, counts):
        settings["END_EARLY"] = 1
    subject.progress.step(f"dependencies: checking {len(loops)} loop{plural(len(loops))}")
    with subject.capture_folder() as folder, subject.capture_folder() as orders:
        lines = [f"{len(subject.program.loops) + 1}"]
        lines += [f"{loop.id} {calls.get(loop.id, 0)} {int(loop.id in stopping)}" for loop in loops]
        (orders / "wanted").write_text("\n".join(lines))
        variables = {"CAPTURE": folder, "WANTED": orders / "wanted", **settings}
        given = twin.start.variables | {f"OFFLENS_{name}": str(value) for name, value in variables.items()}
        run = subject.run(twin.start.executable, given, RunKind.DEPENDENCIES)
        processes = read_captures(folder, RunKind.DEPENDENCIES)
    if rerun and run.exit_status not in (0, counts.run.exit_status):
        raise OfflensError(
            f"The program exited with status {run.exit_status} in the dependencies run but with "
            f"{counts.run.exit_status} in the counting run, so it did other work. See what it printed above."
        )
    if run.exit_status and not rerun:
        subject.progress.warn(f"The program exited with status {run.exit_status} in the dependencies run.")
    records: Records = {
        kind: [row for process in processes for row in process[kind]] for kind in ("loop", "finding", "seen")
    }
    reader, checks = _Reader(records, twin.lists, limits), {}
    for loop in loops:
        check = reader.check(loop, run.command)
        stopped_early = bool(check.stopped_after) and loop.id in stopping
        checks[loop.id] = replace(
            check,
            stopped_early=stopped_early,
            calls=max(check.calls, calls.get(loop.id, 0)) if stopped_early else check.calls,
            code=counts.code,
            environment=environment_digest(subject),
            inputs=run.inputs,
        )
    return checks


def _watched(loops: Collection[Loop], counts: Counts, limits: CheckLimits) -> list[Watched]:
    overlapping = {instance.loop for instance in counts.instances if instance.evidence.may_overlap and limits.calls}
    watched = []
    for loop in loops:
        ordinal = -1 if loop.library else loop.ordinal
        watched.append(Watched(loop.file, loop.line, loop.column, ordinal, loop.id, loop.id in overlapping))
    return watched


def _stopping_at_first(loops: Collection[Loop], counts: Counts) -> set[int]:
    """Returns the ids of the loops that may stop at their first dependence.

    One that keeps a minimum and its index in memory may not: to the run, that looks like a dependence.
    """
    return {loop.id for loop in loops} - {found.loop for found in counts.instances if found.evidence.reduced_at}


def _expected_calls(loops: Collection[Loop], counts: Counts) -> dict[int, int]:
    """Returns each loop's calls in the counting run, by its id.

    A library's call is left out: it may stand for several loops, which the two twins count apart.
    """
    calls = dict.fromkeys((loop.id for loop in loops if not loop.library), 0)
    for instance in counts.instances:
        if instance.loop in calls:
            calls[instance.loop] += instance.calls
    return calls


def _may_end_early(subject: Subject, counts: Counts) -> bool:
    """Whether the run can stop once it has nothing left to check, with nobody waiting for it and no file cut short."""
    request = subject.build.request
    is_alone = (
        subject.build.is_direct and not request.launcher and not any(instance.threads for instance in counts.instances)
    )
    return is_alone and request.isolates and not request.start_paused and not subject.part


def _nearest_first(found: Dependence) -> tuple[bool, int, Place, Place, DependenceKind, str]:
    return found.distance is None, found.distance or 0, found.sink, found.source, found.kind, found.variable


class _Reader:
    """Turns the records of a dependencies run into a Check for each loop."""

    def __init__(self, records: Records, lists: tuple[WatchList, ...], limits: CheckLimits) -> None:
        self._records, self._limits = records, limits
        self._sites = {unit.key * SITES_PER_UNIT + at: site for unit in lists for at, site in enumerate(unit.sites)}
        self._defined = {name for unit in lists for name in unit.defined}
        self._seen: dict[int, int] = defaultdict(int)
        for key, loops in records["seen"]:
            self._seen[key] |= loops

    def check(self, loop: Loop, command: tuple[str, ...]) -> Check:
        copies = [record[1:] for record in self._records["loop"] if record[0] == loop.id]
        calls, checked, too_large, retired = (sum(copy[at] for copy in copies) for at in range(4))
        here = Place(loop.file, loop.line, loop.column, loop.function)
        dependences, reductions, private, callees = set[Dependence](), list[Reduction](), list[Private](), set[str]()
        findings = [record[1:] for record in reversed(self._records["finding"]) if record[0] == loop.id]
        for kind, source_key, sink_key, distance in findings:
            source, sink = self._sites[source_key], self._sites[sink_key]
            if kind == _REDUCTION:
                reductions.append(Reduction(sink.name, sink.operator))
            elif kind == _PRIVATE:
                private.append(Private(sink.name, sink.used_after))
            elif kind == _OUTSIDE:
                callees.add(sink.name)
            else:
                variable = source.name if _KINDS[kind] is DependenceKind.RAW else sink.name
                places = source.place or here, sink.place or here
                dependences.add(Dependence(_KINDS[kind], variable, *places, distance or None))
        ran = [site for key, site in self._sites.items() if self._ran(key, loop)]
        return Check(
            command=command,
            calls=calls,
            checked_calls=checked,
            dependences=tuple(sorted(dependences, key=_nearest_first)),
            reductions=tuple(dict.fromkeys(reductions)),
            private=tuple(dict.fromkeys(private)),
            index_arrays=tuple(dict.fromkeys(name for site in ran for name in site.index_arrays)),
            unexecuted=self._unexecuted(loop, ran),
            stopped_after=retired,
            incomplete=self._incomplete(bool(too_large), sorted(callees - self._defined)),
            too_large=bool(too_large),
        )

    def _ran(self, key: int, loop: Loop) -> bool:
        return bool(self._seen.get(key, 0) >> loop.id % LOOP_BITS & 1)

    def _unexecuted(self, loop: Loop, ran: list[WatchedSite]) -> tuple[Place, ...]:
        """Branches of the loop's body, and of the functions that it called, that no copy of it took."""
        possible = (
            site.place
            for key, site in self._sites.items()
            if site.kind == "branch"
            and (loop.id in site.loops or self._ran(key - key % SITES_PER_UNIT + site.entry, loop))
        )
        return tuple(sorted(set(filter(None, possible)) - {site.place for site in ran if site.kind == "branch"}))

    def _incomplete(self, too_large: bool, unseen: list[str]) -> str:
        """Returns why the run gives no verdict on a loop, or nothing."""
        if too_large:
            return (
                f"it is too large to check: one call may use {size_text(self._limits.shadow_bytes)} of shadow "
                "memory and "
                "two billion iterations. Check it on a smaller input, or raise --shadow-memory-limit"
            )
        names = dict.fromkeys(map(library.spoken_name, unseen))
        return f"it calls {', '.join(names)}, whose code cannot be seen" if names else ""
