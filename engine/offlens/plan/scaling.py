"""Extrapolates a profile to a problem size that was not run.

Every count, span and stride of a loop instance follows its own power of the size, found from the two
runs that are nearest to the target. Host time follows the operations, as if the host's caches coped alike.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from offlens.common.errors import InputError
from offlens.measured.profile import Access, Counts, Handover, Handovers, Instance, Pattern, Profile, Span, Survey
from offlens.plan.tree import LoopTree

_SNAP = 0.12  # an exponent this near to a whole number comes from terms such as n - 2


class _Law:
    def __init__(self, far: float, near: float, target: float) -> None:
        self._far, self._near, self._target = far, near, target

    def __call__(self, far: float, near: float) -> float:
        """Fits `value^(1/k) = a * size + b` for a whole exponent k, and else a plain power."""
        if far == near or far * near <= 0:
            return near
        sign, far, near = math.copysign(1, near), abs(far), abs(near)
        exponent = math.log(near / far) / math.log(self._near / self._far)
        whole = round(exponent)
        if whole > 0 and abs(exponent - whole) <= _SNAP * whole:
            low, high = far ** (1 / whole), near ** (1 / whole)
            root = high + (high - low) * (self._target - self._near) / (self._near - self._far)
            return float(sign * max(root, 1.0) ** whole)
        return float(sign * near * (self._target / self._near) ** (exponent if abs(exponent) > _SNAP else 0))

    def count(self, far: float, near: float) -> int:
        return round(self(far, near)) or int(near > 0)

    def counts(self, far: Mapping[str, int], near: Mapping[str, int]) -> dict[str, int]:
        return {kind: self.count(far.get(kind, 0), count) for kind, count in near.items()}


def extrapolate(runs: Sequence[tuple[float, Profile]], target: float) -> Profile:
    usable = sorted((run for run in runs if run[1].counts), key=lambda run: (abs(math.log(run[0] / target)), -run[0]))
    if len(usable) < 2:
        raise InputError("Projecting to a size needs runs at two sizes. Collect each with --problem-size=N first.")
    (near_size, near), (far_size, far) = usable[:2]
    assert near.counts and far.counts
    law, trees = _Law(far_size, near_size, target), (LoopTree(far), LoopTree(near))
    earlier = dict(zip(_identities(trees[0]), far.counts.instances, strict=True))
    pairs = [
        (earlier.get(key, instance), instance)
        for key, instance in zip(_identities(trees[1]), near.counts.instances, strict=True)
    ]
    counts = replace(near.counts, instances=tuple(_instance(law, *pair) for pair in pairs))
    counts = _with_objects_and_flows(law, far.counts, counts)
    handovers = _handovers(law, (far.counts, near.counts), trees, counts)
    scaled = replace(near, counts=replace(counts, functions=(), handovers=handovers), kernels=None)
    return replace(scaled, survey=_survey(near.survey, trees[1], LoopTree(scaled)) if near.survey else None)


def _identities(tree: LoopTree) -> list[tuple[object, ...]]:
    keys: list[tuple[object, ...]] = []
    for index, instance in enumerate(tree.instances):
        path = tuple(tree.instances[outer].loop for outer in (index, *tree.ancestors(index)))
        keys.append((path, instance.functions, sum(key[:2] == (path, instance.functions) for key in keys)))
    return keys


def _instance(law: _Law, far: Instance, near: Instance) -> Instance:
    alike = [(a.variable, a.writes) for a in far.accesses] == [(a.variable, a.writes) for a in near.accesses]
    growth = law(far.iterations, near.iterations) / max(near.iterations, 1)
    origins = [{a.object: a for a in reversed(instance.accesses)} for instance in (far, near)]
    accesses = (
        _access(law, a, b, origins[0][a.object], origins[1][b.object])
        if alike
        else replace(b, count=round(b.count * growth))
        for a, b in zip(far.accesses if alike else near.accesses, near.accesses, strict=True)
    )
    spans = zip(far.spans if len(far.spans) == len(near.spans) else near.spans, near.spans, strict=True)
    names = ("calls", "iterations", "least_trips", "most_trips", "lockstep_iterations", "loaded_bytes", "stored_bytes")
    scaled = {name: law.count(getattr(far, name), getattr(near, name)) for name in names}
    return replace(
        near,
        **scaled,  # type: ignore[arg-type]
        measured_calls=max(round(near.measured_calls * scaled["calls"] / near.calls), 1),
        operations=law.counts(far.operations, near.operations),
        hoistable=law.counts(far.hoistable, near.hoistable),
        accesses=tuple(accesses),
        branches=tuple(
            replace(b, operations={k: round(n * growth) for k, n in b.operations.items()}) for b in near.branches
        ),
        spans=tuple(_span(law, *pair) for pair in spans),
    )


def _span(law: _Law, far: Span, near: Span) -> Span:
    needed, written = law(far.needed_bytes, near.needed_bytes), law(far.written_bytes, near.written_bytes)
    return Span(
        near.object, law(far.instances, near.instances), needed, written, law(far.touched_bytes, near.touched_bytes)
    )


def _access(law: _Law, far: Access, near: Access, far_origin: Access, near_origin: Access) -> Access:
    """Addresses are scaled as distances from the first access to the same object."""

    def pattern(
        a: Pattern | None, b: Pattern | None, a_origin: Pattern | None, b_origin: Pattern | None
    ) -> Pattern | None:
        if not (a and b and a_origin and b_origin):
            return b
        distance = round(law(a.address - a_origin.address, b.address - b_origin.address))
        stride, jump = round(law(a.stride_bytes, b.stride_bytes)), law(a.jump_bytes, b.jump_bytes)
        return replace(b, stride_bytes=stride, jump_bytes=jump, address=b_origin.address + distance)

    offsets = tuple(round(law(a, b)) for a, b in zip(far.offsets, near.offsets, strict=False))
    return replace(
        near,
        count=law.count(far.count, near.count),
        offsets=offsets if len(offsets) == len(near.offsets) else near.offsets,
        patterns=tuple(map(pattern, far.patterns, near.patterns, far_origin.patterns, near_origin.patterns)),
        footprints_bytes=tuple(map(law, far.footprints_bytes, near.footprints_bytes)),
    )


def _with_objects_and_flows(law: _Law, far: Counts, near: Counts) -> Counts:
    sizes = {(object.name, object.place): object.largest_bytes for object in far.objects}
    objects = (
        replace(o, largest_bytes=law.count(sizes.get((o.name, o.place), 0), o.largest_bytes)) for o in near.objects
    )
    flows = near.flows
    if [(f.parent, f.instance) for f in far.flows] == [(f.parent, f.instance) for f in near.flows]:
        flows = tuple(replace(b, count=law.count(a.count, b.count)) for a, b in zip(far.flows, near.flows, strict=True))
    return replace(near, objects=tuple(objects), flows=flows)


def _handovers(
    law: _Law, runs: tuple[Counts, Counts], trees: tuple[LoopTree, LoopTree], scaled: Counts
) -> Handovers | None:
    """`runs` and `trees` are the far and the near one. A handover that only the near run has grows with its object."""
    far, near = runs
    if far.handovers is None or near.handovers is None:
        return None
    identities = [[*_identities(tree), None] for tree in trees]  # the last is for NO_PARENT

    def key(handover: Handover, run: int) -> tuple[object, ...]:
        memory, of_instance = runs[run].objects[handover.object], identities[run]
        namesakes = sum(other.place == memory.place for other in runs[run].objects[: handover.object])
        return memory.place, namesakes, of_instance[handover.giver], of_instance[handover.taker]

    def extrapolated(of_far: tuple[Handover, ...], of_near: tuple[Handover, ...]) -> tuple[Handover, ...]:
        earlier, found = {key(handover, 0): handover for handover in of_far}, []
        for handover in of_near:
            if before := earlier.get(key(handover, 1)):
                size_bytes = law.count(before.size_bytes, handover.size_bytes)
                times = law.count(before.times, handover.times)
                most_times = law.count(before.most_times, handover.most_times)
                found.append(replace(handover, size_bytes=size_bytes, times=times, most_times=most_times))
            else:
                then_bytes, now_bytes = (counts.objects[handover.object].largest_bytes for counts in (near, scaled))
                growth = now_bytes / then_bytes if then_bytes else 1.0
                found.append(replace(handover, size_bytes=round(handover.size_bytes * growth)))
        return tuple(found)

    return Handovers(
        extrapolated(far.handovers.pages, near.handovers.pages),
        extrapolated(far.handovers.elements_read, near.handovers.elements_read),
        extrapolated(far.handovers.elements_written, near.handovers.elements_written),
    )


def _survey(survey: Survey, measured: LoopTree, scaled: LoopTree) -> Survey:
    def work(tree: LoopTree, loop: int) -> float:
        return sum(sum(tree.instances[at].operations.values()) + 1 for at in tree.of_loop[loop])

    growth: list[float] = []
    for node in survey.tree:
        inherited = growth[node.parent] if node.parent >= 0 else 1.0
        growth.append(
            work(scaled, node.loop) / work(measured, node.loop) if node.loop in measured.of_loop else inherited
        )
    return replace(
        survey, tree=tuple(replace(n, self_s=n.self_s * g) for n, g in zip(survey.tree, growth, strict=True))
    )
