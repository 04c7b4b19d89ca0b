"""A C loop's kernel, in a C++ file of its own behind an `extern "C"` function."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import IDENTIFIER
from offlens.kernel.c.types import Type
from offlens.kernel.c.walk import cells
from offlens.rewrite import generated
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.lines import braced, declarator, indented, wrapped
from offlens.rewrite.pieces import is_constant
from offlens.rewrite.printing.block import Block
from offlens.rewrite.printing.buffers import in_rows, inner_dimensions, row_lengths
from offlens.rewrite.printing.definitions import CXX_KEYWORDS, Definitions
from offlens.rewrite.printing.iterations import outer_variables
from offlens.rewrite.printing.printer import Reuse
from offlens.rewrite.printing.spelling import parameter_type, run_time_rows

PREAMBLE = [
    *(f"#include <{name}.h>" for name in ("assert", "float", "limits", "math", "stdint")),
    "",
    "#define restrict __restrict",
    "#define _Bool bool",
]


def companion_path(file: str, back_end: BackEnd) -> str:
    stem, suffix = os.path.splitext(file)
    if suffix == ".h":
        stem += "_h"
    wanted = f"{stem}_{back_end.name}{back_end.companion_suffix}"
    return generated.free_path(wanted, f"Kernels for {os.path.basename(file)}")


def _renamed(line: str, old: str, new: str) -> str:
    """Leaves members, strings and comments as they are."""
    return re.sub(rf'"[^"]*"|//.*|(?<![\w.])(?<!->){old}\b', lambda found: new if found[0] == old else found[0], line)


def _leads_to_numbers(type: Type) -> bool:
    """Whether it is like `double *` or `int **`, which both languages spell alike without any declaration."""
    return type.sort == "pointer" and (
        _leads_to_numbers(type.element) or type.element.is_number and type.element.kind != "ENUM"
    )


@dataclass(frozen=True)
class _Parameter:
    type: str
    name: str
    argument: str


class Companion:
    """The function's variables have the names of the loop's, so the same text serves in both languages."""

    def __init__(
        self,
        kernel: BoundKernel,
        block: Block,
        name: str,
        names: Names,
        given: Iterable[str],
        reuse: Reuse,
        shared: Collection[str],
    ) -> None:
        """`given` are texts that the user supplied, whose variables are needed too. The header defines `shared`."""
        self._kernel, self._block, self._name, self._names = kernel, block, name, names
        self._typed = outer_variables(kernel) if reuse.has_own_types else []
        self._parameters: list[_Parameter] = []
        self._opening: list[str] = []
        self._body = block.function_body()
        self._new_names: dict[str, str] = {}
        for root in self._roots(given):
            is_moved = is_constant(root.declaration) and root.name in shared
            if not is_moved and not (reuse.iteration and root in reuse.iteration.own):
                self._pass(root)

    def check_numbers(self, definitions: Definitions) -> None:
        """Has each call make sure that the macros which are copied have the values of the C file."""
        for macro, type in definitions.fixed.items():
            own = self._names.fresh(f"given_{macro}")
            self._parameters.append(_Parameter(type, own, macro))
            self._opening.append(f'if ({own} != {macro}) offlens_fail("{macro} is not the same in " __FILE__);')

    def _roots(self, given: Iterable[str]) -> Iterator[Cell]:
        kernel, site = self._kernel, self._kernel.site
        private = {scalar.cell for scalar in kernel.scalars if not scalar.stated.is_live} | set(kernel.local_arrays)
        used = [*kernel.trace.arrays, *(use.cell for use in kernel.trace.uses)]
        roots = {cell.lineage[0] for cell in used if cell not in private or cell.name in kernel.trace.names}
        words = {word for text in given for word in IDENTIFIER.findall(text)} - {root.name for root in roots}
        visible = [
            *site.unit.declarations,
            *(node for node in site.function.walk() if node.start < site.statement.start),
        ]
        named = {node.name: node for node in visible if node.kind in ("VAR_DECL", "PARM_DECL") and node.name in words}
        roots |= {cells.variable(node, True, site.function) for node in named.values()}
        for root in sorted(roots, key=lambda root: (root.declaration.is_global, root.declaration.start, root.name)):
            if root.text != root.name:
                raise root.declaration.refusal(
                    f"A variable of the function hides the global `{root.name}`. Rename one."
                )
            yield root

    def _pass(self, root: Cell) -> None:
        type, name = root.type, root.name
        if root.is_pointer or type.sort == "array":
            if root in self._typed and (spelled := parameter_type(root.declaration)):
                self._parameters.append(_Parameter(spelled, name, name))
            else:
                self._pass_array(root)
            self._pass_length(root)
            return
        is_written = any(scalar.cell.lineage[0] == root and scalar.stated.is_live for scalar in self._kernel.scalars)
        if root in self._typed and (spelled := parameter_type(root.declaration)):
            if type.is_number and not is_written:
                self._parameters.append(_Parameter(spelled, name, name))
            else:
                self._parameters.append(_Parameter(f"{spelled} *", self._names.fresh(f"{name}_address"), f"&{name}"))
                self._opening.append(f"auto &{name} = *{self._parameters[-1].name};")
            return
        if type.is_number and not is_written:
            self._parameters.append(_Parameter("int" if type.kind == "ENUM" else type.name, name, name))
            return
        own, const = self._names.fresh(f"{name}_address"), "const " if type.is_const else ""
        is_plain = type.is_number and type.kind != "ENUM"
        self._parameters.append(_Parameter(f"{type.name} *" if is_plain else f"{const}void *", own, f"&{name}"))
        self._opening.append(f"auto &{name} = *{own if is_plain else f'static_cast<{const}{type.name} *>({own})'};")

    def _pass_array(self, root: Cell) -> None:
        name, depth, element = root.name, inner_dimensions(root), root.type.element
        is_const = element.is_const or element.scalar.is_const or (root.type.sort == "array" and root.type.is_const)
        scalar, is_plain = element.scalar, element.scalar.is_number and element.scalar.kind != "ENUM"
        const = "const " if is_const else ""
        pointer = f"{scalar.name}{const}*" if scalar.sort == "pointer" else f"{const}{scalar.name} *"
        is_plain |= _leads_to_numbers(scalar)
        if root in self._typed and (rows := run_time_rows(root.declaration)):
            pointer, is_plain = f"{rows[1]} *", True
        own = name if is_plain and not depth else self._names.fresh(f"{name}_data")
        argument = f"&{name}{'[0]' * (depth + 1)}" if depth else name
        self._parameters.append(_Parameter(pointer if is_plain else f"{const}void *", own, argument))
        data = own if is_plain else f"static_cast<{pointer}>({own})"
        lengths = []
        for text in row_lengths(root):
            lengths.append(self._names.fresh(f"{name}_row"))
            self._parameters.append(_Parameter("long", lengths[-1], text))
        if own != name:
            self._opening.append(f"const auto {name} = {in_rows(data, lengths)};")

    def _pass_length(self, root: Cell) -> None:
        if root.length and any(root.length.text in line for line in self._body):
            self._parameters.append(
                _Parameter("long", count := self._names.fresh(f"{root.name}_count"), root.length.text)
            )
            self._body = [line.replace(root.length.text, count) for line in self._body]

    def prototype(self) -> list[str]:
        """Without names that are keywords in C++."""
        parameters = [declarator(own.type, "" if own.name in CXX_KEYWORDS else own.name) for own in self._parameters]
        return wrapped(f"OFFLENS_LOOP int {self._name}(", parameters or ["void"], ");")

    def call(self, serial: list[str]) -> list[str]:
        arguments = [parameter.argument for parameter in self._parameters]
        return [*wrapped(f"if (!{self._name} || !{self._name}(", arguments, ")) {"), *indented(serial), "}"]

    def function(self) -> list[str]:
        parameters = [declarator(parameter.type, parameter.name) for parameter in self._parameters]
        head = wrapped(f'extern "C" int {self._name}(', parameters, ")")
        return self.renamed(braced(head[0], [*self._opening, *self._body]))

    def renamed(self, lines: list[str]) -> list[str]:
        """Gives other names to the variables whose names are keywords in C++."""
        clashing = CXX_KEYWORDS & {*self._kernel.site.function.variables, *(c.name for c in self._kernel.trace.arrays)}
        clashing |= CXX_KEYWORDS & {name for callee in self._block.copies for name in callee.definition.variables}
        for word in sorted(clashing):
            own = self._new_names.get(word) or self._new_names.setdefault(word, self._names.fresh(f"{word}_"))
            lines = [_renamed(line, word, own) for line in lines]
        return lines

    def section(self, definitions: Definitions) -> list[str]:
        site = self._kernel.site
        comment = f"// A loop of {site.function.name}() in {os.path.basename(site.loop.file)}."
        return ["", comment, *definitions.around(self.function(), self._name)]
