"""Reads the CSV of NVIDIA's Nsight Compute and of AMD's rocprof, as a table of metrics for each launch."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from offlens.errors import InputError
from offlens.files import limited

NSIGHT, ROCPROF = "Nsight Compute", "rocprof"
_NAMES = {"Kernel Name": NSIGHT, "Kernel_Name": ROCPROF, "KernelName": ROCPROF}
_IDS = ("ID", "Dispatch_ID", "Dispatch_Id", "Index")
_LONG_FORMS = {"Metric Name": "Metric Value", "Counter_Name": "Counter_Value"}
_PREFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_UNIT = re.compile(r"([numKMGT]?)(?:second|s|byte|B|inst|cycle|hz|Hz|sector)")
_DECIMAL_COMMA = re.compile(r"[\d.]+,\d{1,2}|\d{1,3}(\.\d{3}){2,}|\d{1,3}\.\d{3},\d+")
_GROUPING = re.compile(r"[\s']")
_MOST_BYTES = 1 << 30


@dataclass
class Launch:
    name: str
    texts: dict[str, str] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)  # in seconds, bytes and ones


def read_export(paths: Sequence[Path]) -> tuple[str, list[Launch]]:
    """The profiler, and the launches. Files of several passes give more metrics of the same launches."""
    launches: dict[tuple[str, str], Launch] = {}
    profilers = {_read(path, launches) for path in paths}
    if len(profilers) > 1:
        raise InputError("These files are from different profilers. Import those of one run.")
    if not launches:
        raise InputError(
            f"{paths[0]} lists no kernel: no row has a name and a whole number as its ID. Give the CSV as it was "
            "written, of a run that launches a kernel, and check the profiler's filters."
        )
    return profilers.pop(), list(launches.values())


def _rows(path: Path) -> Iterator[list[str]]:
    """Line by line, since the program's own output may hold a lone quotation mark."""
    try:
        limited(path, _MOST_BYTES, "Profile fewer launches.")
        lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    return (
        [cell.strip() for cell in next(csv.reader([line]))]
        for line in lines
        if "," in line and len(line) < csv.field_size_limit()
    )


def _read(path: Path, launches: dict[tuple[str, str], Launch]) -> str:
    rows = _rows(path)
    heads = next((row for row in rows if _NAMES.keys() & row and set(_IDS) & set(row)), None)
    if heads is None:
        raise InputError(
            f"{path} has no header with an ID and a kernel name, between commas and in UTF-8. Give the CSV as "
            "`ncu --csv` or rocprof wrote it; for rocprofv3, add `--output-format csv`."
        )
    name, number = next(each for each in _NAMES if each in heads), next(each for each in _IDS if each in heads)
    metric = next((each for each in _LONG_FORMS if each in heads), "")
    least = heads.index(_LONG_FORMS[metric]) + 1 if _LONG_FORMS.get(metric) in heads else len(heads)
    records = [dict(zip(heads, row, strict=False)) for row in rows if len(row) >= least]
    units = next((each for each in records if not each[number] and not each[name]), {})
    has_decimal_comma = any(_DECIMAL_COMMA.fullmatch(text) for each in records for text in _numbers(each, metric))
    for record in (each for each in records if each.get(number, "").isdigit() and each.get(name)):
        launch = launches.setdefault((record[number], record[name]), Launch(record[name]))
        cells = [(head, text, units.get(head, "")) for head, text in record.items()]
        cells += (
            [(record[metric], record.get(_LONG_FORMS[metric], ""), record.get("Metric Unit", ""))] if metric else []
        )
        for head, text, unit in cells:
            launch.texts[head] = text
            if (value := _number(text, has_decimal_comma)) is not None:
                launch.values[head] = value * _scale(unit)
    return _NAMES[name]


def _numbers(record: dict[str, str], metric: str) -> Iterator[str]:
    """The cells that are measurements, unlike an address such as 127.000.000.001."""
    return (text for head, text in record.items() if "__" in head or head == _LONG_FORMS.get(metric))


def _number(text: str, has_decimal_comma: bool) -> float | None:
    text = _GROUPING.sub("", text)
    try:
        value = float(text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", ""))
    except ValueError:
        return None
    return value if math.isfinite(value) and 0 <= value < 1e30 else None


def _scale(unit: str) -> float:
    above, *below = (_PREFIXES[found[1]] if (found := _UNIT.fullmatch(each)) else 1.0 for each in unit.split("/"))
    return above / math.prod(below)
