"""Finds the port's compiler and the user's build, and writes the port's build in the kind that suits that."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from offlens.build import capture, flags, fortran_text, toolchain
from offlens.build.discovery import discover
from offlens.build.program import Request
from offlens.common.errors import InputError, OfflensError
from offlens.measured.profile import Program
from offlens.rewrite.back_ends.base import BackEnd, Compiler
from offlens.rewrite.back_ends.families import Family, family_of
from offlens.rewrite.builds import cmake, links, make, script
from offlens.rewrite.builds.recipe import Original, Planner
from offlens.rewrite.builds.written import PortBuild


def find_compiler(back_end: BackEnd, named: str | None, is_needed: bool, architecture: str = "") -> Compiler:
    """Returns the one that is named or on PATH. Unless it `is_needed` now, its plain name will do."""
    wanted = named or back_end.compiler_name
    found = shutil.which(wanted) if wanted else None
    if wanted and not found and (named or is_needed):
        missing = f"--verify needs a compiler for {back_end.title}."
        if named:
            missing = f"--port-compiler: {named} is not a program."
        raise OfflensError(
            f"{missing} {back_end.how_to_get_compiler}, and put it on PATH or name it with --port-compiler."
        )
    path = os.path.abspath(found) if found else wanted
    family = family_of([path]) if path else Family.UNKNOWN
    return Compiler(path, toolchain.openmp_folder(), path if os.sep in wanted else wanted, architecture, family)


def find_original(program: Program, request: Request, cache: Path) -> Original | None:
    """Returns None where a script or an interpreter loads the user's code, so that there is no program to link."""
    name = request.command[0]
    if name.endswith(flags.SOURCE_SUFFIXES):
        return Original(program, Path(name).stem, None, None)
    try:
        build = discover(request, cache)
    except (InputError, OSError):  # the executable is gone
        has_main = any(place.function == "main" for place in program.functions)
        has_main |= any(unit.fortran and fortran_text.has_program(unit.file) for unit in program.units)
        return Original(program, os.path.basename(name), None, None) if has_main else None
    if not build.is_direct or any(image.is_found for image in build.images):
        return None
    link = next((link for link in capture.captured(cache).links if link.output == build.executable), None)
    return Original(program, os.path.basename(build.executable), build, link)


def write_build(planner: Planner, root: str) -> PortBuild:
    """Returns the build whose command runs in `root`."""
    build = cmake.write(planner, root) or make.write(planner, root) or script.write(planner.recipe(root))
    if planner.port is None:
        return build
    return replace(build, changes=(*links.forwarding_headers(build.recipe, planner.port.changes), *build.changes))
