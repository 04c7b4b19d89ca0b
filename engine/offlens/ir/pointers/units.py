"""The modules of a program, and what each name in them stands for once they are linked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import gcd
from typing import NamedTuple

from offlens.common.places import Place
from offlens.ir.pointers.objects import Declaration
from offlens.ir.text.debug import DebugInfo
from offlens.ir.text.layout import Layout, sequence
from offlens.ir.text.syntax import Function, Module, Parts, constant_expression, integer, split, symbols, unquote

_OWN_LINKAGE = frozenset({"internal", "private"})
_REPLACEABLE = frozenset({"weak", "common", "available_externally"})
_ALIAS = re.compile(r"^(@\S+) = ([\w ]*)\balias .*, ptr (@[^\s,]+)")
NOWHERE = Place("", 0, 0, "")


class Step(NamedTuple):
    """What a `getelementptr` adds: see `Graph.move`."""

    offset: int
    stride: int
    step: int


class Unit:
    """The front end's IR for one file, before any pass."""

    def __init__(self, file: str, module: Module, debug: DebugInfo) -> None:
        self.file, self.module, self.debug, self.layout = file, module, debug, Layout(module)
        self.functions = {function.name: function for function in module.functions}
        found = (_ALIAS.match(line) for line in module.lines if line.startswith("@") and " alias " in line)
        self.aliases = {alias[1]: (alias[3], tuple(alias[2].split())) for alias in found if alias}

    def definitions(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Yields the names that it defines, with their linkage among other words."""
        yield from ((name, function.flags) for name, function in self.functions.items())
        yield from ((name, flags) for name, (_, flags) in self.aliases.items())
        for name, variable in self.module.globals.items():
            if not {"external", "extern_weak"} & set(variable.flags):
                yield name, variable.flags

    def place(self, location: str) -> Place:
        frames = self.debug.frames(location)
        return frames[-1] if frames else NOWHERE

    def declaration(self, variable: str) -> Declaration:
        """Of a local or global variable's debug node. `this` has the line of its function."""
        variable = self.debug.node(variable).get("var", variable)
        located = variable if "file" in self.debug.node(variable) else self.debug.node(variable).get("scope", "")
        line = int(self.debug.node(located).get("line", 0))
        return Declaration(self.debug.file(located), line, unquote(self.debug.node(variable).get("name", "")))

    def step(self, parts: Parts) -> Step:
        kind, offset, strides, step = parts.type, 0, [0], 0
        for position, operand in enumerate(parts.operands[1:]):
            index, array = integer(operand.value), sequence(kind)
            if position and not array:
                member_offset, kind = self.layout.member(kind, index or 0)
                offset += member_offset
                continue
            kind = array[1] if position and array else kind
            size = self.layout.size(kind)
            if index is None:
                strides.append(size or 1)
            else:
                offset += index * size
                is_base_class = kind == "i8" and abs(index) >= 8  # or the count ahead of an array from `new[]`
                step = size if index and not position and not is_base_class else step
        return Step(offset, gcd(*strides), step)

    def address(self, value: str) -> tuple[str, int] | None:
        """Returns the global that a constant points into, and the offset."""
        if value.startswith("@"):
            return value, 0
        expression = constant_expression(re.sub(r"inrange\([^)]*\) ", "", value)) if "@" in value else None
        if expression is None:
            return None
        opcode, parts = expression
        base = self.address(parts.operands[0].value)
        return base and (base[0], base[1] + (self.step(parts).offset if opcode == "getelementptr" else 0))

    def pointer_offsets(self, kind: str) -> list[int]:
        """Returns where a value of this type may hold a pointer."""
        if kind in ("ptr", "i64"):
            return [0]
        if kind == "i128":
            return [0, 8]
        return [start + offset for start, member in self._members(kind) for offset in self.pointer_offsets(member)]

    def _members(self, kind: str) -> list[tuple[int, str]]:
        if array := sequence(kind):
            return [(index * self.layout.size(array[1]), array[1]) for index in range(array[0])]
        body = self.module.types.get(kind, kind)
        count = len(split(body.strip("<>")[1:-1])) if body.startswith(("{", "<{")) else 0
        return [self.layout.member(kind, index) for index in range(count)]

    @cached_property
    def _lines(self) -> dict[str, str]:
        return {symbols(line[:4096])[0]: line for line in self.module.lines if line.startswith("@")}

    def initial_pointers(self, name: str) -> Iterator[tuple[int, str, int]]:
        """Yields each pointer in a global's initialiser: its offset, the global that it points into, and where."""
        definition = self._lines[name][len(name) + 3 :]
        if "@" in definition:
            words = split(split(definition)[0], " ")
            start = next(at for at, word in enumerate(words) if word in ("global", "constant")) + 1
            yield from self._pointers_in(" ".join(words[start:]), 0)

    def _pointers_in(self, constant: str, offset: int) -> Iterator[tuple[int, str, int]]:
        kind, *words = split(constant, " ")
        value = " ".join(words)
        if value.startswith(("{", "<", "[")):
            members = split(value[2:-2] if value.startswith("<{") else value[1:-1])
            for (start, _), member in zip(self._members(kind), members, strict=True):
                if "@" in member:
                    yield from self._pointers_in(member, offset + start)
        elif address := self.address(value):
            yield offset, *address


class Symbol(NamedTuple):
    unit: Unit | None  # that defines it
    name: str

    @property
    def function(self) -> Function | None:
        return self.unit.functions.get(self.name) if self.unit else None


class Linker:
    def __init__(self, units: Sequence[Unit]) -> None:
        self.exported: dict[str, Unit] = {}
        self._own: set[tuple[Unit, str]] = set()
        for unit in units:
            for name, flags in unit.definitions():
                if _OWN_LINKAGE.intersection(flags):
                    self._own.add((unit, name))
                elif name not in self.exported or not (_REPLACEABLE.intersection(flags) or "linkonce_odr" in flags):
                    self.exported[name] = unit

    def resolve(self, unit: Unit, name: str) -> Symbol:
        home = unit if (unit, name) in self._own else self.exported.get(name)
        if home and name in home.aliases:
            return self.resolve(home, home.aliases[name][0])
        return Symbol(home, name)
