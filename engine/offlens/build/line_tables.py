"""Reads the lines and the inlined calls of each unit of a binary from its DWARF."""

import os
from collections.abc import Collection, Iterator

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.lineprogram import LineProgram
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from offlens.build.dwarf import compile_units, line_program, text_of
from offlens.build.unit_index import Body, Ranges, UnitIndex
from offlens.common.places import function_label

_CODE = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_TYPES = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


def unit_ranges(path: str) -> dict[int, Ranges]:
    """Returns the addresses of each unit's code, by the unit's offset."""
    with ELFFile.load_from_path(path) as elf:
        return {unit.head.cu_offset: _ranges(unit.head.get_top_DIE()) for unit in compile_units(elf)}


def unit_indexes(path: str, offsets: Collection[int]) -> Iterator[tuple[int, UnitIndex]]:
    with ELFFile.load_from_path(path) as elf:
        for unit in (unit for unit in compile_units(elf) if unit.head.cu_offset in offsets):
            bodies = list(_bodies(unit.body.get_top_DIE(), False, {}))
            yield unit.head.cu_offset, UnitIndex(*_line_table(unit.head), bodies)


def lines_with_code(path: str) -> dict[int, dict[str, set[int]]]:
    """Returns the lines that each unit has code for, by the unit's offset and by file."""
    found: dict[int, dict[str, set[int]]] = {}
    with ELFFile.load_from_path(path) as elf:
        for unit in (unit.head for unit in compile_units(elf)):
            lines = found.setdefault(unit.cu_offset, {})
            if program := line_program(unit):
                files = _file_names(unit, program)
                for state in (entry.state for entry in program.get_entries() if entry.state):
                    if state.line and not state.end_sequence:
                        lines.setdefault(files[state.file], set()).add(state.line)
    return found


def _file_names(unit: CompileUnit, program: LineProgram) -> list[str]:
    home = text_of(unit.get_top_DIE().attributes.get("DW_AT_comp_dir"))
    unnumbered = [""] if program["version"] < 5 else []  # before DWARF 5, folders and files count from 1
    folders = unnumbered + [os.fsdecode(folder) for folder in program["include_directory"]]
    paths = (os.path.join(home, folders[file.dir_index], os.fsdecode(file.name)) for file in program["file_entry"])
    return [*unnumbered, *map(os.path.realpath, paths)]


def _line_table(unit: CompileUnit) -> tuple[list[str], list[int], list[tuple[int, int, int]]]:
    program = line_program(unit)
    assert program
    rows, start = {}, None
    for state in (entry.state for entry in program.get_entries() if entry.state):
        start = None if state.end_sequence else state.address if start is None else start
        if state.line and start:  # code on line 0 stays with the row before it; the linker zeroes code that it drops
            rows[state.address] = state.file, state.line, state.column
    addresses = sorted(rows)
    return _file_names(unit, program), addresses, [rows[address] for address in addresses]


def _number(die: DIE, name: str) -> int:
    return int(getattr(die.attributes.get(name), "value", 0))


def _ranges(die: DIE) -> Ranges:
    if high := die.attributes.get("DW_AT_high_pc"):
        low = _number(die, "DW_AT_low_pc")
        return [(low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value)] if low else []
    lists = die.dwarfinfo.range_lists() if "DW_AT_ranges" in die.attributes else None
    if lists is None or not isinstance(die.cu, CompileUnit):
        return []
    base, found = _number(die.cu.get_top_DIE(), "DW_AT_low_pc"), []
    for entry in lists.get_range_list_at_offset(_number(die, "DW_AT_ranges"), die.cu):
        if isinstance(entry, BaseAddressEntry):
            base = entry.base_address
        else:
            origin = 0 if entry.is_absolute else base
            found.append((origin + entry.begin_offset, origin + entry.end_offset))
    return [(low, high) for low, high in found if low > 1]  # as above; 1 before DWARF 5


def _bodies(parent: DIE, in_function: bool, names: dict[int, list[str]]) -> Iterator[Body]:
    for die in parent.iter_children():
        if die.tag in _CODE:
            inner = list(_bodies(die, True, names))
            if ranges := _ranges(die):
                call = (
                    _number(die, "DW_AT_call_file"),
                    _number(die, "DW_AT_call_line"),
                    _number(die, "DW_AT_call_column"),
                )
                yield Body(
                    ranges,
                    function_label(_scopes(die, names)),
                    _declared_file(die),
                    call,
                    [body for body in inner if body.call[1]],
                )
            yield from (body for body in inner if not body.call[1])  # lambdas and local classes
        elif die.tag in ("DW_TAG_namespace", "DW_TAG_module", "DW_TAG_lexical_block") or (
            in_function and die.tag in _TYPES
        ):
            yield from _bodies(die, in_function, names)


def _origin(die: DIE) -> DIE | None:
    """Returns the entry of which this one is an inlined copy or the definition, if there is one."""
    for name in ("DW_AT_abstract_origin", "DW_AT_specification"):
        if name in die.attributes:
            return die.get_DIE_from_attribute(name)
    return None


def _declared_file(die: DIE) -> int:
    origin = None if "DW_AT_decl_file" in die.attributes else _origin(die)
    return (
        _declared_file(origin)
        if origin and origin.cu.cu_offset == die.cu.cu_offset
        else _number(die, "DW_AT_decl_file")
    )


def _scopes(die: DIE, known: dict[int, list[str]]) -> list[str]:
    """The names of a function and of what encloses it, outermost first."""
    if die.offset not in known:
        origin = _origin(die)
        parent = None if origin else die.get_parent()
        if origin:
            known[die.offset] = _scopes(origin, known)
        elif parent is None:
            known[die.offset] = []
        else:
            own = (
                []
                if die.tag in ("DW_TAG_lexical_block", "DW_TAG_module")
                else [text_of(die.attributes.get("DW_AT_name"))]
            )
            known[die.offset] = [*_scopes(parent, known), *own]
    return known[die.offset]
