"""Positions in the user's sources, named alike whichever compiler described them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int
    column: int
    function: str


def function_label(scopes: Sequence[str]) -> str:
    """A function's name from its enclosing scopes, outermost first, without template arguments."""
    names = [name if name.startswith("operator") else name.partition("<")[0] for name in scopes]
    if len(names) > 1 and not names[-2] and names[-1].startswith("operator()"):
        names[-1] = "lambda"
    return "::".join(name for name in names if name)
