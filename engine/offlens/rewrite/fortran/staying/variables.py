"""From a designator to its Path, and back. A variable in a common block is one symbol for all procedures."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import repeat

from offlens.build import fortran_text
from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.meaning import is_data, rank_of, symbols_of
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Definition, Scope, Symbol
from offlens.kernel.fortran.text import masked, split
from offlens.kernel.fortran.tree import Designator, Expression, Literal, Part, Sort, Triplet
from offlens.kernel.fortran.units import ProgramUnit, defined_type
from offlens.rewrite.fortran.staying.paths import Aliases, Path
from offlens.rewrite.fortran.staying.touches import Actual

_HIDDEN = {"equivalence": "is in an `equivalence`", "namelist": "is in a namelist", "volatile": "is volatile"}
_HIDDEN |= {"asynchronous": "is asynchronous", "bind": "C can reach"}

_INTRINSICS = ("size", "lbound", "ubound", "allocated", "associated")  # that the loops over a family call


@dataclass(frozen=True)
class Spelling:
    designator: str
    module: str = ""  # from which its variable has to be taken, if the scope does not have it


class Variables:
    def __init__(self, reader: Reader, aliases: Aliases) -> None:
        self._reader, self._aliases = reader, aliases
        self._in_common: dict[tuple[str, str], Symbol] = {}
        self._modules_before = cache(self._find_modules_before)
        layouts: dict[str, set[object]] = defaultdict(set)
        for scope in map(reader.scope, (*reader.modules, *reader.procedures)):
            self.declare(scope)
            for block, layout in _common_blocks(scope).items():
                layouts[block].add(layout)
        for (block, _), symbol in self._in_common.items():
            if len(layouts[block]) > 1:
                self.lose(Path((symbol,)), f"is in the common block /{block}/, whose declarations differ")

    def declare(self, scope: Scope) -> None:
        """Notes the variables that code can reach without their names."""
        is_in_union = {own.common for own in scope.symbols.values() if "equivalence" in own.attributes} - {None}
        for symbol in list(scope.symbols.values()):
            reasons = [reason for attribute, reason in _HIDDEN.items() if attribute in symbol.attributes]
            path = Path((self._shared(symbol),))
            if symbol.common in is_in_union:
                reasons.append("shares a common block with an `equivalence`")
            if reasons:
                self.lose(path, reasons[0])

    def lose(self, path: Path, reason: str) -> None:
        for array in (*path.arrays()[-1:], *path.inner_arrays()):
            self._aliases.lose(array, reason)

    def members_of(self, block: str | None) -> list[Path]:
        """Returns the arrays in a common block."""
        return [Path((symbol,)) for (own, _), symbol in self._in_common.items() if own == block and symbol.rank]

    def _shared(self, symbol: Symbol) -> Symbol:
        return symbol if symbol.common is None else self._in_common.setdefault((symbol.common, symbol.name), symbol)

    def actual(self, expression: Expression, scope: Scope) -> Actual | None:
        """Returns None unless it is a variable or a part of one."""
        if not isinstance(expression, Designator) or not is_data(expression, scope):
            return None
        root, *components = symbols = symbols_of(expression, scope)
        if "parameter" in root.attributes:
            return None
        found: Actual | None = Actual(Path((self._shared(root),)))
        if root.selector:
            found = self.actual(root.selector, _around(root, scope))
        if found is None:
            return None
        is_part, is_scattered = found.is_part, found.is_scattered
        for at, (part, symbol) in enumerate(zip(expression.parts, symbols, strict=True)):
            if symbol.is_indirect:
                is_part = is_scattered = False
            is_section = bool(symbol.rank) and (
                part.arguments is None or any(rank_of(own, scope) for own in part.arguments)
            )
            is_part |= part.arguments is not None
            is_scattered |= is_section and (at < len(components) or not _is_dense(part, scope))
        return Actual(found.path.extended(tuple(components)), is_part, is_scattered)

    def spelling(self, path: Path, scope: Scope) -> Spelling | None:
        """Returns how a directive in the scope can name all of the array, if it can."""
        last = path.last
        is_of_unknown_size = last.is_assumed_size or (last.is_dummy and last.shape[-1].upper == Literal("1"))
        if not path.is_named or not last.rank or is_of_unknown_size or not last.type.is_flat:
            return None
        if self._aliases.may_have_gaps(path) or not all(map(self._sees_inside, path.symbols[:-1], repeat(scope))):
            return None
        if path.is_family and not _can_go_through(path, scope):
            return None
        components = "".join(f"%{symbol.name}" for symbol in path.symbols[1:])
        for name in _names_in(scope):
            if (found := scope.find(name)) and self._shared(found) is path.root:
                return Spelling(name + components)
        home = path.root.home
        if home is None or home.name not in self._modules_before(scope.owner.unit.file):
            return None
        is_earlier = home.unit is not scope.owner.unit or home.end.line < scope.owner.head.line
        if is_earlier and self._reader.is_public(path.root):
            return Spelling(path.root.name + components, home.name)
        return None

    def _sees_inside(self, variable: Symbol, scope: Scope) -> bool:
        """Returns False if the variable's type may have components that are private to another module."""
        module, owner = self._private_types.get(variable.type.definition), scope.owner
        while owner.host:
            owner = owner.host
        return module is None or module is owner

    @cached_property
    def _private_types(self) -> dict[Definition | None, ProgramUnit]:
        """Returns the module of each type that has the word `private` among its components."""
        found: dict[Definition | None, ProgramUnit] = {}
        for module in self._reader.modules:
            definition = None
            for written in module.specification:
                if defined := defined_type(written.code):
                    definition = self._reader.scope(module).symbol(defined[0]).defines
                elif written.code.startswith(("contains", "endtype")):
                    definition = None
                elif definition and "private" in written.names:
                    found[definition] = module
        return found

    def _find_modules_before(self, file: str) -> frozenset[str]:
        """Returns those that the file uses, however indirectly, so that no build needs another order for them."""
        files = {module.name: module.unit.file for module in self._reader.modules}
        found = list(fortran_text.modules(file)[1])
        for name in found:
            found += fortran_text.modules(files[name])[1].difference(found) if name in files else ()
        return frozenset(found)


