"""Names for the files that a port adds, which never take the place of one of the user's."""

import itertools
import os
from pathlib import Path

SIGNATURE = "offlens wrote this file"
_OPENING_BYTES = 1000


def free_path(wanted: str, opening: str = SIGNATURE) -> str:
    """Returns `wanted`, or it with a number, so that no file is there or else one that has `opening` near its start."""
    stem, suffix = os.path.splitext(wanted)
    numbered = (f"{stem}{number}{suffix}" for number in itertools.count(2))
    paths = itertools.chain([wanted], numbered)
    return next(path for path in paths if not os.path.lexists(path) or is_generated(path, opening))


def is_generated(path: str, opening: str = SIGNATURE) -> bool:
    return os.path.isfile(path) and os.fsencode(opening) in Path(path).read_bytes()[:_OPENING_BYTES]
