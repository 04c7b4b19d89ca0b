"""The user's own text, with the few changes that a kernel needs."""

import re
from collections.abc import Callable

from offlens.kernel.c.syntax import SOFT_BREAK, Node, Unit

_ATOMIC = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+omp[ \t]+atomic\b.*\n", re.MULTILINE)
_NO_CODE = re.compile(rb"""/\*.*?\*/|//[^\r\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)


class Excerpts:
    def __init__(self, for_kernel: bool = False) -> None:
        self._for_kernel = for_kernel  # which gets atomic operations of its own
        self._changes: dict[tuple[str, int, int], str] = {}

    def change(self, node: Node, text: str, whole_statement: bool = False) -> None:
        """Changes that were made inside the node are made again in its new text."""
        end = node.statement_end if whole_statement else node.end
        inner = {}
        for file, first, last in list(self._changes):
            if file == node.file and node.start <= first and last <= end:
                new = self._changes.pop((file, first, last))
                if (first, last) != (node.start, end):
                    inner[node.unit.text(file, first, last)] = new
        if inner:
            olds = (
                re.escape(old) + ("" if old.endswith("(") else r"(?!\w)")
                for old in sorted(inner, key=len, reverse=True)
            )
            text = re.sub(rf"(?<!\w)(?:{'|'.join(olds)})", lambda found: inner[found[0]], text)
        self._changes[node.file, node.start, end] = text

    def enclose(self, node: Node, opening: str, closing: str) -> None:
        """Call it after all other changes."""
        self._changes[node.file, node.start, node.start] = opening
        self._changes[node.file, node.end, node.end] = closing

    def change_ending(self, node: Node, start: int, end: int, text: str) -> None:
        """Changes the name at the end of a node, and what follows it. An earlier change may have put more ahead."""
        if earlier := None if node.starts_in_macro else self._changes.pop((node.file, node.start, node.end), None):
            start, text = node.start, earlier.removesuffix(node.name) + text
        self._changes[node.file, start, end] = text

    def text(self, unit: Unit, file: str, start: int, end: int) -> str:
        pieces = []
        for (own, first, last), text in sorted(self._changes.items()):
            if own == file and start <= first and last <= end:
                pieces += [unit.text(file, start, first), text]
                start = last
        pieces.append(unit.text(file, start, end))
        return "".join(
            _ATOMIC.sub("", piece) if self._for_kernel and not at % 2 else piece for at, piece in enumerate(pieces)
        )

    def lines(self, node: Node, start: int, end: int) -> list[str]:
        """Without the indentation that they have in common."""
        lead = node.unit.text(node.file, node.unit.line_start(node.file, start), start)
        first, *rest = self.text(node.unit, node.file, start, end).replace(SOFT_BREAK, "\n").rstrip().split("\n")
        is_own_line = not lead.strip()
        lines = [lead + first, *rest] if is_own_line else rest
        margins = [line[: len(line) - len(line.lstrip())] for line in lines if line.strip() and line[0] != "#"]
        margin = min(margins, key=lambda indent: len(indent.expandtabs()), default="")
        if not is_own_line and first.strip() and not first.lstrip().startswith(("//", "/*")):
            margin = min(margin, lead[: len(lead) - len(lead.lstrip())], key=len)
        lines = [line.removeprefix(margin) if line.startswith(margin) else line.lstrip(" \t") for line in lines]
        lines = ([] if is_own_line else [first.strip()]) + lines
        return lines[next((at for at, line in enumerate(lines) if line.strip()), 0) :]

    def statement(self, node: Node) -> list[str]:
        return self.lines(node, node.start, node.remark_end)

    def inside(self, node: Node) -> list[str]:
        """What a block holds, or a single statement."""
        is_block = node.kind == "COMPOUND_STMT" and node.text.startswith("{")
        return self.lines(node, node.start + 1, node.end - 1) if is_block else self.statement(node)


# Gives the calls inside a node their new arguments. The flag says whether the text is for a kernel.
ChangeCalls = Callable[[Excerpts, Node, bool], None]


def without_comments(data: bytes) -> bytes:
    """Returns code with blanks in the place of its comments and strings, so that offsets stay."""
    return _NO_CODE.sub(lambda found: b" " * len(found[0]), data)


def comments(node: Node, start: int, end: int) -> list[str]:
    found = (
        [text for _, text, is_comment in node.unit.tokens(node.file, start, end) if is_comment] if start < end else []
    )
    return [line.strip() for text in found for line in text.split("\n")]
