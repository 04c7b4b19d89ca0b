"""Which declarations and expressions must agree on the type of a `std::vector`.

A vector in shared memory has another allocator, and so another type. That spreads to all that exchanges it whole:

    void fill(std::vector<double> &v);        // changes with `a`, and so does every other argument of `fill`
    std::vector<double> a(n), *p = &a;
    std::vector<double> b(a.begin(), a.end());  // stays

Whatever has such a type has a slot for each level: 1 for vectors of anything else, 2 for vectors of those, and so on.
Slots that must agree are joined.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from clang import cindex

from offlens.common.source_text import decoded
from offlens.kernel.c.syntax import FUNCTIONS, RECORDS, Node, Unit
from offlens.rewrite.memory.spellings import Spot, Texts, is_called, spot_of

_CALLABLE = (*FUNCTIONS, "FUNCTION_TEMPLATE")
_CLASSES = (*RECORDS, "CLASS_TEMPLATE", "CLASS_TEMPLATE_PARTIAL_SPECIALIZATION")
_TYPEDEFS = ("TYPEDEF_DECL", "TYPE_ALIAS_DECL", "TYPE_ALIAS_TEMPLATE_DECL")
_GROUPS = ("TRANSLATION_UNIT", "NAMESPACE", "LINKAGE_SPEC")
_DISGUISED = "vectors behind a `void *` or a derived class"


class Slot(NamedTuple):
    holder: Hashable
    level: int


class Holder(NamedTuple):
    """A declaration or an expression, with the number of levels of vectors in its type."""

    key: Hashable
    levels: int

    @property
    def slots(self) -> list[Slot]:
        return [Slot(self.key, level) for level in range(1, self.levels + 1)]


_NO_VECTOR = Holder(None, 0)


@dataclass(frozen=True)
class Extent:
    start: int
    end: int
    holders: tuple[Holder, ...]


@cache
def levels_in(type_name: str) -> int:
    """Returns how deeply vectors nest in a type."""
    deepest, is_vector = 0, list[bool]()
    for bracket in re.findall(r"\bvector<|[<>]", type_name):
        if bracket == ">":
            del is_vector[-1:]
        else:
            is_vector.append(bracket != "<")
            deepest = max(deepest, sum(is_vector))
    return deepest


def arguments_end(code: bytes, offset: int) -> int | None:
    """Returns the offset of the `>` that closes the arguments after the word `vector`, if it has any."""
    opening = re.compile(rb"vector\s*<").match(code, offset)
    depth, parentheses = 1, 0
    for found in re.compile(rb"[<>();]").finditer(code, opening.end()) if opening else ():
        parentheses += (found[0] == b"(") - (found[0] == b")")
        if not parentheses:
            depth += (found[0] == b"<") - (found[0] == b">")
        if not depth or found[0] == b";":
            return None if depth else found.start()
    return None


class VectorFlow:
    def __init__(self, texts: Texts, units: Iterable[Unit]) -> None:
        self._texts = texts
        self._parents: dict[Slot, Slot] = {}
        self.spellings: dict[Spot, Node] = {}  # each `vector` that is written, with what it gives the type of
        self.extents: dict[str, list[Extent]] = defaultdict(list)  # by file
        self.declarations: dict[str, list[tuple[Node, Holder]]] = defaultdict(list)  # by name
        self.elements: dict[str, set[Slot]] = defaultdict(set)  # the innermost slots, by the type of the elements
        self.called: dict[str, tuple[Node, list[Holder]]] = {}  # functions that take or give vectors, by symbol
        self.defined: set[str] = set()
        self._visited: set[Hashable] = set()
        self._waiting: list[Node] = []
        self._type_names: dict[tuple[Unit, int], str] = {}
        self._names = {"vector"}  # of all outside functions that leads to a vector
        self._visit_what_names_vectors(list(units))

    def _visit_what_names_vectors(self, units: list[Unit]) -> None:
        """Most code names no vector, and walking it would take most of the time."""
        outermost = [node for unit in units for node in unit.declarations if _is_outermost(node)]
        unvisited = {node: self._words(node) for node in outermost}
        macros = [macro for unit in units for definitions in unit.macros.values() for macro in definitions]
        known = 0
        while known < len(self._names):
            known = len(self._names)
            self._names |= {macro.name for macro in macros if not self._names.isdisjoint(macro.tokens)}
            self._waiting = [node for node, words in unvisited.items() if not self._names.isdisjoint(words)]
            for node in self._waiting:
                del unvisited[node]
            while self._waiting:
                self._visit_once(self._waiting.pop())

    def _words(self, node: Node) -> set[str]:
        return set(re.findall(r"\w+", decoded(self._texts.code(node.file)[node.start : node.end])))

    def join(self, *slots: Slot) -> None:
        for slot in slots:
            self._parents[self.root(slot)] = self.root(slots[0])

    def root(self, slot: Slot) -> Slot:
        """Returns the slot that stands for all that are joined with this one."""
        while (parent := self._parents.get(slot, slot)) != slot:
            self._parents[slot] = self._parents.get(parent, parent)
            slot = parent
        return slot

    def _agree(self, one: Holder, other: Holder) -> None:
        for pair in zip(one.slots, other.slots, strict=False):
            self.join(*pair)

    def _type_name(self, unit: Unit, type: cindex.Type) -> str:
        key = unit, type.data[0]
        if key not in self._type_names:
            self._type_names[key] = type.get_canonical().spelling if type.data[0] else ""
        return self._type_names[key]

    def _declared(self, declaration: Node) -> Holder:
        """A function stands for its result. A template and its instantiations are one holder."""
        cursor = declaration.cursor
        if declaration.kind == "TYPE_ALIAS_TEMPLATE_DECL":
            return self._declared(declaration.children[-1])
        type_name = self._type_name(
            declaration.unit, cursor.result_type if declaration.kind in _CALLABLE else cursor.type
        )
        if not levels_in(type_name) or declaration.kind in _CLASSES:
            return _NO_VECTOR
        holder = Holder((declaration.file, cursor.location.offset, declaration.name), levels_in(type_name))
        if declaration.kind != "PARM_DECL" and (symbol := cursor.get_usr()):
            self._agree(holder, Holder(symbol, holder.levels))
        self._note_elements(holder, type_name)
        return holder

    def _note_elements(self, holder: Holder, type_name: str) -> None:
        code = type_name.encode()
        start = code.rfind(b"vector<")
        self.elements[type_name[start + len("vector<") : arguments_end(code, start)]].update(holder.slots[:1])

    def _parameters(self, function: Node) -> list[Holder]:
        """The same for all declarations of a function, and for virtual functions of one name."""
        own = function.parameters or [child for child in function.children if child.kind == "PARM_DECL"]
        holders = [self._declared(parameter) for parameter in own]
        signatures = [function.cursor.get_usr()]
        if function.kind == "CXX_METHOD" and function.cursor.is_virtual_method():
            signatures.append(f"virtual {function.name}")
        for position, holder in enumerate([self._declared(function), *holders]):
            for signature in signatures:
                self._agree(holder, Holder((signature, position), holder.levels))
        return holders

    def _visit_once(self, declaration: Node) -> None:
        key = declaration.file, declaration.start, declaration.cursor.get_usr(), declaration.kind
        if key not in self._visited:
            self._visited.add(key)
            self._visit(declaration, _NO_VECTOR)

    def _visit(self, node: Node, result: Holder) -> Holder:
        """Joins what a node makes agree, and returns it as a holder. `result` is that of the function around it."""
        if node.kind in _CALLABLE:
            result = self._function(node)
        elif node.kind == "LAMBDA_EXPR":
            result = Holder((node.file, node.start, "operator()"), 9)
        if node.kind in _CLASSES:
            inner = [self._visit(child, _NO_VECTOR) for child in node.children]
            parts = [held for child, held in zip(node.children, inner, strict=True) if _is_part(child)]
            self._note_extent(node, parts, head_only=True)
            return _NO_VECTOR
        inner = [self._visit(child, result) for child in node.children]
        if node.kind == "RETURN_STMT" and inner:
            self._agree(result, inner[-1])
        elif node.kind == "CXX_FOR_RANGE_STMT":
            self._hub(node, inner)
        elif node.kind == "CXX_BASE_SPECIFIER":
            holder = Holder(_DISGUISED, levels_in(self._type_name(node.unit, node.cursor.type)))
            self._spell(node, holder)
            self._names.update([node.parent.name] if holder.levels and node.parent else [])
            return holder
        elif node.cursor.kind.is_declaration():
            return self._declaration(node, inner)
        elif node.cursor.kind.is_expression():
            return self._expression(node, inner)
        return _NO_VECTOR

    def _function(self, function: Node) -> Holder:
        self._parameters(function)
        if function.cursor.is_definition() or function.cursor.is_default_method():
            self.defined.add(function.cursor.get_usr())
        if function.kind in ("CONSTRUCTOR", "CXX_METHOD") and function.cursor.is_default_method():
            owner = function.unit.declaration(function.scopes[0])
            self._note_extent(function, [self._declared(part) for part in owner.children if part.kind == "FIELD_DECL"])
        return self._declared(function)

    def _declaration(self, node: Node, inner: list[Holder]) -> Holder:
        holder = self._declared(node)
        if node.kind in _CALLABLE:
            for child, value in zip(node.children, inner[1:], strict=False):
                if child.kind == "MEMBER_REF" and child.target:  # in a constructor's list
                    self._agree(self._declared(child.target), value)
        elif node.kind in ("UNEXPOSED_DECL", "TEMPLATE_TYPE_PARAMETER"):  # a structured binding, or a default type
            self._spell(node, self._hub(node, [holder, *inner]))
        else:
            for value in inner:
                self._agree(holder, value)
            self._note_extent(node, [holder])
        if holder.levels:
            self._spell(node, holder)
        if node.name and (holder.levels or (node.kind in _CALLABLE and any(held.levels for held in inner))):
            named = [holder, *self._parameters(node)] if node.kind in _CALLABLE else [holder]
            self.declarations[node.name] += ((node, held) for held in named if held.levels)
            if not any(outer.kind in _CALLABLE for outer in node.ancestors()):
                self._names.add(node.name.partition("<")[0])
        return holder

    def _expression(self, node: Node, inner: list[Holder]) -> Holder:
        type_name = self._type_name(node.unit, node.cursor.type)
        names_one = node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR", "CALL_EXPR")
        target = node.target if names_one and node.target and not node.target.is_system else None
        if target and target.kind in _CALLABLE:
            self._follow(target)
        if node.kind == "LAMBDA_EXPR":
            used = (use.target for use in node.walk() if use.kind == "DECL_REF_EXPR" and use.target)
            captured = [self._declared(variable) for variable in used if not variable.is_system]
            self._note_extent(node, captured, head_only=True)
            return _NO_VECTOR
        if node.kind == "CALL_EXPR" and target and target.kind in _CALLABLE:
            inner = self._user_call(node, target, inner)
        elif node.kind == "CALL_EXPR":
            inner = self._library_call(node, inner)
        elif node.kind == "INIT_LIST_EXPR" and not levels_in(type_name):
            inner = self._aggregate(node, inner)
        elif target and target.kind in _CALLABLE:
            inner = [] if is_called(node) else [self._declared(target), *self._parameters(target)]
        elif target:
            inner = [self._declared(target), *(inner if node.kind != "MEMBER_REF_EXPR" else ())]
            self._follow(target)
        elif _is_cast(node) and _disguises(node, type_name, self._type_name(node.unit, node.operands[0].cursor.type)):
            inner = [*inner, Holder(_DISGUISED, max(inner[-1].levels, levels_in(type_name)))]
        levels = levels_in(type_name)
        spells = any(child.kind in ("TEMPLATE_REF", "TYPE_REF") for child in node.children)
        if not levels and not spells and not any(held.levels for held in inner):
            return _NO_VECTOR
        hub = self._hub(node, inner, levels)
        hub = Holder(hub.key, max(hub.levels, self._spell(node, hub)))
        self._note_extent(node, [hub])
        if levels:
            self._note_elements(hub, type_name)
        passes_on = type_name.startswith(("<bound member", "<dependent", "<overloaded", "type-parameter"))
        is_template_name = spells and node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR")
        return hub if passes_on or is_template_name else Holder(hub.key, levels)

    def _hub(self, node: Node, holders: list[Holder], levels: int = 0) -> Holder:
        """Returns the node as a holder that agrees with all of these."""
        hub = Holder((node.file, node.start, node.end, node.key), max([levels, *(held.levels for held in holders)]))
        for holder in (hub, *holders):
            self._agree(hub, holder)
        return hub

    def _follow(self, declaration: Node) -> None:
        """The tree of a unit holds a template only as written. Its instantiations are reached from their uses."""
        cursor = declaration.cursor
        owners = (cursor, *declaration.scopes) if declaration.kind in (*_CALLABLE, "FIELD_DECL") else ()
        is_instantiated = any(owner.specialized_template is not None for owner in owners)
        if is_instantiated or (declaration.kind in _CALLABLE and declaration.is_lambda):
            definition = cursor.get_definition()
            self._waiting.append(declaration if definition is None else declaration.unit.declaration(definition))

    def _user_call(self, call: Node, function: Node, inner: list[Holder]) -> list[Holder]:
        """Joins each argument with its parameter, and returns what the call's value agrees with."""
        parameters, result = self._parameters(function), self._declared(function)
        given = {argument.data[1] for argument in call.cursor.get_arguments()}
        arguments = [held for child, held in zip(call.children, inner, strict=True) if child.cursor.data[1] in given]
        takes_object = call.name.startswith("operator") and function.kind == "CXX_METHOD"
        is_infix = takes_object and call.children and call.children[0].kind != "MEMBER_REF_EXPR"
        for parameter, argument in zip(parameters, arguments[1:] if is_infix else arguments, strict=False):
            self._agree(parameter, argument)
        if any(held.levels for held in (result, *parameters)) and not function.cursor.is_pure_virtual_method():
            self.called[function.cursor.get_usr()] = function, [result, *parameters]
        return [result, *(held for child, held in zip(call.children, inner, strict=True) if _names_type(child))]

    def _library_call(self, call: Node, inner: list[Holder]) -> list[Holder]:
        """Returns what must agree. An algorithm takes iterators of any type, but must give back the one it got."""
        is_kept = call.type.is_iterator and not (call.parent and call.parent.kind.endswith("_STMT"))
        is_returned = call.type.is_iterator and call.parent is not None and call.parent.kind == "RETURN_STMT"
        compares = call.name.startswith("operator")
        found = []
        for child, holder in zip(call.children, inner, strict=True):
            if not child.cursor.kind.is_expression():
                continue
            is_function = child.bare.kind == "DECL_REF_EXPR" and child.bare.name == call.name
            if is_function and not any(map(_names_type, child.bare.children)):
                continue
            is_loose = child.type.is_iterator and not (is_kept or is_returned or compares)
            if not is_loose or holder.levels > 1:
                found.append(holder)
            found += self._called_back(child, "operator()")
        if re.match("emplace|make_(unique|shared)", call.name) and any(held.levels for held in found):
            made = call.children[0].operands[0] if call.name.startswith("emplace") else call
            found += self._constructors(made)
        return found

    def _called_back(self, argument: Node, name: str) -> list[Holder]:
        """Returns the parameters and results of a lambda or a function object that the library is given."""
        if argument.type.kind != "RECORD" or argument.type.library_name:
            return []
        methods = [argument.unit.declaration(method) for method in argument.type.methods if method.spelling == name]
        return [held for method in methods for held in (self._declared(method), *self._parameters(method))]

    def _constructors(self, owner: Node) -> list[Holder]:
        """Returns the parameters of the constructors of what a container or a smart pointer holds."""
        type = owner.type.element if owner.type.library_name else owner.type
        members = type.declaration.get_children() if type.kind == "RECORD" and not type.library_name else ()
        constructors = (owner.unit.declaration(member) for member in members if member.kind.name == "CONSTRUCTOR")
        return [held for constructor in constructors for held in self._parameters(constructor)]

    def _aggregate(self, values: Node, inner: list[Holder]) -> list[Holder]:
        if values.type.kind == "RECORD" and any(held.levels for held in inner):
            fields = [self._declared(values.unit.declaration(field)) for field, _ in values.type.fields]
            for field, value, holder in zip(fields, values.children, inner, strict=False):
                named = [part.target for part in value.children if part.kind == "MEMBER_REF" and part.target]
                self._agree(self._declared(named[-1]) if named else field, holder)
        return []

    def _spell(self, node: Node, holder: Holder) -> int:
        """Joins a holder with the `vector` words and typedefs in its type, and returns how many levels they have."""
        words: list[tuple[Spot, int]] = []
        named: list[tuple[Spot, Holder]] = []
        for child in node.children:
            target = child.target if child.kind in ("TEMPLATE_REF", "TYPE_REF") else None
            if target and target.is_system and target.name == "vector" and not _is_by_compiler(node):
                spot = spot_of(node.unit, child.cursor.location)
                code = self._texts.code(spot.file) if self._texts.has(spot, "vector") else b""
                words.append((spot, arguments_end(code, spot.offset) or spot.offset))
            elif target and target.kind in _TYPEDEFS and not target.is_system:
                named.append((spot_of(node.unit, child.cursor.location), self._declared(target)))
                if target.kind == "TYPE_ALIAS_TEMPLATE_DECL":  # it may stand at any level
                    self.join(*named[-1][1].slots[:1], *holder.slots)
        depths = {spot: typedef.levels for spot, typedef in named}
        for spot, end in sorted(words, reverse=True):
            inside = (depth for at, depth in depths.items() if at.file == spot.file and spot.offset < at.offset < end)
            depths[spot] = 1 + max(inside, default=0)
        deepest = max(depths.values(), default=0)
        hidden = max(0, holder.levels - deepest) if node.cursor.kind.is_declaration() else 0  # in a template's argument
        for spot, _ in words:
            self.spellings.setdefault(spot, node)
            self.join(Slot(spot, 0), Slot(holder.key, depths[spot] + hidden))
        for _, typedef in named:
            self._agree(Holder(holder.key, typedef.levels), typedef)
        return deepest

    def _note_extent(self, node: Node, holders: list[Holder], head_only: bool = False) -> None:
        """The compiler places the copies that it writes for a class or a lambda at their head."""
        if kept := tuple(holder for holder in holders if holder.levels):
            brace = self._texts.code(node.file).find(b"{", node.start, node.end) if head_only else -1
            self.extents[node.file].append(Extent(node.start, node.end if brace < 0 else brace, kept))


