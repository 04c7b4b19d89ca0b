"""The dependencies run: watches every access of the marked loops, and of their callees, in shadow memory."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from offlens.build.twin import shadow_twin
from offlens.collect.capture import Records, read_captures
from offlens.collect.subject import Subject
from offlens.findings import Dependence, Kind, Private, Reduction
from offlens.ir import library
from offlens.ir.watch import LOOP_BITS, SITES_PER_UNIT, Watched, WatchedSite, WatchList
from offlens.places import Place
from offlens.profile import Check, Counts, Loop, Profile, Program
from offlens.units import size_text

DEFAULT_SHADOW_BYTES = 8 << 30
_KINDS: tuple[Kind, ...] = ("RAW", "WAR", "WAW")
_REDUCTION, _PRIVATE, _OUTSIDE = 3, 4, 5


@dataclass(frozen=True)
class CheckLimits:
    calls: int = 0  # per loop; 0 is all
    shadow_bytes: int = DEFAULT_SHADOW_BYTES


def check_dependencies(
    subject: Subject, loops: Collection[Loop], counts: Counts | None, limits: CheckLimits
) -> dict[int, Check]:
    overlapping = (
        {each.loop for each in counts.instances if each.evidence.may_overlap} if counts and limits.calls else set()
    )
    watched = [
        Watched(
            loop.file, loop.line, loop.column, -1 if loop.library else loop.ordinal, loop.id, loop.id in overlapping
        )
        for loop in loops
    ]
    twin = shadow_twin(subject.build, subject.sources, watched, subject.cache, subject.progress)
    subject.progress.step(f"dependencies: checking {len(watched)} loop{'s' * (len(watched) != 1)}")
    with subject.capture_folder() as folder:
        variables = {"CAPTURE": folder, "CALL_LIMIT": limits.calls, "SHADOW_BYTES": limits.shadow_bytes}
        given = twin.start.variables | {f"OFFLENS_{name}": str(value) for name, value in variables.items()}
        run = subject.run(twin.start.executable, given, "dependencies run")
        processes = read_captures(folder, "dependencies run")
    records: Records = {kind: [row for each in processes for row in each[kind]] for kind in ("loop", "finding", "seen")}
    if run.exit_status:
        subject.progress.warn(f"The program exited with status {run.exit_status} in the dependencies run.")
    reader = _Reader(records, twin.lists, limits)
    return {loop.id: reader.check(loop, run.command) for loop in loops}


class _Reader:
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
        findings = [record[1:] for record in reversed(self._records["finding"]) if record[0] == loop.id]
        found = [(kind, self._sites[source], self._sites[sink], distance) for kind, source, sink, distance in findings]
        here = Place(loop.file, loop.line, loop.column, loop.function)
        dependences = (
            Dependence(
                _KINDS[kind],
                (source if kind == 0 else sink).name,
                source.place or here,
                sink.place or here,
                distance or None,
            )
            for kind, source, sink, distance in found
            if kind < len(_KINDS)
        )
        unseen = sorted({sink.name for kind, _, sink, _ in found if kind == _OUTSIDE} - self._defined)
        ran = [site for key, site in self._sites.items() if self._ran(key, loop)]
        return Check(
            command=command,
            calls=calls,
            checked_calls=checked,
            dependences=tuple(
                sorted(
                    set(dependences),
                    key=lambda d: (d.distance is None, d.distance, d.sink, d.source, d.kind, d.variable),
                )
            ),
            reductions=tuple(
                dict.fromkeys(Reduction(s.name, s.operator) for kind, _, s, _ in found if kind == _REDUCTION)
            ),
            private=tuple(dict.fromkeys(Private(s.name, s.used_after) for kind, _, s, _ in found if kind == _PRIVATE)),
            index_arrays=tuple(dict.fromkeys(name for site in ran for name in site.index_arrays)),
            unexecuted=self._unexecuted(loop, ran),
            stopped_after=retired,
            incomplete=self._incomplete(bool(too_large), unseen),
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
        if too_large:
            return (
                f"it is too large to check: one call may use {size_text(self._limits.shadow_bytes)} of shadow "
                "memory and "
                "two billion iterations. Check it on a smaller input, or raise --shadow-memory-limit"
            )
        names = dict.fromkeys(f"`{library.spoken_name(name)}`" if name else "a function pointer" for name in unseen)
        return f"it calls {', '.join(names)}, whose code cannot be seen" if names else ""


def surviving_checks(old: Profile, program: Program) -> dict[int, Check]:
    """The verdicts of loops whose code, and whose callees' code, is unchanged, at their new ids and lines."""

    def by_identity(loops: tuple[Loop, ...]) -> dict[tuple[str, str, str], list[Loop]]:
        alike = defaultdict(list)
        for loop in (loop for loop in loops if loop.fingerprint):
            alike[loop.file, loop.function, loop.fingerprint].append(loop)
        return alike

    now, kept = by_identity(program.loops), {}
    starts = [{(f.file, f.function): f.line for f in each.functions} for each in (old.program, program)]
    for identity, before in by_identity(old.program.loops).items():
        for was, loop in zip(before, now[identity], strict=True) if len(before) == len(now[identity]) else ():
            if was.id in old.checks:
                kept[loop.id] = _moved(old.checks[was.id], was, loop, starts)
    return kept


def _moved(check: Check, was: Loop, loop: Loop, starts: list[dict[tuple[str, str], int]]) -> Check:
    def move(place: Place) -> Place:
        if place.file == was.file and was.line <= place.line <= was.end_line:
            return replace(place, line=min(place.line + loop.line - was.line, loop.end_line))
        before, after = (each.get((place.file, place.function), 0) for each in starts)
        return replace(place, line=place.line + (after - before if before and after else 0))

    dependences = tuple(replace(each, source=move(each.source), sink=move(each.sink)) for each in check.dependences)
    return replace(check, dependences=dependences, unexecuted=tuple(map(move, check.unexecuted)))
