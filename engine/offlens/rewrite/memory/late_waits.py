"""Moves the wait for a kernel to the statements that need its results, such as the output after a loop over time."""

from collections.abc import Mapping, Sequence

from offlens.ir.pointers.host import Happenings, Host
from offlens.ir.pointers.waiting import Needs
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.syntax import LOOPS
from offlens.kernel.kernel import Role
from offlens.rewrite.edits import Edits
from offlens.rewrite.memory.groups import Bits
from offlens.rewrite.memory.mark_text import MarkWriter, needs_braces
from offlens.rewrite.memory.marks import Mark, Marker
from offlens.rewrite.memory.pointers import Pointers
from offlens.rewrite.memory.statements import Side, Spot

_MOST_WAITS = 3  # that may take the place of one


class LateWaits:
    def __init__(self, pointers: Pointers, host: Host, may_add_braces: bool) -> None:
        """Braces must not be added to a program that has marks, whose own braces might end at the same place."""
        self._may_add_braces = may_add_braces
        self._bits = Bits([], [])
        self._launches = Happenings(host, lambda instance, index: int(index in host.ported(instance.summary)))
        self._marker = Marker(pointers, host, self._bits, self._launches, patches=False)
        self._marks: list[Mark] = []

    def take_over(self, kernel: BoundKernel, needs: Needs) -> bool:
        """Returns whether each need now has a wait ahead of it. That must let the next kernel start without one."""
        plans = [self._marker.ahead_of(instance, index, self._bits.launch) for instance, index in needs.events]
        marks = list({mark.spot.key: mark for plan in plans for mark in plan.marks}.values())
        if any(plan.failures or not plan.marks for plan in plans) or len(marks) > _MOST_WAITS:
            return False
        if any(mark.spot.side is not Side.BEFORE for mark in marks) or not self._saves_waits(kernel, needs, marks):
            return False
        if not self._may_add_braces and any(needs_braces(mark.spot.statement) for mark in marks):
            return False
        self._marks += (Mark(mark.spot, mark.mask) for mark in marks)
        return True

    def write(self, edits: Edits) -> set[str]:
        """Returns the files that it changed."""
        return {spot.statement.file for spot in _WaitWriter(self._bits, {}, edits).write(self._marks)}

    def _saves_waits(self, kernel: BoundKernel, needs: Needs, marks: Sequence[Mark]) -> bool:
        if any(index in self._launches.events[instance] for instance, index in needs.passed):
            return True
        statement = kernel.site.statement
        is_repeated = any(around.kind in LOOPS for around in statement.ancestors())
        blocks = (mark.spot.statement.parent for mark in marks)
        return is_repeated and not any(
            block and statement.parent and block.start == statement.parent.start for block in blocks
        )


def waits_anyway(kernel: BoundKernel) -> bool:
    """Whether something of the kernel's is copied back at once."""
    has_results = any(own.stated.role in (Role.REDUCTION, Role.FLAG, Role.LAST) for own in kernel.scalars)
    is_copied = any(array.is_written and not array.is_shared for array in kernel.arrays)
    return has_results or is_copied or bool(kernel.trace.exits or kernel.trace.messages)


class _WaitWriter(MarkWriter):
    def _lines(self, spot: Spot, elements: Mapping[str, int]) -> list[str]:
        return ["offlens_wait();"]
