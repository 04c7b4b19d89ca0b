"""Finds a Kernel's arrays among the accesses that the counting run measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.kernel import Array, Mention
from offlens.measured.profile import Access, Instance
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
            array = _nearest(access, named) or _nearest(access, arrays) or next(iter(named), None)
            if array and not _is_to_other_memory(access, array, tree.instances[root], depth):
                found[array.name].append(Located(access, access.footprints_bytes[depth]))
    return found


def _last_word(name: str) -> str:
    """`mesh->weight` and `this.weight` are both `weight`. A callee may know an array by another name altogether."""
    return re.split(r"\W+", name.rstrip("[]*."))[-1].lower()


def _is_to_other_memory(access: Access, array: Array, head: Instance, depth: int) -> bool:
    """Returns whether the access stood still in the kernel's loop, though the array's on its line cannot.

    A callee's line stands for all its calls. Of `c ? fill(&a[8 * i]) : fill(local)`, only the second may have run.
    """
    pattern, mentions = access.patterns[depth], _on_line_of(access, array)
    stands_still = pattern is not None and pattern.regularity == 1 and not pattern.jump_bytes and head.least_trips > 1
    return stands_still and bool(mentions) and all(mention.moves_with == head.loop for mention in mentions)


def _nearest(access: Access, arrays: Sequence[Array]) -> Array | None:
    """Returns the array that is mentioned last before the access on its line, or else first after it."""
    column, candidates = access.place.column if access.place else 0, []
    for array in arrays:
        for mention in _on_line_of(access, array):
            distance = column - mention.column
            candidates.append(((distance < 0, abs(distance)), array))
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _on_line_of(access: Access, array: Array) -> list[Mention]:
    if access.place is None:
        return []
    wanted = access.place.line, access.writes, access.place.file
    return [mention for mention in array.mentions if (mention.line, mention.writes, mention.file) == wanted]
