"""Works out, from a command line, which translation units make up the program and how each was compiled."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offlens.build import flags, toolchain
from offlens.build.binary import Binary, CompiledFile, find_libraries, read_binary
from offlens.build.database import Entry, find_databases, read_database
from offlens.build.relocation import Relocation
from offlens.errors import InputError, OfflensError
from offlens.files import digest_of
from offlens.profile import Caution

_SYSTEM_LIBRARIES = ("/usr/lib", "/lib")
_MAKE_DATABASE = "With CMake, add -DCMAKE_EXPORT_COMPILE_COMMANDS=ON; with Make, build under `bear --`."


@dataclass(frozen=True)
class Request:
    """The user's program, and where to look for what it was built from."""

    command: tuple[str, ...]
    directory: str
    environment: Mapping[str, str] = field(default_factory=dict)  # added to our own
    search_folders: tuple[Path, ...] = ()
    database: Path | None = None
    timeout_s: float | None = None
    reset_command: str | tuple[str, ...] = ()  # restores the program's input files before each run


@dataclass(frozen=True)
class Unit:
    file: str
    directory: str
    cxx: bool
    compiler: str
    flags: tuple[str, ...]
    in_library: bool = False
    guessed: bool = False
    unoptimised: bool = False


@dataclass(frozen=True)
class Image:
    """The executable, or a shared library that was built from the user's sources."""

    name: str
    path: str
    units: tuple[Unit, ...]


@dataclass(frozen=True)
class Build:
    request: Request
    images: tuple[Image, ...]  # the executable first
    other_libraries: tuple[str, ...]
    relocation: Relocation
    cautions: tuple[Caution, ...] = ()
    built_by_us: bool = False

    @property
    def units(self) -> list[Unit]:
        return list(dict.fromkeys(unit for image in self.images for unit in image.units))


def discover(request: Request, cache: Path) -> Build:
    name = request.command[0]
    if not os.path.isdir(request.directory):
        raise InputError(f"The working directory {request.directory} does not exist. Correct working-dir.")
    path = os.path.join(request.directory, name)
    if name.endswith(flags.SOURCE_SUFFIXES) and os.path.isfile(path):
        return _build_one_file(request, os.path.realpath(path), cache)
    environment = {**os.environ, **request.environment}
    program = _read_program(name, path if "/" in name else shutil.which(name, path=environment.get("PATH")), path)
    libraries = find_libraries(program, request.directory, environment)
    finder = _UnitFinder(request, program)
    images, others = [Image(name, program.path, finder.units(program))], []
    for needed, library in libraries.items():
        binary = None if library.startswith(_SYSTEM_LIBRARIES) else read_binary(library)
        if binary and binary.files and all(finder.relocation.find(each.file) for each in binary.files):
            images.append(Image(os.path.basename(needed), library, finder.units(binary)))
        else:
            others.append(library)
    cautions = tuple(_cautions(program, [unit for image in images for unit in image.units]))
    return Build(request, tuple(images), tuple(others), finder.relocation, cautions)


def _read_program(name: str, path: str | None, local_path: str) -> Binary:
    if path is None or not os.path.isfile(path):
        hint = (
            f"Write ./{name} for the one in this folder."
            if os.path.isfile(local_path)
            else "Check the path, and build it first."
        )
        raise InputError(f"There is no program {name}. {hint}")
    program = read_binary(os.path.realpath(path))
    if not os.access(path, os.X_OK):
        raise InputError(f"{name} is not executable. Name the linked program, or run `chmod +x` on it.")
    if not program.files:
        raise InputError(f"{name} has no debug information. Compile it with -g as well as -O2, and do not strip it.")
    if not program.interpreter:
        raise InputError(f"{name} is linked statically, so it cannot be sampled. Link it without -static.")
    return program


def _cautions(program: Binary, units: Sequence[Unit]) -> list[Caution]:
    cautions = []
    if slow := [os.path.basename(unit.file) for unit in units if unit.unoptimised]:
        text = f"{', '.join(slow)} was built without optimisation, which flatters the GPU. Rebuild with -O2 -g."
        cautions.append(Caution("baseline", "unoptimised baseline", text))
    if program.sanitized:
        text = "The program was built with a sanitizer, which flatters the GPU. Rebuild without -fsanitize."
        cautions.append(Caution("baseline", "sanitizer in baseline", text))
    if guessed := [os.path.basename(unit.file) for unit in units if unit.guessed]:
        text = f"No compile_commands.json lists {', '.join(guessed)}, so counts come from a build without its -D flags."
        cautions.append(Caution("counts", "flags unknown", f"{text} {_MAKE_DATABASE}"))
    return cautions


