"""How a function takes a global or a member as a parameter, so that its name means what it did."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.types import Type
from offlens.kernel.kernel import Role
from offlens.rewrite.lines import declarator
from offlens.rewrite.printing.spelling import parameter_type


class Way(Enum):
    AS_IT_IS = "as it is"
    ELEMENTS = "elements"  # a pointer in the place of a vector
    ADDRESS = "address"  # C has no references
    ANY_TYPE = "any type"  # a template takes both the host's object and the kernel's stand-in


@dataclass(frozen=True)
class Parameter:
    name: str
    way: Way
    text: str  # its declaration, or nothing if it takes any type
    variable: Node = field(compare=False)

    @property
    def in_kernel(self) -> str:
        """The argument in a kernel, which has a pointer under each vector's name."""
        return f"&{self.name}" if self.way is Way.ADDRESS else self.name

    @property
    def on_host(self) -> str:
        name = self.variable.qualified_name if self.variable.is_global else self.name
        return {Way.ELEMENTS: f"{name}.data()", Way.ADDRESS: f"&{name}"}.get(self.way, name)


def usr(declaration: Node) -> str:
    """Returns a key that is the same in every unit."""
    return str(declaration.cursor.get_usr())


def mentions(code: Node, variable: Node) -> list[Node]:
    """Returns those of a global, or of a member of `this`."""
    named = (node for node in code.walk() if node.name == variable.name and names_outside(node))
    return [node for node in named if node.target and usr(node.target) == usr(variable)]


def names_outside(node: Node) -> bool:
    """Whether it names a global, or a member of `this`."""
    if node.kind not in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") or node.target is None:
        return False
    return node.target.is_global or (node.target.kind == "FIELD_DECL" and is_on_this(node))


def is_on_this(member: Node) -> bool:
    return member.kind == "MEMBER_REF_EXPR" and all(part.bare.kind == "CXX_THIS_EXPR" for part in member.operands)


class Parameters:
    def __init__(
        self, kernel: BoundKernel, written: set[object], is_in_program: Callable[[str], bool], has_own_types: bool
    ) -> None:
        """Some kernel writes the global arrays in `written`. `is_in_program` looks for a pattern in all code."""
        self._kernel, self._trace, self._written, self._is_in_program = kernel, kernel.trace, written, is_in_program
        self._has_own_types = has_own_types
        used = (*self._trace.arrays, *kernel.local_arrays, *(use.cell for use in self._trace.uses if not use.in_head))
        self._cells = {link for cell in (*used, *self._trace.methods) for link in cell.lineage if not link.table}

    def of(self, variable: Node, function: Node, owners: Sequence[Cell]) -> Parameter | None:
        """Returns None if there is no way. The function is called on the `owners`."""
        keys = [(usr(variable),)] if variable.is_global else [(*owner.key, variable.name) for owner in owners]
        cells = [cell for cell in self._cells if cell.key in keys]
        if len(cells) != len(keys) or variable.type.is_volatile:
            return None
        if any(scalar.cell in cells and scalar.stated.role is Role.INDUCTION for scalar in self._kernel.scalars):
            return None
        if variable.type.sort == "array" and any("sizeof" in code.text for code in self._users(variable)):
            return None
        is_const = bool(function.cursor.is_const_method()) and not variable.is_global
        found = {self._with_own_type(variable, cell, is_const) for cell in cells}
        if len(found) == 1 and None not in found:
            return found.pop()
        return Parameter(variable.name, Way.ANY_TYPE, "", variable) if self._kernel.site.cxx else None

    def _with_own_type(self, variable: Node, cell: Cell, is_const: bool) -> Parameter | None:
        type, name, spelled = variable.type, variable.name, parameter_type(variable)
        is_array = cell in (*self._trace.arrays, *self._kernel.local_arrays) and cell not in self._kernel.whole
        if type.sort == "container":
            is_pointer = is_array and cell not in self._trace.viewed and type.element.is_number
            if not (is_pointer and type.library_name == "vector" and self._is_only_subscripted(variable)):
                return None
            is_only_read = usr(variable) not in self._written and not self._may_return_element(variable)
            is_const |= type.is_const or (variable.is_global and is_only_read)
            element = type.written.get_template_argument_type(0).spelling or type.element.name
            return Parameter(name, Way.ELEMENTS, f"{'const ' if is_const else ''}{element} *{name}", variable)
        if spelled is None or type.library_name or type.is_reference:
            return None
        if type.sort == "array":
            if not is_array or not self._is_only_subscripted(variable) or not variable.is_global:
                return None
            return Parameter(name, Way.AS_IT_IS, declarator(spelled, name), variable)
        is_value = type.is_small_value and not any(map(cell.overlaps, self._trace.arrays))
        leads_to_object = self._has_own_types and type.sort == "pointer" and type.element.sort == "record"
        return self._variable(variable, cell, spelled) if is_array or is_value or leads_to_object else None

    def _variable(self, variable: Node, cell: Cell, spelled: str) -> Parameter | None:
        """A number, a small struct or a pointer. It goes by value only where nothing can change it during a call."""
        type, name = variable.type, variable.name
        is_changed = any(map(cell.overlaps, (*(scalar.cell for scalar in self._kernel.scalars), *self._trace.mutable)))
        if is_changed and type.sort == "pointer":
            return None
        sign, way = "", Way.AS_IT_IS
        if self._kernel.site.cxx:
            sign = "&"
        elif is_changed or self._is_in_program(rf"(?<!&)&[\s(]*{re.escape(name)}\b(?!\s*\[)"):
            sign, way = "*", Way.ADDRESS
        if type.is_const or is_changed:
            text = declarator(spelled, f"{sign}{name}")
        elif type.sort == "pointer":
            text = declarator(spelled, f"const {sign}{name}")
        else:
            text = f"const {spelled} {sign}{name}"
        return Parameter(name, way, text, variable)

    def _may_return_element(self, variable: Node) -> bool:
        results = (Type(code.cursor.result_type) for code in self._users(variable))
        return any(result.is_reference and not result.is_const for result in results)

    def _users(self, variable: Node) -> list[Node]:
        definitions = (callee.definition for callee in self._trace.callees.values())
        return [code for code in definitions if variable.name in code.text and mentions(code, variable)]

    def _is_only_subscripted(self, variable: Node) -> bool:
        for node in (node for code in self._users(variable) for node in mentions(code, variable)):
            user = next(around for around in node.ancestors() if around.bare is not node)
            is_passed = user.kind == "CALL_EXPR" and variable.type.sort == "array"
            if user.kind != "ARRAY_SUBSCRIPT_EXPR" and user.name != "operator[]" and not is_passed:
                return False
        return True
