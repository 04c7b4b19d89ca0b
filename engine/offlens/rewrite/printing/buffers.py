"""How each array gets to a kernel that is a lambda, and the tests of whether arrays overlap."""

from collections.abc import Mapping

from offlens.kernel.c.bound import BoundArray, BoundKernel
from offlens.kernel.c.places import Cell, Element
from offlens.kernel.c.sources import Names
from offlens.kernel.symbolic import values
from offlens.rewrite.lines import listed, wrapped
from offlens.rewrite.printing.bindings import stem
from offlens.rewrite.printing.inspector import Inspector, bounds


def inner_dimensions(cell: Cell) -> int:
    count, type = 0, cell.type.element
    while type.sort == "array":
        count, type = count + 1, type.element
    return count


def row_lengths(cell: Cell) -> list[str]:
    """Returns those of an array of several dimensions, outermost first."""
    return [f"OFFLENS_COUNT({cell.operand}{'[0]' * depth})" for depth in range(1, inner_dimensions(cell) + 1)]


def in_rows(elements: str, lengths: list[str]) -> str:
    """Returns an array of several dimensions, whose lengths need not be constant."""
    for length in reversed(lengths):
        elements = f"offlens::rows({elements}, {length})"
    return elements


class Buffers:
    def __init__(
        self, kernel: BoundKernel, names: Names, inspector: Inspector, condition: str, groups: Mapping[Cell, str]
    ) -> None:
        """`condition` is that of the launch, or nothing."""
        self._kernel, self._names, self._inspector, self._condition = kernel, names, inspector, condition
        self._arrays, self._groups = {array.cell: array for array in kernel.arrays}, groups
        self._buffers: dict[Cell, str] = {}

    def declare_arrays(self) -> list[str]:
        return [line for array in self._kernel.arrays if not array.is_shared for line in self._declare(array)]

    def pointer(self, array: BoundArray) -> str:
        """Returns what the kernel gets in the place of the array."""
        if array.is_shared:
            return array.cell.text if array.cell.type.is_iterator else self._on_host(array.cell)
        return f"{self._buffers[array.cell]}.get({self._condition})"

    def _on_host(self, cell: Cell) -> str:
        if self._kernel.site.cxx and cell.type.element.has_variable_size:
            return in_rows(f"&{cell.operand}{'[0]' * (inner_dimensions(cell) + 1)}", row_lengths(cell))
        return cell.address

    def _declare(self, array: BoundArray) -> list[str]:
        cell, name = array.cell, self._names.fresh(f"{stem(array.cell)}_device")
        self._buffers[cell], host = name, self._on_host(cell)
        first, end = self._inspector.ends(cell)
        extent = [first.unconverted.text, end.unconverted.text]
        if cell in self._inspector.ranges:
            extent = [self._inspector.ranges[cell]]
        if self._may_be_unset(array):
            is_conditional = end.operator == "?:" and end.operands[2] == first
            used = end.operands[0] if is_conditional else values.binary(">", end, first)
            host = f"{used.text} ? {host} : nullptr"
        mode = f"overwrites({array.overwritten.text})" if array.overwritten else array.stated.direction.value
        group = [self._groups[cell]] if cell in self._groups else []
        lines = wrapped(f"auto &&{name} = offlens::buffer(", [host, *extent, f"offlens::{mode}", *group], ");")
        if array.returned and (written := bounds(array.returned)):
            lines.append(f"{name}.writes_only({written[0].text}, {written[1].text});")
        return lines

    def _may_be_unset(self, array: BoundArray) -> bool:
        """Whether it is a pointer that may be set only where the loop uses it. To read it otherwise is undefined."""
        declaration, site = array.cell.declaration, self._kernel.site
        is_bare = declaration.kind == "VAR_DECL" and not declaration.is_global and not declaration.initialiser
        if not (site.cxx and is_bare and array.cell.is_pointer) or array.extent.is_never_empty:
            return False
        for node in site.statement.walk():
            if node.kind == "DECL_REF_EXPR" and node.names(declaration):
                user = next(around for around in node.ancestors() if around.bare is not node)
                if user.kind != "ARRAY_SUBSCRIPT_EXPR":
                    return False
        return True

    def overlap_tests(self) -> list[str]:
        places, in_step = self._kernel.may_overlap, self._kernel.in_step
        if not places:
            return []
        if in_step.issuperset(places):
            return [f"offlens::disjoint_or_same({{{listed([self._span(place) for place in places])}}})"]
        spans = [f"{self._span(place)}.in_step()" if place in in_step else self._span(place) for place in places]
        return [f"offlens::disjoint({{{listed(spans)}}})"]

    def _span(self, place: Cell | Element) -> str:
        writes = self._kernel.writes(place)
        if not isinstance(place, Cell) or place not in self._arrays:
            return f"offlens::span_of(OFFLENS_VARIABLE({place.text}, {int(writes)}))"
        array = self._arrays[place]
        if place in self._buffers and writes == array.is_written:
            return self._buffers[place]
        ends = [value.unconverted.text for value in self._inspector.ends(place)] if array.has_extent else []
        return f"offlens::{'writes' if writes else 'reads'}({', '.join([self._on_host(place), *ends])})"
