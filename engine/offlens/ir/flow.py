"""Control flow of one function: dominators and natural loops."""

from __future__ import annotations

from dataclasses import dataclass, field

from offlens.ir.text.syntax import Block, Function


@dataclass(eq=False)
class NaturalLoop:
    header: Block
    latches: list[Block]
    blocks: set[Block]
    parent: NaturalLoop | None = None
    children: list[NaturalLoop] = field(default_factory=list)

    def enclosing(self) -> list[NaturalLoop]:
        """This loop and those around it, outermost first."""
        return [*(self.parent.enclosing() if self.parent else ()), self]


class Flow:
    """A function's blocks in order, with their dominators and loops. Unreachable blocks are left out."""

    def __init__(self, function: Function) -> None:
        named = {block.name: block for block in function.blocks}
        self.successors = {
            block: [named[name] for name in dict.fromkeys(block.terminator.targets)] for block in function.blocks
        }
        self.order = self._reverse_postorder(function.blocks[0])
        self.position = {block: at for at, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in self.successors[block]:
                self.predecessors[successor].append(block)
        self.dominator = self._immediate_dominators()
        self.loops: list[NaturalLoop] = []  # a loop comes before those inside it
        self.loop_of: dict[Block, NaturalLoop] = {}
        self.irreducible: set[Block] = set()  # targets of jumps into the middle of a cycle
        self._find_loops()
        self.order.sort(key=self._with_its_loops)
        self.position = {block: at for at, block in enumerate(self.order)}

    def _with_its_loops(self, block: Block) -> list[int]:
        """Returns a key that sorts a loop's body before what follows the loop, as a reverse postorder may not."""
        around = self.loop_of[block].enclosing() if block in self.loop_of else []
        return [self.position[member] for member in (*(loop.header for loop in around), block)]

    def _reverse_postorder(self, entry: Block) -> list[Block]:
        seen, done, stack = {entry}, [], [(entry, reversed(self.successors[entry]))]
        while stack:
            block, pending = stack[-1]
            following = next((successor for successor in pending if successor not in seen), None)
            if following is None:
                done.append(block)
                stack.pop()
            else:
                seen.add(following)
                stack.append((following, reversed(self.successors[following])))
        return done[::-1]

    def _immediate_dominators(self) -> dict[Block, Block]:
        """The iterative algorithm of Cooper, Harvey and Kennedy."""
        above = {self.order[0]: self.order[0]}
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                best, *others = (before for before in self.predecessors[block] if before in above)
                for other in others:
                    while best is not other:
                        if self.position[best] > self.position[other]:
                            best = above[best]
                        else:
                            other = above[other]
                if above.get(block) is not best:
                    above[block], changed = best, True
        return above

    def dominates(self, first: Block, second: Block) -> bool:
        while self.position[second] > self.position[first]:
            second = self.dominator[second]
        return first is second

    def _find_loops(self) -> None:
        for header in self.order:
            backward = [
                before for before in self.predecessors[header] if self.position[before] >= self.position[header]
            ]
            latches = [before for before in backward if self.dominates(header, before)]
            if len(latches) < len(backward):
                self.irreducible.add(header)
            if not latches:
                continue
            blocks, pending = {header}, list(latches)
            while pending:
                block = pending.pop()
                if block not in blocks:
                    blocks.add(block)
                    pending += self.predecessors[block]
            loop = NaturalLoop(header, latches, blocks, self.loop_of.get(header))
            if loop.parent:
                loop.parent.children.append(loop)
            self.loops.append(loop)
            self.loop_of.update(dict.fromkeys(blocks, loop))

    def inside(self, loop: NaturalLoop) -> list[Block]:
        return sorted(loop.blocks, key=self.position.__getitem__)

    def exits(self, loop: NaturalLoop) -> list[tuple[Block, Block]]:
        """The edges that leave a loop."""
        return [
            (block, successor)
            for block in self.inside(loop)
            for successor in self.successors[block]
            if successor not in loop.blocks
        ]

    def preheader(self, loop: NaturalLoop) -> Block | None:
        outside = [before for before in self.predecessors[loop.header] if before not in loop.blocks]
        return outside[0] if len(outside) == 1 and len(self.successors[outside[0]]) == 1 else None

    def always_runs(self, block: Block, loop: NaturalLoop) -> bool:
        """Whether every completed iteration passes through the block."""
        return all(self.dominates(block, latch) for latch in loop.latches)
