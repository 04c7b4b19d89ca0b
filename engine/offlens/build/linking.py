"""Links the twin's executables and libraries, and says how to start them in the place of the user's."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from offlens.build import cuda, fortran, runtime, sycl, toolchain
from offlens.build.program import Build, Image, Unit
from offlens.common.errors import OfflensError
from offlens.common.files import digest_of

_OF_GLIBC = ("m", "pthread", "dl", "rt")
_SUPPLIED = (
    *(f"lib{name}{ending}" for name in ("c", *_OF_GLIBC) for ending in (".so", "-2")),
    *("ld-", "libgcc_s", "libasan", "libubsan", "libtsan"),
)
_OPENMP = ("libgomp", "libomp", "libiomp")


@dataclass(frozen=True)
class Start:
    executable: str
    variables: dict[str, str]


def link_twin(build: Build, objects: Mapping[Unit, Path], analysis: str, home: Path) -> Start:
    """Links what has changed, and returns how to start the twin. A unit that `objects` lacks uses the user's object."""
    library = str(runtime.library(analysis))
    files = (*objects.values(), *(Path(image.path) for image in build.images if not objects.keys() >= set(image.units)))
    folder = home / digest_of([(str(file), file.stat().st_mtime_ns) for file in files], library, build.images)
    twins = {image.path: folder / str(number) / image.name for number, image in enumerate(build.images)}
    if not (folder / "complete").exists():
        shutil.rmtree(home, ignore_errors=True)
        for image in sorted(build.images, key=lambda image: not image.is_library):
            needed = [path if image.is_library else str(twins.get(path, path)) for path in image.libraries]
            twins[image.path].parent.mkdir(parents=True)
            _link(image, objects, twins[image.path], [library, *needed])
        (folder / "complete").touch()
    environment = {**os.environ, **build.request.environment}
    variables = {} if "OMP_STACKSIZE" in environment or not _has_openmp(build.units) else {"OMP_STACKSIZE": "64M"}
    if any(unit.fortran and "-fopenmp" in unit.flags for unit in objects):
        variables["OMP_NUM_THREADS"] = "1"  # its directives were left out
    if not build.is_direct or any(image.is_found for image in build.images):
        variables |= {"OFFLENS_INHERIT": "1", "LD_PRELOAD": runtime.preload(analysis, environment)}
        variables["LD_AUDIT"] = runtime.preload("swap", {})
        variables["OFFLENS_SWAP"] = "".join(f"{path}\n{twin}\n" for path, twin in twins.items())
    return Start(str(twins[build.executable]) if build.is_direct else build.executable, variables)


def _has_openmp(units: list[Unit] | tuple[Unit, ...]) -> bool:
    return any("-fopenmp" in unit.flags for unit in units)


def _link(image: Image, objects: Mapping[Unit, Path], output: Path, libraries: list[str]) -> None:
    """`libraries` starts with the runtime of the analysis."""
    leader = max(image.units, key=lambda unit: (unit.fortran and unit in objects, unit.cxx, not unit.fortran))
    is_flang = leader.fortran and leader in objects
    own = [str(objects[unit]) if unit in objects else unit.object for unit in image.units]
    if with_kernels := [unit for unit in image.units if sycl.FLAG in unit.flags]:
        beside = [objects.get(unit, output) for unit in with_kernels]
        own.append(str(sycl.kernels_object(with_kernels, beside, output.with_name("kernels-of-all.o"))))
    command = [*_linker(image, leader, is_flang), *filter(os.path.isfile, own), "-o", str(output)]
    command += _shared_library_options(image, libraries, is_flang)
    command += ["-Wl,--start-group", *image.archives]
    command += next((cuda.link_options(unit) for unit in image.units if cuda.is_by_nvcc(unit)), ())
    closing = ["-Wl,--end-group", *(f"-l{name}" for name in _OF_GLIBC)]
    try:
        toolchain.run_tool([*command, *closing])
    except toolchain.ToolFailed:
        try:
            toolchain.run_tool([*command, *_spare_archives(image, output.parent), *closing])
        except toolchain.ToolFailed as error:
            raise OfflensError(
                f"The instrumented copy of {image.path} does not link:\n{error}\n"
                "Compile what defines these symbols with -g, or let offlens see the link line: build anew with "
                "`offlens --capture-build -- COMMAND`."
            ) from error


def _linker(image: Image, leader: Unit, is_flang: bool) -> list[str]:
    """Returns the start of the link command: the driver for the leader's language, and the kind of output."""
    if is_flang:
        command = list(fortran.front_end().command)
        if any(unit.cxx for unit in image.units):
            command.append("-lstdc++")
    else:
        command = toolchain.driver(leader.cxx, "" if leader.fortran else leader.compiler)
        command += [flag for flag in leader.flags if flag.startswith(("-stdlib=", "-ffast-math"))]
    if command[0] == toolchain.zig()[0]:  # it links with an older glibc than the runtime may have been built with
        command.append("-Wl,--allow-shlib-undefined")
    command.append("-shared" if image.is_library else "-rdynamic")
    if not image.is_library and image.is_fixed and not is_flang:
        command.append("-no-pie")
    return command


def _shared_library_options(image: Image, libraries: list[str], is_flang: bool) -> list[str]:
    """Returns options that link the libraries which the driver does not supply, with LLVM's OpenMP for any other."""
    kept = [path for path in libraries if not os.path.basename(path).startswith(_SUPPLIED)]
    if _has_openmp(image.units):
        kept = [path for path in kept if not os.path.basename(path).startswith(_OPENMP)]
        kept.insert(1, str(toolchain.openmp_folder() / "lib" / "libomp.so"))
    searched = ":".join(dict.fromkeys(map(os.path.dirname, kept)))
    search_path = [f"-Wl,-rpath={searched}"] if is_flang else ["-Xlinker", f"-rpath={searched}"]
    return ["-Wl,--disable-new-dtags", *search_path, "-Wl,--no-as-needed", *kept, "-Wl,--as-needed"]


def _spare_archives(image: Image, scratch: Path) -> list[str]:
    """Returns archives of all else in the build's folders, such as assembled code. The linker takes what it lacks."""
    folders = {Path(image.path).parent, *(Path(unit.directory) for unit in image.units)}
    files = sorted({file for folder in folders for file in _built_files(folder)})
    loose, archive = [file for file in files if file.endswith(".o")], scratch / "spare.a"
    archives = [file for file in files if file.endswith(".a")]
    if loose:
        toolchain.run_tool(toolchain.zig("ar", "qcsT", str(archive), *loose))
        archives.insert(0, str(archive))
    return archives


def _built_files(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        is_ours = "results.json" in names or "lock" in names
        folders[:] = [name for name in folders if not is_ours and (name == ".libs" or not name.startswith("."))]
        yield from (os.path.join(parent, name) for name in names if name.endswith((".o", ".a")))
