"""From loops in C and C++ to the changed files."""

import os
from collections.abc import Sequence

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.planning import make_kernels
from offlens.kernel.c.sources import Sources
from offlens.kernel.refusal import Refusal
from offlens.model.projection import Projection
from offlens.plan.requests import Requests
from offlens.rewrite import checking, outline, support
from offlens.rewrite.edits import Edits
from offlens.rewrite.options import Options
from offlens.rewrite.port import Port
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.reuse.data_regions import DataRegions
from offlens.rewrite.writing import Probe, Writer

_WORTH_KEEPING = 0.9  # of a group's bytes, at most, that still cross


class Porter:
    def __init__(self, sources: Sources, projection: Projection, requests: Requests, options: Options) -> None:
        self.sources, self._projection, self._requests, self.options = sources, projection, requests, options
        self._kernels: dict[int, list[BoundKernel]] = {}

    def kernels(self, loop: int) -> list[BoundKernel]:
        """One for each instantiation."""
        if loop not in self._kernels:
            self._kernels[loop] = make_kernels(self.sources, self._requests.of(loop), self.options.for_front_end)
        return self._kernels[loop]

    def groups_apart(self, loops: Sequence[int]) -> list[list[int]]:
        """Parts loops that have kernels into groups, in which none runs inside another."""
        if self.options.with_gaps:
            return [[loop] for loop in loops]
        groups: list[list[BoundKernel]] = []
        for kernel in (self.kernels(loop)[0] for loop in loops):
            for group in groups:
                if not any(_runs_inside(kernel, other) or _runs_inside(other, kernel) for other in group):
                    group.append(kernel)
                    break
            else:
                groups.append([kernel])
        return [[kernel.stated.loop for kernel in group] for group in groups]

    def port(self, loops: Sequence[int], keeps: bool = True, probe: Probe | None = None, checks: bool = True) -> Port:
        edits, back_end = Edits(), self.options.back_end
        planned = [instances for loop in loops if (instances := self._plan_or_outline(loop, edits))]
        kernels, firsts = [kernel for instances in planned for kernel in instances], [own[0] for own in planned]
        _check_apart(firsts)
        header = self._header([self.sources.program.loops[loop - 1].file for loop in loops])
        grouped = self._gaining_from_reuse(kernels) if keeps else []
        regions = DataRegions(self.sources, kernels, grouped, edits) if grouped else None
        statements = [kernel.site.statement for kernel in kernels]
        writer = Writer(self.sources, edits, self.options, header, regions, probe, statements)
        for instances in planned:
            writer.write(instances)
        for file in sorted(writer.including | (regions.files if regions else set())):
            edits.include(file, header)
        if kernels and not os.path.exists(header):
            edits.append(header, support.header_text(back_end.header_template(), _short_macros(kernels)).splitlines())
        port = Port(
            kernels=tuple(firsts),
            changes=tuple(edits.changes()),
            header=header,
            companions=writer.companions,
            device_files=tuple(sorted(writer.device_files)),
            scopes=tuple(statements[0] for statements in regions.scopes) if regions else (),
            pauses=tuple(regions.pauses) if regions else (),
            kept=frozenset(kernel.stated.loop for kernel in kernels if regions and regions.setting(kernel).keeps),
        )
        if checks and not self.options.with_gaps:
            checking.check(self.sources, port, back_end, _short_macros(kernels))
        return port

    def _gaining_from_reuse(self, kernels: Sequence[BoundKernel]) -> list[BoundKernel]:
        counts = (result.counts for result in self._projection.loops if result.counts)
        has_threads = any(own.teams or own.threads > 1 for own in counts)
        if has_threads or self.options.with_gaps:  # marks in the host's code are not made for several threads at once
            return []
        gaining = set[int]()
        for group in self._projection.reuse_groups:
            if group.fits_in_memory and group.bytes_with_reuse < _WORTH_KEEPING * group.bytes_without_reuse:
                gaining.update(group.loops)
        return [kernel for kernel in kernels if kernel.stated.loop in gaining]

    def _plan_or_outline(self, loop: int, edits: Edits) -> list[BoundKernel]:
        try:
            kernels = self.kernels(loop)
            if self.options.with_gaps:
                Block(kernels[0], self.options.back_end, self.sources.names(kernels[0].site.unit), Setting())
            return kernels
        except Refusal as refusal:
            if not self.options.with_gaps or not refusal.outline:
                raise
            outline.insert(self.sources.sites(self.sources.program.loops[loop - 1])[0], refusal, edits)
            return []

    def _header(self, files: Sequence[str]) -> str:
        """The one that the program has, or else a new one as near as can be."""
        name = self.options.back_end.header_name
        folders = dict.fromkeys(os.path.dirname(file) for file in (*files, *self.sources.program.sources))
        existing = (os.path.join(folder, name) for folder in folders if os.path.exists(os.path.join(folder, name)))
        return next(existing, os.path.join(os.path.dirname(files[0]), name))


def _short_macros(kernels: Sequence[BoundKernel]) -> set[str]:
    """Those that may be defined ahead of the header, under names that it or a vendor's may use."""
    found = set()
    for site in (kernel.site for kernel in kernels):
        in_header = site.loop.file != site.unit.compilation.file
        early = (name for name, definitions in site.unit.macros.items() if in_header or not definitions[0].file)
        found |= {name for name in early if (len(name) <= 4 or name.islower()) and not name.startswith("_")}
    return found


def _runs_inside(inner: BoundKernel, outer: BoundKernel) -> bool:
    code = [outer.site.statement, *(callee.definition for callee in outer.trace.callees.values())]
    return any(piece.holds(inner.site.statement) for piece in code)


def _check_apart(kernels: Sequence[BoundKernel]) -> None:
    for outer in kernels:
        for inner in kernels:
            if inner is not outer and _runs_inside(inner, outer):
                reason = f"It runs inside the loop at {outer.site.loop.position}. Port one of the two."
                raise inner.site.statement.refusal(reason, outline=False)
