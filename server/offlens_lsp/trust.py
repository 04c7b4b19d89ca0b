"""Remembers which workspaces may run programs. The record is outside all of them, so none can grant it."""

from pathlib import Path

from platformdirs import user_state_path

from offlens.files import digest_of, write_atomically


def _record(workspace: Path) -> Path:
    return user_state_path("offlens") / "trusted" / digest_of(str(workspace.resolve()))


def is_trusted(workspace: Path) -> bool:
    return _record(workspace).is_file()


def remember_trust(workspace: Path) -> None:
    write_atomically(_record(workspace), bytes(workspace.resolve()) + b"\n")
