"""Names kernels, and finds the line of each in the user's files."""

import ctypes
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, islice
from pathlib import Path

from offlens.build.flags import SOURCE_SUFFIXES
from offlens.common.places import Place
from offlens.common.source_text import read_source

_SUFFIXES = (".cl", ".ocl", ".clcpp", ".h", ".hpp", ".inc", ".py", *SOURCE_SUFFIXES)
_MOST_FILES, _MOST_BYTES = 20_000, 4 << 20
_KERNEL_OF_A_PORT = re.compile(r"offlens::with_cuda::kernel<offlens::with_cuda::Nest<[\d, ]+>, (?P<function>.+)")
_LAUNCH = re.compile(r"\b(parallel_for\w*|single_task)\b")


def lines_of(file: str | Path) -> list[str]:
    return read_source(file).split("\n")


def demangled(symbol: str) -> str:
    if not symbol.startswith("_Z"):
        return symbol
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    name: bytes | None = demangle(symbol.encode(), None, None, None)
    return name.decode(errors="replace").removeprefix("typeinfo name for ") if name else symbol


def imported_name(symbol: str) -> str:
    """The name of a kernel in a vendor's export. That of a CUDA port is called after the function that launches it."""
    name = demangled(symbol).replace("(anonymous namespace)::", "").partition("(")[0].removeprefix("void ")
    if found := _KERNEL_OF_A_PORT.match(name):
        return found["function"].removesuffix("::{lambda")
    return name.removesuffix(".kd").strip() or symbol


def sycl_name(symbol: str, place: Place | None) -> str:
    """The name that the user gave it, or else the function that launches it. SYCL wraps some kernels in its own."""
    name = demangled(symbol).replace("(anonymous namespace)::", "")
    if place and name.startswith(("sycl::", "_Z")):
        own = place.function.partition("::")[0] if place.function.startswith("_Z") else place.function
        name = demangled(own).replace("(anonymous namespace)::", "")
    if local := re.fullmatch(r".*\{lambda.*::(\w+)", name):
        return local[1]
    return re.split(r"\(|::\{?lambda", name)[0] or name


def launch_place(first: Place) -> Place | None:
    """Returns the place of the `parallel_for` around a kernel's first statement, or else of that statement."""
    if not os.path.isfile(first.file):
        return None
    above = lines_of(first.file)[: first.line]
    text = "\n".join(line.partition("//")[0] for line in (*above[:-1], "".join(above[-1:])[: first.column]))
    for found in reversed(list(_LAUNCH.finditer(text))):
        if (
            min(
                accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text[found.end() :])),
                default=0,
            )
            > 0
        ):
            return _place_at(text, found.start(), first)
    return first


def _place_at(text: str, offset: int, place: Place) -> Place:
    return replace(place, line=text.count("\n", 0, offset) + 1, column=offset - text.rfind("\n", 0, offset))


class Finder:
    """Looks for OpenCL C in files, where it may also be a string."""

    def __init__(self, folders: Sequence[str | Path]) -> None:
        self._folders = folders
        self._texts = cache(self._read)

    def _files(self) -> Iterator[str]:
        for folder in dict.fromkeys(map(os.path.realpath, self._folders)):
            for parent, folders, names in os.walk(folder):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                yield from (os.path.join(parent, name) for name in sorted(names))

    def _read(self) -> dict[str, str]:
        files = (file for file in islice(self._files(), _MOST_FILES) if file.endswith(_SUFFIXES))
        readable = (
            file
            for file in files
            if os.path.isfile(file) and os.access(file, os.R_OK) and os.path.getsize(file) < _MOST_BYTES
        )
        return {file: text for file in readable if "kernel" in (text := read_source(file))}

    def place(self, name: str, source: str) -> Place | None:
        """Returns where a kernel is written. Of several with its name, the one most like the source that OpenCL got."""
        head = re.compile(rf"(?:__)?kernel\b[^;{{}}]{{0,200}}?\bvoid\s+{re.escape(name)}\s*\(")
        given, best = "".join(source.split()), None
        for file, text in self._texts().items():
            for found in head.finditer(text) if name in text else ():
                following = ("".join(line.split()) for line in text[found.start() :].split("\n", 20)[:20])
                likeness = sum(len(line) for line in following if line.strip('"').removesuffix("\\n") in given)
                if best is None or likeness > best[0]:
                    best = likeness, _place_at(text, found.start(), Place(os.path.realpath(file), 0, 0, name))
        return best[1] if best else None
