"""OpenMP target: directives in the user's own language, built by the user's own compiler."""

from typing import TYPE_CHECKING

from offlens.kernel.abilities import Abilities
from offlens.rewrite.back_ends.base import BackEnd

if TYPE_CHECKING:
    from offlens.kernel.c.bound import BoundKernel
    from offlens.rewrite.printing.printer import Printer, Task


class OpenMp(BackEnd):
    name = "openmp"
    title = "OpenMP target"
    abilities = Abilities(needs_cxx=False, copies_parts=False, reduces_elements=False, allows_overlapping_copies=False)
    ports_fortran = True
    how_to_get_compiler = "Install GCC or Clang, as with `apt install g++`"
    gpu_option = "-foffload=nvptx-none or --offload-arch=native"
    compile_flags = link_flags = ("-fopenmp",)
    launch_probe = (
        'offlens_probe_launched(omp_get_num_devices() > 0, omp_get_num_devices() ? "OpenMP\'s device" : "the host");'
    )
    probe_options = ("-include", "omp.h")

    def printer(self, task: "Task") -> "Printer":
        from offlens.rewrite.printing.openmp import OpenMpPrinter

        return OpenMpPrinter(task)

    def runs_in_order(self, kernel: "BoundKernel") -> bool:
        from offlens.rewrite.printing.openmp import can_run_in_order

        return can_run_in_order(kernel)

    def parse_options(self, flags: tuple[str, ...]) -> list[str]:
        return [] if "-fopenmp" in flags else ["-fopenmp", "-U_OPENMP"]
