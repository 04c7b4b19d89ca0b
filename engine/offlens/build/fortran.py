"""The system's flang, which builds the twin of Fortran, and the order that modules need."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from offlens.build import flags, fortran_text, mpi_module, toolchain
from offlens.build.program import Unit
from offlens.common.errors import InputError

_VERSIONS = range(22, 18, -1)  # our LLVM reads no newer IR, and older ones name no variables
_NAMES = (*(f"flang{infix}-{version}" for version in _VERSIONS for infix in ("", "-new")), "flang", "flang-new")
MISSING = "Fortran is counted with flang 19 to 22, which is not on PATH. Install it, as with `apt install flang-19`."
# -O2 expands array statements into loops. The limit keeps LLVM's own passes from running.
_RAW_IR = ("-O2", "-g", "-w", "-S", "-emit-llvm", "-fPIC", "-mllvm", "-opt-bisect-limit=0")


@cache
def front_end() -> toolchain.FrontEnd:
    """Returns the first flang on PATH that will do. If there is none, its command is empty."""
    for path in filter(None, map(shutil.which, _NAMES)):
        version = re.search(r"flang(?:-new)? version (\d+)", toolchain.run_tool([path, "-v"]))
        if version and int(version[1]) in _VERSIONS:
            return toolchain.FrontEnd((path,), ("/usr/",))
    return toolchain.FrontEnd((), ("/usr/",))


@cache
def own_macros() -> list[str]:
    """Returns -D options for the macros that flang defines."""
    with tempfile.NamedTemporaryFile(suffix=".F90") as empty:
        listing = toolchain.run_tool(["sh", "-c", '"$0" -E -dM "$1" >&2', *front_end().command, empty.name])
    return [f"-D{name}={value}" for name, value in re.findall(r"#define (\w+) (\d+)$", listing, re.MULTILINE)]


def own_compiler() -> str:
    """Returns the compiler that builds a program which is given as one source file."""
    found = shutil.which("gfortran") or next(iter(front_end().command), None)
    if found is None:
        raise InputError("There is no Fortran compiler on PATH. Install one, as with `apt install gfortran flang-19`.")
    return found


def compile_raw(unit: Unit, output: Path, modules: Sequence[Path]) -> None:
    """Writes the front end's IR to `output`, and the unit's modules beside it.

    OpenMP's directives are left out, so one thread does all the work.
    """
    if not front_end().command:
        raise toolchain.ToolFailed(MISSING)
    options = [f"-I{folder}" for folder in (output.parent, *modules)]
    options += [*flags.for_flang(unit.flags), *header_options(unit)]
    is_provided = any((folder / "mpi.mod").exists() for folder in modules)
    if not is_provided and any("mpi" in fortran_text.modules(file)[1] for file in files_read(unit)):
        _compile_mpi_module(unit, output.parent)
    toolchain.run_tool([*front_end().command, *_RAW_IR, *options, unit.file, "-o", output], str(output.parent))


def _compile_mpi_module(unit: Unit, folder: Path) -> None:
    searched = [option for option in (*unit.flags, *header_options(unit)) if option.startswith("-I")]
    if text := mpi_module.source([option[2:] for option in searched]):
        (folder / "mpi.f90").write_text(text)
        kinds = [flag for flag in flags.for_flang(unit.flags) if flag.startswith("-fdefault-")]
        toolchain.run_tool([*front_end().command, "-w", "-fsyntax-only", *kinds, *searched, "mpi.f90"], str(folder))


def can_stand_in(unit: Unit, needed: Sequence[Unit]) -> bool:
    """Returns whether gfortran's object of a unit, which needs these others' modules, can be linked with flang's.

    The two agree on external procedures and common blocks, but not on modules, descriptors or the library's state.
    """
    is_alone = not needed and all(map(fortran_text.is_self_contained, files_read(unit)))
    return is_alone and os.path.isfile(unit.object) and "-fopenmp" not in unit.flags


def header_options(unit: Unit) -> list[str]:
    """Returns the options with which flang finds the headers of MPI and OpenMP."""
    return [f"-I{folder}" for folder in (*_wrapper_folders(unit.compiler), _own_headers())]


def _own_headers() -> Path:
    """Returns the folder of `omp_lib.h`, in which flang looks for modules but not for headers."""
    return Path(front_end().command[0]).resolve().parent.parent / "include" / "flang"


@cache
def _wrapper_folders(compiler: str) -> list[str]:
    """Returns the folders that a wrapper such as `mpif90` adds, where it finds `mpif.h`."""
    if not os.path.basename(compiler).startswith("mpi") or not shutil.which(compiler):
        return []
    return re.findall(r"(?<=\s-I)\S+", toolchain.run_tool(["sh", "-c", '"$0" -show >&2', compiler]))


def files_read(unit: Unit) -> set[str]:
    folders = [os.path.dirname(unit.file), *(flag[2:] for flag in unit.flags if flag.startswith("-I"))]
    files = [unit.file]
    for name in (name for file in files for name in fortran_text.included(file)):
        paths = (os.path.realpath(os.path.join(folder, name)) for folder in folders)
        files += [path for path in paths if os.path.isfile(path) and path not in files][:1]
    return set(files)


def module_order(units: Sequence[Unit]) -> dict[Unit, list[Unit]]:
    """Returns, for each unit, all those that must be compiled before it."""
    definers: dict[str, Unit] = {}
    uses: dict[Unit, set[str]] = {unit: set() for unit in units}
    for unit in units:
        for defined, used in map(fortran_text.modules, files_read(unit)):
            definers |= dict.fromkeys(defined, unit)
            uses[unit] |= used
    direct = {unit: {definers[name] for name in uses[unit] & definers.keys()} - {unit} for unit in units}
    needs: dict[Unit, list[Unit]] = {}
    try:
        for unit in TopologicalSorter(direct).static_order():
            needs[unit] = list(dict.fromkeys(needed for first in direct[unit] for needed in (first, *needs[first])))
    except CycleError as error:
        files = " and ".join(unit.file for unit in error.args[1][:2])
        raise InputError(f"{files} seem to use each other's modules. Remove the `use` that is not compiled.") from error
    return needs
