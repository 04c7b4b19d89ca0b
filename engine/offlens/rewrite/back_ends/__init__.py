"""The programming models that a loop can be ported to. This list is the only one."""

from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.back_ends.cuda import Cuda
from offlens.rewrite.back_ends.hip import Hip
from offlens.rewrite.back_ends.openacc import OpenAcc
from offlens.rewrite.back_ends.openmp import OpenMp
from offlens.rewrite.back_ends.sycl import Sycl
from offlens_devices import Vendor

BACK_ENDS: dict[str, BackEnd] = {back_end.name: back_end for back_end in (Sycl(), OpenMp(), Cuda(), Hip(), OpenAcc())}


def default_back_end(for_fortran: bool) -> BackEnd:
    """Returns the one that estimates are for: the first that ports the language."""
    return next(back_end for back_end in BACK_ENDS.values() if back_end.ports_fortran or not for_fortran)


def suited_back_end(vendor: Vendor, for_fortran: bool) -> BackEnd:
    """Returns the one that the vendor's own compilers are made for, or else the language's default."""
    for back_end in BACK_ENDS.values():
        ports_the_language = back_end.ports_fortran if for_fortran else back_end.ports_c
        if ports_the_language and back_end.suits is vendor:
            return back_end
    return default_back_end(for_fortran)
