"""The JSON report's content as CSV and as XML."""

import csv
import io
from collections.abc import Iterator
from dataclasses import fields
from xml.etree import ElementTree

import msgspec

from offlens.report.document import LoopRecord, Report
from offlens.report.layout import printable

_FORMULA_STARTS = ("=", "+", "-", "@")
_NESTED = ("operations", "strides", "dependencies", "reductions", "private", "estimate", "recommendations")
_MAPS = ("operations", "limiters_s", "parameters", "instruction_mix")  # their keys need not be XML names
_LAST_KEYS = ("portable", "why_not_portable")  # a new column goes last, so that the others stay in place
_LOOP_KEYS = [field.name for field in fields(LoopRecord) if field.name not in (*_NESTED, *_LAST_KEYS)]
_TAXED_KEYS = ["time_s", "speedup", "transfer_tax_s", "to_device_bytes", "from_device_bytes"]
_ESTIMATE_KEYS = [*_TAXED_KEYS, "kernel_time_s", "launch_tax_s", "bounded_by", "fits_in_memory"]
_KERNEL_KEYS = [
    "name",
    "file",
    "line",
    "launches",
    "time_s",
    "flop",
    "integer_operations",
    "loaded_bytes",
    "stored_bytes",
]
_KERNEL_KEYS += ["local_bytes", "counted_share", "why_not_counted", "limiter", "share_of_roof", "occupancy"]
_KERNEL_ESTIMATE_KEYS = ["time_s", "speedup", "bounded_by", "anchored"]


def csv_report(report: Report) -> str:
    """Returns a row per loop. Columns are the JSON keys, joined by dots, and lists are joined by semicolons."""
    heads = [*_LOOP_KEYS, "device"]
    for prefix, keys in (("estimate", _ESTIMATE_KEYS), ("estimate.with_reuse", _TAXED_KEYS)):
        heads += [f"{prefix}.{key}" for key in (*keys, "speedup_range.low", "speedup_range.high")]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # also safe where the separator is taken to be `;`
    writer.writerow([*heads, *_LAST_KEYS])
    writer.writerows(map(_cell, _values(loop, report)) for loop in report.loops)
    return text.getvalue()


def kernels_csv(report: Report) -> str:
    """Returns a row per kernel."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*_KERNEL_KEYS, *(f"estimate.{key}" for key in _KERNEL_ESTIMATE_KEYS)])
    for kernel in report.kernels or ():
        estimated = (getattr(kernel.estimate, key, None) for key in _KERNEL_ESTIMATE_KEYS)
        writer.writerow(map(_cell, (*(getattr(kernel, key) for key in _KERNEL_KEYS), *estimated)))
    return text.getvalue()


def _values(loop: LoopRecord, report: Report) -> Iterator[object]:
    yield from (getattr(loop, key) for key in _LOOP_KEYS)
    yield report.device and report.device.name
    with_reuse = loop.estimate.with_reuse if loop.estimate else None
    for figures, keys in ((loop.estimate, _ESTIMATE_KEYS), (with_reuse, _TAXED_KEYS)):
        yield from (getattr(figures, key, None) for key in keys)
        yield from (figures.speedup_range if figures else None) or (None, None)
    yield from (getattr(loop, key) for key in _LAST_KEYS)


def _cell(value: object) -> object:
    """Returns the value for a spreadsheet. An apostrophe keeps text from being read as a formula."""
    if isinstance(value, bool | tuple | str):
        text = printable("; ".join(value) if isinstance(value, tuple) else _text(value))
        return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    return value


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def xml_report(report: Report) -> str:
    root = _filled(ElementTree.Element("report"), msgspec.to_builtins(report))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _filled(element: ElementTree.Element, value: object) -> ElementTree.Element:
    """A key becomes an element, unless its value is null. Members of lists and of maps are `item`s."""
    if isinstance(value, dict):
        for key, member in ((key, member) for key, member in value.items() if member is not None):
            tag, attributes = ("item", {"key": printable(key)}) if element.tag in _MAPS else (key, {})
            _filled(ElementTree.SubElement(element, tag, attributes), member)
    elif isinstance(value, list | tuple):
        for member in value:
            _filled(ElementTree.SubElement(element, "item"), member)
    elif value is not None:
        element.text = printable(_text(value))
    return element
