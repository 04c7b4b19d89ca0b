"""Gives each name that the loop uses the same meaning inside the kernel, without any address of the host."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Protocol

from offlens.kernel.c.bound import BoundArray, BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.trace import Callee
from offlens.kernel.kernel import Role
from offlens.rewrite.lines import braced, declarator, wrapped
from offlens.rewrite.printing import stand_ins
from offlens.rewrite.printing.copies import Copies
from offlens.rewrite.printing.spelling import written_type

_STARTS = {"+": "0", "^": "0", "*": "1"}


def stem(cell: Cell) -> str:
    """Returns an identifier to make up names from: `grid_cells` for `grid->cells`."""
    return re.sub(r"\W+", "_", cell.label).strip("_")


def inside(cell: Cell) -> str:
    """Returns how a kernel names the cell."""
    return cell.label.removesuffix(".*")


class Passing(Protocol):
    """How a printer gets things into its kernel."""

    names_types: bool  # the type of a capture cannot be taken inside a local struct
    method_prefix: str  # of the member functions of a local struct

    def pass_value(self, cell: Cell, name: str) -> list[str]:
        """Gives the kernel the value under this name, and returns any lines that this needs at the kernel's top."""

    def pass_array(self, array: BoundArray, name: str) -> list[str]:
        """Does the same for an array."""

    def pass_object(self, cell: Cell, name: str) -> None:
        """Gives the kernel something like a pointer to the whole object, under this name."""

    def reach(self, array: BoundArray) -> list[str]:
        """Returns the ends of what the kernel may read of an array, or nothing if that is all of it."""

    def keeps_own(self, cell: Cell) -> bool:
        """Whether the back end reduces into the variable itself."""

    def lambda_opening(self, callee: Callee) -> tuple[list[str], list[str]]:
        """Returns the lines that a copied function needs ahead of it, and at the top of its body."""


