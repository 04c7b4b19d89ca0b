"""What is known at one point of a walk, and what is left of it where paths meet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from offlens.kernel.c import library
from offlens.kernel.c.memberwise import Memberwise
from offlens.kernel.c.places import Cell, Location, Pointer, Target
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import TRUE, Value

Result = Value | Pointer | Location
LONGEST_TEXT = 400  # beyond which a value counts as unknown
LONGEST_HELD_TEXT = 130  # the same for that of a variable, which leaves room for its uses


@dataclass(frozen=True)
class State:
    held: dict[Cell, Value | Pointer] = field(default_factory=dict)
    assigned: frozenset[Cell] = frozenset()  # on every path from the start of the work-item
    context: Context = ()
    dead: bool = False

    def under(self, condition: Value) -> State:
        return replace(self, held=dict(self.held), context=narrowed(self.context, condition))

    def path(self, depth: int) -> Value:
        """Returns the condition under which the walk got here from where the context had this depth."""
        conditions = []
        for step in self.context[depth:]:
            conditions.append(values.unknown(f"in {step.index.text}") if isinstance(step, Counter) else step)
        return values.both(*conditions)


@dataclass
class Exits:
    """The paths that leave a loop or a `switch`."""

    statement: Node
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


@dataclass
class Frame:
    callee: Callee | None  # none in the function that holds the loop
    this: Pointer | None
    memberwise: Memberwise | None = None  # that the call is
    exits: list[Exits] = field(default_factory=list)
    returns: list[tuple[State, Result | None]] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    node: Node
    function: Node  # its declaration
    owner: Location | None  # the object that a member function is called on
    arguments: list[Node]  # without that object, and not yet followed

    @property
    def name(self) -> str:
        return self.function.name

    def refusal(self) -> Refusal:
        """Returns the refusal of a library's function that has no rule."""
        return self.node.refusal(library.objection(self.name))


def narrowed(context: Context, condition: Value) -> Context:
    return context if condition == TRUE else (*context, condition)


def guarded(targets: Sequence[Target], condition: Value) -> tuple[Target, ...]:
    return tuple(Target(target.place, values.both(condition, target.condition)) for target in targets)


def chosen(condition: Value, then: Result, otherwise: Result, unknown: Value) -> Result:
    """Returns `condition ? then : otherwise`, or `unknown` if that grows too long."""
    if then == otherwise:
        return then
    if isinstance(then, Value) and isinstance(otherwise, Value):
        value = values.choice(condition, then, otherwise)
        return value if len(value.text) < LONGEST_TEXT else replace(unknown, kind=then.kind)
    if isinstance(then, Value) or isinstance(otherwise, Value):
        return then if isinstance(otherwise, Value) else otherwise
    return type(then)(guarded(then.targets, condition) + guarded(otherwise.targets, values.negation(condition)))


def merged(states: Sequence[State], context: Context, label: str, whole: bool) -> State:
    """Returns the state where these paths meet. `whole` says that no path from `context` has gone elsewhere."""
    alive = [state for state in states if not state.dead]
    if not alive:
        return State(context=context, dead=True)
    held, assigned = dict(alive[-1].held), alive[-1].assigned
    for number, state in enumerate(reversed(alive[:-1])):
        condition, assigned = state.path(len(context)), assigned & state.assigned
        for cell in [cell for cell in {**held, **state.held} if held.get(cell) != state.held.get(cell)]:
            unknown = values.unknown(f"{label} {number} {cell.label}")
            then, otherwise = state.held.get(cell), held.get(cell)
            if then is None or otherwise is None:
                held[cell] = unknown if cell.outer and not cell.is_pointer else then or otherwise or unknown
            else:
                value = chosen(condition, then, otherwise, unknown)
                if isinstance(value, Value) and len(value.text) > LONGEST_HELD_TEXT:
                    value = replace(unknown, kind=value.kind)
                held[cell] = unknown if isinstance(value, Location) else value
    if whole:
        return State(held, assigned, context)
    if len(alive) == 1 and not any(isinstance(step, Counter) for step in alive[0].context[len(context) :]):
        return State(held, assigned, alive[0].context)
    reached = values.either(*(state.path(len(context)) for state in alive))
    return State(held, assigned, context).under(reached if len(reached.text) < LONGEST_TEXT else values.unknown(label))
