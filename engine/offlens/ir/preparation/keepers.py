"""Keeps the optimiser from dropping what a loop computes in vain, so that the loop is judged as it was written.

    a[i] = t; t = a[i] + i;      becomes      keep(t); a[i] = t; keep(&a[i]); t = a[i] + i;

A keeper is a call that touches no memory, costs the inliner nothing and cannot be deleted. It stands only where its
value is needed anyway if the code is live, so live code is simplified as without it. The keepers are removed after
simplification, and `dead_code.py` then finds what they alone had kept.
"""

from collections import defaultdict

from offlens.ir import library
from offlens.ir.flow import Flow
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.layout import Layout
from offlens.ir.text.syntax import Block, Function, Instruction, Module, Operand, integer

_KEEP = "@offlens.keep"
_DECLARATION = f'declare void {_KEEP}(...) nounwind nomerge nocallback memory(none) "call-inline-cost"="0"'
_FLOATS = ("half", "bfloat", "float", "double", "x86_fp80", "fp128")
_FOLLOW = "*"
_LARGE_BYTES = 256  # a smaller array may belong in registers

# A variable, and the members, constant subscripts and pointers that lead from it to one place in memory.
Path = tuple[str, ...]


def add_keepers(module: Module, debug: DebugInfo) -> None:
    """Puts keepers into the front end's IR, where each variable is still in memory."""
    layout = Layout(module)
    for function in module.functions:
        if debug.is_user_function(function) or function.name.startswith("@_ZNSt7complex"):
            _Keepers(function).insert()
            _keep_arrays(function, layout)
    module.lines.append(_DECLARATION)


def remove_keepers(function: Function) -> dict[str, set[Block]]:
    """Returns the blocks in which each value was kept."""
    kept = defaultdict(set)
    for block in function.blocks:
        keepers = {instruction for instruction in block.instructions if f" {_KEEP}(" in instruction.text}
        for value in (value for keeper in keepers for value in keeper.values):
            kept[value].add(block)
        block.instructions = [instruction for instruction in block.instructions if instruction not in keepers]
    return dict(kept)


def _keep_arrays(function: Function, layout: Layout) -> None:
    """Puts a keeper on large arrays. A loop may reach them through a call, where addresses are not seen to vary."""
    for block in function.blocks:
        for made in [
            instruction
            for instruction in block.instructions
            if instruction.opcode == "alloca" or library.plain_name(instruction.callee) in library.NEW
        ]:
            kind = made.parts.type
            is_large = (
                made.opcode == "alloca"
                and (kind[0] == "[" or "std::array" in kind)
                and layout.size(kind) >= _LARGE_BYTES
            )
            if is_large or made.opcode == "call":
                after = block.instructions[block.instructions.index(made) + 1 :]
                position = next(instruction for instruction in after if instruction.opcode != "alloca")
                block.insert(position, _keeper([Operand("ptr", made.result)], block).text)


def _is_number(kind: str) -> bool:
    return kind in _FLOATS or (kind.startswith("i") and kind[1:].isdigit())