def _is_outermost(declaration: Node) -> bool:
    around = declaration.cursor.lexical_parent
    return declaration.kind not in _GROUPS and (around is None or around.kind.name in _GROUPS)


def _is_by_compiler(node: Node) -> bool:
    """Whether it lies in a copy or an assignment that the compiler has written for a class."""
    return any(outer.kind in FUNCTIONS and outer.cursor.is_default_method() for outer in node.ancestors())


def _is_part(member: Node) -> bool:
    return member.kind in ("FIELD_DECL", "CXX_BASE_SPECIFIER")


def _names_type(node: Node) -> bool:
    return node.kind in ("TEMPLATE_REF", "TYPE_REF")


def _is_cast(node: Node) -> bool:
    return node.kind.endswith(("CAST_EXPR", "UNEXPOSED_EXPR")) and len(node.operands) == 1


def _disguises(cast: Node, to: str, source: str) -> bool:
    """Whether a cast turns a vector's address into another, or back, or a derived class into its vector."""
    if bool(levels_in(to)) == bool(levels_in(source)):
        return False
    other = cast.operands[0].type if levels_in(to) else cast.type
    is_derived = levels_in(to) > 0 and other.kind == "RECORD" and any(base.library_name for base in other.bases)
    return is_derived or (other.kind == "POINTER" and cast.type.kind == cast.operands[0].type.kind)
