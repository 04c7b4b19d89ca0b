"""From loops in C and C++ to the changed files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.lowering import lowering
from offlens.kernel.c.places import Cell
from offlens.kernel.c.planning import make_kernels
from offlens.kernel.c.sources import Sources
from offlens.kernel.kernel import Memory
from offlens.kernel.refusal import Refusal
from offlens.model.projection import Projection
from offlens.plan.requests import Requests
from offlens.rewrite import checking, generated, nvcc_files, outline, support
from offlens.rewrite.calling import library
from offlens.rewrite.calling.callees import Liberty
from offlens.rewrite.edits import Edits
from offlens.rewrite.headers import NameClashError
from offlens.rewrite.memory.keeping import Keeping
from offlens.rewrite.memory.placing import Placer
from offlens.rewrite.memory.pointers import Object, Pointers
from offlens.rewrite.memory.sharing import Sharing
from offlens.rewrite.options import Options
from offlens.rewrite.port import Port
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.writing import Probe, Writer

_WORTH_KEEPING = 0.9  # of a group's bytes, at most, that still cross


class _Reading:
    """The sources with some loops lowered, and all that is worked out from them."""

    def __init__(self, sources: Sources, requests: Requests, options: Options) -> None:
        self.sources, self._requests, self._options = sources, requests, options
        self.pointers = Pointers(sources)
        self.sharing = Sharing(sources, self.pointers)
        self._kernels: dict[tuple[int, frozenset[Cell]], list[BoundKernel]] = {}

    def kernels(self, loop: int, whole: frozenset[Cell] = frozenset()) -> list[BoundKernel]:
        """Returns one for each instantiation."""
        if (loop, whole) not in self._kernels:
            request, options = self._requests.of(loop), self._options.for_front_end
            self._kernels[loop, whole] = make_kernels(self.sources, request, options, whole)
        return self._kernels[loop, whole]


class Porter:
    def __init__(self, sources: Sources, projection: Projection, requests: Requests, options: Options) -> None:
        self.sources, self._projection, self._requests, self.options = sources, projection, requests, options
        self._readings: dict[frozenset[int], _Reading] = {}
        self._liberties: dict[frozenset[int], Liberty] = {}  # with which each port has compiled

    def _reading(self, loops: Iterable[int]) -> _Reading:
        """A reading with more loops lowered would change more of the user's text than this port does."""
        all_loops = self.sources.program.loops
        key = frozenset(loop for loop in loops if lowering.is_lowered(self.sources, all_loops[loop - 1]))
        if key not in self._readings:
            sources = lowering.lowered(self.sources, [all_loops[loop - 1] for loop in sorted(key)])
            self._readings[key] = _Reading(sources, self._requests, self.options)
        return self._readings[key]

    def groups_apart(self, loops: Sequence[int]) -> list[list[int]]:
        """Parts loops that have kernels into groups, in which none runs inside another."""
        if self.options.with_gaps:
            return [[loop] for loop in loops]
        groups: list[list[BoundKernel]] = []
        for kernel in (self._reading([loop]).kernels(loop)[0] for loop in loops):
            for group in groups:
                if not any(_runs_inside(kernel, other) or _runs_inside(other, kernel) for other in group):
                    group.append(kernel)
                    break
            else:
                groups.append([kernel])
        return [[kernel.stated.loop for kernel in group] for group in groups]

    def port(self, loops: Sequence[int], keeps: bool = True, probe: Probe | None = None, checks: bool = True) -> Port:
        """With `keeps`, data stays on the device from one kernel to the next."""
        chosen, back_end = [self.sources.program.loops[loop - 1] for loop in loops], self.options.back_end
        for loop in chosen:
            nvcc_files.check_back_end(self.sources, loop, [loop.file], back_end)
        liberties = list(Liberty)
        refused: Port | None = None
        refusal: Refusal | None = None
        for liberty in liberties[liberties.index(self._liberties.get(frozenset(loops), Liberty.FULL)) :]:
            try:
                port = self._port(loops, keeps, probe, liberty)
            except NameClashError:
                continue
            for loop in chosen[:1]:
                nvcc_files.check_back_end(self.sources, loop, (change.path for change in port.changes), back_end)
            if not checks or self.options.with_gaps:
                return port
            if refused and port.changes == refused.changes:
                continue
            try:
                checking.check(self._reading(loops).sources, port, self.options.back_end)
            except Refusal as found:
                # What C shares with C++ may not mean the same to both, and a stand-in may not fit a callee.
                refused, refusal = port, found
                continue
            self._liberties[frozenset(loops)] = liberty
            return port
        assert refusal
        raise refusal

    def _port(self, loops: Sequence[int], keeps: bool, probe: Probe | None, liberty: Liberty) -> Port:
        reading = self._reading(loops)
        sources, edits = reading.sources, Edits(reading.sources.texts)
        planned = [instances for loop in loops if (instances := self._plan_or_outline(reading, loop, edits))]
        _check_apart([instances[0] for instances in planned])
        planned, objects, settings = self._placed(reading, planned, keeps, liberty)
        kernels, firsts = [kernel for instances in planned for kernel in instances], [own[0] for own in planned]
        header = self._header([sources.program.loops[loop - 1].file for loop in loops])
        moved = reading.sharing.moved_with(objects) if objects else frozenset()
        looks_between = keeps and not self.options.with_gaps  # at the host's code between kernels, which takes long
        gaining = self._gaining_from_reuse() if looks_between else set()
        keeping = Keeping(reading.pointers, kernels if looks_between else [], gaining, moved, edits)
        for kernel in firsts if looks_between else ():
            placed = settings[kernel.stated.loop]
            waits = placed.shares and keeping.needs_wait(kernel, moved)
            settings[kernel.stated.loop] = replace(
                keeping.setting(kernel), shares=placed.shares, waits_first=placed.waits_first, waits=waits
            )
        keeping.write_waits(edits)
        allocating = reading.sharing.move(objects, edits) if objects else set()  # first, as a callee's head is repeated
        writer = Writer(sources, edits, self.options, header, probe, planned, liberty)
        for instances in planned:
            writer.write(instances, settings[instances[0].stated.loop])
        writer.finish()
        for file in sorted(writer.including | allocating | keeping.files):
            edits.include(file, header)
        ending = reading.sharing.header_ending(objects) if objects else ""
        header_text = self._write_header(header, edits, kernels, ending) if kernels else ""
        return Port(
            kernels=tuple(firsts),
            changes=tuple(edits.changes()),
            header=header,
            companions=writer.companions,
            device_files=tuple(sorted(writer.device_files)),
            groups=tuple(keeping.names),
            updates=tuple(keeping.updates),
            warnings=tuple(keeping.warnings),
            kept=frozenset(loop for loop, setting in settings.items() if setting.groups or objects),
            lost=keeping.lost,
            needs_cxx20=support.NEEDS_CXX20 in header_text,
        )

    def _write_header(self, header: str, edits: Edits, kernels: Sequence[BoundKernel], ending: str) -> str:
        """Writes the parts that the port uses, and returns its text. One that is there gets those that it lacks."""
        existing = decoded(edits.original(header)).replace("\r\n", "\n")
        template = self.options.back_end.header_template()
        text = existing or support.header_text(template, _short_macros(kernels), leaves_out=True)
        code = [decoded(change.after) for change in edits.changes()]
        if self.options.back_end.abilities.library_needs_cxx20:
            code += (mark for kernel in kernels for mark in library.header_marks(kernel))
        text = support.completed(text, "\n".join(code))
        text += "" if ending.strip().partition("\n")[0] in text else ending
        if text != existing:
            edits.splice(header, 0, len(edits.original(header)), text)
        return text

    def _placed(
        self, reading: _Reading, planned: list[list[BoundKernel]], keeps: bool, liberty: Liberty
    ) -> tuple[list[list[BoundKernel]], frozenset[Object], dict[int, Setting]]:
        """Returns the kernels as they are with shared memory, the objects to move there, and each loop's waits."""
        kernels = [kernel for instances in planned for kernel in instances]
        memory = self.options.memory or (self._projection.port.memory if self._projection.port else None)
        must_share = any(array.why_shared for kernel in kernels for array in kernel.arrays)
        shares_all = keeps and (must_share or memory is Memory.SHARED) and self.options.back_end.shares_memory
        if not shares_all and not must_share:
            return planned, frozenset(), {kernel.stated.loop: Setting() for kernel in kernels}
        abilities = self.options.back_end.abilities
        placer = Placer(reading.pointers, reading.sharing, shares_all, abilities.runs_smart_pointers)
        # A port that did not compile may have failed on C++20, which whole objects can bring with them.
        passes_whole = abilities.runs_library and (liberty is Liberty.FULL or not abilities.library_needs_cxx20)
        objects = placer.shared_objects(kernels)
        moved, placed, settings = reading.sharing.moved_with(objects), [], {}
        for instances in planned:
            loop, whole = instances[0].stated.loop, frozenset[Cell]()
            if passes_whole and len(instances) == 1:
                whole = placer.whole_objects(instances[0], moved)
            own = [placer.placed(kernel, moved) for kernel in reading.kernels(loop, whole)]
            waits_first = any(placer.host_reads(kernel, moved) for kernel in own)
            settings[loop] = Setting(shares=bool(moved), waits_first=waits_first, waits=bool(moved))
            placed.append(own)
        return placed, objects, settings

    def _gaining_from_reuse(self) -> set[int]:
        gaining = set[int]()
        for group in self._projection.reuse_groups:
            if group.fits_in_memory and group.bytes_with_reuse < _WORTH_KEEPING * group.bytes_without_reuse:
                gaining.update(group.loops)
        return gaining

    def _plan_or_outline(self, reading: _Reading, loop: int, edits: Edits) -> list[BoundKernel]:
        try:
            kernels = reading.kernels(loop)
            for kernel in kernels:
                nvcc_files.check_kernel(kernel)
            if self.options.with_gaps:
                Block(kernels[0], self.options.back_end, self.sources.names(kernels[0].site.unit), Setting())
            return kernels
        except Refusal as refusal:
            if not self.options.with_gaps or not refusal.outline:
                raise
            outline.insert(reading.sources.sites(self.sources.program.loops[loop - 1])[0], refusal, edits)
            return []

    def _header(self, files: Sequence[str]) -> str:
        """The one that the program has, or else a new one as near as can be."""
        name = self.options.back_end.header_name
        folders = dict.fromkeys(os.path.dirname(file) for file in (*files, *self.sources.program.sources))
        paths = [generated.free_path(os.path.join(folder, name)) for folder in folders]
        return next(filter(os.path.exists, paths), paths[0])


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
    loop = inner.site.loop
    if inner.site.unit is outer.site.unit:
        return any(piece.holds(inner.site.statement) for piece in code)
    return any(piece.file == loop.file and piece.line <= loop.line <= piece.end_line for piece in code)


def _check_apart(kernels: Sequence[BoundKernel]) -> None:
    for outer in kernels:
        for inner in kernels:
            if inner is not outer and _runs_inside(inner, outer):
                reason = f"It runs inside the loop at {outer.site.loop.position}. Port one of the two."
                raise inner.site.statement.refusal(reason, outline=False)
