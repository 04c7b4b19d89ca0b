"""A lambda that captures must be made in the kernel. If nothing else uses it, it moves there."""

import re
from collections.abc import Sequence

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.rewrite.edits import Edits
from offlens.rewrite.printing.excerpts import without_comments

_PLAIN_CAPTURES = re.compile(r"\[[&=]?[\s\w,&]*\]")  # with no initialiser, which might have an effect


def move_into_kernel(kernel: BoundKernel, copies: Sequence[Callee], edits: Edits) -> list[Callee]:
    """Removes the originals of the lambdas that only this kernel calls, and returns those."""
    moved, in_kernel = [], [kernel.trace.dimensions[-1].statement.loop_body]
    for callee in reversed(copies):  # each ahead of those that it calls
        statement = _declaring(kernel.site.function, callee.closure) if callee.closure else None
        if statement is None or not callee.closure or not edits.starts_line(statement):
            continue
        uses = [_count(callee.closure.name, code) for code in (statement, *in_kernel)]
        rest = re.compile(rb"[ \t]*\r?\n").match(edits.original(statement.file), statement.statement_end)
        if rest and sum(uses) == _count(callee.closure.name, kernel.site.function):
            edits.take(statement.file, edits.line_start(statement.file, statement.start), rest.end())
            moved.append(callee)
            in_kernel.append(statement)
    return moved


def _declaring(function: Node, variable: Node) -> Node | None:
    """Returns the statement that is like `auto variable = [&]...`, and declares nothing else."""
    for node in function.walk():
        if node.kind == "DECL_STMT" and [part.key for part in node.parts] == [variable.key]:
            made = next((inner for inner in node.walk() if inner.kind == "LAMBDA_EXPR"), None)
            is_in_block = node.parent is not None and node.parent.kind == "COMPOUND_STMT"
            is_plain = made is not None and made.end == node.parts[0].end and _PLAIN_CAPTURES.match(made.text)
            return node if is_in_block and is_plain else None
    return None


def _count(name: str, code: Node) -> int:
    """Counts in the text, so as to see each branch of an `#if`."""
    text = without_comments(code.unit.data(code.file)[code.start : code.end])
    return len(re.findall(rf"\b{re.escape(name)}\b".encode(), text))
