"""What a kernel and its callees read and write, with the loops and conditions around each access."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.statements import Assignment, Do, Range
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.tree import Designator
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.values import Value


@dataclass(frozen=True)
class Access:
    datum: Datum
    steps: tuple[Value | str, ...]  # subscripts and components. A subscript that spans a section is an index
    writes: bool
    context: Context
    written: Written
    operator: str = ""  # with which the statement combines a value into it
    atomic: Assignment | None = None  # that statement, if a directive can make it atomic


@dataclass
class Reach:
    """What a callee names of the host's data other than through a dummy that stands for it."""

    data: dict[Designator, Datum] = field(default_factory=dict)  # as the callee spells it
    objects: set[str] = field(default_factory=set)  # dummies with allocatable components, through which it does
    writes: set[Datum] = field(default_factory=set)  # with those of its own callees
    is_dispatched: bool = False  # it is called through a `class`, which a device cannot do


@dataclass(frozen=True)
class CallSite:
    caller: ProgramUnit | None  # None for the kernel
    head: Designator  # what stands ahead of the arguments
    callee: ProgramUnit
    passed_object: str = ""  # the dummy that gets the object of a type-bound procedure


@dataclass
class Trace:
    accesses: list[Access] = field(default_factory=list)
    named: dict[Datum, Written] = field(default_factory=dict)  # with the first statement that does
    named_elsewhere: set[Datum] = field(default_factory=set)  # in statement functions, which a port leaves as they are
    imports: dict[str, Symbol] = field(
        default_factory=dict
    )  # callees' variables that the kernel's scope has no name for
    read_unset: set[Datum] = field(default_factory=set)  # scalars, on some way through the statement
    counters: dict[tuple[Do, Range], Counter] = field(default_factory=dict)
    always_set: dict[Do, frozenset[Datum]] = field(default_factory=dict)  # the scalars that each iteration sets
    requires: dict[Value, None] = field(default_factory=dict)  # of shapes, for dummies to be what they were taken for
    callees: dict[ProgramUnit, Reach] = field(default_factory=dict)
    calls: dict[CallSite, None] = field(default_factory=dict)

    def of(self, datum: Datum) -> list[Access]:
        return [access for access in self.accesses if access.datum is datum]

    @property
    def written(self) -> set[Datum]:
        return {access.datum for access in self.accesses if access.writes}

    @cached_property
    def device_globals(self) -> set[Datum]:
        """All that callees reach on their own, if the device can have that as variables of its modules."""
        reached = {datum for reach in self.callees.values() for datum in reach.data.values()}
        is_passed = any(reach.objects or reach.is_dispatched for reach in self.callees.values())
        are_plain = all(map(_is_plain_in_module, reached)) and reached.isdisjoint(self.written)
        return reached if are_plain and not is_passed else set()

    @cached_property
    def versioned(self) -> dict[ProgramUnit, list[Datum]]:
        """The callees that need a version for the device, and the data which that takes as further arguments."""
        found: dict[ProgramUnit, list[Datum]] = {}

        def visit(callee: ProgramUnit) -> bool:
            reach, inner = self.callees[callee], (site.callee for site in self.calls if site.caller is callee)
            below = [found[own] for own in dict.fromkeys(inner) if own in found or visit(own)]
            if below or reach.data or reach.objects or reach.is_dispatched:
                found[callee] = list(dict.fromkeys(chain(reach.data.values(), *below)))
            return callee in found

        for callee in () if self.device_globals else self.callees:
            visit(callee)
        return found


def _is_plain_in_module(datum: Datum) -> bool:
    symbol = datum.symbol
    is_in_module = symbol.home is not None and symbol.home.is_module and symbol.common is None
    return is_in_module and not symbol.is_indirect and not datum.is_component
