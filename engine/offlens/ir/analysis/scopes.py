"""Finds the marked source loops again after inlining, and says which one each instruction belongs to."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from offlens.common.places import Place
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.flow import NaturalLoop
from offlens.ir.preparation.marking import BODY, ENTER, LATCH, MARKERS
from offlens.ir.shape import NOWHERE, SourceLoop
from offlens.ir.text.syntax import Instruction


@dataclass(eq=False)
class LoopCopy:
    """One compiled copy of a source loop. `loop` is missing where the optimiser proved it never repeats."""

    index: int
    source: SourceLoop
    frames: tuple[Place, ...]  # the user's, ending with the loop itself unless that is a library's
    enters: list[Instruction]
    bodies: list[Instruction]
    loop: NaturalLoop | None
    parent: int = NOWHERE
    depth: int = field(default=0, repr=False)  # of inlining


class Scopes:
    def __init__(self, facts: FunctionFacts) -> None:
        self._facts = facts
        self.markers = [instruction for instruction in facts.instructions(None) if instruction.callee in MARKERS]
        marked: dict[tuple[str, str], list[Instruction]] = defaultdict(list)
        for marker in self.markers:
            marked[marker.values[0], facts.unit.debug.inlined_at(marker)].append(marker)
        self.copies: list[LoopCopy] = []
        self.of_loop: dict[NaturalLoop, LoopCopy] = {}
        for (number, _), markers in marked.items():
            self._add(facts.unit.marks.loops[int(number)], markers)

    def _add(self, source: SourceLoop, markers: list[Instruction]) -> None:
        enters, bodies, latches = (
            [marker for marker in markers if marker.callee == kind] for kind in (ENTER, BODY, LATCH)
        )
        loop = self._facts.flow.loop_of.get(latches[0].block) if latches else None
        if loop and (loop in self.of_loop or any(enter.block in loop.blocks for enter in enters)):
            loop = None
        debug = self._facts.unit.debug
        copy = LoopCopy(len(self.copies), source, debug.user_frames(markers[0]), enters, bodies, loop)
        copy.depth = len(debug.frames(markers[0].attachment("dbg"))) - 1
        copy.parent = self.of(markers[0]) if enters else NOWHERE
        self.copies.append(copy)
        if loop:
            self.of_loop[loop] = copy

    def around(self, instruction: Instruction) -> LoopCopy | None:
        """The innermost marked loop that can run an instruction again."""
        loop = self._facts.flow.loop_of.get(instruction.block)
        while loop and loop not in self.of_loop:
            loop = loop.parent
        return self.of_loop[loop] if loop else None

    def of(self, instruction: Instruction) -> int:
        """The innermost loop that an instruction was written in: also on the way to a `break` or `return`."""
        around = self.around(instruction)
        best = around.index if around else NOWHERE
        for copy in self.copies[best + 1 :]:
            if copy.parent == best and self._is_on_way_out(instruction, copy):
                best = copy.index
        return best

    def _is_on_way_out(self, instruction: Instruction, copy: LoopCopy) -> bool:
        source = copy.source
        frames = self._facts.unit.debug.frames(instruction.attachment("dbg"))
        if len(frames) <= copy.depth or frames[copy.depth].file != source.start.file:
            return False
        here = frames[copy.depth].line, frames[copy.depth].column
        if not (source.start.line, source.start.column) < here <= (source.end_line, source.end_column):
            return False
        return any(self._facts.flow.dominates(body.block, instruction.block) for body in copy.bodies)
