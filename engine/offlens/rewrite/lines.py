"""Generated code as lines. `STEP` stands for one level of indentation until the user's is known."""

from collections.abc import Iterable, Sequence

STEP = "\x01"
_WIDTH = 96  # of a generated line, before the indentation of the loop


def indented(lines: Iterable[str], levels: int = 1) -> list[str]:
    return [line if not line.strip() or line.startswith("#") else STEP * levels + line for line in lines]


def braced(head: str, body: Sequence[str], tail: str = "") -> list[str]:
    return [f"{head} {{".lstrip(), *indented(body), f"}}{tail}"]


def wrapped(head: str, items: Sequence[str], tail: str, separator: str = ", ", end: str = "") -> list[str]:
    """A list, broken between its items. `end` closes each line that is continued."""
    lines = [head]
    for number, item in enumerate(items, 1):
        item += tail if number == len(items) else separator
        if len(lines[-1]) + len(item) > _WIDTH and lines[-1].strip(STEP):
            lines[-1:] = lines[-1].rstrip() + end, STEP * 2
        lines[-1] += item
    return lines if items else [head + tail]


def declarator(type: str, name: str) -> str:
    """`double[8]` and `x` give `double x[8]`."""
    at = type.index("(*") + 2 if "(*" in type else type.index("[") if type.endswith("]") else len(type)
    before = type[:at].rstrip()
    return f"{before}{'' if before.endswith(('*', '&')) else ' '}{name}{type[at:]}"
