"""Settles, with what the counting run saw, the conditions that a static proof left open."""

from collections.abc import Collection

from offlens.collect.contexts import Context, LoopTally
from offlens.common.places import Place
from offlens.ir import library
from offlens.ir.shape import NOWHERE, Proof, Scope
from offlens.measured.findings import Dependence, DependenceKind
from offlens.measured.profile import Evidence


def conditions_of(proof: Proof) -> tuple[str, ...]:
    """Returns, in words, what a proof rests on that another input may change."""
    stated = (
        (proof.apart, "its pointers did not overlap"),
        (proof.trip_limits, "its subscripts stayed within their rows"),
        (proof.unseen_calls, "the branches that call other code never ran"),
        (proof.early_exit, "it was never left early"),
    )
    return tuple(text for applies, text in stated if applies)


def weigh(
    context: Context, scope: Scope, most_trips: int, foreign_calls: Collection[tuple[str, Place | None]]
) -> Evidence:
    """Returns what a loop's proof and its counts in one context say of its dependences.

    `foreign_calls` are the calls that ran inside the loop and that left its translation unit.
    """
    proof = scope.proof
    doubts = list(proof.open_questions)
    doubts += [f"it calls {library.spoken_name(name)}" for name in sorted({name for name, _ in foreign_calls})]
    tally = context.loops.get(scope.state, LoopTally())
    calls = sum(context.counters[block] for block in scope.enter_blocks)
    close = [pair for pair in proof.apart if not _stayed_apart(context, scope, *pair, tally.measured == calls)]
    groups = context.shape.groups
    doubts += [f"`{groups[writer].variable}` and `{groups[other].variable}` may overlap" for writer, other in close[:3]]
    if not all(_stayed_within(context, context.shape.scopes[at], most) for at, most in proof.trip_limits):
        doubts.append("a subscript may run into the next row")
    dependences = [proved.dependence for proved in proof.dependences if proved.least_trips <= most_trips]
    stateful = {(name, place) for name, place in foreign_calls if name in library.STATEFUL and place}
    for name, place in sorted(stateful) if most_trips > 1 else ():
        dependences.append(Dependence(DependenceKind.RAW, f"the state of {name}", place, place, 1))
    return Evidence(
        carried=proof.carried,
        scalar_reductions=proof.reductions,
        private=proof.private,
        dependences=tuple(dependences),
        memory_reductions=proof.memory_reductions,
        doubts=tuple(dict.fromkeys(doubts)),
        conditions=conditions_of(proof),
        index_arrays=proof.index_arrays,
        may_overlap=bool(close),
        obstacle=_obstacle(context, scope, calls),
        inductions=proof.inductions,
        reduced_at=proof.reduced_at,
    )


def _stayed_apart(context: Context, scope: Scope, writer: int, other: int, every_call_measured: bool) -> bool:
    """Whether two groups of accesses never overlapped, or at least in no one call, as when two buffers swap roles."""
    first, second = context.hulls[writer], context.hulls[other]
    if not any(first[site][0] < second[site][1] and second[site][0] < first[site][1] for site in first.keys() & second):
        return True
    return every_call_measured and (writer, other) not in context.overlaps[scope.state]


def _stayed_within(context: Context, scope: Scope, most_trips: int) -> bool:
    tally = context.loops.get(scope.state, LoopTally())
    return tally.most <= most_trips and tally.finished == sum(context.counters[block] for block in scope.enter_blocks)


def _obstacle(context: Context, scope: Scope, calls: int) -> str:
    """Returns why the loop's iterations cannot be numbered in advance, or nothing."""
    if scope.state == NOWHERE:
        return "it never repeats"
    if scope.proof.test is None:
        return "its trip count is not known when it starts"
    tested, went_on = (context.counters[block] for block in scope.proof.test)
    if tested - went_on < calls:
        return "it is left before its last iteration"
    return "it stops at the first iteration that meets a condition" if scope.proof.searches else ""
