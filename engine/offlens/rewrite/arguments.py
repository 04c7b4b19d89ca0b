"""Lets a kernel call a function that uses globals, which lie on the host: the function gets them as arguments.

    static double shifted(double x) { return x + offset; }            ... shifted(i) ...
 -> static double shifted(double x, const double offset) { ... }      ... shifted(i, offset) ...

Every call changes, so all of them must be known: the function and its calls lie in one source file.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import FUNCTIONS, Node, Unit
from offlens.kernel.c.updates import has_effect
from offlens.rewrite.edits import Edits
from offlens.rewrite.lines import declarator
from offlens.rewrite.printing.excerpts import Excerpts, without_comments
from offlens.rewrite.printing.spelling import parameter_type


@dataclass(frozen=True)
class Extension:
    """A function that gets more parameters."""

    definition: Node
    globals: tuple[Node, ...]
    declarations: tuple[Node, ...]
    calls: tuple[tuple[Node, Node], ...]  # each with the function that it stands in


class Arguments:
    def __init__(self, sources: Sources, kernels: Sequence[BoundKernel]) -> None:
        self._sources = sources
        self._written = {array.cell.key[0] for kernel in kernels for array in kernel.arrays if array.is_written}
        self._adopted: dict[tuple[str, int], Extension] = {}

    def needed_by(self, kernel: BoundKernel, stays: Callable[[Node], bool]) -> list[Extension] | None:
        """Returns None unless the kernel can then call all its callees. A global that `stays` is on the device too.

        It takes for granted that the callees' other arguments have their own types.
        """
        trace, extensions = kernel.trace, []
        edited = [*(update.statement for update in (*kernel.atomics, *kernel.nan_updates)), *trace.exits]
        if not all(map(kernel.site.statement.holds, (*edited, *trace.messages))):
            return None
        reached: dict[int, dict[int, Node]] = {}  # the globals of each function, with those of its callees
        for callee in trace.callees.values():
            definition = callee.definition
            if callee.closure:
                return None
            found = reached[definition.key] = {}
            names = _named_on_device(definition, kernel) if callee.needs_outside else []
            for named in names:
                if named.is_global and not definition.holds(named) and not stays(named):
                    found[named.key] = named
                found |= reached.get(named.key, {})
            is_member = definition.kind != "FUNCTION_DECL"
            if (found and is_member) or _has_hidden_callee(names, reached):
                return None
            if found:
                extension = self._extension(definition, tuple(sorted(found.values(), key=lambda node: node.start)))
                if extension is None or not all(self._can_pass(kernel, own, extension) for own in extension.globals):
                    return None
                extensions.append(extension)
        return extensions

    def adopt(self, extensions: Sequence[Extension]) -> None:
        self._adopted |= {(own.definition.file, own.definition.start): own for own in extensions}

    def parameters(self, extension: Extension) -> list[str]:
        return [self._parameter(variable) for variable in extension.globals]

    def change_calls(self, excerpts: Excerpts, loop: Node, in_kernel: bool) -> None:
        """Gives the calls in a ported loop their new arguments."""
        calls = [(call, own) for own in self._adopted.values() for call, _ in own.calls if loop.holds(call)]
        for call, extension in sorted(calls, key=lambda found: found[0].end):
            excerpts.change(call, f"{call.text[:-1]}{_more_arguments(call, extension, in_kernel)})")

    def change_the_rest(self, edits: Edits, ported: Sequence[Node]) -> None:
        """Changes the functions, and their calls outside the ported loops."""
        for extension in self._adopted.values():
            added = ", ".join(self.parameters(extension))
            for declaration in extension.declarations:
                start, end = _parameter_list(declaration)
                if declaration.parameters:
                    edits.splice(declaration.file, end, end, f", {added}")
                else:
                    edits.splice(declaration.file, start, end, added)
            for call, caller in extension.calls:
                if not any(loop.holds(call) for loop in ported):
                    has_them = (caller.file, caller.start) in self._adopted
                    edits.splice(call.file, call.end - 1, call.end - 1, _more_arguments(call, extension, has_them))

    def _parameter(self, variable: Node) -> str:
        type, name = variable.type, variable.name
        if type.sort == "container":
            const = "" if variable.cursor.get_usr() in self._written and not type.is_const else "const "
            return f"{const}{type.written.get_template_argument_type(0).spelling or type.element.name} *{name}"
        spelled = parameter_type(variable)
        assert spelled
        if type.sort == "array":
            return declarator(spelled, name)
        name = f"&{name}" if variable.unit.compilation.cxx else name  # a reference may change it during the call
        if type.is_const:
            return declarator(spelled, name)
        return declarator(spelled, f"const {name}") if type.sort == "pointer" else f"const {spelled} {name}"

    def _extension(self, definition: Node, variables: tuple[Node, ...]) -> Extension | None:
        unit, name = definition.unit, definition.name
        is_private = definition.cursor.linkage.name != "EXTERNAL" or any(n.name == "main" for n in unit.declarations)
        if not is_private or definition.file != unit.compilation.file or definition.cursor.specialized_template:
            return None
        declarations = [node for node in unit.declarations if node.kind in FUNCTIONS and node.key == definition.key]
        if any(node.starts_in_macro or any(own.initialiser for own in node.parameters) for node in declarations):
            return None
        if not all(map(_has_prototype, declarations)):
            return None
        calls = [
            (node, caller)
            for caller in unit.declarations
            if caller.kind in FUNCTIONS and caller.file == definition.file and name in caller.text
            for node in caller.walk()
            if node.kind == "CALL_EXPR" and node.name == name and node.target and node.target.key == definition.key
        ]
        calls = list({call.start: (call, caller) for call, caller in calls}.values())
        if not all(call.text.startswith(name) and call.text.endswith(")") for call, _ in calls):
            return None
        files = unit.compilation.reads if definition.cursor.linkage.name != "EXTERNAL" else self._code
        mentions = sum(len(re.findall(rf"\b{name}\b".encode(), self._code[file])) for file in files)
        if mentions != len(declarations) + len(calls) or any(node.file != definition.file for node in declarations):
            return None  # a macro, a template, another file or a branch of `#if` names it
        return Extension(definition, variables, tuple(declarations), tuple(calls))

    def _can_pass(self, kernel: BoundKernel, variable: Node, extension: Extension) -> bool:
        name, unit = variable.name, extension.definition.unit
        callers = [extension.definition, *(caller for _, caller in extension.calls)]
        if any(name in caller.variables or _has_namesake(caller, variable, unit) for caller in callers):
            return False
        if any(scope.spelling for scope in variable.scopes) or variable.type.is_reference or variable.type.is_volatile:
            return False
        # Under a directive that names it, a caller may see another variable than the function does.
        in_directive = rf"#\s*pragma\s+omp(\\\r?\n|.)*(\b{name}\b|default\s*\(\s*(none|\w*private))"
        if re.search(in_directive.encode(), self._code[extension.definition.file]):
            return False
        if any(_may_change(variable, call, kernel) for call, _ in extension.calls):
            return False
        return self._keeps_its_meaning(kernel, variable, extension)

    def _keeps_its_meaning(self, kernel: BoundKernel, variable: Node, extension: Extension) -> bool:
        """Whether the parameter means to the function what the global did, and the kernel has one of its type."""
        type, usr, definition = variable.type, variable.cursor.get_usr(), extension.definition
        used = (*kernel.trace.arrays, *(use.cell for use in kernel.trace.uses if not use.in_head))
        cell = next((own.lineage[0] for own in used if own.key[0] == usr), None)
        changed = (*(scalar.cell for scalar in kernel.scalars), *kernel.local_arrays, *kernel.trace.mutable)
        if cell is None or any(map(cell.overlaps, changed)):
            return False
        is_array = cell in kernel.trace.arrays and cell not in kernel.whole
        if type.sort == "container":
            is_pointer = is_array and cell not in kernel.trace.viewed and type.element.is_number
            return is_pointer and type.library_name == "vector" and _is_only_subscripted(variable, definition)
        if parameter_type(variable) is None or type.library_name:
            return False
        if type.sort == "array":
            return is_array and "sizeof" not in definition.text and _is_only_subscripted(variable, definition)
        is_value = type.is_small_value and not any(cell.overlaps(array) for array in kernel.trace.arrays)
        if not (is_array or (is_value and type.sort != "pointer")):
            return False
        address = re.compile(rf"(?<!&)&[\s(]*{variable.name}\b(?!\s*\[)".encode())
        return variable.unit.compilation.cxx or not any(map(address.search, self._code.values()))

    @cached_property
    def _code(self) -> dict[str, bytes]:
        files = {file for unit in self._sources.program.units for file in unit.reads}
        return {file: without_comments(self._sources.texts.get(file) or Path(file).read_bytes()) for file in files}


def _more_arguments(call: Node, extension: Extension, has_pointers: bool) -> str:
    """With `has_pointers`, the caller has a pointer under each vector's name."""
    names = (
        f"{own.name}.data()" if own.type.sort == "container" and not has_pointers else own.name
        for own in extension.globals
    )
    return (", " if call.arguments else "") + ", ".join(names)


