"""Where a designator leads: into which of the host's data, and to which elements of it."""

from __future__ import annotations

from dataclasses import dataclass, field

from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.tree import Designator, Expression, Sort
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.symbolic.values import Value


@dataclass(eq=False)
class Datum:
    """What a clause can name: a variable, or a component such as `grid%u`, that lies in one piece of memory."""

    designator: Designator  # as the host spells it
    symbols: tuple[Symbol, ...]  # of its parts
    is_inner: bool = False  # it is declared inside the kernel or a callee, or is a constant, so no clause names it

    @property
    def symbol(self) -> Symbol:
        return self.symbols[-1]

    @property
    def is_component(self) -> bool:
        return len(self.symbols) > 1

    @property
    def is_scalar(self) -> bool:
        """Whether it is one number or one truth value."""
        return not self.symbol.rank and self.symbol.type.sort is not Sort.DERIVED

    def __str__(self) -> str:
        return str(self.designator)


@dataclass(frozen=True)
class Span:
    """A dimension that has no subscript yet. The subscript `lower` would lead to the datum's element `first`."""

    first: Value
    last: Value
    lower: Value
    is_dense: bool = True  # or else it has only some of the elements from `first` to `last`


Step = Value | str | Span  # a subscript, the name of a component, or a dimension


@dataclass(frozen=True)
class Place:
    datum: Datum
    steps: tuple[Step, ...] = ()
    is_reshaped: bool = False  # a dummy array of another shape lies over it, whose subscripts say nothing of the steps

    @property
    def spans(self) -> list[Span]:
        return [step for step in self.steps if isinstance(step, Span)]


@dataclass(eq=False)
class Frame:
    """The kernel's own procedure, or one call of another."""

    scope: Scope
    bound: dict[Symbol, Place] = field(default_factory=dict)  # dummies, inner variables and names of `associate`
    objects: dict[Symbol, Datum] = field(default_factory=dict)  # dummies that cannot be mapped as a whole
    callers: tuple[ProgramUnit, ...] = ()
    is_kernels_text: bool = True  # so that a port can rename what it names
    results: dict[Expression, Value] = field(default_factory=dict)  # of the last call of each integer function


class Unported(Exception):
    """The reason for a Refusal, whose place is the statement that is being read."""
