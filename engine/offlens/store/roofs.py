"""Keeps each machine's roofs in the user's cache, so that they are measured once."""

from pathlib import Path

import msgspec
from platformdirs import user_cache_path

from offlens.errors import InputError
from offlens.files import digest_of, write_atomically
from offlens.machine import Host, Roofs

_VERSION = 1  # of the benchmarks and of the file


def _path(host: Host) -> Path:
    return user_cache_path("offlens") / "roofs" / f"{digest_of(_VERSION, host)}.json"


def load_roofs(host: Host) -> Roofs | None:
    path = _path(host)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Roofs) if path.exists() else None
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} is damaged ({error}). `offlens --collect=roofs` replaces it.") from error


def save_roofs(roofs: Roofs) -> None:
    write_atomically(_path(roofs.host), msgspec.json.encode(roofs))
