"""Compares an object file with the part of a linked binary that was made from the same source.

They are the same if each function and variable has the same bytes, apart from the addresses that the linker fills in,
and each of those leads to the same name or the same constant.
"""

import re
from bisect import bisect_left
from enum import IntEnum, auto
from pathlib import Path

from elftools.elf.constants import SH_FLAGS

from offlens.build.object_files import FUNCTION, SECTION, LinkedFile, ObjectFile, Reference, Symbol
from offlens.build.processors import Processor, Target, processor_of
from offlens.build.unit_index import Ranges

# `__FILE__`, `__TIME__` and `__DATE__` may differ between two compilations of one program.
_INCIDENTAL = re.compile(
    rb"(?i:\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|f|for|f\d\d))\b|\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]\d \d{4}"
)


class Likeness(IntEnum):
    """In order, so that the least of several holds for them together."""

    DIFFERENT = auto()
    UNKNOWN = auto()
    SAME = auto()


def compare(rebuilt: Path, linked: LinkedFile, ranges: Ranges) -> Likeness:
    """Returns whether the object is the unit's code in the binary, which the debug information places at `ranges`."""
    own, processor = ObjectFile(rebuilt), processor_of(linked)
    if not processor or not linked.symbols or own.machine != linked.machine or own.compilers - linked.compilers:
        return Likeness.UNKNOWN
    return Likeness.SAME if _Comparison(own, linked, processor).is_same(ranges) else Likeness.DIFFERENT


class _Comparison:
    def __init__(self, own: ObjectFile, linked: LinkedFile, processor: Processor) -> None:
        self._own, self._linked, self._processor = own, linked, processor
        self._compared: dict[tuple[int, int, int, int], bool] = {}
        self._named: dict[int, list[Symbol]] = {}  # by section
        for symbol in own.defined:
            self._named.setdefault(symbol.section, []).append(symbol)

    def is_same(self, ranges: Ranges) -> bool:
        functions = sorted({symbol.value for symbol in self._linked.defined if symbol.kind == FUNCTION})
        in_unit = set[int]()
        for low, high in ranges:
            in_unit.update(functions[bisect_left(functions, low) : bisect_left(functions, high)])
        unmatched = set(in_unit)
        for symbol in self._own.defined:
            namesakes = self._linked.by_name.get(symbol.name, [])
            if symbol.kind == FUNCTION:
                # One that is elsewhere is another unit's copy, and one that is nowhere was dropped by the linker.
                namesakes = [other for other in namesakes if other.value in in_unit]
                unmatched -= {other.value for other in namesakes}
            if namesakes and not any(self._is_like(symbol, other) for other in namesakes):
                return False
        return not unmatched

    def _is_like(self, symbol: Symbol, other: Symbol) -> bool:
        if symbol.size != other.size:
            return False
        return self._has_same_bytes(symbol.section, symbol.value, symbol.size, other.value)

    def _has_same_bytes(self, section: int, start: int, size: int, address: int) -> bool:
        if self._own.sections[section].sh_type == "SHT_NOBITS":
            return not any(self._linked.read(address, size))
        key = section, start, size, address
        if key not in self._compared:
            self._compared[key] = True  # for what leads back here
            self._compared[key] = self._compare_bytes(*key)
        return self._compared[key]

    def _compare_bytes(self, section: int, start: int, size: int, address: int) -> bool:
        ours, theirs = bytearray(self._own.data(section, start, size)), self._linked.read(address, size)
        every = self._own.references.get(section, [])
        first, last = (bisect_left(every, at, key=lambda reference: reference.offset) for at in (start, start + size))
        references = every[first:last]
        for reference in references:
            changed = self._processor.changed_bytes(reference)
            filled = slice(max(changed.start - start, 0), changed.stop - start)
            ours[filled] = theirs[filled]
        if ours != theirs:
            return False
        return all(map(self._leads_alike, references, self._processor.targets(references, address - start)))

    def _leads_alike(self, reference: Reference, target: Target) -> bool:
        symbol = self._own.symbols[reference.symbol]
        if target is None or symbol.name == "__tls_get_addr":  # whose call the linker may have dropped
            return True
        if isinstance(target, str):
            return target == symbol.name
        if symbol.kind == SECTION or symbol.name.startswith(".L"):
            return self._has_same_content(symbol, reference.addend, target)
        return self._is_at(symbol.name, target) or self._is_stub_for(symbol.name, target)

    def _is_at(self, name: str, address: int) -> bool:
        return any(other.value == address for other in self._linked.by_name.get(name, ()))

    def _is_stub_for(self, name: str, address: int) -> bool:
        """Whether the address holds the stub that calls an imported function of that name.

        A slot without a name is for one of several versions of a function, which the loader chooses among.
        """
        filled = self._linked.filled_by_loader.get(self._processor.slot_of_stub(address) or 0)
        return filled is not None and filled[0] in (name, "")

    def _has_same_content(self, symbol: Symbol, addend: int, address: int) -> bool:
        """Compares what has no name in the binary: a literal, a table of jumps, or a section of static data or code."""
        header, start_address = self._own.sections[symbol.section], address - symbol.value
        if header.sh_flags & SH_FLAGS.SHF_EXECINSTR or header.sh_type == "SHT_NOBITS":
            named = self._named.get(symbol.section, [])  # which are compared on their own
            return not named or any(self._is_at(other.name, start_address + other.value) for other in named)
        if not header.sh_flags & SH_FLAGS.SHF_MERGE:
            return self._has_same_bytes(symbol.section, 0, header.sh_size, start_address)
        start = addend if symbol.kind == SECTION else symbol.value  # the linker places each entry on its own
        if not header.sh_flags & SH_FLAGS.SHF_STRINGS:
            size = header.sh_entsize - start % header.sh_entsize
            return self._has_same_bytes(symbol.section, start, size, start_address + start)
        text = self._own.data(symbol.section, start).partition(b"\0")[0] + b"\0"
        return bool(_INCIDENTAL.search(text)) or text == self._linked.read(start_address + start, len(text))
