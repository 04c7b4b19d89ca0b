"""Keeps the roofs of each machine and OpenCL device in the user's cache, so that they are measured once."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
from platformdirs import user_cache_path

from offlens.common.errors import InputError
from offlens.common.files import digest_of, write_atomically
from offlens.measured.accelerator import Accelerator
from offlens.measured.machine import Host, Roofs
from offlens_devices import Device

_VERSION = 1  # of the benchmarks and of the file
T = TypeVar("T", Roofs, Device, float)


def _path(measured: Host | Accelerator) -> Path:
    return user_cache_path("offlens") / "roofs" / f"{digest_of(_VERSION, measured)}.json"


def _load(path: Path, kind: type[T], action: str) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind) if path.exists() else None
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} is damaged ({error}). `offlens {action}` replaces it.") from error


def load_roofs(host: Host) -> Roofs | None:
    return _load(_path(host), Roofs, "--collect=roofs")


def save_roofs(roofs: Roofs) -> None:
    write_atomically(_path(roofs.host), msgspec.json.encode(roofs))
    save_memory_rate(roofs.host, roofs.all_cores[-1].rate)


def load_memory_rate(host: Host) -> float | None:
    return _load(_path(host).with_suffix(".memory"), float, "--collect=roofs")


def save_memory_rate(host: Host, rate: float) -> None:
    write_atomically(_path(host).with_suffix(".memory"), msgspec.json.encode(rate))


def _limits_path(accelerator: Accelerator) -> Path:
    """The memory that a CPU device reports changes from run to run."""
    return _path(replace(accelerator, memory_bytes=None))


def load_limits(accelerator: Accelerator) -> Device | None:
    return _load(_limits_path(accelerator), Device, "--measure-device")


def save_limits(accelerator: Accelerator, device: Device) -> None:
    write_atomically(_limits_path(accelerator), msgspec.json.encode(device))
