"""Directives that belong to the loop after them, and so cannot stand ahead of its port."""

import re

from offlens.rewrite.syntax import LOOPS, Node

_LOOP_PRAGMA = re.compile(
    rb"^[ \t]*#[ \t]*pragma[ \t]+(omp[ \t]+(parallel[ \t]+)?(for|simd|loop|taskloop)|acc[ \t]"
    rb"|GCC[ \t]+(ivdep|unroll|novector)|clang[ \t]+loop|(no)?unroll|ivdep|(no)?vector|simd|loop_count)"
    rb"(.*\\\r?\n)*.*\n(\s*//.*\n)*\s*\Z",
    re.MULTILINE,
)
_REACH_BYTES = 2000


def pragma_start(node: Node) -> int | None:
    data, start = node.unit.data(node.file), None
    while node.kind in LOOPS and (
        found := _LOOP_PRAGMA.search(data, max(0, node.start - _REACH_BYTES), start or node.start)
    ):
        start = found.start()
    return start
