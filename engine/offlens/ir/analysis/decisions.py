"""What a value decides within one iteration, and what happens if it is known."""

import operator
from collections.abc import Callable, Collection, Mapping

from offlens.ir.analysis.effects import EffectSummaries
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Block, Instruction, integer

_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def is_merge(instruction: Instruction) -> bool:
    return instruction.opcode in ("phi", "select")


def arms(merge: Instruction) -> list[str]:
    """The values that a phi or a select chooses from."""
    return merge.values[1:] if merge.opcode == "select" else merge.values


def incoming(phi: Instruction, block: Block) -> str:
    return phi.values[phi.parts.incoming.index(block.name)]


def following(phi: Instruction, loop: NaturalLoop) -> list[str]:
    """The values that the next iteration may start with."""
    return [incoming(phi, latch) for latch in loop.latches]


def is_condition(instruction: Instruction) -> bool:
    is_logic = is_merge(instruction) or instruction.opcode in (*_BITWISE, "freeze")
    return is_logic and instruction.parts.type == "i1"


class Influence:
    """Follows a value through the instructions that `passes` accepts, and through the branches that they decide.

    A phi whose input such a branch chooses counts as a user. Users outside `loop` are left out.
    """

    def __init__(
        self, facts: FunctionFacts, seed: Instruction, loop: NaturalLoop | None, passes: Callable[[Instruction], bool]
    ) -> None:
        self._facts = facts
        self.values = {seed.result: seed}
        self.ends: dict[Instruction, None] = {}  # the users that `passes` rejects, and the effects that are decided
        self.escapes = False  # it decides whether a loop goes on
        pending = [seed]
        while pending and not self.escapes:
            for user in facts.users[pending.pop().result]:
                if loop and user.block not in loop.blocks:
                    continue
                for reached in self._decided_by(user.block) if user.opcode == "br" else [user]:
                    if not reached.result or reached.callee or not passes(reached):
                        self.ends[reached] = None
                    elif reached.result not in self.values:
                        self.values[reached.result] = reached
                        pending.append(reached)

    def _decided_by(self, branching: Block) -> list[Instruction]:
        """The effects between a branch and the block where its sides meet again, and the phis where they do."""
        flow, decided = self._facts.flow, []
        loop = flow.loop_of.get(branching)
        passed, sides = {branching}, {side: {side} for side in flow.successors[branching]}
        while sides:
            block = min(sides, key=flow.position.__getitem__)
            if flow.position[block] <= flow.position[branching] or (loop and block not in loop.blocks):
                break
            own = sides.pop(block)
            for phi in block.phis if len(own) > 1 else ():
                if len({incoming(phi, before) for before in flow.predecessors[block] if before in passed}) > 1:
                    decided.append(phi)
            if not sides:
                return decided
            if not flow.successors[block] or block in flow.irreducible:
                break
            passed.add(block)
            decided += filter(self._has_effect, block.instructions)
            for successor in flow.successors[block]:
                if successor is branching or successor not in passed:
                    sides.setdefault(successor, set()).update(own)
        self.escapes = True
        return []

    def _has_effect(self, instruction: Instruction) -> bool:
        facts = self._facts
        if facts.unit.is_real_call(instruction):
            effects = EffectSummaries(facts.unit).of_call(instruction)
            return instruction.callee not in facts.unit.functions or bool(effects.writes) or effects.unseen_calls
        accesses = (access for access in facts.accesses[instruction.block] if access.instruction is instruction)
        return any(access.writes or "volatile" in instruction.parts.flags for access in accesses)