class _UnitFinder:
    def __init__(self, request: Request, program: Binary) -> None:
        self.relocation = Relocation(request.search_folders)
        folders = [Path(program.path).parent, *(Path(each.directory) for each in program.files)]
        folders += [Path(request.directory), *request.search_folders]
        named = request.database
        databases = find_databases(dict.fromkeys(folders))
        if named:
            databases = [named / "compile_commands.json" if named.is_dir() else named]
        self._entries = [entry for database in databases for entry in read_database(database)]

    def units(self, binary: Binary) -> tuple[Unit, ...]:
        return tuple(dict.fromkeys(self._unit(binary, each) for each in binary.files))

    def _unit(self, binary: Binary, compiled: CompiledFile) -> Unit:
        if compiled.language == "fortran":
            raise OfflensError(f"{compiled.file} is Fortran. This release analyses C and C++ only.")
        file = self.relocation.find(compiled.file)
        if file is None:
            raise InputError(
                f"{binary.path} was built from {compiled.file}, which is no longer there. "
                "Rebuild the program, or say where the sources are now with --search-dir src=FOLDER."
            )
        entry = self._entry(binary, compiled, file)
        recorded = compiled.producer.split() if " -" in compiled.producer else []
        folders = (f for f in compiled.include_folders if not f.startswith("/usr/") and "/lib/clang/" not in f)
        arguments = entry.arguments if entry else ("", *recorded, *(f"-I{folder}" for folder in folders))
        old_directory = entry.directory if entry else compiled.directory

        def resolve(path: str) -> str:
            return self.relocation.apply(os.path.realpath(os.path.join(old_directory, path)))

        compiler = flags.compiler_of(arguments)
        return Unit(
            file=file,
            directory=resolve(".") if os.path.isdir(resolve(".")) else os.path.dirname(file),
            cxx=compiled.language == "c++",
            compiler=os.path.join(old_directory, compiler) if "/" in compiler else compiler,
            flags=flags.twin_flags(arguments, resolve),
            in_library=not binary.interpreter,
            guessed=entry is None,
            unoptimised=bool(recorded or entry) and flags.is_unoptimised(recorded or arguments),
        )

    def _entry(self, binary: Binary, compiled: CompiledFile, file: str) -> Entry | None:
        """Where several targets compile one file, the command that names this binary or ran in its folder."""
        target = os.path.basename(binary.path).removeprefix("lib").partition(".so")[0]

        def fit(entry: Entry) -> tuple[bool, bool]:
            named = any(f"{target}.dir/" in word or f"{target}.p/" in word for word in entry.arguments)
            return os.path.realpath(entry.directory) == os.path.realpath(compiled.directory), named

        return max((entry for entry in self._entries if entry.file in (compiled.file, file)), key=fit, default=None)


def _build_one_file(request: Request, file: str, cache: Path) -> Build:
    cxx = flags.is_cxx(file)
    output = cache / "programs" / digest_of(file) / Path(file).stem
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        toolchain.run_tool([*toolchain.driver(cxx), "-O2", "-g", "-pthread", file, "-o", output, "-lm"])
    except toolchain.ToolFailed as error:
        raise InputError(
            f"{request.command[0]} does not compile with -O2 -g:\n{error}\n"
            "Mend it. If it needs other flags or files, build it yourself and name the executable."
        ) from error
    unit = Unit(file, os.path.dirname(file), cxx, "", ("-pthread",))
    return Build(request, (Image(output.name, str(output), (unit,)),), (), Relocation(), built_by_us=True)


def explain_compile_failure(unit: Unit, output: str) -> InputError:
    remedy = (
        "Mend the source and rebuild the program. If your own compiler accepts it, it uses an extension that "
        "clang lacks."
    )
    if unit.guessed:
        remedy = f"Its flags are not known, since no compile_commands.json lists it. {_MAKE_DATABASE}"
    return InputError(f"{unit.file} does not compile with the bundled clang:\n{output}\n{remedy}")
