"""One iteration of a C loop as a function in a header, so that the C file and its companion share the text.

That takes a body which means the same in both languages, and names nothing that only the C file defines. Any other
body stands in both files.
"""

import os
import re
from dataclasses import dataclass

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import Macro, Unit
from offlens.kernel.kernel import Role
from offlens.rewrite.lines import braced, declarator, wrapped
from offlens.rewrite.printing.definitions import CXX_KEYWORDS, Definitions, words_in
from offlens.rewrite.printing.excerpts import Excerpts

_GUARD = re.compile(rb"#\s*pragma\s+once|#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_ONLY_IN_C = {"restrict", "_Bool", "_Generic", "register", "auto", "sizeof", "case", "static"}


@dataclass(frozen=True)
class Iteration:
    includes: list[str]  # lines
    definition: list[str]
    call: list[str]


def shared_iteration(kernel: BoundKernel, name: str, names: Names) -> Iteration | None:
    """Returns None where the body cannot be shared."""
    if not _is_plain(kernel):
        return None
    trace, unit = kernel.trace, kernel.site.unit
    body = Excerpts().inside(trace.dimensions[-1].statement.loop_body)
    counters = [dimension.variable for dimension in trace.dimensions if dimension.variable]
    scalars = {scalar.cell: scalar.stated for scalar in kernel.scalars}
    used = (*trace.arrays, *(use.cell for use in trace.uses if not use.in_head))
    outer = [cell for cell in dict.fromkeys(cell.lineage[0] for cell in used) if cell not in counters]
    outer.sort(key=lambda cell: (cell.declaration.is_global, cell.declaration.start, cell.name))
    parameters, arguments = [declarator(_spelling(cell), cell.name) for cell in counters], [c.name for c in counters]
    opening, closing = [], []
    for cell in outer:
        own = declarator(_spelling(cell), cell.name)
        if cell in scalars and scalars[cell].role is Role.REDUCTION:
            address = names.fresh(f"{cell.name}_so_far")
            parameters.append(f"{_spelling(cell)} *{address}")
            arguments.append(f"&{cell.name}")
            opening.append(f"{own} = *{address};")
            closing.append(f"*{address} = {cell.name};")
        elif cell in scalars:
            opening.append(f"{own};")
        else:
            parameters.append(own)
            arguments.append(cell.name)
    needed = Definitions(kernel, [], [*parameters, *opening, *body])
    macros = [unit.macros[macro][-1] for macro in needed.fixed]
    words = words_in([*parameters, *body])
    if needed.needs_more_than_numbers or needed.settings or not words.isdisjoint({*CXX_KEYWORDS, *_ONLY_IN_C}):
        return None
    if any(line.lstrip().startswith("#") for line in body) or not all(
        _can_be_passed(own, unit, kernel) for own in macros
    ):
        return None
    if not all(_GUARD.search(unit.data(header)) for header in needed.includes):
        return None
    parameters += (f"{type} {macro}" for macro, type in needed.fixed.items())
    head = wrapped(f"OFFLENS_ITERATION void {name}(", parameters, ")")
    definition = [*head[:-1], *braced(head[-1], [*opening, *body, *closing])]
    folder = os.path.dirname(kernel.site.loop.file)
    includes = [*_system_includes(unit), *(f"#include <{header}>" for header in needed.system_headers)]
    includes += (f'#include "{os.path.relpath(file, folder)}"' for file in needed.includes)
    return Iteration(includes, definition, wrapped(f"{name}(", [*arguments, *needed.fixed], ");"))


def _is_plain(kernel: BoundKernel) -> bool:
    """Whether the kernel has the user's text as it is, and the same types as the C file for all that it names."""
    trace = kernel.trace
    changes = (kernel.atomics, kernel.nan_updates, kernel.element_reductions, trace.exits, trace.continues)
    if any(changes) or trace.messages or trace.callees or trace.widened or kernel.local_arrays or kernel.gaps:
        return False
    counters = {dimension.variable for dimension in trace.dimensions}
    if not counters.issuperset(trace.at_start) or any(dimension.before_inner for dimension in trace.dimensions[:-1]):
        return False
    if any(not own.variable or own.variable.name != own.counter.index.text for own in trace.dimensions):
        return False
    for scalar in (scalar for scalar in kernel.scalars if scalar.cell not in counters):
        stated = scalar.stated
        is_sum = stated.role is Role.REDUCTION and not stated.by_atomics and not scalar.noted_with
        if scalar.cell.parent or not (is_sum or (stated.role is Role.PRIVATE and not stated.needs_start)):
            return False
    if any(array.stated.is_scratch or array.cell.type.element.sort == "array" for array in kernel.arrays):
        return False
    cells = [*trace.arrays, *(use.cell for use in trace.uses if not use.in_head)]
    body = trace.dimensions[-1].statement.loop_body
    is_hidden = not body.variables.isdisjoint(cell.lineage[0].name for cell in (*cells, *filter(None, counters)))
    return not is_hidden and all(_keeps_its_type(cell, kernel) for cell in cells)


def _keeps_its_type(cell: Cell, kernel: BoundKernel) -> bool:
    root = cell.lineage[0]
    if root == cell or cell.top_table == root:
        return root.type.scalar.kind != "ENUM" and root.type.sort != "record"
    return cell.lineage[1] in kernel.whole and root.is_pointer


def _spelling(cell: Cell) -> str:
    type = cell.type
    if type.sort == "array":
        return f"{type.element.written.get_canonical().spelling} *"
    return str(type.written.get_canonical().spelling).replace("restrict", "").strip()


def _can_be_passed(macro: Macro, unit: Unit, kernel: BoundKernel) -> bool:
    """Whether a number that the C file defines can be a parameter. The header comes ahead of its definition."""
    body = kernel.trace.dimensions[-1].statement.loop_body
    has_arrays = any(node.kind == "VAR_DECL" and node.type.sort == "array" for node in body.walk())
    is_tested = re.search(rb"#\s*if.*\b%s\b" % macro.name.encode(), unit.data(macro.file))
    return not has_arrays and not is_tested and len(unit.macros[macro.name]) == 1


def _system_includes(unit: Unit) -> list[str]:
    """Returns those of the C file that a kernel's text may need."""
    own = (node for node in unit.directives("INCLUSION_DIRECTIVE") if not node.is_system)
    wanted = ("assert.h", "float.h", "limits.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "stdlib.h")
    return [f"#include <{name}>" for name in dict.fromkeys(node.name for node in own) if name in wanted]