class Outcome:
    """Propagates the `known` integers from a block to the end of an iteration of `loop`, or of the function."""

    def __init__(self, facts: FunctionFacts, start: Block, loop: NaturalLoop | None, known: Mapping[str, int]) -> None:
        self._facts = facts
        self._values: dict[str, int | None] = dict(known)
        self.blocks = {start}  # that may run
        self.edges: set[tuple[Block, Block]] = set()
        order = facts.blocks(loop)
        before = None
        while before != (state := (len(self.edges), dict(self._values))):
            before = state
            for block in (block for block in order if block in self.blocks):
                for instruction in block.instructions:
                    if instruction.result and instruction.result not in known:
                        self._values[instruction.result] = self._fold(instruction)
                for successor in self._successors(block):
                    if not loop or (successor in loop.blocks and successor is not loop.header):
                        self.edges.add((block, successor))
                        self.blocks.add(successor)

    def value(self, name: str) -> int | None:
        return self._values[name] if name in self._values else integer(name)

    def chosen(self, merge: Instruction) -> list[str]:
        """The arms that a merge may yield."""
        if merge.opcode == "select":
            condition = self.value(merge.values[0])
            return arms(merge) if condition is None else [merge.values[1 if condition else 2]]
        blocks = self._facts.flow.predecessors[merge.block]
        return [incoming(merge, block) for block in blocks if (block, merge.block) in self.edges]

    def sources(self, value: str, merges: Collection[Instruction]) -> set[str]:
        """What a value may be, looking through those of the merges that run."""
        found, seen = set(), [value]
        for name in seen:
            definition = self._facts.definitions.get(name)
            chosen = self.chosen(definition) if definition and definition in merges else []
            seen += [arm for arm in dict.fromkeys(chosen) if arm not in seen]
            if not chosen:
                found.add(name)
        return found

    def _successors(self, block: Block) -> list[Block]:
        successors, branch = self._facts.flow.successors[block], block.terminator
        condition = self.value(branch.values[0]) if branch.opcode == "br" and len(successors) == 2 else None
        return successors if condition is None else [successors[0 if condition else 1]]

    def _fold(self, instruction: Instruction) -> int | None:
        opcode = instruction.opcode
        if is_merge(instruction):
            possible = set(map(self.value, self.chosen(instruction)))
            return possible.pop() if len(possible) == 1 else None
        if opcode in ("zext", "trunc", "freeze"):
            value = self.value(instruction.values[0])
            return value if value in (0, 1) else None
        if opcode not in (*_BITWISE, "icmp"):
            return None
        left, right = map(self.value, instruction.values)
        if opcode == "and" and 0 in (left, right):
            return 0
        if (
            opcode == "or"
            and 1 in (left, right)
            and all(is_boolean(self._facts, value) for value in instruction.values)
        ):
            return 1
        if left is None or right is None:
            return None
        if opcode == "icmp":
            return {"eq": int(left == right), "ne": int(left != right)}.get(instruction.parts.flags[-1])
        return int(_BITWISE[opcode](left, right))


def is_boolean(facts: FunctionFacts, value: str, assumed: Collection[str] = ()) -> bool:
    """Whether a value is 0 or 1, if the `assumed` ones are."""
    seen = [value]
    for name in seen:
        definition = facts.definitions.get(name)
        if name in assumed or integer(name) in (0, 1):
            continue
        if definition is None:
            if all(parameter.value != name or parameter.type != "i1" for parameter in facts.function.parameters):
                return False
        elif not _yields_one_bit(facts, definition):
            if not is_merge(definition) and definition.opcode not in (*_BITWISE, "zext", "trunc", "freeze"):
                return False
            seen += [operand for operand in dict.fromkeys(arms(definition)) if operand not in seen]
    return True


def _yields_one_bit(facts: FunctionFacts, instruction: Instruction) -> bool:
    opcode, kind = instruction.opcode, instruction.parts.type
    if opcode == "load":
        return facts.unit.debug.members(instruction.attachment("range")) == ["i8 0", "i8 2"]
    if opcode == "lshr":  # `x < 0`
        return kind == f"i{(integer(instruction.values[1]) or 0) + 1}"
    return opcode in ("icmp", "fcmp") or kind == "i1" or (opcode == "and" and "1" in instruction.values)
