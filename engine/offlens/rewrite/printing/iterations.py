"""One iteration of a C loop as a function in a header, so that the C file and its companion share the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.c.bound import BoundKernel, ElementReduction
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import LOOPS, Node
from offlens.kernel.c.updates import Update
from offlens.kernel.kernel import Role
from offlens.rewrite.calling.atomics import is_compound
from offlens.rewrite.lines import braced, declarator, wrapped
from offlens.rewrite.printing import directives
from offlens.rewrite.printing.excerpts import ChangeCalls, Excerpts
from offlens.rewrite.printing.spelling import parameter_type, run_time_rows, written_type
from offlens.rewrite.printing.stand_ins import can_have_own_types

_ATOMIC_DIRECTIVE = re.compile(r"\s*#\s*pragma\s+omp\s+atomic")


@dataclass(frozen=True)
class Iteration:
    definition: list[str]
    name: str
    arguments: list[str]  # the same in the C file and in the kernel
    results_in_c: list[str]  # then the addresses of the elements that it sums into, and of flags, which C has none of
    own: frozenset[Cell]  # the loop's temporaries, which the function declares for itself

    def call(self, results: Sequence[str]) -> list[str]:
        return wrapped(f"{self.name}(", [*self.arguments, *results], ");")


def outer_variables(kernel: BoundKernel) -> list[Cell]:
    """Returns those that an iteration uses, with the counters first."""
    trace = kernel.trace
    counters = [dimension.variable for dimension in trace.dimensions if dimension.variable]
    used = (*trace.arrays, *kernel.local_arrays, *(use.cell for use in trace.uses if not use.in_head))
    outer = [cell for cell in dict.fromkeys(cell.lineage[0] for cell in used) if cell not in counters]
    outer.sort(key=lambda cell: (cell.declaration.is_global, cell.declaration.start, cell.name))
    return [*counters, *outer]


def has_own_types(kernel: BoundKernel) -> bool:
    """Whether a kernel in C++ can give each variable the type that it has in C."""
    declarations = (cell.declaration for cell in outer_variables(kernel))
    return all(parameter_type(own) or run_time_rows(own) for own in declarations) and can_have_own_types(kernel)


def shared_iteration(
    kernel: BoundKernel, name: str, names: Names, change_calls: ChangeCalls, constants: set[str]
) -> Iteration | None:
    """Returns None where the body cannot be shared. The header defines the `constants`."""
    if not _can_be_a_function(kernel):
        return None
    trace, code = kernel.trace, kernel.trace.dimensions[-1].statement.loop_body
    excerpts = Excerpts()
    variables = _Variables(kernel, names, excerpts)
    for cell in outer_variables(kernel):
        is_used = variables.is_named(cell.declaration) or (cell.declaration.is_global and bool(trace.callees))
        if is_used and not (cell.declaration.is_global and cell.name in constants) and not variables.add(cell):
            return None
    for dimension in trace.dimensions[:-1]:
        declared = (node for statement in dimension.before_inner for node in statement.walk())
        if not all(
            variables.add_inner(node) for node in declared if node.kind == "VAR_DECL" and variables.is_named(node)
        ):
            return None
    if not directives.can_move(code, variables.by_value, variables.changeable):
        return None
    results = _results(kernel, names, excerpts)
    change_calls(excerpts, code, True)
    for update in _own_atomics(kernel):
        excerpts.change(update.target, f"OFFLENS_ATOMIC({update.target.text})")
    is_wrapped = bool(trace.continues) and (bool(variables.closing) or any(n.starts_in_macro for n in trace.continues))
    for node in () if is_wrapped else trace.continues:
        excerpts.change(node, "return")
    body = [own for line in excerpts.inside(code) for own in _only_in_c(line)]
    body = braced("do", body, " while (0);") if is_wrapped else body
    head = wrapped(f"OFFLENS_STATIC void {name}(", [*variables.parameters, *results] or ["void"], ")")
    definition = [*head[:-1], *braced(head[-1], [*variables.opening, *body, *variables.closing])]
    return Iteration(definition, name, variables.arguments, list(results.values()), frozenset(variables.own))


def _results(kernel: BoundKernel, names: Names, excerpts: Excerpts) -> dict[str, str]:
    """Has the body leave its sums and its errors at addresses. Returns those parameters, each with C's argument."""
    trace, results = kernel.trace, {}
    for reduction in kernel.element_reductions:
        name = names.fresh(f"{reduction.element.array.name}_element")
        type = _element_type(reduction)
        results[f"{type} *{name}"] = f"&{reduction.element.text}"
        for node in (node for update in reduction.updates for node in _targets(update)):
            excerpts.change(node, f"(*{name})")
    if trace.messages:
        name = names.fresh("messages")
        results[f"int *{name}"] = "0"
        for number, node in enumerate(trace.messages):
            excerpts.change(node, f"OFFLENS_MESSAGE({name}, {1 << number}, {node.text})")
    if trace.exits:
        name = names.fresh("failure")
        results[f"int *{name}"] = "0"
        for number, node in enumerate(trace.exits, 1):
            excerpts.change(node, f"OFFLENS_EXIT({name}, {number}, {node.text})")
    return results


