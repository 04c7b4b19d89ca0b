"""What the functions of the standard libraries mean for a kernel."""

import re

_MATH = """abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim
floor fma fmax fmin fmod hypot ilogb ldexp lgamma log log10 log1p log2 logb nextafter pow remainder rint round
scalbn sin sinh sqrt tan tanh tgamma trunc isnan isinf isfinite signbit isnormal isinf_sign huge_val inf
nearbyint isgreater isgreaterequal isless islessequal islessgreater isunordered"""
_INTEGER = """labs llabs popcount popcountl popcountll clz clzl clzll ctz ctzl ctzll parity parityl parityll expect
bswap16 bswap32 bswap64 countl_zero countl_one countr_zero countr_one bit_width bit_floor bit_ceil has_single_bit rotl
rotr gcd lcm"""
_SETS_ERRNO = """acos acosh asin atan2 atanh cos cosh erfc exp exp2 expm1 fdim fmod hypot ilogb ldexp lgamma log log10
log1p log2 logb nextafter pow remainder scalbn sin sinh sqrt tan tgamma"""
_KINDS = {
    "does input or output": r"v?[fd]?(printf|scanf)(_chk)?|f?(puts|putc|getc|gets)|putchar|getchar|perror"
    r"|f?(read|write|open|close|flush|seek)|operator(<<|>>)|endl|print(ln)?|getline",
    "allocates or frees memory": r"[mc]alloc|realloc|free|aligned_alloc|posix_memalign|alloca|make_(unique|shared)"
    r"|(push|emplace|pop)_back|resize|reserve|insert|emplace|erase|assign|clear",
    "tells the threads apart": "omp_get_thread_num",
    "may throw an exception": "at|__throw.*",
}


def is_math(name: str) -> bool:
    name = name.removeprefix("__builtin_")
    return name in _INTEGER.split() or name in _MATH.split() or (name[-1:] == "f" and name[:-1] in _MATH.split())


def may_set_errno(name: str) -> bool:
    name = name.removeprefix("__builtin_")
    return name in _SETS_ERRNO.split() or name.removesuffix("f") in _SETS_ERRNO.split()


def only_reports(name: str) -> bool:
    """Whether it prints or ends the program, and writes to none of the program's data."""
    return bool(re.fullmatch(r"f?printf|f?puts|f?putc|putchar|fflush|operator<<|_?exit|_Exit|abort|terminate", name))


def objection(name: str) -> str:
    """Returns why a kernel cannot call the function, and what to do instead."""
    what = next((kind for kind, names in _KINDS.items() if re.fullmatch(names, name.lstrip("_"))), None)
    if what is None:
        return f"`{name}` is not known to run on a GPU. Write out what it does, or call it outside the loop."
    return f"`{name}` {what}, which a kernel cannot. Move it out of the loop."
