"""Follows sources that are no longer where the debug information says."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path


@dataclass
class Relocation:
    search_folders: Sequence[Path] = ()
    moves: dict[str, str] = field(default_factory=dict)  # old folder to new

    def apply(self, path: str) -> str:
        """Where a path is now, going by the moves found so far."""
        if not os.path.exists(path):
            for old in sorted(self.moves, key=len, reverse=True):
                if Path(path).is_relative_to(old):
                    return os.path.realpath(os.path.join(self.moves[old], os.path.relpath(path, old)))
        return path

    def find(self, file: str) -> str | None:
        """Looks in the search folders for the file whose path ends most like the old one."""
        if os.path.isfile(known := self.apply(file)):
            return known
        old = Path(file)
        walked = chain.from_iterable(os.walk(folder.resolve()) for folder in self.search_folders)
        candidates = [Path(folder, old.name) for folder, _, names in walked if old.name in names]
        if not candidates:
            return None
        new = max(sorted(candidates), key=lambda path: _common_ending(path, old))
        shared = min(_common_ending(new, old), len(old.parents), len(new.parents)) - 1
        self.moves[str(old.parents[shared])] = str(new.parents[shared])
        return os.path.realpath(new)


def _common_ending(first: Path, second: Path) -> int:
    return len(os.path.commonprefix([first.parts[::-1], second.parts[::-1]]))
