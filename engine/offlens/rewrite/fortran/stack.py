"""With directives turned on, GCC puts local arrays of any size on the stack, where a large one does not fit."""

from collections.abc import Collection

from offlens.kernel.fortran.constants import constant
from offlens.kernel.fortran.reading import Reader
from offlens.kernel.fortran.symbols import Scope, Symbol
from offlens.kernel.refusal import Refusal

_LARGE_BYTES, _USUAL_ELEMENT_BYTES = 65536, 8


def files_with_large_locals(reader: Reader, files: Collection[str]) -> frozenset[str]:
    found = set()
    for procedure in (own for own in reader.procedures if own.unit.file in files and not own.is_main):
        try:
            scope = reader.scope(procedure)
        except Refusal:
            found.add(procedure.unit.file)
            continue
        own = (symbol for symbol in scope.symbols.values() if symbol.home is procedure and symbol.common is None)
        if any(_bytes(symbol, scope) > _LARGE_BYTES and not symbol.attributes & {"dummy", "save"} for symbol in own):
            found.add(procedure.unit.file)
    return frozenset(found)


def _bytes(symbol: Symbol, scope: Scope) -> int:
    """Returns 0 unless its size is a constant."""
    size_bytes = symbol.type.size_bytes or _USUAL_ELEMENT_BYTES
    for bounds in symbol.shape:
        lower, upper = constant(bounds.lower, scope) if bounds.lower else 1, constant(bounds.upper, scope)
        size_bytes *= 0 if lower is None or upper is None else upper - lower + 1
    return size_bytes
