"""What cannot be ported in a file that nvcc already builds."""

import os
from collections.abc import Iterable

from offlens.build import cuda
from offlens.build.flags import is_fortran
from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.sources import Sources
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import Loop, Program
from offlens.rewrite.back_ends import BACK_ENDS, default_back_end
from offlens.rewrite.back_ends.base import BackEnd


def _read_by_nvcc(program: Program) -> set[str]:
    return {file for unit in program.units if cuda.is_by_nvcc(unit) for file in unit.reads}


def back_end_for(program: Program, file: str) -> BackEnd:
    """Returns the one by which a file's loops are judged and previewed: the default, unless nvcc reads the file."""
    if file in _read_by_nvcc(program):
        return next(back_end for back_end in BACK_ENDS.values() if back_end.ports_nvcc_files)
    return default_back_end(is_fortran(file))


def check_back_end(sources: Sources, loop: Loop, files: Iterable[str], back_end: BackEnd) -> None:
    """Refuses a loop whose port would change one of nvcc's files for another compiler."""
    if not back_end.ports_nvcc_files and (found := _read_by_nvcc(sources.program).intersection(files)):
        reason = (
            f"nvcc compiles {os.path.basename(min(found))}, so only a port to CUDA can change it, and none to "
            f"{back_end.title}. Use --rewrite=cuda, or move the code to a file that nvcc does not compile."
        )
        raise Refusal(loop.file, loop.line, reason, outline=False)


def check_kernel(kernel: BoundKernel) -> None:
    """Refuses a loop that the device may run already, or that it would run as other code than was analysed."""
    site = kernel.site
    if not cuda.is_cuda(site.unit.compilation):
        return
    if any(around.is_for_device for around in (site.function, *site.statement.ancestors())):
        reason = "The loop's function is marked `__device__`, and cannot launch a kernel. Port the loop that calls it."
        raise site.statement.refusal(reason, outline=False)
    for code in (site.statement, *(callee.definition for callee in kernel.trace.callees.values())):
        if not code.is_system and "__CUDA_ARCH__" in code.text:
            reason = "This tests `__CUDA_ARCH__`, so a kernel would run code that was not analysed. Remove the test."
            raise code.refusal(reason, outline=False)
