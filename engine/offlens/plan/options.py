"""The user's choices that shape verdicts and plans."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlanOptions:
    assume_dependencies: bool = False
    set_parallel: frozenset[int] = frozenset()
    set_dependency: frozenset[int] = frozenset()
    collapse: bool = True
    mappings: tuple[tuple[int, ...], ...] = ()  # loops that form a range, the fastest last
    use_atomics: frozenset[int] = frozenset()
    force_32bit: bool = False
    ranks_per_gpu: int = 0  # all of them
