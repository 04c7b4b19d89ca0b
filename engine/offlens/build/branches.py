"""Which branches of the user's conditionals a compiler takes.

The compiler preprocesses a copy of the user's files that has only their directives, and a mark at each group and
branch. That works alike for every language and compiler, and shows a branch that is taken even if it is empty.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offlens.build import toolchain
from offlens.build.conditionals import Branch, Definition, Outline
from offlens.build.copies import Copies
from offlens.common.source_text import read_source

_EVENT = re.compile(r"^\s*(?:offlens_(reached|taken)_(\d+)|#(define|undef) (.*))", re.MULTILINE)
_KEPT = ("if", "el", "endif", "define", "undef", "include")
_KEPT_PRAGMAS = ("once", "push_macro", "pop_macro")


@dataclass
class Choices:
    """The branches that one compiler takes, and what it tested on the way."""

    taken: set[Branch] = field(default_factory=set)
    # For each condition that was evaluated, its macros, and those of them that nothing had defined or undefined.
    tested: dict[Branch, list[str]] = field(default_factory=dict)
    unset: dict[Branch, list[str]] = field(default_factory=dict)

    @staticmethod
    def of_everything(outlines: Collection[Outline]) -> "Choices":
        """Returns what must be assumed of a compiler that could not be asked."""
        tested = {branch: branch.tested for outline in outlines for branch in outline.conditionals}
        return Choices({branch for outline in outlines for branch in outline.whole.with_inner()}, tested, tested)


class Skeleton:
    """The user's files with only their directives and our marks, in a folder that the caller removes."""

    def __init__(self, outlines: Mapping[str, Outline], folder: Path) -> None:
        self._folder, self._copies = folder, Copies(outlines, folder)
        self._branches = [branch for outline in outlines.values() for branch in outline.whole.with_inner()]
        self._own_macros = {definition.name for branch in self._branches for definition in branch.definitions}
        numbers = {(branch.file, branch.line): number for number, branch in enumerate(self._branches)}
        for file, outline in outlines.items():
            self._copies.write(file, "".join(f"{line}\n" for line in _marked(outline, numbers)).encode())

    def choices(self, compiler: Sequence[str], options: Sequence[str], file: str) -> Choices:
        """Returns the branches that a compiler takes, or raises ToolFailed. `tested` and `unset` need -dD."""
        output = self._folder / "preprocessed"
        command = [
            *compiler,
            "-w",
            "-E",
            *self._copies.options(options),
            str(self._copies.path(file)),
            "-o",
            str(output),
        ]
        toolchain.run_tool(command, str(self._folder))
        choices, macros, reached = Choices(), dict[str, Definition](), list[Branch]()
        for kind, number, directive, text in _EVENT.findall(read_source(output)):
            branch = self._branches[int(number)] if kind else None
            if kind == "taken" and branch:
                choices.taken.add(branch)
                reached = reached[: reached.index(branch) + 1] if branch in reached else reached
            self._note_tests(reached, macros, choices)
            reached = branch.group if kind == "reached" and branch else []
            if directive:
                definition = Definition.parse(text)
                macros[definition.name] = definition
        self._note_tests(reached, macros, choices)
        return choices

    def _note_tests(self, evaluated: Sequence[Branch], macros: Mapping[str, Definition], choices: Choices) -> None:
        for branch in evaluated:
            names = branch.tested
            for name in names:  # it grows by what the user's macros expand to
                if name in macros and name in self._own_macros:
                    names += sorted(macros[name].mentions - {"defined", *names})
            choices.tested.setdefault(branch, []).extend(names)
            choices.unset.setdefault(branch, []).extend(name for name in names if name not in macros)


def _marked(outline: Outline, numbers: Mapping[tuple[str, int], int]) -> Iterator[str]:
    """Yields the lines of a file's copy. A mark is indented as fixed-form Fortran needs."""
    file = outline.whole.file
    yield f"      offlens_taken_{numbers[file, 0]}"
    for line, keyword, rest in outline.directives:
        if keyword.startswith("if"):
            yield f"      offlens_reached_{numbers[file, line]}"
        if keyword.startswith(_KEPT) or (keyword == "pragma" and rest.startswith(_KEPT_PRAGMAS)):
            yield f"#{keyword} {rest}"
        if keyword.startswith(("if", "el")):
            yield f"      offlens_taken_{numbers[file, line]}"
