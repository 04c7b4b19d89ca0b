"""The test that ends a counted loop."""

from dataclasses import dataclass

from offlens.ir.analysis.evolution import Evolution, counter
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Block
from offlens.polyhedra.polynomial import Polynomial

_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}


@dataclass(frozen=True)
class Bound:
    """The loop goes on from `test` to `inside` while `slack` is not negative."""

    test: Block
    inside: Block
    slack: Polynomial


def find_bound(
    facts: FunctionFacts, loop: NaturalLoop, evolution: Evolution, with_floats: bool = False
) -> Bound | None:
    """The loop's first exit that compares its counter with something, as `evolution` expands them.

    `with_floats` admits `i < 0.5 * n`. Its slack names what the bound depends on, but is no exact number.
    """
    comparisons = ("icmp", "fcmp") if with_floats else ("icmp",)
    for block, outside in facts.flow.exits(loop):
        branch = block.terminator
        if branch.opcode != "br" or facts.flow.loop_of[block] is not loop or not facts.flow.always_runs(block, loop):
            continue
        test = facts.definitions.get(branch.values[0])
        inside = next(successor for successor in facts.flow.successors[block] if successor is not outside)
        if not test or test.opcode not in comparisons or len(facts.flow.predecessors[inside]) != 1:
            continue
        relation = test.parts.flags[-1][-2:]
        if test.opcode == "fcmp" and relation not in ("lt", "le", "gt", "ge"):
            continue
        relation = relation if branch.targets[0] == inside.name else _NEGATED[relation]
        if test.opcode == "fcmp":
            left, right = (_as_integer(facts, evolution, operand.value) for operand in test.parts.operands)
        else:
            left, right = (evolution.expand(operand.value, operand.type) for operand in test.parts.operands)
        gap = right - left
        step = gap.factor_of(counter(loop))
        if not step.terms or relation == "eq":
            continue
        if relation == "ne":
            if step.symbols:
                continue
            relation = "lt" if step.constant < 0 else "gt"
        slack = gap if relation[0] == "l" else gap.times(-1)
        return Bound(block, inside, slack - Polynomial.number(relation[1] == "t"))
    return None


def _as_integer(facts: FunctionFacts, evolution: Evolution, value: str) -> Polynomial:
    """Returns the integer that a floating-point value was converted from, or else the value as a symbol."""
    definition = facts.definitions.get(value)
    if definition and definition.opcode in ("sitofp", "uitofp"):
        return evolution.expand(definition.parts.operands[0].value, definition.parts.operands[0].type)
    return Polynomial.symbol(value) if value.startswith("%") else Polynomial()


def counted_bound(facts: FunctionFacts, loop: NaturalLoop) -> Bound | None:
    """The bound of a loop whose trip count is known when it starts.

    A limit that is loaded, or asked of a function, in the same way each time counts as known. If the
    loop changes it, that is a dependence like any other.
    """
    evolution = facts.evolution(loop, exact=False)

    def is_settled(value: str) -> bool:
        definition = evolution.definition(value)
        if definition is None or evolution.is_invariant(value):
            return evolution.is_invariant(value)
        return definition.opcode != "phi" and all(map(is_settled, definition.values))

    bound = find_bound(facts, loop, evolution, with_floats=True)
    known = bound and all(map(is_settled, bound.slack.symbols - {counter(loop)}))
    return bound if known else None


def is_rectangular(facts: FunctionFacts, loop: NaturalLoop) -> bool:
    """Whether the trip count is the same in every iteration of the loop around it."""
    if loop.parent is None:
        return True
    evolution = facts.evolution(loop.parent, exact=False)
    bound = find_bound(facts, loop, evolution)
    return bound is not None and all(map(evolution.is_invariant, bound.slack.symbols - {counter(loop)}))


def leaves_early(facts: FunctionFacts, loop: NaturalLoop, bound: Bound | None) -> bool:
    """Whether there is a way out besides the bound, other than by an exception or by ending the program."""
    for block, outside in facts.flow.exits(loop):
        if (bound and block is bound.test) or _unwinds(outside):
            continue
        if not _is_dead_end(facts, outside):
            return True
    return False


def is_search(facts: FunctionFacts, loop: NaturalLoop, bound: Bound | None) -> bool:
    """Whether a way out besides the bound takes along something of the iteration that took it."""
    early = (outside for block, outside in facts.flow.exits(loop) if not bound or block is not bound.test)
    ways = (outside for outside in early if not _unwinds(outside) and not _is_dead_end(facts, outside))
    return any(outside.phis for outside in ways)


def _unwinds(block: Block) -> bool:
    return any(instruction.opcode == "landingpad" for instruction in block.instructions)


def _is_dead_end(facts: FunctionFacts, start: Block) -> bool:
    pending, seen = [start], {start}
    while pending:
        block = pending.pop()
        if block.terminator.opcode == "ret" or len(seen) > 32:
            return False
        following = facts.flow.successors[block][: 1 if block.terminator.opcode == "invoke" else None]
        pending += [successor for successor in following if successor not in seen]
        seen.update(following)
    return True
