"""Which arrays are mapped, and what it takes for work-items to write one side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from offlens.kernel.fortran.nests import Do, Nest
from offlens.kernel.fortran.sizes import Sizes
from offlens.kernel.fortran.syntax import Statement, kind
from offlens.kernel.fortran.trace import Access, Trace
from offlens.kernel.fortran.updates import atomic_operator
from offlens.kernel.kernel import Accumulation, Array, Direction, Role, Variable
from offlens.kernel.request import Request, Trust
from offlens.kernel.symbolic import coverage, values
from offlens.kernel.symbolic.conflicts import Conflicts
from offlens.kernel.symbolic.domains import Polyhedra
from offlens.kernel.symbolic.values import Value


class ArrayPlanner:
    def __init__(
        self, nest: Nest, trace: Trace, collapsed: Sequence[Do], request: Request, extents: Mapping[str, str]
    ) -> None:
        self._nest, self._trace, self._request, self._sizes = nest, trace, request, Sizes(nest, trace)
        self._extents = {name.lower(): bound for name, bound in extents.items()}
        self._sets, self._counters = Polyhedra(), tuple(trace.counters[do] for do in collapsed)
        self._conflicts = Conflicts(self._sets, self._sets.steady(self._sets.domain(self._counters)), self._counters)

    def place(self, name: str) -> tuple[Array | Variable, Accumulation | None]:
        """Returns a mapped array or a private one, and how work-items accumulate in it if they do."""
        accesses = self._trace.accesses[name]
        if name not in self._nest.written or self._conflicts.are_apart(accesses):
            return self._mapped(name), None
        if any(private.variable == name for private in self._request.private):
            return self._private(name), None
        is_reduction = any(reduction.variable == name for reduction in self._request.reductions)
        if self._request.trust is not Trust.ONE_INPUT and not is_reduction:
            return self._mapped(name), None
        accumulation = self._accumulation(name)
        return self._mapped(name), accumulation

    def _private(self, name: str) -> Variable:
        is_named_outside = any(name in statement.names for statement in self._nest.outside)
        if is_named_outside or not self._nest.scope.symbol(name).is_local:
            raise self._nest.refusal(f"`{name}` is a temporary of each iteration, but is used outside the loop too.")
        if not self._request.holds_for_any_input(name) and not self._is_written_first(name):
            raise self._nest.refusal(
                f"An iteration may read an element of `{name}` without having set it. If it never reads what another "
                f"has set, say so with {self._nest.set_parallel}."
            )
        return Variable(name, Role.PRIVATE)

    def _is_written_first(self, name: str) -> bool:
        accesses = [
            access if access.writes else self._within_bounds(access, name) for access in self._trace.accesses[name]
        ]
        return coverage.is_written_first(self._sets, accesses, len(self._counters))

    def _within_bounds(self, read: Access, name: str) -> Access:
        """Returns it with what the declaration says of its subscripts."""
        limits: list[Value] = []
        for subscript, bounds in zip(read.steps, self._nest.scope.symbol(name).shape, strict=False):
            if bounds.upper and bounds.lower.known and bounds.upper.known and self._nest.has_lasting(bounds):
                limits += (values.binary(">=", subscript, bounds.lower), values.binary("<=", subscript, bounds.upper))
        return replace(read, context=(*read.context, *limits))

    def _accumulation(self, name: str) -> Accumulation:
        uses = self._nest.naming(name)
        if not all(use.target == name and _adds_to_element(use) for use in uses):
            raise self._nest.refusal(
                f"Whether two iterations write one element of `{name}` depends on the input. If they never do, say so "
                f"with {self._nest.set_parallel}.",
                uses[0],
            )
        mentions = tuple(self._nest.mention(use, writes) for use in uses for writes in (False, True))
        return Accumulation(name, "+", by_atomics=True, mentions=mentions)

    def _mapped(self, name: str) -> Array:
        symbol, last_bound, section = self._nest.scope.symbol(name), None, ""
        if symbol.is_assumed_size:
            if name not in self._extents:
                reason = f"`{name}` is of assumed size. Give its last upper bound with --extent {name}=BOUND."
                raise self._nest.refusal(reason)
            last_bound = self._extents[name]
            section = f"{name}({':, ' * (symbol.rank - 1)}:{last_bound})"
        direction = Direction.INOUT if name in self._nest.written else Direction.IN
        mentions = (self._nest.mention(access.statement, access.writes) for access in self._trace.accesses[name])
        return Array(
            name, direction, self._sizes.of(symbol, last_bound), tuple(dict.fromkeys(mentions)), section=section
        )


def _adds_to_element(statement: Statement) -> bool:
    return atomic_operator(statement) == "+" and kind(statement.node.children[0]) == "Part_Ref"
