"""Finds a Kernel's arrays among the accesses that the counting run measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.kernel import Array
from offlens.measured.profile import Access
from offlens.plan.tree import LoopTree


@dataclass(frozen=True)
class Located:
    access: Access
    span_bytes: float  # of the access's group, in one launch


def locate(tree: LoopTree, root: int, arrays: Sequence[Array]) -> dict[str, list[Located]]:
    """Returns the accesses to each array, by its name. One that the run never touched has none."""
    found: dict[str, list[Located]] = {array.name: [] for array in arrays}
    names = {array.name: _last_word(array.name) for array in arrays}
    for index in tree.subtree(root):
        depth = (index, *tree.ancestors(index)).index(root)
        for access in tree.instances[index].accesses:
            variable = _last_word(access.variable)
            named = [array for array in arrays if names[array.name] == variable]
            if array := _nearest(access, named) or _nearest(access, arrays) or next(iter(named), None):
                found[array.name].append(Located(access, access.footprints_bytes[depth]))
    return found


def _last_word(name: str) -> str:
    """`mesh->weight` and `this.weight` are both `weight`. A callee may know an array by another name altogether."""
    return re.split(r"\W+", name.rstrip("[]*."))[-1].lower()


def _nearest(access: Access, arrays: Sequence[Array]) -> Array | None:
    """Returns the array that is mentioned last before the access on its line, or else first after it."""
    place, candidates = access.place, []
    for array in arrays:
        for mention in array.mentions:
            if place and (mention.line, mention.writes, mention.file) == (place.line, access.writes, place.file):
                distance = place.column - mention.column
                candidates.append(((distance < 0, abs(distance)), array))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
