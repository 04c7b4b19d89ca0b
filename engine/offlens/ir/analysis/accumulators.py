"""Recognises values that are only accumulated into, in registers or in memory."""

from dataclasses import dataclass, field

from offlens.ir import library
from offlens.ir.analysis import decisions
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.analysis.logical import flag_stores, logical_update
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Block, Instruction

_COMMUTATIVE = {"fadd": "+", "add": "+", "fmul": "*", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_LEFT_ONLY = {"fsub": "+", "sub": "+", "fdiv": "*", "shl": "*"}
_WIDTH_CHANGES = ("fpext", "fptrunc", "sext", "zext", "trunc")
_EXTREMES = dict.fromkeys(("smax", "umax", "maxnum", "maximum", "fmax", "fmaxf", "fmaxl"), "max")
_EXTREMES |= dict.fromkeys(("smin", "umin", "minnum", "minimum", "fmin", "fminf", "fminl"), "min")
_LONGEST_CHAIN = 400


@dataclass
class Chain:
    """Everything that is computed from one value."""

    members: dict[str, Instruction]
    operators: set[str] = field(default_factory=set)
    stores: list[Instruction] = field(default_factory=list)
    reader: Instruction | None = None  # uses the value for something other than accumulating
    replaced_by: list[Instruction] = field(default_factory=list)  # merges that may put another value in

    @property
    def operator(self) -> str:
        pure = len(self.operators) == 1 and not self.reader and not self.replaced_by
        return next(iter(self.operators)) if pure else ""


def follow(facts: FunctionFacts, start: Instruction, loop: NaturalLoop | None) -> Chain:
    """Follows a loop's phi through that loop, or a load to the stores that put it back."""
    return _Follower(facts, start, loop).chain


def memory_updates(facts: FunctionFacts) -> dict[Instruction, str]:
    """The operator of each load, store and atomic that is part of an update such as `a[k] += x`."""
    updates = {}
    evolution = facts.evolution(None, exact=True)
    stored = {evolution.address(access.pointer) for access in facts.accesses_in(None) if access.writes}
    for instruction in facts.instructions(None):
        if instruction.opcode == "atomicrmw" and not facts.users[instruction.result]:
            name = instruction.parts.flags[-1]
            if operator := (_COMMUTATIVE | _LEFT_ONLY | _EXTREMES | {"max": "max", "min": "min"}).get(name):
                updates[instruction] = operator
        elif instruction.opcode == "load" and evolution.address(instruction.values[0]) in stored:
            chain = follow(facts, instruction, None)
            if chain.operator and chain.stores:
                updates |= dict.fromkeys((instruction, *chain.stores), chain.operator)
            else:
                updates |= logical_update(facts, instruction)
    return updates | flag_stores(facts, updates)


def extreme_of(facts: FunctionFacts, call: Instruction) -> str | None:
    """`min` or `max`, for a call such as `fmin`."""
    name = library.plain_name(call.callee).removeprefix("llvm.").partition(".")[0]
    return None if call.callee in facts.unit.functions else _EXTREMES.get(name)


class _Follower:
    def __init__(self, facts: FunctionFacts, start: Instruction, loop: NaturalLoop | None) -> None:
        self._facts, self._start, self._loop = facts, start, loop
        self.chain = Chain({start.result: start})
        self._chosen: set[tuple[str, str]] = set()  # a merge, and the candidate that a comparison lets in
        for comparison in self._spread():
            if not self._picks_extreme(comparison):
                self._read_by(comparison)
        for member in list(self.chain.members.values())[1:]:
            self._classify(member)

    def _read_by(self, instruction: Instruction) -> None:
        self.chain.reader = self.chain.reader or instruction

    def _puts_back(self, store: Instruction) -> bool:
        return not self._loop and self._facts.puts_back(store, self._start)

    def _ends_chain(self, user: Instruction) -> bool:
        is_another_variable = self._loop is not None and user.opcode == "phi" and user.block is self._loop.header
        return is_another_variable or not user.result or user.opcode in ("load", "getelementptr")

    def _spread(self) -> list[Instruction]:
        """Fills the chain with all that is computed from the value, and returns the comparisons that read it."""
        members, comparisons, pending = self.chain.members, [], [self._start]
        while pending and not self.chain.reader:
            for user in self._facts.users[pending.pop().result]:
                if user.result in members or (self._loop and user.block not in self._loop.blocks):
                    continue
                if user.opcode in ("icmp", "fcmp"):
                    comparisons.append(user)
                elif self._puts_back(user):
                    self.chain.stores.append(user)
                elif self._ends_chain(user) or len(members) > _LONGEST_CHAIN:
                    self._read_by(user)
                else:
                    members[user.result] = user
                    pending.append(user)
        return comparisons

    def _classify(self, member: Instruction) -> None:
        inside = [value in self.chain.members for value in member.values]
        if member.opcode in ("phi", "select"):
            is_select = member.opcode == "select"
            if is_select and inside[0]:
                self._read_by(member)
            others = {value for value in decisions.arms(member) if value not in self.chain.members}
            if any((member.result, value) not in self._chosen for value in others):
                self.chain.replaced_by.append(member)
        elif operator := self._operator(member, inside):
            self.chain.operators.add(operator)
        elif member.opcode not in _WIDTH_CHANGES:
            self._read_by(member)

    def _operator(self, member: Instruction, inside: list[bool]) -> str | None:
        if sum(inside) != 1:
            return None
        if not member.callee:
            return _COMMUTATIVE.get(member.opcode) or (_LEFT_ONLY.get(member.opcode) if inside[0] else None)
        if member.callee not in self._facts.unit.functions and library.math_class(member.callee) == "fma":
            return "+" if inside[2] else None
        return extreme_of(self._facts, member)

    def _picks_extreme(self, comparison: Instruction) -> bool:
        """Whether a comparison does nothing but keep the larger or smaller of the value and a candidate."""
        left, right = comparison.values
        relation = comparison.parts.flags[-1][1:]
        users = self._facts.users[comparison.result]
        if (left in self.chain.members) == (right in self.chain.members) or len(users) != 1:
            return False
        if relation not in ("gt", "ge", "lt", "le"):
            return False
        running, candidate = (left, right) if left in self.chain.members else (right, left)
        if users[0].opcode == "select":
            taken = self._taken(users[0], users[0].values[1:], running, candidate)
        else:
            taken = self._taken_by_branch(users[0], running, candidate) if users[0].opcode == "br" else None
        if taken is None:
            return False
        candidate_is_larger = (relation[0] == "g") == (candidate == left)
        self.chain.operators.add("max" if candidate_is_larger == taken else "min")
        return True

    def _taken(self, merge: Instruction, arms: list[str], running: str, candidate: str) -> bool | None:
        """The outcome of the comparison for which a merge yields the candidate."""
        compared = self.chain.members[running]
        kept = (running, *(compared.values if compared.opcode in _WIDTH_CHANGES else ()))
        if candidate not in arms or not any(arm in kept for arm in arms):
            return None
        self._chosen.add((merge.result, candidate))
        return arms[0] == candidate

    def _taken_by_branch(self, branch: Instruction, running: str, candidate: str) -> bool | None:
        """Returns the outcome for which a branch keeps the candidate. None if its sides differ in anything else."""
        flow = self._facts.flow
        sides = flow.successors[branch.block]
        if len(sides) != 2:
            return None
        arms = [side if self._is_arm(side) else branch.block for side in sides]
        joins = {flow.successors[side][0] if side is arm else side for side, arm in zip(sides, arms, strict=True)}
        if len(joins) != 1:
            return None
        outcomes = []
        for phi in joins.pop().phis:
            values = [phi.values[phi.parts.incoming.index(arm.name)] for arm in arms]
            if values[0] != values[1]:
                outcomes.append(self._taken(phi, values, running, candidate))
        for arm in (arm for arm in arms if arm is not branch.block):
            for effect in arm.instructions[:-1]:
                is_pure = effect.result and not self._facts.unit.is_real_call(effect)
                if is_pure or effect.callee.startswith("@llvm.lifetime"):
                    continue
                keeps = self._puts_back(effect) and effect.values[0] == candidate
                outcomes.append(arm is arms[0] if keeps else None)
                if keeps:
                    self.chain.stores.append(effect)
        return outcomes[0] if len(outcomes) == 1 else None

    def _is_arm(self, block: Block) -> bool:
        flow = self._facts.flow
        return len(flow.predecessors[block]) == 1 and len(flow.successors[block]) == 1