def _parameter_list(function: Node) -> tuple[int, int]:
    """Returns the offsets between the parentheses."""
    depth, start = 0, 0
    for at, text, _ in function.unit.tokens(function.file, function.cursor.location.offset, function.end):
        start = start or (at + 1 if text == "(" else 0)
        depth += (text == "(") - (text == ")")
        if start and not depth:
            return start, at
    return 0, 0


def _has_prototype(function: Node) -> bool:
    """Whether its parameters are declared between its parentheses, as those of old C are not."""
    start, end = _parameter_list(function)
    are_inside = all(start <= own.start < end and own.text != own.name for own in function.parameters)
    defined = function.cursor.get_definition()
    return bool(start) and are_inside and len(function.parameters) == len(list(defined.get_arguments()))


def _named_on_device(function: Node, kernel: BoundKernel) -> list[Node]:
    """Returns the declarations that it names, outside the statements that only the host runs."""
    mentions = (node for node in function.walk() if node.kind == "DECL_REF_EXPR")
    on_host = kernel.trace.host_only
    return [node.target for node in mentions if node.target and not any(own.holds(node) for own in on_host)]


def _has_hidden_callee(names: list[Node], reached: dict[int, dict[int, Node]]) -> bool:
    """Whether one is a function of the user's that the kernel was not seen to call."""
    functions = (named for named in names if named.kind in FUNCTIONS and not named.is_system)
    return any(function.key not in reached and function.cursor.get_definition() for function in functions)


def _may_change(variable: Node, call: Node, kernel: BoundKernel) -> bool:
    """Whether working out the call's other arguments may change the global. Their order is not fixed."""
    for node in (inner for argument in call.arguments for inner in argument.walk()):
        is_users = node.kind == "CALL_EXPR" and not (node.target and node.target.is_system)
        is_known = node.target is not None and node.target.key in kernel.trace.callees
        if (is_users and not is_known) or (has_effect(node) and node.names(variable)):
            return True
    return False


def _has_namesake(caller: Node, variable: Node, unit: Unit) -> bool:
    """Whether the global's name may mean a member, or something in a namespace, in this function."""
    others = (node for node in unit.declarations if node.name == variable.name and node.key != variable.key)
    return bool(caller.scopes) and any(others)


def _is_only_subscripted(variable: Node, function: Node) -> bool:
    for node in function.walk():
        if node.kind == "DECL_REF_EXPR" and node.target and node.target.key == variable.key:
            user = next(around for around in node.ancestors() if around.bare is not node)
            is_passed = user.kind == "CALL_EXPR" and variable.type.sort == "array"
            if user.kind != "ARRAY_SUBSCRIPT_EXPR" and user.name != "operator[]" and not is_passed:
                return False
    return True
