"""The state of one walk, which every rule is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from offlens.kernel.abilities import Abilities
from offlens.kernel.c.places import Cell, Location
from offlens.kernel.c.sources import Site, Sources
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Lessons, Trace
from offlens.kernel.c.types import Type
from offlens.kernel.c.updates import Update
from offlens.kernel.c.walk.state import Frame, Result, State, merged
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra
from offlens.kernel.symbolic.values import TRUE, Kind, Value

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Task:
    """What is the same in all the walks of one loop."""

    sources: Sources
    site: Site
    nest: tuple[int, ...]  # the keys of the loops of the range
    abilities: Abilities
    lenient: bool  # what cannot be ported is noted as a gap, and the walk goes on
    whole: frozenset[Cell]  # objects that the kernel gets with their own type, and not as a stand-in
    evaluate: Callable[[Walker, Node], Result]
    execute: Callable[[Walker, Node], None]

    @property
    def copies_all(self) -> bool:
        """Of a C program's functions, which a kernel in C++ cannot call."""
        return not self.site.cxx and self.abilities.needs_cxx

    @property
    def hides_host_code(self) -> bool:
        """Whether a macro of the port's header can keep a statement from the device's compiler."""
        return self.site.cxx and self.abilities.needs_cxx


def kind_of(type: Type) -> Kind:
    return type.sort if type.sort in ("int", "unsigned", "float") else "other"


class Walker:
    def __init__(self, task: Task, known: Lessons, labels: dict[object, int]) -> None:
        """`known` is what the walk before has learnt. All the walks share `labels`."""
        self.task, self.site, self.known, self._labels = task, task.site, known, labels
        self.learnt = Lessons(set(known.written), {loop: set(cells) for loop, cells in known.changed.items()})
        self.learnt.indexed, self.learnt.is_coarse = set(known.indexed), known.is_coarse
        self.trace, self.state, self.algebra = Trace(), State(), Algebra()
        self.bound: dict[int, Location] = {}  # what each variable and parameter of the loop stands for
        self.frames = [Frame(None, None)]
        self.path: tuple[int, ...] = ()  # the calls that lead here
        self.loops: list[tuple[int, ...]] = []  # the keys of those around
        self.update: Update | None = None  # that the current statement is
        self.in_head = False  # of a loop of the range, which the host works out
        self.departures = 0  # jumps so far whose paths have not been merged again

    def evaluate(self, expression: Node) -> Result:
        """Returns the value, or the location of an lvalue. `operands.py` gives either in the form that a rule needs."""
        return self.task.evaluate(self, expression)

    def execute(self, *statements: Node) -> None:
        for statement in statements:
            self.task.execute(self, statement)

    @property
    def in_callee(self) -> bool:
        return len(self.frames) > 1

    def is_in_range(self, loop: Node) -> bool:
        """Whether the loop is a dimension of the kernel's range."""
        return loop.key in self.task.nest and not self.in_callee

    def is_whole(self, cell: Cell) -> bool:
        return not self.task.whole.isdisjoint(cell.lineage)

    def label(self, node: Node, purpose: str = "") -> str:
        """Returns a name for this node on this path of calls, which is the same in every walk."""
        return str(self._labels.setdefault((self.path, node.key, node.start, node.kind, purpose), len(self._labels)))

    def unknown(self, node: Node, purpose: str = "") -> Value:
        """Returns a value of the node's type, of which nothing is known."""
        return values.unknown(self.label(node, purpose), kind_of(node.type))

    def mention(self, node: Node, name: str) -> None:
        """Notes that the node names something outside the loop. The kernel then needs a copy of each callee so far."""
        if self.in_head:
            return
        self.trace.mentions.append((node, name))
        for frame in self.frames:
            if frame.callee and not self.site.statement.holds(frame.callee.definition):
                frame.callee.copied = frame.callee.needs_outside = True

    @contextmanager
    def heading(self, is_head: bool) -> Iterator[None]:
        before, self.in_head = self.in_head, self.in_head or is_head
        yield
        self.in_head = before

    def branch(
        self, node: Node, test: Value, then: Callable[[], Outcome], otherwise: Callable[[], Outcome], purpose: str = ""
    ) -> tuple[Outcome, Outcome]:
        """Follows `then` where the test holds and `otherwise` where it fails, and returns what each gives."""
        before, departures = self.state, self.departures
        self.state = before.under(test)
        first, after_first = then(), self.state
        self.state = before.under(values.negation(test))
        second = otherwise()
        label = self.label(node, f"merge {purpose}")
        self.state = merged([after_first, self.state], before.context, label, departures == self.departures)
        return first, second

    def depart(self) -> None:
        """Ends the current path, which has jumped elsewhere."""
        self.departures += 1
        self.state = replace(self.state.under(TRUE), dead=True)
