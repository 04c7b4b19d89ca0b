"""Decides which copied arrays stay on the device for the whole run, and marks the host code that touches them.

The same marks say when the subscripts that the host has scanned for a kernel may have changed.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from offlens.common.places import Place
from offlens.ir.pointers.analysis import Instance
from offlens.ir.pointers.host import Happenings, Host, Stretch, union
from offlens.ir.pointers.objects import Effect, Kind, Object
from offlens.ir.pointers.waiting import Waiting
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.pragmas import directive_above
from offlens.kernel.c.syntax import Node
from offlens.rewrite.edits import Edits
from offlens.rewrite.memory import statements
from offlens.rewrite.memory.groups import ANY_EFFECT, Bits, Group, grouped, is_unknown
from offlens.rewrite.memory.late_waits import LateWaits, waits_anyway
from offlens.rewrite.memory.launch_marks import LaunchMarks, scanned_arrays
from offlens.rewrite.memory.mark_text import MarkWriter
from offlens.rewrite.memory.marks import Mark, Marker
from offlens.rewrite.memory.pointers import Pointers, may_meet
from offlens.rewrite.printing.block import Setting

# Under these directives, code does not run when its turn comes in the text.
_DEFERRED = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+omp[ \t]+(task|taskloop|section|target.*nowait)\b", re.MULTILINE)


class Keeping:
    def __init__(
        self,
        pointers: Pointers,
        kernels: Sequence[BoundKernel],
        gaining: Collection[int],
        shared: Collection[Object],
        edits: Edits,
    ) -> None:
        """`gaining` are the loops whose arrays gain from staying. `shared` are the objects in shared memory."""
        self._pointers, self._kernels = pointers, kernels
        self._loops: dict[Stretch, list[BoundKernel]] = defaultdict(list)  # with their instantiations
        for kernel in kernels:
            self._loops[_stretch(kernel)].append(kernel)
        self.warnings: list[str] = []
        self.files: set[str] = set()  # that need the header
        self.updates: list[Node] = []  # the statements that have marks
        self._waits: dict[frozenset[Object], Waiting] = {}
        self._late_waits: LateWaits | None = None
        self._scans = {loop: group for loop, own in self._loops.items() if (group := self._scanned(own))}
        kept = grouped(pointers, kernels, gaining, shared) if gaining else []
        self._bits = Bits(kept, list(self._scans.values()))
        if kept or self._scans:
            self._mark(edits)

    @property
    def names(self) -> list[str]:
        """Of the groups that stay on the device."""
        return [group.name for group in self._bits.kept if not self._bits.of([group]) & self._bits.lost]

    @property
    def lost(self) -> frozenset[tuple[int, str]]:
        """The arrays that were to stay and cannot, each with its kernel's loop."""
        bits = self._bits
        groups = [group for group in bits.kept if bits.of([group]) & bits.lost]
        return frozenset(
            (kernel.stated.loop, array.stated.name)
            for kernel in (self._kernels if groups else ())
            for array in kernel.arrays
            if not array.is_shared and any(self._pointers.storage(array.cell) <= own.parts.keys() for own in groups)
        )

    @cached_property
    def _host(self) -> Host:
        return Host(self._pointers.analysis, list(self._loops))

    def _scanned(self, instances: Sequence[BoundKernel]) -> Group | None:
        """Returns the memory that the host reads when it goes through a loop's subscripts, if that is known."""
        group = Group("")
        for cell in (cell for kernel in instances for cell in scanned_arrays(kernel)):
            group.add_array(self._pointers, cell)
        scans = any(kernel.scanned for kernel in instances)
        return group if scans and not is_unknown(group.parts) else None

    def _mark(self, edits: Edits) -> None:
        host, bits = self._host, self._bits
        launched = [self._launched(loop) for loop in self._loops]

        def launches(instance: Instance, index: int) -> int:
            number = host.ported(instance.summary).get(index)
            return 0 if number is None else launched[number]

        happenings = Happenings(host, launches)
        self._marker = Marker(self._pointers, host, bits, happenings, not self._has_threads(happenings))
        plan = self._marker.plan()
        for mask, place in plan.failures:
            self._lose(mask, place, "no update of the host's copy can stand between a kernel and this access")
        self._check_order()
        guards = [guard for group in bits.kept for guard in self._ends(group)]
        for group, variable in guards:
            if variable.parent and not bits.of([group]) & self._bits.lost:
                ending = "FORGET" if variable.type.scalar.is_plain else "HAND_BACK"
                edits.after(variable.parent, [f"OFFLENS_{ending}_AT_END_OF({variable.name});"])
                self.files.add(variable.file)
        positions = defaultdict(set)
        for place in self._marker.launch_places():
            positions[place.file].add((place.line, place.column))
        marks = [Mark(mark.spot, mark.mask & ~self._bits.lost, mark.element) for mark in plan.marks]
        self.updates = [spot.statement for spot in MarkWriter(bits, positions, edits).write(marks)]
        self.files.update(statement.file for statement in self.updates)

    def _launched(self, loop: Stretch) -> int:
        """Returns the kinds of access that need a mark once this loop has run. It is never none."""
        bits, mask = self._bits, self._bits.launch
        for array in (array for kernel in self._loops[loop] for array in kernel.arrays):
            if bits.kept and (group := bits.kept_group(self._pointers.storage(array.cell))):
                mask |= bits.of([group], ANY_EFFECT if array.is_written else Effect.WRITES | Effect.RELEASES)
        return mask | (bits.of([self._scans[loop]], Effect.WRITES) if loop in self._scans else 0)

    def _lose(self, mask: int, place: Place, reason: str) -> None:
        for group in self._bits.groups(mask & ~self._bits.lost):
            self._bits.lost |= self._bits.of([group])
            position = f"{os.path.basename(place.file)}:{place.line}"
            if group in self._bits.kept:
                self.warnings.append(f"{position}: `{group.name}` is copied around each kernel, because {reason}.")
            else:
                self.warnings.append(f"{position}: The host scans subscripts ahead of each launch, because {reason}.")

    def _check_order(self) -> None:
        """Gives up all groups if OpenMP's tasks run code out of order, or if the IR does not show a ported loop."""
        everything = self._bits.of([*self._bits.kept, *self._bits.scanned])
        sources = self._pointers.sources
        for file in {file for unit in sources.program.units if "-fopenmp" in unit.flags for file in unit.reads}:
            text = sources.texts.get(file) or Path(file).read_bytes()
            if found := _DEFERRED.search(text):
                place = Place(file, text.count(b"\n", 0, found.start()) + 1, 1, "")
                self._lose(everything, place, "this directive lets code run at another time")
        for number, loop in enumerate(self._loops):
            if number not in self._host.loop_events:
                own = self._bits.of(self._bits.groups(self._launched(loop))) | self._bits.scans
                self._lose(own, Place(loop.file, *loop.start, ""), "no call that leads to this loop was found")

    def _has_threads(self, launches: Happenings) -> bool:
        """Whether one thread may launch a kernel while another is between a mark and its access."""
        if self._host.is_concurrent:
            return True
        compilations = {unit: compilation for compilation, unit in self._pointers.units.items()}
        for instance, events in launches.events.items():
            compilation = compilations[instance.summary.unit]
            if "-fopenmp" not in compilation.flags or not instance.summary.is_user:
                continue
            for place in {instance.place(index) for index in events}:
                around = statements.statements_at(self._pointers.sources.unit(compilation), place)
                hosting = (
                    node for node in around if not any(kernel.site.statement.holds(node) for kernel in self._kernels)
                )
                if any("parallel" in directive_above(node) for node in hosting):
                    return True
        return False

    def _ends(self, group: Group) -> Iterator[tuple[Group, Node]]:
        """Yields the local variables in a group, whose blocks must end with them. Gives it up where one cannot."""
        for object in group.parts:
            if object.kind is not Kind.STACK and not object.is_per_thread:
                continue
            if variable := self._marker.local_variable(object):
                yield group, variable
            else:
                file, line, _ = object.declaration or (*self._first_use(group), "")
                reason = "the end of this array's life cannot be marked"
                self._lose(self._bits.of([group]), Place(file, line, 1, ""), reason)

    def _first_use(self, group: Group) -> tuple[str, int]:
        using = (
            k for k in self._kernels if any(self._pointers.storage(a.cell) <= group.parts.keys() for a in k.arrays)
        )
        statement = next(using).site.statement
        return statement.file, statement.line

    def setting(self, kernel: BoundKernel) -> Setting:
        """Returns what the code around a kernel must do. It is the same for all instantiations of a template."""
        loop, bits = _stretch(kernel), self._bits
        if not self.names and not bits.scans & ~bits.lost:
            return Setting()
        number = list(self._loops).index(loop)
        events = [*self._host.loop_events.get(number, ())]
        for callee in self._host.called_by_loop(number):
            events += ((callee, index) for index in range(len(callee.summary.events)))
        touched = union(self._marker.touched(instance, index) for instance, index in events)
        remembers = loop in self._scans and not bits.of([self._scans[loop]]) & bits.lost
        return replace(self._launch_marks.setting(self._loops[loop], touched), remembers=remembers)

    @cached_property
    def _launch_marks(self) -> LaunchMarks:
        return LaunchMarks(self._pointers, self._bits, self._kernels)

    def needs_wait(self, kernel: BoundKernel, shared_objects: Collection[Object]) -> bool:
        """Whether the host may touch or free one of the objects, or the program end, before the next ported loop.

        It does not if it can wait just ahead of that instead.
        Only loops with arrays in shared memory count, since the same question is asked of each of them.
        """
        objects = frozenset(shared_objects)
        if objects not in self._waits:
            graph = self._pointers.analysis.graph

            def touches(instance: Instance, index: int) -> bool:
                targets = (target for touch in instance.touches(index) for target in graph.targets(touch.node))
                return may_meet({target.object for target in targets}, objects)

            first_kernels = (instances[0] for instances in self._loops.values())
            sharing = {at for at, own in enumerate(first_kernels) if any(array.is_shared for array in own.arrays)}
            self._waits[objects] = Waiting(self._host, touches, sharing)
        waiting, number = self._waits[objects], list(self._loops).index(_stretch(kernel))
        if not waiting.is_needed_after(number):
            return False
        has_threads = any("-fopenmp" in unit.flags for unit in self._pointers.sources.program.units)
        if has_threads or waits_anyway(kernel) or not (needs := waiting.needs_after(number)):
            return True
        self._late_waits = self._late_waits or LateWaits(self._pointers, self._host, not self.updates)
        return not self._late_waits.take_over(kernel, needs)

    def write_waits(self, edits: Edits) -> None:
        """Writes those that `needs_wait` has put off to where the host needs the results."""
        if self._late_waits:
            self.files |= self._late_waits.write(edits)


def _stretch(kernel: BoundKernel) -> Stretch:
    node = kernel.site.statement
    start, end = (statements.position_of(node.unit, node.file, offset) for offset in (node.start, node.end))
    return Stretch(node.file, start, end)
