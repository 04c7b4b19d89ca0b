"""Walks a loop again and again, until a walk learns nothing new."""

from collections.abc import Sequence

from offlens.kernel.abilities import Abilities
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Site, Sources
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Lessons, Trace
from offlens.kernel.c.walk import expressions, statements
from offlens.kernel.c.walk.memory import PointerIsIndexed
from offlens.kernel.c.walk.walker import Task, Walker

_MOST_WALKS = 24


def walk(
    sources: Sources, site: Site, nest: Sequence[Node], abilities: Abilities, lenient: bool, whole: frozenset[Cell]
) -> Trace:
    """Returns the trace of the last walk. `Task` says what the arguments mean."""
    keys = tuple(loop.key for loop in nest)
    task = Task(sources, site, keys, abilities, lenient, whole, expressions.evaluate, statements.execute)
    known, earlier, labels = Lessons(), list[Lessons](), dict[object, int]()
    for _ in range(_MOST_WALKS):
        walker = Walker(task, known, labels)
        try:
            walker.execute(site.statement)
        except PointerIsIndexed as found:
            known = Lessons(indexed={*known.indexed, found.pointer}, is_coarse=known.is_coarse)
            continue
        if walker.learnt == known:
            walker.trace.names = known.names
            return walker.trace
        earlier.append(known)
        is_circling = walker.learnt in earlier and not known.is_coarse
        known = Lessons(indexed=known.indexed, is_coarse=True) if is_circling else walker.learnt
    raise site.statement.refusal("The variables of this nest depend on each other too deeply to follow.")
