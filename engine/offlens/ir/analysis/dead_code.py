"""Finds the instructions that any compiler would drop. They are judged for dependences, but not counted."""

from offlens.ir import library
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.text.syntax import Instruction

_WITH_EFFECTS = ("atomicrmw", "cmpxchg", "landingpad", "va_arg", "invoke", "callbr")


def dead_instructions(facts: FunctionFacts) -> set[Instruction]:
    """Returns the instructions whose result reaches no effect, and the writes to a local array that nothing reads."""
    instructions = facts.instructions(None)
    writes = [access for access in facts.accesses_in(None) if access.writes]
    effects = {access.instruction for access in writes} | {
        instruction for instruction in instructions if _has_effect(facts, instruction)
    }
    live = _needed_by(facts, effects)
    address = facts.evolution(None, exact=False).address
    read = {
        address(access.pointer).base
        for access in facts.accesses_in(None)
        if not access.writes and access.instruction in live
    }
    for call in instructions:
        if call.callee and not _only_writes_or_frees(call):
            read |= {address(operand.value).base for operand in call.parts.operands if operand.type == "ptr"}
    in_vain = set()
    for write in writes:
        base = address(write.pointer).base
        if base not in read and _is_removable(facts, base) and not _has_effect(facts, write.instruction):
            in_vain.add(write.instruction)
    return set(instructions) - (_needed_by(facts, effects - in_vain) if in_vain else live)


def _has_effect(facts: FunctionFacts, instruction: Instruction) -> bool:
    """Whether an instruction has an effect besides a plain write to memory."""
    if instruction.opcode in ("load", "store"):
        return bool(instruction.parts.flags)  # atomic or volatile
    if instruction.opcode in _WITH_EFFECTS or facts.unit.is_real_call(instruction):
        return True
    return not instruction.result and not _is_copy_or_fill(instruction)


def _is_copy_or_fill(instruction: Instruction) -> bool:
    return bool(instruction.callee) and library.role(instruction.callee) in ("copy", "fill")


def _only_writes_or_frees(call: Instruction) -> bool:
    """Whether a call reads through its pointers no more than its accesses say."""
    is_release = library.is_release(library.plain_name(call.callee))
    return is_release or _is_copy_or_fill(call) or call.callee.startswith("@llvm.lifetime")


def _is_removable(facts: FunctionFacts, base: str) -> bool:
    """Whether it is a local variable, or the result of `new`, that no other pointer reaches."""
    if base in facts.confined:
        return True
    return facts.is_confined_block(base) and library.plain_name(facts.definitions[base].callee) in library.NEW


def _needed_by(facts: FunctionFacts, effects: set[Instruction]) -> set[Instruction]:
    needed, pending = set(effects), list(effects)
    while pending:
        user = pending.pop()
        for value in (*user.values, user.callee):
            definition = facts.definitions.get(value)
            if definition and definition not in needed:
                needed.add(definition)
                pending.append(definition)
    return needed
