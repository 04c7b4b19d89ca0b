"""Writes the regions and their updates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import Block
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.text import Written
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.refusal import Refusal
from offlens.rewrite.fortran.dialects import Dialect
from offlens.rewrite.fortran.loops import indented
from offlens.rewrite.fortran.routines import Layouts
from offlens.rewrite.fortran.staying.calls import Calls
from offlens.rewrite.fortran.staying.directions import Directions
from offlens.rewrite.fortran.staying.effects import Effects
from offlens.rewrite.fortran.staying.finding import Program
from offlens.rewrite.fortran.staying.movers import Movers
from offlens.rewrite.fortran.staying.naming import Members, Names
from offlens.rewrite.fortran.staying.paths import Path
from offlens.rewrite.fortran.staying.pruning import prune
from offlens.rewrite.fortran.staying.regions import Regions, Stretch
from offlens.rewrite.fortran.staying.steps import Step
from offlens.rewrite.fortran.staying.updates import Run, Update, Updates
from offlens.rewrite.fortran.writing import Fallback

_MOST_PLACES = 6
# The order of what goes between two lines.
_SENDING, _CLOSING, _OPENING, _FETCHING = range(4)


@dataclass
class Staying:
    arrays: list[str] = field(default_factory=list)
    updated_at: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    served: set[tuple[int, str]] = field(default_factory=set)  # a kernel's loop, and an array that stays for it
    fallbacks: dict[int, Fallback] = field(default_factory=dict)  # by a kernel's loop

    def notes(self) -> Iterator[str]:
        places = list(dict.fromkeys(self.updated_at))
        if len(places) > _MOST_PLACES:
            places[_MOST_PLACES:] = [f"and {len(places) - _MOST_PLACES} more places"]
        if self.arrays:
            updates = f" It is updated at {', '.join(places)}." if places else ""
            duty = "New host code that touches it inside a data region needs an update too."
            yield f"Data stays on the device: {', '.join(self.arrays)}.{updates} {duty}"


def write_regions(
    reader: Reader, kernels: Sequence[BoundKernel], layouts: Layouts, dialect: Dialect, device_globals: Iterable[Symbol]
) -> Staying:
    """It comes before the kernels are written, so that its lines go around theirs."""
    try:
        program = Program(reader)
        calls = Calls(program, kernels)
        effects = Effects(program, calls, layouts, bool(dialect.letting_go))
    except Refusal as refusal:
        return Staying(warnings=[f"No array stays on the device, since not all of the program can be read. {refusal}"])
    _lose_what_runs_unseen(program, effects)
    resident = [Path((symbol,)) for symbol in device_globals]
    regions, directions = Regions(program, calls, effects, resident), Directions(program, calls, effects)
    updates = Updates(program, calls, effects, directions, regions.stretches)
    prune(program, calls, effects, regions.stretches, updates.runs)
    writer = _Writer(program, calls, effects, dialect)
    for depth, stretch in enumerate(regions.stretches):
        writer.region(stretch, directions, depth)
    for run in updates.runs:
        writer.run(run)
    writer.insert(layouts)
    overlap = program.aliases.overlap
    served = Updates(program, calls, effects, directions, regions.without_brief_stays()).served
    return Staying(
        arrays=sorted({str(array) for stretch in regions.stretches for array in stretch.arrays}),
        updated_at=[run.steps[0].first.position for run in updates.runs],
        warnings=list(_warnings(regions.losses)),
        served={key for key, path in served.items() if not any(overlap(path, lost) for lost in regions.losses)},
        fallbacks={own.stated.loop: writer.fallback(own, updates.of_kernel[own.stated.loop]) for own in kernels},
    )


def _warnings(losses: Mapping[Path, str]) -> Iterator[str]:
    by_reason = defaultdict(set)
    for array, reason in losses.items():
        by_reason[reason].add(f"`{array}`")
    for reason, names in by_reason.items():
        yield f"{', '.join(sorted(names))} cannot stay on the device through a loop: {reason}."


def _lose_what_runs_unseen(program: Program, effects: Effects) -> None:
    for procedure in program.targets.unannounced:
        for touch in effects.summaries[procedure]:
            if not (touch.path.root.is_dummy and touch.path.root.home is procedure):
                program.aliases.lose(touch.path, f"is used by `{procedure.name}`, which runs where nothing names it")


class _Writer:
    def __init__(self, program: Program, calls: Calls, effects: Effects, dialect: Dialect) -> None:
        self._calls, self._movers = calls, Movers(program)
        self._blocks: set[tuple[ProgramUnit, int]] = set()  # lines on which a `block` may start
        self._program, self._effects, self._dialect = program, effects, dialect
        self._lines: dict[tuple[ProgramUnit, int], list[tuple[tuple[int, int], list[str], Written]]] = defaultdict(list)

    def _scope(self, step: Step, procedure: ProgramUnit) -> Scope:
        return self._effects.scope_of(step.statements[0], procedure)

    def region(self, stretch: Stretch, directions: Directions, depth: int) -> None:
        """`depth` is greater than that of each region around it."""
        procedure, first, last = stretch.procedure, stretch.steps[0], stretch.steps[-1]
        scope, copied = (
            self._scope(first, procedure),
            {array: directions.of(stretch, array) for array in stretch.arrays},
        )
        opening, closing = list[str](), list[str]()
        for family in sorted((array for array in copied if array.is_family), key=str):
            goes_in, comes_back = copied.pop(family)
            opening += self._moving(family, scope, "enter" if goes_in else "create")
            closing += self._moving(family, scope, "return" if comes_back else "release")
        if copied:
            names = Names(self._program.variables, scope, copied, hides_descriptors=True)
            head, end = self._dialect.data_region({name: copied[array] for array, name in names.of.items()})
            opening, closing = [*opening, *names.opening, head], [end, *names.closing, *closing]
        self._lines[procedure, first.first_line].append(((_OPENING, depth), opening, first.first))
        if isinstance(first.statements[0], Block) or first.statements[0] in self._calls.kernels:
            self._blocks.add((procedure, first.first_line))
        self._lines[procedure, last.last_line + 1].append(((_CLOSING, -depth), closing, first.first))

    def _moving(self, family: Path, scope: Scope, purpose: str) -> list[str]:
        mover = self._movers.name(scope.owner.unit, family.last.type, purpose, self._dialect.moving[purpose])
        return Members(self._program.variables, scope).for_all(
            family, lambda member: [f"call {mover}({member}, size({member}, kind=8))"], [f"external :: {mover}"]
        )

    def _update(self, arrays: set[Path], scope: Scope, directive: str) -> list[str]:
        variables, families = self._program.variables, sorted((array for array in arrays if array.is_family), key=str)
        lines = [line for family in families for line in Members(variables, scope).directive(family, directive)]
        names = Names(variables, scope, arrays.difference(families), hides_descriptors=False)
        if names.of:
            lines += [*names.opening, directive.format(", ".join(names.of.values())), *names.closing]
        return lines

    def run(self, run: Run) -> None:
        first, last, scope = run.steps[0], run.steps[-1], self._scope(run.steps[0], run.procedure)
        for line, order, lines in (
            (first.first_line, _FETCHING, self._update(run.update.fetched, scope, self._dialect.fetching)),
            (last.last_line + 1, _SENDING, self._update(run.update.sent, scope, self._dialect.sending)),
        ):
            if lines:
                guarded = [f"if ({run.condition}) then", *indented(lines), "end if"] if run.condition else lines
                self._lines[run.procedure, line].append(((order, 0), guarded, first.first))

    def fallback(self, kernel: BoundKernel, update: Update) -> Fallback:
        """An array that the host may allocate anew leaves the device for good, and kernels then copy it themselves."""
        scope, assignment, dialect = kernel.region.scope, kernel.region.allocated, self._dialect
        target = self._program.variables.actual(assignment.target, scope) if assignment else None
        leaving = update.sent & {target.path} if target else set()
        before = [
            *self._update(update.fetched, scope, dialect.fetching),
            *self._update(leaving, scope, dialect.letting_go),
        ]
        return Fallback(before, self._update(update.sent - leaving, scope, dialect.sending))

    def insert(self, layouts: Layouts) -> None:
        self._movers.write(layouts)
        for (procedure, line), pieces in self._lines.items():
            in_order = sorted(pieces, key=lambda piece: piece[0])
            starts_block = [lines[0] == "block" for _, lines, _ in in_order[1:]] + [(procedure, line) in self._blocks]
            for ((order, _), lines, _), is_before_block in zip(in_order, starts_block, strict=True):
                is_directive = lines[-1].startswith("!$")
                if order == _OPENING and is_directive and is_before_block:  # the region would be that block alone
                    lines.append("continue")
            layouts(procedure.unit).before_line(line, [(lines, like) for _, lines, like in in_order])
