"""What a name stands for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from offlens.kernel.fortran.tree import Expression, Sort
from offlens.kernel.fortran.units import ProgramUnit


@dataclass(eq=False)
class Definition:
    """Of a derived type. It has what the type inherits too."""

    name: str
    components: dict[str, Symbol] = field(default_factory=dict)
    bindings: dict[str, Binding] = field(default_factory=dict)


@dataclass(frozen=True)
class Binding:
    """A type-bound procedure, or the names of the bindings that a generic one stands for."""

    scope: Scope
    specifics: tuple[str, ...]
    attributes: tuple[str, ...] = ()
    is_generic: bool = False


@dataclass(frozen=True)
class Type:
    sort: Sort = Sort.UNKNOWN
    size_bytes: int | None = None
    definition: Definition | None = None
    is_polymorphic: bool = False

    @property
    def is_flat(self) -> bool:
        """Whether a copy of a value's bytes is a copy of the value."""
        if self.sort is not Sort.DERIVED:
            return True
        if self.definition is None or self.is_polymorphic:
            return False
        return all(not part.is_indirect and part.type.is_flat for part in self.definition.components.values())


@dataclass(frozen=True)
class Bounds:
    """Of one dimension, as declared. Either may be left out."""

    lower: Expression | None = None
    upper: Expression | None = None


@dataclass(eq=False)
class Symbol:
    """There is one for each entity, under whatever names `use` gives it."""

    name: str
    type: Type = Type()
    shape: tuple[Bounds, ...] = ()
    attributes: set[str] = field(default_factory=set)
    home: ProgramUnit | None = None  # that declares it. None for a component
    is_assumed_size: bool = False
    is_declared: bool = True  # and does not just have the type of its first letter
    constant: int | None = None  # of an integer parameter
    common: str | None = None  # the name of its common block
    procedures: list[ProgramUnit] = field(default_factory=list)  # that it names: several if it is generic
    formula: tuple[tuple[str, ...], Expression] | None = None  # the dummies and the value of a statement function
    defines: Definition | None = None  # if it is the name of a type
    selector: Expression | None = None  # if it is a name that `associate` gives
    around: Scope | None = None  # in which that selector stands

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_indirect(self) -> bool:
        return bool(self.attributes & {"allocatable", "pointer"})

    @property
    def is_dummy(self) -> bool:
        return "dummy" in self.attributes

    @property
    def is_intent_in(self) -> bool:
        return "intent(in)" in self.attributes

    @property
    def is_assumed_shape(self) -> bool:
        is_open = bool(self.rank) and self.shape[0].upper is None and not self.is_assumed_size
        return is_open and self.is_dummy and not self.is_indirect

    @property
    def is_local(self) -> bool:
        """Whether it ends with the call of the procedure that declares it, and has no other name."""
        if self.home is None or self.home.is_module or self.common is not None or self.selector:
            return False
        if "save" in self.attributes and not self.home.is_main:
            return False
        return not self.attributes & {"dummy", "result", "pointer", "target", "equivalence", "namelist", "volatile"}


@dataclass(eq=False)
class Scope:
    owner: ProgramUnit
    scope_of: Callable[[ProgramUnit], Scope]  # any other procedure
    host: Scope | None = None
    symbols: dict[str, Symbol] = field(default_factory=dict)  # its own, and those from modules
    implicit: dict[str, Type] = field(default_factory=dict)  # by the first letter of a name
    commons: dict[str, list[Symbol]] = field(default_factory=dict)  # the members of each block, in order
    is_construct: bool = False  # a `block` or an `associate`

    def find(self, name: str) -> Symbol | None:
        return self.symbols.get(name) or (self.host.find(name) if self.host else None)

    def symbol(self, name: str) -> Symbol:
        """Returns what the name stands for, which is a new variable of the procedure if nothing declares it."""
        if found := self.find(name):
            return found
        if self.host and (self.is_construct or name in self.host.owner.names):
            return self.host.symbol(name)
        return self.own(name)

    def result_sort(self, function: ProgramUnit) -> Sort:
        return self.scope_of(function).symbol(function.result).type.sort if function.result else Sort.UNKNOWN

    def hides(self, intrinsic: str) -> bool:
        """Returns whether `name(...)` means something of the user's."""
        symbol = self.find(intrinsic)
        is_procedure = symbol and (symbol.procedures or symbol.formula or symbol.defines)
        return bool(symbol and (is_procedure or symbol.rank or symbol.attributes & {"dummy", "external", "unseen"}))

    def own(self, name: str) -> Symbol:
        """Returns the symbol that this very scope has by the name, which hides its host's."""
        if name not in self.symbols:
            self.symbols[name] = Symbol(name, self.implicit.get(name[0], Type()), home=self.owner, is_declared=False)
        return self.symbols[name]
