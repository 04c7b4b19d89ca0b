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
_FORTRAN_CONCURRENT = re.compile(r"(?i)(\w+\s*:\s*)?(do\s+concurrent|forall)\b")


def with_pragmas(loops: Iterable[Loop], threaded_fortran: Collection[str] = ()) -> tuple[Loop, ...]:
    """Returns the loops with `explicit` and `threaded` set. `threaded_fortran` are files compiled with OpenMP."""

    @cache
    def lines_of(file: str) -> list[str]:
        try:
            return read_source(file).split("\n")
        except OSError:  # a name given by #line
            return []

    def follows(loop: Loop, directive: re.Pattern[str], opening: str) -> bool:
        lines = lines_of(loop.file)[: loop.line]
        if loop.library or loop.ordinal or len(lines) < loop.line or lines[-1][: loop.column - 1].strip():
            return False
        above = takewhile(lambda line: re.match(opening, line) or not line.strip(), reversed(lines[:-1]))
        return any(map(directive.match, above))

    def completed(loop: Loop) -> Loop:
        if not is_fortran(loop.file):
            return replace(loop, explicit=follows(loop, _INDEPENDENT, r"\s*#"))
        own, comment = "".join(lines_of(loop.file)[loop.line - 1 : loop.line])[loop.column - 1 :], r"\s*[!#]|[cC*]\$"
        explicit = bool(_FORTRAN_CONCURRENT.match(own)) or follows(loop, _FORTRAN_INDEPENDENT, comment)
        threaded = loop.file in threaded_fortran and follows(loop, _FORTRAN_SHARED, comment)
        return replace(loop, explicit=explicit and not loop.library, threaded=threaded)

    return tuple(map(completed, loops))
