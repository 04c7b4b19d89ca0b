"""All the procedures that a reference may call."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from offlens.common.source_text import read_source
from offlens.kernel.fortran.callees import Callee, may_take, with_object
from offlens.kernel.fortran.meaning import arguments_of, symbols_of
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Binding, Definition, Scope
from offlens.kernel.fortran.text import matched, split
from offlens.kernel.fortran.tree import Designator, by_keyword
from offlens.kernel.fortran.units import ProgramUnit

_OF_THE_LANGUAGE = ("operator(", "assignment(", "read(", "write(")


class Targets:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._scopes = [reader.scope(owner) for owner in (*reader.modules, *reader.procedures)]
        symbols = (symbol for scope in self._scopes for symbol in scope.symbols.values())
        self._definitions = list(dict.fromkeys(symbol.defines for symbol in symbols if symbol.defines))

    def of(self, reference: Designator, scope: Scope) -> list[Callee] | None:
        """Returns None if one may have no Fortran source, or is chosen through a pointer or an argument."""
        if len(reference.parts) > 1:
            return self._bound(reference, scope)
        symbol = scope.symbol(reference.base)
        if symbol.is_dummy or symbol.attributes & {"pointer", "unseen"}:
            return None
        is_own_name = reference.base == scope.owner.name and not symbol.procedures
        named = symbol.procedures or filter(
            None, [scope.owner if is_own_name else self._reader.external(reference.base)]
        )
        found = [Callee(own, by_keyword(arguments_of(reference), own.dummies)) for own in named]
        return _selected(found, scope) or None

    def _bound(self, reference: Designator, scope: Scope) -> list[Callee] | None:
        """Which extension of its type an object has is not known, so any type's binding of that name counts."""
        owner, name = Designator(reference.parts[:-1]), reference.parts[-1].name
        symbols = symbols_of(owner, scope)
        type = symbols[-1].type
        is_known = len(symbols) == len(owner.parts) and type.definition
        if is_known and type.definition and name not in type.definition.bindings:
            return None
        is_exact = is_known and not type.is_polymorphic
        definitions = [type.definition] if is_exact and type.definition else self._definitions
        found = {
            procedure: Callee(procedure, with_object(binding, procedure, owner, arguments_of(reference)))
            for definition in definitions
            for binding in _specific(definition, name)
            for procedure in binding.scope.symbol(binding.specifics[0]).procedures
        }
        return list(found.values()) or None

    @cached_property
    def given_away(self) -> list[ProgramUnit]:
        """The procedures that may be an argument or the target of a pointer: those named without a `(` after."""
        found: list[ProgramUnit] = []
        for scope in self._scopes:
            owner = scope.owner
            codes = [own.code for own in owner.executed]
            codes += (own.code for own in owner.specification if "=>" in own.code and not own.code.startswith("use"))
            for name in {name for code in codes for name in re.findall(r"(?:[(,=]|=>)([a-z]\w*)(?=[,)]|$)", code)}:
                symbol = scope.find(name)
                if symbol and (symbol.procedures or "external" in symbol.attributes) and not symbol.is_dummy:
                    found += symbol.procedures or filter(None, [self._reader.external(name)])
        bound = {procedure for definition in self._definitions for procedure in self._procedures_of(definition)}
        is_argument = {procedure for procedure in bound if self._is_argument(procedure)}
        return sorted(set(found) - bound | is_argument, key=self._reader.procedures.index)

    def _procedures_of(self, definition: Definition) -> Iterator[ProgramUnit]:
        for binding in definition.bindings.values():
            yield from () if binding.is_generic else binding.scope.symbol(binding.specifics[0]).procedures

    def _is_argument(self, procedure: ProgramUnit) -> bool:
        """Returns whether a bound procedure is named anywhere but in bindings and calls."""
        pattern = re.compile(rf"(?:[(,=]|=>){procedure.name}(?=[,)]|$)")
        for owner in (scope.owner for scope in self._scopes):
            pointers = (own for own in owner.specification if "pointer" in own.names)
            if any(pattern.search(own.code) for own in (*owner.executed, *pointers)):
                return True
        return False

    @cached_property
    def unannounced(self) -> list[ProgramUnit]:
        """The procedures that run where no statement names them: operators, finalisers, and those that C calls."""
        found: list[ProgramUnit] = []
        for scope in self._scopes:
            names: list[str] = []
            for interface in scope.owner.interfaces:
                names += interface.specifics if interface.name.startswith(_OF_THE_LANGUAGE) else ()
            for written in scope.owner.specification:
                names += split(listed[0]) if (listed := matched(r"final(?:::)?([\w,]+)", written.code)) else ()
            found += (procedure for name in names for procedure in scope.symbol(name).procedures)
        for definition in self._definitions:
            for name in (name for name in definition.bindings if name.startswith(_OF_THE_LANGUAGE)):
                bindings = (own for other in self._definitions for own in _specific(other, name))
                found += (own for binding in bindings for own in binding.scope.symbol(binding.specifics[0]).procedures)
        for procedure in self._reader.procedures if self._words_of_c else ():
            if not procedure.is_main and ("bind(" in procedure.head.code or self.is_named_in_c(_symbol(procedure))):
                found.append(procedure)
        return list(dict.fromkeys(found))

    @cached_property
    def _words_of_c(self) -> frozenset[str]:
        files = {file for unit in self._reader.program.units if not unit.fortran for file in unit.reads}
        words = {word for file in files for word in re.findall(r"\w+", read_source(file))}
        words.update(self._reader.program.other_symbols)
        return frozenset(word.lower().strip("_") for word in words)

    def is_named_in_c(self, name: str) -> bool:
        """Returns whether the program's C, or an object without debug information, has the name or its label."""
        return self._words_of_c.issuperset(self._labels.get(name, [name]))

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        """What interfaces give as `bind(c, name=...)`, by the name in Fortran."""
        found = defaultdict(list)
        for body in (own for scope in self._scopes for interface in scope.owner.interfaces for own in interface.bodies):
            if label := re.search(r"bind\(c,name=['\"] *(\w+)", body.head.code):
                found[body.name].append(label[1].lower().strip("_"))
        return dict(found)


def _symbol(procedure: ProgramUnit) -> str:
    """Returns its name in an object file of gfortran's, without the underscores at both ends."""
    return f"{procedure.host.name}_mod_{procedure.name}" if procedure.host else procedure.name


def _specific(definition: Definition, name: str) -> list[Binding]:
    binding = definition.bindings.get(name)
    if binding and binding.is_generic:
        return [definition.bindings[own] for own in binding.specifics if own in definition.bindings]
    return [binding] if binding else []


def _selected(callees: list[Callee], scope: Scope) -> list[Callee]:
    """Returns those of a generic name that the arguments may select, or all if none seems to fit."""
    return [callee for callee in callees if len(callees) > 1 and may_take(callee, scope)] or callees
