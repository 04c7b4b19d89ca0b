"""The programming models that a loop can be ported to. This list is the only one."""

from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.back_ends.cuda import Cuda
from offlens.rewrite.back_ends.openacc import OpenAcc
from offlens.rewrite.back_ends.openmp import OpenMp
from offlens.rewrite.back_ends.sycl import Sycl

BACK_ENDS: dict[str, BackEnd] = {back_end.name: back_end for back_end in (Sycl(), OpenMp(), Cuda(), OpenAcc())}


def default_back_end(for_fortran: bool) -> BackEnd:
    """Returns the one that estimates are for: the first that ports the language."""
    return next(back_end for back_end in BACK_ENDS.values() if back_end.ports_fortran or not for_fortran)
