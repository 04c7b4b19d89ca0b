"""Directives that belong to the loop after them, and so cannot stand ahead of its port."""

import re

from offlens.common.source_text import decoded
from offlens.kernel.c.syntax import LOOPS, Node

_LOOP_PRAGMA = re.compile(
    rb"^[ \t]*#[ \t]*pragma[ \t]+(omp[ \t]+(parallel[ \t]+)?(for|simd|loop|taskloop)|acc[ \t]"
    rb"|GCC[ \t]+(ivdep|unroll|novector)|clang[ \t]+loop|(no)?unroll|ivdep|(no)?vector|simd|loop_count)"
    rb"(.*\\\r?\n)*.*\n(\s*//.*\n)*\s*\Z",
    re.MULTILINE,
)
_DIRECTIVE = re.compile(
    rb"^[ \t]*#[ \t]*pragma[ \t]+omp((?:.*\\\r?\n)*.*)\n(?:\s*(?://|#[ \t]*endif).*\n)*\s*\Z", re.MULTILINE
)
_REACH_BYTES = 2000


def pragma_start(node: Node) -> int | None:
    data, start = node.unit.data(node.file), None
    while node.kind in LOOPS and (
        found := _LOOP_PRAGMA.search(data, max(0, node.start - _REACH_BYTES), start or node.start)
    ):
        start = found.start()
    return start


def directive_above(node: Node) -> str:
    """What follows `#pragma omp` on the line ahead of a statement."""
    data, is_own = (
        node.unit.data(node.file),
        node.kind.endswith("_STMT") and (not node.parent or node.parent.start < node.start),
    )
    found = _DIRECTIVE.search(data, max(0, node.start - _REACH_BYTES), node.start) if is_own else None
    return " ".join(decoded(found[1]).replace("\\", " ").split()) if found else ""


def privatised(loop: Node) -> set[str]:
    """The variables that keep their values from before a loop under `omp parallel for`."""
    text = directive_above(loop) if "-fopenmp" in loop.unit.compilation.flags else ""
    clauses = re.findall(r"\b(first|last|)private\s*\(([^)]*)", text)
    own, last = (
        {n for kind, listed in clauses if (kind == "last") == wanted for n in re.findall(r"\w+", listed)}
        for wanted in (False, True)
    )
    return own - last
