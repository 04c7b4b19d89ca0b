"""Reduces a function to what it does with pointers, and to the order of its accesses and calls.

Values are numbered from 0. A variable whose address is never taken is a value like any other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from offlens.ir.flow import Flow
from offlens.ir.pointers.objects import Declaration, Effect
from offlens.ir.pointers.units import Step, Unit
from offlens.ir.text.syntax import CASTS, Block, Function, Instruction, integer, split, symbols

NONE = 0  # the value that points nowhere
_ARITHMETIC = frozenset({"add", "sub", "mul", "udiv", "sdiv", "and", "or", "xor", "shl", "lshr", "ashr"})
_COPYING = frozenset({"phi", "select", "freeze", "extractvalue", "insertvalue", "extractelement", "insertelement"})
_ANYWHERE = Step(0, 1, 0)
_REFERENCE = "DW_TAG_reference_type"


@dataclass
class Event:
    """An instruction that the order of things depends on. Without a subclass, it is a branch."""

    location: str
    block: int
    synchronises: bool = False  # it is atomic or volatile, so it may wait for another thread


@dataclass
class Access(Event):
    address: int = NONE
    effect: Effect = Effect.READS
    size_bytes: int = 0
    is_of_number: bool = False


@dataclass
class Call(Event):
    callee: str = ""  # empty if it is called through `pointer`
    pointer: int = NONE
    arguments: tuple[int, ...] = ()
    constants: tuple[int | None, ...] = ()
    result: int = NONE
    gives_pointer: bool = False


class Slot(NamedTuple):
    """An object on the stack."""

    address: int
    size_bytes: int
    declaration: Declaration | None


class Variable(NamedTuple):
    """A variable is `loads` loads away from `value`: 1 if that is its address, and 0 if that is the variable."""

    declaration: Declaration
    value: int
    loads: int
    is_capture: bool = False  # a lambda's member. The line is that of the function around the lambda


@dataclass(eq=False)
class Summary:
    unit: Unit
    function: Function
    count: int = 1  # of values
    parameters: list[int] = field(default_factory=list)
    result: int = NONE
    copies: list[tuple[int, int]] = field(default_factory=list)  # to, from
    addresses: list[tuple[int, str, int]] = field(default_factory=list)  # to, global, offset
    slots: list[Slot] = field(default_factory=list)
    moves: list[tuple[int, int, Step]] = field(default_factory=list)  # to, from
    loads: list[tuple[int, int]] = field(default_factory=list)  # to, address
    stores: list[tuple[int, int, int]] = field(default_factory=list)  # address, from, block
    events: list[Event] = field(default_factory=list)  # in the order of their blocks
    variables: list[Variable] = field(default_factory=list)

    @cached_property
    def is_user(self) -> bool:
        return self.unit.debug.is_user_function(self.function)

    @cached_property
    def calls(self) -> list[tuple[int, Call]]:
        return [(index, event) for index, event in enumerate(self.events) if isinstance(event, Call)]

    @cached_property
    def events_of(self) -> list[list[int]]:
        """The numbers of each block's events."""
        found: list[list[int]] = [[] for _ in self.function.blocks]
        for index, event in enumerate(self.events):
            found[event.block].append(index)
        return found

    @cached_property
    def successors(self) -> list[list[int]]:
        numbers = {block.name: number for number, block in enumerate(self.function.blocks)}
        return [[numbers[name] for name in block.terminator.targets] for block in self.function.blocks]

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self.function)

    def innermost_loop(self, block: int) -> set[int]:
        """Returns the blocks of the innermost loop around a block. There are none if it is in no loop."""
        loop = self._flow.loop_of.get(self.function.blocks[block])
        return {number for number, own in enumerate(self.function.blocks) if own in loop.blocks} if loop else set()

    def in_same_loop(self, one: int, other: int) -> bool:
        """Whether two blocks have the same innermost loop, or none."""
        blocks, loop_of = self.function.blocks, self._flow.loop_of
        return not self._flow.irreducible and loop_of.get(blocks[one]) is loop_of.get(blocks[other])


def summarise(unit: Unit, function: Function) -> Summary:
    return _Reader(unit, function).read()


def _plain_variables(function: Function) -> set[str]:
    """Returns the `alloca`s that are only loaded and stored, and as a whole."""
    kinds = {alloca.result: alloca.parts.type for alloca in function.with_opcode("alloca") if not alloca.values}
    plain = {name for name, kind in kinds.items() if kind[0] not in "[{%<"}
    for instruction in function.instructions():
        if instruction.opcode == "load" and kinds.get(instruction.values[0]) == instruction.parts.type:
            continue
        if instruction.opcode == "store" and kinds.get(instruction.values[1]) == instruction.parts.type:
            plain.discard(instruction.values[0])
        elif instruction.opcode != "alloca":
            plain.difference_update(symbols(instruction.text))
    return plain


