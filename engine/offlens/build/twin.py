"""Builds the twin: the user's sources and flags, instrumented for one analysis."""

import os
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from offlens.build import runtime, toolchain
from offlens.build.program import Build, Image, Unit
from offlens.build.units import CachedUnit, Sources, in_parallel
from offlens.errors import OfflensError
from offlens.files import digest_of
from offlens.ir.shape import UnitShape
from offlens.ir.watch import Watched, WatchList
from offlens.progress import Progress

_SUPPLIED_BY_DRIVER = ("libc.so", "libc-2", "ld-", "libm.so", "libm-2", "libgcc_s", "libasan", "libubsan", "libtsan")


@dataclass(frozen=True)
class CountingTwin:
    executable: Path
    shapes: tuple[UnitShape, ...]


def _instrument_for_counts(cached: CachedUnit) -> None:
    from offlens.build.passes import instrument_for_counts  # LLVM is loaded only when it has work

    instrument_for_counts(cached)


def _outline_for_counts(cached: CachedUnit) -> None:
    from offlens.build.passes import outline_for_counts

    outline_for_counts(cached)


def unit_shapes(units: Collection[CachedUnit], progress: Progress) -> tuple[UnitShape, ...]:
    """What the counting twin will hold. It is known without the compiler's back end, which takes longest."""

    def file_of(cached: CachedUnit) -> Path:
        complete = cached.folder / "counts.msgpack"
        return complete if complete.exists() else complete.with_suffix(".pending")

    in_parallel(_outline_for_counts, [each for each in units if not file_of(each).exists()], "outlining", progress)
    return tuple(msgspec.msgpack.decode(file_of(each).read_bytes(), type=UnitShape) for each in units)


def counting_twin(build: Build, sources: Sources, cache: Path, progress: Progress) -> CountingTwin:
    names = dict.fromkeys(sources.units, "counts")
    executable = _build_variant(build, sources, "counts", names, _instrument_for_counts, cache, progress)
    return CountingTwin(executable, unit_shapes(sources.units.values(), progress))


@dataclass(frozen=True)
class ShadowTwin:
    executable: Path
    lists: tuple[WatchList, ...]


def _instrument_for_dependences(variants: Mapping[Unit, tuple[str, tuple[Watched, ...]]], cached: CachedUnit) -> None:
    from offlens.build.passes import instrument_for_dependences

    instrument_for_dependences(cached, *variants[cached.unit])


def shadow_twin(
    build: Build, sources: Sources, watched: Sequence[Watched], cache: Path, progress: Progress
) -> ShadowTwin:
    """A unit is instrumented again only when the marked loops that it holds have changed."""
    variants = {}
    for unit, marks in sources.marks.items():
        held = {(at.file, at.line) for at in (*(loop.start for loop in marks.loops), *marks.library_calls)}
        own = tuple(sorted(each for each in watched if (each.file, each.line) in held))
        variants[unit] = f"shadow-{digest_of(own)}", own
    names = {unit: name for unit, (name, _) in variants.items()}
    executable = _build_variant(
        build, sources, "shadow", names, partial(_instrument_for_dependences, variants), cache, progress
    )
    files = (cached.folder / f"{names[unit]}.msgpack" for unit, cached in sources.units.items())
    return ShadowTwin(executable, tuple(msgspec.msgpack.decode(f.read_bytes(), type=WatchList) for f in files))


def _build_variant(
    build: Build,
    sources: Sources,
    analysis: str,
    names: Mapping[Unit, str],
    instrument: Callable[[CachedUnit], None],
    cache: Path,
    progress: Progress,
) -> Path:
    """`names` gives the name of each unit's object file, which `instrument` makes where it is missing."""
    if parallel := next((unit for unit in sources.units if "-fopenmp" in unit.flags), None):
        raise OfflensError(
            f"{parallel.file} is built with OpenMP, whose loops this release cannot count. Build the program "
            "without -fopenmp to model it against one core."
        )
    library = runtime.library(analysis)
    runtime.hooks(analysis)
    missing = [c for unit, c in sources.units.items() if not (c.folder / f"{names[unit]}.msgpack").exists()]
    in_parallel(instrument, missing, "instrumenting", progress)
    objects = {unit: cached.folder / f"{names[unit]}.o" for unit, cached in sources.units.items()}
    others = [path for path in build.other_libraries if not os.path.basename(path).startswith(_SUPPLIED_BY_DRIVER)]
    stamps = [(str(file), file.stat().st_mtime_ns) for file in objects.values()]
    folder = cache / "twins" / analysis / digest_of(stamps, others, str(library), [i.name for i in build.images])
    executable = folder / "program" / os.path.basename(build.images[0].path)
    if not executable.exists():
        shutil.rmtree(folder.parent, ignore_errors=True)
        executable.parent.mkdir(parents=True)
        for image in build.images[1:]:
            _link(image, objects, folder / image.name, ["-shared", str(library)])
        libraries = [str(library), *(str(folder / image.name) for image in build.images[1:]), *others]
        searched = ":".join(dict.fromkeys(map(os.path.dirname, libraries)))
        options = ["-rdynamic", "-Xlinker", f"-rpath={searched}", "-Wl,--disable-new-dtags", "-Wl,--no-as-needed"]
        _link(build.images[0], objects, folder / "linking", [*options, *libraries])
        (folder / "linking").replace(executable)
    return executable


def _link(image: Image, objects: Mapping[Unit, Path], output: Path, options: list[str]) -> None:
    leader = max(image.units, key=lambda unit: unit.cxx)
    command = [*toolchain.driver(leader.cxx, leader.compiler), *(str(objects[unit]) for unit in image.units)]
    standard = [flag for flag in leader.flags if flag.startswith(("-stdlib=", "-ffast-math"))]
    try:
        toolchain.run_tool([*command, *standard, *options, "-lm", "-pthread", "-o", output])
    except toolchain.ToolFailed as error:
        raise OfflensError(
            f"The instrumented copy of {image.path} does not link:\n{error}\n"
            "Every object and static library in it must be C or C++ compiled with -g. Rebuild the one that "
            "defines these symbols with -g, or link it as a shared library."
        ) from error
