"""Compares files that are no text. Those that hold doubles or floats may differ within the tolerance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offlens.rewrite.verify.comparing import TOLERANCES

_MOST_VARYING_BYTES = 64  # as of a date or a timing in a header
_WIDEST_SPREAD = 0.35  # of a type's exponents. Other bytes, read as that type, cover more
_SAMPLE = 100_000  # numbers by which a layout is judged


def binary_difference(expected: bytes, found: bytes, others: Sequence[bytes], tolerance: float | None) -> str | None:
    """Returns the difference as the end of a sentence. `others` are from more runs of the original."""
    if len(expected) != len(found):
        return f"there are {len(found):,} bytes where the original has {len(expected):,}"
    ours, theirs = np.frombuffer(expected, np.uint8), np.frombuffer(found, np.uint8).copy()
    for other in (other for other in others if len(other) == len(expected)):
        varying = np.flatnonzero(np.frombuffer(other, np.uint8) != ours)
        for at in varying if varying.size <= _MOST_VARYING_BYTES else ():
            word = slice(at - at % 8, at - at % 8 + 8)
            theirs[word] = ours[word]
    differing = np.flatnonzero(ours != theirs)
    if not differing.size:
        return None
    if layout := _layout(expected):
        size, start = layout
        end = len(expected) - (len(expected) - start) % size
        numbers, ported = (data[start:end].view(f"f{size}") for data in (ours, theirs))
        allowed = TOLERANCES[size] if tolerance is None else tolerance
        if start <= differing[0] and differing[-1] < end and _are_near(numbers, ported, allowed):
            return None
    return f"byte {differing[0]} differs, and not as a double or float would within the tolerance"


def _layout(data: bytes) -> tuple[int, int] | None:
    """Returns the size of the numbers that the data consists of, and the offset of one, since a header may be there.

    Floats come first: two of them also read as a likely double, but half of a double is no likely float.
    """
    for size in (4, 8):
        spread, start = min((_spread(data, size, start), start) for start in range(size))
        if spread <= _WIDEST_SPREAD:
            return size, start
    return None


def _spread(data: bytes, size: int, start: int) -> float:
    """Returns the share of all exponents that most of the numbers cover. Zeros do not count."""
    count = (len(data) - start) // size
    if count <= 0:
        return 1.0
    bits, kind = np.frombuffer(data, f"u{size}", count, start), np.finfo(f"f{size}")
    bits = bits[bits != 0]
    exponents = (bits[:: bits.size // _SAMPLE + 1] >> kind.nmant) % (1 << kind.nexp)
    if not exponents.any():
        return 1.0
    low, high = np.quantile(exponents, [0.1, 0.9])
    return float(high - low) / (1 << kind.nexp)


def _are_near(expected: NDArray[Any], found: NDArray[Any], tolerance: float) -> bool:
    """Whether each number is within the tolerance, relative to itself or to the larger ones among them."""
    with np.errstate(all="ignore"):
        one, other = expected.astype(float), found.astype(float)
        sizes = np.abs(one)
        normal = sizes[np.isfinite(one) & (sizes >= np.finfo(expected.dtype).tiny)]  # an integer reads as less
        if not normal.size:
            return False
        differs = (one != other) & ~(np.isnan(one) & np.isnan(other))
        is_no_integer = np.maximum(sizes, np.abs(other)) >= np.finfo(expected.dtype).tiny
        is_near = np.abs(one - other) <= tolerance * np.maximum(sizes, np.quantile(normal, 0.75, method="lower"))
        return bool(np.all((is_near & is_no_integer & np.isfinite(one))[differs]))
