"""Gives the kernels of a C file a companion in C++, and a header that the two share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Names, Site, Sources
from offlens.kernel.c.syntax import indentation_step
from offlens.rewrite.edits import Edits
from offlens.rewrite.lines import indented
from offlens.rewrite.options import Options
from offlens.rewrite.printing import companion
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.printing.excerpts import Excerpts, laid_out
from offlens.rewrite.printing.iterations import Iteration, shared_iteration


class Companions:
    def __init__(self, sources: Sources, edits: Edits, options: Options, header: str, including: set[str]) -> None:
        """`including` gathers the files that need the port's `header`."""
        self._sources, self._edits, self._options, self._back_end = sources, edits, options, options.back_end
        self._header, self.including = header, including
        self.files: dict[str, Site] = {}  # with one of the loops that each serves
        self._functions: set[str] = set()

    def call(self, kernel: BoundKernel, setting: Setting, pragmas: list[str]) -> tuple[list[str], bool]:
        """Returns what takes the place of the loop in the C file, and whether that still has the loop's body."""
        site, names = kernel.site, self._sources.names(kernel.site.unit)
        iteration = shared_iteration(kernel, self._function_name(site, "iteration"), names)
        # The C file reads the arguments of the call, so the marks for what the host reads stand there.
        inner = setting if setting.waits_first else replace(setting, opening=())
        block = Block(kernel, self._back_end, names, inner, iteration.call if iteration else ())
        loop = [*pragmas, *(_calling(kernel, iteration) if iteration else Excerpts().statement(site.statement))]
        return [*setting.opening, *self._companion(kernel, block, names, setting, loop, iteration)], not iteration

    def _companion(
        self,
        kernel: BoundKernel,
        block: Block,
        names: Names,
        setting: Setting,
        loop: list[str],
        iteration: Iteration | None,
    ) -> list[str]:
        site, edits = kernel.site, self._edits
        path = companion.companion_path(site.loop.file, self._back_end)
        existing = decoded(edits.original(path))
        name, header = self._function_name(site, self._back_end.name), f"{os.path.splitext(path)[0]}.h"
        made = companion.Companion(kernel, block, name, names, self._options.extents.values())
        if not existing:
            edits.append(path, self._opening(site, path))
        own_header = [f'#include "{os.path.basename(header)}"'] if iteration else []
        for line in (*self._includes(made, path), *own_header):
            if line not in existing:
                edits.append(path, [line])
        edits.append(path, laid_out(made.section(), "", indentation_step(site.statement)))
        self.files[path] = site
        self._declare(site, header, made.prototype(), iteration)
        if setting.opening or setting.ahead_of_serial or any("OFFLENS_" in line for line in made.call([])):
            self.including.add(site.loop.file)
        return made.call([*setting.ahead_of_serial, *loop])

    def _function_name(self, site: Site, suffix: str) -> str:
        """Returns a name that no file of the program has, and no earlier port."""
        companion_text = decoded(self._edits.original(companion.companion_path(site.loop.file, self._back_end)))
        taken = {*self._sources.names(site.unit).taken, *re.findall(r"\w+", companion_text), *self._functions}
        taken.update(place.function for place in self._sources.program.functions)
        name = Names(taken).fresh(f"{site.function.name}_{suffix}")
        self._functions.add(name)
        return name

    def _declare(self, site: Site, header: str, prototype: list[str], iteration: Iteration | None) -> None:
        """Adds to the companion's header, which the C file includes."""
        edits, step = self._edits, indentation_step(site.statement)
        if not edits.original(header):
            edits.append(header, companion.header_opening(os.path.basename(site.loop.file), self._back_end))
        lines = prototype
        if iteration:
            for line in iteration.includes:  # the companion has included the user's already, as C
                edits.append(header, [line])
            lines = [*iteration.definition, *lines]
        edits.append(header, ["", *laid_out(lines, "", step)])
        edits.include(site.loop.file, header)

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


def _calling(kernel: BoundKernel, iteration: Iteration) -> list[str]:
    """Returns the loops of the range around the call of their body."""
    lines = iteration.call
    for loop in (dimension.statement for dimension in reversed(kernel.trace.dimensions)):
        head = Excerpts().lines(loop, loop.start, loop.loop_body.start)
        lines = [*head, *indented(lines)]
    return lines
