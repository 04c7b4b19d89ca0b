"""Where a kernel's atomic updates queue: at one address, and at one block of the shared cache."""

from dataclasses import dataclass

from offlens.measured.profile import Instance
from offlens.plan.mapping import GROUP_WIDTH

BLOCK_BYTES = 512  # neighbouring addresses whose updates one slice of the shared cache serves in turn
_MOST_CROWDING = 8  # a window that is narrower than the span by more than this is taken to move through it


@dataclass(frozen=True)
class Queues:
    """Updates per launch at the busiest place of each kind."""

    floats: float = 0.0  # at one address
    integers: float = 0.0
    block_sectors: float = 0.0

    def joined(self, other: "Queues") -> "Queues":
        """Two arrays' queues are served side by side."""
        return Queues(
            max(self.floats, other.floats),
            max(self.integers, other.integers),
            max(self.block_sectors, other.block_sectors),
        )


def adds_floats(loop: Instance, size_bytes: int) -> bool:
    """A profile has no types, so a sum is of floating-point numbers if its loop adds any of that size."""
    return any(loop.operations.get(f"fp{8 * size_bytes}.{name}") for name in ("add", "fma"))


def crowded_bytes(span_bytes: float, window_bytes: float) -> float:
    """Returns the stretch that most of the updates fall in, where neighbouring work-items' addresses are random."""
    return min(span_bytes, max(window_bytes, span_bytes / _MOST_CROWDING))


def queues(updates: float, sectors: float, size_bytes: int, spread_bytes: float, are_floats: bool) -> Queues:
    at_address = updates * size_bytes / max(spread_bytes, size_bytes)
    at_block = sectors * BLOCK_BYTES / max(spread_bytes, BLOCK_BYTES)
    return Queues(at_address, 0.0, at_block) if are_floats else Queues(0.0, at_address, at_block)


def at_one_address(updates: float, are_floats: bool) -> Queues:
    """Where the compiler sees that all lanes have the same address, it adds their integers up first."""
    return Queues(floats=updates) if are_floats else Queues(integers=updates / GROUP_WIDTH)
