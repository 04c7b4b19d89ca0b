"""Asks the Fortran front end about a source file that has never been analysed."""

import re
import textwrap

from offlens.build.fortran_text import scanned_loops
from offlens.kernel.fortran.planning import make_kernel
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.request import Options, Request, Trust
from offlens.measured.profile import Compilation, Loop, Program
from offlens.rewrite import options
from offlens.rewrite.back_ends import BACK_ENDS
from offlens.rewrite.fortran.port import port_fortran

OPENMP = BACK_ENDS["openmp"].abilities


class FortranProgram:
    """A loop or an array statement whose line ends in `! @name` is known by that name. `! port` marks one to port.

    On a line with several statements, the mark is of the last loop, or else of the last statement.
    """

    def __init__(self, folder, source, flags=(), name="source.f90"):
        self.path = folder / name
        self.path.write_text(textwrap.dedent(source).lstrip("\n"))
        self._lines = self.path.read_text().split("\n")
        spans = {loop.start.line: (loop.start.column, loop.end_line) for loop in scanned_loops(str(self.path))}
        for number, line in enumerate(self._lines, 1):
            if re.search("! (@|port)", line):
                spans.setdefault(number, (len(line), number))
        places = enumerate(sorted(spans.items()), 1)
        loops = [Loop(id, str(self.path), line, column, 0, end, 1, "", False) for id, (line, (column, end)) in places]
        self.ids = {self._lines[loop.line - 1].partition("! @")[2]: loop.id for loop in loops}
        unit = Compilation(str(self.path), False, "", tuple(flags), (str(self.path),), fortran=True)
        self.reader = Reader(Program("", {}, tuple(loops), (), (), (unit,)))

    def kernel(self, *labels, trust=Trust.ONE_INPUT, extents=None, **choices):
        """Returns the kernel of the outermost of the loops, which are given in the order of the wanted range."""
        wanted = tuple(self.ids[label] for label in labels)
        request = Request(min(wanted), wanted, trust, **choices)
        return make_kernel(self.reader, request, Options(OPENMP, extents or {})).stated

    def marked(self, back_end):
        mark = f"! port(?!: but not to {back_end})"
        return [loop.id for loop in self.reader.program.loops if re.search(mark, self._lines[loop.line - 1])]

    def ported(self, ids, back_end="openmp", **choices):
        """Returns the text of the port."""
        (change,) = self.port(ids, back_end, **choices).changes
        return change.after.decode()

    def port(self, ids, back_end="openmp", keeps=False, memory=None, **choices):
        """Returns the port, in which all loops that can be collapsed are."""
        program, requests = self.reader.program, []
        for outer in (program.loops[id - 1] for id in ids):
            nest = tuple(loop.id for loop in program.loops if outer.line <= loop.line <= outer.end_line)
            requests.append(Request(outer.id, nest, Trust.ONE_INPUT, **choices))
        given = options.Options(BACK_ENDS[back_end], memory=memory)
        return port_fortran(self.reader, program, requests, given, keeps)
