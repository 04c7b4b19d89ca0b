"""Proves a loop free of dependences, or proves one, without running it.

Nothing here may call a loop independent wrongly, for any input: what is in doubt becomes an open
question. Types are never taken as evidence that two pointers differ, since programs pun them.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, product
from operator import attrgetter

from offlens.common.places import Place
from offlens.ir import library
from offlens.ir.analysis.bounds import counted_bound, is_search, leaves_early
from offlens.ir.analysis.effects import ANYWHERE, EffectSummaries
from offlens.ir.analysis.extremes import located_extremes
from offlens.ir.analysis.facts import FunctionFacts, LoadOrStore
from offlens.ir.analysis.references import IterationSpace, Reference
from offlens.ir.analysis.scalars import examine_scalars
from offlens.ir.analysis.sharing import surely_shared
from offlens.ir.flow import NaturalLoop
from offlens.ir.shape import Construct, Proof, ProvedDependence
from offlens.ir.text.syntax import Block, Instruction
from offlens.measured.findings import Dependence, DependenceKind, Private, Reduction

_MOST_PAIRS = 2500


class Prover:
    """Makes the Proof of one loop. `groups` gives the group whose span the counting run measures for each access."""

    def __init__(
        self,
        facts: FunctionFacts,
        loop: NaturalLoop,
        start: Place,
        updates: Mapping[Instruction, str],
        groups: Mapping[LoadOrStore, int],
        limits: Mapping[NaturalLoop, int],
        construct: Construct = "",
    ) -> None:
        self._construct = construct
        self._racing = surely_shared(facts, loop) if construct == "openmp" else None
        self._facts, self._loop, self._start = facts, loop, start
        self._extremes = located_extremes(facts, loop)
        self._updates, self._groups = {**updates, **self._extremes}, groups
        self._space = IterationSpace(facts, loop, limits)
        self._questions: dict[str, None] = {}
        self._dependences: dict[tuple[DependenceKind, str], ProvedDependence] = {}
        self._reductions: dict[Reduction, None] = {}
        self._private: dict[Private, None] = {}
        self._by_base: dict[str, list[Reference]] = defaultdict(list)
        for order, access in enumerate(facts.accesses_in(loop)):
            reference = self._space.reference(access, order)
            if not facts.is_born_in(reference.base, loop):
                self._by_base[reference.base].append(reference)
        self._written = [
            base
            for base, references in self._by_base.items()
            if any(reference.access.writes for reference in references)
        ]

    def prove(self, summaries: EffectSummaries, block_numbers: Mapping[Block, int]) -> Proof:
        facts, loop = self._facts, self._loop
        scalars = examine_scalars(facts, loop, self._start, self._extremes)
        if facts.flow.irreducible & loop.blocks:
            self._ask("it jumps into the middle of an inner loop")
        if any("volatile" in access.instruction.parts.flags for access in facts.accesses_in(loop)):
            self._ask("it uses volatile memory")
        for base in self._written:
            self._examine(self._by_base[base])
        unseen_calls = self._examine_calls(summaries)
        apart = self._must_be_apart()
        bound = counted_bound(facts, loop)
        return Proof(
            carried=() if self._construct else tuple(scalars.carried),  # what is in a register is a thread's own
            reductions=tuple(scalars.reductions),
            private=(*scalars.private, *self._private),
            inductions=tuple(scalars.inductions),
            reduced_at=tuple(
                filter(
                    None, (facts.place(instruction) for instruction in self._extremes if instruction.opcode != "phi")
                )
            ),
            dependences=tuple(self._dependences.values()),
            memory_reductions=tuple(self._reductions),
            open_questions=tuple(self._questions),
            apart=tuple(sorted(apart)),
            index_arrays=self._index_arrays(),
            unseen_calls=unseen_calls,
            early_exit=leaves_early(facts, loop, bound),
            searches=is_search(facts, loop, bound),
            test=(block_numbers[bound.test], block_numbers[bound.inside]) if bound else None,
        )

    def row_lengths(self) -> dict[NaturalLoop, int]:
        return self._space.row_lengths([reference for base in self._written for reference in self._by_base[base]])

    def _ask(self, question: str) -> None:
        self._questions[question] = None

    def _name(self, reference: Reference) -> str:
        return self._facts.name(reference.access)

    def _examine(self, references: list[Reference]) -> None:
        """Splits the references to a written object into tangles: sets that may meet in different iterations."""
        writes = [reference for reference in references if reference.access.writes]
        if len(writes) * len(references) > _MOST_PAIRS:
            self._ask(f"`{self._name(writes[0])}` is used in too many places to compare them all")
            return
        tangles = {reference: {reference} for reference in references}
        tangled = set()
        for write, other in product(writes, references):
            if write in tangled and other in tangles[write]:
                continue
            if self._space.may_carry(write, other) or (other is not write and self._space.may_carry(other, write)):
                merged = tangles[write] | tangles[other]
                tangles |= dict.fromkeys(merged, merged)
                tangled |= merged
        in_order = attrgetter("order")
        firsts = {min(tangles[reference], key=in_order) for reference in tangled}
        for first in sorted(firsts, key=in_order):
            self._classify(sorted(tangles[first], key=in_order), writes)

    def _classify(self, tangle: list[Reference], all_writes: list[Reference]) -> None:
        """Notes a tangle as a reduction, as private, or as an open question with any dependences that are sure."""
        writes = [reference for reference in tangle if reference.access.writes]
        space, name = self._space, self._name(writes[0])
        operators = {self._updates.get(reference.access.instruction, "") for reference in tangle}
        shapes = {reference.size for reference in tangle}
        if len(operators) == 1 and "" not in operators and len(shapes) == 1:
            if any(space.must_carry(first, second) for first, second in product(writes, writes)):
                self._reductions[Reduction(name, operators.pop())] = None
            else:
                self._ask(f"iterations may accumulate into the same element of `{name}`")
            return
        full = [write for write in writes if space.is_same_each_iteration(write) and space.is_certain(write)]
        if all(reference in full or any(space.covers(write, reference) for write in full) for reference in tangle):
            self._private[Private(name, self._facts.is_used_outside(tangle[0].base, self._loop))] = None
            return
        self._ask(f"iterations may touch the same element of `{name}`")
        self._prove_dependences(
            [reference for reference in tangle if space.is_certain(reference)], all_writes, len(writes) == len(tangle)
        )

    def _prove_dependences(self, certain: list[Reference], all_writes: list[Reference], only_writes: bool) -> None:
        space, certain = (
            self._space,
            [reference for reference in certain if self._racing is None or reference.access in self._racing],
        )
        writes = [reference for reference in certain if reference.access.writes]
        reads = (reference for reference in certain if not reference.access.writes and writes)
        exposed = [read for read in reads if not any(space.may_precede(write, read) for write in all_writes)]
        pairs = [(DependenceKind.RAW, write, read) for write, read in product(writes, exposed)]
        pairs += [(DependenceKind.WAR, read, write) for write, read in product(writes, exposed)]
        if only_writes:
            pairs += [
                (DependenceKind.WAW, first, second)
                for first, second in product(writes, writes)
                if not space.is_same_each_iteration(first)
            ]
        for kind, source, sink in pairs:
            operators = {self._updates.get(side.access.instruction) for side in (source, sink)}
            key = kind, self._name(sink if kind is DependenceKind.WAR else source)
            if key in self._dependences or (len(operators) == 1 and None not in operators):
                continue
            if found := space.must_carry(source, sink):
                distance, least_trips = found
                earlier, later = (self._facts.place(side.access.instruction) or self._start for side in (source, sink))
                self._dependences[key] = ProvedDependence(Dependence(*key, earlier, later, distance), least_trips)

    def _examine_calls(self, summaries: EffectSummaries) -> bool:
        """Questions the calls that may share memory between iterations. Returns whether some are unseen."""
        unseen = False
        for call in self._facts.real_calls(self._loop):
            effects = summaries.of_call(call)
            unseen |= effects.unseen_calls
            reads, writes = (self._shared_bases(pointers) for pointers in (effects.reads, effects.writes))
            if writes or not all(self._are_distinct(read, base) for read in reads for base in self._written):
                callee = self._facts.unit.functions[call.callee].function
                name = self._facts.unit.debug.function_name(callee.subprogram) or library.plain_name(call.callee)
                self._ask(
                    f"`{name}` may {'write memory that iterations share' if writes else 'read what the loop writes'}"
                )
        return unseen

    def _shared_bases(self, pointers: set[str]) -> set[str]:
        bases = {self._space.evolution.address(pointer).base for pointer in pointers}
        return {base for base in bases if not self._facts.is_born_in(base, self._loop)}

    def _origin(self, base: str) -> str:
        facts = self._facts
        if base in facts.unit.module.globals:
            return "constant" if "constant" in facts.unit.module.globals[base].flags else "global"
        definition = facts.definitions.get(base)
        if definition is None:
            parameter = next((given for given in facts.function.parameters if given.value == base), None)
            return "other" if not parameter else "restrict" if "noalias" in parameter.attributes else "parameter"
        if base in facts.confined or facts.is_confined_block(base):
            return "confined"
        fresh = definition.opcode == "alloca" or library.plain_name(definition.callee) in library.ALLOCATORS
        return "fresh" if fresh else "other"

    def _are_distinct(self, first: str, second: str) -> bool:
        origins = {self._origin(first), self._origin(second)}
        if first == second:
            return False
        if origins & {"confined", "constant"}:
            return True
        return ANYWHERE not in (first, second) and "other" not in origins and origins - {"global"} != {"parameter"}

    def _are_restricted(self, first: LoadOrStore, second: LoadOrStore) -> bool:
        """Whether `restrict` parameters of an inlined function, declared around this loop, part the two."""
        members = self._facts.unit.debug.members
        for one, other in ((first, second), (second, first)):
            scopes = set(members(one.instruction.attachment("alias.scope")))
            if scopes and scopes <= set(members(other.instruction.attachment("noalias"))):
                declarations = (
                    instruction
                    for instruction in self._facts.instructions(self._loop)
                    if "noalias.scope.decl" in instruction.callee
                )
                return not any(scopes & set(members(instruction.values[0])) for instruction in declarations)
        return False

    def _must_be_apart(self) -> set[tuple[int, int]]:
        """Returns the pairs of groups, the writer first, whose pointers the counting run must find not to overlap."""
        pairs = set()
        for written, other in product(self._written, self._by_base):
            if written == other or self._are_distinct(written, other):
                continue
            writes = (own.access for own in self._by_base[written] if own.access.writes)
            for write, reference in product(writes, self._by_base[other]):
                if self._are_restricted(write, reference.access):
                    continue
                if write in self._groups and reference.access in self._groups:
                    pairs.add((self._groups[write], self._groups[reference.access]))
                else:  # dead code, whose addresses the counting run does not measure
                    self._ask(f"`{self._facts.name(write)}` and `{self._name(reference)}` may overlap")
        return pairs

    def _index_arrays(self) -> tuple[str, ...]:
        """Arrays whose values decide which elements of a written object are touched."""
        references = (
            reference for base in self._written for reference in self._by_base[base] if reference.offset is None
        )
        arrays = (self._facts.index_arrays(reference.access, self._loop) for reference in references)
        return tuple(dict.fromkeys(chain.from_iterable(arrays)))
