"""The sections, symbols and relocations of an object file or a linked binary.

The tables are unpacked here, since pyelftools builds a container for each of their many entries.
"""

import struct
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

VARIABLE, FUNCTION, SECTION = 1, 2, 3  # kinds of symbol


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: int
    section: int
    value: int
    size: int


@dataclass(frozen=True, order=True)
class Reference:
    """A relocation: the linker fills in the address of a symbol, plus the addend, at an offset."""

    offset: int
    kind: int
    symbol: int
    addend: int


class ObjectFile:
    """An ELF file of 64 bits, with the low byte first."""

    def __init__(self, path: str | Path) -> None:
        with ELFFile.load_from_path(str(path)) as elf:
            self.machine: str = elf["e_machine"]
            self.sections = [section.header for section in elf.iter_sections()]
            comment = elf.get_section_by_name(".comment")
            self.compilers = set(comment.data().split(b"\0")) - {b""} if comment else set()
        self._content = Path(path).read_bytes()

    def data(self, section: int, start: int = 0, size: int | None = None) -> bytes:
        header = self.sections[section]
        end = header.sh_size if size is None else start + size
        return self._content[header.sh_offset + start : header.sh_offset + end]

    @cached_property
    def symbols(self) -> list[Symbol]:
        return self._symbols("SHT_SYMTAB")

    @cached_property
    def defined(self) -> list[Symbol]:
        """The symbols that have a place here and a name that lasts into the binary."""
        placed = (symbol for symbol in self.symbols if 0 < symbol.section < len(self.sections))
        return [symbol for symbol in placed if symbol.kind in (VARIABLE, FUNCTION) and not symbol.name.startswith(".L")]

    def _symbols(self, table_type: str) -> list[Symbol]:
        symbols = []
        for number, header in enumerate(self.sections):
            if header.sh_type == table_type:
                names = self.data(header.sh_link)
                for start, info, _, section, value, size in struct.iter_unpack("<IBBHQQ", self.data(number)):
                    name = names[start : names.index(0, start)].decode(errors="replace").partition("@")[0]
                    symbols.append(Symbol(name, info & 15, section, value, size))
        return symbols

    @cached_property
    def references(self) -> dict[int, list[Reference]]:
        """The relocations in the program's code and data, in order, by the number of the section that they stand in."""
        found = defaultdict[int, list[Reference]](list)
        for number, header in enumerate(self.sections):
            if header.sh_type == "SHT_RELA" and (self._is_loaded(number) or self._is_loaded(header.sh_info)):
                rows = struct.iter_unpack("<QIIq", self.data(number))
                found[header.sh_info] += sorted(Reference(*row) for row in rows)
        return found

    def _is_loaded(self, section: int) -> bool:
        return bool(self.sections[section].sh_flags & SH_FLAGS.SHF_ALLOC)


class LinkedFile(ObjectFile):
    """An executable or a shared library."""

    @cached_property
    def by_name(self) -> dict[str, list[Symbol]]:
        """Its symbols by name. Several units may each have a static one of one name."""
        found = defaultdict[str, list[Symbol]](list)
        for symbol in self.symbols:
            if symbol.section:
                found[symbol.name].append(symbol)
        return found

    @cached_property
    def filled_by_loader(self) -> dict[int, tuple[str, int]]:
        """By address, the name and addend that the loader puts there. Without a name, the addend is an address."""
        imported = self._symbols("SHT_DYNSYM")
        return {
            reference.offset: (imported[reference.symbol].name, reference.addend)
            for references in self.references.values()
            for reference in references
            if reference.symbol < len(imported)
        }

    def read(self, address: int, size: int) -> bytes:
        """Returns no bytes for an address that the file does not store, as in `.bss`."""
        for number, header in enumerate(self.sections):
            is_stored = self._is_loaded(number) and header.sh_type != "SHT_NOBITS"
            if is_stored and 0 <= address - header.sh_addr < header.sh_size:
                return self.data(number, address - header.sh_addr, size)
        return b""

    def number_at(self, address: int, size: int = 4) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=True)
