"""Pragmas by which an author declares a loop free of dependences. Clang keeps no trace of most of them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import takewhile

from offlens.profile import Loop

_INDEPENDENT = re.compile(r"\s*#\s*pragma\s+(omp\s+simd\b(?!.*safelen)|(GCC\s+)?ivdep\b|clang\s+loop\b.*assume_safety)")


def with_pragmas(loops: Iterable[Loop]) -> tuple[Loop, ...]:
    @cache
    def lines_of(file: str) -> list[str]:
        try:
            with open(file, encoding="utf-8-sig", errors="replace") as source:
                return source.readlines()
        except OSError:  # a name given by #line
            return []

    def is_declared(loop: Loop) -> bool:
        lines = lines_of(loop.file)[: loop.line]
        if loop.ordinal or len(lines) < loop.line or lines[-1][: loop.column - 1].strip():
            return False
        above = takewhile(lambda line: line.lstrip().startswith("#") or not line.strip(), reversed(lines[:-1]))
        return any(map(_INDEPENDENT.match, above))

    return tuple(replace(loop, explicit=not loop.library and is_declared(loop)) for loop in loops)
