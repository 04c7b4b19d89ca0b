"""What to add to the build for a port, and what to know before relying on it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from offlens.common.source_text import read_source
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import Program
from offlens.model.projection import Projection
from offlens.rewrite.back_ends.base import BackEnd, CMakeTarget
from offlens.rewrite.checking import is_old
from offlens.rewrite.port import Port
from offlens_devices import Device

_MOST_PLACES = 6


def device_units(program: Program, port: Port) -> list[str]:
    """The files to compile for the device."""
    holding = (unit.file for unit in program.units if not set(port.device_files).isdisjoint(unit.reads))
    return [*dict.fromkeys(holding), *port.companions]


def _names(files: Iterable[str], folder: str) -> str:
    return " ".join(os.path.relpath(file, folder) for file in files)


def build_notes(program: Program, projection: Projection, port: Port, back_end: BackEnd) -> Iterator[str]:
    if not port.kernels:
        return
    file = port.kernels[0].site.unit.compilation.file
    lists = next(
        (folder / "CMakeLists.txt" for folder in Path(file).parents if (folder / "CMakeLists.txt").is_file()), None
    )
    if lists:
        yield _cmake(program, projection, port, back_end, lists)
    else:
        needs_standard = any(is_old(kernel.site.unit.compilation.flags) for kernel in port.kernels)
        files = _names(device_units(program, port), os.getcwd())
        yield back_end.build_advice(files, "-std=c++17" if needs_standard else "")
    if port.companions:
        yield f"{_names(port.companions, os.getcwd())} needs the -D and -I options of the C file beside it."
    if port.groups:
        updates = list(dict.fromkeys(f"{os.path.basename(update.file)}:{update.line}" for update in port.updates))
        if len(updates) > _MOST_PLACES:
            updates[_MOST_PLACES:] = [f"and {len(updates) - _MOST_PLACES} more places"]
        back = f" The host's copy is updated at {', '.join(updates)}." if updates else ""
        duty = f"New host code that touches it must be marked as {os.path.basename(port.header)} says."
        yield f"Data stays on the device: {', '.join(port.groups)}.{back} {duty}"


def _cmake(program: Program, projection: Projection, port: Port, back_end: BackEnd, lists: Path) -> str:
    targets = re.findall(r"add_executable\s*\(\s*([^\s)]+)", read_source(lists), re.IGNORECASE)
    named = os.path.basename(projection.program.command[0])
    name, folder = named if named in targets or not targets else targets[0], str(lists.parent)
    files = _names(device_units(program, port), folder)
    target = CMakeTarget(name, files, port.kernels[0].site.cxx, bool(port.companions))
    lines = [f"enable_language({language})" for language in back_end.cmake_languages(target)]
    if port.companions:
        lines.append(f"target_sources({name} PRIVATE {_names(port.companions, folder)})")
    lines += back_end.cmake_lines(target)
    heading = f"Add these lines to {os.path.relpath(lists)}. {back_end.cmake_advice}".rstrip()
    return "\n".join([heading, *(f"  {line}" for line in lines)])


def left_out(program: Program, refusals: Mapping[int, Refusal]) -> Iterator[str]:
    for loop, refusal in refusals.items():
        position = program.loops[loop - 1].position
        reason = refusal.reason if str(refusal).startswith(f"{position}:") else refusal
        yield f"{position} is recommended, but needs a port by hand and is left out: {reason}"


def warnings(projection: Projection, port: Port, back_end: BackEnd, device: Device | None) -> Iterator[str]:
    results = {result.loop.id: result for result in projection.loops}
    ported = {kernel.site.loop.id for kernel in port.kernels}
    for kernel in port.kernels:
        loop = kernel.site.loop
        yield from (f"{loop.position}: {text}" for text in kernel.stated.warnings)
        if kernel.trace.has_double and device and not device["FP64_lanes"]:
            yield f"{loop.position}: The kernel computes in double, and {device.label} has no FP64. Use float."
    yield from port.warnings
    for group in projection.reuse_groups:
        estimates = ((loop, results[loop].estimate) for loop in group.loops if loop in ported)
        gaining = [
            loop
            for loop, estimate in estimates
            if estimate and estimate.with_reuse and estimate.with_reuse.time_s < 0.9 * estimate.time_s
        ]
        left = [results[member].loop.position for member in group.loops if member not in ported]
        if gaining and (left or not port.kept.issuperset(gaining)):
            why = f"{', '.join(left[:_MOST_PLACES])} ported with it" if left else "data to stay on the device"
            position = results[gaining[0]].loop.position
            yield f"{position}: The speedup with data reuse needs {why}. This port copies more."
    for unit in {kernel.site.unit for kernel in port.kernels}:
        turns_on_openmp = "-fopenmp" in back_end.parse_options(unit.compilation.flags)
        if turns_on_openmp and any(re.search(rb"#\s*pragma\s+omp", unit.data(file)) for file in unit.compilation.reads):
            yield "The program has OpenMP directives of its own, which -fopenmp turns on too."
            break
