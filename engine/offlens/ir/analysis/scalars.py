"""What a loop carries from one iteration to the next in variables that live in registers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

from offlens.common.places import Place
from offlens.ir.analysis import accumulators
from offlens.ir.analysis.bounds import find_bound
from offlens.ir.analysis.decisions import Outcome, arms, following, incoming, is_merge
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.analysis.logical import flag_operator, logical_operator
from offlens.ir.analysis.operations import classify
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Instruction
from offlens.measured.findings import Dependence, DependenceKind, Private, Reduction

_UNNAMED = "a temporary"
_MOST_CONDITIONS = 5


@dataclass
class Scalars:
    carried: list[Dependence] = field(default_factory=list)
    reductions: list[Reduction] = field(default_factory=list)
    private: list[Private] = field(default_factory=list)
    inductions: list[str] = field(default_factory=list)  # besides the loop's counter


def examine_scalars(
    facts: FunctionFacts, loop: NaturalLoop, start: Place, extremes: Mapping[Instruction, str]
) -> Scalars:
    """Sorts a loop's variables into reductions, inductions, private ones and those that carry a dependence.

    `extremes` are the operators that `extremes.py` has found.
    """
    found = Scalars()
    evolution = facts.evolution(loop, exact=False)
    for phi in loop.header.phis:
        chain = accumulators.follow(facts, phi, loop)
        results = following(phi, loop)
        name = _name(facts, phi, results)
        keeps_itself = all(value in chain.members for value in results)
        is_only_replaced = not chain.reader and not chain.operators
        is_read_in_vain = not keeps_itself and not loop.blocks.isdisjoint(facts.dropped_reads.get(phi.result, ()))
        is_only_replaced &= not is_read_in_vain
        if chain.operator and keeps_itself:
            found.reductions.append(Reduction(name, _spoken(chain.operator, phi)))
        elif evolution.step(phi) is not None:
            if name != _UNNAMED and not _is_counter(facts, phi, loop):
                found.inductions.append(name)
        elif is_only_replaced and _is_always_replaced(facts, chain):
            found.private.append(Private(name, _is_used_after(facts, chain, loop)))
        elif operator := extremes.get(phi) or _flag(facts, phi, loop) or logical_operator(facts, phi, loop):
            found.reductions.append(Reduction(name, operator))
        elif _is_set_before_use(facts, phi, loop):
            found.private.append(Private(name, _is_used_after(facts, chain, loop)))
        else:
            kind = DependenceKind.WAW if is_only_replaced else DependenceKind.RAW
            source = _last_write(facts, phi, loop)
            sink = _first_use(facts, chain) if kind is DependenceKind.RAW else source
            found.carried.append(Dependence(kind, name, source or start, sink or start, 1))
    return found


def _spoken(operator: str, phi: Instruction) -> str:
    return {"&": "&&", "|": "||"}.get(operator, operator) if phi.parts.type == "i1" else operator


def _name(facts: FunctionFacts, phi: Instruction, results: list[str]) -> str:
    names = (facts.variables.get(value) for value in (phi.result, *results))
    return next((name for name in names if name), _UNNAMED)


def _is_counter(facts: FunctionFacts, phi: Instruction, loop: NaturalLoop) -> bool:
    """Whether the loop's test reads it. A Fortran loop tests a hidden count, which steps where its variable does."""
    bound = find_bound(facts, loop, facts.evolution(loop, exact=False))
    tested = [bound.test.terminator] if bound else []
    for instruction in tested:
        operands = map(facts.definitions.get, instruction.values if instruction.opcode != "phi" else ())
        tested += [
            definition
            for definition in operands
            if definition and definition.block in loop.blocks and definition not in tested
        ]
    if facts.unit.debug.is_fortran(facts.function):
        is_flangs_own = phi in loop.header.phis[-2:]  # those for variables that were in memory are put ahead of them
        return is_flangs_own or _last_write(facts, phi, loop) in {
            _last_write(facts, instruction, loop) for instruction in loop.header.phis if instruction in tested
        }
    return phi in tested


def _is_always_replaced(facts: FunctionFacts, chain: accumulators.Chain) -> bool:
    """Whether each iteration overwrites a variable. Surviving only an inner loop of no iterations does not count."""
    headers = {loop.header for loop in facts.flow.loops}
    return all(merge.block in headers for merge in chain.replaced_by)


def _is_used_after(facts: FunctionFacts, chain: accumulators.Chain, loop: NaturalLoop) -> bool:
    return any(user.block not in loop.blocks for value in chain.members for user in facts.users[value])


def _holders(facts: FunctionFacts, phi: Instruction, loop: NaturalLoop) -> dict[str, Instruction]:
    """The phi, and the merges in the loop that may pass its value on."""
    holders = [phi]
    for holder in holders:
        users = (user for user in facts.users[holder.result] if user.block in loop.blocks and user not in holders)
        holders += [
            user for user in users if is_merge(user) and holder.result in arms(user) and user.block is not loop.header
        ]
    return {holder.result: holder for holder in holders}


def _flag(facts: FunctionFacts, phi: Instruction, loop: NaturalLoop) -> str:
    """The operator of a variable that the loop never reads, and sets to one value only."""
    holders = _holders(facts, phi, loop)
    users = {user for name in holders for user in facts.users[name] if user.block in loop.blocks}
    merges = [holder for holder in holders.values() if holder is not phi]
    given = {arm for merge in merges for arm in arms(merge)} | set(following(phi, loop))
    values = given - holders.keys()
    if len(values) != 1 or not users.issubset(holders.values()) or not facts.is_steady(min(values), loop):
        return ""
    if any(merge.opcode == "select" and merge.values[0] in holders for merge in merges):
        return ""
    return flag_operator(facts, values.pop())


