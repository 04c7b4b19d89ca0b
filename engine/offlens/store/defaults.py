"""Gives the fields that a stored file lacks their defaults.

Format 1 has gained fields since its first release, such as `Loop.container` and `Check.code`. Without this, a report
of such a file would lack their keys.
"""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import get_args, get_type_hints


def _records(kind: object, seen: set[type]) -> Iterator[type]:
    if isinstance(kind, type) and is_dataclass(kind) and kind not in seen:
        seen.add(kind)
        yield kind
        inner = tuple(get_type_hints(kind).values())
    else:
        inner = get_args(kind)
    for inner_kind in inner:
        yield from _records(inner_kind, seen)


@cache
def decode_defaults(kind: type) -> None:
    """msgspec sets an absent field only if the class has no such attribute, and encodes only the fields that are set.

    A dataclass keeps its defaults in `__init__` and in its fields too, so the attributes can go.
    """
    for record in _records(kind, set()):
        for field in fields(record):
            if field.name in vars(record):
                delattr(record, field.name)
