"""A search that keeps only the place of its extreme gets a variable for the value.

for (int i = 1; i < n; ++i) if (a[i] > a[best]) best = i;
-> double greatest = 1 < n ? a[best] : 0; for (int i = 1; i < n; ++i) if (a[i] > greatest) greatest = a[i], best = i;
"""

from offlens.kernel.c.lowering.texts import Lowered, Replacement, as_operand, one_line, with_texts
from offlens.kernel.c.pragmas import pragma_start
from offlens.kernel.c.sources import Names, Site
from offlens.kernel.c.syntax import SOFT_BREAK, Node
from offlens.kernel.c.updates import has_effect


def lower(site: Site, names: Names) -> Lowered | None:
    """Returns None for any other loop. The body must be nothing but the test, so that no element changes."""
    loop = site.statement
    if loop.kind != "FOR_STMT" or not all(loop.clauses) or any(node.starts_in_macro for node in (loop, loop.loop_body)):
        return None
    branch = _only(loop.loop_body)
    if branch.kind != "IF_STMT" or len(branch.parts) != 2:
        return None
    test, noting = branch.parts[0].bare, _only(branch.parts[1])
    if test.operator not in ("<", ">") or test.kind != "BINARY_OPERATOR" or noting.operator != "=":
        return None
    place, counter = (side.bare.target if side.bare.kind == "DECL_REF_EXPR" else None for side in noting.parts)
    start, goes_on, _ = loop.clauses
    first = _first_value(start, counter) if start and counter else None
    if place is None or counter is None or first is None or goes_on is None or goes_on.names(place):
        return None
    kept, candidate = test.parts if test.parts[0].names(place) else test.parts[::-1]
    pieces = (*test.walk(), *goes_on.walk(), *first.walk())
    if not all(map(_is_pure, pieces)) or kept.names(counter) or candidate.names(place) or not kept.type.is_number:
        return None
    if with_texts(kept, {place: counter.name}) != one_line(candidate) or "\n" in test.text + noting.text + goes_on.text:
        return None
    if pragma_start(loop) is not None:
        return None
    is_greatest = (test.operator == ">") == (candidate is test.parts[0])
    name = names.fresh("greatest" if is_greatest else "least")
    declaration = f"{kept.type.name} {name} = {with_texts(goes_on, {counter: as_operand(first)})} ? {kept.text} : 0;"
    needs_block, margin = loop.parent is None or loop.parent.kind != "COMPOUND_STMT", SOFT_BREAK + loop.indent
    ahead = Replacement(loop.start, loop.start + len("for"), f"{'{ ' if needs_block else ''}{declaration}{margin}for")
    changes = [
        Replacement(kept.start, kept.end, name),
        Replacement(noting.start, noting.start, f"{name} = {candidate.text}, "),
        Replacement(loop.statement_end, loop.statement_end, " }" if needs_block else ""),
    ]
    return Lowered([ahead, *changes], ahead, len(ahead.text) - len("for"))


def _is_pure(node: Node) -> bool:
    """Whether it changes nothing, and is written out if it is a name."""
    is_users_call = node.kind == "CALL_EXPR" and not (node.target and node.target.is_system)
    is_accessor = node.kind == "CALL_EXPR" and node.target is not None and node.target.cursor.is_const_method()
    is_hidden = node.kind == "DECL_REF_EXPR" and node.starts_in_macro
    return not (has_effect(node) or is_hidden or (is_users_call and not is_accessor))


def _only(statement: Node) -> Node:
    is_wrapped = statement.kind == "COMPOUND_STMT" and len(statement.parts) == 1
    return _only(statement.parts[0]) if is_wrapped else statement.bare


def _first_value(start: Node, counter: Node) -> Node | None:
    """Returns the 1 of `int i = 1` or of `i = 1`."""
    if start.kind == "DECL_STMT":
        return start.parts[0].initialiser if [part.key for part in start.parts] == [counter.key] else None
    is_assignment = start.bare.operator == "=" and start.bare.parts[0].bare.kind == "DECL_REF_EXPR"
    return start.bare.parts[1] if is_assignment and start.bare.parts[0].names(counter) else None
