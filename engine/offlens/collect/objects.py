"""Names the objects that the counting run saw, by where they were made."""

from collections.abc import Mapping, Sequence

from offlens.collect.capture import Records
from offlens.collect.contexts import Context
from offlens.ir.shape import UnitShape
from offlens.measured.profile import MemoryObject

SMALL, STACK = 0, 1
_UNNAMED = (MemoryObject("small heap blocks", "small", None, 0, 0), MemoryObject("stack", "stack", None, 0, 0))


class Objects:
    def __init__(self, records: Records, contexts: Mapping[int, Context], units: Sequence[UnitShape]) -> None:
        self._sites = {number: rest for number, *rest in records["site"]}
        self._contexts, self._globals = contexts, {unit.key: unit.globals for unit in units}
        self._numbers: dict[object, int] = {1: SMALL, 2: STACK}
        self.found: list[MemoryObject] = list(_UNNAMED)

    def of_site(self, site: int, used_as: str = "") -> int:
        """Returns the index of a site's object. `used_as` names one that was allocated into no variable."""
        if site not in self._numbers:
            self._numbers[site] = len(self.found)
            self.found.append(self._describe(site, used_as))
        return self._numbers[site]

    def of_local(self, name: str, size_bytes: int) -> int:
        if (name, size_bytes) not in self._numbers:
            self._numbers[name, size_bytes] = len(self.found)
            self.found.append(MemoryObject(name, "stack", None, 1, size_bytes))
        return self._numbers[name, size_bytes]

    def _describe(self, site: int, used_as: str) -> MemoryObject:
        owner, index, count, _, largest = self._sites[site]
        if owner < 0:
            declared = self._globals[-owner][index]
            return MemoryObject(declared.function, "global", declared, count, largest)
        context, calls = self._contexts[owner], []
        calls.append(context.shape.calls[index])
        while context.parent:
            calls.append(context.parent.shape.calls[context.call])
            context = context.parent
        located = [call for call in calls if call.frames]
        place = located[0].frames[-1] if located else None
        name = used_as or next((call.variable for call in located if call.variable), "")
        is_array = calls[0].defined and not calls[0].callee
        return MemoryObject(
            calls[0].variable if is_array else name, "local" if is_array else "heap", place, count, largest
        )
