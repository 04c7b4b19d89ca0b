"""Compares numbers within a tolerance, in memory and in text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offlens.kernel.c.types import Type

TOLERANCES = {8: 1e-9, 4: 1e-4}  # by the size of a floating-point number
_NUMBER = re.compile(r"([-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE][-+]?\d))(?:[eE][-+]?\d{1,4})?|[-+]?\d+)")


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
        differing = np.flatnonzero((one != other) & ((one == one) | (other == other)))
        if not differing.size:
            continue
        errors = np.full(differing.size, np.inf)
        if format[0] == "f":
            with np.errstate(all="ignore"):
                errors = np.abs(one[differing] - other[differing].astype(float)) / scales[offset]
                errors = np.nan_to_num(errors, nan=np.inf)
        worst, at = max(worst, float(errors.max())), differing[errors.argmax()]
        if errors.max() > (TOLERANCES.get(int(format[1:]), 0) if tolerance is None else tolerance):
            return worst, f"{other[at]} where the serial loop gave {one[at]}"
    return worst, None


def _is_near(one: str, other: str, tolerance: float) -> bool:
    """A printed number may also be rounded the other way."""
    if one.lstrip("+-").isdecimal() and other.lstrip("+-").isdecimal():
        return int(one) == int(other)
    numbers = Decimal(one), Decimal(other)
    last_digit = min(Decimal(1).scaleb(int(number.as_tuple().exponent)) for number in numbers)
    return abs(numbers[0] - numbers[1]) <= max(last_digit, Decimal(tolerance) * max(map(abs, numbers)))


def text_difference(expected: bytes, found: bytes, tolerance: float) -> str | None:
    if expected == found:
        return None
    if b"\0" in expected:
        shared = min(len(expected), len(found))
        differs = np.frombuffer(expected, np.uint8, shared) != np.frombuffer(found, np.uint8, shared)
        return f"byte {differs.argmax() if differs.any() else shared} differs"
    lines = (text.decode(errors="replace").split("\n") for text in (expected, found))
    for number, (one, other) in enumerate(zip_longest(*lines, fillvalue=""), 1):
        first, second = _NUMBER.split(one), _NUMBER.split(other)
        is_alike = [words.split() for words in first[::2]] == [words.split() for words in second[::2]]
        pairs = zip(first[1::2], second[1::2], strict=False)
        if not is_alike or not all(a == b or _is_near(a, b, tolerance) for a, b in pairs):
            return f"line {number} is\n    {other[:200]}\n  where the original has\n    {one[:200]}"
    return None
