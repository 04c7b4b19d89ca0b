"""What a unit's debug information says of each address: its line, and the inlined calls around it."""

from bisect import bisect_right
from dataclasses import dataclass

from offlens.common.places import Place

Ranges = list[tuple[int, int]]
_NEAREST_ROWS = 32


def holds(ranges: Ranges, address: int) -> bool:
    return any(low <= address < high for low, high in ranges)


@dataclass(frozen=True)
class Body:
    """A function's code, or an inlined copy of it with the position of the call."""

    ranges: Ranges
    function: str
    file: int
    call: tuple[int, int, int]
    inlined: list["Body"]


@dataclass(frozen=True)
class UnitIndex:
    files: list[str]
    addresses: list[int]
    rows: list[tuple[int, int, int]]  # file, line and column from each address on
    bodies: list[Body]

    def frames(self, address: int) -> tuple[Place, ...]:
        chain, candidates = [], self.bodies
        while around := next((body for body in candidates if holds(body.ranges, address)), None):
            chain.append(around)
            candidates = around.inlined
        at = bisect_right(self.addresses, address) - 1
        if not chain or at < 0:
            return ()
        # Code moved out of an inlined call keeps that function's line: take the nearest row of our own file.
        earlier = (self.rows[row] for row in range(at, max(at - _NEAREST_ROWS, -1), -1))
        row = next((row for row in earlier if self.files[row[0]] == self.files[chain[-1].file]), self.rows[at])
        positions = [*(body.call for body in chain[1:]), row]
        pairs = zip(positions, chain, strict=True)
        return tuple(Place(self.files[file], line, column, body.function) for (file, line, column), body in pairs)
