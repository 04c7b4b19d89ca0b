"""What an array is called, and which names may be the same array."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from offlens.kernel.fortran.symbols import Symbol
from offlens.kernel.fortran.tree import Sort

Key = Symbol | str  # a variable, or the name of a component in any type
_MOST_PARTS = 6  # a list that a recursive procedure follows has no end


@dataclass(frozen=True)
class Path:
    """A variable and some components, such as `grid%density`, without subscripts."""

    symbols: tuple[Symbol, ...]
    is_named: bool = True  # or else these symbols may not be written here: it is a callee's, or may not exist

    @property
    def root(self) -> Symbol:
        return self.symbols[0]

    @property
    def last(self) -> Symbol:
        return self.symbols[-1]

    @property
    def key(self) -> Key:
        return self.last if self.last.home else self.last.name

    @property
    def is_family(self) -> bool:
        """Whether it stands for an array in each element of another, as `tiles(t)%density` does for every `t`."""
        return any(symbol.rank for symbol in self.symbols[:-1])

    @property
    def has_pointer(self) -> bool:
        return any("pointer" in symbol.attributes for symbol in self.symbols)

    @property
    def may_be_absent(self) -> bool:
        """Whether to name it may be an error, where the program itself does not."""
        is_optional = "optional" in self.root.attributes
        has_owner = any(symbol.is_indirect for symbol in self.symbols[:-1])
        return is_optional or self.has_pointer or (has_owner and not self.is_family)  # a family's loops test for that

    def unnamed(self) -> Path:
        return Path(self.symbols, False)

    def extended(self, components: tuple[Symbol, ...]) -> Path:
        symbols = (*self.symbols, *components)
        return Path(symbols, self.is_named) if len(symbols) <= _MOST_PARTS else Path(symbols[-1:], False)

    def arrays(self) -> list[Path]:
        """Returns each array on the way, outermost first."""
        ends = [end for end, symbol in enumerate(self.symbols, 1) if symbol.rank]
        return [Path(self.symbols[:end], self.is_named) for end in ends]

    def inner_arrays(self, seen: frozenset[object] = frozenset()) -> Iterator[Path]:
        """Yields the arrays among its components, at any depth."""
        type = self.last.type
        if type.sort is not Sort.DERIVED or type.definition in seen:
            return
        if type.definition is None or type.is_polymorphic:
            yield ANY_COMPONENT
            return
        for component in type.definition.components.values():
            inner = self.extended((component,))
            if component.rank:
                yield inner.arrays()[-1]
            yield from inner.inner_arrays(seen | {type.definition})

    def __str__(self) -> str:
        return "%".join(symbol.name for symbol in self.symbols)


@cache
def component_named(name: str) -> Path:
    """Returns what stands for that component of any type."""
    return Path((Symbol(name),), False)


ANY_COMPONENT, ANY_ARRAY = component_named("any component"), component_named("any array")


class Aliases:
    """Follows arguments and pointers through the whole program, in any order. Ask only once all has been told."""

    def __init__(self) -> None:
        self._sources: dict[Key, set[Key]] = defaultdict(set)
        self._parts: set[Key] = set()
        self._scattered: set[Key] = set()
        self._lost: dict[Path, str] = {}
        self._keys, self.why_lost = cache(self._closure), cache(self._find_why_lost)

    def flow(self, name: Path, array: Path, is_part: bool = False, is_scattered: bool = False) -> None:
        """Notes that a dummy or a pointer may stand for the array, for a part of it, or for a part with gaps."""
        self._sources[name.key].add(array.key)
        if is_part:
            self._parts.add(name.key)
        if is_scattered:
            self._scattered.add(name.key)

    def lose(self, array: Path, reason: str) -> None:
        """Notes that code may reach the array without naming it."""
        self._lost.setdefault(array, reason)

    def _closure(self, key: Key) -> frozenset[Key]:
        found = [key]
        for known in found:
            found += self._sources.get(known, set()).difference(found)
        return frozenset(found)

    def _is_its_only_name(self, path: Path) -> bool:
        is_variable = path.root.home is not None and not path.root.is_dummy
        return is_variable and not path.has_pointer and len(self._keys(path.key)) == 1

    def overlap(self, one: Path, other: Path) -> bool:
        """Returns whether they may share an element."""
        if ANY_ARRAY.key in (one.key, other.key):
            return True
        keys, other_keys = self._keys(one.key), self._keys(other.key)
        for these, those in ((keys, other_keys), (other_keys, keys)):
            if ANY_COMPONENT.key in these and any(isinstance(key, str) for key in those):
                return True
        if one.root is not other.root and self._is_its_only_name(one) and self._is_its_only_name(other):
            return False
        return not keys.isdisjoint(other_keys)

    def _find_why_lost(self, path: Path) -> str:
        return next((reason for lost, reason in self._lost.items() if self.overlap(lost, path)), "")

    def is_whole(self, path: Path) -> bool:
        """Returns whether no other name can reach beyond it."""
        if "allocatable" in path.last.attributes:
            return True
        keys = self._keys(path.key)
        has_dummy = any(isinstance(key, Symbol) and key.is_dummy and not key.is_indirect for key in keys)
        return not has_dummy and keys.isdisjoint(self._parts)

    def may_have_gaps(self, path: Path) -> bool:
        is_described = "pointer" in path.last.attributes or path.last.is_assumed_shape
        is_dense = "contiguous" in path.last.attributes or not is_described
        return not is_dense and not self._keys(path.key).isdisjoint(self._scattered)
