"""Gives each name that the loop uses the same meaning inside the kernel, without any address of the host."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from offlens.kernel.c.bound import BoundArray, BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.types import Type
from offlens.kernel.kernel import Role
from offlens.rewrite.lines import braced, declarator, wrapped
from offlens.rewrite.printing.excerpts import Excerpts

_STARTS = {"+": "0", "^": "0", "*": "1"}


def stem(cell: Cell) -> str:
    return re.sub(r"\W+", "_", cell.label).strip("_")


def inside(cell: Cell) -> str:
    """How a kernel names it."""
    return cell.label.removesuffix(".*")


class Bindings(ABC):
    """A back end says how a value or an array gets into the kernel. The rest is declared at its top, in `prologue`."""

    names_types = False  # nvcc cannot take the type of a capture inside a local struct
    method_prefix = ""

    def __init__(self, kernel: BoundKernel, names: Names, is_cxx: bool) -> None:
        self.kernel, self.trace, self.site, self.names, self.is_cxx = kernel, kernel.trace, kernel.site, names, is_cxx
        self.excerpts = Excerpts(for_kernel=True)
        self.prologue: list[str] = []
        self.arrays = {each.cell: each for each in kernel.arrays}
        self.scalars = {each.cell: each for each in kernel.scalars}
        self.copies = [each for each in self.trace.callees.values() if each.copied]
        cells = [*self.trace.arrays, *(use.cell for use in self.trace.uses if not use.in_head), *self.trace.methods]
        self.touched = list(dict.fromkeys(each for cell in cells for each in cell.lineage))

    @abstractmethod
    def pass_value(self, cell: Cell, name: str) -> None: ...

    @abstractmethod
    def pass_array(self, array: BoundArray, name: str) -> None: ...

    @abstractmethod
    def keeps_own(self, cell: Cell) -> bool:
        """Whether the back end reduces into the variable itself."""

    def type_of(self, cell: Cell) -> str:
        if self.site.is_template and cell.text and not self.site.statement.holds(cell.declaration):
            return cell.type.name if cell in self.trace.at_start else f"offlens::Plain<decltype({cell.text})>"
        if self.is_cxx != self.site.cxx and cell.type.is_number and cell.type.kind != "ENUM":
            return cell.type.name
        spelled = str(cell.type.written.spelling)
        return spelled.rstrip(" &").removeprefix("const ") if not cell.is_pointer else spelled

    def bind(self) -> None:
        named = [cell for cell in self.touched if cell.named == cell and cell.key not in (("this",), ("this", "*"))]
        self._check_names(named)
        for cell in named:
            self._bind(cell)
        for scalar in self.kernel.scalars:
            if scalar.cell.named != scalar.cell and scalar.stated.operator in _STARTS:
                self.prologue.append(f"{inside(scalar.cell)} = {_STARTS[scalar.stated.operator]};")
        for callee in self.copies:
            if callee.owner is None or callee.owner.key == ("this", "*"):
                self.prologue += self._lambda(callee, self.lambda_opening(callee))

    def lambda_opening(self, callee: Callee) -> list[str]:
        """Statements that a back end needs at the top of a copied function."""
        return []

    def _check_names(self, named: list[Cell]) -> None:
        lambdas = (each for each in self.copies if each.owner is None or each.owner.key == ("this", "*"))
        declarations = [
            *(cell.declaration for cell in named),
            *(each.definition for each in lambdas if not each.closure),
        ]
        for at, each in enumerate(declarations):
            if any(other.name == each.name for other in declarations[:at]):
                raise each.refusal(f"The kernel would need two things that are named `{each.name}`. Rename one.")
        for cell in (cell for cell in named if cell.declaration.unit is not self.site.unit):
            if all(
                each.cursor.get_usr() != cell.key[0] for each in self.site.unit.declarations if each.name == cell.name
            ):
                raise cell.declaration.refusal(f"`{cell.name}` is not visible at the loop. Pass it as an argument.")

    def _bind(self, cell: Cell) -> None:
        scalar = self.scalars.get(cell)
        if any(each.closure is cell.declaration for each in self.copies) or self.keeps_own(cell):
            return
        if cell in self.kernel.local_arrays:
            self.prologue.append(f"{declarator(self.type_of(cell), cell.name)};")
        elif scalar and scalar.stated.role is Role.INDUCTION:
            return
        elif scalar:
            start = self._flat(cell, "start") if scalar.stated.needs_start else _STARTS.get(scalar.stated.operator)
            self.prologue.append(f"{declarator(self.type_of(cell), cell.name)}{f' = {start}' if start else ''};")
        elif cell in self.arrays:
            self.pass_array(self.arrays[cell], cell.name)
        elif not self._is_whole(cell):
            self._mirror(cell, cell.name)
        elif any(cell.overlaps(each) for each in (*self.scalars, *self.trace.mutable)):
            start = self._flat(cell, "start")
            self.prologue.append(f"{declarator('auto' if self.is_cxx else self.type_of(cell), cell.name)} = {start};")
        else:
            self.pass_value(self._named(cell), cell.name)

    def _named(self, cell: Cell) -> Cell:
        if not cell.text:
            node = next((use.node for use in self.trace.uses if use.cell.overlaps(cell)), self.site.statement)
            raise node.refusal(f"`{cell.label}` is private, and no public member function returns it. Add one.")
        return cell

    def _is_whole(self, cell: Cell) -> bool:
        """Whether it is passed by value."""
        is_value = cell.type.is_small_value and cell.name != "*"
        return is_value and not any(cell.overlaps(each) for each in self.arrays)

    def _flat(self, cell: Cell, suffix: str = "") -> str:
        """Passes a value or an array under a name of its own."""
        name = self.names.fresh(f"{stem(cell)}_{suffix}".rstrip("_"))
        if cell in self.arrays:
            self.pass_array(self.arrays[cell], name)
        else:
            self.pass_value(self._named(cell), name)
        return name

    def _mirror(self, cell: Cell, name: str) -> None:
        """An object with the members that the loop uses, made anew in each work-item."""
        children = [each for each in self.touched if each.parent == cell]
        if cell.is_pointer:
            target = self.names.fresh(f"{stem(cell)}_object")
            if children:
                self._mirror(children[0], target)
            type = "auto *" if self.is_cxx else self.type_of(cell)
            self.prologue += [f"{declarator(type, name)} = &{target};"] if children else []
            return
        given = {}
        for child in children:
            if child in self.arrays or self._is_whole(child):
                given[child.name] = self._flat(child)
            else:
                given[child.name] = self.names.fresh(stem(child))
                self._mirror(child, given[child.name])
        if not self.is_cxx:
            if fixed := next((each for each in children if each.type.sort == "array"), None):
                raise fixed.declaration.refusal(f"`{fixed.label}` is an array inside a struct. Pass it as a pointer.")
            members = [f".{member} = {value}" for member, value in given.items()]
            self.prologue += wrapped(f"{cell.type.name} {name} = {{", members, "};")
            return
        changed = {child.name for child in children if any(map(child.overlaps, (*self.scalars, *self.trace.mutable)))}
        types = {m: f"offlens::Plain<decltype({v})>" if m in changed else f"decltype({v})" for m, v in given.items()}
        if self.names_types:
            aliases = {member: self.names.fresh(f"{value}_type") for member, value in given.items()}
            self.prologue += [f"using {aliases[member]} = {type};" for member, type in types.items()]
            types = aliases
        fields = [f"{type} {member};" for member, type in types.items()]
        methods = [line for callee in self.trace.methods.get(cell, {}).values() for line in self._method(callee)]
        self.prologue += braced("struct", [*fields, *methods])[:-1] + wrapped(
            f"}} {name}{{", list(given.values()), "};"
        )

    def _parameters(self, callee: Callee) -> list[str]:
        texts = []
        for number, (own, declared) in enumerate(
            zip(callee.definition.parameters, callee.declaration.parameters, strict=False)
        ):
            if number in callee.loose or (own.type.sort == "array" and not self.site.cxx):
                texts.append(
                    f"{'const ' * own.type.is_const}auto &{own.name}" if own.type.is_reference else f"auto {own.name}"
                )
            elif callee.definition.cursor.specialized_template is not None:
                texts.append(declarator(own.type.written.get_canonical().spelling, own.name))
            else:
                texts.append(" ".join(own.text.split()))
            if not self.site.cxx and callee.definition.body and not callee.definition.body.names(own):
                texts[-1] = f"[[maybe_unused]] {texts[-1]}"  # it may have given an array's length
            default = declared.initialiser if declared is not own else None
            texts[-1] += f" = {default.text}" if default else ""
        return texts

    def _result(self, definition: Node) -> str:
        result = definition.cursor.result_type
        head = definition.text.partition("(")[0].replace(" ", "")
        is_plain = definition.cursor.specialized_template is None and result.spelling.replace(" ", "") in head
        is_plain &= not definition.scopes or Type(result).is_number
        return str(result.spelling if is_plain else result.get_canonical().spelling)

    def _body(self, head: list[str], definition: Node, tail: str, opening: Sequence[str] = ()) -> list[str]:
        assert definition.body
        lines = [*opening, *self.excerpts.inside(definition.body)]
        if len(lines) == 1 and "//" not in lines[0]:
            return [*head[:-1], f"{head[-1]} {{ {lines[0]} }}{tail}"]
        return head[:-1] + braced(head[-1], lines, tail)

    def _method(self, callee: Callee) -> list[str]:
        definition = callee.definition
        if callee.needs_outside or callee.loose:
            raise definition.refusal(f"`{definition.name}` uses data from outside its object, which cannot be ported.")
        head = f"{self.method_prefix}{declarator(self._result(definition), definition.name)}("
        tail = ") const" if definition.cursor.is_const_method() else ")"
        return self._body(wrapped(head, self._parameters(callee), tail), definition, "")

    def _lambda(self, callee: Callee, opening: list[str]) -> list[str]:
        definition = callee.definition
        name = callee.closure.name if callee.closure else definition.name
        if not self.is_cxx:
            raise definition.refusal(f"`{name}` uses a global that the kernel has a copy of. Pass it as an argument.")
        if not name.isidentifier() or (
            definition.kind == "CXX_METHOD"
            and not callee.owner
            and not callee.closure
            and not definition.cursor.is_static_method()
        ):
            raise definition.refusal(
                f"`{name}` uses a global or a container, which only a named function may in a kernel."
            )
        if callee.closure and not all(field.is_reference or field.is_const for _, field in callee.closure.type.fields):
            raise definition.refusal(f"`{name}` holds copies of variables. Capture them by reference.")
        head = wrapped(f"auto {name} = [&](", self._parameters(callee), f") -> {self._result(definition)}")
        return self._body(head, definition, ";", opening)
