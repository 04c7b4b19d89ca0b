"""Reads a binary with pyelftools, which is slow to load. `binary.py` keeps what was read."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from elftools.elf.segments import InterpSegment

from offlens.build.dwarf import UnitParts, compile_units, line_program, text_of
from offlens.build.flags import SOURCE_SUFFIXES
from offlens.build.program import Binary, CompiledFile
from offlens.build.toolchain import zig_folder
from offlens.common.errors import InputError

_C = {0x01, 0x02, 0x0C, 0x1D, 0x2C}
_CXX = {0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B}
_FORTRAN = {0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D}
_MADE_BY_NVCC = re.compile(r"(?:tmpxft_\w+-\d+_)?(.+?)(?:\.compute_\w+)?\.cudafe1\.cpp")
_INTEL_COMMAND = 0x3B01  # DW_AT_INTEL_comp_flags
_START_UP_FILES = ("init.c", "abi-note.c", "elf-init.c", "static-reloc.c", "crtstuff.c")
_START_UP_FOLDERS = ("/sysdeps/", "/libgcc/", "/compiler-rt/", "/libsanitizer/")
_DYNAMIC_OPENMP = re.compile(
    rb"GOMP_\w*(dynamic|guided|runtime|task|sections|loop(_ull)?_start)|__kmpc_(dispatch|\w*task)"
)


def _files(elf: ELFFile) -> Iterator[CompiledFile]:
    return filter(None, map(_compiled_file, compile_units(elf)))


def first_source(path: str) -> str | None:
    with contextlib.suppress(ELFError, DWARFError, OSError), ELFFile.load_from_path(path) as elf:
        return next((compiled.file for compiled in _files(elf)), None)
    return None


def read_elf(path: str) -> Binary:
    try:
        with ELFFile.load_from_path(path) as elf:
            segments = list(elf.iter_segments())
            loaders = (segment.get_interp_name() for segment in segments if isinstance(segment, InterpSegment))
            interpreter = next(loaders, "")
            dynamic = [segment for segment in segments if isinstance(segment, DynamicSegment)]
            needed = tuple(str(vars(tag)["needed"]) for segment in dynamic for tag in segment.iter_tags("DT_NEEDED"))
            files, is_fixed, bits = tuple(_files(elf)), elf["e_type"] == "ET_EXEC", elf.elfclass
            names = section.data() if (section := elf.get_section_by_name(".dynstr")) else b""
    except (ELFError, DWARFError) as error:
        raise InputError(
            f"{path} is not a Linux executable that can be read ({error}). "
            "Name the compiled program, or one source file."
        ) from error
    sanitized = any(mark in names for mark in (b"__asan_", b"__tsan_", b"__msan_", b"__ubsan_"))
    return Binary(path, interpreter, needed, files, sanitized, is_fixed, bits, bool(_DYNAMIC_OPENMP.search(names)))


def _compiled_file(parts: UnitParts) -> CompiledFile | None:
    unit, attributes = parts.head, dict[str | int, object]()  # pyelftools gives those that it does not know by number
    attributes.update([*parts.head.get_top_DIE().attributes.items(), *parts.body.get_top_DIE().attributes.items()])
    code = getattr(attributes.get("DW_AT_language"), "value", 0)
    language = "c" if code in _C else "c++" if code in _CXX else "fortran" if code in _FORTRAN else ""
    directory, name = text_of(attributes.get("DW_AT_comp_dir")), text_of(attributes.get("DW_AT_name"))
    file = os.path.realpath(os.path.join(directory, name))
    foreign = name in _START_UP_FILES or any(folder in file for folder in _START_UP_FOLDERS)
    if not language or name == "<artificial>" or name.endswith("link.stub") or (foreign and not os.path.exists(file)):
        return None
    if Path(file).is_relative_to(zig_folder().resolve()):  # the bundled compiler links its libraries' sources in
        return None
    lines = line_program(unit)
    listed = lines["include_directory"] if lines else ()
    folders = tuple(os.path.realpath(os.path.join(directory, os.fsdecode(folder))) for folder in listed)
    if lines and (made := _MADE_BY_NVCC.fullmatch(os.path.basename(name))):
        places = (directory, *folders) if lines["version"] < 5 else folders  # before DWARF 5, folders count from 1
        named = (os.path.join(places[entry.dir_index], os.fsdecode(entry.name)) for entry in lines["file_entry"])
        own = (path for path in named if Path(path).stem == made[1] and path.endswith((".cu", *SOURCE_SUFFIXES)))
        return CompiledFile(os.path.realpath(next(own, file)), directory, "cuda", "", ())
    producer = text_of(attributes.get("DW_AT_producer"))
    options = _recorded_options(text_of(attributes.get(_INTEL_COMMAND)) or producer)
    return CompiledFile(file, directory, language, producer, folders, name, unit.cu_offset, tuple(options))


def _recorded_options(text: str) -> list[str]:
    """Returns the words from the first option on. Clang puts a backslash before a space within a word."""
    _, dash, rest = text.partition(" -")
    words = re.findall(r"(?:\\.|\S)+", dash + rest)
    return [re.sub(r"\\([ \\])", r"\1", word) for word in words]


def own_loader() -> str:
    with ELFFile.load_from_path(sys.executable) as elf:
        return next(segment.get_interp_name() for segment in elf.iter_segments() if isinstance(segment, InterpSegment))


def global_symbols(path: str) -> set[str]:
    """Returns those that an object file defines or needs. One that is not ELF has none."""
    try:
        with open(path, "rb") as file:
            tables = [table for table in ELFFile(file).iter_sections() if isinstance(table, SymbolTableSection)]
            symbols = (symbol for table in tables for symbol in table.iter_symbols())
            return {symbol.name for symbol in symbols if symbol["st_info"]["bind"] != "STB_LOCAL"}
    except ELFError:
        return set()
