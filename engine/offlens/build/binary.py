"""What an executable or shared library says about its own build."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf.compileunit import CompileUnit
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from offlens.errors import InputError

_C = {0x01, 0x02, 0x0C, 0x1D, 0x2C}
_CXX = {0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B}
_FORTRAN = {0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D}
_START_UP_FILES = ("init.c", "abi-note.c", "elf-init.c", "static-reloc.c", "crtstuff.c")
_START_UP_FOLDERS = ("/sysdeps/", "/libgcc/", "/compiler-rt/", "/libsanitizer/")


@dataclass(frozen=True)
class CompiledFile:
    file: str
    directory: str
    language: str
    producer: str
    include_folders: tuple[str, ...]


@dataclass(frozen=True)
class Binary:
    path: str
    interpreter: str
    needed: tuple[str, ...]
    files: tuple[CompiledFile, ...]
    sanitized: bool


def text_of(attribute: object) -> str:
    value = getattr(attribute, "value", b"")
    return os.fsdecode(value) if isinstance(value, bytes) else ""


def read_binary(path: str) -> Binary:
    try:
        with open(path, "rb") as stream:
            elf = ELFFile(stream)
            segments = list(elf.iter_segments())
            interpreter = next((s.get_interp_name() for s in segments if isinstance(s, InterpSegment)), "")
            dynamic = [segment for segment in segments if isinstance(segment, DynamicSegment)]
            needed = tuple(str(vars(tag)["needed"]) for s in dynamic for tag in s.iter_tags("DT_NEEDED"))
            units = elf.get_dwarf_info().iter_CUs() if elf.get_section_by_name(".debug_info") else ()
            files = tuple(filter(None, map(_compiled_file, units)))
            names = section.data() if (section := elf.get_section_by_name(".dynstr")) else b""
    except (ELFError, DWARFError) as error:
        raise InputError(
            f"{path} is not a Linux executable that can be read ({error}). "
            "Name the compiled program, or one C or C++ source file."
        ) from error
    sanitized = any(mark in names for mark in (b"__asan_", b"__tsan_", b"__msan_", b"__ubsan_"))
    return Binary(path, interpreter, needed, files, sanitized)


def _compiled_file(unit: CompileUnit) -> CompiledFile | None:
    attributes = unit.get_top_DIE().attributes
    code = getattr(attributes.get("DW_AT_language"), "value", 0)
    language = "c" if code in _C else "c++" if code in _CXX else "fortran" if code in _FORTRAN else ""
    directory, name = text_of(attributes.get("DW_AT_comp_dir")), text_of(attributes.get("DW_AT_name"))
    file = os.path.realpath(os.path.join(directory, name))
    foreign = name in _START_UP_FILES or any(folder in file for folder in _START_UP_FOLDERS)
    if not language or name == "<artificial>" or (foreign and not os.path.exists(file)):
        return None
    lines = unit.dwarfinfo.line_program_for_CU(unit)
    listed = lines["include_directory"] if lines else ()
    folders = tuple(os.path.realpath(os.path.join(directory, os.fsdecode(folder))) for folder in listed)
    return CompiledFile(file, directory, language, text_of(attributes.get("DW_AT_producer")), folders)


def find_libraries(program: Binary, directory: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Where the dynamic loader finds each library of a program, by name."""
    command = [program.interpreter, "--list", program.path]
    done = subprocess.run(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        reason = os.fsdecode(done.stderr).strip().removeprefix(f"{program.path}: ")
        raise InputError(f"{program.path} cannot start: {reason}. Set LD_LIBRARY_PATH as you do to run it.")
    found = {}
    for line in os.fsdecode(done.stdout).splitlines():
        name, _, path = line.strip().rpartition(" (")[0].partition(" => ")
        if "/" in (path or name):
            found[name] = os.path.realpath(os.path.join(directory, path or name))
    return found
