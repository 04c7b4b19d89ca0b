"""Results that were collected where the sources had other paths, as on a cluster."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec


def find_moves(sources: Iterable[str], folders: Sequence[Path]) -> dict[str, str]:
    """Returns the new place of each source folder that is gone: where most of a source's path is found in `folders`."""
    moves: dict[str, str] = {}
    for source in (Path(source) for source in sources if not os.path.isdir(os.path.dirname(source))):
        if not any(map(source.is_relative_to, moves)):
            pairs = ((old, new) for old in reversed(source.parents[:-1]) for new in folders)
            if found := next(((old, new) for old, new in pairs if os.path.isfile(new / source.relative_to(old))), None):
                moves[str(found[0])] = os.path.realpath(found[1])
    return moves


def with_moves(document: bytes, moves: dict[str, str]) -> bytes:
    """Changes each string of the JSON that is a path, or an option with one."""
    texts = {msgspec.json.encode(old)[1:-1]: msgspec.json.encode(new)[1:-1] for old, new in moves.items()}
    olds = b"|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    return re.sub(rb'("(?:-\w+)?)(%b)(?=[/"])' % olds, lambda found: found[1] + texts[found[2]], document)
