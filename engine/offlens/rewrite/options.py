"""What the user has chosen for a port."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from offlens.kernel import request
from offlens.kernel.kernel import Memory
from offlens.rewrite.back_ends.base import BackEnd


@dataclass(frozen=True)
class Options:
    back_end: BackEnd
    extents: Mapping[str, str] = field(default_factory=dict)  # the number of elements, by the name of an array
    with_gaps: bool = False
    memory: Memory | None = None  # None takes that of the projection

    @property
    def for_front_end(self) -> request.Options:
        abilities = self.back_end.abilities
        if self.memory is Memory.COPIES or self.with_gaps:  # gaps are for what could not be shared either
            abilities = replace(abilities, shares_memory=False)
        return request.Options(abilities, self.extents, self.with_gaps)
