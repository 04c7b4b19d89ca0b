"""Reads TOML within limits, for device files and for `offlens.toml`."""

from pathlib import Path
from typing import Any

import tomli

MOST_BYTES = 1 << 20
DEEPEST = 16


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError with the cause."""
    with path.open(encoding="utf-8-sig") as file:
        return parse_toml(file.read(MOST_BYTES + 1))


def parse_toml(text: str) -> dict[str, Any]:
    if len(text) > MOST_BYTES:
        raise ValueError("it is larger than the 1 MiB that offlens reads")
    too_deep = ValueError(f"it is nested more than {DEEPEST} deep")
    try:
        table = tomli.loads(text)
    except RecursionError as error:
        raise too_deep from error
    level: list[Any] = [table]
    for _ in range(DEEPEST + 1):
        inner = (holder.values() if isinstance(holder, dict) else holder for holder in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return table
