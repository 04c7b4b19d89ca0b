"""Ports in a program that has threads of its own. Exactly one of them may launch a kernel."""

import re

from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.pragmas import directive_above
from offlens.kernel.c.sources import Site
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Request

_INSIDE = re.compile(rb"#[ \t]*pragma[ \t]+omp[ \t]+(?!atomic|simd)(\w+)")
_THREADPRIVATE = re.compile(rb"#[ \t]*pragma[ \t]+omp[ \t]+threadprivate[ \t]*\(([^)]*)")
_EVERY_THREAD = "so each of them would launch the kernel"


def _has_openmp(site: Site) -> bool:
    return "-fopenmp" in site.unit.compilation.flags


def is_shared_by_team(site: Site) -> bool:
    """Whether it is an `omp for` that all threads of a region around it reach."""
    words = directive_above(site.statement).split()
    return _has_openmp(site) and "for" in words[:1]


def check_site(site: Site, request: Request) -> None:
    loop = site.statement
    own = directive_above(loop) if _has_openmp(site) else ""
    around = [
        text.partition("(")[0].split()
        for outer in loop.ancestors()
        if _has_openmp(site) and (text := directive_above(outer))
    ]
    if "nowait" in own.split():
        raise loop.refusal("The loop is `nowait`, and its kernel must be waited for. Remove that clause.", False)
    if is_shared_by_team(site) and not around:
        raise loop.refusal("This `omp for` is orphaned: its parallel region is in a caller. Move it there.", False)
    if any(words[:1] != ["parallel"] or "for" in words for words in around) or len(around) > is_shared_by_team(site):
        reason = f"It runs in the threads of `omp {' '.join(around[0][:2])}`, {_EVERY_THREAD}. Port that loop instead."
        raise loop.refusal(reason, False)
    if request.threads > 1 or request.teams > len(around) + own.startswith("parallel"):
        raise loop.refusal(f"Threads share this loop's work, {_EVERY_THREAD}. Make it one loop over all of it.", False)


def check_kernel(kernel: BoundKernel) -> None:
    site, trace = kernel.site, kernel.trace
    for node in (
        (site.statement, *(callee.definition for callee in trace.callees.values())) if _has_openmp(site) else ()
    ):
        if found := _INSIDE.search(data := node.unit.data(node.file), node.start, node.end):
            reason = f"A kernel has no `omp {decoded(found[1])}`. Use a reduction or `omp atomic`."
            raise Refusal(node.file, data.count(b"\n", 0, found.start()) + 1, reason)
    texts = (site.unit.data(file) for file in site.unit.compilation.reads if _has_openmp(site))
    listed = {
        name
        for text in texts
        for listed in _THREADPRIVATE.findall(text)
        for name in re.findall(r"\w+", decoded(listed))
    }
    for cell in (cell.lineage[0] for cell in (*trace.arrays, *(use.cell for use in trace.uses))):
        if (
            cell.name
            and cell.declaration.is_global
            and (cell.name in listed or cell.declaration.cursor.tls_kind.name != "NONE")
        ):
            raise site.statement.refusal(
                f"`{cell.name}` is `threadprivate`, which no work-item can be. Pass it instead."
            )
