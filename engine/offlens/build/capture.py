"""Records the commands of a build that writes no compilation database.

Bear needs a package of the system, and intercept-build drops link lines. `runtime/commands/commands.c` needs neither.
"""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from offlens.build import flags, runtime
from offlens.build.database import Entry
from offlens.common.files import write_atomically

_DRIVERS = (
    r"(^|/|-)(cc|CC|c\+\+|cpp|gcc|g\+\+|(amd)?clang(\+\+)?|icc|icpc|icx|icpx|nvcc|nvc|nvc\+\+|s?ccache"
    r"|gfortran|f77|f95|(amd)?flang|flang-new|ifort|ifx|nvfortran|ftn)(-[0-9.]+)?$"
)
_PREPROCESSOR = re.compile(r"(.*[/-])?cpp(-[0-9.]+)?")
_NO_BUILD = {"-S", "-M", "-MM", "-fsyntax-only", "-cc1", "-fc1"}
_PREPROCESSED_SUFFIXES = (".i", ".ii")
# The variables that a compiler takes folders from, and the option that says the same.
_SEARCH_PATHS = {"CPATH": "-I", "C_INCLUDE_PATH": "-isystem", "CPLUS_INCLUDE_PATH": "-isystem", "LIBRARY_PATH": "-L"}
_UNDER_NVCC = "_CUDART_"  # set for the host's compiler where nvcc starts it, with scratch files
_NVCC_BEFORE, _NVCC_AFTER = "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"


@dataclass(frozen=True)
class Captured:
    format: int = 1
    compilations: tuple[Entry, ...] = ()
    links: tuple[Entry, ...] = ()


def file_of(cache: Path) -> Path:
    """Returns the file of captured commands. It is outside the cache, since only a whole build would bring it back."""
    return cache.parent / "build-commands.json"


def captured(cache: Path) -> Captured:
    try:
        return msgspec.json.decode(file_of(cache).read_bytes(), type=Captured)
    except (OSError, msgspec.MsgspecError):
        return Captured()


@contextmanager
def capturing(cache: Path) -> Iterator[dict[str, str]]:
    """Gives the variables to run a build with. What it compiles is added to what earlier builds did."""
    with tempfile.TemporaryDirectory(dir=cache, prefix="run-") as folder:
        preload = runtime.preload("commands", os.environ)
        try:
            yield {
                "LD_PRELOAD": preload,
                "OFFLENS_CAPTURE": folder,
                "OFFLENS_DRIVERS": _DRIVERS,
                "OFFLENS_VARIABLES": " ".join([*_SEARCH_PATHS, _NVCC_BEFORE, _NVCC_AFTER, _UNDER_NVCC, "MAKEFLAGS"]),
                "OFFLENS_INHERIT": "1",
            }
        finally:
            files = sorted(Path(folder).iterdir(), key=lambda file: -file.stat().st_mtime_ns)
            commands = [_read_command(os.fsdecode(file.read_bytes())) for file in files]
            commands = [command for command in commands if _UNDER_NVCC not in command.variables]
            _remember(cache, list(_entries([command for command in commands if _NO_BUILD.isdisjoint(command.words)])))


