"""Which arrays are mapped, and what it takes for work-items to write one side by side."""

from collections.abc import Mapping, Sequence

from offlens.kernel.fortran.nests import Do, Nest
from offlens.kernel.fortran.sizes import Sizes
from offlens.kernel.fortran.syntax import Statement, kind, names
from offlens.kernel.fortran.trace import Trace
from offlens.kernel.fortran.updates import atomic_operator
from offlens.kernel.kernel import Accumulation, Array, Direction, Role, Variable
from offlens.kernel.request import Request, Trust
from offlens.kernel.symbolic.conflicts import Conflicts
from offlens.kernel.symbolic.domains import Polyhedra


class ArrayPlanner:
    def __init__(
        self, nest: Nest, trace: Trace, collapsed: Sequence[Do], request: Request, extents: Mapping[str, str]
    ) -> None:
        self._nest, self._trace, self._request, self._sizes = nest, trace, request, Sizes(nest, trace)
        self._extents = {name.lower(): bound for name, bound in extents.items()}
        sets, counters = Polyhedra(), tuple(trace.counters[do] for do in collapsed)
        self._conflicts = Conflicts(sets, sets.steady(sets.domain(counters)), counters)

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
        is_named_outside = any(name in names(statement.node) for statement in self._nest.outside)
        if is_named_outside or not self._nest.scope.symbol(name).is_local:
            raise self._nest.refusal(f"`{name}` is a temporary of each iteration, but is used outside the loop too.")
        return Variable(name, Role.PRIVATE)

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
