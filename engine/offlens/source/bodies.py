"""What one iteration of each loop does, as far as its IR tells without a run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from offlens.ir.shape import NOWHERE, FunctionShape, Proof, UnitShape
from offlens.source.catalogue import Catalogue


@dataclass
class Body:
    """One iteration, with every branch taken and with its callees, but without the loops inside it."""

    proof: Proof
    recurrences: tuple[tuple[str, ...], ...]
    load_depth: int
    operations: dict[str, int] = field(default_factory=dict)
    hoistable: dict[str, int] = field(default_factory=dict)
    read_bytes: dict[str, int] = field(default_factory=dict)  # by variable
    written_bytes: dict[str, int] = field(default_factory=dict)
    callees: set[str] = field(default_factory=set)


def loop_bodies(units: Sequence[UnitShape], catalogue: Catalogue) -> dict[int, list[Body]]:
    """Returns a Body for each compiled copy of each loop, by the loop's id."""
    everywhere = {function.symbol: function for unit in units for function in unit.functions}
    bodies = defaultdict(list)
    for unit in units:
        functions = everywhere | {function.symbol: function for function in unit.functions}
        adder = _Adder(functions)
        for function in unit.functions:
            for index, scope in ((at, scope) for at, scope in enumerate(function.scopes) if scope.loop.user):
                body = Body(scope.proof, scope.recurrences, scope.load_depth)
                adder.add(body, function, index)
                bodies[catalogue.id_of(scope.loop)].append(body)
    return dict(bodies)


def _count(totals: dict[str, int], more: dict[str, int]) -> None:
    totals.update({key: totals.get(key, 0) + amount for key, amount in more.items()})


class _Adder:
    """Adds up each callee once, however many paths of calls lead to it."""

    def __init__(self, functions: dict[str, FunctionShape]) -> None:
        self._functions, self._totals = functions, dict[str, Body]()

    def add(self, body: Body, function: FunctionShape, scope: int) -> None:
        for work in (work for work in function.work if work.scope == scope):
            _count(body.operations, work.operations)
            _count(body.hoistable, work.hoistable)
        for family in function.families:
            if (group := function.groups[family.group]).scope == scope:
                moved = body.written_bytes if group.writes else body.read_bytes
                _count(moved, {group.variable: family.size_bytes * len(family.offsets)})
        for call in (call for call in function.calls if call.scope == scope and (call.callee or not call.defined)):
            body.callees.add(call.callee)
            if call.callee in self._functions and call.callee != function.symbol:
                called = self._total(call.callee, body)
                _count(body.operations, called.operations)
                _count(body.hoistable, called.hoistable)
                _count(body.read_bytes, called.read_bytes)
                _count(body.written_bytes, called.written_bytes)
                body.callees |= called.callees

    def _total(self, symbol: str, caller: Body) -> Body:
        if symbol not in self._totals:
            self._totals[symbol] = Body(caller.proof, (), 0)  # a recursive call adds nothing
            self.add(total := Body(caller.proof, (), 0), self._functions[symbol], NOWHERE)
            self._totals[symbol] = total
        return self._totals[symbol]
