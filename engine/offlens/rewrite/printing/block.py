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
        *(values.binary(">", each.unconverted, ZERO) for each in kernel.counts if (each.constant or 0) <= 0)
    )


class Block:
    def __init__(self, kernel: BoundKernel, back_end: BackEnd, names: Names, setting: Setting) -> None:
        self._kernel, self._names, self._setting = kernel, names, setting
        inspector = Inspector(kernel, names, setting.keeps, setting.reads_stale)
        printer = back_end.printer(Task(kernel, names, kernel.site.cxx or back_end.needs_cxx, inspector, setting.keeps))
        self._launch = [*printer.launch(), *setting.closing, *printer.after]
        gaps = list(dict.fromkeys(gap(each.reason) for each in kernel.gaps))
        self._setup = [*gaps, *inspector.lines, *printer.before]
        self._checks = [
            *(each.within("&&") for each in kernel.requires),
            *filter(None, [inspector.verdict]),
            *printer.checks,
        ]
        self._entered = entered(kernel)
        # An empty range still sets counters, and what stands ahead of an inner loop.
        self._needs_loop = self._entered != TRUE and any(
            e.stated.is_live and e.stated.role in (Role.LAST, Role.INDUCTION) for e in kernel.scalars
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
        opening, serial = list(self._setting.opening), ["offlens_release();"] * self._setting.keeps + loop
        outer = [self._entered.text] * (self._entered != TRUE)
        if self._needs_loop and self._checks:
            flag = self._names.fresh("on_device")
            device = self._if(outer, [*self._setup, *self._if(self._checks, [*self._launch, f"{flag} = 1;"], [])], [])
            return braced("", [f"int {flag} = 0;", *opening, *device, *self._if([f"!{flag}"], serial, [])])
        device = [*self._setup, *self._if(self._checks, self._launch, serial)]
        lines = self._if(outer, device, serial * self._needs_loop)
        return lines if outer and not opening else braced("", [*opening, *lines])

    def function_body(self) -> list[str]:
        """Of a function that, if it may decline, returns whether it has done the loop's work."""
        empty = [
            f"if ({values.negation(self._entered).text}) return{f' {int(not self._needs_loop)}' * self.may_decline};"
        ]
        lines = [*self._setting.opening, *empty * (self._entered != TRUE), *self._setup]
        if self._checks:
            is_simple = len(self._checks) == 1 and self._checks[0].startswith("offlens::")
            lines += wrapped(
                "if (!" if is_simple else "if (!(", self._checks, ")" * (not is_simple) + ") return 0;", " && "
            )
        return [*lines, *self._launch, *["return 1;"] * self.may_decline]
