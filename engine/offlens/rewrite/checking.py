"""Parses a port before it is offered, with a stand-in for the vendor's header."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from offlens.common.source_text import decoded
from offlens.kernel.c.sources import Sources
from offlens.kernel.c.syntax import Unit
from offlens.measured.profile import Compilation
from offlens.rewrite import support
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.port import Port

_OLD_STANDARD = re.compile(r"-std=(c|gnu)\+\+(98|03|0x|11|1y|14)|-ansi")
_C_ONLY = ("-std=", "-ansi", "-fgnu89", "-fcommon")


def is_old(flags: Sequence[str]) -> bool:
    return any(map(_OLD_STANDARD.fullmatch, flags))


def as_cxx17(compilation: Compilation) -> Compilation:
    flags = (
        f
        for f in compilation.flags
        if not _OLD_STANDARD.fullmatch(f) and (compilation.cxx or not f.startswith(_C_ONLY))
    )
    kept = tuple(flags)
    standard = ("-std=gnu++17",) * (not any(each.startswith("-std=") for each in kept))
    return replace(compilation, cxx=True, flags=kept + standard)


def check(sources: Sources, port: Port, back_end: BackEnd, macros: Collection[str]) -> None:
    texts = {each.path: each.after for each in port.changes}
    stand_in = {port.header: support.header_text("stand_in", macros).encode()} if back_end.needs_cxx else {}
    units = dict.fromkeys(each for change in port.changes for each in sources.reading(change.path)[:1])
    units |= dict.fromkeys(each.site.unit.compilation for each in port.kernels)
    compilations = [as_cxx17(each) if each.cxx and back_end.needs_cxx else each for each in units]
    compilations += [replace(as_cxx17(site.unit.compilation), file=path) for path, site in port.companions.items()]
    for compilation in compilations:
        more = [*back_end.parse_options(compilation.flags), "-Wno-vla", "-Wno-narrowing"]
        has_header = back_end.own_flag in compilation.flags
        if error := Unit(compilation, more, texts if has_header else texts | stand_in).first_error():
            file, line, message = error
            text = decoded(texts.get(file, b"")).split("\n")[line - 1 : line]
            shown = f" at `{text[0].strip()[:80]}`" if text and file != port.header else ""
            raise port.kernels[0].site.statement.refusal(f"The port would not compile{shown}: {message}.")
