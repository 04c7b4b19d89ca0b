"""Subroutines that put one array on the device or take it off, for the members of a family.

No construct can hold a number of arrays that only the run knows. A directive in a loop could, but GCC 12 would leave
each member's descriptor mapped. So the array is passed to a subroutine, where it has none.
"""

from __future__ import annotations

import re
from pathlib import PurePath

from offlens.kernel.fortran.symbols import Type
from offlens.kernel.fortran.tree import Sort
from offlens.measured.profile import Compilation
from offlens.rewrite.fortran.loops import indented
from offlens.rewrite.fortran.routines import Layouts
from offlens.rewrite.fortran.staying.finding import Program

_LONGEST_STEM = 24


class Movers:
    def __init__(self, program: Program) -> None:
        self._reader = program.reader
        self._texts: dict[Compilation, dict[str, list[str]]] = {}

    def name(self, unit: Compilation, type: Type, purpose: str, directive: str) -> str:
        """Returns that of a subroutine in this file with the directive, which has a `{}` for the array."""
        assert type.size_bytes
        stem = re.sub(r"\W", "_", PurePath(unit.file).stem, flags=re.ASCII)[:_LONGEST_STEM]
        number = self._reader.program.units.index(unit) + 1
        kind = type.size_bytes // 2 if type.sort is Sort.COMPLEX else type.size_bytes
        name = f"{purpose}_{type.sort.value}{kind}_for_{stem}{number}"
        body = ["integer(8) :: length", f"{type.sort.value}({kind}) :: array(length)", directive.format("array")]
        self._texts.setdefault(unit, {})[name] = [
            f"subroutine {name}(array, length)",
            *indented(body),
            "end subroutine",
        ]
        return name

    def write(self, layouts: Layouts) -> None:
        """Adds them to the end of their files."""
        for unit, texts in self._texts.items():
            owners = (own for own in (*self._reader.modules, *self._reader.procedures) if own.unit is unit)
            last = max(owners, key=lambda owner: owner.end.end_line)
            lines = [line for text in texts.values() for line in text]
            layouts(unit).after_line(last.end.end_line, lines, like=last.head)
