"""Procedures without source that are known to keep no address, and to touch nothing but their arguments."""

import re

from offlens.ir import library
from offlens.kernel.fortran import intrinsics

_MORE_INQUIRIES = "allocated associated shape len rank storage_size sizeof c_sizeof is_contiguous range radix"
_READING = """trim len_trim adjustl adjustr index scan verify repeat char achar ichar iachar new_line lge lgt lle llt
    iall iany iparity parity command_argument_count iargc null selected_real_kind selected_int_kind bessel_j0 bessel_j1
    bessel_jn bessel_y0 bessel_y1 bessel_yn erfc_scaled is_iostat_end ieee_is_nan ieee_is_finite ieee_value exit abort
    flush sleep system execute_command_line srand irand mpi_send mpi_ssend getpid getcwd hostnm isatty time time8
    ran lnblnk minexponent maxexponent set_exponent rrspacing merge_bits dshiftl dshiftr maskl maskr selected_char_kind
    same_type_as extends_type_of is_iostat_eor compiler_version compiler_options mclock secnds"""
_WRITING = """random_number random_seed random_init cpu_time system_clock date_and_time etime dtime second mvbits getarg
    getenv get_command get_command_argument get_environment_variable fdate itime idate"""
_PREFIXES = ("mpi_", "omp_", "ieee_", "c_", "nf_", "nf90_", "h5")
_LINEAR_ALGEBRA = re.compile(
    r"i?[sdcz](gemm|gemv|ger|axpy|dot[cu]?|scal|copy|swap|nrm2|asum|amax|trs[mv]|syrk|(ge|po|gt|gb)(sv|trf|trs)|syev)"
)
_OUTLASTS_THE_CALL = re.compile(
    r"mpi_(i(?!nit|nfo)|.*_init$|win|put|get$|get_address|address|.*accumulate|buffer|file_i)"
)

INQUIRIES = frozenset((*intrinsics.INQUIRIES, *_MORE_INQUIRIES.split()))  # they touch no element of the first argument
_ONLY_READ = frozenset((*intrinsics.ELEMENTAL, *intrinsics.REDUCING, *intrinsics.FOR_THE_HOST, *_READING.split()))


def is_library(name: str) -> bool:
    """Returns whether it is known to leave the program's other variables alone."""
    is_listed = name in _ONLY_READ or name in INQUIRIES or name in _WRITING.split() or name == "loc"
    return is_listed or name.startswith(_PREFIXES) or bool(_LINEAR_ALGEBRA.fullmatch(name))


def is_repeatable(name: str) -> bool:
    """Returns whether a second call gives the same as the first."""
    return name in intrinsics.ELEMENTAL or name in INQUIRIES


def may_keep_addresses(name: str) -> bool:
    return not is_library(name) or name == "loc" or name.startswith("c_") or bool(_OUTLASTS_THE_CALL.match(name))


def may_write(name: str, position: int | None) -> bool:
    """The position is None for an argument that is given by its keyword."""
    read, written = library.buffers(name)
    is_only_sent = position is not None and position == read != written
    return name not in _ONLY_READ and name not in INQUIRIES and not is_only_sent