class _Keepers:
    def __init__(self, function: Function) -> None:
        self._function, self._flow, self._definitions = function, Flow(function), function.definitions()
        self._paths: dict[Instruction, Path] = {}  # of the loads and stores that have one
        for instruction in function.instructions():
            if instruction.opcode in ("load", "store"):
                pointer = instruction.values[1 if instruction.opcode == "store" else 0]
                if path := self._path_of(pointer):
                    self._paths[instruction] = path

    def insert(self) -> None:
        carried: set[Instruction] = set()
        for loop in self._flow.loops:
            carried |= self._loads_of_old_values(loop.header, loop.blocks)
        varying = self._varying_values(carried) if self._flow.loops else set()
        used = self._used_values() if self._flow.loops else set()
        carried |= self._loads_of_old_values(self._flow.order[0], set(self._flow.order))  # for a caller's loop
        for block in self._flow.order:
            instructions = []
            for instruction in block.instructions:
                instructions.append(instruction)
                if instruction in carried and _is_number(instruction.parts.type):
                    kept = [Operand(instruction.parts.type, instruction.result)]
                else:
                    kept = self._written_by(instruction, varying, used)
                if kept:
                    instructions.append(_keeper(kept, block))
            block.instructions = instructions

    def _path_of(self, pointer: str) -> Path | None:
        definition = self._definitions.get(pointer)
        if definition is None or definition.opcode == "alloca":
            return (pointer,)
        if definition.opcode == "load":
            steps = [_FOLLOW]
        elif definition.opcode == "getelementptr" and None not in map(integer, definition.values[1:]):
            steps = definition.values[1:]
        else:
            return None
        before = self._path_of(definition.values[0])
        return (*before, *steps) if before else None

    def _local_of(self, access: Instruction) -> str:
        """The local variable that a load or store goes to a fixed part of, or nothing."""
        path = self._paths.get(access)
        return path[0] if path and path[0] in self._definitions and _FOLLOW not in path else ""

    def _loads_of_old_values(self, start: Block, blocks: set[Block]) -> set[Instruction]:
        """The loads that may see what an earlier pass through the blocks has stored."""
        accesses = {
            block: [instruction for instruction in block.instructions if instruction in self._paths] for block in blocks
        }
        stored = set()
        for own in accesses.values():
            stored |= {self._paths[access] for access in own if access.opcode == "store"}
        found, unwritten_after = set(), dict[Block, set[Path]]()
        for block in sorted(blocks, key=self._flow.position.__getitem__):
            unwritten = set(stored) if block is start else set()
            for predecessor in self._flow.predecessors[block]:
                unwritten |= unwritten_after.get(predecessor, set())
            for access in accesses[block]:
                if access.opcode == "store":
                    unwritten.discard(self._paths[access])
                elif self._paths[access] in unwritten:
                    found.add(access)
            unwritten_after[block] = unwritten
        return found

    def _varying_values(self, carried: set[Instruction]) -> set[str]:
        """The values that are computed from a loop's counter, or from another variable that a loop carries."""
        varying = {load.result for load in carried}
        for loop in self._flow.loops:
            varying |= {phi.result for phi in loop.header.phis}
        holders = set()
        for block in self._flow.order:
            for instruction in block.instructions:
                path = self._paths.get(instruction)
                if instruction.opcode == "store" and path and instruction.values[0] in varying:
                    holders.add(path)
                elif instruction.result and (path in holders or not varying.isdisjoint(instruction.values)):
                    varying.add(instruction.result)
        return varying

    def _used_values(self) -> set[str]:
        """The values and local variables that reach something other than a local variable that is not used."""
        stored, pending = defaultdict(list), []
        for instruction in self._function.instructions():
            if instruction.opcode == "store" and (local := self._local_of(instruction)):
                stored[local].append(instruction.values[0])
            elif instruction.callee and library.role(instruction.callee) == "ignored":
                continue
            elif instruction.callee or not instruction.result:
                pending += instruction.values
        used = set()
        while pending:
            value = pending.pop()
            if value not in used:
                used.add(value)
                pending += stored[value]
                pending += self._definitions[value].values if value in self._definitions else []
        return used

    def _written_by(self, instruction: Instruction, varying: set[str], used: set[str]) -> list[Operand]:
        """Returns those of a write's value and address that need a keeper."""
        is_in_loop = instruction.block in self._flow.loop_of
        if instruction.opcode == "call" and is_in_loop and library.role(instruction.callee) in ("copy", "fill"):
            return [
                operand for operand in instruction.parts.operands if operand.type == "ptr" and operand.value in varying
            ]
        if instruction.opcode != "store":
            return []
        value, address = instruction.parts.operands[:2]
        kept = [address] if is_in_loop and address.value in varying else []
        is_at_risk = self._local_of(instruction) not in used if is_in_loop else instruction not in self._paths
        if is_at_risk and _is_number(value.type) and value.value.startswith("%"):
            kept.append(value)
        return kept


def _keeper(kept: list[Operand], block: Block) -> Instruction:
    arguments = (
        f"ptr readnone captures(none) {operand.value}" if operand.type == "ptr" else f"{operand.type} {operand.value}"
        for operand in kept
    )
    return Instruction(f"call void (...) {_KEEP}({', '.join(arguments)})", block)
