"""What a kernel and its callees read and write, with the loops and conditions around each access."""

from __future__ import annotations

from dataclasses import dataclass, field

from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.statements import Assignment, Do, Range
from offlens.kernel.fortran.text import Written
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
class Trace:
    accesses: list[Access] = field(default_factory=list)
    named: dict[Datum, Written] = field(default_factory=dict)  # with the first statement that does
    named_elsewhere: set[Datum] = field(default_factory=set)  # than in the kernel's own text
    device_globals: set[Datum] = field(default_factory=set)  # that callees read from their modules
    read_unset: set[Datum] = field(default_factory=set)  # scalars, on some way through the statement
    counters: dict[tuple[Do, Range], Counter] = field(default_factory=dict)
    always_set: dict[Do, frozenset[Datum]] = field(default_factory=dict)  # the scalars that each iteration sets
    requires: dict[Value, None] = field(default_factory=dict)  # of shapes, for dummies to be what they were taken for
    callees: dict[ProgramUnit, None] = field(default_factory=dict)
    external_calls: dict[tuple[ProgramUnit, str], None] = field(default_factory=dict)  # callers, and whom they call

    def of(self, datum: Datum) -> list[Access]:
        return [access for access in self.accesses if access.datum is datum]

    @property
    def written(self) -> set[Datum]:
        return {access.datum for access in self.accesses if access.writes}
