"""A Fortran procedure as fparser reads it: its statements, and what its names stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from offlens.build import fortran_text
from offlens.common.source_text import read_source
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import Compilation, Loop, Program

Node = Any
_LASTING = ("Common_Stmt", "Save_Stmt", "Equivalence_Stmt", "Data_Stmt")
_SCOPES = ("Module", "Submodule", "Main_Program", "Main_Program0", "Subroutine_Subprogram", "Function_Subprogram")


def kind(node: Node) -> str:
    return type(node).__name__


def below(node: Node) -> Iterator[Node]:
    """Itself and all that it holds, in the order of the text."""
    if hasattr(node, "children"):
        yield node
    for child in node if isinstance(node, (list, tuple)) else getattr(node, "children", ()):
        yield from below(child)


def name_of(node: Node) -> str:
    """Of a variable, or of the array that an element belongs to."""
    return str(node.children[0] if kind(node) == "Part_Ref" else node).lower()


def names(node: Node) -> list[str]:
    keywords = [each.children[0] for each in below(node) if kind(each) == "Actual_Arg_Spec"]
    return [name_of(each) for each in below(node) if kind(each) == "Name" and all(each is not k for k in keywords)]


@dataclass(frozen=True)
class Symbol:
    rank: int = 0
    is_assumed_size: bool = False
    is_local: bool = True  # nothing outside this call of the procedure can read it
    attributes: frozenset[str] = frozenset()  # with `derived` and `character`


@dataclass(frozen=True)
class Statement:
    node: Node
    line: int


@dataclass(frozen=True)
class Procedure:
    statements: list[Statement]  # those that are executed
    symbols: dict[str, Symbol]


def is_fixed_form(unit: Compilation) -> bool:
    return "-ffixed-form" in unit.flags or (fortran_text.is_fixed_form(unit.file) and "-ffree-form" not in unit.flags)


class Reader:
    def __init__(self, program: Program) -> None:
        self._units = [each for each in program.units if each.fortran]
        self._tree = cache(self._parse)

    def unit_of(self, loop: Loop) -> Compilation:
        unit = next((each for each in self._units if each.file == loop.file), None)
        if unit is None:
            raise Refusal(loop.file, loop.line, "The loop is in an included file. Move it to one that is compiled.")
        return unit

    def _parse(self, unit: Compilation) -> Node:
        from fparser.common.readfortran import FortranStringReader  # slow to load, and of no use to C
        from fparser.common.sourceinfo import FortranFormat
        from fparser.two.parser import ParserFactory
        from fparser.two.utils import FparserException

        folders = [unit.file.rpartition("/")[0], *(flag[2:] for flag in unit.flags if flag.startswith("-I"))]
        reader = FortranStringReader(read_source(unit.file), include_dirs=folders)
        reader.set_format(FortranFormat(not is_fixed_form(unit), False))
        try:
            return ParserFactory().create(std="f2008")(reader)
        except FparserException as error:
            raise Refusal(unit.file, reader.linecount, "This cannot be parsed as Fortran 2008.") from error

    def procedure(self, loop: Loop) -> Procedure:
        parts = (each for each in below(self._tree(self.unit_of(loop))) if kind(each) == "Execution_Part")
        for part in parts:
            statements = [Statement(e, e.item.span[0]) for e in below(part) if kind(e).endswith("_Stmt") and e.item]
            if any(each.line == loop.line for each in statements):
                return Procedure(statements, self._visible(part.parent))
        raise Refusal(loop.file, loop.line, "No statement starts on this line.")

    def _visible(self, scope: Node) -> dict[str, Symbol]:
        outer = scope.parent
        while outer is not None and kind(outer) not in _SCOPES:
            outer = outer.parent
        own = [each for part in scope.children if kind(part) == "Specification_Part" for each in part.children]
        found = self._visible(outer) if outer is not None else {}
        for use in (each for each in own if kind(each) == "Use_Stmt"):
            found |= self._imported(use)
        is_shared = any(kind(each) == "Internal_Subprogram_Part" for each in scope.children)
        shared = {*names(scope.children[0]), *(n for e in below(own) if kind(e).startswith(_LASTING) for n in names(e))}
        declared = dict.fromkeys(shared, Symbol()) | _declared(own)
        return {name: replace(each, is_local=False) for name, each in found.items()} | {
            name: replace(each, is_local=not is_shared and name not in shared and "save" not in each.attributes)
            for name, each in declared.items()
        }

    def _imported(self, use: Node) -> dict[str, Symbol]:
        wanted, listed = name_of(use.children[2]), use.children[4].children if use.children[4] else ()
        trees = (self._tree(unit) for unit in self._units if wanted in fortran_text.modules(unit.file)[0])
        modules = (each for tree in trees for each in tree.children if kind(each) == "Module")
        public = next((self._visible(each) for each in modules if names(each.children[0]) == [wanted]), {})
        renamed = {own[0]: public[own[-1]] for own in map(names, listed) if own and own[-1] in public}
        return renamed if "ONLY" in use.children[3] else public | renamed


def _shaped(symbol: Symbol, shape: Node) -> Symbol:
    if shape is None:
        return symbol
    if kind(shape) == "Assumed_Size_Spec":
        leading = shape.children[0]
        return replace(symbol, rank=1 + (len(leading.children) if leading else 0), is_assumed_size=True)
    return replace(symbol, rank=len(shape.children))


def _declared(statements: list[Node]) -> dict[str, Symbol]:
    found: dict[str, Symbol] = {}

    def note(name: Node, shape: Node, attributes: set[str]) -> None:
        known = found.get(name_of(name), Symbol())
        found[name_of(name)] = _shaped(replace(known, attributes=known.attributes | attributes), shape)

    for node in (each for s in statements for each in (s.children if kind(s) == "Implicit_Part" else [s])):
        if kind(node) == "Type_Declaration_Stmt":
            type, listed, entities = node.children
            attributes = {str(each).lower() for each in (listed.children if listed else ())}
            attributes |= {"derived"} if kind(type) == "Declaration_Type_Spec" else {str(type.children[0]).lower()}
            common = next((e.children[1] for e in below(listed) if kind(e) == "Dimension_Attr_Spec"), None)
            for name, shape, _, start in (each.children for each in entities.children):
                note(name, shape or common, attributes | ({"save"} if start else set()))
        elif kind(node) == "Dimension_Stmt":
            for name, shape in node.children[0]:
                note(name, shape, set())
        elif kind(node) in ("Common_Stmt", "Parameter_Stmt", "Pointer_Stmt", "Equivalence_Stmt"):
            for each in (e for e in below(node) if kind(e) in ("Common_Block_Object", "Pointer_Decl")):
                note(each.children[0], each.children[1], set())
            defined = (e.children[0] for e in below(node) if kind(e) == "Named_Constant_Def")
            for name in defined if kind(node) == "Parameter_Stmt" else names(node) * (kind(node) != "Common_Stmt"):
                note(name, None, {kind(node).removesuffix("_Stmt").lower()})
    return found
