"""Gives a loop a second copy without hooks, which runs at full speed while no loop is being checked.

for (...) { hook(&a[i]); a[i] = 0; }      becomes      if (checking) for (...) { hook(&a[i]); a[i] = 0; }
                                                       else for (...) a[i] = 0;
"""

from collections.abc import Collection

from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.flow import NaturalLoop
from offlens.ir.preparation.marking import MARKERS
from offlens.ir.text.syntax import Block, Instruction


def loops_to_copy(facts: FunctionFacts, marked: Collection[NaturalLoop]) -> list[NaturalLoop]:
    """Returns the outermost loops in which no check can begin: they hold no call and no other marked loop."""
    around_marked = {outer for loop in marked for outer in loop.enclosing()[:-1]}
    chosen: list[NaturalLoop] = []
    covered: set[Block] = set()
    for loop in facts.flow.loops:
        if loop.header not in covered and loop not in around_marked and _can_be_copied(facts, loop):
            chosen.append(loop)
            covered |= loop.blocks
    return chosen


def _can_be_copied(facts: FunctionFacts, loop: NaturalLoop) -> bool:
    preheader = facts.flow.preheader(loop)
    if preheader is None or preheader.terminator.opcode != "br":
        return False
    if any(block.terminator.opcode not in ("br", "switch") for block in loop.blocks):
        return False
    types = facts.unit.module.types  # their names look like those of values
    return not any(
        facts.unit.is_real_call(instruction) or instruction.opcode == "alloca" or instruction.result in types
        for instruction in facts.instructions(loop)
    )


class PlainCopy:
    """A loop's copy without hooks. It is made before the hooks are put in, and attached afterwards."""

    def __init__(self, facts: FunctionFacts, loop: NaturalLoop) -> None:
        preheader = facts.flow.preheader(loop)
        assert preheader
        self._facts, self._loop, self.preheader = facts, loop, preheader
        originals = facts.flow.inside(loop)
        names = [block.name for block in originals]
        names += [instruction.result for instruction in facts.instructions(loop) if instruction.result]
        prefix = f"%offlens.plain.{facts.flow.position[loop.header]}"
        self._renamed = {name: f"{prefix}.{number}" for number, name in enumerate(names)}
        self._blocks = [self._copy_of(block) for block in originals]

    def _copy_of(self, block: Block) -> Block:
        copy = Block(self._renamed[block.name])
        for instruction in block.instructions:
            if instruction.callee not in MARKERS:
                copy.instructions.append(Instruction(instruction.renamed_text(self._renamed), copy))
        return copy

    def attach(self, is_checking: str) -> None:
        """Adds the copy, and a branch on the typed `i1` `is_checking` that chooses between it and the loop.

        Code after the loop gets its values only through the phis at its exits.
        """
        flow, header = self._facts.flow, self._loop.header.name
        branch = f"br {is_checking}, label {header}, label {self._renamed[header]}"
        self.preheader.instructions[-1] = Instruction(branch, self.preheader)
        for outside in dict.fromkeys(outside for _, outside in flow.exits(self._loop)):
            for at, phi in enumerate(outside.phis):
                outside.instructions[at] = self._with_copied_edges(phi)
        self._facts.function.blocks += self._blocks

    def _with_copied_edges(self, phi: Instruction) -> Instruction:
        edges = list(zip(phi.values, phi.parts.incoming, strict=True))
        for value, block in edges.copy():
            if block in self._renamed:
                edges.append((self._renamed.get(value, value), self._renamed[block]))
        incoming = ", ".join(f"[ {value}, {block} ]" for value, block in edges)
        return Instruction(f"{phi.result} = phi {phi.parts.type} {incoming}", phi.block)
