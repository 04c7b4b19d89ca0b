"""Puts each kernel in the place of its loop, or for C into a companion file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from offlens.build.flags import is_cxx98
from offlens.common.source_text import decoded
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.pragmas import for_one_thread, is_under_other_directive, pragma_start
from offlens.kernel.c.sources import Names, Site, Sources
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.trace import Callee
from offlens.kernel.c.walk.variables import is_constant
from offlens.rewrite.calling import atomics, closures, enclosing, markers, reserved
from offlens.rewrite.calling.callees import Callees, Liberty
from offlens.rewrite.companions import Companions
from offlens.rewrite.edits import Edits
from offlens.rewrite.lines import braced
from offlens.rewrite.options import Options
from offlens.rewrite.printing import nests
from offlens.rewrite.printing.block import Block, Setting
from offlens.rewrite.printing.excerpts import Excerpts
from offlens.rewrite.printing.printer import Reuse
from offlens.rewrite.printing.stand_ins import can_have_own_types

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
        planned: Sequence[Sequence[BoundKernel]],
        liberty: Liberty,
    ) -> None:
        """`planned` has the instantiations of each loop."""
        kernels = [kernel for instances in planned for kernel in instances]
        self._sites = [kernel.site for kernel in kernels]
        self._ported = [kernel.site.statement for kernel in kernels]
        self._sources, self._edits, self._back_end = sources, edits, options.back_end
        self._options, self._header, self._probe = options, header, probe
        self.including: set[str] = set()
        self.device_files: set[str] = set()
        self._callees = Callees(sources, kernels, self._back_end, liberty)
        self._companions = Companions(sources, edits, options, self._callees, header, self.including)
        self.companions = self._companions.files
        self._marked_unused: set[int] = set()
        self._reuses: dict[int, Reuse] = {}  # by loop
        for instances in planned if liberty is not Liberty.NONE else ():
            self._plan(instances)
        self.including |= self._callees.write(edits)

    def _plan(self, instances: Sequence[BoundKernel]) -> None:
        site = instances[0].site
        if not site.cxx and self._back_end.needs_cxx:
            self._companions.plan(instances[0])
            return
        called = [callee for kernel in instances for callee in kernel.trace.callees.values()]
        if not any(callee.copied for callee in called) and not any(map(atomics.in_callees, instances)):
            return
        takes_objects = site.cxx and any(callee.loose or callee.owner for callee in called)
        if site.is_template and (takes_objects or any(callee.closure for callee in called)):
            return
        stays = partial(is_constant, is_cxx=site.cxx)
        choices = [True, False] if takes_objects and can_have_own_types(instances[0]) else [False]
        for has_own_types in choices:
            plans = [self._callees.plan(own, stays, has_own_types or not site.cxx) for own in instances]
            if (first := plans[0]) and all(plan and plan.extensions == first.extensions for plan in plans):
                for plan in filter(None, plans):
                    self._callees.adopt(plan)
                self._reuses[site.loop.id] = Reuse(
                    self._callees.change_calls, has_own_types, copied=first.copied, call_of=self._callees.call_of
                )
                return

    def finish(self) -> None:
        """Call it after all other edits."""
        self._companions.finish()
        if self._back_end.needs_public_function:
            enclosing.make_fit(self._sites, self._sources, self._edits)
        if self._back_end.reserved_names:
            every = [unit for unit in self._sources.program.units if not unit.fortran]
            compiled = [unit for unit in every if unit.cxx and not self.device_files.isdisjoint(unit.reads)]
            compiled += (site.unit.compilation for site in self._sites if not site.cxx)
            units = map(self._sources.unit, dict.fromkeys(compiled)), map(self._sources.unit, every)
            self.including |= reserved.rename(*units, self._back_end, self._edits)

    def write(self, instances: Sequence[BoundKernel], setting: Setting) -> None:
        kernel, site = instances[0], instances[0].site
        node, start = site.statement, pragma_start(site.statement)
        setting = replace(setting, closing=(*setting.closing, self._probe.closing)) if self._probe else setting
        pragmas = (
            decoded(node.unit.data(node.file)[start : node.start]).strip().splitlines() if start is not None else []
        )
        in_team, after_launch = for_one_thread(node)
        pragmas, serial = [] if in_team else [line.strip() for line in pragmas], Excerpts()
        self._callees.change_calls(serial, node, False)
        loop = [*pragmas, *serial.statement(node)]
        reuse = self._reuses.get(site.loop.id, Reuse())
        if site.cxx or not self._back_end.needs_cxx:
            blocks = [
                Block(instance, self._back_end, self._sources.names(instance.site.unit), setting, reuse)
                for instance in instances
            ]
            lines, *others = (block.statements(loop, nests.when_empty(kernel, serial)) for block in blocks)
            if any(other != lines for other in others):
                raise node.refusal("The instantiations of this template need different kernels. Port a specialisation.")
            may_decline, copies = blocks[0].may_decline, blocks[0].copies
            self.including.add(node.file)
            self.device_files.add(node.file)
            for instance, block in zip(instances, blocks, strict=True):
                marked = markers.mark(self._sources, instance, self._back_end, self._edits, block.copies)
                self.device_files |= marked
                if self._back_end.needs_cxx:  # the header defines the marker
                    self.including |= marked
        else:
            lines, may_decline = self._companions.call(kernel, setting, loop, len(pragmas))
            copies = []
        if not (may_decline or self._probe or _lacks_lambdas(site)) and self._callees.liberty is Liberty.FULL:
            moved = closures.move_into_kernel(kernel, copies, self._edits)
            copies = [callee for callee in copies if callee not in moved]
        unused = (
            []
            if may_decline
            else _unused(kernel, copies, self._ported, keeps_heads=not site.cxx and self._back_end.needs_cxx)
        )
        if unused := [declaration for declaration in unused if declaration.key not in self._marked_unused]:
            self._marked_unused.update(declaration.key for declaration in unused)
            lines.append(f"{', '.join(f'(void){node.name}' for node in unused)}; /* now used by kernels only */")
        if site.cxx and self._back_end.needs_cxx and _lacks_lambdas(site):
            lines = ["#if __cplusplus >= 201103L", *lines, "#else", *loop, "#endif"]
        if self._probe:
            lines = self._probe.wrap(kernel, self._sources.names(site.unit), lines, loop)
            self.including.add(node.file)
        lines = [*in_team, *braced("", lines), *after_launch] if in_team else lines
        is_in_block = node.parent is not None and node.parent.kind == "COMPOUND_STMT"
        is_in_block &= not is_under_other_directive(node)
        is_block = lines[0] == "{" and "}" not in lines[:-1] and lines[-1] == "}"
        self._edits.replace(node, lines if is_in_block or is_block else braced("", lines), start)


def _unused(kernel: BoundKernel, copies: Sequence[Callee], ported: Sequence[Node], keeps_heads: bool) -> list[Node]:
    """What a compiler would warn of once the serial loops are gone."""
    site = kernel.site
    cells = (*(scalar.cell for scalar in kernel.scalars if not scalar.stated.is_live), *kernel.local_arrays)
    cells = tuple(cell for cell in cells if not (keeps_heads and cell in kernel.trace.at_start))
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
            found.append(declaration)
    return found


def _lacks_lambdas(site: Site) -> bool:
    return is_cxx98(site.unit.compilation.flags)
