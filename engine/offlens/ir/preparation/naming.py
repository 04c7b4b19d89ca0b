"""The user's name for what each access touches, read from the front end's IR before it is optimised."""

import os
from collections import defaultdict

from offlens.ir.preparation.common_blocks import member_named_by
from offlens.ir.preparation.descriptors import component_names
from offlens.ir.shape import CommonMember
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.syntax import Function, Instruction, Module, constant_expression, symbols


def access_key(kind: str, line: int, column: int, file: str) -> str:
    """Returns the key by which a name is found again after optimisation. `kind` is read, write or result."""
    return f"{kind} {line} {column} {file}"


def name_accesses(module: Module, debug: DebugInfo, in_common: tuple[CommonMember, ...] = ()) -> dict[str, str]:
    functions = [function for function in module.functions if debug.is_user_function(function)]
    members = _member_names(functions, debug.member_names()) | component_names(module)
    names: dict[str, str] = {}
    namers: dict[str, _Namer] = {}
    namers |= {function.name: _Namer(module, debug, function, members, namers, in_common) for function in functions}
    for function in functions:
        namer = namers[function.name]
        for instruction in function.instructions():
            for kind, value in namer.subjects(instruction):
                frames = debug.frames(instruction.attachment("dbg"))
                if frames and (name := namer.name(value)):
                    # At one position, `a[i]` first loads the pointer `a`, then the element: the last wins.
                    names[access_key(kind, frames[-1].line, frames[-1].column, frames[-1].file)] = name
    return names


def _member_of(instruction: Instruction) -> tuple[str, str] | None:
    """Structure type and index, if this takes the address of a member."""
    if instruction.opcode != "getelementptr" or not instruction.parts.type.startswith("%"):
        return None
    values = instruction.values
    return (instruction.parts.type, values[2]) if len(values) == 3 and values[1] == "0" else None


def _member_names(functions: list[Function], declared: set[str]) -> dict[tuple[str, str], str]:
    """Returns the name of each member, by its structure's type and its index.

    Clang names a member's address after the member, and appends a number where that name is taken.
    """
    seen = defaultdict(list)
    for function in functions:
        for instruction in function.instructions():
            if member := _member_of(instruction):
                seen[member].append(instruction.result[1:])
    names = {}
    for member, spellings in seen.items():
        name = os.path.commonprefix(spellings)
        while name not in declared and name[-1:].isdigit():
            name = name[:-1]
        # A class whose constructor is elsewhere has no members in this unit's debug information.
        if name:
            names[member] = name
    return names


class _Namer:
    def __init__(
        self,
        module: Module,
        debug: DebugInfo,
        function: Function,
        members: dict[tuple[str, str], str],
        others: dict[str, "_Namer"],
        in_common: tuple[CommonMember, ...],
    ) -> None:
        self._function, self._others, self._in_common = function, others, in_common
        self._module, self._debug, self._members = module, debug, members
        self._definitions = function.definitions()
        self._variables = debug.variable_names(function)
        stores = (store.values for store in function.with_opcode("store"))
        pairs = [(value, address) for value, address, *_ in stores]
        self._stored, self._sources = dict(pairs), {address: value for value, address in reversed(pairs)}

    def subjects(self, instruction: Instruction) -> list[tuple[str, str]]:
        """The values that an instruction gives a name to, with the kind of each."""
        if instruction.opcode == "load":
            return [("read", instruction.values[0])]
        if instruction.opcode == "store":
            return [("write", instruction.values[1])]
        if not instruction.callee:
            return []
        pointers = [operand.value for operand in instruction.parts.operands if operand.type == "ptr"]
        found = [("read", value) for value in pointers[:1]] + [("write", value) for value in pointers[:1]]
        if instruction.callee.startswith(("@llvm.memcpy", "@llvm.memmove")):
            found[0] = ("read", pointers[1])
        target = self._stored.get(instruction.result, pointers[0] if pointers else "")
        return [*found, ("result", target)]

    def exposed_member(self) -> str:
        """The member that an accessor such as `double &x(int i) { return m_x[i]; }` hands out."""
        end = self._function.blocks[0].terminator
        calls_own = any(instruction.callee in self._others for instruction in self._function.blocks[0].instructions)
        name = self.name(end.values[0]) if end.opcode == "ret" and end.values and not calls_own else ""
        return name if name in self._members.values() else ""

    def name(self, value: str) -> str:
        for _ in range(64):
            if value in self._variables:
                return self._variables[value]
            if member_name := member_named_by(value, self._in_common):
                return member_name
            if expression := constant_expression(value):
                kind, indices = expression[1].type, [operand.value for operand in expression[1].operands[1:]]
                if kind.startswith("%_Q") and indices[1:] and (kind, indices[1]) in self._members:  # a type of flang's
                    return self._members[kind, indices[1]]
                value = next(iter(symbols(value.partition("ptr ")[2])), "")
            if value in self._module.globals:
                return self._debug.variable_name(self._module.globals[value].debug) or value[1:]
            definition = self._definitions.get(value)
            if definition is None:
                return ""
            if (member := _member_of(definition)) in self._members:
                return self._members[member]
            if definition.callee in self._others and (exposed := self._others[definition.callee].exposed_member()):
                return exposed
            pointers = [operand.value for operand in definition.parts.operands if operand.type == "ptr"]
            if definition.opcode == "alloca":  # a temporary, such as an iterator: name what it was set to
                pointers = [self._sources[value]] if value in self._sources else []
            if not pointers and definition.opcode in ("insertvalue", "extractvalue"):  # a descriptor of Fortran
                pointers = definition.values[:1]
            if not pointers:
                return ""
            value = pointers[0]
        return ""
