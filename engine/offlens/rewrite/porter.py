"""From loops and their results to the changed files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from offlens.build.flags import is_fortran
from offlens.kernel.c import threads
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.planning import plan
from offlens.kernel.c.sources import Sources
from offlens.kernel.refusal import Refusal
from offlens.model.projection import LoopResult, Projection
from offlens.rewrite import checking, outline, support
from offlens.rewrite.edits import Edits
from offlens.rewrite.options import Options
from offlens.rewrite.port import Port
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.reuse.data_regions import DataRegions
from offlens.rewrite.writing import Probe, Writer

_WORTH_KEEPING = 0.9  # of a group's bytes, at most, that still cross


class Porter:
    def __init__(self, sources: Sources, projection: Projection, options: Options) -> None:
        self.sources, self._projection, self.options = sources, projection, options
        self._results = {each.loop.id: each for each in projection.loops}
        self._loops = {each.id: each for each in sources.program.loops}
        self._kernels: dict[int, list[BoundKernel]] = {}

    def kernels(self, loop: int) -> list[BoundKernel]:
        """One for each instantiation."""
        if loop not in self._kernels:
            result = self.result(loop)
            sites = self.sources.sites(result.loop)
            threads.check_site(sites[0], result)
            kernels = [plan(self.sources, site, result, self._loops, self.options) for site in sites]
            threads.check_kernel(kernels[0])
            self._kernels[loop] = kernels
        return self._kernels[loop]

    def result(self, number: int) -> LoopResult:
        """If the results do not speak against a port."""
        loop, result = self._loops[number], self._results.get(number)

        def refusal(reason: str, line: int = loop.line, file: str = loop.file) -> Refusal:
            return Refusal(file, line, reason, outline=False)

        if changed := self.sources.changed_file:
            raise refusal(f"The analysis is stale: {os.path.basename(changed)} has changed since. Analyse again.")
        if loop.library:
            raise refusal("This loop is inside a library's function. Write it out as a loop.")
        if result is None or result.counts is None or result.dependency_type is None:
            raise refusal("The loop has not run under analysis. Analyse the program with an input that reaches it.")
        if result.dependency_type.startswith("Parallel"):
            return result
        if result.dependencies:
            first = result.dependencies[0]
            reason = f"The loop has a {first.kind} dependence on `{first.variable}`, from line {first.source.line}."
            raise refusal(f"{reason} Its iterations must run in order.", first.sink.line, first.sink.file)
        if result.dependency_type == "Dependency: User":
            raise refusal("The loop is marked as dependent.")
        if not result.checkable:
            try:  # which names the very line of an obstacle
                for site in self.sources.sites(loop)[:1] if not is_fortran(loop.file) else ():
                    plan(self.sources, site, result, self._loops, replace(self.options, with_gaps=False))
            except Refusal as found:
                raise refusal(found.reason, found.line, found.file) from None
            raise refusal(
                f"It is not known whether the iterations are independent: {'; '.join(result.dependency_notes)}."
            )
        return result

    def port(self, loops: Sequence[int], keeps: bool = True, probe: Probe | None = None, checks: bool = True) -> Port:
        edits, back_end = Edits(), self.options.back_end
        planned = [self._plan_or_outline(loop, edits) for loop in loops]
        kernels = [kernel for each in planned for kernel in each]
        _check_apart([each[0] for each in planned if each])
        header = self._header([self._loops[loop].file for loop in loops])
        groups = (
            g for g in self._projection.reuse_groups if g.bytes_with_reuse < _WORTH_KEEPING * g.bytes_without_reuse
        )
        gaining = {loop for group in groups if group.fits_in_memory for loop in group.loops}
        # Marks in the host's code are not made for several threads at once.
        keeps &= not any(
            each.counts and (each.counts.teams or each.counts.threads > 1) for each in self._results.values()
        )
        grouped = [each for each in kernels if each.site.loop.id in gaining and keeps and not self.options.with_gaps]
        data_regions = DataRegions(self.sources, kernels, grouped, edits) if grouped else None
        writer = Writer(
            self.sources, edits, self.options, header, data_regions, probe, [each.site.statement for each in kernels]
        )
        for instances in filter(None, planned):
            writer.write(instances)
        for file in sorted(writer.including | (data_regions.files if data_regions else set())):
            edits.include(file, header)
        if kernels and not os.path.exists(header):
            edits.append(header, support.header_text(back_end.name, self._short_macros(kernels)).splitlines())
        port = Port(
            tuple(each[0] for each in planned if each),
            tuple(edits.changes()),
            header,
            writer.companions,
            tuple(sorted(writer.device_files)),
            tuple(each[0] for each in data_regions.scopes) if data_regions else (),
            tuple(data_regions.pauses) if data_regions else (),
            frozenset(each.site.loop.id for each in kernels if data_regions and data_regions.setting(each).keeps),
        )
        if checks and not self.options.with_gaps:
            checking.check(self.sources, port, back_end, self._short_macros(kernels))
        return port

    def _plan_or_outline(self, loop: int, edits: Edits) -> list[BoundKernel]:
        try:
            kernels = self.kernels(loop)
            if self.options.with_gaps:
                Block(kernels[0], self.options.back_end, self.sources.names(kernels[0].site.unit), Setting())
            return kernels
        except Refusal as refusal:
            if not self.options.with_gaps or not refusal.outline:
                raise
            outline.insert(self.sources.sites(self._loops[loop])[0], refusal, edits)
            return []

    def _header(self, files: Sequence[str]) -> str:
        """The one that the program has, or else a new one as near as can be."""
        name = self.options.back_end.header_name
        folders = dict.fromkeys(os.path.dirname(file) for file in (*files, *self.sources.program.sources))
        existing = (os.path.join(folder, name) for folder in folders if os.path.exists(os.path.join(folder, name)))
        return next(existing, os.path.join(os.path.dirname(files[0]), name))

    def _short_macros(self, kernels: Sequence[BoundKernel]) -> set[str]:
        """Those that may be defined ahead of the header, under names that it or a vendor's may use."""
        found = set()
        for site in (each.site for each in kernels):
            in_header = site.loop.file != site.unit.compilation.file
            early = (name for name, each in site.unit.macros.items() if in_header or not each[0].file)
            found |= {name for name in early if (len(name) <= 4 or name.islower()) and not name.startswith("_")}
        return found


def _check_apart(kernels: Sequence[BoundKernel]) -> None:
    for outer in kernels:
        code = [outer.site.statement, *(each.definition for each in outer.trace.callees.values())]
        for inner in (each.site.statement for each in kernels if each is not outer):
            if any(each.holds(inner) for each in code):
                raise inner.refusal(
                    f"It runs inside the loop at {outer.site.loop.position}. Port one of the two.", False
                )
