"""What it takes for work-items to write an array side by side: nothing, a copy each, atomics, or a test."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.liveness import DoubtfulRead, doubtful_reads, is_live
from offlens.kernel.fortran.lowering import executable
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.statements import Continue, Do, Jump, Leap, Repetition, each_in, last_written
from offlens.kernel.fortran.subject import Subject, is_named, mention
from offlens.kernel.fortran.trace import Access
from offlens.kernel.kernel import Accumulation
from offlens.kernel.request import Trust
from offlens.kernel.symbolic.conflicts import Conflicts
from offlens.kernel.symbolic.contexts import Counter
from offlens.kernel.symbolic.coverage import inputs_that_read_unset
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.values import Value
from offlens.polyhedra.isl import all_of, any_of

_MOST_ACCESSES = 1500
_ATOMIC_OPERATORS = ("+", "*", "min", "max")


@dataclass(frozen=True)
class Sharing:
    is_private: bool = False
    keeps_last: bool = False  # each work-item has a copy, and the last one's goes into the mapped array
    requires: tuple[Value, ...] = ()
    atomics: tuple[Access, ...] = ()

    def accumulation(self, datum: Datum) -> Accumulation:
        mentions = tuple(dict.fromkeys(map(mention, self.atomics)))
        return Accumulation(str(datum), self.atomics[0].operator, by_atomics=True, mentions=mentions)


class ArrayPlanner:
    def __init__(self, subject: Subject) -> None:
        self._subject, self._region, self._request, self._sets = subject, subject.region, subject.request, Polyhedra()
        self._entered = self._sets.steady(self._sets.domain(subject.counters))
        self._conflicts = Conflicts(self._sets, self._entered, subject.counters)

    def sharing(self, datum: Datum) -> Sharing:
        """`datum` is an array, or of a derived type, and is written."""
        accesses, request = self._subject.trace.of(datum), self._request
        if self._are_plainly_apart(accesses):
            return Sharing()
        if len({(access.steps, access.context, access.writes) for access in accesses}) > _MOST_ACCESSES:
            raise self._region.refusal(f"The loop has too many different accesses to `{datum}` to compare them all.")
        if self._conflicts.are_apart(accesses):
            return Sharing()
        if self._region.joined:
            raise self._region.refusal(f"The elements of `{datum}` that the array statement assigns are not apart.")
        if self._region.is_lowered:
            return self._of_array_statement(datum, accesses)
        is_temporary = any(is_named(datum, private.variable) for private in request.private)
        if scratch := self._as_scratch(datum, accesses, is_temporary):
            return scratch
        is_reduction = any(is_named(datum, reduction.variable) for reduction in request.reductions)
        clashes = self._conflicts.of(accesses, is_reduction)
        may_be_believed = not is_reduction and (request.trust is Trust.USER or not clashes.is_certain)
        if may_be_believed and self._is_vouched_for(accesses):
            return Sharing()
        are_atomic = all(own.atomic and own.operator in _ATOMIC_OPERATORS for own in clashes.accumulations)
        if clashes.unproved or not are_atomic or len({own.operator for own in clashes.accumulations}) > 1:
            raise self._region.refusal(
                f"Whether two iterations write one element of `{datum}` depends on the input. If they never do, say so "
                f"with {self._region.set_parallel}.",
                accesses[0].written,
            )
        return Sharing(requires=tuple(clashes.requires), atomics=tuple(clashes.accumulations))

    def _are_plainly_apart(self, accesses: Sequence[Access]) -> bool:
        """Returns whether each index of the range is one and the same subscript in all of them."""
        agreed = (
            steps[0] for steps in zip(*(access.steps for access in accesses), strict=False) if len(set(steps)) == 1
        )
        return {counter.index for counter in self._subject.counters} <= set(agreed)

    def _as_scratch(self, datum: Datum, accesses: Sequence[Access], is_temporary: bool) -> Sharing | None:
        """Returns None unless each iteration can have its own. `is_temporary` is what the analysis says."""
        region, last = self._region, self._subject.levels[-1].loop
        innermost = self._subject.trace.counters[last, last.ranges[-1]]
        depth = max((own.context.index(innermost) + 1 for own in accesses if innermost in own.context), default=0)
        is_read = any(not access.writes for access in accesses)
        if not depth or datum.symbol.is_assumed_size or not (is_read or is_temporary):
            return None
        doubts = doubtful_reads(self._subject.expressions, accesses, depth)
        first_doubt = next(doubts, None)  # the others are looked for only if a test can help
        is_said_for_any_input = is_temporary and self._request.trust is not Trust.ONE_INPUT
        is_believed = is_said_for_any_input and len(self._subject.levels) == 1
        can_keep_last = self._has_plain_end() and all(_is_alike_in_all(own, depth) for own in accesses if own.writes)
        if first_doubt and not is_believed:
            if can_keep_last and (test := self._test_of_coverage(chain([first_doubt], doubts), accesses, depth)):
                return Sharing(keeps_last=True, requires=(test,))
            if not is_temporary:
                return None
            raise region.refusal(
                f"An iteration may read an element of `{datum}` without having set it. If it never reads what another "
                f"has set, say so with {region.set_parallel}."
            )
        if not is_live(region, datum):
            return Sharing(is_private=True)
        if not first_doubt and can_keep_last:
            return Sharing(keeps_last=True)
        raise region.refusal(
            f"`{datum}` is a temporary of each iteration, but may be used after the loop too, and the last iteration "
            "alone does not decide what it then holds. Make it a local array that only this loop uses."
        )

    def _test_of_coverage(self, doubts: Iterable[DoubtfulRead], accesses: Sequence[Access], depth: int) -> Value | None:
        """Returns the condition under which each iteration reads only what it has set, if long loops can meet it."""
        failing = any_of(inputs_that_read_unset(self._sets, stores, read, depth) for stores, read in doubts)
        return self._conflicts.test_against(failing, accesses)

    def _has_plain_end(self) -> bool:
        """Returns whether a port can tell the last iteration, and add a statement to the end of the body."""
        levels, scope = self._subject.levels, self._region.scope
        loop = levels[-1].loop
        are_counted = all(own.loop.form is Repetition.COUNTED for own in levels)
        have_known_steps = all(own.range.step is None or constant(own.range.step, scope) for own in levels)
        if not are_counted or not have_known_steps or _may_skip_its_end(loop):
            return False
        return last_written(executable(loop.body)[-1]) is not loop.end

    def _is_vouched_for(self, accesses: Sequence[Access]) -> bool:
        """A proof, the user or `do concurrent` speaks for the outermost loop only. The others must be proved here."""
        subject, sets, nest = self._subject, self._sets, self._region.nest
        if self._request.trust is Trust.ONE_INPUT and nest.form is not Repetition.CONCURRENT:
            return False
        outer = [subject.counter(level).index for level in subject.levels if level.loop is nest]
        inner = [subject.counter(level) for level in subject.levels if level.loop is not nest]
        are_equal = all_of(sets.affine(index).eq_set(sets.affine(index, frozenset())) for index in outer)
        return not inner or Conflicts(sets, self._entered.intersect(are_equal), inner).are_apart(accesses)

    def _of_array_statement(self, datum: Datum, accesses: Sequence[Access]) -> Sharing:
        """All of the right side comes before any assignment, and the language lets no element be assigned twice."""
        if len(accesses) == 1:
            return Sharing()
        clashes = self._conflicts.of(accesses, is_reduction=False)
        if clashes.unproved or clashes.accumulations:
            raise self._region.refusal(
                f"The statement may read elements of `{datum}` that it assigns elsewhere, so it needs a temporary "
                "array. Assign to a second array, and copy that back."
            )
        return Sharing(requires=tuple(clashes.requires))


def _may_skip_its_end(loop: Do) -> bool:
    statements = list(each_in(loop.body))
    in_inner_loops = {own for inner in statements if isinstance(inner, Do) for own in each_in(inner.body)}
    labels = {loop.end.label, *(own.written.label for own in loop.body if isinstance(own, Continue))}
    for jump in (own for own in statements if isinstance(own, Jump)):
        if jump.form is Leap.GO_TO and int(jump.destination) in labels:
            return True
        is_of_this_loop = jump.destination == loop.name if jump.destination else jump not in in_inner_loops
        if jump.form is Leap.CYCLE and is_of_this_loop:
            return True
    return False


def _is_alike_in_all(write: Access, depth: int) -> bool:
    """Returns whether it writes the same elements in each iteration of the first `depth` loops around it."""
    around, inside = write.context[:depth], write.context[depth:]
    own_indices = {step.index.text for step in inside if isinstance(step, Counter)}
    parts = [step for step in (*write.steps, *inside) if isinstance(step, Value)]
    parts += (end for step in inside if isinstance(step, Counter) for end in (step.first, step.condition))
    return all(isinstance(step, Counter) for step in around) and all(part.varies <= own_indices for part in parts)
