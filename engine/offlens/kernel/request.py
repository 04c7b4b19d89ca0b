"""What a front end is asked for, and its answer as the results store it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from offlens.kernel.abilities import Abilities
from offlens.kernel.kernel import Kernel
from offlens.measured.findings import Private, Reduction


class Trust(Enum):
    """For which inputs the loop is known to be parallel."""

    ONE_INPUT = "one input"
    ANY_INPUT = "any input"
    USER = "user"  # any, on the user's word


@dataclass(frozen=True)
class Request:
    """All that a front end takes from the profile and from the user's choices."""

    loop: int
    range: tuple[int, ...]  # that would suit the run, from the slowest loop to the fastest
    trust: Trust
    reductions: tuple[Reduction, ...] = ()
    private: tuple[Private, ...] = ()
    by_atomics: bool = False
    threads: int = 1  # that ran the loop
    teams: int = 0  # parallel regions around it
    has_threads: bool = False  # several worked side by side, anywhere in the run


@dataclass(frozen=True)
class Options:
    abilities: Abilities
    extents: Mapping[str, str] = field(default_factory=dict)  # the number of elements, by the name of an array
    with_gaps: bool = False


@dataclass(frozen=True)
class Judgement:
    """A loop's kernel, or the reason why offlens cannot port it."""

    request: Request
    kernel: Kernel | None
    reason: str = ""


Judgements = Mapping[int, Judgement]  # by loop id
