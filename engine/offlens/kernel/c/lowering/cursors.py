"""A loop that steps pointers or iterators gets an integer for a counter.

for (auto it = v.begin(); it != v.end(); ++it) *it = 0;
-> for (long i = 0; i < (long)v.size(); ++i) { auto it = v.begin() + i; *it = 0; }
"""

from dataclasses import dataclass

from offlens.kernel.c.liveness import is_live
from offlens.kernel.c.lowering import iterators
from offlens.kernel.c.lowering.texts import Lowered, Replacement, as_operand, soft_lines, with_texts
from offlens.kernel.c.pragmas import pragma_start
from offlens.kernel.c.sources import Names, Site
from offlens.kernel.c.syntax import LOOPS, SOFT_BREAK, Node, indentation_step
from offlens.kernel.c.updates import has_effect
from offlens.kernel.c.walk import cells

_SKIPPING = ("IF_STMT", "SWITCH_STMT", "CONDITIONAL_OPERATOR", "LAMBDA_EXPR", "CXX_UNARY_EXPR", *LOOPS)


@dataclass(frozen=True)
class _Cursor:
    """A variable that the head sets or that each iteration steps by one."""

    variable: Node  # its declaration
    first: str  # its value ahead of the first iteration, as an operand
    start: Node | None  # the same, if the head gives it


def lower(site: Site, names: Names) -> Lowered | None:
    """Returns None for any other loop. Integers beside the pointers must also step by one."""
    loop = site.statement
    if loop.kind not in ("FOR_STMT", "WHILE_STMT") or loop.starts_in_macro:
        return None
    start, test, advance = loop.clauses
    in_head = [_stepped(part) for part in _listed(advance)] if advance else []
    in_body = _stepped_in(loop.loop_body, loop)
    stepped = {variable.key: variable for variable in (*in_head, *in_body) if variable}
    has_pointer = any(variable.type.sort == "pointer" for variable in stepped.values())
    cursors = _started(start.bare) if start else []
    if test is None or cursors is None or not has_pointer or len(stepped) != len(in_head) + len(in_body):
        return None
    ahead = []
    for variable in (own for key, own in stepped.items() if all(cursor.variable.key != key for cursor in cursors)):
        cursors.append(_Cursor(variable, names.fresh(f"{variable.name}_first"), None))
        ahead.append(_declaration(variable, cursors[-1].first, variable.name))
    moving = [cursor for cursor in cursors if cursor.variable.key in stepped]
    count = _count(test.bare, moving, cursors)
    body_steps = {variable.key for variable in in_body}
    if count is None or not all(_only_steps(own.variable, loop, own.variable.key in body_steps) for own in cursors):
        return None
    for cursor in cursors:  # what code after the loop sees is set first, since the body has variables of its own
        if not loop.holds(cursor.variable) and is_live(cells.variable(cursor.variable, True, site.function), site):
            distance = f" + ({count} > 0 ? {count} : 0)" if cursor in moving else ""
            ahead.append(f"{cursor.variable.name} = {f'{cursor.first}{distance}'.removeprefix('0 + ')};")
    if ahead and pragma_start(loop) is not None:
        return None
    words = {text for _, text, _ in loop.unit.tokens(loop.file, loop.start, loop.end)}
    index = "i" if "i" not in words and "i" not in loop.unit.macros else names.fresh("index")
    statements = [
        _declaration(cursor.variable, cursor.variable.name, cursor.first + (f" + {index}" if cursor in moving else ""))
        for cursor in cursors
        if loop.loop_body.names(cursor.variable)
    ]
    return _replacing(loop, ahead, f"for (long {index} = 0; {index} < {count}; ++{index}", statements)


def _replacing(loop: Node, ahead: list[str], head: str, statements: list[str]) -> Lowered:
    body, inner = loop.loop_body, loop.indent + indentation_step(loop)
    is_block = body.kind == "COMPOUND_STMT"
    needs_block = bool(ahead) and (loop.parent is None or loop.parent.kind != "COMPOUND_STMT")
    lead = soft_lines([*(["{"] if needs_block else []), *ahead, ""], loop.indent)
    head_end = body.start + 1 if is_block else body.start
    breaks = "\n" * loop.unit.text(loop.file, loop.start, head_end).count("\n")
    text = f"{lead}{head}{breaks}) {{" + "".join(f"{SOFT_BREAK}{inner}{statement}" for statement in statements)
    is_on_next_line = is_block and not loop.unit.text(loop.file, head_end, body.end).partition("\n")[0].strip()
    opening = Replacement(loop.start, head_end, text if is_on_next_line else f"{text}{SOFT_BREAK}{inner}")
    closing = f"{SOFT_BREAK}{loop.indent}}}" * (needs_block + (not is_block))
    return Lowered([opening, Replacement(body.statement_end, body.statement_end, closing)], opening, len(lead))


