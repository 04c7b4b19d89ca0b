"""Predicted against measured times, as SVG."""

import math
from collections.abc import Sequence

_COLOURS = ("#aaaaaa", "#0072b2", "#d55e00")
_DECADES = {-6: "1 µs", -5: "10 µs", -4: "100 µs", -3: "1 ms", -2: "10 ms", -1: "100 ms", 0: "1 s"}


def _x(seconds: float) -> float:
    return round(70 + (math.log10(seconds) + 6) * 70, 1)


def _y(seconds: float) -> float:
    return round(440 - (math.log10(seconds) + 6) * 70, 1)


def scatter(measured_s: Sequence[float], predicted_s: Sequence[float], groups: Sequence[str]) -> str:
    parts = ['<rect width="520" height="490" fill="white"/>']
    for power, label in _DECADES.items():
        x, y = _x(10**power), _y(10**power)
        parts.append(f'<path d="M{x} 20V440M70 {y}H490" stroke="#e4e4e4"/>')
        parts.append(f'<text x="{x}" y="457" text-anchor="middle">{label}</text>')
        parts.append(f'<text x="64" y="{y + 4}" text-anchor="end">{label}</text>')
    for low, high, dashes in ((1, 1, "none"), (2, 1, "4"), (1, 2, "4")):
        ends = f"M{_x(1e-6 * low)} {_y(1e-6 * high)}L{_x(1 / high)} {_y(1 / low)}"
        parts.append(f'<path d="{ends}" stroke="#777" stroke-dasharray="{dashes}"/>')
    colours = dict(zip(sorted(set(groups)), _COLOURS, strict=False))
    for x, y, group in zip(measured_s, predicted_s, groups, strict=True):
        parts.append(f'<circle cx="{_x(x)}" cy="{_y(y)}" r="3" fill="{colours[group]}" fill-opacity=".6"/>')
    for at, (group, colour) in enumerate(colours.items()):
        parts.append(f'<circle cx="90" cy="{40 + 18 * at}" r="4" fill="{colour}"/>')
        parts.append(f'<text x="100" y="{44 + 18 * at}">{group}</text>')
    parts.append('<text x="280" y="480" text-anchor="middle">measured (dashed: a factor of two)</text>')
    parts.append('<text transform="translate(14 230) rotate(-90)" text-anchor="middle">predicted</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 520 490" width="520" '
    head += 'font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])
