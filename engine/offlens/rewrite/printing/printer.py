"""The base of all printers. It prints what one work-item does, and leaves the launch to a subclass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

from offlens.kernel.c.bound import BoundArray, BoundKernel, BoundVariable, ElementReduction
from offlens.kernel.c.memberwise import Memberwise
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.updates import Update
from offlens.kernel.kernel import Role
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra, widened
from offlens.kernel.symbolic.values import ONE, Value
from offlens.polyhedra.polynomial import Polynomial
from offlens.rewrite.lines import braced, declarator
from offlens.rewrite.printing import excerpts
from offlens.rewrite.printing.bindings import Bindings, inside, stem
from offlens.rewrite.printing.copies import CallOf, Copies
from offlens.rewrite.printing.inspector import Inspector
from offlens.rewrite.printing.iterations import Iteration
from offlens.rewrite.support import ON_HOST

_SCOPES = ("CXX_THIS_EXPR", "NAMESPACE_REF", "TYPE_REF")


def combined(target: str, operator: str, value: str) -> str:
    """Returns the statement that joins a value to a reduction."""
    if operator in ("min", "max"):
        return f"if ({value} {'<' if operator == 'min' else '>'} {target}) {{ {target} = {value}; }}"
    return f"{target} = {target} {operator} {value};" if operator in ("&&", "||") else f"{target} {operator}= {value};"


@dataclass(frozen=True)
class Reuse:
    """What a kernel uses of the user's code where that stands. Of all else it has a copy."""

    change_calls: excerpts.ChangeCalls | None = None  # if it calls its callees
    has_own_types: bool = False  # the kernel's variables and objects have the types of the loop's
    iteration: Iteration | None = None  # a function that has the loop's body
    copied: Sequence[Callee] = ()  # the lambdas and accessors that it has copies of all the same
    call_of: CallOf | None = None


@dataclass(frozen=True)
class Task:
    """What a printer is given."""

    kernel: BoundKernel
    names: Names
    is_cxx: bool  # the kernel's language, which need not be the loop's
    inspector: Inspector
    groups: Mapping[Cell, str]  # of the arrays that stay on the device
    condition: str = ""  # the variable that says whether the device may run it, if the host runs it otherwise
    reuse: Reuse = Reuse()


