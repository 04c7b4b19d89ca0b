"""Whether anything may read what a loop leaves in a variable."""

from collections.abc import Sequence
from typing import Literal

from offlens.kernel.c.places import Cell
from offlens.kernel.c.pragmas import privatised
from offlens.kernel.c.sources import Site
from offlens.kernel.c.syntax import LOOPS, Node

_First = Literal["read", "written", None]
_JUMPS = ("BREAK_STMT", "CONTINUE_STMT")


def is_live(cell: Cell, site: Site) -> bool:
    variable = cell.lineage[0].declaration
    if cell.parent is None and cell.name in privatised(site.statement):
        return False
    if any(link.type.is_reference or link.name == "*" for link in cell.lineage) or variable.is_global:
        return True
    if cell.is_pointer and not cell.type.is_plain and cell.type.sort == "array":
        return True
    outside = [node for node in site.function.walk() if not site.statement.holds(node)]
    mentions = [node for node in outside if node.kind == "DECL_REF_EXPR" and node.names(variable)]
    if not mentions:
        return False
    if any(node.kind == "GOTO_STMT" for node in outside) or any(map(_escapes, mentions)):
        return True
    node = site.statement
    for parent in node.ancestors():
        if parent.kind == "LAMBDA_EXPR":
            return not parent.holds(variable)
        parts = parent.parts
        later = parts[next(at for at, part in enumerate(parts) if part is node) + 1 :]
        first = _first(later, variable, site) if parent.kind in ("COMPOUND_STMT", "CXX_TRY_STMT") else None
        if first or (parent.kind == "COMPOUND_STMT" and parent.holds(variable)):
            return first == "read"
        if parent.kind in LOOPS:
            again = [part for part in parts if parent.kind != "FOR_STMT" or part is not parent.clauses[0]]
            if any(_first([statement], variable, site) == "read" for statement in again):
                return True
        node = parent
    return False


def _escapes(mention: Node) -> bool:
    """Whether it may be reached under another name."""
    if mention.type.sort not in ("int", "unsigned", "float", "pointer"):
        return True
    user = next(node for node in mention.ancestors() if node.kind != "PAREN_EXPR")
    is_address = user.kind == "UNARY_OPERATOR" and user.operator == "&"
    in_lambda = any(
        node.kind == "LAMBDA_EXPR" and not node.holds(mention.target or node) for node in mention.ancestors()
    )
    return is_address or in_lambda or user.kind in ("CALL_EXPR", "VAR_DECL", "CONDITIONAL_OPERATOR")


def _first(statements: Sequence[Node], variable: Node, site: Site) -> _First:
    """What surely happens to the variable first, or `read` if that may."""
    may_skip = False
    for node in statements:
        found = None if node is site.statement else _in(node.bare, variable, site)
        if found:
            return found if found == "read" or not may_skip else None
        may_skip |= node.kind not in LOOPS and any(part.kind in _JUMPS for part in node.walk())
    return None


def _in(node: Node, variable: Node, site: Site) -> _First:
    assigns = node.kind == "BINARY_OPERATOR" and node.operator == "=" and node.parts[0].bare.kind == "DECL_REF_EXPR"
    if assigns and node.parts[0].names(variable) and not node.parts[1].names(variable):
        return "written"
    if node.kind == "COMPOUND_STMT" or (node.kind == "BINARY_OPERATOR" and node.operator == ","):
        is_switch = node.parent is not None and node.parent.kind == "SWITCH_STMT"
        return ("read" if node.names(variable) else None) if is_switch else _first(node.parts, variable, site)
    if node.kind == "FOR_STMT" and node.clauses[0] and (found := _in(node.clauses[0].bare, variable, site)):
        return found
    if node.kind in (*LOOPS, "IF_STMT"):
        return "read" if any(_first([part], variable, site) == "read" for part in node.parts) else None
    return "read" if node.names(variable) else None
