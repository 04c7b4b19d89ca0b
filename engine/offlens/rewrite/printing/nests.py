"""The loops of a kernel's range as the host runs them, without their body."""

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Dimension
from offlens.kernel.c.updates import has_effect
from offlens.rewrite.lines import braced, indented
from offlens.rewrite.printing.excerpts import Excerpts


def around(kernel: BoundKernel, body: list[str], excerpts: Excerpts) -> list[str]:
    """Returns the loops with one statement in the place of their body."""
    *outer, innermost = kernel.trace.dimensions
    return _inside(outer, [*_head(innermost.statement, excerpts), *indented(body)], excerpts)


def when_empty(kernel: BoundKernel, excerpts: Excerpts) -> list[str]:
    """Returns what is left of the loops if the body never runs: `i = 0;` of `for (i = 0; i < n; i++) a[i] = 1;`."""
    *outer, innermost = kernel.trace.dimensions
    loop = innermost.statement
    effects = [node for node in loop.walk() if has_effect(node) and not loop.loop_body.holds(node)]
    start, test, _ = loop.clauses if loop.kind != "CXX_FOR_RANGE_STMT" else (None, None, None)
    if loop.starts_in_macro or (test and any(map(test.holds, effects))):
        return around(kernel, ["{}"], excerpts)
    if start is None or not any(map(start.holds, effects)):
        return _inside(outer, ["{}"], excerpts) if outer else []
    if start.kind == "DECL_STMT":
        return around(kernel, ["{}"], excerpts)
    return _inside(outer, [f"{excerpts.text(start.unit, start.file, start.start, start.end)};"], excerpts)


def _head(loop: Node, excerpts: Excerpts) -> list[str]:
    return excerpts.lines(loop, loop.start, loop.loop_body.start)


def _inside(outer: list[Dimension], lines: list[str], excerpts: Excerpts) -> list[str]:
    for dimension in reversed(outer):
        head = _head(dimension.statement, excerpts)
        if ahead := [line for statement in dimension.before_inner for line in excerpts.statement(statement)]:
            last = "" if "//" in head[-1] else head.pop()
            lines = [*head, *braced(last, [*ahead, *lines])]
        else:
            lines = [*head, *indented(lines)]
    return lines
