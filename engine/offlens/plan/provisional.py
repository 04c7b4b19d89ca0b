"""Carries a profile over an edit without a run: the new IR's work per iteration, times the trips already counted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from offlens.measured.profile import Evidence, Instance, Loop, Profile
from offlens.plan.tree import LoopTree
from offlens.source.bodies import Body
from offlens.source.identity import successors

Bodies = Mapping[int, Sequence[Body]]


def edited_profile(profile: Profile, old: Bodies, loops: Sequence[Loop], new: Bodies) -> tuple[Profile, set[int]]:
    """The profile keeps its ids and lines. With it come the edited loops that it can speak for.

    It cannot where a loop touches other arrays or calls other functions than before, nor anywhere once a loop
    has been added or removed: only a run knows their sizes and trips.
    """
    before = [loop for loop in profile.program.loops if not loop.library]
    after = [loop for loop in loops if not loop.library]
    became = successors(before, after)
    if profile.counts is None or not len(before) == len(became) == len(after):
        return profile, set()
    edited = {loop.id for loop in before if became[loop.id].fingerprint != loop.fingerprint}
    tree, instances, unknown = LoopTree(profile), list(profile.counts.instances), set()
    for loop in edited:
        was, now = old.get(loop), new.get(became[loop].id)
        for index in tree.of_loop[loop]:
            if was and now and _reach(was) == _reach(now):
                instances[index] = _adapted(instances[index], was, now)
            else:
                unknown |= {instances[outer].loop for outer in (index, *tree.ancestors(index))}
    checks = {loop: check for loop, check in profile.checks.items() if loop not in edited}
    return replace(profile, counts=replace(profile.counts, instances=tuple(instances)), checks=checks), edited - unknown


def _reach(copies: Sequence[Body]) -> list[set[str]]:
    largest = _largest(copies)
    return [set(largest.read_bytes), set(largest.written_bytes), largest.callees]


def _largest(copies: Sequence[Body]) -> Body:
    return max(copies, key=lambda body: sum(body.operations.values()))


def _adapted(instance: Instance, old_copies: Sequence[Body], new_copies: Sequence[Body]) -> Instance:
    was, now = _largest(old_copies), _largest(new_copies)
    # New work is taken to run as often as the old did on average, since branches skip some of it.
    executions = min(sum(instance.operations.values()) / max(sum(was.operations.values()), 1), instance.iterations)

    def shifted(counted: Mapping[str, int], before: Counter[str], after: Counter[str]) -> dict[str, int]:
        kinds = (kind for kind in (*counted, *after) if after[kind] or not before[kind])
        totals = {kind: round(counted.get(kind, 0) + executions * (after[kind] - before[kind])) for kind in kinds}
        return {kind: total for kind, total in totals.items() if total > 0}

    def growth(variable: str, writes: bool) -> float:
        before, after = (body.written_bytes if writes else body.read_bytes for body in (was, now))
        return after[variable] / before[variable] if before.get(variable) else 1.0

    operations = shifted(instance.operations, Counter(was.operations), Counter(now.operations))
    hoistable = shifted(instance.hoistable, Counter(was.hoistable), Counter(now.hoistable))
    return replace(
        instance,
        operations=operations,
        hoistable={kind: min(total, operations[kind]) for kind, total in hoistable.items() if kind in operations},
        accesses=tuple(
            replace(a, count=max(round(a.count * growth(a.variable, a.writes)), 1)) for a in instance.accesses
        ),
        recurrences=now.recurrences,
        load_depth=now.load_depth,
        evidence=_evidence(instance.evidence, new_copies),
    )


def _evidence(seen: Evidence, copies: Sequence[Body]) -> Evidence:
    """Only a proof without conditions stands: what a run had settled was settled for other code."""
    proofs = [body.proof for body in copies]
    unsettled = any(body.callees for body in copies) or any(
        p.open_questions or p.dependences or p.apart or p.trip_limits or p.unseen_calls or p.early_exit for p in proofs
    )
    uncounted = any(proof.test is None or proof.searches for proof in proofs)
    return Evidence(
        carried=tuple(variable for proof in proofs for variable in proof.carried),
        scalar_reductions=proofs[0].reductions,
        private=proofs[0].private,
        inductions=proofs[0].inductions,
        dependences=tuple(
            found.dependence for proof in proofs for found in proof.dependences if found.least_trips <= 2
        ),
        memory_reductions=proofs[0].memory_reductions,
        doubts=("it has not run since it was edited",) if unsettled else (),
        obstacle=seen.obstacle or ("its trip count is not known when it starts" if uncounted else ""),
    )