def _declaration(variable: Node, name: str, value: str) -> str:
    is_deduced = variable.type.is_iterator or "auto" in variable.text.partition("=")[0]
    type = "auto" if is_deduced else variable.type.written.spelling.removesuffix("restrict").removesuffix("__")
    if variable.type.sort == "array":  # a parameter
        type = f"{variable.type.element.written.spelling} *"
    return f"{type}{'' if type.endswith('*') else ' '}{name} = {value};"


def _listed(node: Node) -> list[Node]:
    node = node.bare
    is_list = node.kind == "BINARY_OPERATOR" and node.operator == ","
    return [inner for part in node.parts for inner in _listed(part)] if is_list else [node]


def _started(start: Node) -> list[_Cursor] | None:
    """Returns None if the clause does more than set variables. One may start from another, as in `end = p + n`."""
    given: list[tuple[Node | None, Node | None]]
    if start.kind == "DECL_STMT":
        given = [(part, part.initialiser) for part in start.parts]
    else:
        assignments = [part for part in _listed(start) if part.operator in ("=", "operator=")]
        if len(assignments) < len(_listed(start)):
            return None
        given = [(part.arguments[0].bare.target, part.arguments[-1]) for part in assignments]
    found: list[_Cursor] = []
    for at, (variable, value) in enumerate(given):
        if variable is None or value is None or variable.kind not in ("VAR_DECL", "PARM_DECL"):
            return None
        if any(later and value.names(later) for later, _ in given[at:]) or any(map(has_effect, value.walk())):
            return None
        earlier = {cursor.variable: cursor.first for cursor in found if value.names(cursor.variable)}
        found.append(_Cursor(variable, f"({with_texts(value, earlier)})" if earlier else as_operand(value), value))
    return found


def _stepped(node: Node) -> Node | None:
    """Returns the variable of `++p` or `p++`."""
    is_step = node.operator.removeprefix("operator").strip("x") == "++"
    return node.arguments[0].bare.target if is_step and node.arguments[0].bare.kind == "DECL_REF_EXPR" else None


def _stepped_in(body: Node, loop: Node) -> list[Node]:
    """Returns the local pointers that every iteration steps, as in `*out++ = x`."""
    if any(node.kind in ("CONTINUE_STMT", "GOTO_STMT") for node in body.walk()):
        return []
    found = []
    for node in body.walk():
        variable = _stepped(node) if node.kind in ("UNARY_OPERATOR", "CALL_EXPR") else None
        around = [outer for outer in node.ancestors() if body.holds(outer) and outer is not loop] if variable else []
        is_certain = not any(outer.kind in _SKIPPING or outer.operator in ("&&", "||") for outer in around)
        if variable and is_certain and variable.type.sort in ("pointer", "array") and not body.holds(variable):
            found.append(variable)
    return found


def _only_steps(variable: Node, loop: Node, steps_in_body: bool) -> bool:
    """Whether the body changes it only by its one step, and no callee can see it."""
    changes = 0
    for node in loop.loop_body.walk():
        is_operator = node.kind == "CALL_EXPR" and node.name.removeprefix("operator") in ("++", "--", "+=", "-=", "=")
        is_address = node.kind == "UNARY_OPERATOR" and node.operator == "&"
        target = node.arguments[0].bare if has_effect(node) or is_operator or is_address else None
        changes += bool(target and target.kind == "DECL_REF_EXPR" and target.names(variable))
    return changes == steps_in_body and not variable.is_global and not variable.type.is_reference


def _count(test: Node, moving: list[_Cursor], cursors: list[_Cursor]) -> str | None:
    is_rewritten = test.operator == "!" and test.arguments[0].bare.operator == "operator=="  # C++20's `!=`
    test = test.arguments[0].bare if is_rewritten else test
    if not is_rewritten and test.operator.removeprefix("operator") not in ("!=", "<"):
        return None
    left, end = test.arguments[0].bare, test.arguments[-1]
    counter = next((cursor for cursor in moving if _is(left, cursor)), None)
    if counter is None or any(end.names(cursor.variable) for cursor in moving) or any(map(has_effect, end.walk())):
        return None
    bound = next((cursor for cursor in cursors if _is(end, cursor)), None)
    end = bound.start if bound and bound.start else end
    firsts = {cursor.variable: cursor.first for cursor in cursors if end.names(cursor.variable)}
    is_ahead = end.bare.operator in ("+", "operator+") and _is(end.bare.arguments[0], counter)
    if is_ahead and not any(map(end.bare.arguments[-1].names, firsts)):
        return f"(long){as_operand(end.bare.arguments[1])}"
    starts_alone = counter.start and not any(counter.start.names(cursor.variable) for cursor in cursors)
    if counter.start and starts_alone and not firsts and not counter.variable.type.is_integer:
        return iterators.count(counter.start, end)
    last = f"({with_texts(end, firsts)})" if firsts else as_operand(end)
    if not counter.variable.type.is_integer:
        return f"{last} - {counter.first}"
    return f"(long){last}" if counter.first == "0" else f"(long){last} - (long){counter.first}"


def _is(expression: Node, cursor: _Cursor) -> bool:
    return expression.bare.kind == "DECL_REF_EXPR" and expression.names(cursor.variable)
