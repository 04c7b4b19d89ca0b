"""Kernels that are lambdas, for `offlens::parallel_for`. The back end's header launches them."""

from __future__ import annotations

import re

from offlens.kernel.c import struct_sums
from offlens.kernel.c.bound import BoundArray, BoundVariable, ElementReduction
from offlens.kernel.c.places import Cell
from offlens.kernel.c.pragmas import directive_above
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import OnNan, Update
from offlens.kernel.kernel import Role
from offlens.rewrite.lines import BREAK, JOIN, declarator, indented, listed, unbroken, wrapped
from offlens.rewrite.printing.bindings import inside, stem
from offlens.rewrite.printing.buffers import Buffers
from offlens.rewrite.printing.printer import Printer, Task, combined
from offlens.rewrite.printing.style import style_of
from offlens.source.ported import mark_of

_ATOMICS = {"+": "add", "*": "multiply", "&": "and", "|": "or", "^": "xor", "min": "min", "max": "max", "=": "store"}
_REDUCTIONS = {"+": "sum", "*": "product", "&": "and_of", "|": "or_of", "^": "xor_of", "&&": "all", "||": "any"}
_REDUCTIONS |= {"min": "minimum", "max": "maximum"}


class LambdaPrinter(Printer):
    qualifier = ""  # between the lambda's captures and its parameters

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._condition = task.condition
        self._buffers = Buffers(self.kernel, self.names, self.inspector, task.condition, task.groups)
        self._captures: list[str] = []  # beyond those of `=`
        self._reductions: dict[str, str] = {}  # by the lambda's parameter for each

    def launch(self) -> list[str]:
        self.before += self._buffers.declare_arrays()
        self._watch_for_nan()
        for scalar in self.kernel.scalars:
            if scalar.noted_with:
                self._locate(scalar.noted_with, scalar)
        body = self.body()
        self.checks += self._buffers.overlap_tests()
        parameters = [self._counter_parameter(dimension, body) for dimension in range(len(self.counters))]
        self.waits = len(self._reductions) > len(self.kernel.element_reductions)
        captures = f"[{listed(['=', *self._captures])}]{self.qualifier.rstrip()}"
        head = f"{captures}{BREAK}({listed([*parameters, *self._reductions]).replace(BREAK, JOIN)}) {{"
        arguments = [f"{argument}," for argument in (self._range(), *self._reductions.values())]
        opening, mark = f"offlens::parallel_for({' '.join(arguments)} {head}", mark_of(self.site.loop)
        if style_of(self.site.statement).fits_inside(self.site.statement, opening):
            return [mark, unbroken(opening), *indented(body), "});"]
        return [mark, "offlens::parallel_for(", *indented([*arguments, head, *indented(body), "});"])]

    def _counter_parameter(self, dimension: int, body: list[str]) -> str:
        counter = self.counters[dimension]
        is_used = any(re.search(rf"\b{counter.index.text}\b", line.partition("//")[0]) for line in body)
        variable = self.trace.dimensions[dimension].variable
        is_own = variable and variable.name == counter.index.text and variable.type.kind != "ENUM"
        type = self.bindings.type_of(variable) if variable and is_own else counter.type
        return declarator(counter.type if type == "auto" else type, counter.index.text) if is_used else counter.type

    def _range(self) -> str:
        ranges = []
        for dimension, counter in enumerate(self.counters):
            function = "range" if counter.step > 0 else "range_down"
            ends = counter.first.unconverted.text, self.end(dimension).unconverted.text
            ranges.append(f"offlens::{function}({', '.join(ends)})")
        text, order = f" * {BREAK}".join(ranges), self.kernel.order
        if order != sorted(order):
            text = f"offlens::ordered<{', '.join(map(str, order))}>({text})"
        options = f"{BREAK}.only_if({self._condition})" if self._condition else ""
        has_scratch = any(array.stated.is_scratch for array in self.kernel.arrays)
        if directive_above(self.site.statement).startswith("parallel for") and not has_scratch:
            options += ".threaded()"
        return f"({text}){options}" if options and len(ranges) > 1 and order == sorted(order) else text + options

    def capture(self, name: str, value: str, cell: Cell | None = None) -> list[str]:
        """Gives the kernel a value of the host's under a name, and returns any lines that this needs at its top.

        The value's type is made from that of `cell`.
        """
        self._captures.append(f"{name} = {value}")
        return []

    def pass_value(self, cell: Cell, name: str) -> list[str]:
        if not cell.type.is_trivial:
            self.pass_object(cell, copy := self.names.fresh(f"{stem(cell)}_copy"))
            return [f"const auto &{name} = *{copy};"]
        if not self.captures_by_itself(cell) or name != cell.name:
            return self.capture(name, f"&{cell.text}[0]" if cell.type.is_fixed_array else cell.text, cell)
        return []

    def captures_by_itself(self, cell: Cell) -> bool:
        """Whether `[=]` is enough."""
        return cell.parent is None and (not cell.declaration.is_global or not self.site.cxx)

    def pass_array(self, array: BoundArray, name: str) -> list[str]:
        cell, pointer = array.cell, self._buffers.pointer(array)
        is_viewed = cell in self.trace.viewed
        if (cell in self.trace.measured and not cell.length) or (is_viewed and array.stated.is_scratch):
            reason = f"The kernel asks for the length of `{cell.label}`, and cannot be told."
            raise self.trace.arrays[cell].refusal(reason)
        if array.stated.is_scratch:
            scratch, copies = self.names.fresh(f"{stem(cell)}_scratch"), self.names.fresh(f"{stem(cell)}_copies")
            first, end = (value.text for value in self.inspector.ends(cell))
            self.after_checks += wrapped(
                f"auto &&{scratch} = offlens::scratch(", [pointer, first, end, self.items.text], ");"
            )
            lines = self.capture(copies, f"{scratch}.get({self._condition})", cell)
            return [*lines, f"auto {name} = {copies}[{self.item.text}];"]
        if is_viewed:
            pointer = f"offlens::view({pointer}, {cell.length.text if cell.length else 0})"
        if pointer == cell.text:
            return self.pass_value(cell, name)
        return self.capture(name, pointer, cell)

    def pass_object(self, cell: Cell, name: str) -> None:
        arguments = [cell.text, self._condition] if self._condition else [cell.text]
        self.prologue += self.capture(name, f"offlens::snapshot({', '.join(arguments)})", cell)

    def keeps_own(self, cell: Cell) -> bool:
        variable = self.bindings.scalars[cell].stated if cell in self.bindings.scalars else None
        return bool(variable and variable.role is Role.REDUCTION and not variable.by_atomics and cell.named == cell)

    def atomic(self, update: Update) -> str:
        name = f"f{update.operator}" if update.on_nan is OnNan.DROPS else _ATOMICS[update.operator]
        return f"offlens::atomic_{name}({update.target.text}, {update.operand});"

    def combine_atomically(self, target: str, operator: str, value: str) -> list[str]:
        name = f"f{operator}" if operator in ("min", "max") else _ATOMICS[operator]
        return [f"offlens::atomic_{name}({target}, {value});"]

    def result(self, host: str, type: str, name: str) -> str:
        buffer, pointer = self.names.fresh(f"{name}_device"), self.names.fresh(f"{name}_result")
        self.before.append(f"auto &&{buffer} = offlens::buffer(&{host}, 0, 1, offlens::inout);")
        cell = next((own for own in self.bindings.scalars if own.text == host), None)
        self.prologue += self.capture(pointer, f"{buffer}.get({self._condition})", cell)
        if host == name and host not in self.site.function.variables:
            self.after.append(f"{buffer}.copy_back();")
        return f"*{pointer}"

    def stop(self, flag: str, number: int, node: Node) -> str:
        return f"offlens::atomic_max({flag}, {number}); return;"

    def raise_flag(self, flags: str, bit: int) -> str:
        return f"offlens::atomic_or({flags}, {bit});"

    def reduction(self, cell: Cell, operator: str) -> None:
        host, name = self.bindings.on_host(cell), cell.name
        if not self.keeps_own(cell):
            name = self.names.fresh(f"{stem(cell)}_{_REDUCTIONS[operator]}")
            if operator in ("min", "max"):
                self.epilogue.append(f"{name} = offlens::Operation_{_REDUCTIONS[operator]}()({name}, {inside(cell)});")
            else:
                self.epilogue.append(combined(name, operator, inside(cell)))
        members = struct_sums.member_type(cell.type)
        function = f"sum_of_each<{members.name}>" if members else _REDUCTIONS[operator]
        self._reductions[f"{self.bindings.type_of(cell)} &{name}"] = f"offlens::{function}({host})"

    def reduce_any(self, host: str, condition: str) -> None:
        self._reductions[f"int &{host}"] = f"offlens::or_of({host})"
        self.epilogue.append(f"{host} |= {condition};")

    def element_reduction(self, reduction: ElementReduction, name: str) -> str:
        element, update = reduction.element, reduction.updates[0]
        steps = "".join(f".{step}" if isinstance(step, str) else f"[{step.text}]" for step in element.steps)
        place, part = f"&{self._buffers.pointer(self.bindings.arrays[element.array])}{steps}", self.names.fresh("part")
        self._reductions[f"{update.target.type.name} &{part}"] = f"offlens::{_REDUCTIONS[update.operator]}_at({place})"
        self.epilogue.append(combined(part, update.operator, name))
        return name

    def _locate(self, extreme: Cell, place: BoundVariable) -> None:
        both = self.names.fresh(f"{stem(extreme)}_and_{stem(place.cell)}")
        self.before.append(f"auto {both} = offlens::located({extreme.text}, {place.cell.text});")
        self._reductions[f"decltype({both}) &{both}"] = f"offlens::first_{_REDUCTIONS[place.stated.operator]}({both})"
        self.prologue.append(f"auto &{extreme.name} = {both}.value;")
        self.prologue.append(f"auto &{place.cell.name} = {both}.place;")
        self.prologue.append(f"{both}.iteration = {self.item.text};")
        self.after.append(f"{extreme.text} = {both}.value, {place.cell.text} = {both}.place;")

    def _watch_for_nan(self) -> None:
        if not self.kernel.nan_updates:
            return
        flag = self.names.fresh("met_nan")
        self.before.append(f"int {flag} = 0;")
        self._reductions[f"int &{flag}"] = f"offlens::again_in_order_if({flag})"
        for update in self.kernel.nan_updates:
            statement = update.statement
            self.trailers[statement] = f"{flag} |= offlens::is_nan({update.target.text});"
