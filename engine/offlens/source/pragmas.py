"""Pragmas by which an author declares a loop free of dependences. Clang keeps no trace of most of them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from itertools import takewhile

from offlens.build.flags import is_fortran
from offlens.common.source_text import read_source
from offlens.measured.profile import Loop

_INDEPENDENT = re.compile(r"\s*#\s*pragma\s+(omp\s+simd\b(?!.*safelen)|(GCC\s+)?ivdep\b|clang\s+loop\b.*assume_safety)")
_FORTRAN_INDEPENDENT = re.compile(r"(?i)\s*[!c*](\$omp\s+simd\b(?!.*safelen)|(dir|gcc|dec)\$\s+ivdep\b)")
_FORTRAN_SHARED = re.compile(r"(?i)\s*[!c*]\$omp\s+(?!end)[a-z ]*\b(do|loop|taskloop|distribute)\b")
_FORTRAN_COLLAPSE = re.compile(r"(?i)\s*[!c*]\$omp[^!]*\bcollapse\s*\(\s*(\d+)\s*\)")
_FORTRAN_OPENING = r"\s*[!#]|[cC*]\$"
_FORTRAN_CONCURRENT = re.compile(r"(?i)(\w+\s*:\s*)?(do\s+concurrent|forall)\b")


def with_pragmas(loops: Iterable[Loop], threaded_fortran: Collection[str] = ()) -> tuple[Loop, ...]:
    """Returns the loops with `explicit` and `threaded` set. `threaded_fortran` are files compiled with OpenMP."""

    @cache
    def lines_of(file: str) -> list[str]:
        try:
            return read_source(file).split("\n")
        except OSError:  # a name given by #line
            return []

    def lines_above(loop: Loop, opening: str) -> Iterable[str]:
        lines = lines_of(loop.file)[: loop.line]
        if loop.library or loop.ordinal or len(lines) < loop.line or lines[-1][: loop.column - 1].strip():
            return ()
        return takewhile(lambda line: re.match(opening, line) or not line.strip(), reversed(lines[:-1]))

    def follows(loop: Loop, directive: re.Pattern[str], opening: str) -> bool:
        return any(map(directive.match, lines_above(loop, opening)))

    def completed(loop: Loop) -> Loop:
        if not is_fortran(loop.file):
            return replace(loop, explicit=follows(loop, _INDEPENDENT, r"\s*#"))
        own = "".join(lines_of(loop.file)[loop.line - 1 : loop.line])[loop.column - 1 :]
        explicit = bool(_FORTRAN_CONCURRENT.match(own)) or follows(loop, _FORTRAN_INDEPENDENT, _FORTRAN_OPENING)
        threaded = loop.file in threaded_fortran and follows(loop, _FORTRAN_SHARED, _FORTRAN_OPENING)
        return replace(loop, explicit=explicit and not loop.library, threaded=threaded)

    found = {loop.id: completed(loop) for loop in loops}
    for loop in [own for own in found.values() if own.threaded and is_fortran(own.file)]:
        for clause in filter(None, map(_FORTRAN_COLLAPSE.match, lines_above(loop, _FORTRAN_OPENING))):
            for inner in _loops_after(loop, found.values())[: int(clause[1]) - 1]:
                found[inner.id] = replace(inner, threaded=True)
    return tuple(found.values())


def _loops_after(outer: Loop, loops: Iterable[Loop]) -> list[Loop]:
    """Returns the `do` loops that start in a later line of the loop, in their order."""
    written = (own for own in loops if own.file == outer.file and not (own.library or own.is_assignment or own.ordinal))
    return sorted((own for own in written if outer.line < own.line <= outer.end_line), key=lambda own: own.line)
