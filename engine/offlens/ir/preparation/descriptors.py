"""What flang's descriptors of arrays and of derived types say, and the instructions that reach an element."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.ir.text.syntax import Function, Instruction, Module

_RANK = re.compile(r"\{ ptr, i64, i32, i8, i8, i8, i8, \[(\d+) x \[3 x i64\]\]")
_CONSTANT = re.compile(r"\{ ptr (?:undef|poison), i64 (\d+), i32 \d+, i8 \d+, i8 (\d+),")
_COMPONENTS = re.compile(r"@(_Q\w*)E[.X]c[.X](\w+) = ")
_COMPONENT_NAME = re.compile(r"@_Q\w*E[.X]n[.X](\w+)")
_NUMBERS = {9: "i32", 10: "i64", 27: "float", 28: "double"}  # by flang's code for the type
_FIRST_DIMENSION, _DIMENSION_BYTES, _EXTENT, _STEP = 24, 24, 8, 16


@dataclass(frozen=True)
class Described:
    """What is not known is 0 or empty."""

    rank: int = 0
    element_type: str = ""
    base: str = ""  # the address of the first element


def described(function: Function, definitions: dict[str, Instruction], descriptor: str) -> Described:
    """Returns what is known of a descriptor that the function builds in a variable of its own."""
    variable = definitions.get(descriptor)
    rank = _RANK.match(variable.parts.type) if variable and variable.opcode == "alloca" else None
    if rank is None:
        return Described()
    stores = [store for store in function.with_opcode("store") if store.values[1] == descriptor]
    step, base, element_type = definitions.get(stores[0].values[0]) if len(stores) == 1 else None, "", ""
    while step and step.opcode == "insertvalue":
        aggregate, inserted = step.parts.operands[:2]
        if inserted.type == "ptr" and step.values[2] == "0":
            base = base or inserted.value
        if constant := _CONSTANT.match(aggregate.value):
            element_type = _NUMBERS.get(int(constant[2]), "")
        step = definitions.get(aggregate.value)
    return Described(int(rank[1]), element_type, base)


def component_names(module: Module) -> dict[tuple[str, str], str]:
    """Returns the name of each component, by its type and its index. flang 19 has none in its debug information."""
    names = {}
    for line in module.lines:
        if table := _COMPONENTS.match(line):
            for index, name in enumerate(_COMPONENT_NAME.findall(line)):
                names[f"%{table[1]}T{table[2]}", str(index)] = name
    return names


class Fields:
    """A descriptor's fields, as values whose names start with `stem`."""

    def __init__(self, descriptor: str, rank: int, stem: str) -> None:
        self._descriptor, self._stem = descriptor, stem
        self.extents = [f"{stem}.extent{dimension}" for dimension in range(rank)]
        self._steps = [f"{stem}.step{dimension}" for dimension in range(rank)]

    def loads(self) -> list[str]:
        texts = [f"{self._stem}.base = load ptr, ptr {self._descriptor}"]
        for field, names in ((_EXTENT, self.extents), (_STEP, self._steps)):
            for dimension, name in enumerate(names):
                offset = _FIRST_DIMENSION + dimension * _DIMENSION_BYTES + field
                texts.append(f"{name}.at = getelementptr i8, ptr {self._descriptor}, i64 {offset}")
                texts.append(f"{name} = load i64, ptr {name}.at")
        return texts

    def element(self, positions: Sequence[str]) -> tuple[list[str], str]:
        """Returns the instructions that give an element's address, and that. Positions count from 0."""
        texts, offset = [], "0"
        for position, step in zip(positions, self._steps, strict=True):
            texts += [
                f"{step}.times = mul nsw i64 {position}, {step}",
                f"{step}.sum = add nsw i64 {step}.times, {offset}",
            ]
            offset = f"{step}.sum"
        address = f"{self._stem}.element"
        return [*texts, f"{address} = getelementptr i8, ptr {self._stem}.base, i64 {offset}"], address
