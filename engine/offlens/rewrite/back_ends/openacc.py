"""OpenACC, for Fortran: directives that nvfortran and gfortran build."""

from typing import TYPE_CHECKING

from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.back_ends.openmp import OpenMp

if TYPE_CHECKING:
    from offlens.rewrite.printing.printer import Printer, Task


class OpenAcc(BackEnd):
    name = "openacc"
    title = "OpenACC"
    abilities = OpenMp.abilities
    ports_c = False
    ports_fortran = True
    how_to_get_compiler = "Install gfortran, as with `apt install gfortran`, or NVIDIA's HPC SDK"
    gpu_option = "-foffload=nvptx-none, or -acc=gpu for nvfortran"
    compile_flags = link_flags = ("-fopenacc",)

    def printer(self, task: "Task") -> "Printer":
        raise NotImplementedError("The Rewriter asks only a back end that ports C for a printer.")
