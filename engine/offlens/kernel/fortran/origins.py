"""What the callers pass for a dummy array: which variables, and whether whole, in part or with strides."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from offlens.kernel.fortran import tree
from offlens.kernel.fortran.arguments import is_contiguous_section
from offlens.kernel.fortran.meaning import arguments_of, is_data, rank_of_part, symbols_of
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.statements import Other, expressions_of
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.tree import Designator, Expression, Triplet, by_keyword
from offlens.kernel.fortran.units import ProgramUnit
from offlens.kernel.refusal import Refusal


@dataclass(frozen=True)
class Origin:
    array: Symbol | None  # None if it is a pointer's target, or comes from a caller that is out of sight
    is_part: bool = False
    is_range: bool = False  # such as `x(2:n)`, with no single subscript that could keep two parts apart
    is_strided: bool = False


_OUT_OF_SIGHT = Origin(None, is_part=True)


class Origins:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._known = reader, dict[Symbol, set[Origin]]()

    def of(self, symbol: Symbol) -> set[Origin]:
        if symbol not in self._known:
            self._known[symbol] = set()  # for a recursive procedure
            self._known[symbol] = self._find(symbol)
        return self._known[symbol]

    def _find(self, symbol: Symbol) -> set[Origin]:
        if "pointer" in symbol.attributes:
            return {_OUT_OF_SIGHT}
        if symbol.selector and symbol.around:
            return self._of_actual(symbol.selector, symbol.around)
        if not symbol.is_dummy or symbol.home is None:
            return {Origin(symbol)}
        try:
            passed = list(self._passed(symbol.home, symbol.name))
        except Refusal:
            passed = []
        found = {origin for actual in passed for origin in (self._of_actual(*actual) if actual else [_OUT_OF_SIGHT])}
        return found if passed else {_OUT_OF_SIGHT}

    def _of_actual(self, actual: Expression, scope: Scope) -> set[Origin]:
        """The value of an expression is an array of its own."""
        if not isinstance(actual, Designator) or not is_data(actual, scope):
            return set()
        symbols = symbols_of(actual, scope)
        ranks = [rank_of_part(part, symbol, scope) for part, symbol in zip(actual.parts, symbols, strict=True)]
        position = ranks.index(max(ranks)) if any(ranks) else len(ranks) - 1
        subscripts: Sequence[Expression] = actual.parts[position].arguments or ()
        is_part = any(subscript != Triplet() for subscript in subscripts)
        is_range = is_part and all(isinstance(subscript, Triplet) for subscript in subscripts)
        is_strided = position < len(ranks) - 1 or not is_contiguous_section(subscripts)
        return {
            replace(
                origin,
                is_part=origin.is_part or is_part,
                is_range=origin.is_range or is_range,
                is_strided=is_strided or (origin.is_strided and may_have_strides(symbols[position])),
            )
            for origin in self.of(symbols[position])
        }

    def _passed(self, procedure: ProgramUnit, dummy: str) -> Iterator[tuple[Expression, Scope] | None]:
        """Yields the actual argument of each call, or None for a use of the procedure that is not understood."""
        names = names_of(self._reader, procedure)
        for caller in self._reader.procedures:
            if not names & caller.names:
                continue
            for statement, scope in self._reader.scopes(caller).items():
                if isinstance(statement, Other) and names & statement.written.names:
                    yield None
                for inner in (inner for whole in expressions_of(statement) for inner in tree.below(whole)):
                    if not isinstance(inner, Designator) or inner.parts[-1].name not in names or is_data(inner, scope):
                        continue
                    dummies = procedure.dummies[len(inner.parts) > 1 :]  # without the object of a binding
                    actual = by_keyword(arguments_of(inner), dummies).get(dummy)
                    yield (actual, scope) if actual else None


def names_of(reader: Reader, procedure: ProgramUnit) -> set[str]:
    """Returns its own, and those that generic interfaces, bindings and `use` give it."""
    units, names = [*reader.modules, *reader.procedures], {procedure.name}
    names |= {own.name for unit in units for own in unit.interfaces if own.name and procedure.name in own.specifics}
    renaming = [written.code for unit in units for written in unit.specification if "=>" in written.code]
    for _ in range(2):  # a generic binding names another binding
        for code in renaming:
            names |= {new for new, old in re.findall(r"(\w+)=>(?=([\w,]+))", code) if names & set(old.split(","))}
    return names


def may_have_strides(symbol: Symbol) -> bool:
    takes_any = symbol.is_assumed_shape or "pointer" in symbol.attributes or bool(symbol.selector)
    return bool(symbol.rank) and takes_any and "contiguous" not in symbol.attributes
