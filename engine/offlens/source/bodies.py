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
        for function in unit.functions:
            for index, scope in ((at, scope) for at, scope in enumerate(function.scopes) if scope.loop.user):
                body = Body(scope.proof, scope.recurrences, scope.load_depth)
                _add(body, function, index, functions, {function.symbol})
                bodies[catalogue.id_of(scope.loop)].append(body)
    return dict(bodies)


def _count(totals: dict[str, int], more: dict[str, int]) -> None:
    totals.update({key: totals.get(key, 0) + amount for key, amount in more.items()})


def _add(body: Body, function: FunctionShape, scope: int, functions: dict[str, FunctionShape], path: set[str]) -> None:
    for work in (work for work in function.work if work.scope == scope):
        _count(body.operations, work.operations)
        _count(body.hoistable, work.hoistable)
    for family in function.families:
        if (group := function.groups[family.group]).scope == scope:
            moved = body.written_bytes if group.writes else body.read_bytes
            _count(moved, {group.variable: family.size_bytes * len(family.offsets)})
    for call in (call for call in function.calls if call.scope == scope and (call.callee or not call.defined)):
        body.callees.add(call.callee)
        if call.callee in functions and call.callee not in path:
            _add(body, functions[call.callee], NOWHERE, functions, path | {call.callee})
