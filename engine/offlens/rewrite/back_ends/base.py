"""All that differs between back ends. `--help` loads this, so what needs libclang is imported on first use."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from offlens.kernel.abilities import Abilities
from offlens.rewrite import support

if TYPE_CHECKING:
    from offlens.rewrite.printing.printer import Printer, Task


@dataclass(frozen=True)
class CMakeTarget:
    name: str
    device_files: str  # parted by spaces
    is_cxx: bool
    has_companions: bool


@dataclass(frozen=True)
class Compiler:
    """The one that builds a port for verification."""

    path: str
    openmp_folder: Path  # LLVM's runtime, for a compiler that comes without one


class BackEnd(ABC):
    name: str  # as `--rewrite` takes it
    title: str  # in messages and in the editor's actions
    abilities = Abilities(
        needs_cxx=True,
        copies_parts=True,
        reduces_elements=True,
        allows_overlapping_copies=True,
        shares_memory=True,
        repeats_in_order=True,
    )
    companion_suffix = ".cpp"  # of the file that holds the kernels of a file in C
    own_flag = ""  # a unit that has it is built for this back end already, and finds the vendor's header
    marks_every_callee = False  # and not only those in another unit
    why_no_host_lambdas = ""  # if a kernel cannot call one
    host_runs_kernels = False  # where a test fails, so that a port need not keep its loop
    ports_fortran = False
    offers_outlines = False

    compiler_name = ""  # if it is not the user's own
    how_to_get_compiler: str  # a sentence without its full stop
    cmake_advice = ""
    launch_probe: str  # a statement that tells `verify/probe.c` where a kernel ran
    probe_options: tuple[str, ...] = ()  # that the statement needs

    @property
    def needs_cxx(self) -> bool:
        return self.abilities.needs_cxx

    @property
    def shares_memory(self) -> bool:
        return self.abilities.shares_memory

    @property
    def header_name(self) -> str:
        return f"offlens_{self.name}.h"

    def header_template(self) -> str:
        """Returns the header that its ports include, with the marks that `support` describes."""
        return support.template(self.name)

    @abstractmethod
    def printer(self, task: "Task") -> "Printer":
        """Returns the printer for one kernel."""

    def parse_options(self, flags: tuple[str, ...]) -> list[str]:
        """Returns what libclang needs, besides a unit's own flags, to read a port."""
        return []

    @abstractmethod
    def build_advice(self, device_files: str, standard: str) -> str:
        """Returns how to build without CMake. `standard` is empty, or the option that the files need."""

    def cmake_languages(self, target: CMakeTarget) -> list[str]:
        """Returns those that the project must enable."""
        return []

    @abstractmethod
    def cmake_lines(self, target: CMakeTarget) -> list[str]:
        """Returns the lines to add to CMakeLists.txt."""

    @abstractmethod
    def compile_command(self, compiler: Compiler, flags: list[str]) -> list[str]:
        """Returns how `--verify` compiles a unit with kernels, up to the file's name. `flags` are the unit's own."""

    @abstractmethod
    def link_command(self, compiler: Compiler) -> list[str]:
        """Returns how `--verify` links, up to the objects."""

    @abstractmethod
    def openmp_libraries(self, compiler: Compiler) -> list[str]:
        """Returns what to link with where the program uses OpenMP itself."""
