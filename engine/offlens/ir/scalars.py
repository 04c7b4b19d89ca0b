"""What a loop carries from one iteration to the next in variables that live in registers."""

from dataclasses import dataclass, field

from offlens.findings import Dependence, Kind, Private, Reduction
from offlens.ir import accumulators
from offlens.ir.facts import FunctionFacts
from offlens.ir.flow import NaturalLoop
from offlens.ir.operations import classify
from offlens.ir.syntax import Instruction
from offlens.places import Place


@dataclass
class Scalars:
    carried: list[Dependence] = field(default_factory=list)
    reductions: list[Reduction] = field(default_factory=list)
    private: list[Private] = field(default_factory=list)


def examine_scalars(facts: FunctionFacts, loop: NaturalLoop, start: Place) -> Scalars:
    found = Scalars()
    evolution = facts.evolution(loop, exact=False)
    for phi in loop.header.phis:
        chain = accumulators.follow(facts, phi, loop)
        following = _following(phi, loop)
        name = _name(facts, phi, following)
        keeps_itself = all(value in chain.members for value in following)
        if chain.operator and keeps_itself:
            found.reductions.append(Reduction(name, chain.operator))
        elif evolution.step(phi) is not None:
            continue
        elif not chain.reader and not chain.operators and _is_always_replaced(facts, chain):
            found.private.append(Private(name, used_after=True))
        else:
            kind: Kind = "RAW" if chain.reader or chain.operators else "WAW"
            source = _place(facts, [facts.definitions[v] for v in following if v in facts.definitions], loop)
            sink = _first_use(facts, chain) if kind == "RAW" else source
            found.carried.append(Dependence(kind, name, source or start, sink or start, 1))
    return found


def _following(phi: Instruction, loop: NaturalLoop) -> list[str]:
    """The values that the next iteration may start with."""
    latches = {latch.name for latch in loop.latches}
    return [value for value, block in zip(phi.values, phi.parts.incoming, strict=True) if block in latches]


def _name(facts: FunctionFacts, phi: Instruction, following: list[str]) -> str:
    names = (facts.variables.get(value) for value in (phi.result, *following))
    return next((name for name in names if name), "a temporary")


def _is_always_replaced(facts: FunctionFacts, chain: accumulators.Chain) -> bool:
    """An old value that survives only an inner loop of no iterations still counts as overwritten."""
    headers = {loop.header for loop in facts.flow.loops}
    return all(merge.block in headers for merge in chain.replaced_by)


def _place(facts: FunctionFacts, pending: list[Instruction], loop: NaturalLoop) -> Place | None:
    """Where a value is computed, looking through merges."""
    seen = set(pending)
    for instruction in pending:
        if instruction.opcode != "phi" and instruction.block in loop.blocks and (at := facts.place(instruction)):
            return at
        earlier = {facts.definitions[v] for v in instruction.values if v in facts.definitions} - seen
        pending += sorted(earlier, key=lambda i: i.result)
        seen |= earlier
    return None


def _first_use(facts: FunctionFacts, chain: accumulators.Chain) -> Place | None:
    uses = [i for i in (*chain.members.values(), chain.reader) if i and i.opcode != "phi"]
    return min(filter(None, map(facts.place, uses)), default=None)


def recurrences(facts: FunctionFacts, loop: NaturalLoop) -> tuple[tuple[str, ...], ...]:
    """For each variable that is no plain counter, the longest run of operations from one value to its next."""
    evolution, chains = facts.evolution(loop, exact=False), set()
    own = [i for i in facts.instructions(loop) if facts.flow.loop_of[i.block] is loop]
    for phi in loop.header.phis:
        if evolution.step(phi) is not None:
            continue
        paths: dict[str, tuple[str, ...]] = {phi.result: ()}
        for instruction in (i for i in own if i.result and i is not phi):
            if before := [paths[value] for value in instruction.values if value in paths]:
                operation = ("load", 1) if instruction.opcode == "load" else classify(instruction)
                paths[instruction.result] = max(before, key=len) + (operation[:1] if operation else ())
        chains |= {paths[value] for value in _following(phi, loop) if paths.get(value)}
    return tuple(sorted(chains))


def load_depth(facts: FunctionFacts, loop: NaturalLoop) -> int:
    """The most loads of one iteration that each need the one before, as in `x[column[k]]`."""
    evolution = facts.evolution(loop, exact=False)
    depths: dict[str, int] = {}
    for instruction in (i for i in facts.instructions(loop) if facts.flow.loop_of[i.block] is loop and i.result):
        waits = instruction.opcode == "load" and not evolution.is_invariant(instruction.values[0])
        depths[instruction.result] = max((depths.get(value, 0) for value in instruction.values), default=0) + waits
    return max(depths.values(), default=0)
