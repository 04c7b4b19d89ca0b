"""Whether each source loop may run in parallel, and on what grounds."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from offlens.measured.findings import (
    PARALLEL_TYPES,
    Basis,
    Dependence,
    DependenceKind,
    DependencyType,
    Private,
    Reduction,
)
from offlens.measured.profile import Check, Counts, Evidence, Instance, Loop, Profile
from offlens.plan.options import PlanOptions

T = TypeVar("T")
_TYPE_OF_KIND = {
    DependenceKind.RAW: DependencyType.DEPENDENT_RAW,
    DependenceKind.WAR: DependencyType.DEPENDENT_WAR,
    DependenceKind.WAW: DependencyType.DEPENDENT_WAW,
}
_NO_CHECK = Check((), 0, 0)


@dataclass(frozen=True)
class Verdict:
    type: DependencyType
    basis: Basis
    dependences: tuple[Dependence, ...] = ()
    reductions: tuple[Reduction, ...] = ()
    private: tuple[Private, ...] = ()
    notes: tuple[str, ...] = ()
    warning: str = ""
    checkable: bool = False  # a dependencies run could settle it
    only_claimed: bool = False  # it is parallel on the word of a pragma, which a dependencies run could test

    @property
    def is_parallel(self) -> bool:
        return self.type in PARALLEL_TYPES

    @property
    def is_proved_parallel(self) -> bool:
        return self.is_parallel and self.basis is Basis.PROOF

    @property
    def is_assumed(self) -> bool:
        return self.type in (DependencyType.PARALLEL_ASSUMED, DependencyType.DEPENDENT_ASSUMED)


def _distinct(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _one_per_variable(dependences: Iterable[Dependence]) -> tuple[Dependence, ...]:
    first: dict[tuple[DependenceKind, str], Dependence] = {}
    for dependence in dependences:
        first.setdefault((dependence.kind, dependence.variable), dependence)
    return tuple(sorted(first.values(), key=lambda dependence: list(DependenceKind).index(dependence.kind)))


def _no_verdict(*reasons: str) -> Verdict:
    return Verdict(DependencyType.DEPENDENT_ASSUMED, Basis.ASSUMPTION, notes=reasons)


def judge(profile: Profile, loop: Loop, instances: list[Instance], options: PlanOptions) -> Verdict:
    """One dependent caller makes the loop dependent: a port replaces it for all of them."""
    doubt = profile.program.doubts.get(loop.file)
    repeating = [instance for instance in instances if instance.most_trips > 1]
    found = _no_verdict(doubt) if doubt else _from_evidence(profile, loop, repeating or instances, options)
    if found.is_parallel and (inductions := _distinct(instance.evidence.inductions for instance in instances)):
        names = ", ".join(f"`{name}`" for name in inductions)
        note = f"it is parallel only after the induction of {names} is substituted by a function of the loop's counter"
        found = replace(found, notes=(*found.notes, note))
    if loop.id in options.set_dependency:
        return replace(found, type=DependencyType.DEPENDENT_USER, basis=Basis.USER, checkable=False)
    if loop.id in options.set_parallel:
        return replace(
            found,
            type=DependencyType.PARALLEL_USER,
            basis=Basis.USER,
            checkable=False,
            warning=_contradiction(found, "--set-parallel"),
        )
    return found if doubt else _with_construct(loop, found)


def if_all_parallel(verdicts: dict[int, Verdict]) -> dict[int, Verdict]:
    """The verdicts if a dependencies run found no dependence in any loop that it could settle."""
    settled = {
        loop: replace(found, type=DependencyType.PARALLEL_WORKLOAD)
        for loop, found in verdicts.items()
        if found.checkable
    }
    return verdicts | settled


def _with_construct(loop: Loop, found: Verdict) -> Verdict:
    if loop.is_assignment and not found.is_proved_parallel:
        return Verdict(DependencyType.PARALLEL_EXPLICIT, Basis.CONSTRUCT)
    if loop.threaded and found.dependences:
        race = f"its threads race: it has a {found.dependences[0].kind} dependence on `{found.dependences[0].variable}`"
        return replace(found, warning=race)
    if loop.explicit and found.dependences:
        return replace(found, warning=_contradiction(found, "its pragma"))
    if loop.threaded:
        notes = found.notes if found.basis is Basis.DEPENDENCIES_RUN else ()
        return replace(
            found, type=DependencyType.PARALLEL_PROGRAMMING_MODEL, basis=Basis.CONSTRUCT, notes=notes, checkable=False
        )
    if loop.explicit:
        claimed = found.checkable
        return replace(
            found, type=DependencyType.PARALLEL_EXPLICIT, basis=Basis.CONSTRUCT, checkable=False, only_claimed=claimed
        )
    return found


def _contradiction(found: Verdict, claim: str) -> str:
    if not found.dependences:
        return ""
    first = found.dependences[0]
    return f"{claim} calls it parallel, but it has a {first.kind} dependence on `{first.variable}`"


def _from_evidence(profile: Profile, loop: Loop, instances: list[Instance], options: PlanOptions) -> Verdict:
    evidence = [instance.evidence for instance in instances]
    check, distrust = profile.checks.get(loop.id, _NO_CHECK), _why_runs_show_nothing(profile)
    lapse = why_lapsed(check, profile.counts) if check.calls else ""
    seen = _NO_CHECK if distrust or lapse else check
    proved = _distinct(known.carried + known.dependences for known in evidence)
    observed = [found for found in seen.dependences if not _is_reduction(found, seen, evidence)]
    dependences = _one_per_variable((*proved, *observed))
    accumulated = [known.scalar_reductions + known.memory_reductions for known in evidence]
    dependent = {dependence.variable for dependence in dependences}
    reductions = tuple(r for r in _distinct([*accumulated, seen.reductions]) if r.variable not in dependent)
    private = _distinct([*(known.private for known in evidence), seen.private])
    private = tuple({p.variable: p for p in reversed(private) if p.variable not in dependent}.values())
    if dependences:
        basis, notes = (Basis.PROOF, ()) if proved else (Basis.DEPENDENCIES_RUN, _coverage(seen, profile))
        return Verdict(_TYPE_OF_KIND[dependences[0].kind], basis, dependences, reductions, private, notes)
    if obstacles := _distinct([known.obstacle] for known in evidence if known.obstacle):
        return _no_verdict(*obstacles)
    doubts = _distinct(known.doubts for known in evidence)
    if not instances:
        doubts = ("its scalars are examined only with --collect=tripcounts",)
    conditions = _distinct(known.conditions for known in evidence)
    if not doubts and not conditions:
        return Verdict(
            DependencyType.PARALLEL_REDUCTION if reductions else DependencyType.PARALLEL_PROVEN,
            Basis.PROOF,
            (),
            reductions,
            private,
        )
    if distrust:
        return _no_verdict(distrust)
    parallel = DependencyType.PARALLEL_REDUCTION if reductions else DependencyType.PARALLEL_WORKLOAD
    if not doubts and profile.counts and profile.counts.changed_inputs:
        doubts = (f"{os.path.basename(profile.counts.changed_inputs[0])} has changed since the counting run",)
    if not doubts:
        calls = sum(instance.calls for instance in instances)
        notes = (f"all {calls:,} calls were checked", *(f"in this run {condition}" for condition in conditions))
        return Verdict(parallel, Basis.COUNTING_RUN, (), reductions, private, notes)
    if seen.incomplete:
        return _no_verdict(seen.incomplete)
    if seen.checked_calls and instances:
        arrays = _distinct([*(known.index_arrays for known in evidence), seen.index_arrays])
        notes = tuple(f"it rests on the values in `{name}`, which another input may change" for name in arrays)
        return Verdict(parallel, Basis.DEPENDENCIES_RUN, (), reductions, private, (*_coverage(seen, profile), *notes))
    if lapse:
        doubts = (lapse, *doubts)
    assumed = DependencyType.DEPENDENT_ASSUMED if options.assume_dependencies else DependencyType.PARALLEL_ASSUMED
    return Verdict(assumed, Basis.ASSUMPTION, notes=doubts, checkable=True)


def _is_reduction(found: Dependence, check: Check, evidence: list[Evidence]) -> bool:
    """Whether what a run found lies between the accesses of a minimum and its index, which only the proof knows."""
    is_whole = bool(evidence) and not check.stopped_after
    return is_whole and all({found.source, found.sink} <= set(known.reduced_at) for known in evidence)


def why_lapsed(check: Check, counts: Counts | None) -> str:
    """Why a dependencies run no longer says anything of the program, or nothing if it still does.

    Any code may compute a loop's indices and pointers, so a change anywhere counts.
    """
    if counts is None or check.code != counts.code:
        return "the program's code has changed since the loop was checked"
    if check.changed_inputs:
        return f"{os.path.basename(check.changed_inputs[0])} has changed since the loop was checked"
    return ""


def _why_runs_show_nothing(profile: Profile) -> str:
    """Any part of a program may compute a loop's indices, so a run counts only if all of the twin is faithful."""
    for file in profile.program.doubts:
        return (
            f"only a run could show it, and the copy that runs may differ from the program in {os.path.basename(file)}"
        )
    survey, counts = profile.survey, profile.counts
    is_same_command = survey and counts and survey.run.command == counts.run.command
    if survey and counts and is_same_command and survey.run.exit_status != counts.run.exit_status:
        return "only a run could show it, and the copy that runs exits with another status than the program"
    return ""


def _coverage(check: Check, profile: Profile) -> tuple[str, ...]:
    notes = [f"{check.checked_calls:,} of {check.calls:,} calls were checked"]
    if profile.counts and check.command != profile.counts.run.command:
        notes[0] += f", in a run of `{shlex.join(check.command)}`"
    if check.stopped_early:
        notes.append("checking stopped soon after the first dependence")
    elif check.stopped_after:
        notes.append(f"checking stopped after {check.stopped_after:,} iterations and a million conflicts")
    if check.unexecuted:
        places = dict.fromkeys(f"{place.file.rpartition('/')[2]}:{place.line}" for place in check.unexecuted)
        notes.append(f"the branches at {', '.join(places)} never ran")
    return tuple(notes)
