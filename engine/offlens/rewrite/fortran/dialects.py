"""The directives of OpenMP target and of OpenACC."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.kernel import Role, Variable

_SPELLINGS = {"&&": ".and.", "||": ".or."}


@dataclass(frozen=True)
class Item:
    """What one of a kernel's clauses names."""

    name: str
    writes: bool = False
    variable: Variable | None = None  # or else it is mapped
    is_global: bool = False  # the device has it all the time, so it is not copied unless that is demanded
    is_allocatable: bool = False


class Dialect(ABC):
    sentinel: str
    construct: str
    routine: str  # in a procedure that runs on the device
    atomic: str
    needs_allocatable_scratch = False  # where a private array's size is not a constant
    leaving_scratch_uncopied = ""  # the clause that such an array then needs
    data: str  # the construct of a region
    copying: Mapping[tuple[bool, bool], str]  # what opens its clause, by whether it copies in and whether out
    fetching: str  # these three have a `{}` for arrays, and pass over those that are not on the device
    sending: str
    moving: Mapping[str, str]  # likewise, by what `staying/movers.py` calls them
    letting_go = ""  # if an array can leave the device before its region ends
    unified_memory = ""

    def data_region(self, arrays: Mapping[str, tuple[bool, bool]]) -> tuple[str, str]:
        """Returns its first and its last line."""
        listed = defaultdict(list)
        for name, directions in arrays.items():
            listed[self.copying[directions]].append(name)
        clauses = " ".join(f"{opening}{', '.join(names)})" for opening, names in listed.items())
        return f"{self.sentinel} {self.data} {clauses}", f"{self.sentinel} end {self.data}"

    def kernel(self, items: Sequence[Item], depth: int, test: str) -> str:
        listed: dict[str, list[str]] = defaultdict(list)  # names, by what opens their clause
        for item in items:
            for opening in self._openings(item):
                listed[opening].append(item.name)
        words = [self.sentinel, self.construct]
        if depth > 1:
            words.append(f"collapse({depth})")
        if test:
            words.append(f"if({test})")
        if any(item.is_allocatable for item in items):
            words.append(self.leaving_scratch_uncopied)
        return " ".join([*words, *(f"{opening}{', '.join(names)})" for opening, names in listed.items())])

    def _openings(self, item: Item) -> list[str]:
        variable = item.variable
        if variable is None or variable.by_atomics:
            return self._mapping(item)
        if variable.role is Role.REDUCTION:
            return [f"reduction({_SPELLINGS.get(variable.operator, variable.operator)}: ", *self._mapping(item)]
        if variable.role is Role.LAST:
            return ["lastprivate(", *self._mapping(item)]
        if variable.role is Role.INDUCTION:
            return []
        return ["firstprivate(" if variable.needs_start else "private("]

    @abstractmethod
    def _mapping(self, item: Item) -> list[str]: ...

    @abstractmethod
    def global_variables(self, names: Iterable[str]) -> str:
        """Returns what gives the device variables of the module that it stands in."""

    def check(self, bound: BoundKernel) -> None:  # noqa: B027
        """Raises a Refusal for a kernel that these directives cannot express."""

    def external_routine(self, name: str, is_declared: bool) -> list[str]:
        """Returns what a procedure needs in order to call one that is in no module."""
        return []

    def around_kernel(self, items: Sequence[Item], test: str) -> tuple[list[str], list[str]]:
        return [], []


def _by_directions(neither: str, inward: str, outward: str, both: str) -> dict[tuple[bool, bool], str]:
    return {(False, False): neither, (True, False): inward, (False, True): outward, (True, True): both}


def _movers(start: str, enter: str, create: str, bring_back: str, release: str) -> dict[str, str]:
    entering, leaving = f"{start} enter data", f"{start} exit data"
    return {
        "enter": f"{entering} {enter}",
        "create": f"{entering} {create}",
        "return": f"{leaving} {bring_back}",
        "release": f"{leaving} {release}",
    }


class OpenMp(Dialect):
    sentinel = "!$omp"
    construct = "target teams distribute parallel do"
    routine = "!$omp declare target"
    atomic = "!$omp atomic"
    needs_allocatable_scratch = True  # GCC cannot grow a device's stack
    leaving_scratch_uncopied = "defaultmap(alloc: allocatable)"  # GCC 15 takes no `map` of what is `private`
    data = "target data"
    copying = _by_directions("map(alloc: ", "map(to: ", "map(from: ", "map(tofrom: ")
    fetching, sending = "!$omp target update from({})", "!$omp target update to({})"
    moving = _movers("!$omp target", "map(to: {})", "map(alloc: {})", "map(from: {})", "map(release: {})")
    letting_go = "!$omp target exit data map(delete: {})"
    unified_memory = "!$omp requires unified_shared_memory"

    def _mapping(self, item: Item) -> list[str]:
        return [f"map({'always, ' if item.is_global else ''}{'tofrom' if item.writes else 'to'}: "]

    def global_variables(self, names: Iterable[str]) -> str:
        return f"!$omp declare target({', '.join(names)})"


class OpenAcc(Dialect):
    sentinel = "!$acc"
    construct = "parallel loop gang vector"
    routine = "!$acc routine seq"
    atomic = "!$acc atomic"
    data = "data"
    copying = _by_directions("create(", "copyin(", "copyout(", "copy(")
    fetching, sending = "!$acc update self({}) if_present", "!$acc update device({}) if_present"
    moving = _movers("!$acc", "copyin({})", "create({})", "copyout({})", "delete({})")

    def _mapping(self, item: Item) -> list[str]:
        return [] if item.is_global else ["copy(" if item.writes else "copyin("]

    def global_variables(self, names: Iterable[str]) -> str:
        return f"!$acc declare create({', '.join(names)})"

    def external_routine(self, name: str, is_declared: bool) -> list[str]:
        directive = f"!$acc routine({name}) seq"
        return [directive] if is_declared else [f"external {name}", directive]

    def around_kernel(self, items: Sequence[Item], test: str) -> tuple[list[str], list[str]]:
        kept = [
            item for item in items if item.is_global and (not item.variable or item.variable.role is Role.REDUCTION)
        ]
        condition = f" if({test})" if test else ""

        def update(side: str, names: list[str]) -> list[str]:
            return [f"!$acc update {side}({', '.join(names)}){condition}"] if names else []

        return update("device", [item.name for item in kept]), update(
            "self", [item.name for item in kept if item.writes]
        )

    def check(self, bound: BoundKernel) -> None:
        for datum, variable in bound.variables.items():
            reason = None
            if variable.role is Role.LAST:
                reason = f"`{datum}` is used after the loop, and OpenACC has no `lastprivate`. Set it after the loop."
            elif variable.needs_start:
                reason = f"`{datum}` needs its value from before the loop in each iteration. Set it at the top of each."
            elif datum.symbol.is_indirect:
                reason = f"gfortran's OpenACC cannot make the allocatable `{datum}` private. Make it automatic."
            if reason:
                raise bound.region.refusal(f"{reason} Or port to OpenMP.")


DIALECTS: dict[str, Dialect] = {"openmp": OpenMp(), "openacc": OpenAcc()}  # by the name of the back end
