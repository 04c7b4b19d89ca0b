"""A loop whose counter is a pointer or an iterator gets an integer for a counter.

for (auto it = v.begin(); it != v.end(); ++it) *it = 0;
-> for (long i = 0; i < (long)v.size(); ++i) { auto it = v.begin() + i; *it = 0; }
"""

from typing import NamedTuple

from offlens.kernel.c.lowering import iterators
from offlens.kernel.c.lowering.texts import Lowered, Replacement, as_operand, one_line
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import SOFT_BREAK, Node, indentation_step
from offlens.kernel.c.updates import has_effect


class _Cursor(NamedTuple):
    variable: Node  # its declaration
    start: Node
    is_declared: bool  # in the head


def lower(loop: Node, names: Names) -> Lowered | None:
    """Returns None for any other loop. Integers beside the pointers must also step by one."""
    if loop.kind != "FOR_STMT" or loop.starts_in_macro or not all(loop.clauses):
        return None
    start, test, advance = (clause.bare for clause in loop.clauses if clause)
    cursors, stepped = _started(start), [_stepped(part) for part in _listed(advance)]
    keys = {variable.key for variable in stepped if variable}
    moving = [cursor for cursor in cursors if cursor.variable.key in keys]
    if not any(cursor.variable.type.sort == "pointer" for cursor in moving) or len(moving) != len(stepped):
        return None
    if any(_changes(loop.loop_body, cursor.variable) for cursor in cursors):
        return None
    count = _count(test, moving, [cursor for cursor in cursors if cursor not in moving])
    if count is None:
        return None
    words = {text for _, text, _ in loop.unit.tokens(loop.file, loop.start, loop.end)}
    index = "i" if "i" not in words and "i" not in loop.unit.macros else names.fresh("index")
    used = [cursor for cursor in cursors if loop.loop_body.names(cursor.variable) or not cursor.is_declared]
    statements = [_statement(cursor, f" + {index}" if cursor in moving else "") for cursor in used]
    return _replacing(loop, f"for (long {index} = 0; {index} < {count}; ++{index}", statements)


def _replacing(loop: Node, head: str, statements: list[str]) -> Lowered:
    body, inner = loop.loop_body, loop.indent + indentation_step(loop)
    is_block = body.kind == "COMPOUND_STMT"
    head_end = body.start + 1 if is_block else body.start
    breaks = "\n" * loop.unit.text(loop.file, loop.start, head_end).count("\n")
    text = f"{head}{breaks}) {{" + "".join(f"{SOFT_BREAK}{inner}{statement}" for statement in statements)
    is_on_next_line = is_block and not loop.unit.text(loop.file, head_end, body.end).partition("\n")[0].strip()
    opening = Replacement(loop.start, head_end, text if is_on_next_line else f"{text}{SOFT_BREAK}{inner}")
    closing = [] if is_block else [Replacement(body.statement_end, body.statement_end, f"{SOFT_BREAK}{loop.indent}}}")]
    return Lowered([opening, *closing], opening, 0)


def _statement(cursor: _Cursor, step: str) -> str:
    variable, value = cursor.variable, as_operand(cursor.start) + step if step else one_line(cursor.start)
    if not cursor.is_declared:
        return f"{variable.name} = {value};"
    type = (
        "auto"
        if variable.type.is_iterator or "auto" in variable.text.partition("=")[0]
        else variable.type.written.spelling
    )
    return f"{type}{'' if type.endswith('*') else ' '}{variable.name} = {value};"


def _listed(node: Node) -> list[Node]:
    node = node.bare
    is_list = node.kind == "BINARY_OPERATOR" and node.operator == ","
    return [inner for part in node.parts for inner in _listed(part)] if is_list else [node]


def _started(start: Node) -> list[_Cursor]:
    if start.kind == "DECL_STMT":
        cursors = [_Cursor(part, part.initialiser, True) for part in start.parts if part.initialiser]
        return cursors if len(cursors) == len(start.parts) else []
    found = []
    for part in _listed(start):
        target = part.arguments[0].bare.target if part.operator in ("=", "operator=") else None
        if target is None or target.kind not in ("VAR_DECL", "PARM_DECL") or part.arguments[-1].names(target):
            return []
        found.append(_Cursor(target, part.arguments[-1], False))
    return found


def _stepped(node: Node) -> Node | None:
    """Returns the variable of `++p` or `p++`."""
    is_step = node.operator.removeprefix("operator").strip("x") == "++"
    return node.arguments[0].bare.target if is_step and node.arguments[0].bare.kind == "DECL_REF_EXPR" else None


def _changes(code: Node, variable: Node) -> bool:
    for node in code.walk():
        is_operator = node.kind == "CALL_EXPR" and node.name.removeprefix("operator") in ("++", "--", "+=", "-=", "=")
        is_address = node.kind == "UNARY_OPERATOR" and node.operator == "&"
        target = node.arguments[0].bare if has_effect(node) or is_operator or is_address else None
        if target and target.kind == "DECL_REF_EXPR" and target.names(variable):
            return True
    return False


def _count(test: Node, moving: list[_Cursor], fixed: list[_Cursor]) -> str | None:
    is_rewritten = test.operator == "!" and test.arguments[0].bare.operator == "operator=="  # C++20's `!=`
    test = test.arguments[0].bare if is_rewritten else test
    if not is_rewritten and test.operator.removeprefix("operator") not in ("!=", "<"):
        return None
    left, end = test.arguments[0].bare, test.arguments[-1]
    counter = next((cursor for cursor in moving if left.kind == "DECL_REF_EXPR" and left.names(cursor.variable)), None)
    end = next((cursor.start for cursor in fixed if end.bare.target is cursor.variable), end)
    starts = [end, *(cursor.start for cursor in (*moving, *fixed))]
    if counter is None or any(start.names(cursor.variable) for start in starts for cursor in (*moving, *fixed)):
        return None
    if counter.variable.type.is_integer:
        return f"(long){as_operand(end)} - (long){as_operand(counter.start)}"
    return iterators.count(counter.start, end)
