"""The symbols that a specification part declares, with their types and shapes."""

from __future__ import annotations

import string
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from offlens.kernel.fortran.expressions import Expressions
from offlens.kernel.fortran.symbols import Bounds, Scope, Sort, Symbol, Type
from offlens.kernel.fortran.syntax import Node, all_of_kind, items, kind, name_of, names
from offlens.kernel.symbolic.values import ONE

# In gfortran and flang, a kind is the number of bytes.
_KINDS = {
    "iso_fortran_env": {"int8": 1, "int16": 2, "int32": 4, "int64": 8, "real32": 4, "real64": 8, "real128": 16},
    "iso_c_binding": {"c_bool": 1, "c_int": 4, "c_long": 8, "c_size_t": 8, "c_int32_t": 4, "c_int64_t": 8}
    | {"c_float": 4, "c_double": 8, "c_float_complex": 4, "c_double_complex": 8},
}
_DIGITS = {"selected_real_kind": {4: 6, 8: 15, 16: 33}, "selected_int_kind": {1: 2, 2: 4, 4: 9, 8: 18}}  # by kind
_MOST_SINGLE_EXPONENT = 37

DefaultTypes = Mapping[str, Type]  # by the keyword that declares them


def default_types(flags: Collection[str]) -> DefaultTypes:
    integer = 8 if "-fdefault-integer-8" in flags else 4
    real = 8 if "-fdefault-real-8" in flags else 4
    double = 8 if "-fdefault-double-8" in flags else 2 * real
    return {
        "integer": Type(Sort.INTEGER, integer),
        "byte": Type(Sort.INTEGER, 1),
        "logical": Type(Sort.LOGICAL, integer),
        "real": Type(Sort.REAL, real),
        "double precision": Type(Sort.REAL, double),
        "complex": Type(Sort.COMPLEX, 2 * real),
        "double complex": Type(Sort.COMPLEX, 2 * double),
        "character": Type(Sort.CHARACTER),
    }


def usual_implicit_types(defaults: DefaultTypes) -> dict[str, Type]:
    return {letter: defaults["integer" if "i" <= letter <= "n" else "real"] for letter in string.ascii_lowercase}


def intrinsic_module(name: str) -> dict[str, Symbol]:
    """Returns the kinds that one of the language's own modules names."""
    parameter = Symbol(Type(Sort.INTEGER, 4), attributes=frozenset({"parameter"}))
    return {constant: replace(parameter, constant=number) for constant, number in _KINDS.get(name, {}).items()}


