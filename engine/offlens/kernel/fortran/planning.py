"""The clauses that a Fortran loop needs in order to run on a device, for any input."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from offlens.kernel.fortran.reading import Node, Procedure, Statement, Symbol, below, kind, name_of, names
from offlens.kernel.refusal import Refusal, unported_reduction
from offlens.kernel.request import Request, Trust
from offlens.measured.profile import Loop

_LOOPS = ("Nonlabel_Do_Stmt", "Label_Do_Stmt")
_ENDS = ("End_Do_Stmt", "Continue_Stmt")
_OPENINGS = ("If_Then_Stmt", "Select_Case_Stmt")
_CLOSINGS = ("End_If_Stmt", "End_Select_Stmt")
_ALTERNATIVES = ("Else_If_Stmt", "Else_Stmt", "Case_Stmt")
_PORTABLE = (*_LOOPS, *_ENDS, *_OPENINGS, *_CLOSINGS, "Assignment_Stmt", "If_Stmt", "Else_If_Stmt", "Else_Stmt")
_PORTABLE_TOO = ("Case_Stmt", "Cycle_Stmt", "Exit_Stmt")
_FOR_THE_HOST = {"MATMUL", "RESHAPE", "SPREAD", "PACK", "UNPACK", "CSHIFT", "EOSHIFT", "TRANSPOSE", "TRIM"}
_OPERATORS = {"+": "+", "*": "*", "min": "min", "max": "max"}
_LOGICAL_OPERATORS = {"&&": ".and.", "||": ".or."}


@dataclass
class Plan:
    depth: int = 1  # of the loops that are collapsed
    clauses: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by what stands before the names
    atomics: list[int] = field(default_factory=list)  # lines
    warnings: list[str] = field(default_factory=list)


@dataclass
class _Branches:
    """Whether a variable is set in the branches of an `if` or a `select case`, as far as they have been read."""

    is_set_before: bool
    is_set_in_all: bool = True
    has_default: bool = False
    has_case: bool = False

    def start_next(self, statement: Statement, is_set: bool) -> bool:
        """Returns whether it is set where the next branch starts."""
        is_case = kind(statement.node) == "Case_Stmt"
        if self.has_case or not is_case:  # no branch ends at the first `case`
            self.is_set_in_all &= is_set
        self.has_case |= is_case
        self.has_default |= str(statement.node).startswith("CASE DEFAULT") or kind(statement.node) == "Else_Stmt"
        return self.is_set_before

    def is_set_after(self, is_set: bool) -> bool:
        return self.is_set_before or (self.has_default and self.is_set_in_all and is_set)


def _counter(statement: Statement) -> tuple[str, list[Node]] | None:
    """The variable and the bounds of a counted `do`."""
    controls = (each.children[1] for each in below(statement.node) if kind(each) == "Loop_Control")
    counted = next(controls, None) if kind(statement.node) in _LOOPS else None
    return (name_of(counted[0]), counted[1]) if counted else None


class Planner:
    def __init__(
        self, procedure: Procedure, request: Request, loops: Sequence[Loop], extents: Mapping[str, str]
    ) -> None:
        self._procedure, self._request, self._loop, self._loops = procedure, request, loops[request.loop - 1], loops
        self._extents = {name.lower(): count for name, count in extents.items()}
        self._own = [each for each in procedure.statements if self._loop.line <= each.line <= self._loop.end_line]
        nodes = [(each, node) for each in self._own for node in below(each.node)]
        self._assignments = [(each, node) for each, node in nodes if kind(node) == "Assignment_Stmt"]
        self._elements = [node for _, node in nodes if kind(node) == "Part_Ref"]
        self._plan, self._range = Plan(), list[str]()

    def _refusal(self, reason: str, statement: Statement | None = None) -> Refusal:
        return Refusal(self._loop.file, statement.line if statement else self._loop.line, reason, outline=False)

    def _symbol(self, name: str) -> Symbol:
        return self._procedure.symbols.get(name, Symbol())

    def plan(self) -> Plan:
        if not _counter(self._own[0]) or len({each.line for each in self._own}) < len(self._own):
            raise self._refusal("A directive needs a counted `do` loop, with one statement to a line. Write it so.")
        for statement in self._own:
            self._check(statement)
        self._collapse()
        counters = [found[0] for found in map(_counter, self._own) if found]
        written = {*counters, *(name_of(node.children[0]) for _, node in self._assignments)}
        for name in dict.fromkeys(name for each in self._own for name in names(each.node)):
            if self._symbol(name).rank:
                self._array(name, name in written)
            elif name in written:
                self._scalar(name, name in counters)
        return self._plan

    def _check(self, statement: Statement) -> None:
        for node in below(statement.node):
            if kind(node).endswith("_Stmt") and kind(node) not in (*_PORTABLE, *_PORTABLE_TOO):
                word = str(node).split()[0].partition("(")[0].lower()
                raise self._refusal(
                    f"A `{word}` statement is not ported. Write it out, or move it out of the loop.", statement
                )
            if kind(node) == "Exit_Stmt" and (node.children[1] or len(self._around(statement)) <= 1):
                raise self._refusal("`exit` leaves the loop, which a kernel cannot.", statement)
            if kind(node) == "Data_Ref":
                raise self._refusal(f"`{node}` is a component. Pass it to a procedure that holds the loop.", statement)
            is_call = kind(node) in ("Function_Reference", "Structure_Constructor")
            if is_call or (kind(node) == "Part_Ref" and not self._symbol(name_of(node)).rank):
                raise self._refusal(f"The function `{node.children[0]}` is not ported. Write it out.", statement)
            if kind(node) == "Intrinsic_Name" and str(node) in _FOR_THE_HOST:
                raise self._refusal(f"`{str(node).lower()}` needs the host's library. Write it out.", statement)
        for name in names(statement.node):
            if odd := self._symbol(name).attributes & {"pointer", "equivalence", "derived", "character", "optional"}:
                raise self._refusal(
                    f"`{name}` is not mapped, being {min(odd)}. Pass it as a plain argument.", statement
                )

    def _around(self, statement: Statement) -> list[Loop]:
        """The `do` loops from this one inwards."""
        starts = {each.line for each in self._own if kind(each.node) in _LOOPS}
        own = (each for each in self._loops if each.file == self._loop.file and each.line in starts)
        return [each for each in own if each.line < statement.line <= each.end_line and not each.library]

    def _collapse(self) -> None:
        wanted = {self._loops[each - 1].line: self._loops[each - 1] for each in self._request.range}
        leaves = [each for each in self._own if any(kind(node) == "Exit_Stmt" for node in below(each.node))]
        for statement in self._own:
            counter, loop = _counter(statement), wanted.get(statement.line)
            if counter is None or (self._range and (loop is None or set(names(counter[1])) & set(self._range))):
                break
            after = (each for each in self._own if loop and each.line > loop.end_line)
            if any(kind(each.node) not in _ENDS for each in after) or any(self._around(e)[-1] == loop for e in leaves):
                break
            self._range.append(counter[0])
        self._plan.depth = len(self._range)
        if [self._loops[each - 1].line for each in self._request.range] != [
            e.line for e in self._own[: self._plan.depth]
        ]:
            lines = ", ".join(str(self._loops[each - 1].line) for each in self._request.range)
            self._plan.warnings.append(
                f"The estimate is for the loops of lines {lines} nested in that order, with nothing between them."
            )

    def _scalar(self, name: str, is_counter: bool) -> None:
        clauses, first = self._plan.clauses, next(each for each in self._own if name in names(each.node))
        if reduction := next((each for each in self._request.reductions if each.variable == name), None):
            operator = (_LOGICAL_OPERATORS if self._is_only_combined(name) else _OPERATORS).get(reduction.operator)
            if operator is None:
                raise self._refusal(unported_reduction(name, self._request.reductions), first)
            clauses[f"reduction({operator}:"].append(name)
            clauses["map(tofrom:"].append(name)
            self._note_order(name, reduction.operator)
            return
        if not self._sets(first, name):
            raise self._refusal(f"`{name}` goes from one iteration to the next. Work it out from the counter.", first)
        needs_start = self._may_be_read_unset(name)
        if needs_start and self._request.trust is Trust.ONE_INPUT:
            raise self._refusal(
                f"An iteration may read `{name}` without having set it. If it never reads what another has set, "
                f"say so with --set-parallel={os.path.basename(self._loop.file)}:{self._loop.line}.",
                first,
            )
        if not self._is_read_later(name, is_counter):
            clauses["firstprivate(" if needs_start else "private("] += [name] * (name not in self._range)
        elif name in self._range or any(self._sets(each, name) for each in self._certain()):
            clauses["lastprivate("].append(name)
            clauses["map(tofrom:"] += [name] * (name not in self._range)  # GCC takes no counter there
        else:
            raise self._refusal(f"`{name}` is set by some iterations only, and may be used after the loop.", first)

    def _is_only_combined(self, name: str) -> bool:
        """Whether it is a logical that only its own assignments name."""
        assigning = [statement for statement, node in self._assignments if name_of(node.children[0]) == name]
        is_alone = all(statement in assigning for statement in self._own if name in names(statement.node))
        return is_alone and "logical" in self._symbol(name).attributes

    def _may_be_read_unset(self, name: str) -> bool:
        """Whether some way through an iteration reads the variable before it sets it."""
        is_set, branches = False, list[_Branches]()
        loops: list[tuple[int, bool]] = []  # the last line of each open loop, and whether it was set before that
        for statement in self._own:
            form = kind(statement.node)
            while loops and loops[-1][0] < statement.line:
                is_set = loops.pop()[1]
            if form in _ALTERNATIVES:
                is_set = branches[-1].start_next(statement, is_set)
            elif form in _CLOSINGS:
                is_set = branches.pop().is_set_after(is_set)
            if self._sets(statement, name):
                is_set |= form != "If_Stmt"
            elif name in names(statement.node) and not is_set:
                return True
            if form in _OPENINGS:
                branches.append(_Branches(is_set))
            elif form in _LOOPS:
                starting = (loop for loop in self._loops if (loop.file, loop.line) == (self._loop.file, statement.line))
                loops.append((max((loop.end_line for loop in starting), default=statement.line), is_set))
        return False

    def _note_order(self, name: str, operator: str) -> None:
        if operator in ("+", "*") and "integer" not in self._symbol(name).attributes:
            self._plan.warnings.append(f"`{name}` is accumulated in another order, so its last digits may change.")

    def _sets(self, statement: Statement, name: str) -> bool:
        """Whether it gives the variable a value without reading it."""
        targets = [node.children[0] for node in below(statement.node) if kind(node) == "Assignment_Stmt"]
        is_target = name in map(name_of, targets) or name == (_counter(statement) or [""])[0]
        return is_target and names(statement.node).count(name) == 1

    def _certain(self) -> Iterator[Statement]:
        """The statements that every work-item runs."""
        depth = 0
        for each in self._own:
            if any(kind(node) == "Cycle_Stmt" for node in below(each.node)):
                return
            depth += (kind(each.node) in _OPENINGS) - (kind(each.node) in _CLOSINGS)
            if not depth and kind(each.node) != "If_Stmt" and len(self._around(each)) == self._plan.depth:
                yield each

    def _is_read_later(self, name: str, is_counter: bool) -> bool:
        others = [e for e in self._procedure.statements if e not in self._own and name in names(e.node)]
        if not is_counter and self._symbol(name).is_local:
            return any(each.variable == name and each.used_after is not False for each in self._request.private)
        if not self._symbol(name).is_local:
            return True
        heads = {
            e.line
            for e in others
            if kind(e.node) in _LOOPS and names(e.node)[:1] == [name] and "WHILE" not in str(e.node)
        }
        counting = [loop for loop in self._loops if loop.file == self._loop.file and loop.line in heads]
        return any(not any(loop.line <= each.line <= loop.end_line for loop in counting) for each in others)

    def _array(self, name: str, is_written: bool) -> None:
        symbol, clauses = self._symbol(name), self._plan.clauses
        if "parameter" in symbol.attributes:
            return
        if is_written and not self._has_own_elements(name):
            if any(each.variable == name for each in self._request.private):
                elsewhere = (each for each in self._procedure.statements if each not in self._own)
                if not symbol.is_local or any(name in names(each.node) for each in elsewhere):
                    raise self._refusal(f"`{name}` is a temporary of each iteration, but is used outside the loop too.")
                clauses["private("].append(name)
                return
            self._share(name)
        clauses[f"map({'tofrom' if is_written else 'to'}:"].append(self._section(name, symbol))

    def _section(self, name: str, symbol: Symbol) -> str:
        if not symbol.is_assumed_size:
            return name
        if name not in self._extents:
            raise self._refusal(f"`{name}` is of assumed size. Give its last upper bound with --extent {name}=BOUND.")
        return f"{name}({':, ' * (symbol.rank - 1)}:{self._extents[name]})"

    def _has_own_elements(self, name: str) -> bool:
        """Whether each counter of the range, give or take a constant, is the same subscript in all uses."""
        uses = [each.children[1].children for each in self._elements if name_of(each) == name]
        if len(uses) < sum(names(each.node).count(name) for each in self._own):
            return False
        alike = (own[0] for own in zip(*uses, strict=False) if len({str(each).lower() for each in own}) == 1)
        plain = (
            e.children[0] if kind(e) == "Level_2_Expr" and kind(e.children[2]) == "Int_Literal_Constant" else e
            for e in alike
        )
        return set(self._range) <= {name_of(each) for each in plain if kind(each) == "Name"}

    def _share(self, name: str) -> None:
        """Makes sure of an array in which work-items might meet."""
        updates = [each for each, node in self._assignments if name_of(node.children[0]) == name and _is_update(node)]
        users = [each for each in self._own if name in names(each.node)]
        reduces = any(each.variable == name for each in self._request.reductions)
        if self._request.trust is not Trust.ONE_INPUT and not reduces:
            return
        if users != updates or any(kind(each.node) != "Assignment_Stmt" or each.node.item.label for each in updates):
            raise self._refusal(
                f"Whether two iterations write one element of `{name}` depends on the input. If they never do, say so "
                f"with --set-parallel={os.path.basename(self._loop.file)}:{self._loop.line}.",
                users[0],
            )
        self._plan.atomics += (each.line for each in updates)
        self._note_order(name, "+")


def _is_update(assignment: Node) -> bool:
    """`a(k) = a(k) + x`, which is what `omp atomic` takes."""
    target, _, value = assignment.children
    is_sum = kind(value) == "Level_2_Expr" and str(value.children[0]).lower() == str(target).lower()
    is_one = kind(target) == "Part_Ref" and not any(kind(each) == "Subscript_Triplet" for each in below(target))
    return is_sum and is_one and names(assignment).count(name_of(target)) == 2