def _element_type(reduction: ElementReduction) -> str:
    """Returns it as the array's declaration spells it, if that is an array of such numbers."""
    array = reduction.element.array
    spelled = parameter_type(array.declaration) or ""
    if array.type.element.is_number and spelled.endswith("*"):
        return spelled.rstrip(" *")
    return str(reduction.updates[0].target.type.written.spelling)


def _targets(update: Update) -> list[Node]:
    """Returns both `sum[0]` of `sum[0] = sum[0] + x`."""
    return [node for node in update.statement.walk() if node.bare is node and node.key in update.mentions]


class _Variables:
    """How the function gets each variable that the body names."""

    def __init__(self, kernel: BoundKernel, names: Names, excerpts: Excerpts) -> None:
        self._kernel, self._names, self._excerpts = kernel, names, excerpts
        self._code = kernel.trace.dimensions[-1].statement.loop_body
        self._scalars = {scalar.cell: scalar.stated for scalar in kernel.scalars}
        self.parameters: list[str] = []
        self.arguments: list[str] = []
        self.opening: list[str] = []
        self.closing: list[str] = []
        self.own: list[Cell] = []
        self.by_value: list[str] = []
        self.changeable: list[str] = []  # with the effect that a change had in the loop
        updates = (update for reduction in kernel.element_reductions for update in reduction.updates)
        self._replaced = [node for update in updates for node in _targets(update)]

    def is_named(self, declaration: Node) -> bool:
        return bool(self._mentions(declaration))

    def add(self, cell: Cell) -> bool:
        """Returns whether there is a way."""
        kernel, declaration, name = self._kernel, cell.declaration, cell.name
        type, stated = parameter_type(declaration) or "", self._scalars.get(cell)
        is_temporary = bool(stated and stated.role is Role.PRIVATE and not stated.needs_start and not stated.is_live)
        is_counter = any(cell == dimension.variable for dimension in kernel.trace.dimensions)
        is_changed = any(map(cell.overlaps, (*self._scalars, *kernel.trace.mutable, *kernel.trace.arrays)))
        if (is_temporary or cell in kernel.local_arrays) and not is_counter and not self._is_named_outside(declaration):
            self.own.append(cell)
            self.changeable.append(name)
            self.opening.append(f"{declarator(written_type(declaration) or '', name)};")
            return written_type(declaration) is not None
        if rows := run_time_rows(declaration):
            self._pass(f"OFFLENS_ARRAY_{rows[0]}D({rows[1]}, {name})", f"OFFLENS_PASS_{rows[0]}D({name})")
            return not stated and not self._has_size_taken(declaration)
        if cell.type.sort == "record" and (is_changed or not cell.type.is_small_value):
            self._pass(declarator(f"{type} *", name), f"&{name}")
            return self._follow_pointer(declaration)
        if stated and not is_counter and cell not in kernel.local_arrays:
            address = self._names.fresh(f"{name}_so_far")
            self._pass(declarator(type, f"*{address}"), f"&{name}")
            is_read = stated.role is not Role.LAST or stated.needs_start or self._is_named_outside(declaration)
            self.opening.append(f"{declarator(type, name)}{f' = *{address}' if is_read else ''};")
            self.closing.append(f"*{address} = {name};")
            self.changeable += [name] if is_read else []
        else:
            self._pass(declarator(type, name), name)
        return cell.is_pointer or cell.type.sort != "array" or not self._has_size_taken(declaration)

    def add_inner(self, declaration: Node) -> bool:
        """Does the same for a variable that is declared ahead of an inner loop of the range, and only read there."""
        type = parameter_type(declaration)
        self._pass(declarator(type or "", declaration.name), declaration.name)
        return bool(type) and declaration.type.sort != "array"

    def _pass(self, parameter: str, argument: str) -> None:
        self.parameters.append(parameter)
        self.arguments.append(argument)
        if argument.isidentifier():
            self.by_value.append(argument)

    def _mentions(self, declaration: Node) -> list[Node]:
        named = (node for node in self._code.walk() if node.kind == "DECL_REF_EXPR" and node.names(declaration))
        return [node for node in named if not any(target.holds(node) for target in self._replaced)]

    def _is_named_outside(self, declaration: Node) -> bool:
        """Whether the loops of the range name it outside the body."""
        named = (node for node in self._kernel.site.statement.walk() if node.kind == "DECL_REF_EXPR")
        return any(not self._code.holds(node) and node.names(declaration) for node in named)

    def _has_size_taken(self, declaration: Node) -> bool:
        users = (next(n for n in node.ancestors() if n.bare is not node) for node in self._mentions(declaration))
        return any(user.kind in ("CXX_UNARY_EXPR", "UNARY_OPERATOR") and user.text[0] != "*" for user in users)

    def _follow_pointer(self, declaration: Node) -> bool:
        """Turns `grid.width` into `grid->width`. That must be all that the body does with it, or else `&grid`."""
        name = declaration.name
        for node in self._mentions(declaration):
            user = next(around for around in node.ancestors() if around.bare is not node)
            if node.starts_in_macro or node.text != name:
                return False
            if user.kind == "MEMBER_REF_EXPR" and user.text == f"{name}.{user.name}":
                self._excerpts.change(user, f"{name}->{user.name}")
            elif user.text == f"&{name}":
                self._excerpts.change(user, name)
            else:
                return False
        return bool(self._mentions(declaration))


