"""What a name stands for."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from offlens.kernel.symbolic.values import Value


class Sort(Enum):
    INTEGER = "integer"
    REAL = "real"
    COMPLEX = "complex"
    LOGICAL = "logical"
    CHARACTER = "character"
    DERIVED = "derived"
    UNKNOWN = "unknown"  # its declaration is out of sight


@dataclass(frozen=True)
class Type:
    sort: Sort = Sort.UNKNOWN
    size_bytes: int | None = None


@dataclass(frozen=True)
class Bounds:
    """Of one dimension. There is no upper one where the caller or an `allocate` decides it."""

    lower: Value
    upper: Value | None


@dataclass(frozen=True)
class Symbol:
    type: Type = Type()
    shape: tuple[Bounds, ...] = ()
    is_assumed_size: bool = False
    is_local: bool = True  # nothing outside this call of the procedure can read it
    attributes: frozenset[str] = frozenset()
    constant: int | None = None  # of an integer parameter

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass
class Scope:
    symbols: dict[str, Symbol] = field(default_factory=dict)
    implicit: dict[str, Type] = field(default_factory=dict)  # by the first letter of a name

    def undeclared(self, name: str) -> Symbol:
        return Symbol(self.implicit.get(name[0], Type()))

    def symbol(self, name: str) -> Symbol:
        return self.symbols.get(name) or self.undeclared(name)
