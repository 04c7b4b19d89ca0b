"""Types as the user's declarations spell them, so that they follow the same typedefs and macros in every build."""

import re

from offlens.kernel.c.syntax import Node

_DIMENSIONS = re.compile(rb"\s*\)?((?:\s*\[[^][]*\])+)")
_DIMENSION = re.compile(r"\[[^][]*\]")
_FIRST_WORD = re.compile(r"(?:(?:static|extern|register|const)\s+)*(\w+)")


def written_type(declaration: Node) -> str | None:
    """Returns `real[N][M]` for `static real grid[N][M]`, or None where a macro hides a length or there is no name."""
    spelled = re.sub(r"\b(__)?restrict\b ?", "", str(declaration.type.written.spelling)).strip()
    if "(" in spelled.replace("(*)", "").partition("[")[0]:
        return None
    spelled = _with_macro(spelled, declaration)
    if "[" not in spelled:
        return spelled
    name_end = declaration.cursor.location.offset + len(declaration.name)
    found = _DIMENSIONS.match(declaration.unit.data(declaration.file), name_end)
    own = _DIMENSION.findall(found[1].decode()) if found else []
    return spelled.partition("[")[0] + "".join(own) if len(own) == spelled.count("[") else None


def parameter_type(declaration: Node) -> str | None:
    """Returns `real (*)[M]` for the same: the type of a parameter that takes it. None if C++ has no such type."""
    type = declaration.type
    if type.sort in ("pointer", "array") and type.element.has_variable_size:
        return None
    spelled = written_type(declaration)
    if spelled is None and type.sort == "array" and type.element.sort != "array":
        spelled = str(type.written.spelling)  # whose one length is dropped
    if spelled is None or "(" in spelled.replace("(*)", "").partition("[")[0]:
        return None
    if "[" not in spelled or "(*)" in spelled:
        return spelled
    element, rows = spelled.partition("[")[0].rstrip(), spelled.partition("]")[2]
    gap = "" if element.endswith("*") else " "
    return f"{element}{gap}(*){rows}" if rows else f"{element}{gap}*"


def run_time_rows(declaration: Node) -> tuple[int, str] | None:
    """Returns 2 and `real` for `real grid[n][m]`. None unless it has two or three dimensions, and rows like these."""
    type, depth = declaration.type, 1
    if type.sort not in ("pointer", "array") or not type.element.has_variable_size:
        return None
    while (type := type.element).sort == "array":
        depth += 1
    spelled = str(declaration.type.written.spelling)
    element = _with_macro(re.split(r"[(\[]", spelled)[0].strip(), declaration)
    return (depth, element) if depth <= 3 and spelled.count("[") >= depth - 1 and type.is_number else None


def has_run_time_length(parameter: Node) -> bool:
    type = parameter.type
    return type.has_variable_size or (type.sort == "pointer" and type.element.has_variable_size)


def for_both_languages(parameter: Node) -> str | None:
    """Returns `double v[]` for `double v[n]`, and a macro of the shared header for `double a[n][m]`."""
    found = re.fullmatch(rf"([\w\s]+?)\s*(\(\s*\*\s*)?\b{parameter.name}\s*\)?((?:\[[\w\s+*-]*\])+)", parameter.text)
    if found is None:
        return None
    element, lengths = found[1], f"[]{found[3]}" if found[2] else found[3]
    if lengths.count("[") == 1:
        return f"{element} {parameter.name}[]"
    rows = run_time_rows(parameter)
    return rows and f"OFFLENS_ROWS_{rows[0]}D({element}, {parameter.name}, {lengths})"


def _with_macro(spelled: str, declaration: Node) -> str:
    """Puts back the macro that the declaration starts with, as in `#define REAL double`."""
    word = _FIRST_WORD.match(declaration.text)
    if word and (macros := declaration.unit.macros.get(word[1])) and macros[-1].tokens:
        return re.sub(rf"\b{re.escape(' '.join(macros[-1].tokens))}\b", word[1], spelled, count=1)
    return spelled
