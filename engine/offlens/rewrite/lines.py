"""Generated code as lines, with marks for what depends on the user's style. `printing/style.py` replaces them."""

from collections.abc import Iterable, Sequence

STEP = "\x01"  # one level of indentation
BREAK = "\x02"  # a place between the items of a list, where the line may be broken
JOIN = "\x03"  # the same inside an item, for an item that is too long for a line


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    return [line if not line.strip() or line.startswith("#") else STEP * levels + line for line in lines]


def braced(head: str, body: Sequence[str], tail: str = "") -> list[str]:
    return [f"{head} {{".lstrip(), *indented(body), f"}}{tail}"]


def wrapped(head: str, items: Sequence[str], tail: str, separator: str = ", ") -> list[str]:
    """A list, as one line that may be broken between its items."""
    inner = [item.replace(BREAK, JOIN) for item in items]
    return [head + (BREAK if inner else "") + (separator + BREAK).join(inner) + tail]


def listed(items: Sequence[str]) -> str:
    """The same, as a part of a line."""
    return f", {BREAK}".join(items)


def unbroken(line: str) -> str:
    return line.replace(BREAK, "").replace(JOIN, "")


def declarator(type: str, name: str) -> str:
    """`double[8]` and `x` give `double x[8]`."""
    at = type.index("(*") + 2 if "(*" in type else type.index("[") if type.endswith("]") else len(type)
    before = type[:at].rstrip()
    return f"{before}{'' if before.endswith(('*', '&')) else ' '}{name}{type[at:]}"
