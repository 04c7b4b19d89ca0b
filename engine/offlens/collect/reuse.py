"""Turns sampled reuse times into reuse distances."""

from collections.abc import Sequence

LINE_BYTES = 64


def reuse_distances(armed: int, bins: Sequence[int]) -> tuple[tuple[float, float], ...]:
    """Pairs of a distance in bytes and the share of the accesses that have it, nearest first.

    Bin k holds reuses after 2^k to 2^(k+1) accesses. An access in between adds a distinct line exactly if
    its own next reuse lies beyond the end, so the distance is the sum of the chances of that.
    """
    pairs, lines, later = [], 0.0, 1.0
    for power, weight in enumerate(bins if armed else ()):
        share, width = weight / armed, 1 << power
        if share:
            pairs.append((LINE_BYTES * (1 + lines + (later - share / 4) * width / 2), share))
        lines += (later - share / 2) * width
        later -= share
    return tuple(pairs)