def _can_be_a_function(kernel: BoundKernel) -> bool:
    trace, code = kernel.trace, kernel.trace.dimensions[-1].statement.loop_body
    updates = (update for reduction in kernel.element_reductions for update in reduction.updates)
    edited = [*trace.messages, *(node for update in updates for node in _targets(update))]
    if kernel.gaps or any(node.starts_in_macro or not code.holds(node) for node in edited):
        return False
    if any(
        not own.variable or own.variable.name not in (own.counter.index.text, *_inductions(kernel))
        for own in trace.dimensions
    ):
        return False
    if any(node.kind == "GOTO_STMT" for node in code.walk()):
        return False
    if not code.variables.isdisjoint(cell.name for cell in outer_variables(kernel)):
        return False
    if any(_is_local_type(node.target, code) for node in code.walk() if node.kind in ("TYPE_REF", "DECL_REF_EXPR")):
        return False
    # The kernel looks for a NaN after the call, so no second update may come first.
    watched = [update.target.text for update in kernel.nan_updates]
    is_once = len(set(watched)) == len(watched) and all(_runs_once(update, code) for update in kernel.nan_updates)
    return is_once and all(is_compound(update) and code.holds(update.statement) for update in _own_atomics(kernel))


def _own_atomics(kernel: BoundKernel) -> list[Update]:
    return [update for update in kernel.atomics if kernel.site.statement.holds(update.statement)]


def _inductions(kernel: BoundKernel) -> list[str]:
    return [cell.name for cell in kernel.trace.at_start]


def _is_local_type(declaration: Node | None, code: Node) -> bool:
    """Whether it is a type or an enumerator that the loop's function declares outside the body."""
    if declaration is None or declaration.kind in ("VAR_DECL", "PARM_DECL", "FUNCTION_DECL") or code.holds(declaration):
        return False
    return any(scope.kind.name == "FUNCTION_DECL" for scope in declaration.scopes)


def _runs_once(update: Update, code: Node) -> bool:
    is_in_loop = any(around.kind in LOOPS and code.holds(around) for around in update.statement.ancestors())
    return update.target.bare.kind == "DECL_REF_EXPR" and not is_in_loop


def _only_in_c(line: str) -> list[str]:
    return ["#ifndef __cplusplus", line, "#endif"] if _ATOMIC_DIRECTIVE.match(line) else [line]
