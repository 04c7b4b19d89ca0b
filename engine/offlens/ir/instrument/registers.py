"""Decides what the counting twin keeps in registers, and for how long. All of it is in loops without calls."""

from collections import defaultdict

from offlens.ir.analysis.evolution import Evolution, counter
from offlens.ir.analysis.families import AccessFamily
from offlens.ir.analysis.outline import Outline
from offlens.ir.flow import NaturalLoop
from offlens.ir.text.syntax import Block


class Registers:
    def __init__(self, outline: Outline) -> None:
        self._facts, flow = outline.facts, outline.facts.flow
        self.families: dict[Block, list[AccessFamily]] = defaultdict(list)
        for family in outline.sorted.families:
            self.families[family.block].append(family)
        closed = {copy.loop for copy in outline.running if copy.loop and self._is_closed(copy.loop)}
        # An innermost loop keeps its counters and spans until it ends.
        self.innermost = {loop for loop in closed if not loop.children}
        inner = [family for loop in self.innermost for family in self.families_in(loop)]
        self.ranged = {family.group for family in inner if family.steady_base}
        kept = {family for family in inner if family.steady_base and not family.accesses[0].length}
        # At a fixed stride, the last address gives the span. Other families keep their extremes.
        self.strided = {
            family
            for family in kept
            if family.stride is not None and flow.always_runs(family.block, flow.loop_of[family.block])
        }
        self.spread = kept - self.strided
        # A loop of nothing but fixed strides is traced at its end, so its body can still be vectorised.
        self.swept = {
            loop
            for loop in self.innermost
            if self.strided.issuperset(self.families_in(loop))
            and all(flow.always_runs(block, loop) for block in loop.blocks)
        }
        # One that takes as many trips in each call hands its counts to the loop around it.
        self.steady = {loop for loop in self.innermost if loop.parent in closed and self._is_steady(loop)}
        # If a group of it also moves at a fixed stride from call to call, the first and the last give the span of all.
        self.sliding = {group for loop in self.steady for group in self.groups_in(loop) if self._slides(group, loop)}

    def families_in(self, loop: NaturalLoop) -> list[AccessFamily]:
        return [family for block in self._facts.flow.inside(loop) for family in self.families[block]]

    def groups_in(self, loop: NaturalLoop) -> list[int]:
        """Returns the groups whose span a loop holds in registers."""
        families = self.families_in(loop) if loop in self.innermost else ()
        return list(dict.fromkeys(family.group for family in families if family.group in self.ranged))

    def _is_closed(self, loop: NaturalLoop) -> bool:
        """Whether control stays in the function while the loop runs, and leaves the loop by ways of its own."""
        facts, flow = self._facts, self._facts.flow
        shared_exit = any(
            before not in loop.blocks for _, block in flow.exits(loop) for before in flow.predecessors[block]
        )
        return not (facts.real_calls(loop) or shared_exit or flow.irreducible & loop.blocks)

    def _from_around(self, loop: NaturalLoop, exact: bool) -> Evolution:
        """Returns the outer loop's evolution. It takes no load as steady: another pointer may write it."""
        return Evolution(self._facts.flow, self._facts.unit.layout, self._facts.definitions, loop.parent, exact=exact)

    def _is_steady(self, loop: NaturalLoop) -> bool:
        assert loop.parent
        stays = all(outside in loop.parent.blocks for _, outside in self._facts.flow.exits(loop))
        return stays and self._from_around(loop, exact=True).has_steady_trips(loop)

    def _slides(self, group: int, loop: NaturalLoop) -> bool:
        assert loop.parent
        evolution, counters = self._from_around(loop, exact=False), {counter(loop), counter(loop.parent)}
        families = [family for family in self.families_in(loop) if family.group == group]
        addresses = [evolution.address(family.accesses[0].pointer) for family in families]
        factors = (
            self._facts.definitions.get(name) for family in families if family.stride for name in family.stride.symbols
        )
        is_known_after = all(factor is None or factor.block not in loop.parent.blocks for factor in factors)
        return (
            is_known_after
            and self.strided.issuperset(families)
            and all(
                all(map(evolution.is_invariant, {address.base, *address.offset.symbols} - counters))
                and all(sum(name in counters for name in monomial) <= 1 for monomial, _ in address.offset.terms)
                for address in addresses
            )
        )
