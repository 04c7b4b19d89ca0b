"""A source file's text, with and without what a compiler ignores."""

import re
from dataclasses import dataclass
from functools import cached_property

from offlens.common.source_text import STRAY_BYTE, decoded, with_plain_lines

# Literals and digit separators are matched too, since only outside them does `//` or `/*` start a comment.
# Each alternative starts with a plain character, which lets the search skip all others quickly.
_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?\*/
      | R"([^\s()\\]{0,16})\(.*?\)\1"
      | "(?:\\.|[^"\\\n])*" | '(?<=[0-9a-fA-F]')(?<!u8')(?=[0-9a-fA-F]) | '(?:\\.|[^'\\\n])*'""",
    re.DOTALL | re.VERBOSE,
)


def _significant(found: re.Match[str]) -> str:
    if found[0][0] == "/":
        return " " + "\n" * found[0].count("\n")
    return found[0].replace("\n", "|\n|") if found[0][0] == "R" else found[0]  # a raw string's indentation counts


@dataclass(frozen=True)
class Text:
    lines: tuple[str, ...]

    @staticmethod
    def of(text: str) -> "Text":
        """Lines end where compilers end them: not at a form feed or U+2028."""
        return Text(tuple(with_plain_lines(text).split("\n")))

    @staticmethod
    def decode(data: bytes) -> "Text":
        return Text.of(decoded(data))

    @cached_property
    def code(self) -> tuple[str, ...]:
        """Each line without comments, and without white space at its ends."""
        return tuple(map(str.strip, _COMMENT_OR_LITERAL.sub(_significant, "\n".join(self.lines)).split("\n")))

    @cached_property
    def is_utf8(self) -> bool:
        return not STRAY_BYTE.search("".join(self.lines))

    def ascii(self) -> "Text":
        return Text(tuple(line.encode("ascii", "ignore").decode() for line in self.lines))

    def has_code_of(self, other: "Text") -> bool:
        return list(filter(None, self.code)) == list(filter(None, other.code))

    def has_lines_of(self, other: "Text") -> bool:
        """Some editors end the last line, whether or not the file does."""
        mine, theirs = (lines[:-1] if not lines[-1] else lines for lines in (self.lines, other.lines))
        return mine == theirs
