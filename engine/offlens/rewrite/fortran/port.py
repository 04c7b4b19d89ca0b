"""Puts the directives into the files."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.common.source_text import decoded
from offlens.kernel.fortran.planning import Plan, Planner
from offlens.kernel.fortran.reading import Reader, is_fixed_form
from offlens.kernel.kernel import Kernel
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Request
from offlens.measured.profile import Loop, Program
from offlens.rewrite.edits import Change, Edits
from offlens.rewrite.options import Options

_CONSTRUCT = "target teams distribute parallel do"
_DIRECTIVE = re.compile(r"(?i)(?:\s*!|[c*])\$omp\s*&?\s*(.*)")
_WIDTHS = {True: 72, False: 100}  # by whether the form is fixed


@dataclass(frozen=True)
class FortranPort:
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]
    stated: tuple[Kernel, ...] = ()


def port_fortran(reader: Reader, program: Program, requests: Sequence[Request], options: Options) -> FortranPort:
    edits, warnings = Edits(), list[str]()
    loops = [program.loops[request.loop - 1] for request in requests]
    for loop, request in zip(loops, requests, strict=True):
        if not options.back_end.ports_fortran or options.with_gaps:
            raise Refusal(loop.file, loop.line, "Fortran is ported to OpenMP target only.", outline=False)
        for outer in (other for other in loops if other.file == loop.file):
            if outer.line < loop.line <= outer.end_line:
                raise Refusal(
                    loop.file, loop.line, f"It runs inside the loop at {outer.position}. Port one of the two."
                )
        plan = Planner(reader.procedure(loop), request, program.loops, options.extents).plan()
        _Writer(loop, edits, is_fixed_form(reader.unit_of(loop))).write(plan)
        warnings += (f"{loop.position}: {text}" for text in plan.warnings)
    return FortranPort(tuple(edits.changes()), tuple(warnings))


class _Writer:
    def __init__(self, loop: Loop, edits: Edits, is_fixed: bool) -> None:
        self._loop, self._edits, self._is_fixed = loop, edits, is_fixed
        self._lines = edits.original(loop.file).splitlines(keepends=True)

    def _directive(self, line: int) -> str | None:
        found = _DIRECTIVE.match(decoded(b"".join(self._lines[line - 1 : line])))
        return " ".join(found[1].lower().split()) if found else None

    def _replace(self, first: int, end: int, texts: list[str]) -> None:
        start, stop = (sum(map(len, self._lines[: line - 1])) for line in (first, end))
        self._edits.splice(self._loop.file, start, stop, "".join(f"{text}\n" for text in texts))

    def _laid_out(self, text: str, line: int) -> list[str]:
        code = decoded(self._lines[line - 1])
        margin = "" if self._is_fixed else code[: len(code) - len(code.lstrip())]
        width = _WIDTHS[self._is_fixed] - 2 * (not self._is_fixed)
        *lines, last = textwrap.wrap(
            text, width, initial_indent=f"{margin}!$omp ", subsequent_indent=f"{margin}!$omp& ", break_long_words=False
        )
        return [*(each + " &" * (not self._is_fixed) for each in lines), last]

    def write(self, plan: Plan) -> None:
        loop, first = self._loop, self._loop.line
        while self._directive(first - 1) is not None:
            first -= 1
        self._check_directives(first, plan)
        clauses = [f"collapse({plan.depth})"] * (plan.depth > 1)
        clauses += (
            f"{head}{' ' * head.endswith(':')}{', '.join(each)})" for head, each in plan.clauses.items() if each
        )
        self._replace(first, loop.line, self._laid_out(" ".join([_CONSTRUCT, *clauses]), loop.line))
        for line in (line for line in plan.atomics if self._directive(line - 1) is None):
            self._replace(line, line, self._laid_out("atomic", line))
        if first < loop.line and (self._directive(loop.end_line + 1) or "").startswith("end"):
            self._replace(loop.end_line + 1, loop.end_line + 2, [])

    def _check_directives(self, first: int, plan: Plan) -> None:
        """The loop's own `parallel do` or `simd` gives way. Any other that concerns it is refused."""
        loop, running = self._loop, 0
        for line in range(1, loop.end_line + 1):
            text = self._directive(line) or ""
            if line < first:
                running += bool(re.match(r"parallel(?! ?do)", text)) - bool(re.match(r"end ?parallel(?! ?do)", text))
            is_foreign = line == first < loop.line and not re.match(r"parallel ?do|simd", text)
            if (
                is_foreign
                or (line == loop.line and running)
                or (line > loop.line and text and line + 1 not in plan.atomics)
            ):
                reason = "Only a loop under `omp parallel do` alone is ported, or every thread would launch the kernel."
                raise Refusal(loop.file, line, reason, outline=False)
