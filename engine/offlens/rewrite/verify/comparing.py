"""Compares what a kernel wrote with what the serial loop did, within a tolerance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offlens.kernel.c.types import Type

TOLERANCES = {8: 1e-9, 4: 1e-4}  # by the size of a floating-point number


def _numbers(type: Type, offset: int = 0) -> Iterator[tuple[int, str]]:
    """The offset and numpy type of each number in a type. Padding is left out."""
    if type.is_number or type.sort == "pointer":
        yield offset, f"{'f' if type.sort == 'float' else 'i'}{type.size_bytes}"
    elif type.sort == "array" or type.is_fixed_array or type.library_name == "complex":
        for at in range(0, type.size_bytes, type.element.size_bytes):
            yield from _numbers(type.element, offset + at)
    else:
        for base in type.bases[:1]:
            yield from _numbers(base, offset)
        for field, member in type.fields:
            yield from _numbers(member, offset + field.get_field_offsetof() // 8)


def _column(element: Type, data: bytes, offset: int, format: str) -> NDArray[Any]:
    return np.ndarray((len(data) // element.size_bytes,), format, data, offset, (element.size_bytes,))


def raise_scales(scales: dict[int, float], type: Type, data: bytes) -> None:
    """Keeps the largest number at each offset of an element. In one call, all of an array may cancel to zero."""
    for offset, format in _numbers(type.scalar) if data else ():
        if format[0] == "f":
            numbers = _column(type.scalar, data, offset, format)
            so_far = scales.get(offset, np.finfo(format).tiny)
            scales[offset] = np.abs(numbers[np.isfinite(numbers)]).max(initial=so_far)


def data_difference(
    type: Type, expected: bytes, found: bytes, scales: Mapping[int, float], tolerance: float | None
) -> tuple[float, str | None]:
    """The largest difference, relative to its scale, and what exceeds the tolerance."""
    worst = 0.0
    for offset, format in _numbers(type.scalar) if expected != found else ():
        one, other = (_column(type.scalar, data, offset, format) for data in (expected, found))
        difference, text = difference_of(one, other, scales.get(offset, 0.0), tolerance)
        worst = max(worst, difference)
        if text:
            return worst, text
    return worst, None


def difference_of(
    expected: NDArray[Any], found: NDArray[Any], scale: float, tolerance: float | None
) -> tuple[float, str | None]:
    """The same for numbers of one type. Whole numbers must be equal."""
    differing = np.flatnonzero((expected != found) & ((expected == expected) | (found == found)))
    if not differing.size:
        return 0.0, None
    errors = np.full(differing.size, np.inf)
    if expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            errors = np.abs(expected[differing] - found[differing].astype(float)) / scale
            errors = np.nan_to_num(errors, nan=np.inf)
    at = differing[errors.argmax()]
    is_within = errors.max() <= (TOLERANCES.get(expected.dtype.itemsize, 0) if tolerance is None else tolerance)
    return float(errors.max()), None if is_within else f"{found[at]} where the serial loop gave {expected[at]}"