@dataclass(frozen=True)
class _Command:
    directory: str
    words: tuple[str, ...]
    variables: Mapping[str, str]
    standard_output: str

    def path(self, word: str) -> str:
        return os.path.realpath(os.path.join(self.directory, word))

    @property
    def only_preprocesses(self) -> bool:
        return "-E" in self.words or bool(_PREPROCESSOR.fullmatch(self.words[0]))

    @property
    def sources(self) -> list[str]:
        """The words that name source files: by their suffix, or as any file that follows `-x LANGUAGE`."""
        suffixes, found, has_language = (".cu", *_PREPROCESSED_SUFFIXES, *flags.SOURCE_SUFFIXES), [], False
        for before, word in zip(self.words, self.words[1:], strict=False):
            if before == "-x" or word.startswith(("-xc", "-xf")):
                has_language = word != "none"
            elif word.startswith("-") or before in ("-o", "-MF", "-MT", "-include"):
                continue
            elif word.endswith(suffixes) or (has_language and os.path.isfile(self.path(word))):
                found.append(word)
        return found

    @property
    def make_variables(self) -> tuple[str, ...]:
        """The assignments that make passes on, as in `k -- CXX=g++ CXXFLAGS=-O2\\ -g`."""
        assignments = f" {self.variables.get('MAKEFLAGS', '')}".partition(" -- ")[2]
        words = re.findall(r"(?:\\.|\S)+", assignments)
        return tuple(sorted(re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words))

    def search_options(self, names: Sequence[str]) -> list[str]:
        """Returns options for the folders in those variables. An empty part of one means the current folder."""
        options = []
        for name in (name for name in names if self.variables.get(name)):
            options += [_SEARCH_PATHS[name] + self.path(folder) for folder in self.variables[name].split(":")]
        return options

    def arguments_for(self, source: str) -> tuple[str, ...]:
        """Returns the words, and the folders of headers that the environment adds for that source."""
        names = ["CPATH"]
        if not flags.is_fortran(source):
            says_cxx = "++" in os.path.basename(flags.compiler_of(self.words)) or {"c++", "-xc++"} & set(self.words)
            is_cxx = says_cxx or flags.is_cxx(source) or source.endswith(".cu")
            names.append("CPLUS_INCLUDE_PATH" if is_cxx else "C_INCLUDE_PATH")
        return (*self.words, *self.search_options(names))


def _read_command(record: str) -> _Command:
    settings, _, command = record.partition("\0\0")
    directory, standard_output, *assignments = settings.split("\0")
    variables = dict(assignment.split("=", 1) for assignment in assignments)
    compiler, *words = command.split("\0")
    if os.path.basename(compiler) == "nvcc":
        words = [*variables.get(_NVCC_BEFORE, "").split(), *words, *variables.get(_NVCC_AFTER, "").split()]
    return _Command(directory, flags.expanded([compiler, *words], directory), variables, standard_output)


def _entries(newest_first: Sequence[_Command]) -> Iterator[Entry]:
    preprocessed: dict[str, _Command] = {}
    for command in reversed(newest_first):
        if command.only_preprocesses and command.sources:
            output = flags.output_of(command.words) or [command.standard_output, *command.sources[1:]][-1]
            preprocessed[command.path(output)] = command
    for command in (command for command in newest_first if not command.only_preprocesses):
        named = flags.output_of(command.words)
        output = command.path(named) if named else ""
        for source in command.sources:
            yield Entry(command.directory, command.path(source), command.arguments_for(source), output=output)
            if first_step := preprocessed.get(command.path(source)):
                yield _in_one_step(first_step, command, output)
        if "-c" not in command.words:
            arguments = (*command.words, *command.search_options(["LIBRARY_PATH"]))
            program = output or os.path.join(command.directory, "a.out")
            yield Entry(command.directory, "", arguments, output=program, make_variables=command.make_variables)


def _in_one_step(preprocessing: _Command, compiling: _Command, output: str) -> Entry:
    """Returns the command that would compile the original source: `cc -DX -E a.c` and `cc -O2 a.i` give both flags."""
    source = preprocessing.sources[0]
    first = flags.without_output(preprocessing.arguments_for(source)[1:])
    # Macros given to the second step find nothing left to change.
    second = [word for word in flags.without_output(compiling.words[1:]) if not word.startswith(("-D", "-U"))]
    words = [word for word in (*first, *second) if word not in ("-E", "-fpreprocessed", *compiling.sources)]
    if flags.is_fortran(source):
        words.append("-cpp")
    if output:
        words += ["-o", output]
    return Entry(preprocessing.directory, preprocessing.path(source), (compiling.words[0], *words), output=output)


def _remember(cache: Path, newest_first: list[Entry]) -> None:
    before, latest = captured(cache), dict[tuple[str, str], Entry]()
    for entry in (*newest_first, *before.compilations, *before.links):
        latest.setdefault((entry.file, entry.output), entry)
    compilations = tuple(entry for entry in latest.values() if entry.file and os.path.exists(entry.file))
    links = tuple(entry for entry in latest.values() if not entry.file and os.path.exists(entry.output))
    if newest_first:
        write_atomically(file_of(cache), msgspec.json.encode(Captured(1, compilations, links)))
