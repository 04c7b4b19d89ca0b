"""Names of the user's that the kernels' compiler declares in every file, such as CUDA's `double2`."""

import re
from collections.abc import Iterable

from offlens.kernel.c.syntax import RECORDS, Node, Unit
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.edits import Edits

_KINDS = (*RECORDS, "TYPEDEF_DECL", "TYPE_ALIAS_DECL", "ENUM_DECL", "CLASS_TEMPLATE", "FUNCTION_DECL", "VAR_DECL")


def rename(units: Iterable[Unit], all_units: Iterable[Unit], back_end: BackEnd, edits: Edits) -> set[str]:
    """Gives those that the `units` declare another name in all builds, by a macro. Returns the files with one.

    struct double2 { ... };  ->  #define double2 own_double2
    """
    clashing = {node.name: node for unit in units for node in _reserved(unit, back_end)}
    for name, node in clashing.items():
        if not re.fullmatch(back_end.renamed_names, name):
            raise node.refusal(f"{back_end.title} declares a `{name}` of its own in every file. Rename this one.")
    firsts: dict[tuple[str, str], Node] = {}
    for node in (node for unit in (all_units if clashing else ()) for node in _reserved(unit, back_end)):
        if node.name in clashing:
            firsts.setdefault((node.file, node.name), node)
    for (file, name), node in firsts.items():
        if f"#define {name} own_{name}".encode() not in edits.original(file):
            at = edits.line_start(file, node.start)
            edits.splice(file, at, at, f"#define {name} own_{name} /* {back_end.title} has a {name} too */\n")
    return {file for file, _ in firsts}


def _reserved(unit: Unit, back_end: BackEnd) -> list[Node]:
    named = (node for node in unit.declarations if node.kind in _KINDS)
    reserved = (node for node in named if re.fullmatch(back_end.reserved_names, node.name))
    return [node for node in reserved if _is_seen_globally(node) and not _is_harmless_overload(node, back_end)]


def _is_seen_globally(declaration: Node) -> bool:
    named = [scope for scope in declaration.scopes if scope.spelling]
    if not named or named[0].kind.name != "NAMESPACE":
        return not named
    directives = (node for node in declaration.unit.declarations if node.kind == "USING_DIRECTIVE")
    return any(node.text.endswith(named[0].spelling) for node in directives)


def _is_harmless_overload(declaration: Node, back_end: BackEnd) -> bool:
    """Whether it is like `max(Vector, Vector)`, which stands beside the compiler's."""
    if declaration.kind != "FUNCTION_DECL" or re.fullmatch(back_end.renamed_names, declaration.name):
        return False
    types = [parameter.type for parameter in declaration.parameters]
    return len(types) > 2 or not all(type.is_number for type in types)
