"""Questions about the nodes of fparser's tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Node = Any
LOOPS = ("Nonlabel_Do_Stmt", "Label_Do_Stmt")
LOOP_ENDS = ("End_Do_Stmt", "Continue_Stmt")
OPENINGS = ("If_Then_Stmt", "Select_Case_Stmt")
ALTERNATIVES = ("Else_If_Stmt", "Else_Stmt", "Case_Stmt")
CLOSINGS = ("End_If_Stmt", "End_Select_Stmt")


def kind(node: Node) -> str:
    return type(node).__name__


def below(node: Node) -> Iterator[Node]:
    """Yields the node and all that it holds, in the order of the text."""
    if hasattr(node, "children"):
        yield node
    for child in node if isinstance(node, (list, tuple)) else getattr(node, "children", ()):
        yield from below(child)


def all_of_kind(node: Node, *kinds: str) -> list[Node]:
    return [inner for inner in below(node) if kind(inner) in kinds]


def items(listed: Node) -> tuple[Node, ...]:
    """Returns the members of a list that the source may leave out."""
    return tuple(listed.children) if listed else ()


def name_of(node: Node) -> str:
    """Returns the name of a variable, or of the array that an element belongs to, in lower case."""
    return str(node.children[0] if kind(node) == "Part_Ref" else node).lower()


def name_nodes(node: Node) -> list[Node]:
    """Returns each occurrence of a name. The keywords of arguments are none."""
    keywords = {id(argument.children[0]) for argument in all_of_kind(node, "Actual_Arg_Spec")}
    return [name for name in all_of_kind(node, "Name") if id(name) not in keywords]


def names(node: Node) -> list[str]:
    return list(map(name_of, name_nodes(node)))


@dataclass(frozen=True, eq=False)
class Statement:
    node: Node
    line: int  # its first

    @property
    def kind(self) -> str:
        return kind(self.node)

    @cached_property
    def names(self) -> list[str]:
        return names(self.node)

    @cached_property
    def assignment(self) -> Node | None:
        """The statement itself, or the assignment of `if (...) x = y`."""
        return next(iter(all_of_kind(self.node, "Assignment_Stmt")), None)

    @cached_property
    def control(self) -> tuple[Node, list[Node]] | None:
        """The variable and the bounds of a counted `do`."""
        controls = all_of_kind(self.node, "Loop_Control") if self.kind in LOOPS else []
        return controls[0].children[1] if controls else None

    @cached_property
    def target(self) -> str | None:
        """The name of the variable or array that it writes."""
        if control := self.control:
            return name_of(control[0])
        return name_of(assignment.children[0]) if (assignment := self.assignment) else None

    def sets(self, name: str) -> bool:
        """Returns whether it gives the variable a value without reading it."""
        return self.target == name and self.names.count(name) == 1