def _can_go_through(family: Path, scope: Scope) -> bool:
    """Returns whether loops can reach each of its members, as an array of numbers that is an allocation of its own."""
    last = family.last
    is_number = last.type.size_bytes and last.type.sort in (Sort.INTEGER, Sort.REAL, Sort.COMPLEX, Sort.LOGICAL)
    is_hidden = any(scope.hides(name) or (own := scope.find(name)) and own.is_declared for name in _INTRINSICS)
    has_bounds = not any(symbol.is_assumed_size for symbol in family.symbols)
    return bool("allocatable" in last.attributes and is_number and has_bounds and not is_hidden)


def _around(name: Symbol, scope: Scope) -> Scope:
    """Returns the scope in which the selector of an `associate` is written."""
    while scope.symbols.get(name.name) is not name and scope.host:
        scope = scope.host
    return scope.host or scope


def _names_in(scope: Scope | None) -> Iterator[str]:
    while scope:
        yield from scope.symbols
        scope = scope.host


def _is_dense(part: Part, scope: Scope) -> bool:
    """Returns whether the subscripts are as in `a(:, :, first:last, k)`."""
    subscripts = list(part.arguments or ())
    while subscripts and subscripts[0] == Triplet():
        del subscripts[0]
    if subscripts and isinstance(subscripts[0], Triplet) and subscripts[0].stride is None:
        del subscripts[0]
    return not any(rank_of(subscript, scope) for subscript in subscripts)


def _common_blocks(scope: Scope) -> dict[str, tuple[object, ...]]:
    """Returns the name, the type and the bounds of each member of the blocks that a scope declares."""
    blocks: dict[str, tuple[object, ...]] = defaultdict(tuple)
    for written in scope.owner.specification:
        listed = written.code.removeprefix("common")
        if listed != written.code and "=" not in masked(listed):
            pieces = split(listed if listed.startswith("/") else f"//{listed}", "/")[1:]
            for block, members in zip(pieces[::2], pieces[1::2], strict=False):
                for symbol in (scope.symbol(re.split(r"\W", member)[0]) for member in split(members) if member):
                    ends = (end for bounds in symbol.shape for end in (bounds.lower, bounds.upper))
                    shape = tuple(constant(end, scope) or str(end) for end in ends)
                    blocks[block] += (symbol.name, replace(symbol.type, definition=None), shape)
    return blocks
