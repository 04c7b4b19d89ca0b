"""What a function that was not inlined may do to memory that its caller can see."""

from dataclasses import dataclass, field

from offlens.ir import library
from offlens.ir.analysis.facts import FunctionFacts, UnitFacts
from offlens.ir.text.syntax import Instruction

ANYWHERE = "?"


@dataclass
class Effects:
    """Pointers are the function's own values, or globals. `ANYWHERE` stands for any other."""

    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    unseen_calls: bool = False


class EffectSummaries:
    def __init__(self, unit: UnitFacts) -> None:
        self._unit = unit
        self._known: dict[str, Effects] = {}

    def of_call(self, call: Instruction) -> Effects:
        """Returns what a call may read and write, in terms of the caller's values."""
        callee = self._unit.functions.get(call.callee)
        if callee is None:
            name = library.plain_name(call.callee)
            return Effects(unseen_calls=name not in library.ALLOCATORS and not library.is_release(name))
        if call.callee not in self._known:
            self._known[call.callee] = Effects({ANYWHERE}, {ANYWHERE})  # for a recursive call
            self._known[call.callee] = self._summarise(callee)
        summary = self._known[call.callee]
        passed = dict(zip((parameter.value for parameter in callee.function.parameters), call.values, strict=False))
        reads, writes = ({passed.get(base, base) for base in bases} for bases in (summary.reads, summary.writes))
        return Effects(reads, writes, summary.unseen_calls)

    def _summarise(self, facts: FunctionFacts) -> Effects:
        found = Effects()
        for access in facts.accesses_in(None):
            (found.writes if access.writes else found.reads).add(access.pointer)
        for call in facts.real_calls(None):
            inner = self.of_call(call)
            found = Effects(
                found.reads | inner.reads, found.writes | inner.writes, found.unseen_calls | inner.unseen_calls
            )
        return Effects(self._visible(facts, found.reads), self._visible(facts, found.writes), found.unseen_calls)

    def _visible(self, facts: FunctionFacts, pointers: set[str]) -> set[str]:
        evolution, visible = facts.evolution(None, exact=True), set()
        for pointer in pointers:
            base = evolution.address(pointer).base
            definition = facts.definitions.get(base)
            if definition is None:
                visible.add(base)
            elif definition.opcode != "alloca" and library.plain_name(definition.callee) not in library.ALLOCATORS:
                visible.add(ANYWHERE)
        return visible
