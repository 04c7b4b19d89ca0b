"""Compiles a port in a scratch copy of the sources, with the user's compiler for it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from offlens.build import toolchain
from offlens.build.program import Build
from offlens.common.errors import OfflensError
from offlens.measured.profile import Compilation, Program
from offlens.rewrite import notes
from offlens.rewrite.back_ends.base import BackEnd, Compiler
from offlens.rewrite.checking import as_cxx17
from offlens.rewrite.port import Port

_HERE = Path(__file__).parent
_SYSTEM_LIBRARIES = (
    "libc.so",
    "libc-2",
    "ld-",
    "libm.so",
    "libm-2",
    "libgcc_s",
    "libstdc++",
    "libasan",
    "libubsan",
    "libgomp",
    "libomp",
    "libiomp",
    "libgfortran",
    "libquadmath",
)


def find_compiler(back_end: BackEnd, named: str | None, own: Compilation) -> str:
    wanted = named or back_end.compiler_name
    names = [wanted] if wanted else [own.compiler, toolchain.system_compiler(own.cxx) or ""]
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        missing = f"--verify needs a compiler for {back_end.title}."
        if named:
            missing = f"--port-compiler: {named} is not a program."
        raise OfflensError(
            f"{missing} {back_end.how_to_get_compiler}, and put it on PATH or name it with --port-compiler."
        )
    return os.path.abspath(found)


class ScratchBuild:
    def __init__(self, program: Program, port: Port, back_end: BackEnd, compiler: str, folder: Path) -> None:
        self._program, self._port, self._back_end = program, port, back_end
        self._compiler, self._folder = Compiler(compiler, toolchain.openmp_folder()), folder

    def _copy(self, path: str) -> Path:
        return self._folder / "sources" / path.lstrip("/")

    def make(self, build: Build) -> Path:
        program, port = self._program, self._port
        texts = {file: Path(file).read_bytes() for file in (*program.sources, port.header) if os.path.isfile(file)}
        for file, text in (texts | {change.path: change.after for change in port.changes}).items():
            self._copy(file).parent.mkdir(parents=True, exist_ok=True)
            self._copy(file).write_bytes(text)
        units = [*program.units, *(replace(site.unit.compilation, file=path) for path, site in port.companions.items())]
        objects = [self._folder / f"{number}.o" for number in range(len(units) + 1)]
        commands = [[*self._compile(unit), "-c", str(self._copy(unit.file))] for unit in units]
        commands.append(
            [*toolchain.driver(False), "-O2", "-fPIC", f"-I{_HERE.parent / 'support'}", "-c", str(_HERE / "probe.c")]
        )
        executable = self._folder / "ported"
        try:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(toolchain.run_tool, ([*c, "-o", str(o)] for c, o in zip(commands, objects, strict=True))))
            libraries = [*library_options(build), "-lm", "-lpthread"]
            if any(unit.cxx for unit in units):
                libraries.append("-lstdc++")
            if any("-fopenmp" in unit.flags for unit in units):
                libraries += self._back_end.openmp_libraries(self._compiler)
            toolchain.run_tool([*self._back_end.link_command(self._compiler), *objects, "-o", executable, *libraries])
        except toolchain.ToolFailed as error:
            shown = str(error).replace(str(self._folder / "sources"), "")
            raise OfflensError(
                f"The port does not build with {self._compiler.path}, so nothing was changed:\n{shown}"
            ) from error
        return executable

    def _flags(self, unit: Compilation) -> Iterator[str]:
        for flag in unit.flags:
            option = next((prefix for prefix in ("-iquote", "-include", "-I") if flag.startswith(prefix)), "")
            copy = self._copy(flag.removeprefix(option)) if option else None
            yield from [f"{option}{copy}"] if copy and copy.exists() else []
            yield from [] if option == "-include" and copy and copy.exists() else [flag]
        yield from ("-O2", "-w", f"-I{os.path.dirname(unit.file)}", "-include", str(_HERE / "probe.h"))

    def _compile(self, unit: Compilation) -> list[str]:
        back_end, is_device = self._back_end, unit.file in notes.device_units(self._program, self._port)
        for_probe = back_end.probe_options if is_device else ()
        if not back_end.needs_cxx:
            language = ["-x", "c++" if unit.cxx else "c"]
            return back_end.compile_command(self._compiler, [*language, *for_probe, *self._flags(unit)])
        if not is_device:
            return [*toolchain.driver(unit.cxx, unit.compiler), "-fPIC", *self._flags(unit)]
        as_cxx = as_cxx17(replace(unit, cxx=unit.cxx and unit.file not in self._port.companions))
        return back_end.compile_command(self._compiler, [*for_probe, *self._flags(as_cxx)])


def library_options(build: Build) -> list[str]:
    others = [path for path in build.other_libraries if not os.path.basename(path).startswith(_SYSTEM_LIBRARIES)]
    options = (("-Xlinker", f"-rpath={os.path.dirname(path)}", "-Xlinker", path) for path in others)
    return [word for option in options for word in option]
