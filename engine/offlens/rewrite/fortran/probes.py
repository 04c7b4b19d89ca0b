"""The lines that go around each kernel in `--verify`'s second build: the serial loop runs first, on the same data."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.meaning import symbols_of
from offlens.kernel.fortran.statements import Assignment, all_written, bodies, each_in
from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.text import Written
from offlens.rewrite.fortran.layout import Layout
from offlens.rewrite.fortran.loops import indented
from offlens.rewrite.fortran.routines import Layouts
from offlens.rewrite.fortran.staying.steps import Step, Steps

_OWN_DIRECTIVE = re.compile(r"(?i)\s*[!c*]\$omp\s+(parallel\s*do|simd)")
_LABEL_USE = re.compile(r"(?i)(^(?:\w+\s*:\s*)?d\s*o\s*|g\s*o\s*t\s*o\s*)(\d+)")
_FIRST_NEW_LABEL = 90000


@dataclass(frozen=True)
class Result:
    """Something that a kernel writes."""

    designator: str
    symbol: Symbol
    matters: bool  # after the loop


def results(kernel: BoundKernel) -> list[Result] | None:
    """Returns None where they cannot all be saved as stretches of memory."""
    statement = kernel.region.statement
    if any(datum.designator.base in kernel.trace.imports for datum in kernel.trace.written):
        return None  # the procedure has no name for it
    if kernel.region.result:
        if not isinstance(statement, Assignment) or statement.target.parts[-1].arguments is not None:
            return None
        symbol = symbols_of(statement.target, kernel.region.scope)[-1]
        return None if symbol.rank or symbol.is_indirect else [Result(str(statement.target), symbol, True)]
    written = [mapped for mapped in kernel.mapped if mapped.writes]
    if any(mapped.is_packed or mapped.subscripts for mapped in written):
        return None
    found = [Result(mapped.designator, mapped.symbol, True) for mapped in written]
    added = kernel.region.scope.symbols  # such as the counters of an array statement, which only the kernel declares
    for datum, variable in kernel.variables.items():
        name = datum.designator.base
        if not datum.is_inner and name not in added and kernel.region.scope.find(name):
            found.append(Result(str(datum), datum.symbol, variable.is_live or bool(variable.operator)))
    return found


def write_probes(kernels: Sequence[BoundKernel], layouts: Layouts) -> dict[int, list[Result]]:
    """Returns the results that are recorded, by each loop that has a probe. It comes before the kernels are written."""
    probed, labels = dict[int, list[Result]](), count(_FIRST_NEW_LABEL)
    pieces: dict[tuple[Layout, int], list[tuple[list[str], Written]]] = defaultdict(list)
    for kernel in sorted(kernels, key=lambda kernel: kernel.first.line):
        layout, loop = layouts(kernel.procedure.unit), kernel.stated.loop
        if not kernel.test_of_threads and (step := _step_of(kernel, layout)):
            own = results(kernel)
            probed[loop] = own or []
            pieces[layout, step.first_line].append((_before(kernel, own, labels), step.first))
            pieces[layout, step.last_line + 1].append(([f"call offlens_probe_end({loop}_8)"], step.first))
    for (layout, line), own_pieces in pieces.items():
        layout.before_line(line, own_pieces)
    return probed


def _step_of(kernel: BoundKernel, layout: Layout) -> Step | None:
    """Returns None unless one thread runs the kernel's statement, and lines can go around that."""
    reader, procedure = kernel.region.reader, kernel.procedure
    steps, body = Steps(reader, procedure, layout), reader.body(procedure)
    for inner in (body, *(own for statement in each_in(body) for own in bodies(statement))):
        for step in steps.of(inner):
            if step.first is kernel.first and len(step.statements) == 1 and steps.is_structured([step]):
                is_alone = not step.is_threaded or _OWN_DIRECTIVE.match(layout.line(step.first_line))
                is_simple = not kernel.region.result or not bodies(step.statements[0])
                return step if is_alone and is_simple else None
    return None


def _before(kernel: BoundKernel, written: list[Result] | None, labels: Iterator[int]) -> list[str]:
    loop, region = kernel.stated.loop, kernel.region
    lines = ["offlens_launches = 1", f"offlens_compares = {int(written is not None)}"]
    tests = [f"if (offlens_launches == 1) offlens_launches = merge(1, 0, {test})" for test in kernel.tests]
    if region.allocated:  # the port allocates it itself, and then launches
        tests = [f"if (allocated({region.allocated.target})) then", *indented(tests), "else"]
        tests += ["  offlens_compares = 0", "end if"]
    lines += [*tests, "offlens_compares = offlens_compares * offlens_launches"]
    lines.append(f"call offlens_probe_begin({loop}_8, offlens_launches, offlens_compares)")
    if written is not None:
        saving = [f"call offlens_probe_add(loc({own.designator}), sizeof({own.designator}))" for own in written]
        serial = [*saving, "call offlens_probe_before_serial", *_serial(kernel, labels)]
        serial.append(f"call offlens_probe_after_serial({loop}_8)")
        lines += ["if (offlens_compares == 1) then", *indented(serial), "end if"]
    if region.guard:
        lines = [f"{region.guard} then", *indented(lines), "end if"]
    return ["block", *indented(["integer(8) :: offlens_launches, offlens_compares", *lines]), "end block"]


def _serial(kernel: BoundKernel, labels: Iterator[int]) -> Iterator[str]:
    """Yields the kernel's statements as the user wrote them, with other labels and other names of constructs."""
    statements = list(dict.fromkeys(all_written(kernel.region.statement)))
    new_labels = {own.label: next(labels) for own in statements if own.label}
    names = [found[1] for own in statements if (found := re.match(r"(\w+):[a-z]", own.code))]
    for written in statements:
        text = _LABEL_USE.sub(lambda use: f"{use[1]}{new_labels.get(int(use[2]), use[2])}", written.text)
        for name in names:
            text = re.sub(rf"(?i)(?<![\w%]){name}\b(?=\s*:|\s*$)", f"{name[:50]}_serial", text)
        yield f"{new_labels[written.label]} {text}" if written.label else text
