"""The symbols that a specification part declares, with their types and shapes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from offlens.kernel.fortran.constants import constant, default_types
from offlens.kernel.fortran.symbols import Binding, Bounds, Definition, Scope, Symbol, Type
from offlens.kernel.fortran.text import Written, matched, split
from offlens.kernel.fortran.tree import Expression, NotParsed, Sort, parsed
from offlens.kernel.fortran.units import TYPE, defined_type

_ATTRIBUTES = "dimension|save|external|intrinsic|pointer|target|allocatable|optional|contiguous|value|volatile"
_ENTITY = r"(\w+)(?:<>)?(?:\*(\d+|\(_*\)))?(?:=>?(.*)|(/.*/))?"


class Declarations:
    """Enters what statements declare into a scope. It raises a Refusal for a declaration that it cannot read."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._defaults = scope, default_types(scope.owner.unit.flags)

    def read(self, statements: Iterable[Written]) -> None:
        remaining = iter(statements)
        for written in remaining:
            try:
                if defined := defined_type(written.code):
                    self._read_definition(*defined, remaining)
                else:
                    self._read(written.code)
            except NotParsed as error:
                raise written.refusal("offlens cannot parse this declaration.") from error

    def _read(self, code: str) -> None:
        own = self._scope.own
        if code.startswith("implicit"):
            self._read_implicit(code.removeprefix("implicit"))
        elif matched(rf"({TYPE}|procedure\(_*\)).*", code):
            self._read_entities(code, own)
        elif found := matched(rf"({_ATTRIBUTES})(?:::)?([a-z/].*)", code):
            for entity in split(found[1]):
                if not entity.startswith("/"):
                    self._entity(entity, own).attributes.add(found[0])
        elif found := matched(r"parameter<>|enumerator(?:::)?(.*)", code):
            for entity in split(found[0] or found[1]):
                own(re.split(r"\W", entity)[0]).attributes.add("parameter")
                symbol = self._entity(entity, own)
                symbol.type = symbol.type if found[0] else self._defaults["integer"]
        elif code.startswith("pointer("):  # Cray's, which gives memory a second name
            raise NotParsed(code)
        elif code.startswith("common"):
            self._read_common(code.removeprefix("common"))
        elif found := matched(r"threadprivate<>", code):
            for name in split(found[0]):
                is_common = name.startswith("/")
                for symbol in self._scope.commons.get(name.strip("/"), []) if is_common else [own(name)]:
                    symbol.attributes.add("threadprivate")
        elif found := matched(r"(equivalence|namelist|data)(.*)", code):
            listed = re.sub(r"/[^/]*/|(?<=\w)\([^()]*\)", ",", found[1])
            for name in re.findall(r"(?<![\w%])[a-z]\w*", listed):
                self._scope.symbol(name).attributes.add("save" if found[0] == "data" else found[0])

    def _read_implicit(self, rules: str) -> None:
        if rules.startswith("none"):
            self._scope.implicit.clear()
        for rule in split(rules):
            if found := matched(rf"({TYPE})<>", rule):
                for letters in split(found[1]):
                    for code in range(ord(letters[0]), ord(letters[-1]) + 1):
                        self._scope.implicit[chr(code)] = self.type(found[0])

    def _read_common(self, code: str) -> None:
        pieces = split(code if code.startswith("/") else f"//{code}", "/")[1:]
        for block, members in zip(pieces[::2], pieces[1::2], strict=False):
            for entity in filter(None, split(members)):
                member = self._entity(entity, self._scope.own)
                member.common = block
                self._scope.commons.setdefault(block, []).append(member)

    def _read_entities(self, code: str, symbol_of: Callable[[str], Symbol]) -> None:
        spelled, attributes, entities = matched(rf"({TYPE}|procedure\(_*\))(?:(,.*?)?::|,)?(.*)", code) or ("", "", "")
        listed = {name: rest[:-1] for name, _, rest in (attribute.partition("(") for attribute in split(attributes))}
        is_procedure = spelled.startswith("procedure")
        if "::" not in code:  # `real a(2) /1, 2/`
            entities = re.sub(r"(?<=[\w)])/[^/()]*/(?=,|$)", "//", entities)
        for entity in split(entities):
            symbol = symbol_of(re.split(r"\W", entity)[0])
            symbol.type, symbol.is_declared = Type() if is_procedure else self.type(spelled), True
            symbol.attributes |= listed.keys() | ({"external"} if is_procedure else set())
            if listed.get("intent") == "in":
                symbol.attributes.add("intent(in)")
            if "dimension" in listed:
                self._set_shape(symbol, listed["dimension"])
            self._entity(entity, symbol_of)

    def _entity(self, code: str, symbol_of: Callable[[str], Symbol]) -> Symbol:
        """Reads such as `x(n)*8 = 0`."""
        found = matched(_ENTITY, code)
        if found is None:
            raise NotParsed(code)
        name, shape, length, start, data = found
        symbol = symbol_of(name)
        if shape:
            self._set_shape(symbol, shape)
        if length.isdecimal():
            symbol.type = replace(symbol.type, size_bytes=int(length))
        if "parameter" not in symbol.attributes:
            symbol.attributes |= {"save"} if start or data else set()
        elif start and symbol.type.sort is Sort.INTEGER and not symbol.rank:
            symbol.constant = constant(_parsed_or_none(start), self._scope)
        return symbol

    def _set_shape(self, symbol: Symbol, code: str) -> None:
        symbol.is_assumed_size = code.endswith("*")
        dimensions = [["", *split(dimension, ":")][-2:] for dimension in split(code)]
        symbol.shape = tuple(
            Bounds(*(None if end in ("", "*", "..") else parsed(end) for end in ends)) for ends in dimensions
        )

    def type(self, code: str) -> Type:
        keyword, length, selector = matched(r"([a-z]+)\*?(\d*)(?:<>)?", code) or ("", "", "")
        if keyword in ("type", "class"):
            return Type(Sort.DERIVED, None, self._definition(selector), is_polymorphic=keyword == "class")
        default = self._defaults.get(keyword, Type())
        if default.sort is Sort.CHARACTER or not (length or selector):
            return default
        if length:
            return Type(default.sort, int(length))
        kind = constant(_parsed_or_none(selector.removeprefix("kind=")), self._scope)
        return Type(default.sort, 2 * kind if kind and default.sort is Sort.COMPLEX else kind)

    def _definition(self, name: str) -> Definition | None:
        symbol = self._scope.find(name)
        return symbol.defines if symbol else None

    def _read_definition(self, name: str, attributes: str, remaining: Iterator[Written]) -> None:
        definition = self._scope.own(name).defines = Definition(name)
        self._scope.own(name).attributes.update(split(attributes))
        extended = re.search(r"extends\((\w+)\)", attributes)
        if extended:
            parent = self._definition(extended[1])
            definition.components[extended[1]] = Symbol(extended[1], Type(Sort.DERIVED, None, parent), (), {"parent"})
            if parent:
                definition.components |= parent.components
                definition.bindings |= parent.bindings
        has_reached_bindings = False
        for written in remaining:
            if written.code.startswith("endtype"):
                return
            has_reached_bindings |= written.code == "contains"
            if has_reached_bindings:
                definition.bindings |= self._bindings(written.code)
            elif matched(rf"({TYPE}|procedure\(_*\)).*", written.code):
                self._read_entities(written.code, lambda own: definition.components.setdefault(own, Symbol(own)))

    def _bindings(self, code: str) -> dict[str, Binding]:
        found = matched(r"(procedure|generic)(?:\(_*\))?(?:(,.*?)?::)?(.*)", code)
        if found is None:
            return {}
        keyword, attributes, listed = found
        if keyword == "generic":
            name, _, specifics = listed.rpartition("=>")
            return {name: Binding(self._scope, tuple(split(specifics)), is_generic=True)}
        pairs = (binding.split("=>") for binding in split(listed))
        return {names[0]: Binding(self._scope, (names[-1],), tuple(split(attributes))) for names in pairs}


def _parsed_or_none(code: str) -> Expression | None:
    try:
        return parsed(code)
    except NotParsed:
        return None
