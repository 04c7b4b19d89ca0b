"""Whether a work-item reads only what it has written itself, so that a copy of its own would serve."""

from collections.abc import Sequence
from functools import reduce

from offlens.kernel.symbolic.contexts import Context
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.references import Reference, members, subscripts
from offlens.polyhedra.isl import Set


def is_written_first(sets: Polyhedra, accesses: Sequence[Reference], depth: int) -> bool:
    """`accesses` are all of one array, in the order of execution. `depth` is that of the range in a context."""
    return all(
        access.writes or _is_covered(sets, access, accesses[:position], depth)
        for position, access in enumerate(accesses)
    )


def inputs_that_read_unset(sets: Polyhedra, stores: Sequence[Reference], read: Reference, depth: int) -> Set:
    """Returns the inputs for which `read` may find an element that none of the earlier `stores` has set."""
    unset = _touched(sets, read, len(read.context), sets.domain(read.context))
    for store in stores:
        common = _common_length(store.context, read.context)
        is_alike = members(store) == members(read) and len(store.steps) == len(read.steps)
        if is_alike and common >= depth and _is_certain(sets, store, common):
            unset = unset.subtract(_touched(sets, store, common, sets.domain(read.context[:common]))).coalesce()
    return sets.steady(unset.params())


def _is_covered(sets: Polyhedra, read: Reference, earlier: Sequence[Reference], depth: int) -> bool:
    stores = (access for access in earlier if access.writes and not access.operator)
    shared = {  # by each store that could cover it: the loops and conditions that the two have in common
        store: _common_length(store.context, read.context)
        for store in stores
        if members(store) == members(read)[: len(members(store))]
    }
    for common in sorted({length for length in shared.values() if length >= depth}):
        if any(
            store.steps == read.steps and len(store.context) == length >= common for store, length in shared.items()
        ):
            return True
        around = sets.domain(read.context[:common])
        covered = [
            _touched(sets, store, common, around)
            for store, length in shared.items()
            if length == common and len(store.steps) == len(read.steps) and _is_certain(sets, store, common)
        ]
        if covered and _touched(sets, read, common, around).is_subset(
            reduce(lambda one, other: one.union(other), covered)
        ):
            return True
    return False


def _is_certain(sets: Polyhedra, store: Reference, common: int) -> bool:
    parts = (sets.domain(store.context[common:]), *map(sets.affine, subscripts(store)))
    return all(map(sets.is_exact, parts))


def _touched(sets: Polyhedra, access: Reference, common: int, around: Set) -> Set:
    """Returns the elements of one pass through the first `common` loops and conditions, which `around` describes."""
    positions = list(map(sets.affine, subscripts(access)))
    return sets.image(positions, around.intersect(sets.domain(access.context[common:])), around)


def _common_length(one: Context, other: Context) -> int:
    differing = (position for position, (own, theirs) in enumerate(zip(one, other, strict=False)) if own != theirs)
    return next(differing, min(len(one), len(other)))
