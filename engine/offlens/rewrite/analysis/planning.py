"""Plans the kernel for a loop, with the range that the loop's estimate was made for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from offlens.measured.findings import DependencyType
from offlens.measured.profile import Loop
from offlens.model.projection import LoopResult
from offlens.rewrite import values
from offlens.rewrite.analysis import inspectors, overlaps, scalars
from offlens.rewrite.analysis.conflicts import Conflicts
from offlens.rewrite.analysis.extents import Extent, Extents, whole
from offlens.rewrite.analysis.liveness import is_live
from offlens.rewrite.analysis.polyhedra import Polyhedra
from offlens.rewrite.kernel import Array, ElementReduction, Kernel
from offlens.rewrite.options import Options
from offlens.rewrite.refusal import Refusal
from offlens.rewrite.sources import Site, Sources
from offlens.rewrite.syntax import LOOPS, Node
from offlens.rewrite.trace import Access, Counter, Trace
from offlens.rewrite.updates import Update, as_store, assigned_constant, has_effect
from offlens.rewrite.values import Cell, Element, Value
from offlens.rewrite.walk.statements import walk

_MOST_LOCAL_BYTES = 4096


def plan(sources: Sources, site: Site, result: LoopResult, loops: Mapping[int, Loop], options: Options) -> Kernel:
    """An inner loop that cannot be a part of the range stays serial, with a warning."""
    estimated = result.estimate.plan.range if result.estimate else ()  # empty for a loop that is not checked yet
    wanted = [loops[loop] for loop in estimated] or [site.loop]
    offsets = [site.unit.offset(each) if each.file == site.loop.file else -1 for each in wanted]
    nest, why = [site.statement], "it is not the last statement of the loop around it, in the same function"
    while (inner := _inner(nest[-1])) and inner.start in offsets:
        nest.append(inner)
    while True:
        try:
            trace = walk(sources, site, nest, not site.cxx and options.back_end.needs_cxx, options.with_gaps)
            order = sorted(range(len(nest)), key=lambda at: offsets.index(nest[at].start))
            kernel = _Planner(site, trace, result, options).kernel(tuple(order))
            break
        except Refusal as refusal:
            if len(nest) == 1:
                raise
            nest, why = nest[:-1], refusal.reason
    if left := [loop for loop, at in zip(wanted, offsets, strict=True) if at not in [each.start for each in nest]]:
        warning = f"The estimate had the loop at {left[0].position} in the range, but it stays serial: {why}"
        return replace(kernel, warnings=(*kernel.warnings, f"{warning.rstrip('.')}."))
    return kernel


def _inner(loop: Node) -> Node | None:
    body = loop.loop_body
    last = body.parts[-1] if body.kind == "COMPOUND_STMT" and body.parts else body
    return last if last.kind in LOOPS and not last.starts_in_macro else None


class _Planner:
    def __init__(self, site: Site, trace: Trace, result: LoopResult, options: Options) -> None:
        self.site, self.trace, self.result, self.options = site, trace, result, options
        self.counters = [each.counter for each in trace.dimensions]
        self.counts = tuple(self._count(each.statement, each.counter) for each in trace.dimensions)
        self.sets = Polyhedra()
        entered = self.sets.steady(self.sets.domain(tuple(self.counters)))
        self.extents, self.conflicts = (
            Extents(self.sets, entered, trace.accesses),
            Conflicts(self.sets, entered, self.counters),
        )
        self.warnings: list[str] = []
        self.requires: list[Value] = []
        self.claimed: list[Access] = []
        self.shared: list[Access] = []
        self.local_arrays: list[Cell] = []
        self.gaps = list(trace.gaps)

    def _count(self, statement: Node, counter: Counter) -> Value:
        if counter.count is None or counter.count.varies or counter.first.varies or not counter.first.known:
            raise statement.refusal(
                "The number of iterations cannot be worked out before the loop starts. "
                "Count with an integer that moves by a fixed step to a fixed bound."
            )
        return counter.count

    def kernel(self, order: tuple[int, ...]) -> Kernel:
        trace = self.trace
        self._check_nest()
        written = scalars.classify(self.site, trace, self.result.reductions)
        changed = {each.element.array for each in trace.accesses if each.writes}
        held = [c for c in trace.arrays if c.value_holder and not any(c.value_holder.overlaps(e) for e in changed)]
        arrays = [array for cell in trace.arrays if cell not in held and (array := self._array(cell))]
        reductions, atomics = self._accumulations()
        sums = [each.cell.label for each in written if each.operator in ("+", "*") and each.cell.type.sort == "float"]
        sums += [
            e.element.array.label
            for e in self.shared
            if e.update and e.update.operator in "+*" and e.node.type.sort == "float"
        ]
        if sums:
            names = ", ".join(f"`{name}`" for name in dict.fromkeys(sums))
            self.warnings.append(
                f"Floating-point numbers are accumulated in {names} in another order, so the last digits change."
            )
        if assumed := ", ".join(f"`{each.cell.label}`" for each in arrays if each.extent.assumed):
            self.warnings.append(
                f"The port takes {assumed} to be as long as if the conditions in the loop always held. "
                "For one that may be shorter, give --extent NAME=COUNT."
            )
        if self.claimed or any(each.extent.inspected for each in arrays):
            self.warnings.append(
                "The host goes through the subscripts before the kernel runs, which the estimate leaves out."
            )
        overlapping = overlaps.may_overlap(
            trace, arrays, written, strict=self.options.back_end.forbids_overlapping_copies
        )
        requires = dict.fromkeys([*self.requires, *(each for array in arrays for each in array.extent.requires)])
        return Kernel(
            self.site,
            trace,
            order,
            self.counts,
            tuple(arrays),
            tuple(self.local_arrays),
            tuple(written),
            tuple(reductions),
            tuple(atomics),
            tuple(requires),
            tuple(self.claimed),
            tuple(overlapping),
            tuple(self.warnings),
            tuple(self.gaps),
        )

    def _check_nest(self) -> None:
        """What stands between the loops of the range is repeated by each work-item."""
        if self.trace.objections:
            raise self.trace.objections[0]
        last, inner = self.counters[-1], self.trace.dimensions[-1].statement
        effects = [each.node for each in self.trace.accesses if each.writes and last not in each.context]
        effects += [u.node for u in self.trace.uses if u.update and not u.in_head and last not in u.context]
        effects += [each for each in (*self.trace.continues, *self.trace.exits) if not inner.holds(each)]
        if effects:
            raise effects[0].refusal("The loop around it does more than set variables.")
        between = [each for d in self.trace.dimensions[:-1] for each in d.before_inner]
        counting = [each.variable for each in self.trace.dimensions]
        for cell, value in self.trace.at_start.items():
            moves = any(
                has_effect(e) and e.parts[0].names(cell.declaration) and e.parts[0].bare.kind == "DECL_REF_EXPR"
                for s in between
                for e in s.walk()
            )
            is_set = any(
                s.holds(cell.declaration) or (s.names(cell.declaration) and cell not in counting[:-1]) for s in between
            )
            if not value.known or moves or is_set:
                raise inner.refusal(f"`{cell.label}` cannot be worked out from the number of the iteration.")

    def _array(self, cell: Cell) -> Array | None:
        accesses = [each for each in self.trace.accesses if each.element.array == cell]
        writes = [each for each in accesses if each.writes]
        if not cell.text:
            raise _hidden(cell, self.trace.arrays[cell])
        is_private = bool(writes) and self._resolve(cell, accesses)
        is_small = cell.type.is_fixed_array and cell.type.size_bytes <= _MOST_LOCAL_BYTES
        if is_private and is_small and cell.named == cell and not is_live(cell, self.site):
            self.local_arrays.append(cell)
            return None
        extent = self._extent(cell, accesses)
        if not writes:
            return Array(cell, extent, "in")
        if is_private:
            return Array(cell, extent, "inout", is_private=True)
        if len(extent.intervals) == 1 and not extent.inspected and self._is_written_first(accesses):
            certain = [each for each in writes if not each.element.members and self.conflicts.is_injective(each)]
            stores = next(filter(None, map(self.extents.iterations, certain)), None)
            size = values.binary("-", extent.intervals[0].end, extent.intervals[0].first)
            is_flat = cell.type.element.sort != "array"
            is_all = stores and self.sets.algebra.tidy(size) == stores
            if is_flat and (is_all or self.extents.fills(writes, extent.intervals[0])):
                return Array(cell, extent, "out")
            if (
                stores
                and len(certain[0].context) > 1
                and all(isinstance(e, Counter) and e.first == values.ZERO for e in certain[0].context)
            ):
                return Array(cell, extent, "inout", stores=stores)
        back = self.extents.of(cell, writes)
        is_less = (
            len(back.intervals) == 1 and not back.inspected and not back.missing and back.intervals != extent.intervals
        )
        return Array(cell, extent, "inout", back if is_less and not self._given(cell) else None)

    def _given(self, cell: Cell) -> str | None:
        return self.options.extents.get(cell.label) or self.options.extents.get(cell.name)

    def _extent(self, cell: Cell, accesses: list[Access]) -> Extent:
        if given := self._given(cell):
            return whole(values.name(given if given.isidentifier() or given.isdecimal() else f"({given})"))
        extent = self.extents.of(cell, accesses)
        if extent.missing:
            refusal = extent.missing.node.refusal(
                f"The extent of `{cell.label}` cannot be derived from its subscripts. "
                f"Give the number of its elements with --extent {cell.label}=COUNT, in the program's variables."
            )
            if not self.options.with_gaps:
                raise refusal
            self.gaps.append(refusal)
            return whole(values.name(f"COUNT_OF_{cell.name}"))
        return extent

    def _is_written_first(self, accesses: Sequence[Access]) -> bool:
        depth = len(self.counters)
        reads = ((at, each) for at, each in enumerate(accesses) if not each.writes)
        return all(self.extents.is_written_first(read, accesses[:at], depth) for at, read in reads)

    def _resolve(self, cell: Cell, accesses: list[Access]) -> bool:
        """Makes sure that work-items do not meet in an array. Returns whether that takes a copy for each."""
        is_reduction = any(each.variable == cell.name for each in self.result.reductions)
        found = self.conflicts.of(accesses, is_reduction)
        indices = {each.index.text for each in self.counters}
        is_common = not any(indices & subscript.varies for each in accesses for subscript in each.element.subscripts)
        if (found.unproved or found.requires) and is_common and self._is_written_first(accesses):
            is_alike = all(_is_alike(each, len(self.counters), indices) for each in accesses if each.writes)
            if is_alike or not is_live(cell, self.site) and not cell.is_pointer:
                return True
        is_trusted = self.result.dependency_type is DependencyType.PARALLEL_USER
        self.requires += found.requires
        self.shared += found.accumulations
        if not found.unproved or (is_trusted and not found.is_certain):
            return False
        stores = [] if found.accumulations else _flag_stores(found.unproved, accesses)
        if stores and (is_reduction or stores[0].node.type.size_bytes >= 4):
            self.shared += stores
            return False
        node = next(each.node for each in found.unproved if each.writes)
        if found.is_certain:
            raise node.refusal(f"Several iterations touch the element of `{cell.label}` that is written here.")
        followed = (inspectors.needed(a.context, a.element.subscripts, len(self.counters)) for a in found.unproved)
        if found.accumulations or None in followed or any(self.counters[-1] not in a.context for a in found.unproved):
            raise node.refusal(
                f"Whether two iterations write one element of `{cell.label}` depends on values that the loop works "
                "out. If they never do, say so with "
                f"--set-parallel={os.path.basename(self.site.loop.file)}:{self.site.loop.line}."
            )
        self.claimed += dict.fromkeys(found.unproved)
        return False

    def _accumulations(self) -> tuple[list[ElementReduction], list[Update]]:
        reductions: dict[Element, dict[int, Update]] = {}
        atomics: dict[int, Update] = {}
        for access in self.shared:
            update = access.update
            assert update
            if update.operand is None or update.target.type.size_bytes not in (4, 8) or update.operator in ("&&", "||"):
                raise access.node.refusal(
                    f"Iterations share this element of `{access.element.array.label}`, "
                    "and no atomic operation does this to it."
                )
            is_fixed = all(each.known and not each.varies for each in access.element.subscripts)
            is_own = self.site.statement.holds(update.statement) and access.context == tuple(self.counters)
            if is_fixed and is_own and update.operator in "+*" and access.element.array.named == access.element.array:
                reductions.setdefault(access.element, {})[update.statement.key] = update
            else:
                atomics[update.statement.key] = update
        meeting = {
            element
            for element in reductions
            if any(a.element != element and a.element.array == element.array for a in self.shared)
        }
        for element in meeting:
            atomics |= reductions.pop(element)
        return [ElementReduction(element, tuple(each.values())) for element, each in reductions.items()], list(
            atomics.values()
        )


def _flag_stores(clashing: Sequence[Access], accesses: Sequence[Access]) -> list[Access]:
    """The accesses like the clashing ones as atomic stores, if they all write one constant. Otherwise none."""
    kinds = {(access.element, access.context) for access in clashing}
    alike = [access for access in accesses if (access.element, access.context) in kinds]
    constants = {assigned_constant(access.node) if access.writes else None for access in alike}
    stores = [replace(access, update=as_store(access.node)) for access in alike]
    return stores if len(constants) == 1 and None not in constants and all(store.update for store in stores) else []


def _is_alike(write: Access, depth: int, indices: set[str]) -> bool:
    """Whether all work-items write the same elements with it."""
    inner = write.context[depth:]
    parts = [
        p for step in inner for p in ((step.first, step.condition, step.stop) if isinstance(step, Counter) else (step,))
    ]
    return all(each.known and not indices & each.varies for each in (*parts, *write.element.subscripts))


def _hidden(cell: Cell, node: Node) -> Refusal:
    return node.refusal(
        f"`{cell.label}` is private, and no public member function gives its address. Add one that returns a reference."
    )
