"""A Kernel together with the text that it stands for."""

from dataclasses import dataclass

from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.regions import Level, Region
from offlens.kernel.fortran.statements import Assignment, last_written
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.trace import Trace
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.kernel import Kernel, Variable


@dataclass(frozen=True)
class Mapped:
    """An array, or an object of a derived type."""

    datum: Datum
    writes: bool
    is_packed: bool = False  # the host copies it to a contiguous array first, and back if it is written
    subscripts: str = ""  # that a clause needs, since it is of assumed size
    keeps_last: bool = False  # work-items use copies of their own, and the last one's goes into it
    slice: str = ""  # subscripts of the only part that it writes or reads. They serve where the array does not stay

    @property
    def designator(self) -> str:
        return str(self.datum)

    @property
    def symbol(self) -> Symbol:
        return self.datum.symbol


@dataclass(frozen=True)
class BoundKernel:
    stated: Kernel
    region: Region
    levels: tuple[Level, ...]  # that are collapsed, outermost first
    trace: Trace
    mapped: tuple[Mapped, ...]
    variables: dict[Datum, Variable]
    atomics: tuple[Assignment, ...]
    unsized: tuple[Datum, ...]  # private arrays whose size is not a constant
    host_reads: tuple[str, ...]  # arrays whose elements the host may read, in tests and in subscripts of components
    test_of_threads: str = ""  # calls OpenMP to make sure that one thread launches it

    @property
    def procedure(self) -> ProgramUnit:
        return self.region.procedure

    @property
    def first(self) -> Written:
        return self.region.statement.written

    @property
    def last(self) -> Written:
        """Of a reducing intrinsic in the test of an `if`, the kernel's last statement is its first."""
        return self.first if self.region.result else last_written(self.region.statement)

    @property
    def tests(self) -> tuple[str, ...]:
        return self.stated.tests

    @property
    def may_run_on_host(self) -> bool:
        return bool(self.tests or self.test_of_threads)

    @property
    def callees(self) -> list[ProgramUnit]:
        return list(self.trace.callees)

    @property
    def device_globals(self) -> list[Symbol]:
        """The variables of modules that its callees read on the device."""
        return [datum.symbol for datum in self.trace.named if datum in self.trace.device_globals]
