"""Tables and paragraphs for a terminal of 100 columns."""

import textwrap
from collections.abc import Sequence

WIDTH = 100


def printable(text: str) -> str:
    """Names come from the user's program: none may move the cursor or start a line."""
    return "".join(character if character.isprintable() else "?" for character in text)


def paragraph(text: str, indent: int = 0, hanging: int = 0) -> list[str]:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_on_hyphens=False,
    )


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], elastic: int = 0) -> list[str]:
    """A head that starts with `>` aligns its column right. Cells of the `elastic` column are cut to fit."""
    cells = [[head.lstrip(">") for head in heads], *([printable(cell) for cell in row] for row in rows)]
    widths = [max(len(row[at]) for row in cells) for at in range(len(heads))]
    widths[elastic] = max(min(widths[elastic], WIDTH - sum(widths) + widths[elastic] - 2 * (len(heads) - 1)), 12)

    def fit(cell: str, head: str, width: int) -> str:
        cell = cell if len(cell) <= width else cell[: width - 1] + "…"
        return cell.rjust(width) if head.startswith(">") else cell.ljust(width)

    return ["  ".join(map(fit, row, heads, widths)).rstrip() for row in cells]
