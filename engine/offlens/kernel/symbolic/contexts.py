"""The loops and conditions around an access."""

from dataclasses import dataclass

from offlens.kernel.symbolic.values import FALSE, Value, binary


@dataclass(frozen=True)
class Counter:
    """A loop in which `index` runs from `first` by `step`, 1 or -1, while `condition` holds, until `stop` does."""

    index: Value
    type: str
    first: Value
    step: int
    condition: Value
    key: tuple[int, ...]
    count: Value | None  # of iterations; zero or less for none
    stop: Value = FALSE
    loop: int = 0  # its id in the profile, if it has one of its own

    @property
    def always_finishes(self) -> bool:
        return self.stop == FALSE

    def trips(self, index: Value, first: Value) -> Value:
        """Returns the iterations that it takes to get from `first` to `index`."""
        return binary("-", index, first) if self.step > 0 else binary("-", first, index)


Context = tuple[Counter | Value, ...]  # the loops and conditions around an access, outermost first
