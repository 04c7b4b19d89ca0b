"""Turns addresses in a binary into source positions, through inlining."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from offlens.build.toolchain import engine_digest
from offlens.build.unit_index import Ranges, UnitIndex, holds
from offlens.common.files import digest_of, file_digest, note_use, write_atomically
from offlens.common.places import Place


def symbolise(path: str, addresses: Collection[int], cache: Path) -> dict[int, tuple[Place, ...]]:
    """The frames at each address, outermost first. Only units that hold one are read, and each only once."""
    folder = cache / "symbols" / digest_of(file_digest(path), engine_digest())
    note_use(folder)
    if not (folder / "units").exists():
        from offlens.build.line_tables import unit_ranges  # pyelftools is slow to load

        write_atomically(folder / "units", msgspec.msgpack.encode(unit_ranges(path)))
    units = msgspec.msgpack.decode((folder / "units").read_bytes(), type=dict[int, Ranges])
    held = {unit: [address for address in addresses if holds(ranges, address)] for unit, ranges in units.items()}
    if unread := {unit for unit in held if held[unit] and not (folder / str(unit)).exists()}:
        from offlens.build.line_tables import unit_indexes

        for unit, index in unit_indexes(path, unread):
            write_atomically(folder / str(unit), msgspec.msgpack.encode(index))
    found: dict[int, tuple[Place, ...]] = {}
    for unit in filter(held.get, held):
        index = msgspec.msgpack.decode((folder / str(unit)).read_bytes(), type=UnitIndex)
        found = {address: frames for address in held[unit] if (frames := index.frames(address))} | found
    return found