def _is_set_before_use(facts: FunctionFacts, phi: Instruction, loop: NaturalLoop) -> bool:
    """Whether no iteration reads what another has written, given that a condition has one result in an iteration.

    With `if (vary) w = x[i]; y[i] = w;` either all iterations write `w` first, or none writes it.
    """
    holders = _holders(facts, phi, loop)
    conditions = _deciding(facts, holders, loop)
    steady = [name for name in conditions if facts.is_steady(name, loop)]
    varying = [name for name in conditions if name not in steady]
    is_used_after = any(user.block not in loop.blocks for name in holders for user in facts.users[name])
    for fixed in product((0, 1), repeat=len(steady)) if 0 < len(conditions) <= _MOST_CONDITIONS else ():
        results, is_read = set(), False
        for own in product((0, 1), repeat=len(varying)):
            outcome = Outcome(facts, loop.header, loop, dict(zip(steady + varying, fixed + own, strict=True)))
            merges = [holder for holder in holders.values() if holder is not phi]
            stale = {name for name in holders if phi.result in outcome.sources(name, merges)}
            is_read |= any(_reads(user, name, holders, outcome) for name in stale for user in facts.users[name])
            for latch in (latch for latch in loop.latches if latch in outcome.blocks):
                results |= outcome.sources(incoming(phi, latch), merges)
        is_written, may_be_kept = bool(results - {phi.result}), phi.result in results
        if is_written and (is_read or (may_be_kept and is_used_after)):
            return False
    return 0 < len(conditions) <= _MOST_CONDITIONS


def _reads(user: Instruction, value: str, holders: dict[str, Instruction], outcome: Outcome) -> bool:
    is_tested = user.opcode == "select" and user.values[0] == value
    return user.block in outcome.blocks and (is_tested or user.result not in holders)


def _deciding(facts: FunctionFacts, holders: dict[str, Instruction], loop: NaturalLoop) -> list[str]:
    """The conditions that choose between the arms of the merges, and that keep one result throughout an iteration."""
    flow, conditions = facts.flow, []
    for merge in list(holders.values())[1:]:
        above = flow.dominator[merge.block]
        between = (
            block
            for block in flow.inside(loop)
            if flow.dominates(above, block) and flow.position[block] < flow.position[merge.block]
        )
        tests = [merge] if merge.opcode == "select" else [block.terminator for block in between]
        conditions += [test.values[0] for test in tests if test.opcode in ("br", "select") and test.values]
    own = {instruction.result for instruction in facts.own_instructions(loop)}
    return [name for name in dict.fromkeys(conditions) if name in own or facts.is_steady(name, loop)]


def _last_write(facts: FunctionFacts, phi: Instruction, loop: NaturalLoop) -> Place | None:
    """Returns the place where a loop's variable gets a new value, looking through merges."""
    pending = [(phi, latch) for latch in loop.latches]
    for merge, block in pending:
        definition = facts.definitions.get(incoming(merge, block))
        if definition is phi:
            continue
        if definition and definition.opcode == "phi" and definition.block in loop.blocks - {loop.header}:
            edges = ((definition, before) for before in facts.flow.predecessors[definition.block])
            pending += [edge for edge in edges if edge not in pending]
            continue
        is_computed = definition and definition.block in loop.blocks and definition.opcode != "phi"
        if place := facts.place(definition if definition and is_computed else block.terminator):
            return place
    return None


def _first_use(facts: FunctionFacts, chain: accumulators.Chain) -> Place | None:
    uses = [use for use in (*chain.members.values(), chain.reader) if use and use.opcode != "phi"]
    return min(filter(None, map(facts.place, uses)), default=None)


def recurrences(facts: FunctionFacts, loop: NaturalLoop, dead: set[Instruction]) -> tuple[tuple[str, ...], ...]:
    """For each variable that is no plain counter, the longest run of operations from one value to its next."""
    evolution, chains = facts.evolution(loop, exact=False), set()
    own = facts.own_instructions(loop)
    for phi in loop.header.phis:
        if phi in dead or evolution.step(phi) is not None:
            continue
        paths: dict[str, tuple[str, ...]] = {phi.result: ()}
        for instruction in (instruction for instruction in own if instruction.result and instruction is not phi):
            if before := [paths[value] for value in instruction.values if value in paths]:
                operation = ("load", 1) if instruction.opcode == "load" else classify(instruction)
                paths[instruction.result] = max(before, key=len) + (operation[:1] if operation else ())
        chains |= {paths[value] for value in following(phi, loop) if paths.get(value)}
    return tuple(sorted(chains))


def load_depth(facts: FunctionFacts, loop: NaturalLoop, dead: set[Instruction]) -> int:
    """The most loads of one iteration that each need the one before, as in `x[column[k]]`."""
    evolution = facts.evolution(loop, exact=False)
    depths: dict[str, int] = {}
    for instruction in (own for own in facts.own_instructions(loop) if own.result):
        is_load = instruction.opcode == "load" and instruction not in dead
        waits = is_load and not evolution.is_invariant(instruction.values[0])
        depths[instruction.result] = max((depths.get(value, 0) for value in instruction.values), default=0) + waits
    return max(depths.values(), default=0)
