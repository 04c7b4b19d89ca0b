"""Recognises statements that only accumulate: `s += x`, `s = s * x`, `if (x < m) m = x`, `m = std::max(m, x)`."""

from dataclasses import dataclass
from enum import Enum
from itertools import pairwise, starmap

from offlens.kernel.c import libclang
from offlens.kernel.c.memberwise import Memberwise
from offlens.kernel.c.syntax import LOOPS, Node
from offlens.kernel.c.types import Type

_COMPOUND = {"+=": "+", "-=": "+", "*=": "*", "&=": "&", "|=": "|", "^=": "^"}
_FAMILY = {"+": "+", "-": "+", "*": "*", "&": "&", "|": "|", "^": "^", "&&": "&&", "||": "||"}
_NEUTRAL = {"+": "0", "*": "1", "&": "~0", "|": "0", "^": "0", "&&": "1", "||": "0"}
_EXTREMES = {"min": "min", "max": "max", "fmin": "min", "fmax": "max", "fminf": "min", "fmaxf": "max"}


class OnNan(Enum):
    """What an update of a minimum or a maximum does with a NaN."""

    SKIPS = "skips"  # `if (x > m) m = x` passes over one in `x`, and keeps one in `m`
    DROPS = "drops"  # `fmax` loses either
    TAKES = "takes"  # `m = m > x ? m : x` takes `x`, and forgets all before it. So the order matters


@dataclass(frozen=True)
class Update:
    statement: Node
    target: Node
    operator: str  # + * & | ^ && || min max, and = for a constant
    mentions: frozenset[int]  # the keys of the nodes that name the target
    operand: str | None  # what is accumulated, or None where a macro hides it
    on_nan: OnNan = OnNan.SKIPS
    noted: Node | None = None  # the `at` of `if (x < m) m = x, at = i`
    memberwise: Memberwise | None = None  # the statement, if this is one member's part of it


def has_atomic(operator: str, type: Type) -> bool:
    return type.is_number and type.size_bytes in (4, 8) and operator not in ("&&", "||")


def same(one: Node, other: Node) -> bool:
    one, other = one.bare, other.bare
    if (one.kind, one.operator, len(one.parts)) != (other.kind, other.operator, len(other.parts)):
        return False
    if one.kind.endswith("LITERAL"):
        return libclang.constant(one.cursor) == libclang.constant(other.cursor)
    if one.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and one.target is not other.target:
        return False
    return not has_effect(one) and all(map(same, one.parts, other.parts))


def has_effect(node: Node) -> bool:
    assigns = node.kind == "COMPOUND_ASSIGNMENT_OPERATOR" or (node.kind == "BINARY_OPERATOR" and node.operator == "=")
    return assigns or (node.kind == "UNARY_OPERATOR" and node.operator.strip("x") in ("++", "--"))


def _assignment_to(target: Node) -> Node | None:
    """The plain assignment that a node is, or is the left side of."""
    found = next(filter(has_effect, (target, *target.ancestors())), None)
    is_own = found and found.operator == "=" and (found is target or found.parts[0].bare is target.bare)
    return found if is_own else None


def assigned_constant(target: Node) -> int | None:
    """The 1 of `bad = 1`, for the node that writes `bad`. None unless that is an integer which the compiler knows."""
    assignment = _assignment_to(target)
    number = libclang.constant(assignment.parts[1].cursor) if assignment else None
    return number if isinstance(number, int) else None


def assigned_number(target: Node) -> str | None:
    """The same for any number, as text. So `0.0` and `-0.0` differ."""
    assignment = _assignment_to(target)
    number = libclang.constant(assignment.parts[1].cursor) if assignment else None
    return None if number is None else repr(number)


def as_store(target: Node) -> Update | None:
    """The statement `a[k] = value;` as an update, if it is no more than that and no macro hides it."""
    assignment = _assignment_to(target)
    if assignment is None or assignment.parent is None or assignment.starts_in_macro:
        return None
    written, value = assignment.parts
    is_body = assignment.parent.kind in LOOPS and assignment.parent.loop_body is assignment
    is_statement = is_body or assignment.parent.kind in ("COMPOUND_STMT", "IF_STMT")
    if not is_statement or not _is_written_out(written, "=", value) or written.type.kind == "ENUM":
        return None
    if assignment.parent.kind == "IF_STMT" and assignment.parent.parts[0] is assignment:
        return None
    return Update(assignment, written, "=", frozenset({written.bare.key}), value.text)


