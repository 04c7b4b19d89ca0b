"""What a CMake build folder says about itself: its options and its targets."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from offlens.build import database
from offlens.common.source_text import read_source

NAME = "CMakeCache.txt"
_ENTRY = re.compile(r'^"?([\w.+-]+)"?:([A-Z]+)=(.*)$', re.MULTILINE)
_TARGET = re.compile(r"CMakeFiles/([^/]+)\.dir/")
# Of CMake's own variables, those that a user sets.
_USERS = re.compile(
    r"CMAKE_(BUILD_TYPE|PREFIX_PATH|TOOLCHAIN_FILE|\w+_STANDARD|(C|CXX|CUDA|Fortran)_FLAGS|(EXE|SHARED)_LINKER_FLAGS"
    r"|CUDA_HOST_COMPILER)"
)
_USUAL_FLAGS = ("-g", "-O3 -DNDEBUG", "-O2 -g -DNDEBUG", "-Os -DNDEBUG")  # of the four build types
_USUAL_GENERATOR = "Unix Makefiles"


class CMakeCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        entries = _ENTRY.findall(read_source(folder / NAME))
        self._types = {name: kind for name, kind, _ in entries}
        self.values: dict[str, str] = {name: value for name, _, value in entries}
        self.source_folder = os.path.realpath(self.values.get("CMAKE_HOME_DIRECTORY", folder))
        listing = folder / database.NAME
        self._commands = database.read_database(listing) if listing.is_file() else []

    @property
    def generator_options(self) -> list[str]:
        """One with several configurations puts programs elsewhere, so the usual one takes its place."""
        generator = self.values.get("CMAKE_GENERATOR", _USUAL_GENERATOR)
        return [] if generator == _USUAL_GENERATOR or "Multi" in generator else ["-G", generator]

    def options(self) -> dict[str, str]:
        """Returns the entries that the user has set or could have, without those that CMake found out."""
        return {name: value for name, value in self.values.items() if self._is_option(name, value)}

    def _is_option(self, name: str, value: str) -> bool:
        kind = self._types[name]
        if kind in ("INTERNAL", "STATIC") or not value or value.endswith("NOTFOUND"):
            return False
        if Path(value).is_relative_to(self.folder):
            return False
        if not name.startswith("CMAKE_"):
            return f"{name}-ADVANCED" not in self.values
        build_type = self.values.get("CMAKE_BUILD_TYPE", "").upper()
        if re.fullmatch(f"CMAKE_(C|CXX|CUDA|Fortran)_FLAGS_{re.escape(build_type)}", name):
            return value not in _USUAL_FLAGS
        return bool(_USERS.fullmatch(name)) or kind == "UNINITIALIZED"

    def targets_of(self, file: str) -> dict[str, bool]:
        """Returns the targets that compile a file, each with whether it is defined in a subfolder."""
        return dict(self._listed_targets(file)) or dict(self._built_targets(file))

    def _listed_targets(self, file: str) -> Iterator[tuple[str, bool]]:
        for entry in (entry for entry in self._commands if entry.file == file):
            for word in entry.arguments:
                if found := _TARGET.search(word):
                    yield found[1], found.start() > 0 or Path(entry.directory).resolve() != self.folder

    def _built_targets(self, file: str) -> Iterator[tuple[str, bool]]:
        for built in self.folder.rglob("*.o"):
            found = _TARGET.search(str(built.relative_to(self.folder)))
            tail = found.string[found.end() :].replace("__/", "") if found else ""
            if found and f"{file}.o".endswith(f"/{tail}"):
                yield found[1], found.start() > 0
