"""The host follows one work-item, to see that its temporaries are written before they are read."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.trace import Access
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.values import FALSE, Value
from offlens.rewrite.lines import braced
from offlens.rewrite.printing.bindings import stem


def under(step: Counter | Value, body: list[str]) -> list[str]:
    """Returns the lines inside a loop or a condition of a context."""
    if not isinstance(step, Counter):
        return braced(f"if ({step.text})", body)
    name = step.index.text
    leaving = [f"if ({step.stop.text}) break;"] if step.stop.known and step.stop != FALSE else []
    advance = f"{'++' if step.step > 0 else '--'}{name}"
    return braced(f"for ({step.type} {name} = {step.first.text}; {step.condition.text}; {advance})", body + leaving)


def rehearsal(kernel: BoundKernel, names: Names, ranges: Mapping[Cell, str]) -> tuple[list[str], list[str]]:
    """Returns lines that also set the arrays' `ranges`, and the conditions under which the test has passed."""
    uses = {cell: names.fresh(f"{stem(cell)}_use") for cell in kernel.rehearsed}
    if not uses:
        return [], []
    accesses = [access for access in kernel.trace.accesses if access.element.array in uses]
    lines = [
        "// The work-items get temporaries of their own, if an iteration reads only what it has written.",
        f"offlens::Temporary {', '.join(f'{use}({cell.address})' for cell, use in uses.items())};",
        *_in_order(accesses, len(kernel.trace.dimensions), uses),
        *(f"{ranges[cell]} = {use}.range;" for cell, use in uses.items()),
    ]
    return lines, [f"{use}.is_written_first" for use in uses.values()]


def _in_order(accesses: Sequence[Access], depth: int, uses: Mapping[Cell, str]) -> list[str]:
    lines: list[str] = []
    for steps, neighbours in groupby(accesses, key=lambda access: access.context[depth : depth + 1]):
        if steps:
            lines += under(steps[0], _in_order(list(neighbours), depth + 1, uses))
        else:
            lines += dict.fromkeys(_statement(access, uses) for access in neighbours)
    return lines


def _statement(access: Access, uses: Mapping[Cell, str]) -> str:
    return f"{uses[access.element.array]}.{'write' if access.writes else 'read'}({access.element.text});"
