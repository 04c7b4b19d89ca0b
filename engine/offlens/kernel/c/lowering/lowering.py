"""Gives the sources in which some loops are written as counted ones."""

from collections import defaultdict
from collections.abc import Iterable

from offlens.common.source_text import encoded
from offlens.kernel.c.lowering import calls, cursors, extremes
from offlens.kernel.c.lowering.texts import Lowered, Replacement, applied, moved
from offlens.kernel.c.sources import Names, Sources
from offlens.kernel.c.syntax import SOFT_BREAK, Node
from offlens.measured.profile import Loop


def is_lowered(sources: Sources, loop: Loop) -> bool:
    return _lowering(sources, loop, {}) is not None


def lowered(sources: Sources, loops: Iterable[Loop]) -> Sources:
    """Returns `sources` itself if none of the loops needs it."""
    names, by_file = dict[str, Names](), defaultdict[str, dict[int, Lowered]](dict)
    for loop in loops:
        if found := _lowering(sources, loop, names):
            by_file[loop.file][loop.id] = found
    if not by_file:
        return sources
    texts, starts = dict(sources.texts), {}
    for file, lowerings in by_file.items():
        unit = sources.unit(sources.reading(file)[0])
        replacements = [replacement for own in lowerings.values() for replacement in own.replacements]
        texts[file] = applied(unit.data(file), replacements)
        for loop in (loop for loop in sources.program.loops if loop.file == file):
            own = lowerings.get(loop.id)
            offset = _head_offset(own, replacements) if own else moved(sources.offset(unit, loop), replacements)
            starts[loop.id] = texts[file].count(b"\n", 0, offset) + 1, offset - texts[file].rfind(b"\n", 0, offset)
    return sources.with_texts(texts, starts)


def _head_offset(own: Lowered, replacements: list[Replacement]) -> int:
    """Insertions at one place keep their order."""
    position = next(at for at, replacement in enumerate(replacements) if replacement is own.head)
    others = [other for at, other in enumerate(replacements) if other.start < own.head.start or at < position]
    return moved(own.head.start, others) + len(encoded(own.head.text[: own.head_at]))


def _lowering(sources: Sources, loop: Loop, names: dict[str, Names]) -> Lowered | None:
    site = None if loop.library else sources.sites(loop)[0]
    node = site.statement if site else sources.call_of(loop)
    own_names = names.setdefault(loop.file, sources.names(node.unit))
    found = (
        (cursors.lower(site, own_names) or extremes.lower(site, own_names)) if site else calls.lower(node, own_names)
    )
    if found:
        _check_breaks(node)
    return found


def _check_breaks(node: Node) -> None:
    if SOFT_BREAK.encode() in node.unit.data(node.file):
        raise node.refusal("The file holds a vertical tab, which offlens cannot keep apart from its own. Remove it.")
