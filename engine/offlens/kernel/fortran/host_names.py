"""The names by which a kernel knows what its callees take from modules, common blocks and the procedure around them."""

from __future__ import annotations

from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.places import Unported
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.fortran.units import ProgramUnit


class HostNames:
    def __init__(self, scope: Scope, reader: Reader) -> None:
        self._scope, self._reader = scope, reader
        self.imports: dict[str, Symbol] = {}  # what the port must `use`, by the name that it then has

    def of(self, symbol: Symbol, callee: ProgramUnit) -> tuple[str, Symbol]:
        """Returns the kernel's name for a callee's variable, and the kernel's own symbol for it."""
        if self._scope.find(symbol.name) is symbol:
            return symbol.name, symbol
        if symbol.home and symbol.home.is_module:
            return self._of_module(symbol, symbol.home, callee), symbol
        if symbol.common is not None and (own := self._in_common(symbol)):
            return own.name, own
        what = "is not visible where the kernel is. Pass it as an argument"
        if symbol.common is not None:
            what = "is in a common block that is not declared alike where the kernel is. Declare it there"
        elif symbol.home is callee:
            what = "keeps its value from call to call. Pass it as an argument"
        raise Unported(f"`{callee.name}` would run on the device, but its `{symbol.name}` {what}.")

    def _of_module(self, symbol: Symbol, module: ProgramUnit, callee: ProgramUnit) -> str:
        scope: Scope | None = self._scope
        while scope:
            for name, own in scope.symbols.items():
                if own is symbol and self._scope.find(name) is symbol:
                    return name
            scope = scope.host
        is_around = any(self._scope.owner is inner for inner in module.with_contained())
        if is_around or not self._reader.is_public(symbol):
            raise Unported(
                f"`{callee.name}` would run on the device, but its `{symbol.name}` is private or hidden where the "
                "kernel is, so it cannot be sent. Make it public, or pass it as an argument."
            )
        name = symbol.name
        while self.imports.get(name, symbol) is not symbol or self._scope.find(name) or name in self._scope.owner.names:
            name = f"{module.name}_{name}"
        self.imports[name] = symbol
        return name

    def _in_common(self, symbol: Symbol) -> Symbol | None:
        own = self._scope.find(symbol.name)
        if own is None or own.common != symbol.common or own.home is None or symbol.home is None:
            return None
        layouts = {common_layout(self._reader.scope(home), symbol.common or "") for home in (own.home, symbol.home)}
        return own if len(layouts) == 1 else None


def common_layout(scope: Scope, block: str) -> tuple[object, ...]:
    """Returns the names, types and bounds of a common block's members, as one scope declares them."""
    layout = []
    for member in scope.commons.get(block, []):
        ends = (end for bounds in member.shape for end in (bounds.lower, bounds.upper))
        layout.append((member.name, member.type, tuple(end and constant(end, scope) for end in ends)))
    return tuple(layout)
