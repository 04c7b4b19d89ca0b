"""Which procedure a reference calls, and with which arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from offlens.kernel.fortran import intrinsics
from offlens.kernel.fortran.meaning import arguments_of, intrinsic_of, rank_of, symbols_of, type_of
from offlens.kernel.fortran.places import Frame, Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Binding, Definition, Scope, Symbol
from offlens.kernel.fortran.tree import Designator, Expression, Keyword, Sort, by_keyword
from offlens.kernel.fortran.units import ProgramUnit


@dataclass(frozen=True)
class Callee:
    procedure: ProgramUnit
    actuals: dict[str, Expression]  # by the names of the dummies
    passed_object: str = ""  # the dummy that gets the object, if it is type-bound
    is_dispatched: bool = False  # the call looks it up at run time, though the program has no other that it could be


def is_built_in(reference: Designator, scope: Scope) -> bool:
    """Returns whether it is an intrinsic that a kernel can call, or builds a value of a derived type."""
    name, symbol = intrinsic_of(reference, scope), scope.symbol(reference.base)
    is_known = name in intrinsics.ELEMENTAL or name in intrinsics.INQUIRIES or name in intrinsics.REDUCING
    return is_known or (symbol.defines is not None and not symbol.procedures)


def candidates(reference: Designator, frame: Frame, reader: Reader) -> list[Callee]:
    """Returns one, or each procedure of a generic name that the arguments may select."""
    scope = frame.scope
    found = list(_bound(reference, scope, reader) if len(reference.parts) > 1 else _by_name(reference, scope, reader))
    if len(found) > 1:
        found = [callee for callee in found if may_take(callee, scope)]
    if not found:
        name = reference.parts[-1].name
        raise Unported(f"The source of `{name}` is not among the program's Fortran, so a device cannot call it.")
    return found


def _by_name(reference: Designator, scope: Scope, reader: Reader) -> Iterator[Callee]:
    name, symbol = reference.base, scope.symbol(reference.base)
    if symbol.is_dummy or "pointer" in symbol.attributes:
        raise Unported(f"`{name}` is a procedure that is chosen at run time. Call the procedure itself.")
    if intrinsic_of(reference, scope) in intrinsics.FOR_THE_HOST:
        raise Unported(f"`{name}` needs the host's library. Write it out.")
    if "unseen" not in symbol.attributes:
        for procedure in symbol.procedures or filter(None, [reader.external(name)]):
            yield Callee(procedure, by_keyword(arguments_of(reference), procedure.dummies))


def _bound(reference: Designator, scope: Scope, reader: Reader) -> Iterator[Callee]:
    owner, name = Designator(reference.parts[:-1]), reference.parts[-1].name
    type = symbols_of(owner, scope)[-1].type
    if type.definition is None or name not in type.definition.bindings:
        raise Unported(f"`{owner}%{name}` is a pointer to a procedure, or a component that offlens cannot find.")
    for binding in _specific(type.definition, name):
        is_dispatched = type.is_polymorphic and "non_overridable" not in binding.attributes
        if is_dispatched and _may_be_overridden(type.definition, name, binding, reader):
            raise Unported(
                f"Which procedure `{owner}%{name}` calls is chosen at run time, since `{owner}` is a `class` that "
                "other types extend. Declare it as a `type`, or the binding as `non_overridable`."
            )
        for procedure in binding.scope.symbol(binding.specifics[0]).procedures:
            actuals = with_object(binding, procedure, owner, arguments_of(reference))
            yield Callee(procedure, actuals, _passed_object(binding, procedure), is_dispatched)


def _may_be_overridden(definition: Definition, name: str, binding: Binding, reader: Reader) -> bool:
    codes = [written.code for unit in (*reader.modules, *reader.procedures) for written in unit.specification]
    is_extended = any(f"extends({definition.name})" in code or code.endswith(f"=>{definition.name}") for code in codes)
    bindings = sum(bool(re.match(rf"procedure(.*[:,])?{name}(=>|,|$)", code)) for code in codes)
    return "deferred" in binding.attributes or (is_extended and (bindings != 1 or definition.bindings[name].is_generic))


def _specific(definition: Definition, name: str) -> list[Binding]:
    binding = definition.bindings[name]
    return [definition.bindings[own] for own in binding.specifics] if binding.is_generic else [binding]


def with_object(
    binding: Binding, procedure: ProgramUnit, owner: Designator, given: Sequence[Expression]
) -> dict[str, Expression]:
    passed = _passed_object(binding, procedure)
    if not passed:
        return by_keyword(given, procedure.dummies)
    return by_keyword([*given, Keyword(passed, owner)], [name for name in procedure.dummies if name != passed])


def _passed_object(binding: Binding, procedure: ProgramUnit) -> str:
    named = (attribute[len("pass(") : -1] for attribute in binding.attributes if attribute.startswith("pass("))
    return "" if "nopass" in binding.attributes else next(named, procedure.dummies[0])


def may_take(callee: Callee, scope: Scope) -> bool:
    own = scope.scope_of(callee.procedure)
    required = {name for name in callee.procedure.dummies if "optional" not in own.symbol(name).attributes}
    if not required <= callee.actuals.keys() <= set(callee.procedure.dummies):
        return False
    for name, actual in callee.actuals.items():
        dummy, sort = own.symbol(name), type_of(actual, scope).sort
        if Sort.UNKNOWN not in (sort, dummy.type.sort) and sort is not dummy.type.sort:
            return False
        if dummy.rank != rank_of(actual, scope) and "elemental" not in callee.procedure.prefixes:
            return False
    return True


def variables(procedure: ProgramUnit, scope: Scope) -> list[Symbol]:
    """Returns those that it has itself and names, be they declared or not."""
    symbols = map(scope.symbol, sorted({*procedure.names, *filter(None, [procedure.result])}))
    return [symbol for symbol in symbols if symbol.home is procedure]
