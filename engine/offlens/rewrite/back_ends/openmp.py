"""OpenMP target: directives in the user's own language, built by the user's own compiler."""

from typing import TYPE_CHECKING

from offlens.kernel.abilities import Abilities
from offlens.rewrite.back_ends.base import BackEnd, CMakeTarget, Compiler

if TYPE_CHECKING:
    from offlens.rewrite.printing.printer import Printer, Task


class OpenMp(BackEnd):
    name = "openmp"
    title = "OpenMP target"
    abilities = Abilities(needs_cxx=False, copies_parts=False, reduces_elements=False, allows_overlapping_copies=False)
    ports_fortran = True
    how_to_get_compiler = "Install GCC or Clang, as with `apt install g++`"
    cmake_advice = "Add your compiler's option for the GPU, such as -foffload=nvptx-none or --offload-arch=native."
    launch_probe = (
        'offlens_probe_launched(omp_get_num_devices() > 0, omp_get_num_devices() ? "OpenMP\'s device" : "the host");'
    )
    probe_options = ("-include", "omp.h")

    def printer(self, task: "Task") -> "Printer":
        from offlens.rewrite.printing.openmp import OpenMpPrinter

        return OpenMpPrinter(task)

    def parse_options(self, flags: tuple[str, ...]) -> list[str]:
        return [] if "-fopenmp" in flags else ["-fopenmp", "-U_OPENMP"]

    def build_advice(self, device_files: str, standard: str) -> str:
        return f"Compile and link with -fopenmp. {self.cmake_advice}"

    def cmake_lines(self, target: CMakeTarget) -> list[str]:
        library = "OpenMP::OpenMP_CXX" if target.is_cxx else "OpenMP::OpenMP_C"
        return ["find_package(OpenMP REQUIRED)", f"target_link_libraries({target.name} PRIVATE {library})"]

    def compile_command(self, compiler: Compiler, flags: list[str]) -> list[str]:
        return [compiler.path, "-fopenmp", *flags]

    def link_command(self, compiler: Compiler) -> list[str]:
        return [compiler.path, "-fopenmp"]

    def openmp_libraries(self, compiler: Compiler) -> list[str]:
        return []
