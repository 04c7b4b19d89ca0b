"""The macros and types that a C loop's kernel needs in its companion file."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence

from offlens.kernel.c.syntax import FUNCTIONS, IDENTIFIER, RECORDS, Macro, Node, Unit
from offlens.kernel.c.trace import Callee

_CXX_KEYWORDS = """new delete class template this operator try catch throw private public protected friend virtual
namespace using typename export explicit mutable concept requires and or not xor compl"""
CXX_KEYWORDS = frozenset(_CXX_KEYWORDS.split())
_TYPES = (*RECORDS, "ENUM_DECL", "TYPEDEF_DECL")
_NUMBERS = {"int": r"\d{1,9}", "double": r"(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?", "float": r"[\d.]+(e[-+]?\d+)?f"}
# A companion has these anyway, or C++ has what they define built in.
_NEVER_ADDED = "assert float limits math stdint stdio stdlib string stdbool stdalign iso646 tgmath complex"
_COMMENT = re.compile(r'//.*|/\*(?s:.*?)\*/|"[^"\n]*"')


def words_in(texts: Iterable[str]) -> set[str]:
    return set(IDENTIFIER.findall(_COMMENT.sub("", "\n".join(texts))))


def _number_type(macro: Macro) -> str | None:
    text = "".join(macro.tokens).lower().removeprefix("(").removesuffix(")").removeprefix("-")
    return next((type for type, pattern in _NUMBERS.items() if re.fullmatch(pattern, text)), None)


class Definitions:
    """Headers are included. What cannot move out of a C file is copied, and a call checks that numbers are the same."""

    def __init__(
        self, code: Node, function: Node, copies: Sequence[Callee], lines: Sequence[str], shared: Collection[str]
    ) -> None:
        """The `lines` stand for `code`, which lies in `function`. The shared header defines the `shared` names."""
        own_unit, main_file = code.unit, code.unit.compilation.file
        self._macros: dict[str, Macro] = {}
        self._types: dict[str, list[Node]] = {}
        units = dict.fromkeys([*(callee.definition.unit for callee in copies), own_unit])
        self._headers = {file: unit for unit in units for file in includable(unit) if file != code.file}
        for unit in units:
            self._collect(unit, code, function)
        needed = self._closure(words_in(lines))
        types = [node for word in needed for node in self._types.get(word, ())]
        functions = [node for node in own_unit.declarations if node.kind in FUNCTIONS and node.name in needed]
        self.includes = self._includes(units, needed, [*types, *functions])
        self.system_headers = _system_headers(units, needed - {*self._macros, *self._types})
        is_shared = {id(node) for word in shared for node in self._types.get(word, ()) if node.file == code.file}
        copied = {id(node): node for node in types if node.file not in self._headers and id(node) not in is_shared}
        self._copied_types = sorted(copied.values(), key=lambda node: node.start)
        macros = [self._macros[word] for word in sorted(needed) if word in self._macros and word not in shared]
        self._copied_macros = [macro for macro in macros if macro.file and macro.file not in self._headers]
        numbers = ((macro.name, _number_type(macro)) for macro in self._copied_macros if macro.name in own_unit.macros)
        self.fixed = {name: type for name, type in numbers if type}
        self.needs_copies = bool(self._copied_types or self._copied_macros)
        includes = (node for node in own_unit.directives("INCLUSION_DIRECTIVE") if node.file == main_file)
        last = max((node.start for node in includes if _included(node) in self.includes), default=0)
        defined = (macro for macros in own_unit.macros.values() for macro in macros if macro.file == main_file)
        self.settings = [macro for macro in defined if macro.start < last and not macro.name.startswith("_")]

    def _collect(self, unit: Unit, loop: Node, function: Node) -> None:
        for name, macros in unit.macros.items():
            earlier = [macro for macro in macros if macro.file != loop.file or macro.start < loop.start]
            self._macros |= {name: earlier[-1]} if earlier else {}
        local = [node for node in function.walk() if not loop.holds(node)] if unit is function.unit else []
        declared = [node for node in (*unit.declarations, *local) if node.kind in _TYPES]
        found: dict[str, list[Node]] = {}
        for node in declared:
            outer = max(
                (holder for holder in declared if holder.holds(node)), key=lambda holder: holder.end - holder.start
            )
            for name in (node.name, *(child.name for child in node.children if child.kind == "ENUM_CONSTANT_DECL")):
                found.setdefault(name, []).append(outer)
        self._types |= found

    def _closure(self, words: set[str]) -> set[str]:
        found = list(words)
        for word in found:
            texts = [node.text for node in self._types.get(word, ())]
            texts += [" ".join(self._macros[word].tokens)] if word in self._macros else []
            found += words_in(texts) - set(found)
        return set(found)

    def _includes(self, units: Iterable[Unit], needed: set[str], types: list[Node]) -> list[str]:
        defining = {*(self._macros[word].file for word in needed if word in self._macros), *(n.file for n in types)}
        if defining.isdisjoint(self._headers):
            return []
        directives = (node for unit in units for node in unit.directives("INCLUSION_DIRECTIVE") if not node.is_system)
        included = (_included(node) for node in directives if node.file not in self._headers)
        return [file for file in dict.fromkeys(included) if file in self._headers]

    def around(self, function: list[str], name: str) -> list[str]:
        """They end with the function, since the next may come from a place where the names mean something else."""
        hidden = [macro.name for macro in self._copied_macros]
        lines = [f'#pragma push_macro("{name}")' for name in hidden]
        for macro in self._copied_macros:
            lines += [f"#ifndef {macro.name}", *f"#define {macro.text}".split("\n"), "#endif"]
        if self._copied_types:
            types = [line for node in self._copied_types for line in f"{node.text};".split("\n")]
            function = [f"namespace {name}_scope {{", *types, *function, "}"]
        return [*lines, *function, *(f'#pragma pop_macro("{name}")' for name in hidden)]


def _system_headers(units: Iterable[Unit], words: set[str]) -> list[str]:
    """Returns the headers by which the user's files get these macros and types, such as `sys/param.h` for `MIN`."""
    found = []
    for unit in units:
        defined = (node for kind in ("MACRO_DEFINITION", "TYPEDEF_DECL") for node in unit.directives(kind))
        files = {node.file for node in defined if node.name in words and node.is_system}
        directives = [node for node in unit.directives("INCLUSION_DIRECTIVE") if files]
        first_by_file = {_included(node): node for node in reversed(directives)}
        for file in sorted(files):
            while file in first_by_file and first_by_file[file].is_system:
                file = first_by_file.pop(file).file
            found += [first_by_file[file].name] if file in first_by_file else []
    return [name for name in dict.fromkeys(found) if name.removesuffix(".h") not in _NEVER_ADDED.split()]


def _included(directive: Node) -> str:
    return directive.unit.real_path(directive.cursor.get_included_file().name)


def includable(unit: Unit) -> set[str]:
    """The headers that a second unit may include, which is none if one of them defines a symbol."""
    headers = set(unit.compilation.reads) - {unit.compilation.file}
    for node in (
        declared
        for declared in unit.declarations
        if declared.file in headers and declared.kind in (*FUNCTIONS, "VAR_DECL")
    ):
        storage = node.cursor.storage_class.name
        is_defined = node.cursor.is_definition() or (node.kind == "VAR_DECL" and storage != "EXTERN")
        if is_defined and storage != "STATIC" and "inline" not in node.text.partition("(")[0]:
            return set()
    return headers
