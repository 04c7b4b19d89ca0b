"""The one place where a command line becomes flags for the twin. They are kept in GCC's spelling.

Only flags that change what the program means are kept, so one that clang lacks cannot stop the build.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from offlens.build import dialects
from offlens.common.errors import InputError
from offlens.common.files import limited

_WITH_PATH = ("-isystem", "-iquote", "-idirafter", "-include", "-imacros", "--sysroot=", "-I")
_WITH_VALUE = ("-D", "-U")
_PREFIXES = ("-std=", "-stdlib=", "-march=", "-mcpu=", "-mcmodel=", "-ffp-contract=", "-fpack-struct", "-fvisibility")
_WHOLE_WORDS = ("-pthread", "-ansi", "-trigraphs", "-fsingle-precision-constant", "-mlong-double-64", "-mms-bitfields")
_INSTRUCTION_SETS = ("sse", "ssse", "avx", "fma", "bmi", "popcnt", "lzcnt", "f16c", "aes", "pclmul")
_LACKED_SETS = ("avx512er", "avx512pf", "avx5124", "avx10", "sse2avx")  # GCC lists them for -march=native
_SWITCHES = frozenset(
    [
        "associative-math",
        "builtin",
        "char8_t",
        "common",
        "exceptions",
        "fast-math",
        "finite-math-only",
        "gnu89-inline",
        "math-errno",
        "ms-extensions",
        "openmp",
        "reciprocal-math",
        "rtti",
        "short-enums",
        "short-wchar",
        "signed-char",
        "signed-zeros",
        "strict-aliasing",
        "strict-overflow",
        "unsafe-math-optimizations",
        "unsigned-char",
        "wrapv",
    ]
)
CUDA = "--cuda"  # marks a unit of nvcc's
_NVCC_WITH_VALUE = ("-arch", "-code", "-gencode", "--gpu-architecture", "--gpu-code", "--generate-code", "-std")
FOR_NVCC = (CUDA, "--expt-", "-expt-", "--extended-lambda", "-extended-lambda", *_NVCC_WITH_VALUE[:-1])
_FOR_DPCPP = ("-fsycl", "-fp-model=")
_SKIPPED_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ", "-Xlinker", "-mllvm", "--param", "-include-pch")
_LONG_FORMS = {
    "--define-macro": "-D",
    "--include": "-include",
    "--include-directory": "-I",
    "--std": "-std=",
    "--sysroot": "--sysroot=",
    "--undefine-macro": "-U",
}
_DEEPEST_RESPONSE, _MOST_RESPONSE_BYTES = 16, 1 << 24
_LAUNCHERS = ("ccache", "sccache", "distcc")
_CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C", ".CC", ".cp")
_FORTRAN_SUFFIXES = tuple(
    case(f".{suffix}") for suffix in ("f", "for", "f77", "f90", "f95", "f03", "f08") for case in (str.lower, str.upper)
)
ALL_REALS_8 = "-freal-4-real-8"  # flang can widen only those that name no kind
_FORTRAN_KINDS = ("-fdefault-real-8", "-fdefault-double-8", "-fdefault-integer-8", ALL_REALS_8)
_FORTRAN_PREFIXES = (*_FORTRAN_KINDS, "-ffixed-form", "-ffree-form", "-ffixed-line-length", "-fconvert=")
_FORTRAN_SWITCHES = ("-cpp", "-nocpp", "-fbackslash", "-fno-automatic", "-fno-underscoring", "-ffast-math", "-fopenmp")
SOURCE_SUFFIXES = (".c", *_CXX_SUFFIXES, *_FORTRAN_SUFFIXES)


def is_cxx(file: str) -> bool:
    return file.endswith(_CXX_SUFFIXES)


def is_fortran(file: str) -> bool:
    return file.endswith(_FORTRAN_SUFFIXES)


def expanded(arguments: Sequence[str], directory: str, depth: int = 0) -> tuple[str, ...]:
    """Returns the arguments with each `@file` replaced by the words in that file."""
    words: list[str] = []
    for word in arguments:
        file = Path(directory, word[1:])
        is_response = word.startswith("@") and file.is_file()
        words += expanded(_response(file, depth), directory, depth + 1) if is_response else [word]
    return tuple(words)


def _response(file: Path, depth: int) -> list[str]:
    remedy = "Have your build system write it again."
    if depth == _DEEPEST_RESPONSE:
        raise InputError(f"{file} is a response file within {depth} others. {remedy}")
    text = limited(file, _MOST_RESPONSE_BYTES, remedy).read_text(encoding="utf-8-sig", errors="replace")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{file} cannot be read as a response file: {error}. {remedy}") from error


def output_of(arguments: Sequence[str]) -> str:
    return next((value for option, value in zip(arguments, arguments[1:], strict=False) if option == "-o"), "")


def without_output(arguments: Sequence[str]) -> list[str]:
    return [word for before, word in zip(("", *arguments), arguments, strict=False) if "-o" not in (before, word)]


def with_absolute_path(word: str, directory: str) -> str:
    """Returns a word of a link line with its path made absolute: `-Llib` and `lib/a.a` change, `-lm` does not."""
    option = "-L" if word.startswith("-L") else ""
    return word if word.startswith("-l") else option + os.path.join(directory, word.removeprefix(option))


def for_clang(flags: Sequence[str]) -> list[str]:
    """Returns the flags as clang's driver takes them, without those for DPC++ and nvcc.

    The driver would take GCC's precompiled header for its own, so `-include` goes past it.
    """
    words = []
    for flag in flags:
        if flag.startswith("-include"):
            words += ["-Xclang", "-include", "-Xclang", flag.removeprefix("-include")]
        elif flag == "-fsingle-precision-constant":
            words += ["-Xclang", "-cl-single-precision-constant"]
        elif not flag.startswith((*_FOR_DPCPP, *FOR_NVCC)):
            words.append(flag)
    return words


def for_flang(flags: Sequence[str]) -> list[str]:
    """Returns the flags as flang takes them. OpenMP is left out, so that one thread does all the work."""
    words = []
    for flag in flags:
        if flag == ALL_REALS_8:
            words += ["-fdefault-real-8", "-fdefault-double-8"]
        elif not flag.startswith(("-fopenmp", "-pthread", "-mcmodel")):
            words.append(flag)
    return words


def as_recorded(arguments: Sequence[str], recorded: Sequence[str]) -> tuple[str, ...]:
    """Returns a command with OpenMP and Fortran's kinds as GCC recorded them in the binary, which is never stale."""
    settled = ("-fopenmp", *_FORTRAN_KINDS)
    kept = [word for word in arguments if word not in settled or word in recorded]
    return (*kept, *(word for word in recorded if word in settled and word not in kept))


