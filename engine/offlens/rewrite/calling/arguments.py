"""Decides what a kernel's callees must be given, since globals, members and vectors lie on the host."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.places import Cell
from offlens.kernel.c.syntax import FUNCTIONS, Node
from offlens.kernel.c.trace import Callee
from offlens.rewrite.calling.extensions import Extension
from offlens.rewrite.calling.parameters import Parameter, Parameters, Way, is_on_this, mentions, names_outside, usr
from offlens.rewrite.calling.signatures import Head, call_site, calls_in, has_other_definition, head_of
from offlens.rewrite.printing import stand_ins

_SCOPES = ("CXX_THIS_EXPR", "NAMESPACE_REF", "TYPE_REF")
_ARITHMETIC = ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR", "CONDITIONAL_OPERATOR")


class NoWayError(Exception):
    """A function cannot be given what it needs."""


def _require(condition: object) -> None:
    if not condition:
        raise NoWayError


class Arguments:
    def __init__(
        self, kernel: BoundKernel, parameters: Parameters, stays: Callable[[Node], bool], has_own_types: bool
    ) -> None:
        """A global that `stays` is on the device too. With `has_own_types`, the kernel's objects have theirs."""
        self._kernel, self._trace, self._parameters, self._stays = kernel, kernel.trace, parameters, stays
        self._has_stand_ins = kernel.site.cxx and not has_own_types
        self.copied = [callee for callee in self._trace.callees.values() if self._stays_a_copy(callee)]

    def extensions(self) -> dict[str, Extension]:
        """Returns those that let the kernel call all but the `copied`, by their functions' `usr`."""
        found: dict[str, Extension] = {}
        for callee in self._trace.callees.values():
            if callee.copied and callee not in self.copied and (extension := self._extension(callee, found)):
                found[usr(callee.definition)] = extension
        for extension in found.values():
            self._check_calls(extension)
        return found

    def _owners(self, callee: Callee) -> list[Cell]:
        """Returns the objects that it is called on, in whose place the kernel has something of another type."""
        methods = self._trace.methods if self._has_stand_ins else {}
        return [owner for owner, callees in methods.items() if callee.definition.key in callees]

    def _stays_a_copy(self, callee: Callee) -> bool:
        """A lambda goes into the kernel. So does a mere accessor, such as `x(i) { return m_x[i]; }`."""
        if callee.closure:
            return True
        definition, owners = callee.definition, self._owners(callee)
        if not owners or any(owner.key == stand_ins.THIS for owner in owners):
            return False
        statements = definition.body.parts if definition.body else []
        if len(statements) != 1 or statements[0].kind != "RETURN_STMT":
            return False
        if any(node.kind in _ARITHMETIC for node in statements[0].walk()):
            return False
        callees = self._trace.callees.values()
        if any(calls_in(definition, other.definition) for other in callees):
            return False
        callers = (other.definition for other in callees if other.owner)
        return not any(is_on_this(call) for caller in callers for call in calls_in(caller, definition))

    def _extension(self, callee: Callee, inner: dict[str, Extension]) -> Extension | None:
        """Returns None if the function serves as it is. `inner` has the extensions of its own callees."""
        definition, owners = callee.definition, self._owners(callee)
        variables = self._variables(callee, inner, bool(owners))
        any_type = frozenset(callee.loose if self._has_stand_ins else ())
        if not (variables or any_type or owners):
            return None
        _require(definition.name.isidentifier() and definition.kind in ("FUNCTION_DECL", "CXX_METHOD"))
        _require(definition.cursor.specialized_template is None and not definition.cursor.is_virtual_method())
        _require(all(own.name and not own.type.written.spelling.endswith("&&") for own in definition.parameters))
        _require(not any("(" in stand_ins.type_name(owner.type) for owner in owners))
        _require(len({variable.name for variable in variables}) == len(variables))
        added = tuple(self._parameter(variable, definition, owners) for variable in variables)
        extension = Extension(added, any_type, bool(owners), definition, self._heads(definition))
        if _has_conditionals(definition):  # whose other branches would need edits too
            _require(not owners and all(parameter.way is Way.AS_IT_IS for parameter in added))
        _require(not has_other_definition(definition))
        if extension.is_template:
            _require(definition.unit is self._kernel.site.unit)
            declared = (head.declaration.parameters[number] for head in extension.heads for number in any_type)
            _require(not any(own.initialiser for own in declared))
        return extension

    def _variables(self, callee: Callee, inner: dict[str, Extension], with_members: bool) -> list[Node]:
        """Returns those that it and its callees name, outside the statements that only the host runs."""
        definition, found = callee.definition, dict[str, Node]()
        called = {usr(other.definition) for other in self._trace.callees.values()}
        for node in definition.walk() if callee.needs_outside or with_members else ():
            named = node.target if node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") else None
            if named is None or any(statement.holds(node) for statement in self._trace.host_only):
                continue
            if named.kind in FUNCTIONS and usr(named) in inner:
                variables = [parameter.variable for parameter in inner[usr(named)].added]
                found |= {usr(own): own for own in variables if own.is_global or is_on_this(node)}
            elif named.kind in FUNCTIONS:  # which the kernel must have been seen to call
                _require(named.is_system or usr(named) in called or not named.cursor.get_definition())
            elif names_outside(node) and not definition.holds(named) and not self._stays(named):
                found |= {usr(named): named} if named.is_global or with_members else {}
        _require(with_members or all(own.is_global for own in found.values()))
        return sorted(found.values(), key=lambda variable: (variable.is_global, variable.file, variable.start))

    def _parameter(self, variable: Node, definition: Node, owners: list[Cell]) -> Parameter:
        parameter, name = self._parameters.of(variable, definition, owners), variable.name
        if parameter is None:
            raise NoWayError
        _require(name not in definition.variables)
        if variable.is_global or any(owner.key == stand_ins.THIS for owner in owners):  # the loop names it
            _require(name not in self._kernel.site.function.variables)
        own = mentions(definition, variable)
        for node in own:
            is_bare = parameter.way is not Way.ADDRESS and not any(part.bare.kind in _SCOPES for part in node.children)
            _require(is_bare or not node.starts_in_macro)
            _require(not any(around.kind == "LAMBDA_EXPR" for around in node.ancestors()))
            _require(node.kind == "DECL_REF_EXPR" or is_on_this(node))
        namesakes = (node for node in definition.walk() if node.name == name and node not in own)
        _require(not any(node.kind == "DECL_REF_EXPR" or is_on_this(node) for node in namesakes))
        if variable.is_global and variable.qualified_name == name:  # which the old head's scope must not hide
            others = (node for node in definition.unit.declarations if node.name == name and usr(node) != usr(variable))
            _require(not definition.scopes or not any(others))
        return parameter

    def _heads(self, definition: Node) -> tuple[Head, ...]:
        units = dict.fromkeys([self._kernel.site.unit, *(own.definition.unit for own in self._trace.callees.values())])
        declarations = {
            (node.file, node.start): node
            for unit in units
            for node in unit.declarations
            if node.kind in FUNCTIONS and node.name == definition.name and usr(node) == usr(definition)
        }
        heads = [head_of(node, len(definition.parameters)) for node in declarations.values()]
        _require(all(heads) and (definition.file, definition.start) in declarations)
        return tuple(head for head in heads if head)

    def _check_calls(self, extension: Extension) -> None:
        site, definition = self._kernel.site, extension.definition
        callees = [callee.definition for callee in self._trace.callees.values()]
        for code in (site.statement, *callees):
            for call in calls_in(code, definition):
                _require(_has_exact_types(call, extension))
                if is_forwarded_by_stand_in(call, extension):
                    _require(not any(parameter.variable.is_global for parameter in extension.added))
                    continue
                _require(call_site(call))
                _require(not (extension.is_made_static and call.starts_in_macro and call.operands))
        if site.is_template or self._kernel.atomics:  # whose text is edited without its tree
            _require(not _is_overloaded(definition, site.unit.declarations))


def is_forwarded_by_stand_in(call: Node, extension: Extension) -> bool:
    """Whether it is like `grid.at(i)`, which stays as it is, since the kernel's `grid` has such a function."""
    return extension.is_made_static and not is_on_this(call)


def _has_conditionals(definition: Node) -> bool:
    return bool(re.search(r"^\s*#\s*if", definition.text, re.MULTILINE))


def _has_exact_types(named: Node, extension: Extension) -> bool:
    """A template does not convert its arguments, as from a class to its base."""
    call = next(around for around in named.ancestors() if around.bare is not named)
    given = [argument.bare.type.name for argument in call.arguments]
    wanted = {number: extension.definition.parameters[number].type.name for number in extension.any_type}
    return call.kind == "CALL_EXPR" and all(given[number : number + 1] == [type] for number, type in wanted.items())


def _is_overloaded(definition: Node, declarations: Collection[Node]) -> bool:
    functions = (node for node in declarations if node.kind in (*FUNCTIONS, "FUNCTION_TEMPLATE"))
    return any(node.name == definition.name and usr(node) != usr(definition) for node in functions)
