"""How many bytes of whole sectors a box of iterations touches through strided accesses."""

from collections.abc import Sequence
from functools import lru_cache

SECTOR_BYTES = 32
Dimension = tuple[int, int]  # stride in bytes, and count
Point = tuple[int, ...]


def footprint(offsets: tuple[int, ...], size_bytes: int, dimensions: Sequence[Dimension]) -> float:
    """Bytes touched at `offset + sum(stride * index)`, for each offset and each index in the box."""
    moving = sorted((abs(stride), count) for stride, count in dimensions if stride and count > 1)
    return _footprint(offsets, size_bytes, tuple(moving))


@lru_cache(maxsize=1 << 16)
def _footprint(offsets: tuple[int, ...], size_bytes: int, dimensions: tuple[Dimension, ...]) -> float:
    run = size_bytes
    apart: list[Dimension] = []
    for stride, count in dimensions:
        if not apart and stride <= _reach(offsets, run, stride):
            run += stride * (count - 1)
        elif apart and stride % apart[-1][0] == 0 and stride <= apart[-1][0] * apart[-1][1]:
            apart[-1] = apart[-1][0], apart[-1][1] + stride // apart[-1][0] * (count - 1)
        else:
            apart.append((stride, count))
    apart.reverse()
    points = {_coordinates(offset - min(offsets), apart) for offset in offsets}
    return _volume(sorted(points), [count for _, count in apart], run, min(size_bytes, SECTOR_BYTES))


def _reach(offsets: tuple[int, ...], run: int, stride: int) -> int:
    """The longest stride that leaves no sector out between one run and the next."""
    end = 0
    for offset in sorted({(offset - min(offsets)) for offset in offsets if offset - min(offsets) < stride}):
        if offset >= end + SECTOR_BYTES:
            break
        end = offset + run
    return end + SECTOR_BYTES - min(run, SECTOR_BYTES)


def _coordinates(offset: int, dimensions: Sequence[Dimension]) -> Point:
    steps = []
    for stride, _ in dimensions:
        steps.append(round(offset / stride))
        offset -= steps[-1] * stride
    return (*steps, offset)


def _volume(points: Sequence[Point], counts: Sequence[int], run: int, alignment: int) -> float:
    """The size of the union of equal boxes at these points, swept along the first dimension."""
    if not counts:
        total, end = 0, None
        for (start,) in points:
            fresh = end is None or start >= end + SECTOR_BYTES
            total += run + SECTOR_BYTES - alignment if fresh or end is None else start + run - end
            end = start + run
        return total
    edges = sorted({point[0] + step for point in points for step in (0, counts[0])})
    volume = 0.0
    for low, high in zip(edges, edges[1:], strict=False):
        covering = sorted({point[1:] for point in points if point[0] <= low < point[0] + counts[0]})
        volume += (high - low) * _volume(covering, counts[1:], run, alignment) if covering else 0
    return volume
