"""The twin of a SYCL program. Our clang compiles its host code, and the user's DPC++ its kernels, as they are."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from offlens.build import toolchain
from offlens.build.program import Unit

FLAG = "-fsycl"
MACROS = ("-DSYCL_LANGUAGE_VERSION=202012L", "-DSYCL_EXTERNAL=")
_HOST = ("-Xclang", "-fsycl-is-host", "-D__SYCL_UNNAMED_LAMBDA__=1", *MACROS)


def _compiler(unit: Unit) -> str:
    if found := shutil.which(unit.compiler or "icpx"):
        return found
    raise toolchain.ToolFailed(f"{unit.compiler or 'icpx'}, which builds its kernels, is not on PATH.")


def _run(unit: Unit, *options: str | Path) -> None:
    toolchain.run_tool([_compiler(unit), *unit.flags, "-O2", "-w", *options, "-x", "c++", unit.file], unit.directory)


def host_options(unit: Unit, folder: Path) -> list[str]:
    """Returns options for the host's code, with the header in which DPC++ describes the unit's kernels to it."""
    header = folder / "integration.h"
    _run(unit, "-fsycl-device-only", "-fsyntax-only", "-Xclang", f"-fsycl-int-header={header}")
    return [*_HOST, "-Xclang", "-include", "-Xclang", str(header)] if header.exists() else list(_HOST)


def kernels_object(units: Sequence[Unit], objects: Sequence[Path], output: Path) -> Path:
    """An object that registers all kernels. `objects` are the twin's, beside which DPC++'s own are kept."""
    bundles = []
    for unit, own in zip(units, objects, strict=True):
        bundle = Path(unit.object) if os.path.isfile(unit.object) else own.with_name("kernels.o")
        if not bundle.exists():
            _run(unit, "-c", "-o", partial := bundle.with_suffix(".partial.o"))
            partial.replace(bundle)
        bundles.append(bundle)
    targets = [flag for flag in units[0].flags if re.match(rf"{FLAG}(-targets=|$)", flag)]
    toolchain.run_tool([_compiler(units[0]), *targets, "-fsycl-link", "-fPIC", *bundles, "-o", output])
    return output