class Bindings:
    def __init__(
        self, kernel: BoundKernel, names: Names, is_cxx: bool, copies: Copies, passing: Passing, has_own_types: bool
    ) -> None:
        """With `has_own_types`, objects keep their types in the kernel, and so do a C loop's variables."""
        self._has_own_types = has_own_types
        self._kernel, self._trace, self._site = kernel, kernel.trace, kernel.site
        self._names, self._is_cxx, self._copies, self._passing = names, is_cxx, copies, passing
        self._lines: list[str] = []
        self.arrays = {array.cell: array for array in kernel.arrays}
        self.scalars = {scalar.cell: scalar for scalar in kernel.scalars}
        used = [*self._trace.arrays, *(use.cell for use in self._trace.uses if not use.in_head), *self._trace.methods]
        used += (cell for cell in self._trace.passed if cell in kernel.whole)
        holders = dict.fromkeys(holder for cell in used for holder in cell.lineage)
        self.touched = [cell for cell in holders if kernel.whole.isdisjoint(cell.lineage[:-1])]
        self._this = next((cell for cell in self.touched if cell.key == ("this", "*") and cell in kernel.whole), None)
        self.own_object = names.fresh("self") if self._this else ""  # what the kernel has in the place of `this`
        has_methods = any(
            callee.owner and callee.owner.key == stand_ins.THIS for callee in self._trace.callees.values()
        )
        self.this_stand_in = names.fresh("self") if has_own_types and has_methods else ""  # to call those functions on

    def type_of(self, cell: Cell) -> str:
        """Returns how the kernel spells the cell's type."""
        if self._site.is_template and cell.text and not self._site.statement.holds(cell.declaration):
            return cell.type.name if cell in self._trace.at_start else f"offlens::Plain<decltype({cell.text})>"
        if (
            self._has_own_types
            and not self._site.cxx
            and not cell.parent
            and (written := written_type(cell.declaration))
        ):
            return written if cell.is_pointer else written.removeprefix("const ")
        if self._is_cxx != self._site.cxx and cell.type.is_number and cell.type.kind != "ENUM":
            return cell.type.name
        spelled = str(cell.type.written.spelling)
        return spelled if cell.is_pointer else spelled.rstrip(" &").removeprefix("const ")

    def on_host(self, cell: Cell) -> str:
        """Returns how the host names the cell, or refuses if it cannot."""
        if not cell.text:
            node = next((use.node for use in self._trace.uses if use.cell.overlaps(cell)), self._site.statement)
            raise node.refusal(f"`{cell.label}` is private, and no public member function returns it. Add one.")
        return cell.text

    def declare(self, but: Collection[Cell]) -> list[str]:
        """Passes what the loop names, and returns the declarations for the kernel's top. Call it once."""
        named = [cell for cell in self.touched if cell.named == cell and cell.key not in (("this",), ("this", "*"))]
        named = [cell for cell in named if cell not in but]
        self._check_names(named)
        if self._this:
            self._passing.pass_object(self._this, self.own_object)
        for cell in named:
            self._bind(cell)
        for scalar in self._kernel.scalars:
            if scalar.cell.named not in (scalar.cell, *but) and scalar.stated.operator in _STARTS:
                self._lines.append(f"{inside(scalar.cell)} = {_STARTS[scalar.stated.operator]};")
        if self.this_stand_in:
            this = next(cell for cell in self.touched if cell.key == stand_ins.THIS)
            members = (cell for cell in named if cell.parent == this and stand_ins.is_in_stand_in(cell, self._kernel))
            is_const = self._site.function.cursor.is_const_method()
            self._stand_in(this, self.this_stand_in, {member: member.name for member in members}, is_const)
        for callee in self._copies.lambdas:
            ahead, opening = self._passing.lambda_opening(callee)
            self._lines += [*ahead, *self._copies.as_lambda(callee, opening)]
        return self._lines

    def _check_names(self, named: list[Cell]) -> None:
        functions = [callee.definition for callee in self._copies.lambdas if not callee.closure]
        seen = set()
        for declaration in (*(cell.declaration for cell in named), *functions):
            name = declaration.name
            if name in seen:
                raise declaration.refusal(f"The kernel would need two things that are named `{name}`. Rename one.")
            seen.add(name)
        unit = self._site.unit
        for cell in named:
            namesakes = (node.cursor.get_usr() for node in unit.declarations if node.name == cell.name)
            if cell.declaration.unit is not unit and cell.declaration.cursor.get_usr() not in namesakes:
                raise cell.declaration.refusal(f"`{cell.name}` is not visible at the loop. Pass it as an argument.")

    def _bind(self, cell: Cell) -> None:
        scalar = self.scalars.get(cell)
        if any(callee.closure is cell.declaration for callee in self._copies.callees) or self._passing.keeps_own(cell):
            return
        if cell in self._kernel.local_arrays:
            self._define(self.type_of(cell), cell.name)
        elif scalar and scalar.stated.role is Role.INDUCTION:
            return
        elif scalar:
            start = self._flat(cell, "start") if scalar.stated.needs_start else _STARTS.get(scalar.stated.operator, "")
            self._define(self.type_of(cell), cell.name, start)
        elif cell in self.arrays and cell not in self._kernel.whole:
            self._pass(cell, cell.name)
        elif not self._is_value(cell):
            self._mirror(cell, cell.name)
        elif self._may_change(cell):
            self._define("auto" if self._is_cxx else self.type_of(cell), cell.name, self._flat(cell, "start"))
        else:
            self._pass(cell, cell.name)

    def _define(self, type: str, name: str, start: str = "") -> None:
        self._lines.append(f"{declarator(type, name)} = {start};" if start else f"{declarator(type, name)};")

    def _is_value(self, cell: Cell) -> bool:
        """Whether it is passed by value."""
        return cell.type.is_small_value and cell.name != "*" and not any(map(cell.overlaps, self.arrays))

    def _may_change(self, cell: Cell) -> bool:
        return any(map(cell.overlaps, (*self.scalars, *self._trace.mutable)))

    def _pass(self, cell: Cell, name: str) -> None:
        if cell in self.arrays:
            self._lines += self._passing.pass_array(self.arrays[cell], name)
        else:
            self.on_host(cell)
            self._lines += self._passing.pass_value(cell, name)

    def _flat(self, cell: Cell, suffix: str = "") -> str:
        """Passes a value or an array under a new name, and returns that."""
        name = self._names.fresh(f"{stem(cell)}_{suffix}".rstrip("_"))
        self._pass(cell, name)
        return name

    def _mirror(self, cell: Cell, name: str) -> None:
        """Declares an object with the members that the loop uses, which each work-item makes anew."""
        if cell in self._kernel.whole:
            self._passing.pass_object(cell, copy := self._names.fresh(f"{stem(cell)}_copy"))
            self._define("auto &", name, f"*{copy}")
            return
        children = [child for child in self.touched if child.parent == cell]
        if cell.is_pointer:
            target = self._names.fresh(f"{stem(cell)}_object")
            is_only_followed = children and children[0] in self._kernel.whole - self._trace.passed
            is_converted = self._has_own_types and not self._site.cxx and children and children[0] in self._kernel.whole
            if is_converted or (is_only_followed and name == cell.name and cell not in self._trace.viewed):
                self._passing.pass_object(children[0], name)
            elif children:
                self._mirror(children[0], target)
                self._define("auto *" if self._is_cxx else self.type_of(cell), name, f"&{target}")
            return
        given = {}
        for child in children:
            if (child in self.arrays and child not in self._kernel.whole) or self._is_value(child):
                given[child.name] = self._flat(child)
            else:
                given[child.name] = self._names.fresh(stem(child))
                self._mirror(child, given[child.name])
        if self._has_own_types:
            self._stand_in(cell, name, {child: given[child.name] for child in children}, cell.type.is_const)
        elif self._is_cxx:
            self._local_struct(cell, name, given, {child.name for child in children if self._may_change(child)})
        elif fixed := next((child for child in children if child.type.sort == "array"), None):
            raise fixed.declaration.refusal(f"`{fixed.label}` is an array inside a struct. Pass it as a pointer.")
        else:
            members = [f".{member} = {value}" for member, value in given.items()]
            self._lines += wrapped(f"{cell.type.name} {name} = {{", members, "};")

    def _stand_in(self, cell: Cell, name: str, members: dict[Cell, str], is_const: bool) -> None:
        """Declares an object of the cell's own type, in which only these members have values."""
        own, type = name, stand_ins.type_name(cell.type)
        if not self._site.cxx or (cell.type.declaration.type.is_pod() and not is_const):
            self._lines.append(f"{type} {name} = {{}};")
        else:
            own = self._names.fresh(f"{name}_blank")
            self._lines.append(f"offlens::Blank<{type}> {own};")
            own += ".object"
        self._lines += (self._assignment(member, f"{own}.{member.name}", value) for member, value in members.items())
        if own != name:
            self._define("const auto &" if is_const else "auto &", name, own)

    def _assignment(self, member: Cell, target: str, value: str) -> str:
        if member.type.sort != "array":
            return f"{target} = {value};"
        reach = self._passing.reach(self.arrays[member]) if member in self.arrays else []
        return f"offlens::assign({', '.join([target, value, *reach])});"

    def _local_struct(self, cell: Cell, name: str, given: dict[str, str], changed: set[str]) -> None:
        """`given` has the value of each member, and `changed` names those that must not be const."""
        fields = []
        for member, value in given.items():
            type = f"offlens::Plain<decltype({value})>" if member in changed else f"decltype({value})"
            if self._passing.names_types:
                alias = self._names.fresh(f"{value}_type")
                self._lines.append(f"using {alias} = {type};")
                type = alias
            fields.append(f"{type} {member};")
        methods = []
        for callee in self._trace.methods.get(cell, {}).values():
            methods += self._copies.as_method(callee, cell.type, self._passing.method_prefix)
        self._lines += braced("struct", [*fields, *methods])[:-1]
        self._lines += wrapped(f"}} {name}{{", list(given.values()), "};")
