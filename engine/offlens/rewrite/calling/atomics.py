"""Makes an update atomic where it stands in a callee. The host's calls get the same results from it."""

import re

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import Update
from offlens.rewrite.edits import Edits
from offlens.rewrite.printing.style import style_of

_COMPOUND = ("+=", "-=", "*=", "&=", "|=", "^=", "++", "--")
_DIRECTIVE_ABOVE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+omp[ \t]+atomic\b[^\n]*\n(?=\s*\Z)", re.MULTILINE)


def in_callees(kernel: BoundKernel) -> list[tuple[Update, Node]]:
    """Returns the updates in functions other than lambdas, each with its function."""
    functions = [callee.definition for callee in kernel.trace.callees.values() if not callee.closure]
    outside = (update for update in kernel.atomics if not kernel.site.statement.holds(update.statement))
    return [(update, function) for update in outside for function in functions if function.holds(update.statement)]


def is_compound(update: Update) -> bool:
    """Whether it is like `counts[key] += 1`, with its target written out."""
    statement, target = update.statement, update.target
    is_written_out = not target.starts_in_macro and not statement.starts_in_macro and not update.memberwise
    return is_written_out and statement.operator.strip("x") in _COMPOUND and statement.holds(target)


def rounds_first(update: Update) -> bool:
    """Whether it adds a `double` to a `float`. `offlens::atomic` would round that first, in the host's calls too."""
    return update.target.type.kind == "FLOAT" and any(part.type.kind == "DOUBLE" for part in update.statement.parts)


def write(update: Update, needs_cxx: bool, edits: Edits) -> None:
    """Only inserts text, so that other edits may lie inside the statement."""
    statement, target, file = update.statement, update.target, update.statement.file
    directive = _DIRECTIVE_ABOVE.search(edits.original(file), max(0, statement.start - 400), statement.start)
    if not needs_cxx:
        if directive:
            return
        if edits.starts_line(statement):
            at = edits.line_start(file, statement.start)
            edits.splice(file, at, at, "#pragma omp atomic update\n")
        else:
            blanks = len(statement.lead) - len(statement.lead.rstrip())
            text = f"\n#pragma omp atomic update\n{statement.indent}{style_of(statement).step}"
            edits.splice(file, statement.start - blanks, statement.start, text)
        return
    is_cxx = statement.unit.compilation.cxx
    edits.splice(file, target.start, target.start, "offlens::atomic(" if is_cxx else "OFFLENS_ATOMIC(")
    edits.splice(file, target.end, target.end, ")")
    if directive:
        only_in_c = f"#ifndef __cplusplus\n{directive[0].decode().rstrip()}\n#endif\n"
        edits.splice(file, directive.start(), directive.end(), "" if is_cxx else only_in_c)
