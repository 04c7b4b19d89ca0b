"""What one work-item does: the part of a kernel that all back ends share."""

from __future__ import annotations

from abc import abstractmethod
from functools import reduce

from offlens.kernel.c.bound import BoundKernel, BoundVariable, ElementReduction
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import Update
from offlens.kernel.kernel import Role
from offlens.kernel.symbolic import values
from offlens.kernel.symbolic.algebra import Algebra, widened
from offlens.kernel.symbolic.values import ONE, Value
from offlens.polyhedra.polynomial import Polynomial
from offlens.rewrite.lines import braced, declarator
from offlens.rewrite.printing import excerpts
from offlens.rewrite.printing.bindings import Bindings, inside, stem
from offlens.rewrite.printing.inspector import Inspector

OPERATIONS = {"+": "add", "*": "multiply", "&": "and", "|": "or", "^": "xor", "&&": "all", "||": "any"}
OPERATIONS |= {"min": "min", "max": "max", "=": "store"}


class WorkItems(Bindings):
    """After `launch`, `before` holds what the host declares ahead of the checks, and `checks` those."""

    def __init__(self, kernel: BoundKernel, names: Names, is_cxx: bool, inspector: Inspector, keeps: bool) -> None:
        super().__init__(kernel, names, is_cxx)
        self.inspector, self.keeps, self.algebra = inspector, keeps, Algebra()
        self.before: list[str] = []
        self.checks: list[str] = []
        self.epilogue: list[str] = []
        self.after: list[str] = []
        self.counters = [each.counter for each in self.trace.dimensions]
        self._hoisted: dict[Value, Value] = {}

    @abstractmethod
    def launch(self) -> list[str]: ...

    @abstractmethod
    def position(self, dimension: int) -> Value:
        """Of the work-item along a loop of the nest, from 0."""

    @abstractmethod
    def index(self, dimension: int) -> Value: ...

    @abstractmethod
    def atomic(self, update: Update) -> str: ...

    @abstractmethod
    def combine_atomically(self, target: str, operator: str, value: str) -> list[str]: ...

    @abstractmethod
    def reduction(self, cell: Cell, operator: str) -> None: ...

    @abstractmethod
    def reduce_any(self, host: str, condition: str) -> None:
        """Makes an `int` of the port's own nonzero if the condition holds at the end of any work-item."""

    @abstractmethod
    def element_reduction(self, reduction: ElementReduction, name: str) -> None: ...

    @abstractmethod
    def result(self, host: str, type: str, name: str) -> str:
        """An lvalue in the kernel, whose value the host's variable gets afterwards."""

    @abstractmethod
    def stop(self, flag: str, number: int, node: Node) -> str: ...

    leaves_by = "return"

    def portable(self, value: Value, name: str) -> Value:
        """The value itself if a kernel can work it out, or else a constant that the host sets to it."""
        leaves = (each for each in value.walk() if not each.operands or each.operator in ("load", "call"))
        if all(each.operator == "number" or each.text in self.trace.portable for each in leaves):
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
        """Its number among the iterations of the nest."""
        number = self.position(0)
        for at in range(1, len(self.counters)):
            number = values.binary("+", values.binary("*", number, self.count(at)), self.position(at))
        return number

    def in_kernel(self, value: Value, name: str) -> Value:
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
        self._change_text()
        self.bind()
        self._results()
        lines = [*self.prologue, *self._variables(), *self._statements()]
        return [*lines, *self.epilogue]

    def _change_text(self) -> None:
        for node, name in self.trace.mentions:
            is_qualified = any(
                each.bare.kind in ("CXX_THIS_EXPR", "NAMESPACE_REF", "TYPE_REF") for each in node.children
            )
            if node.starts_in_macro and is_qualified:
                raise node.refusal(f"A macro names `{name}` together with its scope. Use the bare name.")
            if not node.starts_in_macro and node.text != name and node.text.endswith(name):
                self.excerpts.change(node, name)
        for update in self.kernel.atomics:
            self._own_copy(update.statement)
            self.excerpts.change(update.statement, self.atomic(update), whole_statement=True)
        for each in self.kernel.element_reductions:
            operator = each.updates[0].operator
            name = self.names.fresh(f"{stem(each.element.array)}_{'sum' if operator == '+' else 'product'}")
            self.prologue.append(f"{each.updates[0].target.type.name} {name} = {int(operator == '*')};")
            self.element_reduction(each, name)
            for update in each.updates:
                self.excerpts.change(update.statement, f"{name} {operator}= {update.operand};", whole_statement=True)
        if self.trace.exits:
            failure = self.names.fresh("failure")
            self.before.append(f"int {failure} = 0;")
            flag = self.result(failure, "int", failure)
            for number, node in enumerate(self.trace.exits, 1):
                self.after.append(f"if ({failure} == {number}) {node.text};")
                self.excerpts.change(node, f"{{ {self.stop(flag, number, node)} }}", whole_statement=True)

    def _own_copy(self, statement: Node) -> None:
        """A function that is changed must be the kernel's own, and so must its callers."""
        if self.site.statement.holds(statement):
            return
        for callee in self.trace.callees.values():
            calls = (each.definition for each in self.copies)
            if not callee.copied and (callee.definition.holds(statement) or any(map(callee.definition.names, calls))):
                callee.copied = True
                self.copies = [each for each in self.trace.callees.values() if each.copied]

    def _results(self) -> None:
        last = []
        for scalar in self.kernel.scalars:
            cell = scalar.cell
            if scalar.stated.by_atomics:
                result = self.result(self._named(cell).text, self.type_of(cell), stem(cell))
                self.epilogue += self.combine_atomically(result, scalar.stated.operator, inside(cell))
            elif scalar.stated.role is Role.REDUCTION:
                self.reduction(cell, scalar.stated.operator)
            elif scalar.stated.role is Role.FLAG:
                self._flag(scalar)
            elif scalar.stated.role is Role.LAST:
                last.append(f"{self.result(self._named(cell).text, self.type_of(cell), stem(cell))} = {inside(cell)};")
        if last:
            self.epilogue += braced(
                f"if ({widened(self.item).text} == {widened(values.binary('-', self.items, ONE)).text})", last
            )
        ends = {
            e.cell: self.trace.at_end[e.cell]
            for e in self.kernel.scalars
            if e.stated.role is Role.INDUCTION and e.stated.is_live
        }
        for cell, end in ends.items():
            self.after.append(
                f"{cell.text} = {(self.portable(end, f'{cell.name}_end') if len(ends) > 1 else end).text};"
            )

    def _flag(self, scalar: BoundVariable) -> None:
        """Each work-item sets a copy. The host sets the variable itself if any of them has."""
        cell, was_set = scalar.cell, self.names.fresh(f"{stem(scalar.cell)}_set")
        value = f"{scalar.constant}{'u' * (cell.type.sort == 'unsigned')}"
        value = f"({self.type_of(cell)}){value}" if cell.type.kind == "ENUM" else value
        self.before.append(f"int {was_set} = 0;")
        self.reduce_any(was_set, f"{inside(cell)} == {value}")
        self.after.append(f"if ({was_set}) {self._named(cell).text} = {value};")

    def _variables(self) -> list[str]:
        lines = []
        body = self.trace.dimensions[0].statement
        for cell, value in self.trace.at_start.items():
            start = self.in_kernel(value, cell.name)
            texts = [
                *(s for d in self.trace.dimensions[:-1] for s in d.before_inner),
                self.trace.dimensions[-1].statement.loop_body,
            ]
            is_used = any(each.names(cell.declaration) for each in (*texts, *(c.definition for c in self.copies)))
            scalar = self.scalars.get(cell)
            if is_used and start.text != cell.name and (not scalar or scalar.stated.role is Role.INDUCTION):
                if any(each.definition.names(cell.declaration) for each in self.copies):
                    raise body.refusal(
                        f"A function that the loop calls uses its counter `{cell.name}`. Pass it instead."
                    )
                lines.append(f"{declarator(self.type_of(cell), cell.name)} = {start.text};")
        for at, dimension in enumerate(self.trace.dimensions):
            if dimension.statement.kind == "CXX_FOR_RANGE_STMT":
                variable, source = dimension.statement.parts[:2]
                declared = variable.unit.text(variable.file, variable.start, source.start).rstrip().removesuffix(":")
                array = self.excerpts.text(source.unit, source.file, source.start, source.end)
                lines.append(f"{declared.rstrip()} = {array}[{self.index(at).text}];")
        return lines

    def _statements(self) -> list[str]:
        continues = self.trace.continues
        is_wrapped = bool(continues) and bool(self.epilogue or any(each.starts_in_macro for each in continues))
        for node in continues if not is_wrapped else ():
            self.excerpts.change(node, self.leaves_by)
        lines: list[str] = []
        for dimension, following in zip(self.trace.dimensions, [*self.trace.dimensions[1:], None], strict=True):
            loop, body = dimension.statement, dimension.statement.loop_body
            lines += excerpts.comments(loop, loop.start, body.start)
            if following is None:
                own = self.excerpts.inside(body)
                is_plain = not is_wrapped and not self._shadows(body)
                lines += own if is_plain else braced("do", own, " while (0);") if is_wrapped else braced("", own)
            elif body.kind == "COMPOUND_STMT":
                ahead = self.excerpts.lines(body, body.start + 1, following.statement.start)
                lines += [line for line in ahead if line.strip() and not line.lstrip().startswith("#pragma")]
                lines += excerpts.comments(body, following.statement.remark_end, body.end)
        return lines

    def _shadows(self, body: Node) -> bool:
        """Whether the body declares a name that the kernel has too."""
        declared = {each.name for part in body.parts if part.kind == "DECL_STMT" for each in part.parts}
        return not declared.isdisjoint(cell.name for cell in (*self.touched, *self.trace.at_start))
