"""The units of a binary's debug information, wherever the build has put them."""

import contextlib
import io
import os
from collections.abc import Iterator
from functools import cached_property

from elftools.common.exceptions import DWARFError
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import AttributeValue
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DWARFInfo
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.structs import DWARFStructs
from elftools.elf.elffile import ELFFile

from offlens.common.errors import InputError

_SPLIT_SECTIONS = ("info", "abbrev", "str", "str_offsets", "loclists", "rnglists")
_OTHER_SECTIONS = "debug_aranges debug_frame eh_frame debug_loc debug_ranges debug_line debug_pubtypes debug_pubnames"
_OTHER_SECTIONS += " debug_line_str debug_sup gnu_debugaltlink debug_types"
_WITHOUT_CODE = ("DW_UT_type", "DW_UT_partial")
_TABLE_STARTS = {"DW_AT_str_offsets_base": 8, "DW_AT_rnglists_base": 12, "DW_AT_loclists_base": 12}  # past headers


def text_of(attribute: object) -> str:
    value = getattr(attribute, "value", b"")
    return os.fsdecode(value) if isinstance(value, bytes) else ""


class UnitParts:
    """A unit's `head` has its ranges and line table, and its `body` the functions. Only -gsplit-dwarf parts them."""

    def __init__(self, head: CompileUnit) -> None:
        self.head = head

    @cached_property
    def body(self) -> CompileUnit:
        attributes = self.head.get_top_DIE().attributes
        name = text_of(attributes.get("DW_AT_dwo_name") or attributes.get("DW_AT_GNU_dwo_name"))
        if not name:
            return self.head
        path = os.path.join(text_of(attributes.get("DW_AT_comp_dir")), name)
        if self.head["version"] < 5 or not os.path.isfile(path):
            raise InputError(f"{path} is missing or older than DWARF 5. Rebuild with -gdwarf-5, or no -gsplit-dwarf.")
        return _read_split(path, self.head)


def compile_units(elf: ELFFile) -> Iterator[UnitParts]:
    has_any = elf.has_dwarf_info(strict=True) or elf.has_dwarf_link()
    with contextlib.suppress(FileNotFoundError):  # a stripped binary links to a file that need not be installed
        units = elf.get_dwarf_info().iter_CUs() if has_any else ()
        return (UnitParts(unit) for unit in units if unit.header.get("unit_type") not in _WITHOUT_CODE)
    return iter(())


def line_program(unit: CompileUnit) -> LineProgram | None:
    """Returns a unit's line table.

    pyelftools takes it to be of the unit's format, but the assembler writes 32-bit DWARF under -gdwarf64 too.
    """
    start, info = unit.get_top_DIE().attributes.get("DW_AT_stmt_list"), unit.dwarfinfo
    if start is None or info.debug_line_sec is None:
        return None
    info.debug_line_sec.stream.seek(start.value)
    bits = 64 if info.debug_line_sec.stream.read(4) == b"\xff" * 4 else 32
    structs = DWARFStructs(unit.structs.little_endian, bits, unit.structs.address_size, unit.structs.dwarf_version)
    return info._parse_line_program_at_offset(start.value, structs)


def _read_split(path: str, head: CompileUnit) -> CompileUnit:
    """Returns the unit in a `.dwo` file.

    pyelftools knows no such file, so it is given the sections, and the bases that such a unit leaves out.
    """
    sections = dict.fromkeys(f"{name}_sec" for name in _OTHER_SECTIONS.split())
    with ELFFile.load_from_path(path) as elf:
        for name in _SPLIT_SECTIONS:
            data = section.data() if (section := elf.get_section_by_name(f".debug_{name}.dwo")) else b""
            sections[f"debug_{name}_sec"] = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
    info = DWARFInfo(head.dwarfinfo.config, debug_addr_sec=head.dwarfinfo.debug_addr_sec, **sections)
    unit = next(info.iter_CUs())
    with contextlib.suppress(DWARFError):  # for want of the bases, but the entry is kept
        unit.get_top_DIE()
    top, own = unit.get_top_DIE(), head.get_top_DIE().attributes
    top.attributes |= {name: AttributeValue(name, "", start, start, 0, 0) for name, start in _TABLE_STARTS.items()}
    top.attributes |= {name: own[name]._replace(form="") for name in ("DW_AT_addr_base", "DW_AT_low_pc") if name in own}
    top._translate_indirect_attributes()
    return unit
