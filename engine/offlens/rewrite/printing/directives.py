"""Whether a body's directives can move into a function with it, in this build and in one with other macros."""

import re
from collections.abc import Collection

from offlens.common.source_text import decoded
from offlens.kernel.c.syntax import IDENTIFIER, Node
from offlens.rewrite.printing.excerpts import without_comments

_HARMLESS = re.compile(r"\s*#\s*pragma\s+(?!omp\s+(?!simd|atomic))")
_CONDITIONAL = re.compile(r"\s*#\s*(if|elif|else|endif)")
_JUMPS = frozenset({"break", "continue", "goto", "return"})
_ASSIGNMENT = (
    r"(\+\+|--|(?<!&)&)[\s(]*{0}\b(?!\s*(\[|->))|(?<!\*)\b{0}(\s*\.\s*\w+)*[\s)]*(\+\+|--|([-+*/%&|^]|<<|>>)?=(?!=))"
)


def can_move(code: Node, by_value: Collection[str], own: Collection[str]) -> bool:
    """The function has copies of the variables in `by_value`, and may change those that are its `own`."""
    directives = [line for line in code.text.split("\n") if line.lstrip().startswith("#")]
    conditionals = [found[1] for line in directives if (found := _CONDITIONAL.match(line))]
    if len(conditionals) + sum(bool(_HARMLESS.match(line)) for line in directives) != len(directives):
        return False
    if not conditionals:
        return True
    if (
        code.kind != "COMPOUND_STMT"
        or conditionals[0] != "if"
        or conditionals.count("if") != conditionals.count("endif")
    ):
        return False
    skipped = _skipped_code(code)
    words = set(IDENTIFIER.findall(skipped))
    function = next(around for around in code.ancestors() if around.kind == "FUNCTION_DECL")
    outside = {node.name for node in (*code.unit.declarations, *function.walk()) if node.cursor.kind.is_declaration()}
    outside -= {node.name for node in code.unit.declarations if node.kind == "TYPEDEF_DECL"}
    if words & _JUMPS or (words & outside).difference(by_value, own, code.variables):
        return False
    has_macros = any(macro.has_parameters for word in words for macro in code.unit.macros.get(word, ()))
    return not has_macros and not any(re.search(_ASSIGNMENT.format(name), skipped) for name in by_value)


def _skipped_code(code: Node) -> str:
    """Returns the lines that this build leaves out, without directives and comments."""
    lines, at = [], code.start
    for line in without_comments(code.unit.data(code.file)[code.start : code.end]).splitlines(keepends=True):
        if not line.lstrip().startswith(b"#") and code.unit.is_skipped(code.file, at):
            lines.append(decoded(line))
        at += len(line)
    return "".join(lines)