class _Reader:
    def __init__(self, unit: Unit, function: Function) -> None:
        self._unit, self._function, self._summary = unit, function, Summary(unit, function)
        self._plain, self._definitions = _plain_variables(function), function.definitions()
        self._values: dict[str, int] = {}
        self._block = 0
        self._stored: dict[str, list[str]] = defaultdict(list)
        for store in function.with_opcode("store"):
            self._stored[store.values[1]].append(store.values[0])
        self._declared = {
            value: (unit.declaration(variable), variable, loads)
            for value, variable, loads in (_declares(function.blocks) if self._summary.is_user else ())
        }
        self._by_value = {
            parameter.value: unit.layout.size(attribute[6:-1])
            for parameter in function.parameters
            for attribute in parameter.attributes
            if attribute.startswith("byval(")
        }

    def read(self) -> Summary:
        summary = self._summary
        summary.result = self._new()
        for parameter in self._function.parameters:
            summary.parameters.append(self._parameter(parameter.value))
        for number, block in enumerate(self._function.blocks):
            self._block = number
            for instruction in block.instructions:
                self._instruction(instruction)
        for value, (declaration, node, loads) in self._declared.items():
            variable = Variable(declaration, self._value(value), loads - (value in self._plain))
            summary.variables.append(variable)
            if declaration.name == "this":
                self._captures(node, variable.value)
        return summary

    def _new(self) -> int:
        self._summary.count += 1
        return self._summary.count - 1

    def _parameter(self, name: str) -> int:
        if name not in self._by_value:
            return self._value(name)
        given, size = self._new(), self._by_value[name]
        self._summary.slots.append(Slot(self._value(name), size, None))
        arguments = self._value(name), given, NONE
        self._summary.events.append(Call("", 0, callee="@memcpy", arguments=arguments, constants=(None, None, size)))
        return given

    def _value(self, name: str) -> int:
        """A load of a plain variable is that variable, and one that is assigned once is what it is assigned."""
        if name in self._values:
            return self._values[name]
        if not name.startswith("%"):
            address = self._unit.address(name)
            if address is None:
                return NONE
            self._values[name] = self._new()
            self._summary.addresses.append((self._values[name], *address))
            return self._values[name]
        seen, source = {name}, name
        while (earlier := self._same_as(source)) and earlier not in seen:
            seen.add(source := earlier)
        self._values[name] = self._new() if source == name or earlier else self._value(source)
        return self._values[name]

    def _same_as(self, name: str) -> str:
        if name in self._plain:
            return self._stored[name][0] if len(self._stored[name]) == 1 else ""
        definition = self._definitions.get(name)
        is_load = definition is not None and definition.opcode == "load" and definition.values[0] in self._plain
        return definition.values[0] if definition and is_load else ""

    def _copy(self, to: int, source: int) -> None:
        if source not in (NONE, to):
            self._summary.copies.append((to, source))

    def _moved(self, source: int, step: Step) -> int:
        if step == Step(0, 0, 0):
            return source
        self._summary.moves.append((moved := self._new(), source, step))
        return moved

    def _offsets(self, kind: str) -> list[int]:
        """The user's code may copy a pointer byte by byte."""
        return [0] if kind == "i8" and self._summary.is_user else self._unit.pointer_offsets(kind)

    def _operands(self, instruction: Instruction) -> list[int]:
        operands = instruction.parts.operands
        return [self._value(operand.value) if self._offsets(operand.type or "ptr") else NONE for operand in operands]

    def _instruction(self, instruction: Instruction) -> None:
        opcode, summary = instruction.opcode, self._summary
        if opcode == "alloca":
            self._alloca(instruction)
        elif opcode in ("load", "store", "atomicrmw", "cmpxchg"):
            self._access(instruction)
        elif opcode == "getelementptr":
            to, source = self._value(instruction.result), self._value(instruction.values[0])
            summary.moves.append((to, source, self._unit.step(instruction.parts)))
        elif instruction.callee:
            self._call(instruction)
        elif opcode in CASTS or opcode in _COPYING or (opcode == "ret" and "ret void" not in instruction.text):
            for operand in filter(None, self._operands(instruction)):
                self._copy(self._value(instruction.result) if instruction.result else summary.result, operand)
        elif opcode in _ARITHMETIC and " i64 " in instruction.text and not self._is_distance(instruction):
            for operand in filter(None, self._operands(instruction)):
                summary.moves.append((self._value(instruction.result), operand, _ANYWHERE))
        elif opcode == "fence" or instruction.text.startswith("br i1"):
            summary.events.append(Event(instruction.attachment("dbg"), self._block, opcode == "fence"))

    def _is_distance(self, instruction: Instruction) -> bool:
        """Whether it subtracts one pointer from another, which gives no pointer."""
        operands = (self._definitions.get(value) for value in instruction.values)
        return instruction.opcode == "sub" and all(operand and operand.opcode == "ptrtoint" for operand in operands)

    def _alloca(self, alloca: Instruction) -> None:
        if alloca.result not in self._plain:
            size = 0 if alloca.values else self._unit.layout.size(alloca.parts.type)
            declared = self._declared.get(alloca.result)
            self._summary.slots.append(Slot(self._value(alloca.result), size, declared[0] if declared else None))

    def _access(self, instruction: Instruction) -> None:
        opcode, values, summary = instruction.opcode, instruction.values, self._summary
        pointer = values[1] if opcode == "store" else values[0]
        stored = instruction.parts.operands[0 if opcode == "store" else -1]
        kind = instruction.parts.type if opcode == "load" else stored.type
        offsets = self._offsets(kind)
        if pointer in self._plain:
            if opcode == "store" and offsets:
                self._copy(self._value(pointer), self._value(stored.value))
            return
        address = self._value(pointer)
        for offset in offsets:
            if opcode != "store":
                summary.loads.append((self._value(instruction.result), self._moved(address, Step(offset, 0, 0))))
            if opcode != "load" and (source := self._value(stored.value)):
                summary.stores.append((self._moved(address, Step(offset, 0, 0)), source, self._block))
        waits = opcode not in ("load", "store") or bool({"atomic", "volatile"} & set(instruction.parts.flags))
        effect = Effect.READS if opcode == "load" else Effect.WRITES
        size, is_number = self._unit.layout.stored_size(kind), kind != "ptr" and kind[0] not in "[{%<"
        summary.events.append(
            Access(instruction.attachment("dbg"), self._block, waits, address, effect, size, is_number)
        )

    def _call(self, instruction: Instruction) -> None:
        callee, parts = instruction.callee, instruction.parts
        is_direct = not callee.startswith("%")
        call = Call(
            instruction.attachment("dbg"),
            self._block,
            callee=callee if is_direct else "",
            pointer=NONE if is_direct else self._value(callee),
            arguments=tuple(self._operands(instruction)),
            constants=tuple(map(integer, instruction.values)),
            result=self._value(instruction.result)
            if instruction.result and self._offsets(parts.type or "ptr")
            else NONE,
            gives_pointer=parts.type != "i64" and parts.type != "i8",
        )
        self._summary.events.append(call)

    def _captures(self, this: str, closure: int) -> None:
        """Notes the members of a lambda's closure, since its body names them as it would the variables outside."""
        debug = self._unit.debug
        pointee = debug.node(debug.node(debug.node(this).get("type", "")).get("baseType", ""))
        record = debug.node(pointee["baseType"]) if pointee.get("tag") == "DW_TAG_const_type" else pointee
        if "name" in record or "elements" not in record:
            return
        scope = record.get("scope", "")
        while debug.node(scope)[""] == "!DILexicalBlock":
            scope = debug.node(scope)["scope"]
        line = int(debug.node(scope).get("line", 0))
        for member in debug.members(record["elements"]):
            fields = debug.node(member)
            if fields.get("tag") == "DW_TAG_member" and debug.node(fields["baseType"]).get("tag") != _REFERENCE:
                address = self._moved(closure, Step(int(fields.get("offset", 0)) // 8, 0, 0))
                declaration = self._unit.declaration(member)._replace(line=line)
                self._summary.variables.append(Variable(declaration, address, 1, is_capture=True))


def _declares(blocks: list[Block]) -> Iterator[tuple[str, str, int]]:
    """Yields each variable's value, its debug node, and how many loads lead from that value to the variable."""
    for record in (record for block in blocks for record in block.records if record.startswith("#dbg_declare")):
        value, variable, expression, _ = split(record[record.index("(") + 1 : -1])
        loads = {"!DIExpression()": 1, "!DIExpression(DW_OP_deref)": 2}.get(expression)
        if loads:
            yield value.rpartition(" ")[2], variable, loads
