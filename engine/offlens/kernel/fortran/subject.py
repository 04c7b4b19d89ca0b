"""All that the parts of the planning share about one kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

from offlens.kernel.fortran.expressions import Expressions
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.regions import Level, Region
from offlens.kernel.fortran.trace import Access, Trace
from offlens.kernel.kernel import Mention
from offlens.kernel.request import Request
from offlens.kernel.symbolic.contexts import Counter


@dataclass(frozen=True)
class Subject:
    region: Region
    trace: Trace
    expressions: Expressions
    levels: Sequence[Level]  # that are collapsed
    request: Request

    def counter(self, level: Level) -> Counter:
        return self.trace.counters[level.loop, level.range]

    @property
    def counters(self) -> tuple[Counter, ...]:
        return tuple(map(self.counter, self.levels))


def is_named(datum: Datum, in_profile: str) -> bool:
    return in_profile.lower() in (str(datum), datum.symbol.name, datum.designator.parts[-1].name)


def mention(access: Access) -> Mention:
    """flang places an access on the first line of its statement, and in no true column."""
    return Mention(access.written.file, access.written.line, 0, access.writes)
