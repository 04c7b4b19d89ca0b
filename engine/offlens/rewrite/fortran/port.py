"""Puts the directives into the files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.planning import make_kernel
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import each_in
from offlens.kernel.kernel import Kernel
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Request
from offlens.measured.profile import Program
from offlens.rewrite.edits import Change, Edits
from offlens.rewrite.fortran.dialects import DIALECTS
from offlens.rewrite.fortran.layout import Layout
from offlens.rewrite.fortran.routines import mark_routines
from offlens.rewrite.fortran.writing import Fallback, write_kernel
from offlens.rewrite.options import Options


@dataclass(frozen=True)
class FortranPort:
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]
    stated: tuple[Kernel, ...]
    kernels: tuple[BoundKernel, ...] = ()
    notes: tuple[str, ...] = ()
    keeps_data: bool = False  # some array stays on the device from one launch to the next
    shares_memory: bool = False
    with_large_locals: frozenset[str] = frozenset()  # files whose procedures have arrays that may not fit on the stack


def port_fortran(reader: Reader, program: Program, requests: Sequence[Request], options: Options) -> FortranPort:
    if not options.back_end.ports_fortran or options.with_gaps:
        loop = program.loops[requests[0].loop - 1]
        raise Refusal(loop.file, loop.line, "Fortran is ported to OpenMP target and OpenACC only.", outline=False)
    kernels = _apart([make_kernel(reader, request, options.for_front_end) for request in requests])
    edits, dialect = Edits(), DIALECTS[options.back_end.name]
    layouts = cache(lambda unit: Layout(unit, edits))
    device_globals = mark_routines(kernels, layouts, dialect)
    for bound in kernels:
        write_kernel(bound, layouts(bound.procedure.unit), dialect, device_globals, Fallback())
    warnings = (f"{bound.region.loop.position}: {text}" for bound in kernels for text in bound.stated.warnings)
    stated = tuple(bound.stated for bound in kernels)
    return FortranPort(tuple(edits.changes()), tuple(warnings), stated, tuple(kernels))


def _apart(kernels: Sequence[BoundKernel]) -> list[BoundKernel]:
    """Returns one kernel for each statement, since a `where` construct is several loops. None may be in another."""
    by_statement: dict[object, BoundKernel] = {}
    for bound in kernels:
        first = by_statement.setdefault(bound.region.statement, bound)
        if bool(first.region.result) != bool(bound.region.result):
            raise bound.region.refusal("The statement is two kernels. Assign the value of its test first.")
    for outer in by_statement.values():
        inside = set() if outer.region.result else set(each_in([outer.region.statement]))
        for inner in by_statement.values():
            if inner is not outer and (inner.region.statement in inside or inner.procedure in outer.callees):
                raise inner.region.refusal(
                    f"It runs inside the loop at {outer.region.loop.position}. Port one of the two."
                )
    return list(by_statement.values())