def _is_written_out(left: Node, operator: str, right: Node) -> bool:
    """Whether the operator stands between its operands in the file, and not in a macro."""
    unit, after = left.unit, left.unit.skip_blanks(left.file, left.end)
    found = unit.text(left.file, after, after + len(operator)) == operator
    return found and unit.skip_blanks(left.file, after + len(operator)) == right.start


def _enclosed(node: Node) -> str:
    simple = node.bare.kind not in ("BINARY_OPERATOR", "CONDITIONAL_OPERATOR")
    return node.text if simple or node.bare.operator in ("*", "/") else f"({node.text})"


def match(statement: Node) -> Update | None:
    neighbours = statement.parent.parts if statement.parent and statement.parent.kind == "COMPOUND_STMT" else []
    pairs = (pair for pair in pairwise(neighbours) if statement in pair)
    return next(filter(None, starmap(_located, pairs)), None) or _alone(statement)


def _located(noting: Node, keeping: Node) -> Update | None:
    """`at = x < m ? i : at;` and then `m = x < m ? x : m;`."""
    if not all(
        _assigns_number(node) and node.parts[1].bare.kind == "CONDITIONAL_OPERATOR" for node in (noting, keeping)
    ):
        return None
    noted, (test, place, old_place) = noting.parts[0], noting.parts[1].bare.parts
    target, (same_test, value, old_value) = keeping.parts[0], keeping.parts[1].bare.parts
    update, compared = _alone(keeping), _comparison(test.bare, target, value, False)
    if not (update and compared and same(test, same_test) and same(old_place, noted) and same(old_value, target)):
        return None
    if not _can_note(test, target, noted, place):
        return None
    keys = update.mentions | {node.bare.key for node in (noted, old_place, compared[1])}
    return Update(keeping, target, update.operator, keys, None, noted=noted)


def _can_note(test: Node, target: Node, noted: Node, place: Node) -> bool:
    is_first_kept = test.bare.operator in ("<", ">")
    are_variables = all(side.bare.kind == "DECL_REF_EXPR" for side in (target, noted))
    return is_first_kept and are_variables and not any(map(has_effect, place.walk()))


def _alone(statement: Node) -> Update | None:
    node = statement.bare
    if node.kind == "IF_STMT":
        return _conditional(node)
    if not has_effect(node) or not node.parts[0].type.is_number or node.parts[0].type.kind == "ENUM":
        return None
    target = node.parts[0]
    if node.kind == "UNARY_OPERATOR":
        written = node.operator.strip("x") in (node.text[:2], node.text[-2:])
        step = "1" if "+" in node.operator else "-1"
        return Update(statement, target, "+", frozenset({target.bare.key}), step if written else None)
    value = node.parts[1]
    if target.type.is_integer and not value.bare.type.is_integer:
        return None  # each step would round
    written = _is_written_out(target, node.operator, value)
    if node.operator in _COMPOUND:
        operand = f"-{_enclosed(value)}".replace("--", "- -") if node.operator == "-=" else value.text
        keys = frozenset({target.bare.key})
        return Update(statement, target, _COMPOUND[node.operator], keys, operand if written else None)
    found = _chain(target, value) or _extreme(target, value.bare) if node.operator == "=" else None
    if found is None:
        return None
    operator, rereads, operand_text = found
    keys = frozenset(operand.bare.key for operand in (target, *rereads))
    on_nan = _on_nan(target, value.bare) if operator in ("min", "max") else OnNan.SKIPS
    return Update(statement, target, operator, keys, operand_text if written else None, on_nan)


def _on_nan(target: Node, extreme: Node) -> OnNan:
    if target.type.sort != "float":
        return OnNan.SKIPS
    if extreme.kind == "CALL_EXPR" and extreme.name not in ("min", "max"):
        return OnNan.DROPS
    where_test_fails = extreme.parts[1 if extreme.kind == "CALL_EXPR" else 2]
    return OnNan.SKIPS if same(where_test_fails, target) else OnNan.TAKES