def compiler_of(arguments: Sequence[str]) -> str:
    return next((word for word in arguments if os.path.basename(word) not in _LAUNCHERS), "")


def twin_flags(arguments: Sequence[str], resolve: Callable[[str], str], fortran: bool = False) -> tuple[str, ...]:
    """Returns the flags of a command that change what the program means. `resolve` makes its paths absolute."""
    arguments = list(dialects.in_gcc_spelling(arguments, fortran))
    kept = tuple(_kept(_short_forms(iter(arguments)), resolve))
    if not fortran:
        return kept
    own = (word for word in arguments if word.startswith(_FORTRAN_PREFIXES) or word in _FORTRAN_SWITCHES)
    return (*(flag for flag in kept if flag.startswith(("-D", "-U", "-I", "-mcmodel="))), *own)


def nvcc_flags(arguments: Sequence[str], directory: str, resolve: Callable[[str], str]) -> tuple[str, ...]:
    """Returns `twin_flags` for a command of nvcc, and the options that nvcc needs itself.

    nvcc takes a value after `=` or a space, and passes that of -Xcompiler on.
    """
    words, given = list[str](), iter(arguments)
    for word in given:
        option, _, value = word.partition("=")
        if option in ("--options-file", "-optf"):
            words += expanded([f"@{value or next(given, '')}"], directory)
        elif option in ("-Xcompiler", "--compiler-options", "-isystem"):
            if option == "-isystem":
                words.append(option)
            words += (value or next(given, "")).split(",")
        else:
            words.append(f"{word}={next(given, '')}" if word in _NVCC_WITH_VALUE else word)
    return (*twin_flags(words, resolve), *(word for word in words if word.startswith(FOR_NVCC)))


def _short_forms(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        option, _, value = word.partition("=")
        if option in _LONG_FORMS:
            yield _LONG_FORMS[option] + (value or next(words, ""))
        elif word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif word not in ("-Xclang", "-Xpreprocessor"):
            yield word


def _kept(words: Iterator[str], resolve: Callable[[str], str]) -> Iterator[str]:
    for word in words:
        if word in _SKIPPED_WITH_VALUE:
            next(words, None)
        elif option := next((option for option in _WITH_PATH if word.startswith(option)), None):
            path = word[len(option) :] or next(words, "")
            is_searched = option in ("-include", "-imacros") and not os.path.exists(resolve(path))
            yield option + (path if is_searched else resolve(path))
        elif word.startswith(_WITH_VALUE):
            yield word if len(word) > 2 else word + next(words, "")
        elif _changes_meaning(word) or word.startswith(_FOR_DPCPP):
            yield word


def _changes_meaning(word: str) -> bool:
    name = word[2:].removeprefix("no-")
    if word in _WHOLE_WORDS or word.startswith(_PREFIXES):
        return True
    if word.startswith("-m"):
        return name.startswith(_INSTRUCTION_SETS) and not name.startswith(_LACKED_SETS) and "split" not in name
    return word.startswith("-f") and name in _SWITCHES


def system_folders(flags: Sequence[str]) -> tuple[str, ...]:
    """Returns the folders of `-isystem`, whose headers the build itself declares not to be the user's."""
    return tuple(flag.removeprefix("-isystem") for flag in flags if flag.startswith("-isystem"))


def header_flags(flags: Sequence[str]) -> tuple[str, ...]:
    return tuple(flag for flag in flags if flag.startswith(("--sysroot", "-stdlib=")) or flag in ("-fopenmp", "-fsycl"))


def is_unoptimised(arguments: Sequence[str]) -> bool:
    levels = [word for word in arguments if word.startswith("-O")]
    return not levels or levels[-1] in ("-O0", "-Og")


def is_cxx98(flags: Sequence[str]) -> bool:
    """Whether they ask for C++ without lambdas and alias templates."""
    return any(re.fullmatch(r"-std=(c|gnu)\+\+(98|03)|-ansi", flag) for flag in flags)
