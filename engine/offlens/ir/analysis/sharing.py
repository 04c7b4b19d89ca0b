"""Which accesses the threads of an OpenMP loop do not race in, as far as the IR shows."""

from offlens.ir import library
from offlens.ir.analysis.facts import FunctionFacts, LoadOrStore
from offlens.ir.flow import NaturalLoop

SHARED, GUARDED, OWN = range(3)  # as in `runtime/shadow/shadow.h`


def sharing_of(facts: FunctionFacts, access: LoadOrStore) -> int:
    pending = [access.pointer]
    for definition in filter(None, map(facts.definitions.get, pending)):
        if library.plain_name(definition.callee) in library.THREAD_NUMBERS:
            return OWN
        if definition.opcode != "phi" or definition.parts.type == "ptr":  # a counter may start at a thread's share
            pending += [value for value in definition.values if value not in pending]
    instruction = access.instruction
    return GUARDED if instruction.opcode in ("atomicrmw", "cmpxchg") or "atomic" in instruction.parts.flags else SHARED


def surely_shared(facts: FunctionFacts, loop: NaturalLoop) -> set[LoadOrStore]:
    """Returns the accesses in which a dependence is a race. The function's own variables belong to one thread."""
    if facts.real_calls(loop):  # one of them may take a lock
        return set()

    def is_own(access: LoadOrStore) -> bool:
        base = facts.definitions.get(facts.evolution(None, exact=False).address(access.pointer).base)
        return base is not None and base.opcode != "load"

    return {access for access in facts.accesses_in(loop) if not is_own(access) and sharing_of(facts, access) == SHARED}