class Declarations:
    """Enters what statements declare into a scope, where it hides what the host and modules have by that name."""

    def __init__(self, scope: Scope, defaults: DefaultTypes) -> None:
        self._scope, self._defaults, self._expressions = scope, defaults, Expressions(scope)
        self.declared: set[str] = set()

    def read(self, statement: Node) -> None:
        form = kind(statement)
        if form == "Implicit_Part":
            for inner in statement.children:
                self.read(inner)
        elif form == "Implicit_Stmt":
            self._read_implicit(statement.children[0])
        elif form == "Type_Declaration_Stmt":
            self._read_entities(*statement.children)
        elif form == "Dimension_Stmt":
            for name, shape in statement.children[0]:
                self.note(name_of(name), shape=shape)
        elif form == "Parameter_Stmt":
            for definition in all_of_kind(statement, "Named_Constant_Def"):
                self.note(name_of(definition.children[0]), attributes={"parameter"}, start=definition.children[1])
        elif form in ("Common_Stmt", "Pointer_Stmt", "Equivalence_Stmt"):
            for array in all_of_kind(statement, "Common_Block_Object", "Pointer_Decl"):
                self.note(name_of(array.children[0]), shape=array.children[1])
            for name in names(statement) if form != "Common_Stmt" else ():
                self.note(name, attributes={form.removesuffix("_Stmt").lower()})

    def note(
        self,
        name: str,
        type: Type | None = None,
        shape: Node = None,
        attributes: Collection[str] = (),
        start: Node = None,
    ) -> None:
        """Adds to what is known of a name of this scope."""
        symbol = self._scope.symbols[name] if name in self.declared else self._scope.undeclared(name)
        symbol = replace(symbol, type=type or symbol.type, attributes=symbol.attributes.union(attributes))
        if shape is not None:
            symbol = replace(symbol, shape=self._shape(shape), is_assumed_size=kind(shape) == "Assumed_Size_Spec")
        if start is not None and "parameter" in attributes and symbol.type.sort is Sort.INTEGER:
            symbol = replace(symbol, constant=self._constant(start))
        self.declared.add(name)
        self._scope.symbols[name] = symbol

    def _read_implicit(self, rules: Node) -> None:
        if isinstance(rules, str):  # `implicit none`
            self._scope.implicit = {}
            return
        for rule in rules.children:
            for letters in all_of_kind(rule, "Letter_Spec"):
                first, last = letters.children
                for code in range(ord(first), ord(last or first) + 1):
                    self._scope.implicit[chr(code).lower()] = self.type(rule.children[0])

    def _read_entities(self, declared_type: Node, listed: Node, entities: Node) -> None:
        attributes = {str(attribute).lower() for attribute in items(listed)}
        common_shape = next((found.children[1] for found in all_of_kind(listed, "Dimension_Attr_Spec")), None)
        for entity in entities.children:
            name, shape, length, start = entity.children
            type = self.type(declared_type)
            if length:  # `real x*8`
                type = replace(type, size_bytes=self._constant(length))
            own_attributes = attributes | {"save"} if start else attributes
            self.note(name_of(name), type, shape or common_shape, own_attributes, start and start.children[1])

    def type(self, node: Node) -> Type:
        if kind(node) == "Declaration_Type_Spec":
            return Type(Sort.DERIVED)
        keyword, selector = node.children
        type = self._defaults.get(keyword.lower(), Type())
        if kind(selector) != "Kind_Selector":
            return type
        number = self._constant(selector.children[1])
        is_pair = type.sort is Sort.COMPLEX and selector.children[0] != "*"  # `complex(8)` is `complex*16`
        return Type(type.sort, 2 * number if number and is_pair else number)

    def _shape(self, node: Node) -> tuple[Bounds, ...]:
        if kind(node) == "Assumed_Size_Spec":
            leading, last_lower = node.children
            pairs = [*(dimension.children for dimension in items(leading)), (last_lower, None)]
        else:
            pairs = [dimension.children for dimension in node.children]
        integer = self._expressions.integer
        return tuple(
            Bounds(integer(lower) if lower else ONE, integer(upper) if upper else None) for lower, upper in pairs
        )

    def _constant(self, node: Node) -> int | None:
        if kind(node) in ("Intrinsic_Function_Reference", "Part_Ref"):
            function, arguments = name_of(node.children[0]), items(node.children[1])
            if function == "kind":
                return self._kind_of(arguments[0])
            if function in _DIGITS:
                return self._selected_kind(_DIGITS[function], arguments)
        return self._expressions.integer(node).constant

    def _kind_of(self, literal: Node) -> int | None:
        if kind(literal) not in ("Real_Literal_Constant", "Int_Literal_Constant"):
            return None
        digits, suffix = literal.children
        if suffix:
            return int(suffix) if suffix.isdecimal() else self._scope.symbol(suffix.lower()).constant
        keyword = "integer" if digits.isdecimal() else "double precision" if "D" in digits else "real"
        return self._defaults[keyword].size_bytes

    def _selected_kind(self, digits_by_kind: Mapping[int, int], arguments: Sequence[Node]) -> int | None:
        """Returns the least kind that has the digits, and for a real the exponent, that the arguments ask for."""
        wanted = {"p": 0, "r": 0}
        for keyword, argument in zip("pr", arguments, strict=False):
            is_named = kind(argument) == "Actual_Arg_Spec"
            number = self._constant(argument.children[1] if is_named else argument)
            if number is None:
                return None
            wanted[name_of(argument.children[0]) if is_named else keyword] = number
        if 1 in digits_by_kind:  # of integers, whose one argument is named `r`
            return next((size for size, digits in digits_by_kind.items() if digits >= max(wanted.values())), None)
        least = 8 if wanted["r"] > _MOST_SINGLE_EXPONENT else 4
        return next((size for size, digits in digits_by_kind.items() if digits >= wanted["p"] and size >= least), None)
