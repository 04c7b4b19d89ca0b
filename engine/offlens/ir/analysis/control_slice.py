"""The values that decide which accesses a loop or a function makes. Two calls that agree in them make the same."""

from offlens.ir import library
from offlens.ir.analysis.facts import FunctionFacts
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Instruction, Operand

_DECIDING = ("br", "switch", "indirectbr", "ret", "alloca")
_UNREPEATABLE = ("atomicrmw", "cmpxchg", "va_arg", "landingpad")


class ControlSlice:
    """All that branches and addresses are computed from. What is passed to other code, or returned, counts too."""

    def __init__(self, facts: FunctionFacts, loop: NaturalLoop | None) -> None:
        instructions, accesses = facts.instructions(loop), facts.accesses_in(loop)
        deciding = (
            instruction
            for instruction in instructions
            if instruction.opcode in _DECIDING or facts.unit.is_real_call(instruction)
        )
        pending = [operand for instruction in deciding for operand in instruction.parts.operands]
        pending += [Operand("ptr", access.pointer) for access in accesses]
        pending += [access.length for access in accesses if access.length]
        self.instructions: set[Instruction] = set()
        self.inputs: dict[str, Operand] = {}  # that are computed before the loop
        for operand in (operand for operand in pending if operand.value.startswith("%")):
            definition = facts.definitions.get(operand.value)
            if definition is None or (loop and definition.block not in loop.blocks):
                self.inputs[operand.value] = operand
            elif definition not in self.instructions:
                self.instructions.add(definition)
                pending += definition.parts.operands


def is_unrepeatable(instruction: Instruction) -> bool:
    """Whether its result may differ between calls that have read the same values."""
    if instruction.opcode == "load":
        return bool(instruction.parts.flags)  # atomic or volatile
    name = library.plain_name(instruction.callee)
    is_query = name in library.THREAD_NUMBERS or (bool(name) and library.role(instruction.callee) == "ignored")
    return is_query or instruction.opcode in _UNREPEATABLE
