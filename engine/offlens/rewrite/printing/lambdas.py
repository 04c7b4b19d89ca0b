"""The base of the printers whose kernel is a lambda, and whose arrays are carried by buffers."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

from offlens.kernel.c.bound import BoundArray, ElementReduction
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import Update
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import Value
from offlens.rewrite.lines import STEP, indented, wrapped
from offlens.rewrite.printing.bindings import inside, stem
from offlens.rewrite.printing.inspector import bounds
from offlens.rewrite.printing.printer import OPERATIONS, Printer, Task

_WIDTH = 100  # up to which the launch and the head of its lambda share a line
_NOUNS = {"+": "sum", "*": "product", "min": "min", "max": "max"}


def row_lengths(cell: Cell, count: int) -> list[str]:
    return [f"OFFLENS_COUNT({cell.operand}{'[0]' * depth})" for depth in range(1, count + 1)]


def inner_dimensions(cell: Cell) -> int:
    count, type = 0, cell.type.element
    while type.sort == "array":
        count, type = count + 1, type.element
    return count


@dataclass(frozen=True)
class Launch:
    """The call that starts a kernel."""

    function: str
    arguments: list[str]  # ahead of the lambda
    parameters: str  # of the lambda: all that stands between its captures and its body


class LambdaPrinter(Printer):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.id = self.names.fresh("id")
        self.captures: list[str] = []
        self.buffers: dict[Cell, str] = {}

    @abstractmethod
    def call(self, counts: str) -> Launch:
        """`counts` are the sizes of the range, parted by commas."""

    @abstractmethod
    def reduce(self, place: str, operator: str, name: str, value: str, size_bytes: int) -> None:
        """Has each work-item combine its `value` into what `place` points to. `name` is free for the printer."""

    def launch(self) -> list[str]:
        for array in self.kernel.arrays:
            self._declare(array)
        in_double = [_in_double(function, arity) for function, arity in reversed(self.trace.widened.items())]
        body = indented([*in_double, *self.body()])
        if spans := [self._span(place) for place in self.kernel.may_overlap]:
            self.checks.append(f"offlens::disjoint({{{', '.join(spans)}}})")
        counts = (self.kernel.counts[at] for at in self.kernel.order)
        call = self.call(", ".join(self._hoisted.get(count, count).unconverted.text for count in counts))
        arguments = [f"{argument}," for argument in call.arguments]
        head = wrapped("[", ["=", *self.captures], f"]{call.parameters} {{")
        opening = f"{call.function}({arguments[0]}"
        if len(arguments) == 1 and len(head) == 1 and len(opening + head[0]) <= _WIDTH:
            return [f"{opening} {head[0]}", *body, "});"]
        head = [line.replace(STEP * 2, " ") for line in head]
        return [f"{call.function}(", *indented([*arguments, *head, *body, "});"])]

    def _declare(self, array: BoundArray) -> None:
        cell, name = array.cell, self.names.fresh(f"{stem(array.cell)}_device")
        self.buffers[cell], host = name, cell.address
        if self.site.cxx and cell.type.element.has_variable_size:
            depth = inner_dimensions(cell)
            host = f"offlens::rows(&{cell.operand}{'[0]' * (depth + 1)}, {', '.join(row_lengths(cell, depth))})"
        first, end = self.inspector.ends(cell)
        extent = [first.unconverted.text, end.unconverted.text]
        if cell in self.inspector.ranges:
            extent = [self.inspector.ranges[cell]]
        if self._may_be_unset(array):
            is_conditional = end.operator == "?:" and end.operands[2] == first
            used = end.operands[0] if is_conditional else values.binary(">", end, first)
            host = f"{used.text} ? {host} : nullptr"
        mode = f"overwrites({array.overwritten.text})" if array.overwritten else array.stated.direction.value
        self.before += wrapped(f"offlens::Buffer {name}(", [host, *extent, f"offlens::{mode}"], ");")
        if array.returned and (written := bounds(array.returned)):
            self.before.append(f"{name}.writes_only({written[0].text}, {written[1].text});")

    def _may_be_unset(self, array: BoundArray) -> bool:
        """Whether it is a pointer that may be set only where the loop uses it. To read it otherwise is undefined."""
        declaration = array.cell.declaration
        is_bare = declaration.kind == "VAR_DECL" and not declaration.is_global and not declaration.initialiser
        if not (self.site.cxx and is_bare and array.cell.is_pointer) or array.extent.is_never_empty:
            return False
        for node in self.site.statement.walk():
            if node.kind == "DECL_REF_EXPR" and node.names(declaration):
                user = next(around for around in node.ancestors() if around.bare is not node)
                if user.kind != "ARRAY_SUBSCRIPT_EXPR":
                    return False
        return True

    def _span(self, place: Cell | Element) -> str:
        if isinstance(place, Cell) and place in self.buffers:
            return self.buffers[place]
        return f"OFFLENS_VARIABLE({place.text}, {int(place in self.bindings.scalars)})"

    def pass_value(self, cell: Cell, name: str) -> list[str]:
        is_local = cell.parent is None and (not cell.declaration.is_global or not self.site.cxx)
        if not is_local or name != cell.name:
            self.captures.append(f"{name} = {cell.text}")
        return []

    def pass_array(self, array: BoundArray, name: str) -> list[str]:
        cell, buffer = array.cell, self.buffers[array.cell]
        is_viewed = cell in self.trace.viewed
        if is_viewed and (not cell.length or array.stated.is_scratch):
            raise self.trace.arrays[cell].refusal(
                f"The kernel asks for the length of `{cell.label}`, and cannot be told."
            )
        if array.stated.is_scratch:
            scratch, copies = self.names.fresh(f"{stem(cell)}_scratch"), self.names.fresh(f"{stem(cell)}_copies")
            self.before.append(f"offlens::Scratch {scratch}({buffer}, {self.items.text});")
            self.captures.append(f"{copies} = {scratch}.get()")
            return [f"auto {name} = {copies}[{self.item.text}];"]
        getter = f"view({cell.length.text})" if is_viewed and cell.length else "get()"
        self.captures.append(f"{name} = {buffer}.{getter}")
        return []

    def position(self, dimension: int) -> Value:
        return values.index(f"{self.id}[{self.kernel.order.index(dimension)}]", "int")

    def index(self, dimension: int) -> Value:
        counter = self.counters[dimension]
        first = self.portable(counter.first, f"{counter.index.text}_first")
        return values.binary("+" if counter.step > 0 else "-", first, self.position(dimension))

    def atomic(self, update: Update) -> str:
        return self.combine_atomically(update.target.text, update.operator, str(update.operand))[0]

    def combine_atomically(self, target: str, operator: str, value: str) -> list[str]:
        return [f"offlens::atomic_{OPERATIONS[operator]}({target}, {value});"]

    def variable(self, host: str, name: str) -> str:
        """Declares a buffer for one variable of the host, and returns its name."""
        buffer = self.names.fresh(f"{name}_device")
        self.before.append(f"offlens::Buffer {buffer}(&{host}, 0, 1, offlens::inout);")
        return buffer

    def result(self, host: str, type: str, name: str) -> str:
        buffer, pointer = self.variable(host, name), self.names.fresh(f"{name}_result")
        self.captures.append(f"{pointer} = {buffer}.get()")
        if host == name and host not in self.site.function.variables:
            self.after.append(f"{buffer}.copy_back();")
        return f"*{pointer}"

    def stop(self, flag: str, number: int, node: Node) -> str:
        return f"offlens::atomic_max({flag}, {number}); return;"

    def reduction(self, cell: Cell, operator: str) -> None:
        if not cell.text or cell.text.endswith(")") and not cell.type.is_number:
            raise self.site.statement.refusal(f"`{cell.label}` is private, and no public member function returns it.")
        name = self.names.fresh(f"{stem(cell)}_{_NOUNS.get(operator, 'all')}")
        self.reduce(f"{self.variable(cell.text, stem(cell))}.get()", operator, name, inside(cell), cell.type.size_bytes)

    def reduce_any(self, host: str, condition: str) -> None:
        buffer = self.variable(host, host)
        self.reduce(f"{buffer}.get()", "|", self.names.fresh(f"{host}_any"), f"int({condition})", 4)
        self.after.append(f"{buffer}.copy_back();")

    def element_reduction(self, reduction: ElementReduction, name: str) -> None:
        element, update = reduction.element, reduction.updates[0]
        steps = "".join(f".{step}" if isinstance(step, str) else f"[{step.text}]" for step in element.steps)
        place = f"&{self.buffers[element.array]}.get(){steps}"
        self.reduce(place, update.operator, self.names.fresh(f"{name}_all"), name, update.target.type.size_bytes)


def _in_double(function: str, arity: int) -> str:
    """Returns a lambda that hides a math function. C computes in double where C++ would pick the overload for float."""
    names = "xyz"[:arity]
    parameters = ", ".join(f"double {name}" for name in names)
    return f"auto {function} = []({parameters}) {{ return ::{function}({', '.join(names)}); }}; // in double, as in C"
