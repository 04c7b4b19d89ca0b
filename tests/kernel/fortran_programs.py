"""Asks the Fortran front end about a source file that has never been compiled."""

import textwrap

from offlens.kernel.abilities import Abilities
from offlens.kernel.fortran.planning import make_kernel
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.request import Options, Request, Trust
from offlens.measured.profile import Compilation, Loop, Program

OPENMP = Abilities(needs_cxx=False, copies_parts=False, reduces_elements=True, allows_overlapping_copies=False)


class FortranProgram:
    """Its loops end in `end do`, and one whose line ends in `! @name` is known by that name."""

    def __init__(self, folder, source, flags=()):
        path = folder / "source.f90"
        path.write_text(textwrap.dedent(source).lstrip("\n"))
        lines = path.read_text().split("\n")
        heads, spans = [], []
        for number, line in enumerate(lines, 1):
            if line.strip().startswith("do ") or ": do " in line:
                heads.append(number)
            elif line.strip().startswith("end do"):
                spans.append((heads.pop(), number))
        loops = [Loop(id, str(path), head, 1, 0, end, 1, "", False) for id, (head, end) in enumerate(sorted(spans), 1)]
        self.ids = {lines[loop.line - 1].partition("! @")[2]: loop.id for loop in loops}
        unit = Compilation(str(path), False, "", tuple(flags), (str(path),), fortran=True)
        self.reader = Reader(Program("", {}, tuple(loops), (), (), (unit,)))

    def kernel(self, *labels, trust=Trust.ONE_INPUT, extents=None, **choices):
        """Returns the kernel of the outermost of the loops, which are given in the order of the wanted range."""
        wanted = tuple(self.ids[label] for label in labels)
        return make_kernel(self.reader, Request(min(wanted), wanted, trust, **choices), Options(OPENMP, extents or {}))
