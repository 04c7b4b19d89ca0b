"""The statement that takes the place of a loop: extents, checks, the kernel, and the loop where a check fails."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Names
from offlens.kernel.kernel import Role
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import TRUE, ZERO, Value
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.lines import braced, indented, wrapped
from offlens.rewrite.outline import gap
from offlens.rewrite.printing.inspector import Inspector
from offlens.rewrite.printing.printer import Task


@dataclass(frozen=True)
class Setting:
    """Of a loop whose data may stay on the device, or that is being verified."""

    keeps: bool = False
    reads_stale: bool = False  # the subscripts that the host goes through may be newer on the device
    opening: tuple[str, ...] = ()  # brings up to date what the host reads for the kernel
    closing: tuple[str, ...] = ()  # runs after the kernel


def entered(kernel: BoundKernel) -> Value:
    """Whether the range has any iteration."""
    return values.both(
        *(values.binary(">", count.unconverted, ZERO) for count in kernel.counts if (count.constant or 0) <= 0)
    )


class Block:
    def __init__(self, kernel: BoundKernel, back_end: BackEnd, names: Names, setting: Setting) -> None:
        self._kernel, self._names, self._setting = kernel, names, setting
        inspector = Inspector(kernel, names, setting.keeps, setting.reads_stale)
        printer = back_end.printer(Task(kernel, names, kernel.site.cxx or back_end.needs_cxx, inspector, setting.keeps))
        self._launch = [*printer.launch(), *setting.closing, *printer.after]
        gaps = list(dict.fromkeys(gap(refusal.reason) for refusal in kernel.gaps))
        self._setup = [*gaps, *inspector.lines, *printer.before]
        self._checks = [
            *(condition.within("&&") for condition in kernel.requires),
            *filter(None, [inspector.verdict]),
            *printer.checks,
        ]
        self._entered = entered(kernel)
        # An empty range still sets counters, and what stands ahead of an inner loop.
        self._needs_loop = self._entered != TRUE and any(
            scalar.stated.is_live and scalar.stated.role in (Role.LAST, Role.INDUCTION) for scalar in kernel.scalars
        )
        self.copies = printer.copies.callees

    @property
    def may_decline(self) -> bool:
        return bool(self._checks) or self._needs_loop

    def _if(self, conditions: Sequence[str], then: list[str], otherwise: list[str]) -> list[str]:
        if not conditions:
            return then
        head = wrapped("if (", conditions, ") {", " && ")
        return [*head, *indented(then), *(["} else {", *indented(otherwise)] if otherwise else []), "}"]

    def statement(self, loop: list[str]) -> list[str]:
        """`loop` is the serial one."""
        opening = list(self._setting.opening)
        serial = ["offlens_release();", *loop] if self._setting.keeps else loop
        outer = [] if self._entered == TRUE else [self._entered.text]
        if self._needs_loop and self._checks:
            flag = self._names.fresh("on_device")
            device = self._if(outer, [*self._setup, *self._if(self._checks, [*self._launch, f"{flag} = 1;"], [])], [])
            return braced("", [f"int {flag} = 0;", *opening, *device, *self._if([f"!{flag}"], serial, [])])
        device = [*self._setup, *self._if(self._checks, self._launch, serial)]
        lines = self._if(outer, device, serial if self._needs_loop else [])
        return lines if outer and not opening else braced("", [*opening, *lines])

    def function_body(self) -> list[str]:
        """Of a function that, if it may decline, returns whether it has done the loop's work."""
        lines = list(self._setting.opening)
        if self._entered != TRUE:
            leave = f"return {int(not self._needs_loop)};" if self.may_decline else "return;"
            lines.append(f"if ({values.negation(self._entered).text}) {leave}")
        lines += self._setup
        if len(self._checks) == 1 and self._checks[0].startswith("offlens::"):
            lines += wrapped("if (!", self._checks, ") return 0;", " && ")
        elif self._checks:
            lines += wrapped("if (!(", self._checks, ")) return 0;", " && ")
        lines += self._launch
        return [*lines, "return 1;"] if self.may_decline else lines
