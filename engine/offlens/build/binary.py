"""Reads a binary's description through the cache, and finds the libraries that it loads."""

import contextlib
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

import msgspec

from offlens.build.program import Binary
from offlens.build.toolchain import engine_digest
from offlens.common.errors import InputError
from offlens.common.files import digest_of, file_digest, note_use, write_atomically


def read_binary(path: str, cache: Path | None = None) -> Binary:
    if cache is None:
        return _read(path)
    note_use(file := cache / "binaries" / digest_of(path))
    stamp = digest_of(file_digest(path), engine_digest())
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        known, binary = msgspec.msgpack.decode(file.read_bytes(), type=tuple[str, Binary])
        if known == stamp:
            return binary
    binary = _read(path)
    write_atomically(file, msgspec.msgpack.encode((stamp, binary)))
    return binary


def _read(path: str) -> Binary:
    from offlens.build.elf import read_elf

    return read_elf(path)


def _own_loader() -> str:
    from offlens.build.elf import own_loader

    return own_loader()


def find_libraries(program: Binary, directory: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the path at which the dynamic loader finds each library of a program, by the library's name."""
    command = [program.interpreter or _own_loader(), "--list", program.path]
    done = subprocess.run(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode and program.interpreter:
        reason = os.fsdecode(done.stderr).strip().removeprefix(f"{program.path}: ")
        raise InputError(f"{program.path} cannot start: {reason}. Set LD_LIBRARY_PATH as you do to run it.")
    found = {}
    for line in os.fsdecode(done.stdout).splitlines():
        name, _, path = line.strip().rpartition(" (")[0].partition(" => ")
        if "/" in (path or name):
            found[name] = os.path.realpath(os.path.join(directory, path or name))
    return found
