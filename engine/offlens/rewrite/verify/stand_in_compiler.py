"""Takes the command line of nvcc or hipcc, and builds for `runtime/stand_in/` with the host's C++ compiler.

It runs as a script, once for each file of a build, and so imports nothing of offlens.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_SOURCE_SUFFIXES = (".cu", ".hip", ".cpp", ".cc", ".cxx", ".c++", ".C", ".c")
_KEPT_WITH_VALUE = ("-I", "-D", "-U", "-L", "-l", "-include", "-imacros", "-isystem", "-iquote", "-idirafter")
_KEPT = (*_KEPT_WITH_VALUE, "-O", "-std=", "-f", "-m", "-Wl,", "-pthread", "-static-lib", "-no-pie", "-rdynamic")
_OF_THE_VENDOR = re.compile(
    r"-f(no-)?(gpu|hip|cuda|mad|tz)|-m(no-)?unsafe-fp|-maxrregcount|-lineinfo|-l(cuda|amdhip)"
    r"|-forward-unknown"
)
_DROPPED_WITH_VALUE = (
    *("-arch", "-code", "-gencode", "--generate-code", "-ccbin", "-Xptxas", "-Xnvlink", "-Xcudafe", "-diag-suppress"),
    *("-Xclang", "-mllvm", "-MF", "-MT", "--gpu-architecture", "--gpu-code", "-rdc", "--compiler-bindir"),
    *(
        "--ptxas-options",
        "-cudart",
        "--cudart",
        "-maxrregcount",
        "--maxrregcount",
        "--default-stream",
        "--diag-suppress",
    ),
)
_LAUNCH = re.compile(r"((?:\w+::)*\w+(?:<[^<>;]*>)?)\s*<<<([^;\"]*?)>>>(?=\s*\()")


@dataclass
class Command:
    words: list[str] = field(default_factory=list)  # for the host's compiler: options, objects and libraries
    sources: list[str] = field(default_factory=list)
    output: str = "a.out"
    links: bool = True


def parsed(arguments: Sequence[str]) -> Command:
    """Leaves out the options that only the vendor's compiler knows, and those for warnings."""
    command, words, has_language = Command(), _unwrapped(arguments), False
    for word in words:
        if word == "-o":
            command.output = next(words)
        elif word == "-c":
            command.links = False
        elif word == "-x":
            has_language = next(words) != "none"
        elif word == "-Xlinker":
            command.words.append(f"-Wl,{next(words)}")
        elif word in _DROPPED_WITH_VALUE:
            next(words)
        elif word in _KEPT_WITH_VALUE:
            command.words += (word, next(words))
        elif word in ("all-warnings", "cross-execution-space-call"):  # after nvcc's -Werror, which GCC's is not
            continue
        elif not word.startswith("-"):
            is_source = word.endswith(_SOURCE_SUFFIXES) or (has_language and not command.links)
            (command.sources if is_source else command.words).append(word)
        elif word.startswith(_KEPT) and not _OF_THE_VENDOR.match(word):
            command.words.append("-fopenmp" if word.startswith("-fopenmp=") else word)
    return command


def _unwrapped(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        name, _, value = word.partition("=")
        if name in ("-Xcompiler", "--compiler-options"):
            yield from re.split("[, ]+", (value or next(words)).strip())
        elif name in ("-std", "--std"):
            yield f"-std={value or next(words)}"
        else:
            yield word


def with_plain_launches(text: str) -> str:
    """Returns preprocessed text in which `kernel<<<blocks, threads>>>(arguments)` is C++."""
    return _LAUNCH.sub(r"::offlens_stand_in::launcher([=](const auto &...given) { \1(given...); }, \2)", text)


def build(compiler: Sequence[str], library: Path, command: Command) -> None:
    """`compiler` has the options that include the stand-in's header. Raises CalledProcessError."""
    host = [word for word in compiler if not word.startswith("-include")]
    options = [word for word in command.words if not word.endswith((".o", ".a", ".so"))]
    generating = [word for word in options if word.startswith(("-O", "-std=", "-f", "-m", "-pthread"))]
    with tempfile.TemporaryDirectory() as folder:
        objects = [f"{folder}/{at}.o" if command.links else command.output for at in range(len(command.sources))]
        for source, made in zip(command.sources, objects, strict=True):
            text = subprocess.check_output([*compiler, *options, "-w", "-fPIC", "-E", "-x", "c++", source])
            plain = Path(folder, "plain.ii")
            plain.write_text(with_plain_launches(text.decode("latin-1")), "latin-1")
            subprocess.check_call([*host, *generating, "-w", "-fPIC", "-c", plain, "-o", made])
        if command.links:  # with all symbols bound at the start, since kernels cannot reach the program's variables
            linking = [str(library), f"-Wl,-rpath,{library.parent}", "-Wl,-z,relro,-z,now", "-pthread", "-ldl"]
            subprocess.check_call([*host, *objects, *command.words, *linking, "-o", command.output])


if __name__ == "__main__":
    try:
        build(shlex.split(sys.argv[1]), Path(sys.argv[2]), parsed(sys.argv[3:]))
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
