"""From loops and their results to the changed files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from offlens.model.projection import LoopResult, Projection
from offlens.rewrite import callees, checking, outline, support
from offlens.rewrite.analysis.planning import plan
from offlens.rewrite.edits import Change, Edits
from offlens.rewrite.kernel import Kernel, Options
from offlens.rewrite.lines import braced
from offlens.rewrite.printing import companion
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.printing.excerpts import Excerpts, indentation_step, laid_out
from offlens.rewrite.printing.pragmas import pragma_start
from offlens.rewrite.refusal import Refusal
from offlens.rewrite.reuse.keeping import Keeping
from offlens.rewrite.sources import Names, Site, Sources
from offlens.rewrite.syntax import Node, decoded
from offlens.rewrite.trace import Callee

_WORTH_KEEPING = 0.9  # of a group's bytes, at most, that still cross
Wrapper = Callable[[Kernel, Names, list[str], list[str]], list[str]]


@dataclass(frozen=True)
class Probe:
    """What verification adds: a statement after each kernel, and code around each port."""

    closing: str
    wrap: Wrapper


@dataclass(frozen=True)
class Port:
    kernels: tuple[Kernel, ...]
    changes: tuple[Change, ...]
    header: str
    companions: Mapping[str, Site]  # with one of the loops that each serves
    device_files: tuple[str, ...]  # that hold a kernel, or a function which one calls
    scopes: tuple[Node, ...]  # from which on data stays on the device
    pauses: tuple[Node, ...]
    kept: frozenset[int]  # loops


class Porter:
    def __init__(self, sources: Sources, projection: Projection, options: Options) -> None:
        self.sources, self._projection, self.options = sources, projection, options
        self._results = {each.loop.id: each for each in projection.loops}
        self._loops = {each.id: each for each in sources.program.loops}
        self._kernels: dict[int, list[Kernel]] = {}

    def kernels(self, loop: int) -> list[Kernel]:
        """One for each instantiation."""
        if loop not in self._kernels:
            result = self._result(loop)
            sites = self.sources.sites(result.loop)
            self._kernels[loop] = [plan(self.sources, site, result, self._loops, self.options) for site in sites]
        return self._kernels[loop]

    def _result(self, number: int) -> LoopResult:
        loop, result = self._loops[number], self._results.get(number)

        def refusal(reason: str, line: int = loop.line, file: str = loop.file) -> Refusal:
            return Refusal(file, line, reason, outline=False)

        if changed := self.sources.changed_file:
            raise refusal(f"The analysis is stale: {os.path.basename(changed)} has changed since. Analyse again.")
        if loop.library:
            raise refusal("This loop is inside a library's function. Write it out as a `for` loop.")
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
                plan(
                    self.sources,
                    self.sources.sites(loop)[0],
                    result,
                    self._loops,
                    replace(self.options, with_gaps=False),
                )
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
        grouped = [each for each in kernels if each.site.loop.id in gaining and keeps and not self.options.with_gaps]
        keeping = Keeping(self.sources, kernels, grouped, edits) if grouped else None
        writer = _Writer(
            self.sources, edits, self.options, header, keeping, probe, [each.site.statement for each in kernels]
        )
        for instances in filter(None, planned):
            writer.write(instances)
        for file in sorted(writer.including | (keeping.files if keeping else set())):
            edits.include(file, header)
        if kernels and not os.path.exists(header):
            edits.append(header, support.header_text(back_end, self._short_macros(kernels)).splitlines())
        port = Port(
            tuple(each[0] for each in planned if each),
            tuple(edits.changes()),
            header,
            writer.companions,
            tuple(sorted(writer.device_files)),
            tuple(each[0] for each in keeping.scopes) if keeping else (),
            tuple(keeping.pauses) if keeping else (),
            frozenset(each.site.loop.id for each in kernels if keeping and keeping.setting(each).keeps),
        )
        if checks and not self.options.with_gaps:
            checking.check(self.sources, port, back_end, self._short_macros(kernels))
        return port

    def _plan_or_outline(self, loop: int, edits: Edits) -> list[Kernel]:
        try:
            kernels = self.kernels(loop)
            if self.options.with_gaps:
                Block(kernels[0], "sycl", self.sources.names(kernels[0].site.unit), Setting())
            return kernels
        except Refusal as refusal:
            if not self.options.with_gaps or not refusal.outline:
                raise
            outline.insert(self.sources.sites(self._loops[loop])[0], refusal, edits)
            return []

    def _header(self, files: Sequence[str]) -> str:
        """The one that the program has, or else a new one as near as can be."""
        name = support.header_name(self.options.back_end)
        folders = dict.fromkeys(os.path.dirname(file) for file in (*files, *self.sources.program.sources))
        existing = (os.path.join(folder, name) for folder in folders if os.path.exists(os.path.join(folder, name)))
        return next(existing, os.path.join(os.path.dirname(files[0]), name))

    def _short_macros(self, kernels: Sequence[Kernel]) -> set[str]:
        """Those that may be defined ahead of the header, under names that it or a vendor's may use."""
        found = set()
        for site in (each.site for each in kernels):
            in_header = site.loop.file != site.unit.compilation.file
            early = (name for name, each in site.unit.macros.items() if in_header or not each[0].file)
            found |= {name for name in early if (len(name) <= 4 or name.islower()) and not name.startswith("_")}
        return found


