"""What becomes of each variable that the loop writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from offlens.kernel.fortran.nests import Do, Nest
from offlens.kernel.fortran.symbols import Sort
from offlens.kernel.fortran.syntax import ALTERNATIVES, CLOSINGS, OPENINGS, Statement, all_of_kind
from offlens.kernel.fortran.updates import atomic_operator, other_use
from offlens.kernel.kernel import Role, Variable
from offlens.kernel.refusal import unported_reduction
from offlens.kernel.request import Request, Trust

_OPERATORS = ("+", "*", "min", "max")
_LOGICAL_OPERATORS = ("&&", "||")
_WORD_BYTES = 8  # the most that an atomic operation takes, and what a variable of unknown kind is counted as


def classify(nest: Nest, collapsed: Sequence[Do], request: Request, name: str) -> Variable:
    first = nest.naming(name)[0]
    size_bytes = nest.scope.symbol(name).type.size_bytes or _WORD_BYTES
    for reduction in request.reductions:
        if reduction.variable == name:
            return _reduction(nest, request, name, reduction.operator, size_bytes)
    if not first.sets(name):
        raise nest.refusal(f"`{name}` goes from one iteration to the next. Work it out from the counter.", first)
    needs_start = _may_be_read_unset(nest, name)
    if needs_start and request.trust is Trust.ONE_INPUT:
        raise nest.refusal(
            f"An iteration may read `{name}` without having set it. If it never reads what another has set, "
            f"say so with {nest.set_parallel}.",
            first,
        )
    is_live = _is_read_later(nest, request, name)
    if any(do.head.target == name for do in collapsed):
        return Variable(name, Role.INDUCTION, size_bytes if is_live else 0, is_live=is_live)
    if not is_live:
        return Variable(name, Role.PRIVATE, needs_start=needs_start)
    if not any(statement.sets(name) for statement in _certain(nest, len(collapsed))):
        raise nest.refusal(f"`{name}` is set by some iterations only, and may be used after the loop.", first)
    return Variable(name, Role.LAST, size_bytes, is_live=True)


def _reduction(nest: Nest, request: Request, name: str, operator: str, size_bytes: int) -> Variable:
    uses, sort = nest.naming(name), nest.scope.symbol(name).type.sort
    is_only_combined = sort is Sort.LOGICAL and all(use.target == name for use in uses)
    if operator not in (_LOGICAL_OPERATORS if is_only_combined else _OPERATORS):
        raise nest.refusal(unported_reduction(name, request.reductions), uses[0])
    if not request.holds_for_any_input(name) and (use := other_use(nest.statements, name, operator)):
        raise nest.refusal(
            f"`{name}` was a reduction in this run, but this statement may make it something else for another input. "
            f"If it never does, say so with {nest.set_parallel}.",
            use,
        )
    has_atomic = sort is not Sort.COMPLEX and size_bytes <= _WORD_BYTES
    are_updates = all(use.target == name and atomic_operator(use) == operator for use in uses)
    by_atomics = request.by_atomics and has_atomic and are_updates
    mentions = tuple(nest.mention(use, writes=True) for use in uses) if by_atomics else ()
    return Variable(name, Role.REDUCTION, size_bytes, operator, by_atomics, is_live=True, mentions=mentions)


@dataclass
class _Branches:
    """Whether a variable is set in the branches of an `if` or a `select case`, as far as they have been read."""

    is_set_before: bool
    is_set_in_all: bool = True
    has_default: bool = False
    has_case: bool = False

    def start_next(self, statement: Statement, is_set: bool) -> bool:
        """Returns whether it is set where the next branch starts."""
        is_case = statement.kind == "Case_Stmt"
        if self.has_case or not is_case:  # no branch ends at the first `case`
            self.is_set_in_all &= is_set
        self.has_case |= is_case
        self.has_default |= str(statement.node).startswith("CASE DEFAULT") or statement.kind == "Else_Stmt"
        return self.is_set_before

    def is_set_after(self, is_set: bool) -> bool:
        return self.is_set_before or (self.has_default and self.is_set_in_all and is_set)


def _may_be_read_unset(nest: Nest, name: str) -> bool:
    """Returns whether some way through an iteration reads the variable before it sets it."""
    is_set, branches = False, list[_Branches]()
    loops: list[tuple[int, bool]] = []  # the last line of each open loop, and whether it was set before that
    for statement in nest.statements:
        while loops and loops[-1][0] < statement.line:
            is_set = loops.pop()[1]
        if statement.kind in ALTERNATIVES:
            is_set = branches[-1].start_next(statement, is_set)
        elif statement.kind in CLOSINGS:
            is_set = branches.pop().is_set_after(is_set)
        if statement.sets(name):
            is_set |= statement.kind != "If_Stmt"
        elif name in statement.names and not is_set:
            return True
        if statement.kind in OPENINGS:
            branches.append(_Branches(is_set))
        elif statement in nest.dos:
            loops.append((nest.dos[statement].end_line, is_set))
    return False


def _certain(nest: Nest, range_depth: int) -> Iterator[Statement]:
    """Yields the statements that every work-item runs."""
    branch_depth = 0
    for statement in nest.statements:
        if all_of_kind(statement.node, "Cycle_Stmt"):
            return
        if statement.kind in OPENINGS:
            branch_depth += 1
        elif statement.kind in CLOSINGS:
            branch_depth -= 1
        if not branch_depth and statement.kind != "If_Stmt" and len(nest.around(statement)) == range_depth:
            yield statement


def _is_read_later(nest: Nest, request: Request, name: str) -> bool:
    if not nest.scope.symbol(name).is_local:
        return True
    if not any(statement.control and statement.target == name for statement in nest.statements):
        return any(private.variable == name and private.used_after is not False for private in request.private)
    uses = [statement for statement in nest.outside if name in statement.names]
    counting = [nest.dos[use] for use in uses if use in nest.dos and _counts_with(use, name)]
    return any(not any(do.head is use or do.holds(use) for do in counting) for use in uses)


def _counts_with(head: Statement, name: str) -> bool:
    """Returns whether it is `do name = ...` or `do concurrent (name = ...)`."""
    is_while = all_of_kind(head.node, "Loop_Control")[0].children[0] is not None
    return not is_while and head.names[0] == name
