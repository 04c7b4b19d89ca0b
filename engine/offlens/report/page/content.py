"""What the page's scripts know how to show. All text in it is plain, and is never parsed as HTML."""

from dataclasses import dataclass

from offlens.model.projection import LoopResult


@dataclass(frozen=True)
class Fact:
    name: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Row:
    cells: list[str]
    link: str = ""  # where its first cell leads: `loop:ID`, `function:NUMBER` or `device:NAME`
    current: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    heads: list[str]  # one that starts with `>` aligns its column right
    rows: list[Row]
    empty: str = ""  # stands in place of no rows


@dataclass(frozen=True)
class Segment:
    """A piece of a bar in `bars.json`. Its `part` decides its colour."""

    bar: str
    part: str
    value: float
    text: str
    total: str  # of the whole bar


@dataclass(frozen=True)
class Chart:
    title: str
    segments: list[Segment]


def loop_link(result: LoopResult) -> str:
    return f"loop:{result.loop.id}"