def _check_apart(kernels: Sequence[Kernel]) -> None:
    for outer in kernels:
        code = [outer.site.statement, *(each.definition for each in outer.trace.callees.values())]
        for inner in (each.site.statement for each in kernels if each is not outer):
            if any(each.holds(inner) for each in code):
                raise inner.refusal(
                    f"It runs inside the loop at {outer.site.loop.position}. Port one of the two.", False
                )


class _Writer:
    def __init__(
        self,
        sources: Sources,
        edits: Edits,
        options: Options,
        header: str,
        keeping: Keeping | None,
        probe: Probe | None,
        ported: Sequence[Node],
    ) -> None:
        self._ported = ported
        self._sources, self._edits, self._back_end = sources, edits, options.back_end
        self._options, self._header, self._keeping, self._probe = options, header, keeping, probe
        self.including: set[str] = set()
        self.device_files: set[str] = set()
        self.companions: dict[str, Site] = {}
        self._functions: set[str] = set()

    def write(self, instances: Sequence[Kernel]) -> None:
        kernel, site = instances[0], instances[0].site
        node, start = site.statement, pragma_start(site.statement)
        setting = self._keeping.setting(kernel) if self._keeping else Setting()
        setting = replace(setting, closing=(*setting.closing, self._probe.closing)) if self._probe else setting
        pragmas = (
            decoded(node.unit.data(node.file)[start : node.start]).strip().splitlines() if start is not None else []
        )
        loop = [*(line.strip() for line in pragmas), *Excerpts().statement(node)]
        if site.cxx or self._back_end == "openmp":
            blocks = [Block(each, self._back_end, self._sources.names(each.site.unit), setting) for each in instances]
            lines, *others = (each.statement(loop) for each in blocks)
            if any(each != lines for each in others):
                raise node.refusal("The instantiations of this template need different kernels. Port a specialisation.")
            may_decline, copies = blocks[0].may_decline, blocks[0].copies
            self.including.add(node.file)
            self.device_files.add(node.file)
            for each in instances:
                marked = callees.mark(self._sources, each, self._back_end, self._edits)
                self.device_files |= marked
                self.including |= marked if self._back_end != "openmp" else set()
        else:
            names = self._sources.names(site.unit)
            block = Block(kernel, self._back_end, names, setting)
            lines = self._companion(kernel, block, names, setting, loop)
            may_decline, copies = block.may_decline, block.copies
        if not may_decline and (unused := _unused(kernel, copies, self._ported)):
            mark = f"{', '.join(f'(void){name}' for name in unused)}; /* now used by kernels only */"
            lines = (
                [*lines, mark] if node.parent and node.parent.kind == "COMPOUND_STMT" else braced("", [*lines, mark])
            )
        if self._probe:
            lines = self._probe.wrap(kernel, self._sources.names(site.unit), lines, loop)
            self.including.add(node.file)
        is_bare = node.parent is not None and node.parent.kind == "IF_STMT" and lines[0].startswith("if")
        self._edits.replace(node, ["{", *lines, "}"] if is_bare else lines, start)

    def _companion(self, kernel: Kernel, block: Block, names: Names, setting: Setting, loop: list[str]) -> list[str]:
        site, edits = kernel.site, self._edits
        path = companion.companion_path(site.loop.file, self._back_end)
        existing = decoded(edits.original(path))
        everywhere = {place.function for place in self._sources.program.functions} | self._functions
        stem = f"{site.function.name}_{self._back_end}"
        name = Names({*names.taken, *everywhere, *re.findall(r"\w+", existing)}).fresh(stem)
        self._functions.add(name)
        made = companion.Companion(kernel, block, name, names, self._options.extents.values())
        if not existing:
            edits.append(path, self._opening(site, path))
        for line in self._includes(made, path):
            if line not in existing:
                edits.append(path, [line])
        edits.append(path, laid_out(made.section(), "", indentation_step(site.statement)))
        self.companions[path] = site
        prototype = laid_out(made.prototype(), "", indentation_step(site.statement))
        at = _above_comment(site.function, edits)
        edits.splice(site.function.file, at, at, "".join(f"{line}\n" for line in (*prototype, "")))
        self.including |= (
            {site.loop.file} if setting.keeps or any("OFFLENS_" in e for e in made.call([], False)) else set()
        )
        return made.call(loop, setting.keeps)

    def _opening(self, site: Site, path: str) -> list[str]:
        header = os.path.relpath(self._header, os.path.dirname(path))
        return [f"// Kernels for {os.path.basename(site.loop.file)}.", f'#include "{header}"', "", *companion.PREAMBLE]

    def _includes(self, made: companion.Companion, path: str) -> Iterator[str]:
        for macro in made.definitions.settings:
            yield f"#ifndef {macro.name}\n#define {macro.text}\n#endif"
        for file in made.definitions.includes:
            yield f'extern "C" {{\n#include "{os.path.relpath(file, os.path.dirname(path))}"\n}}'


