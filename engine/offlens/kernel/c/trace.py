"""What a walk through a loop records."""

from __future__ import annotations

from dataclasses import dataclass, field

from offlens.kernel.c.places import Cell, Element, Pointer
from offlens.kernel.c.syntax import Node
from offlens.kernel.c.updates import Update
from offlens.kernel.kernel import Mention
from offlens.kernel.refusal import Refusal
from offlens.kernel.symbolic.contexts import Context, Counter
from offlens.kernel.symbolic.formulas import loop_that_moves
from offlens.kernel.symbolic.values import Value


@dataclass(frozen=True)
class Access:
    element: Element
    writes: bool
    update: Update | None
    context: Context
    node: Node = field(compare=False)
    is_partial: bool = False  # it touches some part of the element, through a pointer that was cast

    @property
    def steps(self) -> tuple[Value | str, ...]:
        return self.element.steps

    @property
    def operator(self) -> str:
        """With which it accumulates, if it does."""
        return self.update.operator if self.update else ""

    @property
    def mention(self) -> Mention:
        return Mention(
            self.node.file, self.node.line, self.node.column, self.writes, loop_that_moves(self.steps, self.context)
        )


@dataclass(frozen=True)
class Use:
    """Of a cell outside the loop. `exposed` says that this iteration need not have written it before."""

    cell: Cell
    writes: bool
    update: Update | None
    exposed: bool
    node: Node
    context: Context
    in_head: bool  # of a loop of the range, which the host works out


@dataclass
class Callee:
    """`copied`: the kernel needs a copy of it, because it names what the kernel renames, or must be edited."""

    definition: Node
    declaration: Node
    owner: Cell | None  # the object outside the loop that it is a member of
    copied: bool = False
    loose: set[int] = field(default_factory=set)  # parameters that get a device's stand-in, of another type
    closure: Node | None = None  # the variable outside the loop that holds a lambda
    needs_outside: bool = False  # it names a variable outside the loop, or calls a copy


@dataclass(frozen=True)
class Dimension:
    """A loop of the kernel's range."""

    statement: Node
    counter: Counter
    variable: Cell | None  # that counts; none in a range-based loop
    element: Element | None = None  # of a range-based loop

    @property
    def before_inner(self) -> list[Node]:
        """The statements ahead of the next loop of the range."""
        body = self.statement.loop_body
        return body.parts[:-1] if body.kind == "COMPOUND_STMT" else []


@dataclass
class Lessons:
    """What one walk finds and the next assumes. The walks are repeated until these no longer change."""

    written: set[tuple[Cell, tuple[str, ...]]] = field(default_factory=set)  # arrays, and members of their elements
    changed: dict[tuple[int, ...], set[Cell]] = field(default_factory=dict)  # by loop
    steps: dict[tuple[tuple[int, ...], Cell], Value] = field(default_factory=dict)  # of inductions
    pointers: dict[tuple[tuple[int, ...], Cell], Pointer] = field(default_factory=dict)  # at an iteration's end
    stops: dict[tuple[int, ...], Value] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # of variables outside the loop
    indexed: set[Cell] = field(default_factory=set)  # pointers that lead to several objects, and not to one
    is_coarse: bool = False  # variables with long formulas count as unknown, since the walks went round in circles


@dataclass
class Trace:
    dimensions: list[Dimension] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)  # in the order of execution
    uses: list[Use] = field(default_factory=list)
    arrays: dict[Cell, Node] = field(default_factory=dict)  # that the kernel names
    mutable: set[Cell] = field(default_factory=set)  # cells that are passed on as if they might change
    portable: set[str] = field(default_factory=set)  # names that mean the same in a kernel
    objections: list[Refusal] = field(default_factory=list)  # which only the last walk may raise
    names: set[str] = field(default_factory=set)  # that the values are written in
    gaps: list[Refusal] = field(default_factory=list)
    viewed: set[Cell] = field(default_factory=set)  # arrays of which it calls more than `[]`
    measured: set[Cell] = field(default_factory=set)  # those whose length it asks for
    mentions: list[tuple[Node, str]] = field(default_factory=list)  # of what the kernel must know by a bare name
    callees: dict[int, Callee] = field(default_factory=dict)  # each after those that it calls
    methods: dict[Cell, dict[int, Callee]] = field(default_factory=dict)  # of objects that get a stand-in
    passed: set[Cell] = field(default_factory=set)  # objects whose stand-in is given to a callee
    exits: list[Node] = field(default_factory=list)  # calls that end the program
    messages: list[Node] = field(default_factory=list)  # calls that print a fixed text to `stderr`
    host_only: list[Node] = field(default_factory=list)  # statements that a launch is sure not to reach
    requires: list[Value] = field(default_factory=list)  # the conditions that make sure of that
    continues: list[Node] = field(default_factory=list)  # of the innermost loop of the range
    assigned: frozenset[Cell] = frozenset()  # by every iteration
    at_start: dict[Cell, Value] = field(default_factory=dict)  # of inductions, in an iteration
    at_end: dict[Cell, Value] = field(default_factory=dict)  # of inductions, after the loop
    widened: dict[str, int] = field(default_factory=dict)  # C's math functions that are given a float, by arity
    library_calls: list[Node] = field(default_factory=list)  # of the standard library, that the kernel makes
    constants: list[Node] = field(default_factory=list)  # mentions of constant globals
    has_double: bool = False
