"""Recognises a minimum or maximum that is kept together with where it was found.

    if (a[i] < least) { least = a[i]; at = i; }          if (fabs(a[i]) > fabs(a[at])) at = i;

In both, some variables change together, and only when a key is better for their new values than for their old ones.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from offlens.ir.analysis.accumulators import extreme_of
from offlens.ir.analysis.decisions import Influence, Outcome, arms, incoming, is_condition, is_merge
from offlens.ir.analysis.facts import FunctionFacts, LoadOrStore
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Block, Instruction

# A condition, its result, and the block that tests it. Or a block alone, if more than one test leads to it.
When = tuple[str, bool, Block]


@dataclass(frozen=True)
class _Change:
    """A merge, a store or a call such as `fmin` that gives a variable a new value."""

    instruction: Instruction
    value: str
    block: Block  # for a phi, the one that the value comes from
    when: When


@dataclass(eq=False)
class _Variable:
    origins: list[Instruction]  # its phi, or its loads and stores
    holders: dict[str, Instruction] = field(default_factory=dict)  # the values that may be its current one
    changes: list[_Change] = field(default_factory=list)
    readers: list[Instruction] = field(default_factory=list)  # that use a holder for anything else


def located_extremes(facts: FunctionFacts, loop: NaturalLoop) -> dict[Instruction, str]:
    """The operator of each phi, load and store that takes part: `min` or `max`, and `minloc` or `maxloc`."""
    return _Finder(facts, loop).operators()


class _Finder:
    def __init__(self, facts: FunctionFacts, loop: NaturalLoop) -> None:
        self._facts, self._flow, self._loop = facts, facts.flow, loop
        self._evolution = facts.evolution(loop, exact=True)
        self._writes = [access for access in facts.accesses_in(loop) if access.writes]

    def operators(self) -> dict[Instruction, str]:
        groups = defaultdict(list)
        candidates = [*map(self._in_register, self._loop.header.phis), *map(self._in_memory, self._cells())]
        for variable in filter(None, candidates):
            groups[frozenset(change.when for change in variable.changes)].append(variable)
        found: dict[Instruction, str] = {}
        for group in groups.values():
            operator, key = self._judge(group)
            for variable in group if operator else ():
                found |= dict.fromkeys(variable.origins, operator if variable is key else f"{operator}loc")
        return found

    def _cells(self) -> list[LoadOrStore]:
        """Returns one store to each fixed address that the loop writes."""
        fixed = (write for write in self._writes if self._evolution.is_invariant(write.pointer))
        return list({self._evolution.address(write.pointer): write for write in fixed}.values())

    def _in_register(self, phi: Instruction) -> _Variable | None:
        variable = self._follow([phi], [phi])
        return variable if variable.changes and self._is_one_history(variable) else None

    def _in_memory(self, cell: LoadOrStore) -> _Variable | None:
        accesses = self._facts.overlapping(cell, self._loop)
        origins, address = [access.instruction for access in accesses], self._evolution.address
        shapes = {(address(access.pointer), access.size_bytes) for access in accesses}
        if len(shapes) > 1 or any(
            instruction.opcode not in ("load", "store") or instruction.parts.flags for instruction in origins
        ):
            return None
        variable = self._follow(origins, [load for load in origins if load.opcode == "load"])
        stores = [store for store in origins if store.opcode == "store"]
        stored = {(store.values[0], store.block) for store in stores}
        if any(
            (name, holder.block) not in stored for name, holder in variable.holders.items() if holder.opcode != "load"
        ):
            return None
        for store in (store for store in stores if store.values[0] not in variable.holders):
            variable.changes.append(_Change(store, store.values[0], store.block, self._when(store.block)))
        return variable if variable.changes else None

    def _follow(self, origins: list[Instruction], starts: list[Instruction]) -> _Variable:
        variable = _Variable(origins, {start.result: start for start in starts})
        pending = list(starts)
        for holder in pending:
            for user in self._facts.users[holder.result]:
                if user.block not in self._loop.blocks or user.result in variable.holders or user in origins:
                    continue
                if (
                    _is_ordering(user)
                    and self._facts.users[user.result]
                    and all(map(self._picks, self._facts.users[user.result]))
                ):
                    continue
                if (is_merge(user) and holder.result in arms(user)) or self._picks(user):
                    variable.holders[user.result] = user
                    pending.append(user)
                else:
                    variable.readers.append(user)
        for holder in pending[len(starts) :]:
            variable.changes += self._changes_by(holder, variable)
        return variable

    def _changes_by(self, holder: Instruction, variable: _Variable) -> list[_Change]:
        changes = []
        if holder.opcode == "phi":
            for block in (block for block in self._flow.predecessors[holder.block] if block in self._loop.blocks):
                changes.append(_Change(holder, incoming(holder, block), block, self._when_from(block, holder.block)))
        elif not self._picks(holder):
            for value, result in zip(arms(holder), (True, False), strict=True):
                changes.append(
                    _Change(holder, value, holder.block, self._tested(holder.values[0], result, holder.block))
                )
        else:
            changes = [_Change(holder, value, holder.block, self._when_better(holder, value)) for value in arms(holder)]
        return [change for change in changes if change.value not in variable.holders]

    def _picks(self, instruction: Instruction) -> str | None:
        """`min` or `max`, for a call such as `fmin`, and for `x < y ? x : y` with a comparison of its own."""
        test = self._facts.definitions.get(instruction.values[0]) if instruction.opcode == "select" else None
        if test is None:
            return extreme_of(self._facts, instruction)
        is_own = _is_ordering(test) and self._facts.users[test.result] == [instruction]
        return (
            _direction(test, arms(instruction)[0], True)
            if is_own and set(test.values) == set(arms(instruction))
            else None
        )

    def _is_one_history(self, variable: _Variable) -> bool:
        """Whether each merge and each reader gets the latest value, as if the variable were still in memory."""
        holders, at_end = variable.holders, dict[Block, str]()
        for block in self._flow.inside(self._loop):
            phis = [phi.result for phi in block.phis if phi.result in holders]
            possible = phis or {at_end[before] for before in self._flow.predecessors[block] if before in at_end}
            if len(possible) != 1:
                return False
            known = list(possible)
            for instruction in (instruction for instruction in block.instructions if instruction.opcode != "phi"):
                used = holders.keys() & set(instruction.values)
                if not used <= set(known[-1:] if instruction.result in holders else known):
                    return False
                if instruction.result in holders:
                    known.append(instruction.result)
            at_end[block] = known[-1]
        for phi in (holder for holder in holders.values() if holder.opcode == "phi"):
            for before in (before for before in self._flow.predecessors[phi.block] if before in at_end):
                is_new = incoming(phi, before) not in holders and phi.block is not self._loop.header
                if not is_new and incoming(phi, before) != at_end[before]:
                    return False
        return True

    def _tested(self, condition: str, result: bool, block: Block) -> When:
        loop = self._flow.loop_of[block]
        return condition, result, loop.header if self._flow.always_runs(block, loop) else block

    def _when(self, block: Block) -> When:
        before, *others = self._flow.predecessors[block]
        return ("", True, block) if others or block is self._loop.header else self._when_from(before, block)

    def _when_from(self, block: Block, successor: Block) -> When:
        branch, successors = block.terminator, self._flow.successors[block]
        if len(successors) == 1:
            return self._when(block)
        if branch.opcode != "br":
            return "", True, successor
        return self._tested(branch.values[0], successor is successors[0], block)

    def _when_better(self, call: Instruction, candidate: str) -> When:
        """Returns when a call such as `fmin(least, x)` takes the candidate: as a comparison of the two says, if any."""
        for user in self._facts.users[candidate]:
            if _is_ordering(user) and set(user.values) == set(arms(call)) and user.result != call.values[0]:
                result = _direction(user, candidate, True) == self._picks(call)
                return self._tested(user.result, result, call.block)
        return call.result, True, call.block

    def _judge(self, group: list[_Variable]) -> tuple[str, _Variable | None]:
        """Returns `min` or `max` if variables that change together follow an extreme, and else nothing.

        Also returns the one among them that holds the extreme itself, if there is one.
        """
        holders = {name: variable for variable in group for name in variable.holders}
        keys, comparisons, pending = set(holders), [], [reader for variable in group for reader in variable.readers]
        for user in pending:
            if _is_ordering(user):
                if user not in comparisons:
                    comparisons.append(user)
            elif not user.result or is_merge(user) or self._facts.unit.is_real_call(user):
                return "", None
            elif user.result not in keys:
                keys.add(user.result)
                pending += self._facts.users[user.result]
        undecided = {change for variable in group for change in variable.changes}
        verdicts, compared = set(), set()
        for comparison in comparisons:
            old, new = sorted(comparison.values, key=lambda value: value not in keys)
            decision = self._decision(comparison, group) if new not in keys and old not in compared else None
            if decision is None:
                return "", None
            result, changes = decision
            taken = {variable: {change.value for change in variable.changes if change in changes} for variable in group}
            if not self._is_same_key(old, new, {name: taken[variable] for name, variable in holders.items()}):
                return "", None
            compared.add(old)
            undecided -= changes
            verdicts.add((_direction(comparison, new, result), holders.get(old) or old))
        if undecided or len(verdicts) != 1:
            return "", None
        operator, key = verdicts.pop()
        return operator, key if isinstance(key, _Variable) else None

    def _decision(self, comparison: Instruction, group: list[_Variable]) -> tuple[bool, set[_Change]] | None:
        """Returns the result of a comparison that lets some changes happen, and those. None if it decides more."""
        influence = Influence(self._facts, comparison, None, is_condition)
        loop = self._flow.loop_of.get(comparison.block)
        own = {instruction for variable in group for instruction in (*variable.origins, *variable.holders.values())}
        if influence.escapes or loop is None or not own.issuperset(influence.ends):
            return None
        decided = (*influence.values.values(), *influence.ends)
        if any(self._flow.loop_of.get(instruction.block) is not loop for instruction in decided):
            return None
        loads = (origin for variable in group for origin in variable.origins if origin.opcode == "load")
        if any(self._flow.loop_of[load.block] is not loop for load in loads):
            return None
        if any(phi.result in influence.values for phi in loop.header.phis):
            return None
        outcomes = [Outcome(self._facts, comparison.block, loop, {comparison.result: result}) for result in (0, 1)]
        changes = [change for variable in group for change in variable.changes]
        after = [
            change
            for change in changes
            if self._flow.dominates(comparison.block, change.block) or self._picks(change.instruction)
        ]
        if_false, if_true = ({change for change in after if self._may_happen(change, outcome)} for outcome in outcomes)
        if bool(if_false - if_true) == bool(if_true - if_false):
            return None
        return bool(if_true - if_false), if_true ^ if_false

    def _may_happen(self, change: _Change, outcome: Outcome) -> bool:
        instruction, (condition, result, _) = change.instruction, change.when
        if self._picks(instruction):
            return outcome.value(condition) in (None, result)
        if instruction.opcode == "phi":
            return (change.block, instruction.block) in outcome.edges
        return change.block in outcome.blocks and (
            instruction.opcode == "store" or change.value in outcome.chosen(instruction)
        )

    def _is_same_key(self, old: str, new: str, taken: dict[str, set[str]]) -> bool:
        """Whether `new` is what `old` becomes once each holder has the value that it takes."""
        old, new = self._unextended(old), self._unextended(new)
        if old in taken:
            return len(taken[old]) == 1 and self._is_same_value(self._unextended(min(taken[old])), new)
        if old == new:
            return self._facts.is_steady(old, self._loop)
        pairs = self._operand_pairs(old, new)
        return pairs is not None and all(self._is_same_key(*pair, taken) for pair in pairs)

    def _is_same_value(self, one: str, other: str) -> bool:
        """Whether two values are computed alike. A store to the index may make the compiler load one again."""
        pairs = [] if one == other else self._operand_pairs(one, other)
        return pairs is not None and all(self._is_same_value(*pair) for pair in pairs)

    def _operand_pairs(self, one: str, other: str) -> list[tuple[str, str]] | None:
        """Returns their operands in pairs, if both are one operation whose result depends on nothing else."""
        first, second = self._facts.definitions.get(one), self._facts.definitions.get(other)
        if first is None or second is None or first.opcode in ("phi", "icmp", "fcmp", "alloca"):
            return None
        operations = {(side.opcode, side.callee, side.parts.type, len(side.values)) for side in (first, second)}
        if len(operations) > 1:
            return None
        if first.opcode == "load" and not self._facts.is_unchanged(first, self._loop):
            return None
        return None if self._facts.unit.is_real_call(first) else list(zip(first.values, second.values, strict=True))

    def _unextended(self, value: str) -> str:
        definition = self._facts.definitions.get(value)
        return definition.values[0] if definition and definition.opcode in ("sext", "zext") else value


def _is_ordering(instruction: Instruction) -> bool:
    return instruction.opcode in ("icmp", "fcmp") and instruction.parts.flags[-1][1:] in ("gt", "ge", "lt", "le")


def _direction(comparison: Instruction, candidate: str, result: bool) -> str:
    """Returns `min` or `max`: what is found by taking the candidate whenever a comparison has this result."""
    is_larger = (comparison.parts.flags[-1][1] == "g") == (candidate == comparison.values[0])
    return "max" if is_larger == result else "min"
