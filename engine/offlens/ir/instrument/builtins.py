"""OpenCL's built-in functions: C that does the work of each on the host, and the operations that it stands for.

In the C, `A`, `B` and `C` are the arguments, and `a`, `b` and `c` their lanes number `k`. `R` is the result's type and
`r` that of its lanes. `runtime/opencl/builtins.h` has the macros.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from offlens.ir import library
from offlens.ir.text.layout import bits, sequence
from offlens.ir.text.spir import BuiltIn, built_in

_C_TYPES = {"void": "void", "ptr": "char *", "half": "_Float16", "float": "float", "double": "double", "i1": "_Bool"}
_C_TYPES |= {"i8": "signed char", "i16": "signed short", "i32": "signed int", "i64": "signed long"}
_IN_LIBM = (
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor ilogb lgamma log log10 "
    "log1p log2 logb rint round sin sinh sqrt tan tanh tgamma trunc"
)
_OF_TWO_IN_LIBM = "atan2 copysign fdim fmax fmin fmod hypot ldexp pow remainder"
# The value of a lane, and its operations if they are not one of the class that the name has in `library.py`.
_LANES: dict[str, tuple[str, str]] = {name: (f"__builtin_{name}(a)", "") for name in _IN_LIBM.split()}
_LANES |= {name: (f"__builtin_{name}(a, b)", "") for name in _OF_TWO_IN_LIBM.split()}
_LANES |= {f"{name}pi": (f"__builtin_{name}(PI * a)", "trig") for name in ("sin", "cos", "tan")}
_LANES |= {f"{name}pi": (f"__builtin_{name}(a) / PI", "special") for name in ("asin", "acos", "atan")}
_LANES |= dict.fromkeys(("mad", "fma"), ("a * b + c", "fma"))
_LANES |= dict.fromkeys(("powr", "pown"), ("__builtin_pow(a, b)", "pow"))
_LANES |= {
    "atan2pi": ("__builtin_atan2(a, b) / PI", "special"),
    "exp10": ("__builtin_pow(10, a)", ""),
    "rootn": ("__builtin_copysign(__builtin_pow(__builtin_fabs(a), 1.0 / b), a)", "pow"),
    "rsqrt": ("1 / __builtin_sqrt(a)", "sqrt"),
    "recip": ("1 / a", "div"),
    "divide": ("a / b", "div"),
    "nextafter": ("sizeof a == 4 ? __builtin_nextafterf(a, b) : __builtin_nextafter(a, b)", ""),
    "nan": ('__builtin_nan("")', ""),
    "maxmag": ("__builtin_fabs(a) > __builtin_fabs(b) ? a : b", ""),
    "minmag": ("__builtin_fabs(a) < __builtin_fabs(b) ? a : b", ""),
    "fract": ("(OUT(r, B) = __builtin_floor(a), a - __builtin_floor(a))", ""),
    "modf": ("(OUT(r, B) = __builtin_trunc(a), a - __builtin_trunc(a))", ""),
    "frexp": ("__builtin_frexp(a, &OUT(int, B))", ""),
    "sincos": ("(OUT(r, B) = __builtin_cos(a), __builtin_sin(a))", ""),
    "min": ("MIN(a, b)", ""),
    "max": ("MAX(a, b)", ""),
    "clamp": ("MIN(MAX(a, b), c)", ""),
    "mix": ("a + (b - a) * c", "add fma"),
    "step": ("b >= a", "compare"),
    "smoothstep": ("smooth((c - a) / (b - a))", "add add div simple fma mul mul"),
    "sign": ("(a > 0) - (a < 0)", "compare"),
    "degrees": ("a * (180 / PI)", "mul"),
    "radians": ("a * (PI / 180)", "mul"),
    "abs": ("a < 0 ? -a : a", ""),
    "abs_diff": ("a < b ? b - a : a - b", ""),
    "add_sat": ("__builtin_elementwise_add_sat(a, b)", ""),
    "sub_sat": ("__builtin_elementwise_sub_sat(a, b)", ""),
    "hadd": ("(a >> 1) + (b >> 1) + (a & b & 1)", "add add"),
    "rhadd": ("(a >> 1) + (b >> 1) + ((a | b) & 1)", "add add"),
    "mul24": ("a * b", "mul"),
    "mad24": ("a * b + c", "mul add"),
    "mul_hi": ("(Wide)a * b >> BITS(a)", "mul"),
    "mad_hi": ("((Wide)a * b >> BITS(a)) + c", "mul add"),
    "rotate": ("RAW(a) << (b & (BITS(a) - 1)) | RAW(a) >> (-b & (BITS(a) - 1))", ""),
    "upsample": ("RAW(a) << BITS(a) | RAW(b)", ""),
    "clz": ("a ? __builtin_clzl(RAW(a)) - 64 + BITS(a) : BITS(a)", ""),
    "ctz": ("a ? __builtin_ctzl(RAW(a)) : BITS(a)", ""),
    "popcount": ("__builtin_popcountl(RAW(a))", ""),
    "select": ("(N > 1 ? RAW(c) >> (BITS(c) - 1) : c != 0) ? b : a", "compare"),
    "bitselect": ("UNPACK(r, (PACK(a) & ~PACK(c)) | (PACK(b) & PACK(c)))", "compare"),
    "shuffle": ("A[b % LENGTH(A)]", "compare"),
    "shuffle2": ("(c / LENGTH(A) % 2 ? B : A)[c % LENGTH(A)]", "compare"),
    "cross": ("k < 3 ? A[(k + 1) % 3] * B[(k + 2) % 3] - A[(k + 2) % 3] * B[(k + 1) % 3] : 0", "mul fma"),
}
_TESTS = {"isequal": "a == b", "isnotequal": "a != b", "isordered": "a == a && b == b"}
_TESTS |= {name: f"__builtin_{name}(a)" for name in ("isnan", "isinf", "isfinite", "isnormal", "signbit")}
_COMPARISONS = ("isgreater", "isgreaterequal", "isless", "islessequal", "islessgreater", "isunordered")
_TESTS |= {name: f"__builtin_{name}(a, b)" for name in _COMPARISONS}
_LANES |= {name: (f"({test}) ? N > 1 ? -1 : 1 : 0", "compare") for name, test in _TESTS.items()}
# A sum over the lanes, what is made of it, the operations per lane, and those of the end.
_SUMS = {
    "dot": ("a * b", "sum", "fma", ""),
    "length": ("a * a", "__builtin_sqrt(sum)", "fma", "sqrt"),
    "distance": ("(a - b) * (a - b)", "__builtin_sqrt(sum)", "fma add", "sqrt"),
    "normalize": ("a * a", "sum ? A / (r)__builtin_sqrt(sum) : A", "fma mul", "sqrt"),
    "any": ("a < 0", "sum > 0", "compare", ""),
    "all": ("a >= 0", "sum == 0", "compare", ""),
}
_QUERIES = {
    "work_dim": "G.dimensions",
    "global_size": "A < 3 ? G.global_size[A] : 1",
    "global_id": "A < 3 ? ID(A) + G.offset[A] : 0",
    "global_offset": "A < 3 ? G.offset[A] : 0",
    "local_size": "A < 3 ? G.local_size[A] : 1",
    "enqueued_local_size": "A < 3 ? G.enqueued_size[A] : 1",
    "local_id": "A < 3 ? I.local[A] : 0",
    "num_groups": "A < 3 ? G.groups[A] : 1",
    "group_id": "A < 3 ? G.group[A] : 0",
    "global_linear_id": "ID(0) + G.global_size[0] * (ID(1) + G.global_size[1] * ID(2))",
    "local_linear_id": "I.linear",
    "max_sub_group_size": "G.sub_group_size",
    "sub_group_size": "MIN(G.sub_group_size, G.items - I.linear + LANE)",
    "num_sub_groups": "(G.items - 1) / G.sub_group_size + 1",
    "enqueued_num_sub_groups": "(G.items - 1) / G.sub_group_size + 1",
    "sub_group_id": "I.linear / G.sub_group_size",
    "sub_group_local_id": "LANE",
}
_UPDATES = {"add": "x + y", "sub": "x - y", "mul": "x * y", "min": "MIN(x, y)", "max": "MAX(x, y)", "and": "x & y"}
_UPDATES |= {"or": "x | y", "xor": "x ^ y", "inc": "x + 1", "dec": "x - 1", "xchg": "y", "exchange": "y"}
_UPDATES |= {"cmpxchg": "x == y ? C : x", "logical_and": "x && y", "logical_or": "x || y"}
_IDENTITIES = {"mul": "1", "and": "-1", "logical_and": "1", "min": "MOST(r)", "max": "LEAST(r)"}
_SHUFFLES = {"shuffle": "B", "shuffle_xor": "LANE ^ B", "shuffle_up": "LANE - B", "shuffle_down": "LANE + B"}
_ROUNDINGS = {"e": "__builtin_rint", "p": "__builtin_ceil", "n": "__builtin_floor"}
_IDLE = ("mem_fence", "read_mem_fence", "write_mem_fence", "atomic_work_item_fence", "prefetch")
_BARRIERS = {"barrier": 0, "work_group_barrier": 0, "wait_group_events": 0, "sub_group_barrier": 1}
_CONVERSION = re.compile(r"convert_(u?)[a-z]+\d*(_sat)?(?:_rt(\w))?")
_VECTOR_ACCESS = re.compile(r"v(load|store)(a?)(_half)?\d*(?:_rt\w)?")
_ATOMIC = re.compile(r"atom(?:ic)?_(?:fetch_)?(\w+?)(?:_explicit)?")
_COLLECTIVE = re.compile(r"(?:intel_)?(work|sub)_group_(?:non_uniform_)?(\w+)")
_SCAN = re.compile(r"(reduce|scan_inclusive|scan_exclusive)_(\w+)")
_PARTS = {"reduce": "OFFLENS_TOTAL", "scan_inclusive": "OFFLENS_INCLUSIVE", "scan_exclusive": "OFFLENS_EXCLUSIVE"}


@dataclass(frozen=True)
class Definition:
    text: str = ""
    operations: dict[str, int] = field(default_factory=dict)
    is_barrier: bool = False
    is_load: bool = False


def _lanes(kind: str) -> tuple[int, str]:
    return sequence(kind) or (1, kind)


def define(symbol: str, result: str, parameters: Sequence[str]) -> Definition | None:
    """Returns the C and the operations of a built-in with these IR types, or None if it is not known."""
    if any(_lanes(kind)[1] not in _C_TYPES for kind in (result, *parameters)):
        return None
    return _Function(symbol, built_in(symbol), result, parameters).definition()


class _Function:
    def __init__(self, symbol: str, facts: BuiltIn, result: str, parameters: Sequence[str]) -> None:
        self._symbol, self._facts, self._result, self._parameters = symbol, facts, result, parameters
        self._is_result_unsigned = facts.is_unsigned
        self._first = _lanes(parameters[0] if parameters else result)

    def definition(self) -> Definition | None:
        name = self._facts.name.removeprefix("__devicelib_")
        for prefix in ("native_", "half_", "fast_"):
            name = name.removeprefix(prefix)
        if name not in _LANES and library.math_class(name):
            name = name[:-1]  # sinf
        if name in _LANES:
            return self._by_lane(_LANES[name][0], _LANES[name][1] or library.math_class(name) or "simple")
        if name in _SUMS:
            return self._sum(*_SUMS[name])
        if query := _QUERIES.get(name.removeprefix("get_")):
            return Definition(self._text(f"return {query};"))
        if name in _BARRIERS:
            return Definition(self._text(f"offlens_barrier({_BARRIERS[name]});"), is_barrier=True)
        if name in _IDLE or name.startswith(("__itt_", "__spirv_ocl_prefetch")):
            return Definition(self._text(""))
        if name in ("to_global", "to_local", "__to_global", "__to_local"):
            return Definition(self._text("return A;"))
        if name == "async_work_group_copy":
            return Definition(self._text(f"if (!I.linear) copy_elements(A, B, C, {self._facts.size_bytes}); return D;"))
        for pattern, make in (
            (_CONVERSION, self._conversion),
            (_VECTOR_ACCESS, self._vector_access),
            (_ATOMIC, self._atomic),
            (_COLLECTIVE, self._collective),
        ):
            if found := pattern.fullmatch(name):
                return make(found)
        return None

    def _c_type(self, kind: str, is_unsigned: bool) -> str:
        lanes, element = _lanes(kind)
        scalar = _C_TYPES[element].replace("signed", "unsigned") if is_unsigned else _C_TYPES[element]
        return f"VECTOR({scalar}, {lanes})" if lanes > 1 else scalar

    def _text(self, body: str, helper: str = "") -> str:
        """Returns the function's C, after any `helper`. Both may use the macros `R`, `r` and `N`."""
        lanes, element = _lanes(self._result)
        types = (self._c_type(kind, self._facts.is_unsigned) for kind in self._parameters)
        parameters = ", ".join(f"{kind} {letter}" for kind, letter in zip(types, "ABCDEFH", strict=False))
        macros = {"R": self._result, "r": element}
        lines = [f"#define {name} {self._c_type(kind, self._is_result_unsigned)}" for name, kind in macros.items()]
        lines += [f"#define N {lanes}", helper, f"R {self._symbol}({parameters or 'void'}) {{ {body} }}"]
        return "\n".join([*lines, "#undef R", "#undef r", "#undef N", ""])

    def _operations(self, classes: str, lanes: int, element: str = "") -> dict[str, int]:
        element = element or self._first[1]
        if element.startswith("i"):
            precision, classes = "int32" if bits(element) <= 32 else "int64", classes.replace("simple", "add")
        else:
            precision = "fp64" if element == "double" else "fp32"
        return {f"{precision}.{kind}": lanes * classes.split().count(kind) for kind in classes.split()}

    def _each_lane(self, lanes: int, statement: str) -> str:
        own = []
        for kind, letter in zip(self._parameters, "ABC", strict=False):
            width = _lanes(kind)[0]
            lane = f"{letter}[k % {width}]" if width > 1 else letter
            own.append(f"__auto_type {letter.lower()} = {lane};")
        return f"for (int k = 0; k < {lanes}; k++) {{ {' '.join(own)} {statement}; }}"

    def _by_lane(self, value: str, classes: str, element: str = "", helper: str = "") -> Definition:
        lanes = _lanes(self._result)[0]
        body = self._each_lane(lanes, f"result[k] = {value}" if lanes > 1 else f"result = {value}")
        text = self._text(f"R result; {body} return result;", helper)
        return Definition(text, self._operations(classes, lanes, element))

    def _sum(self, term: str, value: str, classes: str, last: str) -> Definition:
        text = self._text(f"double sum = 0; {self._each_lane(self._first[0], f'sum += {term}')} return {value};")
        operations = self._operations(classes, self._first[0]) | self._operations(last, 1)
        for fused in [kind for kind in operations if kind.endswith("fma")]:  # the first term is added to nothing
            operations[fused] -= 1
            operations[fused[:-3] + "mul"] = operations.get(fused[:-3] + "mul", 0) + 1
        return Definition(text, operations)

    def _conversion(self, found: re.Match[str]) -> Definition:
        self._is_result_unsigned = bool(found[1])
        source, target = self._first[1], _lanes(self._result)[1]
        value = f"{_ROUNDINGS.get(found[3], '')}(a)" if target[0] == "i" != source[0] else "a"
        if found[2]:
            value = f"SATURATED(r, {value})"
        real = max((kind for kind in (source, target) if kind[0] != "i"), key="double".__eq__, default="")
        return self._by_lane(value, "convert" if real else "", real)

    def _vector_access(self, found: re.Match[str]) -> Definition:
        is_load = found[1] == "load"
        lanes, element = _lanes(self._result) if is_load else self._first
        stored, step = _C_TYPES["half" if found[3] else element], 4 if lanes == 3 and found[2] else lanes
        address = f"({stored} *){'B' if is_load else 'C'} + {'A' if is_load else 'B'} * {step}"
        head = f"{stored} *at = TOUCH({address}, {lanes} * sizeof *at, OFFLENS_{found[1].upper()});"
        loop, lane = f"for (int k = 0; k < {lanes}; k++)", "[k]" if lanes > 1 else ""
        body = f"R result; {loop} result{lane} = at[k]; return result;" if is_load else f"{loop} at[k] = A{lane};"
        return Definition(self._text(head + body), is_load=is_load)

    def _atomic(self, found: re.Match[str]) -> Definition | None:
        if found[1] == "load":
            return Definition(self._text("return AT(R, A, OFFLENS_LOAD);"), is_load=True)
        if found[1] in ("store", "init"):
            return Definition(self._text("AT(__typeof__(B), A, OFFLENS_STORE) = B;"))
        if found[1].startswith("compare_exchange"):
            return Definition(self._text("COMPARE_AND_SWAP(__typeof__(C));"), is_load=True)
        if found[1] not in _UPDATES:
            return None
        operand = ", y = B" if len(self._parameters) > 1 else ""
        body = f"R *at = &AT(R, A, OFFLENS_ATOMIC), x = *at{operand}; *at = {_UPDATES[found[1]]}; return x;"
        return Definition(
            self._text(body), self._operations("add" if found[1] in ("add", "sub") else "", 1, self._result)
        )

    def _collective(self, found: re.Match[str]) -> Definition | None:
        scope, name = int(found[1] == "sub"), found[2]
        if name in ("any", "all"):
            helper = f"COMBINE({self._symbol}, {_UPDATES['logical_or' if name == 'any' else 'logical_and']})"
            value = f"SCAN({self._symbol}, {scope}, OFFLENS_TOTAL, a != 0, 0)"
            return self._by_lane(value, "compare", helper=helper)
        if (scan := _SCAN.fullmatch(name)) and scan[2] in _UPDATES:
            value = f"SCAN({self._symbol}, {scope}, {_PARTS[scan[1]]}, a, {_IDENTITIES.get(scan[2], '0')})"
            classes = scan[2] if scan[2] in ("add", "mul") else "compare"
            return self._by_lane(value, classes, helper=f"COMBINE({self._symbol}, {_UPDATES[scan[2]]})")
        if name == "broadcast":
            linear = ("B", "G.local_size[0] * C", "G.local_size[0] * G.local_size[1] * D")[: len(self._parameters) - 1]
            return self._by_lane(f"EXCHANGE({scope}, a, {' + '.join(linear)})", "")
        if name in _SHUFFLES:  # Intel's take a second value, for the lanes that fall off the end
            source = _SHUFFLES[name].replace("B", "ABC"[len(self._parameters) - 1])
            return self._by_lane(
                f"EXCHANGE(1, {'b' if name == 'shuffle_up' and self._parameters[2:] else 'a'}, {source})", ""
            )
        return None