class Printer(ABC):
    """Prints one kernel. `launch` returns its lines, and fills `before`, `checks` and `after`."""

    leaves_by = "return"  # the statement that ends a work-item
    names_types, method_prefix = False, ""  # these and the methods after `launch` are described in `Passing`

    def __init__(self, task: Task) -> None:
        self.kernel, self.trace, self.site = task.kernel, task.kernel.trace, task.kernel.site
        self.names, self.is_cxx, self.inspector, self.groups = task.names, task.is_cxx, task.inspector, task.groups
        self.algebra, self.excerpts = Algebra(), excerpts.Excerpts(for_kernel=True)
        self.reuse = task.reuse
        copied = self.reuse.copied if self.reuse.change_calls else None
        self.copies = Copies(self.kernel, self.excerpts, self.is_cxx, copied, self.reuse.call_of)
        self.bindings = Bindings(self.kernel, self.names, self.is_cxx, self.copies, self, self.reuse.has_own_types)
        self.counters = [dimension.counter for dimension in self.trace.dimensions]
        self.before: list[str] = []  # on the host, ahead of the checks
        self.checks: list[str] = []  # conditions for the launch
        self.waits = False  # the launch returns only once the kernel has ended
        self.after_checks: list[str] = []
        self.trailers: dict[Node, str] = {}  # what follows a statement of the user's
        self.prologue: list[str] = []  # in the kernel, ahead of the user's text
        self.epilogue: list[str] = []  # and behind it
        self.after: list[str] = []  # on the host, after the launch
        self._result_addresses: list[str] = []  # for a function that has the body
        self._hoisted: dict[Value, Value] = {}

    @abstractmethod
    def launch(self) -> list[str]: ...

    @abstractmethod
    def pass_value(self, cell: Cell, name: str) -> list[str]: ...

    @abstractmethod
    def pass_array(self, array: BoundArray, name: str) -> list[str]: ...

    def with_marks(self, launch: list[str], ahead_of_serial: Sequence[str], closing: Sequence[str]) -> list[str]:
        """Returns the launch with the statements of a `Setting`. Buffers hand arrays to the host by themselves."""
        return [*launch, *closing]

    def keeps_own(self, cell: Cell) -> bool:
        return False

    def reach(self, array: BoundArray) -> list[str]:
        if array.is_shared:
            return []
        ends = zip(self.inspector.ends(array.cell), ("first", "end"), strict=True)
        return [self.portable(value, f"{stem(array.cell)}_{name}").text for value, name in ends]

    def lambda_opening(self, callee: Callee) -> tuple[list[str], list[str]]:
        return [], []

    def pass_object(self, cell: Cell, name: str) -> None:
        raise NotImplementedError("Only kernels in shared memory get whole objects.")

    def position(self, dimension: int) -> Value:
        """Returns the work-item's position along a loop of the nest, from 0."""
        counter = self.counters[dimension]
        return counter.trips(widened(counter.index), self.portable(counter.first, f"{counter.index.text}_first"))

    def index(self, dimension: int) -> Value:
        """Returns the value of that loop's counter in the work-item."""
        return self.counters[dimension].index

    def end(self, dimension: int) -> Value:
        """Returns the value of that counter after the last iteration."""
        counter = self.counters[dimension]
        direction = "+" if counter.step > 0 else "-"
        return self.algebra.tidy(values.binary(direction, counter.first, self.kernel.counts[dimension]))

    @abstractmethod
    def atomic(self, update: Update) -> str:
        """Returns the statement that takes the place of an update of a shared element."""

    @abstractmethod
    def combine_atomically(self, target: str, operator: str, value: str) -> list[str]: ...

    @abstractmethod
    def reduction(self, cell: Cell, operator: str) -> None:
        """Has the work-items' copies of the variable combined into the host's."""

    @abstractmethod
    def reduce_any(self, host: str, condition: str) -> None:
        """Makes an `int` of the port's own nonzero if the condition holds at the end of any work-item."""

    @abstractmethod
    def element_reduction(self, reduction: ElementReduction, name: str) -> str:
        """Has the work-items' variables of this name combined into the element. Returns what the body updates."""

    @abstractmethod
    def result(self, host: str, type: str, name: str) -> str:
        """Returns an lvalue in the kernel, whose value the host's variable gets afterwards."""

    @abstractmethod
    def stop(self, flag: str, number: int, node: Node) -> str:
        """Returns statements that set the flag to the number and end the work-item, in place of a call of `exit`."""

    @abstractmethod
    def raise_flag(self, flags: str, bit: int) -> str:
        """Returns a statement that sets a bit, in place of an error message."""

    def portable(self, value: Value, name: str) -> Value:
        """Returns the value itself if a kernel can work it out, or else a constant that the host sets to it."""
        leaves = (part for part in value.walk() if not part.operands or part.operator in ("load", "call"))
        if all(leaf.operator == "number" or leaf.text in self.trace.portable for leaf in leaves):
            return value
        if value not in self._hoisted:
            self._hoisted[value] = values.name(self.names.fresh(name))
            self.before.append(f"const long {self._hoisted[value].text} = {value.text};")
        return self._hoisted[value]

    def count(self, dimension: int) -> Value:
        return self.portable(self.kernel.counts[dimension], f"{self.counters[dimension].index.text}_count")

    @property
    def items(self) -> Value:
        counts = (self.count(at) for at in range(len(self.counters)))
        return self.algebra.tidy(reduce(lambda one, other: values.binary("*", one, other), counts))

    @property
    def item(self) -> Value:
        """The work-item's number among the iterations of the nest."""
        number = self.position(0)
        for at in range(1, len(self.counters)):
            number = values.binary("+", values.binary("*", number, self.count(at)), self.position(at))
        return number

    def in_kernel(self, value: Value, name: str) -> Value:
        """Returns an induction's value in terms of the kernel's indices. The host works out the rest."""
        polynomial, found = self.algebra.polynomial(value), Polynomial()
        for at, counter in enumerate(self.counters):
            index = Polynomial.symbol(counter.index.text)
            step = polynomial.factor_of(counter.index.text)
            polynomial -= step * index
            if step.terms:
                step_value = self.portable(self.algebra.value(step), f"{name}_step")
                found += self.algebra.polynomial(step_value) * self.algebra.polynomial(self.index(at))
        start = self.portable(self.algebra.value(polynomial), f"{name}_first")
        return self.algebra.value(found + self.algebra.polynomial(start))

    def body(self) -> list[str]:
        self.change_text()
        declarations = self.bindings.declare(self.reuse.iteration.own if self.reuse.iteration else ())
        self.prologue += declarations  # to which declaring may have added
        self._results()
        lines = [*self.prologue, *self._variables(), *self._statements()]
        return [*lines, *self.epilogue]

    def change_text(self) -> None:
        """Makes the changes that the user's text needs in the kernel."""
        for node, name in self.trace.mentions:
            is_called = bool(self.reuse.change_calls and node.target and node.target.kind in FUNCTIONS)
            if is_called and not (self.bindings.own_object and node.kind == "MEMBER_REF_EXPR"):
                if self.bindings.this_stand_in and node.kind == "MEMBER_REF_EXPR":
                    self.excerpts.change(node, f"{self.bindings.this_stand_in}.{name}")
                continue
            is_qualified = any(child.bare.kind in _SCOPES for child in node.children)
            if node.starts_in_macro and is_qualified:
                raise node.refusal(f"A macro names `{name}` together with its scope. Use the bare name.")
            if self.bindings.own_object and node.kind == "MEMBER_REF_EXPR":
                self.excerpts.change(node, f"{self.bindings.own_object}->{name}")
            elif not node.starts_in_macro and node.text != name and node.text.endswith(name):
                self.excerpts.change(node, name)
        if self.reuse.change_calls:
            for code in (self.site.statement, *(callee.definition for callee in self.reuse.copied)):
                self.reuse.change_calls(self.excerpts, code, True)
        for statement in self.trace.host_only:
            self.excerpts.change(statement, f"{ON_HOST}({statement.text})")
        for statement, trailer in self.trailers.items():
            text = statement.unit.text(statement.file, statement.start, statement.statement_end)
            self.excerpts.change(statement, f"{text.removesuffix(';')}, {trailer}", whole_statement=True)
        for update in self.kernel.atomics:
            if not self.reuse.change_calls:
                self.copies.add_around(update.statement)
            text = self._by_members(update.memberwise) if update.memberwise else self.atomic(update)
            self.excerpts.change(update.statement, text, whole_statement=True)
        for reduction in self.kernel.element_reductions:
            operator, type = reduction.updates[0].operator, reduction.updates[0].target.type
            name = self.names.fresh(f"{stem(reduction.element.array)}_{'sum' if operator == '+' else 'product'}")
            self.prologue.append(f"{type.name} {name} = {int(operator == '*')};")
            target = self.element_reduction(reduction, name)
            self._result_addresses.append(f"&{name}")
            for update in reduction.updates:
                self.excerpts.change(update.statement, f"{target} {operator}= {update.operand};", whole_statement=True)
        if self.trace.messages:
            messages = self.names.fresh("messages")
            self.before.append(f"int {messages} = 0;")
            flags = self.result(messages, "int", messages)
            self._result_addresses.append(f"&{flags}".removeprefix("&*"))
            for number, node in enumerate(self.trace.messages):
                self.after.append(
                    f"if ({messages} & {1 << number}) {' '.join(map(str.strip, node.text.splitlines()))};"
                )
                self.excerpts.change(node, self.raise_flag(flags, 1 << number), whole_statement=True)
        if self.trace.exits:
            failure = self.names.fresh("failure")
            self.before.append(f"int {failure} = 0;")
            flag = self.result(failure, "int", failure)
            self._result_addresses.append(f"&{flag}".removeprefix("&*"))
            for number, node in enumerate(self.trace.exits, 1):
                self.after.append(f"if ({failure} == {number}) {node.text};")
                self.excerpts.change(node, f"{{ {self.stop(flag, number, node)} }}", whole_statement=True)

    def _by_members(self, update: Memberwise) -> str:
        """Returns a block that adds to each member of a struct atomically."""
        part, target = self.names.fresh("part"), update.target.text
        target = f"({target})" if target.startswith("*") else target
        lines = [f"const {update.operand.type.name} {part} = {update.operand.text};"]
        for member in update.members:
            lines += self.combine_atomically(f"{target}.{member}", "+", f"{update.sign}{part}.{member}")
        return f"\n{update.statement.indent}".join(braced("", lines))

    def _results(self) -> None:
        last, inductions = [], []
        for scalar in self.kernel.scalars:
            cell, stated = scalar.cell, scalar.stated
            if scalar.noted_with or any(other.noted_with == cell for other in self.kernel.scalars):
                continue
            if stated.by_atomics:
                self.epilogue += self.combine_atomically(self.result_for(cell), stated.operator, inside(cell))
            elif stated.role is Role.REDUCTION:
                self.reduction(cell, stated.operator)
            elif stated.role is Role.FLAG:
                self._flag(scalar)
            elif stated.role is Role.LAST:
                last.append(f"{self.result_for(cell)} = {inside(cell)};")
            if stated.role is Role.INDUCTION and stated.is_live:
                inductions.append(cell)
        if last:
            item, last_item = widened(self.item), widened(values.binary("-", self.items, ONE))
            self.epilogue += braced(f"if ({item.text} == {last_item.text})", last)
        for cell in inductions:
            end = self.trace.at_end[cell]
            if len(inductions) > 1:  # one's end may be written in terms of another's start
                end = self.portable(end, f"{cell.name}_end")
            self.after.append(f"{cell.text} = {end.text};")

    def result_for(self, cell: Cell) -> str:
        return self.result(self.bindings.on_host(cell), self.bindings.type_of(cell), stem(cell))

    def _flag(self, scalar: BoundVariable) -> None:
        """Each work-item sets a copy. The host sets the variable itself if any of them has."""
        cell, was_set = scalar.cell, self.names.fresh(f"{stem(scalar.cell)}_set")
        value = f"{scalar.constant}u" if cell.type.sort == "unsigned" else f"{scalar.constant}"
        value = f"({self.bindings.type_of(cell)}){value}" if cell.type.kind == "ENUM" else value
        self.before.append(f"int {was_set} = 0;")
        self.reduce_any(was_set, f"{inside(cell)} == {value}")
        self.after.append(f"if ({was_set}) {self.bindings.on_host(cell)} = {value};")

    def _variables(self) -> list[str]:
        """Returns the declarations of the counters, the inductions and the variables of range-based loops."""
        *outer, innermost = self.trace.dimensions
        code = [statement for dimension in outer for statement in dimension.before_inner]
        code.append(innermost.statement.loop_body)
        lines = []
        for cell, value in self.trace.at_start.items():
            start, scalar = self.in_kernel(value, cell.name), self.bindings.scalars.get(cell)
            if start.text == cell.name or (scalar and scalar.stated.role is not Role.INDUCTION):
                continue
            if any(callee.definition.names(cell.declaration) for callee in self.copies.callees):
                raise self.trace.dimensions[0].statement.refusal(
                    f"A function that the loop calls uses its counter `{cell.name}`. Pass it instead."
                )
            if any(statement.names(cell.declaration) for statement in code):
                lines.append(f"{declarator(self.bindings.type_of(cell), cell.name)} = {start.text};")
        for at, dimension in enumerate(self.trace.dimensions):
            if dimension.statement.kind == "CXX_FOR_RANGE_STMT":
                variable, source = dimension.statement.parts[:2]
                declared = variable.unit.text(variable.file, variable.start, source.start).rstrip().removesuffix(":")
                array = self.excerpts.text(source.unit, source.file, source.start, source.end)
                lines.append(f"{declared.rstrip()} = {array}[{self.index(at).text}];")
        return lines

    def _statements(self) -> list[str]:
        """Returns the user's text of one iteration."""
        continues, iteration = self.trace.continues, self.reuse.iteration
        is_wrapped = bool(continues) and bool(self.epilogue or any(node.starts_in_macro for node in continues))
        for node in continues if not is_wrapped else ():
            self.excerpts.change(node, self.leaves_by)
        lines: list[str] = []
        for dimension, following in zip(self.trace.dimensions, [*self.trace.dimensions[1:], None], strict=True):
            loop, body = dimension.statement, dimension.statement.loop_body
            lines += [] if iteration else excerpts.comments(loop, loop.start, body.start)
            if following is None and iteration:
                lines += [*iteration.call(self._result_addresses), *self.trailers.values()]
            elif following is None:
                own = self.excerpts.inside(body)
                if is_wrapped:
                    lines += braced("do", own, " while (0);")
                else:
                    lines += braced("", own) if self._shadows(body) else own
            elif body.kind == "COMPOUND_STMT":
                ahead = self.excerpts.lines(body, body.start + 1, following.statement.start)
                lines += [line for line in ahead if line.strip() and not line.lstrip().startswith("#pragma")]
                lines += excerpts.comments(body, following.statement.remark_end, body.end)
        return lines

    def _shadows(self, body: Node) -> bool:
        """Whether the body declares a name that the kernel has too."""
        declarations = (part for part in body.parts if part.kind == "DECL_STMT")
        declared = {variable.name for declaration in declarations for variable in declaration.parts}
        return not declared.isdisjoint(cell.name for cell in (*self.bindings.touched, *self.trace.at_start))
