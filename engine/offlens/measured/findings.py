"""What the dependence analyses find. Both the static proof and the dependencies run speak in these terms."""

from dataclasses import dataclass
from enum import StrEnum

from offlens.common.places import Place

LOCATED_EXTREMES = {"minloc": "minimum", "maxloc": "maximum"}


class DependenceKind(StrEnum):
    """In the order in which a loop's dependences are listed."""

    RAW = "RAW"  # read after write
    WAR = "WAR"  # write after read
    WAW = "WAW"  # write after write


class DependencyType(StrEnum):
    """The verdict on a loop. The values are Advisor's labels, which reports show and results store."""

    PARALLEL_PROVEN = "Parallel: Proven"
    PARALLEL_WORKLOAD = "Parallel: Workload"
    PARALLEL_REDUCTION = "Parallel: Reduction"
    PARALLEL_EXPLICIT = "Parallel: Explicit"
    PARALLEL_PROGRAMMING_MODEL = "Parallel: Programming Model"
    PARALLEL_USER = "Parallel: User"
    PARALLEL_ASSUMED = "Parallel: Assumed"
    DEPENDENT_RAW = "Dependency: RAW"
    DEPENDENT_WAR = "Dependency: WAR"
    DEPENDENT_WAW = "Dependency: WAW"
    DEPENDENT_USER = "Dependency: User"
    DEPENDENT_ASSUMED = "Dependency: Assumed"


PARALLEL_TYPES = (
    DependencyType.PARALLEL_PROVEN,
    DependencyType.PARALLEL_WORKLOAD,
    DependencyType.PARALLEL_REDUCTION,
    DependencyType.PARALLEL_EXPLICIT,
    DependencyType.PARALLEL_PROGRAMMING_MODEL,
    DependencyType.PARALLEL_USER,
    DependencyType.PARALLEL_ASSUMED,
)


class Basis(StrEnum):
    """What a verdict rests on."""

    PROOF = "proof"
    COUNTING_RUN = "counting run"
    DEPENDENCIES_RUN = "dependencies run"
    CONSTRUCT = "construct"  # a pragma, or a parallel algorithm
    USER = "user"
    ASSUMPTION = "assumption"


@dataclass(frozen=True)
class Dependence:
    """An access at `source` and one at `sink`, `distance` iterations later, touch the same bytes."""

    kind: DependenceKind
    variable: str
    source: Place
    sink: Place
    distance: int | None


@dataclass(frozen=True)
class Reduction:
    """`operator` is one of OpenMP's, `minloc` or `maxloc` for what changes with an extreme, or `= 2` for a flag."""

    variable: str
    operator: str


@dataclass(frozen=True)
class Private:
    """A temporary that each iteration writes before it reads it."""

    variable: str
    used_after: bool | None  # None where that is not known
