"""Puts the loop of a standard algorithm in the place of its call, or ahead of the statement that uses its result."""

from offlens.kernel.c.lowering.algorithms import RULES, Writing
from offlens.kernel.c.lowering.texts import Lowered, Replacement, soft_lines
from offlens.kernel.c.sources import Names
from offlens.kernel.c.syntax import LOOPS, SOFT_BREAK, Node, indentation_step
from offlens.kernel.c.updates import has_effect

_CONDITIONAL = ("&&", "||", ",")


def lower(call: Node, names: Names) -> Lowered:
    if call.name not in RULES:
        raise call.refusal(f"offlens has no kernel for `{call.name}`. Write it out as a loop.", outline=False)
    if any(node.starts_in_macro and node.start == call.start for node in (call, *call.ancestors())):
        raise call.refusal("The call is inside a macro. Write it out.", outline=False)
    statement = _statement_of(call)
    arguments = [argument for argument in call.arguments if not argument.type.library_name.endswith("_policy")]
    loop = Writing(call, arguments, names, _index_name(call, names))
    result, margin, step = RULES[call.name](loop), statement.indent, indentation_step(statement)
    is_alone = statement.start == call.start and statement.end == call.end
    if not is_alone and not result:
        raise call.refusal(f"The result of `{call.name}` is used. Write it out as a loop.", outline=False)
    body = soft_lines(loop.body, margin + step).replace("\n", f"\n{margin}{step}")
    # The call's line breaks go where the port will drop them.
    spare_breaks = "\n" * (call.text.count("\n") - body.count("\n"))
    head = f"for (long {loop.index} = {loop.first}; {loop.index} < {loop.count}; ++{loop.index}{spare_breaks}) {{"
    lines = [*loop.before, head, step + body, "}"]
    needs_block = statement.parent is not None and statement.parent.kind != "COMPOUND_STMT"
    needs_block &= bool(loop.before) or not is_alone
    text = soft_lines(["{", *lines] if needs_block else lines, margin)
    closing, end = f"{SOFT_BREAK}{margin}}}" if needs_block else "", statement.statement_end
    if is_alone:
        whole = Replacement(statement.start, end, text + closing)
        return Lowered([whole], whole, text.index(head))
    ahead = Replacement(statement.start, statement.start, f"{text}{SOFT_BREAK}{margin}")
    rest = [Replacement(call.start, call.end, result), Replacement(end, end, closing)]
    return Lowered([ahead, *rest], ahead, text.index(head))


def _index_name(call: Node, names: Names) -> str:
    words = {text for _, text, _ in call.unit.tokens(call.file, call.start, call.end)}
    return "i" if "i" not in words and "i" not in call.unit.macros else names.fresh("index")


def _statement_of(call: Node) -> Node:
    """Returns the statement around the call, if the call may as well come first."""
    path = [call]
    for parent in call.ancestors():
        is_condition = parent.kind == "IF_STMT" and parent.parts[0] is path[-1]
        is_body = parent.kind in LOOPS and parent.loop_body is path[-1]
        if parent.kind == "COMPOUND_STMT" or is_body or (parent.kind == "IF_STMT" and not is_condition):
            break
        is_branch = parent.kind == "CONDITIONAL_OPERATOR" or parent.operator in _CONDITIONAL
        is_plain = parent.cursor.kind.is_expression() or parent.kind in ("VAR_DECL", "DECL_STMT", "RETURN_STMT")
        if not (is_plain or is_condition) or (is_branch and parent.parts[0] is not path[-1]):
            raise call.refusal(_own_statement(call), outline=False)
        path.append(parent)
    statement = path[-1]
    earlier = (node for node in statement.walk() if node.start < call.start and not any(node is own for own in path))
    for node in earlier:
        is_users_call = node.kind == "CALL_EXPR" and not (node.target and node.target.is_system)
        if has_effect(node) or is_users_call or (node.kind == "VAR_DECL" and call.names(node)):
            raise call.refusal(_own_statement(call), outline=False)
    return statement


def _own_statement(call: Node) -> str:
    return f"`{call.name}` is a part of a larger statement. Keep its result in a variable first."
