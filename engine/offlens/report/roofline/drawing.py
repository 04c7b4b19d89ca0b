"""The roofline as an SVG file, and as text."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

import msgspec

from offlens.common.units import UNKNOWN, significant, time_text
from offlens.measured.machine import Roofs
from offlens.report.layout import paragraph, printable, table
from offlens.report.roofline.points import Panel, Point


def chart_specification() -> dict[str, Any]:
    return msgspec.json.decode(files(__package__).joinpath("roofline.json").read_bytes(), type=dict[str, Any])


def roofline_svg(panels: Sequence[Panel], kind: str) -> str:
    import vl_convert  # Vega itself, which is slow to load

    specification = chart_specification()
    _named(specification["data"], "given")["values"] = msgspec.to_builtins([_printable(panel) for panel in panels])
    _named(specification["signals"], "kind")["value"] = kind
    return vl_convert.vega_to_svg(specification | {"background": "white"}) + "\n"


def _named(members: Sequence[dict[str, Any]], name: str) -> dict[str, Any]:
    return next(member for member in members if member["name"] == name)


def _printable(panel: Panel) -> Panel:
    """XML cannot hold control characters."""
    points = tuple(replace(point, label=printable(point.label)) for point in panel.points)
    return replace(panel, title=printable(panel.title), points=points)


def roofs_text(roofs: Roofs) -> list[str]:
    units = {"float": "GFLOP/s", "int": "GINTOP/s", "memory": "GB/s"}
    rows = [
        [one.name, significant(one.rate / 1e9), significant(every.rate / 1e9), units[one.kind]]
        for one, every in zip(roofs.one_core, roofs.all_cores, strict=True)
    ]
    heads = ["Roof", ">One core", f">All {roofs.host.cpus}", "Unit"]
    return [*paragraph(f"{roofs.host.processor} ({roofs.host.name})"), "", *table(heads, rows)]


def roofline_text(roofs: Roofs, points: Sequence[Point]) -> list[str]:
    def row(point: Point) -> list[str]:
        first, last = point.traffic[0].traffic_bytes, point.traffic[-1].traffic_bytes
        rates = (significant(work / point.time_s / 1e9) for work in (point.flop, point.integer_operations, first, last))
        intensity = significant(point.flop / first) if first else UNKNOWN
        return [point.label, time_text(point.time_s), *rates, intensity]

    heads = ["Loop", ">Time", ">GFLOP/s", ">GINTOP/s", ">L1 GB/s", ">DRAM GB/s", ">FLOP/B at L1"]
    return [*roofs_text(roofs), "", *table(heads, list(map(row, sorted(points, key=lambda point: -point.time_s))))]
