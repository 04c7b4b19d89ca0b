"""A Fortran procedure as fparser reads it: its statements, and what its names stand for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from offlens.build import fortran_text
from offlens.common.source_text import read_source
from offlens.kernel.fortran.declarations import (
    Declarations,
    DefaultTypes,
    default_types,
    intrinsic_module,
    usual_implicit_types,
)
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.syntax import Node, Statement, all_of_kind, below, items, kind, name_of, names
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import Compilation, Loop, Program

_LASTING = ("Common_Stmt", "Save_Stmt", "Equivalence_Stmt", "Data_Stmt")
_SCOPES = ("Module", "Submodule", "Main_Program", "Main_Program0", "Subroutine_Subprogram", "Function_Subprogram")


@dataclass(frozen=True)
class Procedure:
    statements: list[Statement]  # those that are executed
    scope: Scope


def is_fixed_form(unit: Compilation) -> bool:
    return "-ffixed-form" in unit.flags or (fortran_text.is_fixed_form(unit.file) and "-ffree-form" not in unit.flags)


class Reader:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._units = [unit for unit in program.units if unit.fortran]
        self._tree, self._bodies = cache(self._parse), cache(self._find_bodies)
        self._scopes: dict[int, Scope] = {}  # by the identity of a module's or a procedure's node

    def unit_of(self, loop: Loop) -> Compilation:
        unit = next((unit for unit in self._units if unit.file == loop.file), None)
        if unit is None:
            raise Refusal(loop.file, loop.line, "The loop is in an included file. Move it to one that is compiled.")
        return unit

    def procedure(self, loop: Loop) -> Procedure:
        unit = self.unit_of(loop)
        for owner, statements in self._bodies(unit):
            if any(statement.line == loop.line for statement in statements):
                return Procedure(statements, self._scope(owner, default_types(unit.flags)))
        raise Refusal(loop.file, loop.line, "No statement starts on this line.")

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

    def _find_bodies(self, unit: Compilation) -> list[tuple[Node, list[Statement]]]:
        """Returns each procedure of a file with the statements that it executes."""
        bodies = []
        for part in all_of_kind(self._tree(unit), "Execution_Part"):
            nodes = (node for node in below(part) if kind(node).endswith("_Stmt") and node.item)
            bodies.append((part.parent, [Statement(node, node.item.span[0]) for node in nodes]))
        return bodies

    def _scope(self, owner: Node, defaults: DefaultTypes) -> Scope:
        """Returns all that a module or a procedure can name."""
        if id(owner) not in self._scopes:
            self._scopes[id(owner)] = self._read_scope(owner, defaults)
        return self._scopes[id(owner)]

    def _read_scope(self, owner: Node, defaults: DefaultTypes) -> Scope:
        specification = [
            node for part in owner.children if kind(part) == "Specification_Part" for node in part.children
        ]
        scope = self._inherited(owner, specification, defaults)
        declarations = Declarations(scope, defaults)
        header = owner.children[0]
        lasting = {name for node in below(specification) if kind(node).startswith(_LASTING) for name in names(node)}
        for statement in specification:
            declarations.read(statement)
        shared = {*names(header), *lasting}
        for name in shared - declarations.declared:
            if name in names(header) or "parameter" not in scope.symbol(name).attributes:
                declarations.note(name)
        if kind(header) == "Function_Stmt":
            for result_type in all_of_kind(header.children[0], "Intrinsic_Type_Spec", "Declaration_Type_Spec")[:1]:
                declarations.note(names(header.children[3] or header.children[1])[0], declarations.type(result_type))
        has_procedures = any(kind(part) == "Internal_Subprogram_Part" for part in owner.children)
        for name in declarations.declared:
            symbol = scope.symbols[name]
            is_local = not has_procedures and name not in shared and "save" not in symbol.attributes
            scope.symbols[name] = replace(symbol, is_local=is_local)
        return scope

    def _inherited(self, owner: Node, specification: list[Node], defaults: DefaultTypes) -> Scope:
        """Returns what comes from the host and from modules."""
        host = owner.parent
        while host is not None and kind(host) not in _SCOPES:
            host = host.parent
        around = Scope(implicit=usual_implicit_types(defaults)) if host is None else self._scope(host, defaults)
        symbols = dict(around.symbols)
        for statement in specification:
            if kind(statement) == "Use_Stmt":
                symbols |= self._imported(statement, defaults)
        return Scope({name: replace(symbol, is_local=False) for name, symbol in symbols.items()}, dict(around.implicit))

    def _imported(self, use: Node, defaults: DefaultTypes) -> dict[str, Symbol]:
        public = self._module(name_of(use.children[2]), defaults)
        listed = filter(None, map(names, items(use.children[4])))  # each is a name, or a new one and the module's
        renamed = {spellings[0]: public.get(spellings[-1], Symbol()) for spellings in listed}
        return renamed if "ONLY" in use.children[3] else public | renamed

    def _module(self, name: str, defaults: DefaultTypes) -> dict[str, Symbol]:
        for unit in self._units:
            if name in fortran_text.modules(unit.file)[0]:
                for module in self._tree(unit).children:
                    if kind(module) == "Module" and names(module.children[0]) == [name]:
                        return self._scope(module, defaults).symbols
        return intrinsic_module(name)
