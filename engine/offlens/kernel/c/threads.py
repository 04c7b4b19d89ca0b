"""Ports in a program that has threads of its own. Exactly one of them may launch a kernel."""

import re

from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.pragmas import directive_above, pragma_start
from offlens.kernel.c.sources import Site
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Request

_INSIDE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+omp[ \t]+(?!atomic|simd)(\w+)", re.MULTILINE)
_REGION = re.compile(r"parallel\b(?! (for|loop|sections))")
_BY_ONE_THREAD = re.compile(r"\b(single|master|masked)\b")
_WAITS = re.compile(rb"omp[ \t]+(flush|atomic[ \t]+(read|acquire|seq_cst))\b|omp_(set|test)(_nest)?_lock|std::atomic")
_THREADPRIVATE = re.compile(rb"#[ \t]*pragma[ \t]+omp[ \t]+threadprivate[ \t]*\(([^)]*)")
_EVERY_THREAD = "so each of them would launch the kernel"


def _has_openmp(site: Site) -> bool:
    return "-fopenmp" in site.unit.compilation.flags


def _bare(directive: str) -> str:
    """Returns it without the arguments of its clauses."""
    return re.sub(r"\(.*?\)", "", directive)


def check_site(site: Site, request: Request) -> None:
    """An `omp for` becomes a launch by one thread of its team. So does a loop under `omp single` or `omp master`."""
    loop = site.statement
    pragma_start(loop)  # refuses pragmas that cannot make way
    own = directive_above(loop) if _has_openmp(site) else ""
    around = [text for outer in loop.ancestors() if _has_openmp(site) and (text := directive_above(outer))]
    is_by_one = bool(re.match(r"for\b", own)) or any(_BY_ONE_THREAD.search(_bare(text)) for text in (own, *around[:1]))
    if re.search(r"\bnowait\b", own) and any(map(_WAITS.search, map(site.unit.data, site.unit.compilation.reads))):
        reason = (
            "The loop is `nowait`, and threads wait for each other by flags or locks, so the barrier that its kernel "
            "needs could stop them for ever. Remove that clause if it cannot."
        )
        raise loop.refusal(reason, False)
    regions = [text for text in around if _REGION.match(text)]
    others = [text for text in around if not _REGION.match(text) and not _BY_ONE_THREAD.match(text)]
    if others or len(regions) > is_by_one or (_REGION.match(own) and not is_by_one):
        name = " ".join((others or regions or [own])[0].partition("(")[0].split()[:2])
        raise loop.refusal(f"It runs in the threads of `omp {name}`, {_EVERY_THREAD}. Port that loop instead.", False)
    if request.threads > 1 or request.teams > (is_by_one or own.startswith("parallel")):
        raise loop.refusal(f"Threads share this loop's work, {_EVERY_THREAD}. Make it one loop over all of it.", False)


def check_kernel(kernel: BoundKernel) -> None:
    site, trace = kernel.site, kernel.trace
    code = (site.statement, *(callee.definition for callee in trace.callees.values()))
    for node in code if _has_openmp(site) else ():
        for found in _INSIDE.finditer(data := node.unit.data(node.file), node.start, node.end):
            if not node.unit.is_skipped(node.file, found.start(1)):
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
