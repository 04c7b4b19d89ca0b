"""The program under analysis, found and parsed once for all the analyses of one command."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from offlens.build.program import Build, Request, discover
from offlens.build.units import Sources, parse_sources
from offlens.collect.launch import Launcher
from offlens.files import digest_of, file_digest
from offlens.profile import Compilation, Program
from offlens.progress import Progress
from offlens.source.catalogue import Catalogue, number_loops
from offlens.source.pragmas import with_pragmas


@dataclass(frozen=True)
class Subject:
    build: Build
    sources: Sources
    program: Program
    catalogue: Catalogue
    launcher: Launcher
    cache: Path
    progress: Progress

    @contextmanager
    def capture_file(self) -> Iterator[Path]:
        """Where a runtime may write during one run."""
        with tempfile.TemporaryDirectory(dir=self.cache, prefix="run-") as folder:
            yield Path(folder, "capture")


def prepare(request: Request, cache: Path, progress: Progress) -> Subject:
    build = discover(request, cache)
    sources = parse_sources(build, cache, progress)
    marks = list(sources.marks.values())
    binaries = {image.path: file_digest(image.path) for image in build.images}
    program = Program(
        binary_digest=digest_of(list(binaries.values())),
        binaries=binaries,
        sources=sources.digests,
        loops=with_pragmas(number_loops(marks)),
        functions=tuple(sorted({function for unit in marks for function in unit.functions})),
        cautions=build.cautions,
        units=tuple(Compilation(u.file, u.cxx, u.compiler, u.flags, tuple(sources.reads[u])) for u in build.units),
    )
    return Subject(build, sources, program, Catalogue(program.loops), Launcher(request), cache, progress)
