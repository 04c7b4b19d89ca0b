"""Dependences in words."""

from offlens.measured.findings import LOCATED_EXTREMES, Dependence, DependenceKind, Private, Reduction
from offlens.model.projection import LoopResult

_VERBS = {
    DependenceKind.RAW: ("written", "read"),
    DependenceKind.WAR: ("read", "overwritten"),
    DependenceKind.WAW: ("written", "overwritten"),
}
_REMEDIES = {
    DependenceKind.RAW: "Reading old values from a second array, or a scan or wavefront order, usually removes it.",
    DependenceKind.WAR: "Writing the results to a second array usually removes it.",
    DependenceKind.WAW: "A private copy per iteration, or an atomic update, usually removes it.",
}


def verbs(dependence: Dependence) -> tuple[str, str]:
    """Returns what happens at the source, and at the sink."""
    return _VERBS[dependence.kind]


def describe(dependence: Dependence) -> str:
    first, then = verbs(dependence)
    distance = dependence.distance
    later = (
        f"{distance:,} {'iteration' if distance == 1 else 'iterations'} later" if distance else "in a later iteration"
    )
    source, sink = dependence.source.line, dependence.sink.line
    return f"{dependence.kind}: `{dependence.variable}` is {first} on line {source} and {then} on line {sink}, {later}."


def remedy(dependence: Dependence) -> str:
    return _REMEDIES[dependence.kind]


def describe_reduction(reduction: Reduction) -> str:
    if reduction.operator.startswith("="):
        return f"`{reduction.variable}` is a reduction: a flag that is only ever set to {reduction.operator[2:]}."
    if extreme := LOCATED_EXTREMES.get(reduction.operator):
        return f"`{reduction.variable}` is a reduction: it is taken from the iteration with the {extreme}."
    return f"`{reduction.variable}` is a reduction with {reduction.operator}."


def describe_private(private: Private) -> str:
    after = {True: ", and its last value is used after the loop", None: "; its last value may be used after the loop"}
    return f"`{private.variable}` is private{after.get(private.used_after, '')}."


def explain(result: LoopResult) -> list[str]:
    """Returns a sentence or two for each thing that a loop's verdict rests on."""
    return [
        *(f"{describe(dependence)} {remedy(dependence)}" for dependence in result.dependencies),
        *map(describe_reduction, result.reductions),
        *map(describe_private, result.private),
        *(f"{note[0].upper()}{note[1:]}." for note in result.dependency_notes),
    ]
