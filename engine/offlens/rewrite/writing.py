"""Puts each kernel in the place of its loop, or for C into a companion file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.pragmas import for_one_thread, is_under_other_directive, pragma_start
from offlens.kernel.c.sources import Names, Site, Sources
from offlens.kernel.c.syntax import Node, indentation_step
from offlens.kernel.c.trace import Callee
from offlens.rewrite import callees
from offlens.rewrite.edits import Edits
from offlens.rewrite.lines import braced
from offlens.rewrite.options import Options
from offlens.rewrite.printing import companion
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.printing.excerpts import Excerpts, laid_out

_BEFORE_LAMBDAS = re.compile(r"-std=(c|gnu)\+\+(98|03)|-ansi")
Wrapper = Callable[[BoundKernel, Names, list[str], list[str]], list[str]]


@dataclass(frozen=True)
class Probe:
    """What verification adds: a statement after each kernel, and code around each port."""

    closing: str
    wrap: Wrapper


class Writer:
    def __init__(
        self,
        sources: Sources,
        edits: Edits,
        options: Options,
        header: str,
        probe: Probe | None,
        ported: Sequence[Node],
    ) -> None:
        self._ported = ported
        self._sources, self._edits, self._back_end = sources, edits, options.back_end
        self._options, self._header, self._probe = options, header, probe
        self.including: set[str] = set()
        self.device_files: set[str] = set()
        self.companions: dict[str, Site] = {}
        self._functions: set[str] = set()

    def write(self, instances: Sequence[BoundKernel], setting: Setting) -> None:
        kernel, site = instances[0], instances[0].site
        node, start = site.statement, pragma_start(site.statement)
        setting = replace(setting, closing=(*setting.closing, self._probe.closing)) if self._probe else setting
        pragmas = (
            decoded(node.unit.data(node.file)[start : node.start]).strip().splitlines() if start is not None else []
        )
        in_team = for_one_thread(node)
        loop = [*(line.strip() for line in pragmas if not in_team), *Excerpts().statement(node)]
        if site.cxx or not self._back_end.needs_cxx:
            blocks = [
                Block(instance, self._back_end, self._sources.names(instance.site.unit), setting)
                for instance in instances
            ]
            lines, *others = (block.statements(loop) for block in blocks)
            if any(other != lines for other in others):
                raise node.refusal("The instantiations of this template need different kernels. Port a specialisation.")
            may_decline, copies = blocks[0].may_decline, blocks[0].copies
            self.including.add(node.file)
            self.device_files.add(node.file)
            for instance in instances:
                marked = callees.mark(self._sources, instance, self._back_end, self._edits)
                self.device_files |= marked
                if self._back_end.needs_cxx:  # the header defines the marker
                    self.including |= marked
        else:
            names = self._sources.names(site.unit)
            # The C file reads the arguments of the call, so the marks for what the host reads stand there.
            block = Block(
                kernel, self._back_end, names, setting if setting.waits_first else replace(setting, opening=())
            )
            lines = [*setting.opening, *self._companion(kernel, block, names, setting, loop)]
            may_decline, copies = True, block.copies
        if not may_decline and (unused := _unused(kernel, copies, self._ported)):
            lines.append(f"{', '.join(f'(void){name}' for name in unused)}; /* now used by kernels only */")
        if site.cxx and self._back_end.needs_cxx and _lacks_lambdas(site):
            lines = ["#if __cplusplus >= 201103L", *lines, "#else", *loop, "#endif"]
        if self._probe:
            lines = self._probe.wrap(kernel, self._sources.names(site.unit), lines, loop)
            self.including.add(node.file)
        lines = [*in_team, *braced("", lines)] if in_team else lines
        is_in_block = node.parent is not None and node.parent.kind == "COMPOUND_STMT"
        is_in_block &= not is_under_other_directive(node)
        is_block = lines[0] == "{" and "}" not in lines[:-1] and lines[-1] == "}"
        self._edits.replace(node, lines if is_in_block or is_block else braced("", lines), start)

    def _companion(
        self, kernel: BoundKernel, block: Block, names: Names, setting: Setting, loop: list[str]
    ) -> list[str]:
        site, edits = kernel.site, self._edits
        path = companion.companion_path(site.loop.file, self._back_end)
        existing = decoded(edits.original(path))
        everywhere = {place.function for place in self._sources.program.functions} | self._functions
        stem = f"{site.function.name}_{self._back_end.name}"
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
        self._declare(site, path, laid_out(made.prototype(), "", indentation_step(site.statement)))
        if setting.opening or setting.ahead_of_serial or any("OFFLENS_" in line for line in made.call([])):
            self.including.add(site.loop.file)
        return made.call([*setting.ahead_of_serial, *loop])

    def _declare(self, site: Site, path: str, prototype: list[str]) -> None:
        """Adds it to the companion's header, which the C file includes."""
        header = f"{os.path.splitext(path)[0]}.h"
        if not self._edits.original(header):
            about = f"The kernels of {os.path.basename(path)}. Each returns whether it has done its loop's work."
            self._edits.append(header, [f"/* {about}", " * A build without that file runs the loops themselves. */"])
        self._edits.append(header, prototype)
        self._edits.include(site.loop.file, header)

    def _opening(self, site: Site, path: str) -> list[str]:
        header = os.path.relpath(self._header, os.path.dirname(path))
        return [f"// Kernels for {os.path.basename(site.loop.file)}.", f'#include "{header}"', "", *companion.PREAMBLE]

    def _includes(self, made: companion.Companion, path: str) -> Iterator[str]:
        for macro in made.definitions.settings:
            yield f"#ifndef {macro.name}\n#define {macro.text}\n#endif"
        for name in made.definitions.system_headers:
            yield f"#include <{name}>"
        for file in made.definitions.includes:
            yield f'extern "C" {{\n#include "{os.path.relpath(file, os.path.dirname(path))}"\n}}'


def _unused(kernel: BoundKernel, copies: Sequence[Callee], ported: Sequence[Node]) -> list[str]:
    """What a compiler would warn of once the serial loops are gone."""
    site = kernel.site
    cells = (*(scalar.cell for scalar in kernel.scalars if not scalar.stated.is_live), *kernel.local_arrays)
    functions = (
        callee
        for callee in copies
        if callee.closure or callee.definition.cursor.storage_class.name == "STATIC" and not callee.definition.scopes
    )
    called = [callee.closure or callee.definition for callee in functions if callee.definition.unit is site.unit]
    found = []
    for declaration in dict.fromkeys(
        [*(cell.lineage[0].declaration for cell in cells), *filter(site.statement.names, called)]
    ):
        code = site.unit.declarations if declaration.kind == "FUNCTION_DECL" else [site.function]
        named = (
            node
            for body in code
            for node in body.walk()
            if node.kind == "DECL_REF_EXPR" and node.name == declaration.name
        )
        users = [next((loop for loop in ported if loop.holds(node)), None) for node in named]
        is_alone = (
            sum(other.name == declaration.name and other.key != declaration.key for other in site.unit.declarations)
            == 0
        )
        if all(users) and is_alone and declaration.cursor.specialized_template is None:
            found.append(declaration.name)
    return found


def _lacks_lambdas(site: Site) -> bool:
    return any(_BEFORE_LAMBDAS.fullmatch(flag) for flag in site.unit.compilation.flags)
