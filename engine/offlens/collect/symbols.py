"""Turns addresses in a binary into source positions, through inlining."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from offlens.build.dwarf import UnitParts, compile_units, text_of
from offlens.files import file_digest, write_atomically
from offlens.places import Place, function_label

_CODE = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_NEAREST_ROWS = 32
_TYPES = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")


@dataclass(frozen=True)
class _Body:
    """A function's code, or an inlined copy of it with the position of the call."""

    ranges: list[tuple[int, int]]
    function: str
    file: int
    call: tuple[int, int, int]
    inlined: list["_Body"]


@dataclass(frozen=True)
class _UnitIndex:
    files: list[str]
    addresses: list[int]
    rows: list[tuple[int, int, int]]  # file, line and column from each address on
    bodies: list[_Body]

    def frames(self, address: int) -> tuple[Place, ...]:
        chain, candidates = [], self.bodies
        while body := next((b for b in candidates if any(low <= address < high for low, high in b.ranges)), None):
            chain.append(body)
            candidates = body.inlined
        at = bisect_right(self.addresses, address) - 1
        if not chain or at < 0:
            return ()
        # Code moved out of an inlined call keeps that function's line: take the nearest row of our own file.
        earlier = (self.rows[row] for row in range(at, max(at - _NEAREST_ROWS, -1), -1))
        row = next((row for row in earlier if self.files[row[0]] == self.files[chain[-1].file]), self.rows[at])
        positions = [*(body.call for body in chain[1:]), row]
        pairs = zip(positions, chain, strict=True)
        return tuple(Place(self.files[file], line, column, body.function) for (file, line, column), body in pairs)


def symbolise(path: str, addresses: Iterable[int], cache: Path) -> dict[int, tuple[Place, ...]]:
    """The frames at each address, outermost first. Only units that hold one are read, and each only once."""
    folder, pending, found = cache / "symbols" / file_digest(path), set(addresses), dict[int, tuple[Place, ...]]()
    with ELFFile.load_from_path(path) as elf:
        for unit in compile_units(elf):
            ranges = _ranges(unit.head.get_top_DIE())
            if inside := {address for address in pending if any(low <= address < high for low, high in ranges)}:
                index = _cached_index(unit, folder / str(unit.head.cu_offset))
                found |= {address: frames for address in inside if (frames := index.frames(address))}
                pending -= found.keys()
    return found


def _cached_index(unit: UnitParts, file: Path) -> _UnitIndex:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=_UnitIndex)
    except (OSError, msgspec.MsgspecError):
        index = _UnitIndex(*_line_table(unit.head), list(_bodies(unit.body.get_top_DIE(), False, {})))
        write_atomically(file, msgspec.msgpack.encode(index))
        return index


def _line_table(unit: CompileUnit) -> tuple[list[str], list[int], list[tuple[int, int, int]]]:
    program = unit.dwarfinfo.line_program_for_CU(unit)
    assert program
    home = text_of(unit.get_top_DIE().attributes.get("DW_AT_comp_dir"))
    unnumbered = [""] * (program["version"] < 5)  # before DWARF 5, folders and files count from 1
    folders = unnumbered + [os.fsdecode(folder) for folder in program["include_directory"]]
    paths = (os.path.join(home, folders[file.dir_index], os.fsdecode(file.name)) for file in program["file_entry"])
    rows = {}
    for state in (entry.state for entry in program.get_entries() if entry.state):
        if state.line and not state.end_sequence:  # code on line 0 stays with the row before it
            rows[state.address] = state.file, state.line, state.column
    addresses = sorted(rows)
    return [*unnumbered, *map(os.path.realpath, paths)], addresses, [rows[address] for address in addresses]


def _number(die: DIE, name: str) -> int:
    return int(getattr(die.attributes.get(name), "value", 0))


def _ranges(die: DIE) -> list[tuple[int, int]]:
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
    return [(low, high) for low, high in found if low > 1]  # the linker zeroes code that it drops


def _bodies(parent: DIE, in_function: bool, names: dict[int, list[str]]) -> Iterator[_Body]:
    for die in parent.iter_children():
        if die.tag in _CODE:
            inner = list(_bodies(die, True, names))
            if ranges := _ranges(die):
                call = (
                    _number(die, "DW_AT_call_file"),
                    _number(die, "DW_AT_call_line"),
                    _number(die, "DW_AT_call_column"),
                )
                yield _Body(
                    ranges,
                    function_label(_scopes(die, names)),
                    _declared_file(die),
                    call,
                    [b for b in inner if b.call[1]],
                )
            yield from (body for body in inner if not body.call[1])  # lambdas and local classes
        elif die.tag in ("DW_TAG_namespace", "DW_TAG_module", "DW_TAG_lexical_block") or (
            in_function and die.tag in _TYPES
        ):
            yield from _bodies(die, in_function, names)


def _origin(die: DIE) -> DIE | None:
    """The entry that this one is an inlined copy, or the definition, of."""
    name = next((each for each in ("DW_AT_abstract_origin", "DW_AT_specification") if each in die.attributes), None)
    return die.get_DIE_from_attribute(name) if name else None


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
