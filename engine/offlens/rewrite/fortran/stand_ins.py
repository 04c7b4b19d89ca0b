"""The variables that a kernel names in the place of the user's, since no clause could name those.

block
  integer(kind(f%n)) :: f_n
  f_n = f%n
  associate (f_density => f%density)
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from offlens.kernel.fortran.bound import BoundKernel
from offlens.kernel.fortran.places import Datum
from offlens.kernel.fortran.tree import Designator, Sort
from offlens.kernel.kernel import Role, Variable


@dataclass
class StandIns:
    names: dict[Datum, str] = field(default_factory=dict)
    copies: list[Datum] = field(default_factory=list)  # those that are not the user's own memory
    keeping_last: dict[Datum, str] = field(default_factory=dict)  # the names by which such arrays are mapped
    uses: list[str] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    associations: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)

    def name(self, datum: Datum) -> str:
        return self.names.get(datum, str(datum))

    @property
    def pattern(self) -> re.Pattern[str]:
        return pattern_of(self.names)

    def replacement(self, found: re.Match[str]) -> str:
        code = "".join(found[0].lower().split())
        return next((name for datum, name in self.names.items() if str(datum).replace(" ", "") == code), found[0])

    def renamed(self, text: str) -> str:
        return self.pattern.sub(self.replacement, text)


def pattern_of(data: Collection[Datum | Designator]) -> re.Pattern[str]:
    """Matches each of them, however it is spaced, but no component or keyword of an argument with that name."""
    codes = sorted((str(datum).replace(" ", "") for datum in data), key=len, reverse=True)
    spellings = "|".join(r"\s*".join(map(re.escape, code)) for code in codes) or "(?!)"
    is_keyword = r"(?:(?<=[(,])|(?<=[(,] ))\w+\s*=(?!=)"
    return re.compile(rf"(?<![\w%])(?<!% )(?!{is_keyword})(?:{spellings})(?!\w)", re.IGNORECASE)


def stand_ins(bound: BoundKernel, needs_allocatable_scratch: bool) -> StandIns:
    found = StandIns()
    for datum in bound.trace.named:
        if datum not in bound.trace.device_globals:
            _add(bound, datum, found, is_on_heap=needs_allocatable_scratch and datum in bound.unsized)
    for name, symbol in bound.trace.imports.items():
        assert symbol.home
        listed = name if name == symbol.name else f"{name} => {symbol.name}"
        found.uses.append(f"use {symbol.home.name}, only: {listed}")
    for datum in found.copies:
        variable = bound.variables.get(datum)
        is_temporary = datum in found.keeping_last or (variable and _is_temporary(variable))
        if datum in bound.trace.written and not is_temporary:
            found.after.append(f"{datum}{colons(datum)} = {found.names[datum]}")
    return found


def _add(bound: BoundKernel, datum: Datum, found: StandIns, is_on_heap: bool) -> None:
    """`is_on_heap` says that it is a scratch array whose copies must be allocatable."""
    mapped = next((own for own in bound.mapped if own.datum is datum), None)
    variable = bound.variables.get(datum)
    needs_other_name = leaves_record(bound, datum) or "threadprivate" in datum.symbols[0].attributes
    is_renamed, keeps_last = datum.is_component or needs_other_name, bool(mapped and mapped.keeps_last)
    if keeps_last:
        found.keeping_last[datum] = _associated(bound, datum, found) if is_renamed else str(datum)
    if mapped and mapped.is_packed:
        name = _copy(bound, datum, "_packed", found)
        found.before.append(f"allocate({name}, source={datum})")
    elif is_on_heap and (keeps_last or needs_other_name or not datum.symbol.is_indirect):
        name = _copy(bound, datum, "_own", found)
        found.before.append(f"allocate({name}, mold={datum})")
    elif keeps_last or (needs_other_name and variable and _is_temporary(variable) and not variable.needs_start):
        _copy(bound, datum, "_own", found, is_allocatable=False)
    elif datum.is_scalar and (is_renamed or datum.symbol.selector):
        name = _copy(bound, datum, "" if datum.is_component else "_value", found)
        found.before.append(f"{name} = {datum}")
    elif is_renamed:
        found.names[datum] = _associated(bound, datum, found)


def _is_temporary(variable: Variable) -> bool:
    return variable.role in (Role.PRIVATE, Role.INDUCTION)


def leaves_record(bound: BoundKernel, datum: Datum) -> bool:
    """Returns whether it gets another name since GCC would map all of the record that it lies in.

    Such a record is a common block, or the variables that a procedure shares with those which it contains.
    """
    is_private_object = datum in bound.variables and datum.symbol.type.sort is Sort.DERIVED
    can_be_renamed = not is_private_object and datum not in bound.trace.named_elsewhere
    return can_be_renamed and (datum.symbols[0].common is not None or _is_shared_with_contained(bound, datum))


def _is_shared_with_contained(bound: BoundKernel, datum: Datum) -> bool:
    symbol, reader = datum.symbols[0], bound.region.reader
    if symbol.home is None or symbol.home.is_module:
        return False
    naming = (
        inner
        for inner in symbol.home.contained
        if any(symbol.name in own.names for own in (*inner.specification, *inner.executed))
    )
    return any(reader.scope(inner).symbol(symbol.name) is symbol for inner in naming)


def _associated(bound: BoundKernel, datum: Datum, found: StandIns) -> str:
    name = _new_name(bound, datum, "" if datum.is_component else "_data")
    found.associations.append(f"{name} => {datum}")
    return name


def _copy(bound: BoundKernel, datum: Datum, suffix: str, found: StandIns, is_allocatable: bool = True) -> str:
    sort = datum.symbol.type.sort
    if sort is Sort.DERIVED or datum in bound.trace.named_elsewhere:
        raise bound.region.refusal(
            f"The kernel needs a copy of `{datum}`, which is of a derived type or is named in a statement function."
        )
    name = found.names[datum] = _new_name(bound, datum, suffix)
    type, dimensions = f"{sort.value}(kind({datum}))", range(1, datum.symbol.rank + 1)
    if not dimensions:
        found.declarations.append(f"{type} :: {name}")
    elif is_allocatable:
        found.declarations.append(f"{type}, allocatable :: {name}{colons(datum)}")
    else:
        bounds = ", ".join(f"lbound({datum}, {number}):ubound({datum}, {number})" for number in dimensions)
        found.declarations.append(f"{type} :: {name}({bounds})")
    found.copies.append(datum)
    return name


def colons(datum: Datum) -> str:
    return f"({', '.join(':' * datum.symbol.rank)})" if datum.symbol.rank else ""


def _new_name(bound: BoundKernel, datum: Datum, suffix: str) -> str:
    return bound.region.new_variable("_".join(part.name for part in datum.designator.parts[-2:]) + suffix)
