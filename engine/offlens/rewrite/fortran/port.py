"""Puts the directives into the files."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.common.source_text import decoded
from offlens.kernel.fortran.planning import make_kernel
from offlens.kernel.fortran.reading import Reader, is_fixed_form
from offlens.kernel.kernel import Kernel
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Request
from offlens.measured.profile import Loop, Program
from offlens.rewrite.edits import Change, Edits
from offlens.rewrite.fortran import clauses
from offlens.rewrite.options import Options

_DIRECTIVE = re.compile(r"(?i)(?:\s*!|[c*])\$omp\s*&?\s*(.*)")
_FIXED_WIDTH = 72
_FREE_WIDTH = 98  # without the ` &` that continues a line


@dataclass(frozen=True)
class FortranPort:
    changes: tuple[Change, ...]
    warnings: tuple[str, ...]
    stated: tuple[Kernel, ...]
    notes: tuple[str, ...] = ()
    keeps_data: bool = False  # some array stays on the device from one launch to the next
    shares_memory: bool = False
    with_large_locals: frozenset[str] = frozenset()  # files whose procedures have arrays that may not fit on the stack


def port_fortran(reader: Reader, program: Program, requests: Sequence[Request], options: Options) -> FortranPort:
    edits, warnings, kernels = Edits(), list[str](), list[Kernel]()
    loops = [program.loops[request.loop - 1] for request in requests]
    for loop, request in zip(loops, requests, strict=True):
        if not options.back_end.ports_fortran or options.with_gaps:
            raise Refusal(loop.file, loop.line, "Fortran is ported to OpenMP target only.", outline=False)
        for outer in (other for other in loops if other.file == loop.file):
            if outer.line < loop.line <= outer.end_line:
                raise Refusal(
                    loop.file, loop.line, f"It runs inside the loop at {outer.position}. Port one of the two."
                )
        kernel = make_kernel(reader, request, options.for_front_end)
        _Writer(loop, edits, is_fixed_form(reader.unit_of(loop))).write(kernel)
        warnings += (f"{loop.position}: {text}" for text in kernel.warnings)
        kernels.append(kernel)
    return FortranPort(tuple(edits.changes()), tuple(warnings), tuple(kernels))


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
        width = _FIXED_WIDTH if self._is_fixed else _FREE_WIDTH
        *lines, last = textwrap.wrap(
            text, width, initial_indent=f"{margin}!$omp ", subsequent_indent=f"{margin}!$omp& ", break_long_words=False
        )
        continuation = "" if self._is_fixed else " &"
        return [*(start + continuation for start in lines), last]

    def write(self, kernel: Kernel) -> None:
        loop, first, atomic_lines = self._loop, self._loop.line, clauses.atomic_lines(kernel)
        while self._directive(first - 1) is not None:
            first -= 1
        self._check_directives(first, atomic_lines)
        self._replace(first, loop.line, self._laid_out(clauses.directive(kernel), loop.line))
        for line in atomic_lines:
            if self._directive(line - 1) is None:
                self._replace(line, line, self._laid_out("atomic", line))
        if first < loop.line and (self._directive(loop.end_line + 1) or "").startswith("end"):
            self._replace(loop.end_line + 1, loop.end_line + 2, [])

    def _check_directives(self, first: int, atomic_lines: Sequence[int]) -> None:
        """The loop's own `parallel do` or `simd` gives way. Any other that concerns it is refused."""
        loop, open_regions = self._loop, 0
        for line in range(1, loop.end_line + 1):
            text = self._directive(line) or ""
            if line < first and re.match(r"parallel(?! ?do)", text):
                open_regions += 1
            elif line < first and re.match(r"end ?parallel(?! ?do)", text):
                open_regions -= 1
            is_foreign = line == first < loop.line and not re.match(r"parallel ?do|simd", text)
            is_in_region = line == loop.line and open_regions
            is_inside = line > loop.line and text and line + 1 not in atomic_lines
            if is_foreign or is_in_region or is_inside:
                reason = "Only a loop under `omp parallel do` alone is ported, or every thread would launch the kernel."
                raise Refusal(loop.file, line, reason, outline=False)
