"""The code that goes around each port in the scratch copy."""

from __future__ import annotations

from dataclasses import dataclass

from offlens.kernel.c.bound import BoundKernel
from offlens.kernel.c.liveness import is_live
from offlens.kernel.c.places import Cell
from offlens.kernel.c.sources import Names
from offlens.kernel.c.types import Type
from offlens.kernel.symbolic import values
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.lines import braced
from offlens.rewrite.printing.block import entered
from offlens.rewrite.printing.inspector import Inspector
from offlens.rewrite.writing import Probe


@dataclass(frozen=True)
class Written:
    cell: Cell
    type: Type  # of an element
    is_array: bool
    matters: bool  # after the loop


def written(kernel: BoundKernel) -> list[Written]:
    arrays = (array for array in kernel.arrays if array.is_written)
    found = [
        Written(
            array.cell, array.cell.type.element, True, not array.stated.is_scratch or is_live(array.cell, kernel.site)
        )
        for array in arrays
    ]
    return found + [
        Written(scalar.cell, scalar.cell.type, False, scalar.stated.is_live)
        for scalar in kernel.scalars
        if scalar.cell.text
    ]


def probe(back_end: BackEnd) -> Probe:
    return Probe(back_end.launch_probe, _wrap)


def _wrap(kernel: BoundKernel, names: Names, port: list[str], loop: list[str]) -> list[str]:
    number, inspector, places = kernel.site.loop.id, Inspector(kernel, names, remembers=False), written(kernel)
    wants = f"offlens_probe_wants({number}, {entered(kernel).text})"
    timed = ["offlens_probe_start();", *port, f"offlens_probe_stop({number});"]
    if any(array.stated.needs_shared for array in kernel.arrays if array.is_written):  # it has no extent to save
        return braced("", [f"{wants};", *timed])
    spans, given = "offlens_spans", f"offlens_spans, {len(places)}"
    texts = (
        inspector.span(place.cell, True) if place.is_array else f"OFFLENS_VARIABLE({place.cell.text}, 1)"
        for place in places
    )
    serial = [
        *inspector.lines,
        *(f"{spans}[{at}] = {text};" for at, text in enumerate(texts)),
        f"offlens_probe_save({given});",
        *loop,
        f"offlens_probe_record({number}, 0, {given});",
        f"offlens_probe_restore({given});",
    ]
    test = values.both(entered(kernel), *kernel.requires).within("&&")
    return braced(
        "",
        [
            f"struct offlens_span {spans}[{len(places) + 1}];",
            f"const int offlens_compares = {wants} && (offlens_update_host(), {test});",
            *braced("if (offlens_compares)", serial),
            *timed,
            f"if (offlens_compares) offlens_update_host(), offlens_probe_record({number}, 1, {given});",
        ],
    )
