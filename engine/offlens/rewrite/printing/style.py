"""How the user's files are laid out: as their `.clang-format` says, or else as the code around a loop is."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from offlens.kernel.c.syntax import Node, indentation_step
from offlens.rewrite.lines import BREAK, JOIN, STEP, unbroken

_FILE_NAMES = (".clang-format", "_clang-format")
_LLVM: dict[str, Any] = {
    "IndentWidth": 2,
    "UseTab": "Never",
    "TabWidth": 8,
    "ColumnLimit": 80,
    "ContinuationIndentWidth": 4,
}
_BASES: dict[str, dict[str, Any]] = {  # how each differs from LLVM's
    "mozilla": {"ContinuationIndentWidth": 2},
    "webkit": {"IndentWidth": 4, "ColumnLimit": 0},
    "microsoft": {"IndentWidth": 4, "TabWidth": 4, "ColumnLimit": 120},
    "gnu": {"ColumnLimit": 79},
}
_COLUMNS = 110  # where nothing says how many


@dataclass(frozen=True)
class Style:
    step: str  # one level of indentation
    continuation: str  # what a line that continues another is indented by
    columns: int = _COLUMNS  # 0 for no limit
    tab_width: int = 8
    fills_with_tabs: bool = False  # levels are narrower or wider than a tab, and runs of blanks become tabs

    def laid_out(self, lines: list[str], margin: str = "") -> list[str]:
        """Returns generated lines as they are to stand in the file. The user's own are indented, and never broken."""
        found = []
        for line in lines:
            text = line.lstrip(STEP)
            indent = "" if line.startswith("#") else margin + self.step * (len(line) - len(text))
            found += self._broken(indent, text.replace(STEP, self.step), margin) if line.strip() else [""]
        return found

    def fits_inside(self, node: Node, line: str) -> bool:
        """Whether a generated line fits unbroken, one level deeper than a statement."""
        return self._fits(node.indent + self.step + unbroken(line))

    def _broken(self, indent: str, text: str, margin: str) -> list[str]:
        """Breaks a line where it must, and at the outermost list that lets it fit."""
        ending = " \\" if text.startswith("#") else ""
        outer, is_continued = (margin if ending else indent) + self.continuation, False
        first, *parts = re.split(f"([{BREAK}{JOIN}])", text)
        lines = [self._filled(indent) + first]
        for at in range(0, len(parts), 2):
            kind, part = parts[at : at + 2]
            whole_item = "".join(parts[at + 1 :]).partition(BREAK)[0].replace(JOIN, "")
            inner = whole_item if kind == BREAK else part
            deeper = outer + self.continuation if kind == JOIN and is_continued else outer
            is_shorter = len(lines[-1].expandtabs(self.tab_width)) > len(deeper.expandtabs(self.tab_width))
            if is_shorter and not self._fits(lines[-1] + inner.rstrip() + ending):
                lines[-1:] = lines[-1].rstrip() + ending, self._filled(deeper)
                is_continued |= kind == BREAK
            lines[-1] += part
        return lines

    def _fits(self, line: str) -> bool:
        return not self.columns or len(line.expandtabs(self.tab_width)) <= self.columns

    def _filled(self, indent: str) -> str:
        tabs, blanks = divmod(len(indent.expandtabs(self.tab_width)), self.tab_width)
        return "\t" * tabs + " " * blanks if self.fills_with_tabs else indent


def style_of(node: Node) -> Style:
    options = _options(Path(node.file).parent, "Cpp" if node.unit.compilation.cxx else "C")
    if not options or options.get("DisableFormat") is True:
        step = indentation_step(node)
        return Style(step, step * 2)
    options = _LLVM | _BASES.get(str(options.get("BasedOnStyle")).lower(), {}) | options
    width, tab_width, columns, continuation = (
        options[key] if type(options[key]) is int and 0 <= options[key] < 1000 else _LLVM[key]
        for key in ("IndentWidth", "TabWidth", "ColumnLimit", "ContinuationIndentWidth")
    )
    uses_tabs = options["UseTab"] not in ("Never", False) and tab_width > 0
    return Style(" " * width, " " * continuation, columns, tab_width or 8, uses_tabs)


def _options(folder: Path, language: str) -> dict[str, Any]:
    """Returns those of the nearest file. One that cannot be read counts as none."""
    for parent in (folder, *folder.parents):
        path = next((parent / name for name in _FILE_NAMES if (parent / name).is_file()), None)
        if path is None:
            continue
        try:
            sections = _sections(path.read_bytes())
        except (OSError, yaml.YAMLError):
            return {}
        own = sections.get("", {}) | (sections.get(language) or sections.get("Cpp", {}))
        if str(own.get("BasedOnStyle")).lower() == "inheritparentconfig":
            inherited = _options(parent.parent, language) if parent.parent != parent else {}
            return inherited | {key: value for key, value in own.items() if key != "BasedOnStyle"}
        if own:
            return own
    return {}


@lru_cache(maxsize=16)
def _sections(data: bytes) -> dict[str, dict[str, Any]]:
    """Returns a file's documents by their languages."""
    documents = (document for document in yaml.safe_load_all(data) if isinstance(document, dict))
    return {str(document.get("Language", "")): document for document in documents}
