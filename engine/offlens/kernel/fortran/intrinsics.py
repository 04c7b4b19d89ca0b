"""The language's own functions, as far as a kernel can call them."""

from offlens.kernel.fortran.tree import Sort

_INTEGER = """int ifix idint nint idnint ceiling floor iabs isign idim min0 max0 min1 max1 exponent
    iand ior ieor not ishft ishftc ibits ibset ibclr shiftl shiftr shifta popcnt poppar leadz trailz"""
_REAL = """real float sngl dble dfloat dreal dprod aimag dimag amin0 amax0 amin1 amax1 dmin1 dmax1 amod dmod dabs cabs
    cdabs dsign ddim aint dint anint dnint dsqrt dexp alog dlog alog10 dlog10 dsin dcos dtan dasin dacos datan datan2
    dsinh dcosh dtanh atan2 log10 hypot erf erfc derf derfc gamma log_gamma fraction scale nearest spacing"""
_COMPLEX = "cmplx dcmplx conjg dconjg csqrt cexp clog csin ccos"
_AS_ARGUMENTS = """abs min max mod modulo sign dim merge sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh"""

# The sort of each one's result. None stands for that of its first argument.
ELEMENTAL: dict[str, Sort | None] = {
    **dict.fromkeys(_INTEGER.split(), Sort.INTEGER),
    **dict.fromkeys(_REAL.split(), Sort.REAL),
    **dict.fromkeys(_COMPLEX.split(), Sort.COMPLEX),
    **dict.fromkeys(("btest", "logical", "isnan"), Sort.LOGICAL),
    **dict.fromkeys(_AS_ARGUMENTS.split()),
}
INQUIRIES: dict[str, Sort | None] = {  # they read no element of their first argument
    **dict.fromkeys(("size", "lbound", "ubound", "kind", "digits", "precision", "bit_size"), Sort.INTEGER),
    "present": Sort.LOGICAL,
    **dict.fromkeys(("huge", "tiny", "epsilon")),
}
REDUCING: dict[str, Sort | None] = {
    **dict.fromkeys(("sum", "product", "minval", "maxval", "dot_product", "norm2")),
    **dict.fromkeys(("any", "all"), Sort.LOGICAL),
    "count": Sort.INTEGER,
}
FOR_THE_HOST = frozenset(
    """matmul reshape spread pack unpack cshift eoshift transpose transfer trim shape minloc maxloc findloc allocated
    associated rand""".split()  # noqa: SIM905
)
