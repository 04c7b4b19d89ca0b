"""`--verify` for Fortran: the program is built anew with the directives, and what it writes is compared."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from offlens.build import fortran, toolchain
from offlens.build.program import Build
from offlens.common.errors import OfflensError
from offlens.rewrite.builds.recipe import library_options
from offlens.rewrite.fortran.port import FortranPort


def build_port(build: Build, port: FortranPort, named: str | None, folder: Path) -> Path:
    units = build.units
    own = next(unit.compiler for unit in units if unit.fortran)
    compiler = shutil.which(named or own or fortran.own_compiler())
    if compiler is None:
        raise OfflensError(f"{named or own} is not a program. Name a Fortran compiler with --port-compiler.")
    needs = fortran.module_order([unit for unit in units if unit.fortran])
    texts = {change.path: change.after for change in port.changes}
    objects = []
    try:
        for number, unit in enumerate(sorted(units, key=lambda unit: len(needs.get(unit, ())))):
            source = folder / f"{number}_{os.path.basename(unit.file)}"
            source.write_bytes(texts.get(unit.file) or Path(unit.file).read_bytes())
            command = [compiler, "-I."] if unit.fortran else toolchain.driver(unit.cxx, unit.compiler)
            if unit.file in texts:
                command.append("-fopenmp")
            command += ["-O2", "-w", *unit.flags, f"-I{os.path.dirname(unit.file)}"]
            objects.append(f"{source}.o")
            toolchain.run_tool([*command, "-c", source, "-o", objects[-1]], str(folder))
        libraries = list(library_options(build))
        if any(unit.cxx for unit in units):
            libraries.append("-lstdc++")
        toolchain.run_tool([compiler, "-fopenmp", *objects, "-o", folder / "ported", *libraries])
    except toolchain.ToolFailed as error:
        raise OfflensError(f"The port does not build with {compiler}, so nothing was changed:\n{error}") from error
    return folder / "ported"
