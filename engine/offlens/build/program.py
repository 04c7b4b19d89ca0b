"""What makes up the user's program: the command that runs it, its binaries, and their translation units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from offlens.build.relocation import Relocation
from offlens.measured.profile import Caution


@dataclass(frozen=True)
class Request:
    """The user's program, and where to look for what it was built from."""

    command: tuple[str, ...]
    directory: str
    environment: Mapping[str, str] = field(default_factory=dict)  # added to our own
    search_folders: tuple[Path, ...] = ()
    database: Path | None = None
    timeout_s: float | None = None
    reset_command: str | tuple[str, ...] = ()  # restores, before each run, state that is not in files
    isolates: bool = True  # the user's files see one run, however many there are
    project: Path | None = None  # the project directory, which keeps what that run overwrote
    launcher: tuple[str, ...] = ()  # such as `mpirun -n 4`
    start_paused: bool = False
    resume_after_s: float = 0.0
    stop_after_s: float | None = None


@dataclass(frozen=True)
class CompiledFile:
    """A translation unit, as a binary's debug information describes it."""

    file: str
    directory: str
    language: str
    producer: str
    include_folders: tuple[str, ...]
    name: str = ""  # as the command spelt it
    offset: int | None = None  # in the debug information
    options: tuple[str, ...] = ()  # that the compiler recorded


@dataclass(frozen=True)
class Binary:
    """What an executable or a shared library says about its own build."""

    path: str
    interpreter: str
    needed: tuple[str, ...]
    files: tuple[CompiledFile, ...]
    sanitized: bool
    is_fixed: bool  # not position-independent
    bits: int
    schedules_dynamically: bool = False  # it may hand OpenMP's work to whichever thread is free


@dataclass(frozen=True)
class Origin:
    """How the user's compiler made a unit, as far as that is known. The twin is checked against it."""

    arguments: tuple[str, ...] = ()  # its command, or else what the debug information suggests
    producer: str = ""  # the compiler's name and version in the debug information, and the options that it recorded
    name: str = ""  # of the source, as the command spelt it
    offset: int | None = None  # in the binary's debug information. A module without code has none
    database: str = ""  # the file that the command is from, if the binary may have been built with another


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
    fortran: bool = False
    object: str = ""  # the user's own, where it is known
    origin: Origin = field(default=Origin(), compare=False, repr=False)  # it does not shape the twin, so is in no key


@dataclass(frozen=True)
class Image:
    """An executable or a shared library that was built from the user's sources."""

    name: str
    path: str
    units: tuple[Unit, ...]
    libraries: tuple[str, ...] = ()  # that the loader brings in with it
    is_library: bool = False
    is_found: bool = False  # no command names it and no image needs it, but the survey saw it loaded
    is_fixed: bool = False  # not position-independent
    archives: tuple[str, ...] = ()  # what its link line names besides the units, where that line is known


@dataclass(frozen=True)
class Build:
    request: Request
    executable: str  # what the command starts: the first image, or else a script or an interpreter
    images: tuple[Image, ...]
    relocation: Relocation
    cautions: tuple[Caution, ...] = ()
    built_by_us: bool = False

    @property
    def is_direct(self) -> bool:
        return bool(self.images) and self.images[0].path == self.executable

    @property
    def other_libraries(self) -> list[str]:
        own = {image.path for image in self.images}
        return list(dict.fromkeys(path for image in self.images for path in image.libraries if path not in own))

    @property
    def uses_opencl(self) -> bool:
        return any(Path(path).name.startswith(("libOpenCL.so", "libsycl.so")) for path in self.other_libraries)

    @property
    def units(self) -> list[Unit]:
        return list(dict.fromkeys(unit for image in self.images for unit in image.units))


@dataclass(frozen=True)
class ProgramPart:
    """What one call of OpenCL compiled."""

    kind: str  # source, spirv or binary
    file: Path
    options: str
    directory: str
    constants: tuple[tuple[int, int], ...] = ()  # SPIR-V's specialisations: id and bits