def _unused(kernel: Kernel, copies: Sequence[Callee], ported: Sequence[Node]) -> list[str]:
    """What a compiler would warn of once the serial loops are gone."""
    site = kernel.site
    cells = (*(each.cell for each in kernel.scalars if not each.is_live), *kernel.local_arrays)
    functions = (
        e for e in copies if e.closure or e.definition.cursor.storage_class.name == "STATIC" and not e.definition.scopes
    )
    called = [each.closure or each.definition for each in functions if each.definition.unit is site.unit]
    found = []
    for declaration in dict.fromkeys(
        [*(cell.lineage[0].declaration for cell in cells), *filter(site.statement.names, called)]
    ):
        code = site.unit.declarations if declaration.kind == "FUNCTION_DECL" else [site.function]
        named = (
            node
            for each in code
            for node in each.walk()
            if node.kind == "DECL_REF_EXPR" and node.name == declaration.name
        )
        users = [next((loop for loop in ported if loop.holds(node)), None) for node in named]
        is_alone = (
            sum(each.name == declaration.name and each.key != declaration.key for each in site.unit.declarations) == 0
        )
        if all(users) and is_alone and declaration.cursor.specialized_template is None:
            found.append(declaration.name)
    return found


def _above_comment(function: Node, edits: Edits) -> int:
    start = edits.line_start(function.file, function.start)
    above = re.search(
        rb"(^[ \t]*(//.*|/\*((?!\*/)[\s\S])*\*/[ \t\r]*)\n)+\Z", edits.original(function.file)[:start], re.MULTILINE
    )
    return above.start() if above else start
