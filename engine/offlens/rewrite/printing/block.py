"""The statement that takes the place of a loop: extents, checks, the kernel, and the loop where a check fails."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.kernel import Role
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import TRUE, ZERO, Value
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.lines import braced, indented, wrapped
from offlens.rewrite.outline import gap
from offlens.rewrite.printing.inspector import Inspector
from offlens.rewrite.printing.printer import Reuse, Task

_WAIT = "offlens::wait();"


@dataclass(frozen=True)
class Setting:
    """Of a loop whose data may stay on the device, or that is being verified."""

    groups: Mapping[Cell, str] = field(default_factory=dict)  # of the arrays that stay on the device, as C names them
    remembers: bool = False  # marks say when the subscripts that the host goes through may have changed
    reads_stale: str = ""  # brings those subscripts up to date, if they may be newer on the device
    ahead_of_serial: tuple[str, ...] = ()  # lets the host run the loop itself
    opening: tuple[str, ...] = ()  # brings up to date what the host reads for the kernel
    closing: tuple[str, ...] = ()  # runs after the kernel
    shares: bool = False  # the port has shared memory, so an earlier kernel may still run
    waits_first: bool = False  # the host reads shared memory for the launch, and an earlier kernel may still run
    waits: bool = False  # the host may touch the kernel's shared memory next


def entered(kernel: BoundKernel) -> Value:
    """Whether the range has any iteration."""
    return values.both(
        *(values.binary(">", count.unconverted, ZERO) for count in kernel.counts if (count.constant or 0) <= 0)
    )


class Block:
    def __init__(
        self, kernel: BoundKernel, back_end: BackEnd, names: Names, setting: Setting, reuse: Reuse | None = None
    ) -> None:
        self._kernel, self._names, self._setting = kernel, names, setting
        self._entered = entered(kernel)
        # An empty range still sets counters, and what stands ahead of an inner loop.
        self._sets_when_empty = self._entered != TRUE and any(
            scalar.stated.is_live and scalar.stated.role in (Role.LAST, Role.INDUCTION) for scalar in kernel.scalars
        )
        guard = "offlens::has_device" if back_end.needs_cxx and kernel.site.cxx else ""
        inspector = Inspector(kernel, names, setting.remembers, setting.reads_stale, guard)
        has_checks = bool(kernel.requires or inspector.verdict or kernel.overlaps)
        is_body_enough = back_end.runs_in_order(kernel) and _takes_no_stale_copy(kernel)
        condition = ""
        if has_checks and is_body_enough:
            condition = names.fresh("is_parallel") if kernel.requires or kernel.overlaps else inspector.verdict
        is_cxx = kernel.site.cxx or back_end.needs_cxx
        printer = back_end.printer(Task(kernel, names, is_cxx, inspector, setting.groups, condition, reuse or Reuse()))
        launch = printer.launch()
        marked = printer.with_marks(launch, setting.ahead_of_serial, setting.closing)
        self._launch = [*printer.after_checks, *marked, *printer.after]
        gaps = list(dict.fromkeys(gap(refusal.reason) for refusal in kernel.gaps))
        self._setup = [*gaps, *inspector.lines, *printer.before]
        self._checks = [requirement.within("&&") for requirement in kernel.requires]
        self._checks += [*filter(None, [inspector.verdict]), *printer.checks]
        if condition and condition != inspector.verdict:
            self._setup += wrapped(f"const {'bool' if is_cxx else 'int'} {condition} = ", self._checks, ";", " && ")
        if condition:
            self._checks = []
        self._is_bare = back_end.needs_cxx and self._launch == launch and not self._setup and _has_safe_range(kernel)
        waits_first = setting.waits_first or (setting.shares and (self.may_decline or self._sets_when_empty))
        self._opening = [_WAIT, *setting.opening] if waits_first else list(setting.opening)
        self._closing = [_WAIT] if setting.waits and not (self._is_bare and printer.waits) else []
        self.copies = printer.copies.callees

    @property
    def may_decline(self) -> bool:
        """Whether the serial loop must stand beside the kernel."""
        return bool(self._checks)

    def _if(self, conditions: Sequence[str], then: list[str], otherwise: list[str]) -> list[str]:
        if not conditions:
            return then
        head = wrapped("if (", conditions, ") {", " && ")
        return [*head, *indented(then), *(["} else {", *indented(otherwise)] if otherwise else []), "}"]

    def statements(self, loop: list[str], when_empty: list[str]) -> list[str]:
        """`loop` is the serial one, and `when_empty` what that does if its body never runs.

        They declare no name in the scope that they stand in.
        """
        return [*self._opening, *self._guarded_launch(loop, when_empty), *self._closing]

    def _guarded_launch(self, loop: list[str], when_empty: list[str]) -> list[str]:
        if self._is_bare and not self.may_decline and not self._sets_when_empty:
            return self._launch
        device = [*self._setup, *self._if(self._checks, self._launch, [*self._setting.ahead_of_serial, *loop])]
        if self._entered == TRUE:
            return braced("", device)
        marks = self._setting.ahead_of_serial if len(self._kernel.counts) > 1 else ()  # for what precedes an inner loop
        return self._if([self._entered.text], device, [*marks, *when_empty] if self._sets_when_empty else [])

    def function_body(self) -> list[str]:
        """Of a function that returns whether it has done the loop's work."""
        if not self.may_decline and not self._sets_when_empty:
            return [*self.statements([], []), "return 1;"]
        lines = list(self._opening)  # it has waited, so no kernel runs where it returns early
        if self._entered != TRUE:
            leave = f"return {int(not self._sets_when_empty)};"
            lines.append(f"if ({values.negation(self._entered).text}) {leave}")
        lines += self._setup
        if len(self._checks) == 1 and self._checks[0].startswith("offlens::"):
            lines += wrapped("if (!", self._checks, ") return 0;", " && ")
        elif self._checks:
            lines += wrapped("if (!(", self._checks, ")) return 0;", " && ")
        return [*lines, *self._launch, *self._closing, "return 1;"]


def _takes_no_stale_copy(kernel: BoundKernel) -> bool:
    """Whether the body, run in order, is the loop. It is not if an array may overlap a bound or a captured value."""
    arrays = {array.cell for array in kernel.arrays}
    owners = kernel.whole.intersection(link for cell in arrays for link in cell.lineage)  # tested for their arrays
    return (arrays | owners).issuperset((*kernel.may_overlap, *kernel.scanned_rows))


def _has_safe_range(kernel: BoundKernel) -> bool:
    """Whether the host may work out all that a launch names even if the loop has no iteration."""
    inner = (part for count in kernel.counts[1:] for part in count.walk())
    cells = (*kernel.trace.arrays, *(use.cell for use in kernel.trace.uses if not use.in_head), *kernel.whole)
    pointees = (link for cell in cells for link in cell.lineage if link.name == "*" and link.key != ("this", "*"))
    return not any(part.operator == "load" or "->" in part.text for part in inner) and not any(pointees)
