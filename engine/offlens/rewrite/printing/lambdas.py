"""SYCL and CUDA: the kernel is a lambda, and buffers carry its arrays."""

from __future__ import annotations

from abc import abstractmethod

from offlens.kernel.c.bound import BoundArray, ElementReduction
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import Update
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.values import Value
from offlens.rewrite.lines import STEP, indented, wrapped
from offlens.rewrite.printing.bindings import inside, stem
from offlens.rewrite.printing.inspector import bounds
from offlens.rewrite.printing.work_items import OPERATIONS, WorkItems
from offlens.source.ported import mark_of

_COMBINERS = {"+": "plus", "*": "multiplies", "&": "bit_and", "|": "bit_or", "^": "bit_xor", "&&": "logical_and"}
_COMBINERS |= {"||": "logical_or", "min": "minimum", "max": "maximum"}
_NOUNS = {"+": "sum", "*": "product", "min": "min", "max": "max"}


def row_lengths(cell: Cell, count: int) -> list[str]:
    return [f"OFFLENS_COUNT({cell.operand}{'[0]' * depth})" for depth in range(1, count + 1)]


def inner_dimensions(cell: Cell) -> int:
    count, type = 0, cell.type.element
    while type.sort == "array":
        count, type = count + 1, type.element
    return count


class Lambdas(WorkItems):
    def launch(self) -> list[str]:
        self.id = self.names.fresh("id")
        self.captures: list[str] = []
        self.buffers: dict[Cell, str] = {}
        self.reducers: list[tuple[str, str]] = []
        for array in self.kernel.arrays:
            self._declare(array)
        body = self.body()
        spans = [self._span(each) for each in self.kernel.may_overlap]
        self.checks += [f"offlens::disjoint({{{', '.join(spans)}}})"] * bool(spans)
        counts = ", ".join(
            self._hoisted.get(each, each).unconverted.text
            for each in (self.kernel.counts[at] for at in self.kernel.order)
        )
        opening, parameters = self.call(counts)
        lambda_head = wrapped("[", ["=", *self.captures], f"]{parameters} {{")
        if len(opening) == 1 and len(lambda_head) == 1 and len(opening[0] + lambda_head[0]) <= 100:
            return [f"{opening[0]} {lambda_head[0]}", *indented(body), "});"]
        function, _, first = opening[0].partition("parallel_for(" if "parallel_for" in opening[0] else "launch(")
        continued = [line.replace(STEP * 2, " ") for line in lambda_head]
        arguments = [first, *opening[1:], *continued, *indented(body), "});"]
        return [opening[0].removesuffix(first) if function else opening[0], *indented(arguments)]

    @abstractmethod
    def call(self, counts: str) -> tuple[list[str], str]:
        """The lines up to the lambda, and its parameters."""

    def _declare(self, array: BoundArray) -> None:
        cell, name = array.cell, self.names.fresh(f"{stem(array.cell)}_device")
        self.buffers[cell], host = name, cell.address
        if self.site.cxx and cell.type.element.has_variable_size:
            depth = inner_dimensions(cell)
            host = f"offlens::rows(&{cell.operand}{'[0]' * (depth + 1)}, {', '.join(row_lengths(cell, depth))})"
        ends = (
            [self.inspector.ranges[cell]]
            if cell in self.inspector.ranges
            else [e.unconverted.text for e in self.inspector.ends(cell)]
        )
        if self._may_be_unset(array):
            first, end = self.inspector.ends(cell)
            used = (
                end.operands[0] if end.operator == "?:" and end.operands[2] == first else values.binary(">", end, first)
            )
            host = f"{used.text} ? {host} : nullptr"
        mode = (
            f"offlens::overwrites({array.overwritten.text})"
            if array.overwritten
            else f"offlens::{array.stated.direction.value}"
        )
        self.before += wrapped(f"offlens::Buffer {name}(", [host, *ends, mode], ");")
        if array.returned and (written := bounds(array.returned)):
            self.before.append(f"{name}.writes_only({written[0].text}, {written[1].text});")

    def _may_be_unset(self, array: BoundArray) -> bool:
        """A pointer that is set only where the loop uses it. To read it otherwise is undefined."""
        declaration = array.cell.declaration
        is_bare = declaration.kind == "VAR_DECL" and not declaration.is_global and not declaration.initialiser
        if not (self.site.cxx and is_bare and array.cell.is_pointer) or array.extent.is_never_empty:
            return False
        named = (e for e in self.site.statement.walk() if e.kind == "DECL_REF_EXPR" and e.names(declaration))
        users = (next(user for user in each.ancestors() if user.bare is not each) for each in named)
        return all(user.kind == "ARRAY_SUBSCRIPT_EXPR" for user in users)

    def _span(self, place: Cell | Element) -> str:
        if isinstance(place, Cell) and place in self.buffers:
            return self.buffers[place]
        return f"OFFLENS_VARIABLE({place.text}, {int(place in self.scalars)})"

    def keeps_own(self, cell: Cell) -> bool:
        return False

    def pass_value(self, cell: Cell, name: str) -> None:
        is_local = cell.parent is None and (not cell.declaration.is_global or not self.site.cxx)
        self.captures += [] if is_local and name == cell.name else [f"{name} = {cell.text}"]

    def pass_array(self, array: BoundArray, name: str) -> None:
        cell, buffer = array.cell, self.buffers[array.cell]
        is_viewed = cell in self.trace.viewed
        if is_viewed and (not cell.length or array.stated.is_scratch):
            raise self.trace.arrays[cell].refusal(
                f"The kernel asks for the length of `{cell.label}`, and cannot be told."
            )
        if array.stated.is_scratch:
            scratch, copies = (self.names.fresh(f"{stem(cell)}_{each}") for each in ("scratch", "copies"))
            self.before.append(f"offlens::Scratch {scratch}({buffer}, {self.items.text});")
            self.captures.append(f"{copies} = {scratch}.get()")
            self.prologue.append(f"auto {name} = {copies}[{self.item.text}];")
        else:
            self.captures.append(
                f"{name} = {buffer}." + (f"view({cell.length.text})" if is_viewed and cell.length else "get()")
            )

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
        buffer = self.names.fresh(f"{name}_device")
        self.before.append(f"offlens::Buffer {buffer}(&{host}, 0, 1, offlens::inout);")
        return buffer

    def result(self, host: str, type: str, name: str) -> str:
        buffer, pointer = self.variable(host, name), self.names.fresh(f"{name}_result")
        self.captures.append(f"{pointer} = {buffer}.get()")
        self.after += [f"{buffer}.copy_back();"] * (host == name and host not in self.site.function.variables)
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

    @abstractmethod
    def reduce(self, place: str, operator: str, name: str, value: str, size_bytes: int) -> None: ...