def _chain(target: Node, value: Node) -> tuple[str, list[Node], str | None] | None:
    """The target once among the terms of one operator, and never subtracted."""
    family = _FAMILY.get(value.bare.operator) if value.bare.kind == "BINARY_OPERATOR" else None

    def search(node: Node) -> Node | None:
        node = node.bare
        if same(node, target):
            return node
        if node.kind != "BINARY_OPERATOR" or _FAMILY.get(node.operator) != family:
            return None
        return search(node.parts[0]) or (search(node.parts[1]) if node.operator != "-" else None)

    reread = search(value) if family else None
    if family is None or reread is None:
        return None
    if family in ("&&", "||") and any(map(has_effect, value.walk())):
        return None
    if reread.text != target.text:
        return family, [reread], None
    before, after = (
        value.unit.text(value.file, *ends) for ends in ((value.start, reread.start), (reread.end, value.end))
    )
    if not before and after.lstrip().startswith(family):
        return family, [reread], after.lstrip().removeprefix(family).lstrip()
    if not after and before.rstrip().endswith(family):
        return family, [reread], before.rstrip().removesuffix(family).rstrip()
    return family, [reread], before + _NEUTRAL[family] + after


def _extreme(target: Node, value: Node) -> tuple[str, list[Node], str | None] | None:
    if value.kind == "CALL_EXPR" and value.name in _EXTREMES and value.target and value.target.is_system:
        arguments = value.parts[1:]
        for own, other in (arguments, arguments[::-1]) if len(arguments) == 2 else ():
            if same(own, target):
                return _EXTREMES[value.name], [own], None if value.starts_in_macro else other.text
    if value.kind == "CONDITIONAL_OPERATOR":
        condition, then, otherwise = value.parts
        for kept, taken, flipped in ((otherwise, then, False), (then, otherwise, True)):
            if same(kept, target) and (found := _comparison(condition.bare, target, taken, flipped)):
                return found[0], [found[1], kept], None if value.starts_in_macro else taken.text
    return None


def _comparison(condition: Node, target: Node, taken: Node, flipped: bool) -> tuple[str, Node] | None:
    """`min` or `max`, and where the condition names the target."""
    if condition.kind != "BINARY_OPERATOR" or condition.operator not in ("<", "<=", ">", ">="):
        return None
    left, right = condition.parts
    for own, other, smaller in ((right, left, "<"), (left, right, ">")):
        if same(own, target) and same(other, taken):
            return "min" if (condition.operator[0] == smaller) != flipped else "max", own
    return None


def _conditional(node: Node) -> Update | None:
    """`if (x < m) m = x;`, perhaps with one more assignment that notes where the extreme is."""
    if len(node.parts) != 2:
        return None
    condition, then = node.parts
    assignments = _in_sequence(then)
    if len(assignments) > 2 or not all(map(_assigns_number, assignments)):
        return None
    for assignment in assignments:
        target, value = assignment.parts
        found = _comparison(condition.bare, target, value, False)
        if found is None or (target.type.is_integer and not value.bare.type.is_integer):
            continue
        keys = frozenset({target.bare.key, found[1].bare.key})
        if len(assignments) == 1:
            written = _is_written_out(target, "=", value) and not node.starts_in_macro
            return Update(node, target, found[0], keys, value.text if written else None)
        noted, place = next(other for other in assignments if other is not assignment).parts
        if _can_note(condition, target, noted, place):
            return Update(node, target, found[0], keys | {noted.bare.key}, None, noted=noted)
    return None


def _in_sequence(node: Node) -> list[Node]:
    """Returns the parts of `{ a; b; }` or of `a, b`."""
    node = node.bare
    if node.kind == "COMPOUND_STMT" or (node.kind == "BINARY_OPERATOR" and node.operator == ","):
        return [inner for part in node.parts for inner in _in_sequence(part)]
    return [node]


def _assigns_number(node: Node) -> bool:
    return node.kind == "BINARY_OPERATOR" and node.operator == "=" and node.parts[0].type.is_number
