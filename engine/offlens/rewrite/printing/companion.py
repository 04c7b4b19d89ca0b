"""A C loop's kernel, in a C++ file of its own behind an `extern "C"` function."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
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
from offlens.rewrite.printing.block import Block
from offlens.rewrite.printing.buffers import in_rows, inner_dimensions, row_lengths
from offlens.rewrite.printing.definitions import CXX_KEYWORDS, Definitions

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


def header_opening(file: str, back_end: BackEnd) -> list[str]:
    """Returns the first lines of the header that the C file and its companion share."""
    return [
        f"/* Kernels for {file}. A function that ends in _{back_end.name} returns whether it has done its loop's work.",
        " * It is weak: a build without the kernels runs the loop itself. */",
        "#pragma once",
        "#ifdef __cplusplus",
        "#define OFFLENS_ITERATION static OFFLENS_INLINE",
        '#define OFFLENS_LOOP extern "C"',
        "#else",
        "#define OFFLENS_ITERATION static __inline__",
        "#define OFFLENS_LOOP __attribute__((weak))",
        "#endif",
    ]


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

    def __init__(self, kernel: BoundKernel, block: Block, name: str, names: Names, given: Iterable[str]) -> None:
        """`given` are texts that the user supplied, whose variables are needed too."""
        self._kernel, self._block, self._name, self._names = kernel, block, name, names
        self._parameters: list[_Parameter] = []
        self._opening: list[str] = []
        self._body = block.function_body()
        for root in self._roots(given):
            self._pass(root)
        self.definitions = Definitions(kernel, block.copies, [*block.functions, *self._opening, *self._body])
        for macro, type in self.definitions.fixed.items():
            own = names.fresh(f"given_{macro}")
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
            self._pass_array(root)
            return
        is_written = any(scalar.cell.lineage[0] == root and scalar.stated.is_live for scalar in self._kernel.scalars)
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
        if root.length and any(root.length.text in line for line in self._body):
            self._parameters.append(_Parameter("long", count := self._names.fresh(f"{name}_count"), root.length.text))
            self._body = [line.replace(root.length.text, count) for line in self._body]

    def prototype(self) -> list[str]:
        """Without names that are keywords in C++."""
        parameters = [declarator(own.type, "" if own.name in CXX_KEYWORDS else own.name) for own in self._parameters]
        return wrapped(f"OFFLENS_LOOP int {self._name}(", parameters or ["void"], ");")

    def call(self, serial: list[str]) -> list[str]:
        arguments = [parameter.argument for parameter in self._parameters]
        return [*wrapped(f"if (!{self._name} || !{self._name}(", arguments, ")) {"), *indented(serial), "}"]

    def section(self) -> list[str]:
        site = self._kernel.site
        head = wrapped(
            f'extern "C" int {self._name}(',
            [declarator(parameter.type, parameter.name) for parameter in self._parameters],
            ")",
        )
        function = [*self._block.functions, *head[:-1], *braced(head[-1], [*self._opening, *self._body])]
        clashing = CXX_KEYWORDS & {*site.function.variables, *(c.name for c in self._kernel.trace.arrays)}
        clashing |= CXX_KEYWORDS & {name for callee in self._block.copies for name in callee.definition.variables}
        for word in clashing:
            own = self._names.fresh(f"{word}_")
            function = [re.sub(rf"(?<![\w.>]){word}\b(?=.*?(//|$))", own, line) for line in function]
        comment = f"// A loop of {site.function.name}() in {os.path.basename(site.loop.file)}."
        return ["", comment, *self.definitions.around(function, self._name, bool(self._block.functions))]