class Sycl(Lambdas):
    def reduce(self, place: str, operator: str, name: str, value: str, size_bytes: int) -> None:
        self.reducers.append((f"sycl::reduction({place}, sycl::{_COMBINERS[operator]}<>()),", f", auto &{name}"))
        self.epilogue.append(f"{name}.combine({value});")

    def launch(self) -> list[str]:
        lines = super().launch()
        at = next(at for at, line in enumerate(lines) if line.startswith("offlens::queue().parallel_for("))
        return [*lines[:at], mark_of(self.site.loop), *lines[at:]]

    def call(self, counts: str) -> tuple[list[str], str]:
        rank = len(self.counters)
        opening = [
            f"offlens::queue().parallel_for(sycl::range<{rank}>({counts}),",
            *(each for each, _ in self.reducers),
        ]
        return opening, f"(sycl::id<{rank}> {self.id}{''.join(each for _, each in self.reducers)})"


class Cuda(Lambdas):
    names_types, method_prefix = True, "__device__ "

    def reduce(self, place: str, operator: str, name: str, value: str, size_bytes: int) -> None:
        if size_bytes < 4:
            raise self.site.statement.refusal(
                f"CUDA has no atomic operation on what is as small as `{value}`. Use an `int`."
            )
        self.captures.append(f"{name} = {place}")
        self.epilogue.append(f"offlens::reduce_{OPERATIONS[operator]}(*{name}, {value});")

    def call(self, counts: str) -> tuple[list[str], str]:
        function, cursor = self.site.function, self.site.function.cursor
        if self.trace.library:
            raise self.site.statement.refusal(f"CUDA has no `std::{min(self.trace.library)}` in kernels.")
        is_hidden = function.kind in ("CONSTRUCTOR", "DESTRUCTOR") or cursor.access_specifier.name in (
            "PRIVATE",
            "PROTECTED",
        )
        if (
            is_hidden
            or function.text.lstrip().startswith("auto ")
            or any(e.kind == "LAMBDA_EXPR" for e in self.site.statement.ancestors())
        ):
            raise self.site.statement.refusal(
                "nvcc takes a kernel only in a named, public function with a written return type. Move the loop to one."
            )
        return [
            f"offlens::launch(offlens::range({counts}),"
        ], f" __device__(offlens::Index<{len(self.counters)}> {self.id})"
