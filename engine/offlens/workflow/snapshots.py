"""Keeps results in one file that never changes."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from offlens.common.errors import InputError
from offlens.store.snapshot import SUFFIX, Attachments, write_snapshot
from offlens.workflow.pages import ports_of
from offlens.workflow.roofs import with_known_roofs
from offlens.workflow.workspace import Workspace


def take_snapshot(workspace: Workspace, name: str | None, with_sources: bool, with_binaries: bool = False) -> Path:
    """Writes a snapshot and returns its path. Without a name, it takes the first free number."""
    project, results = workspace.project, with_known_roofs(workspace, workspace.results())
    attached, program = Attachments({}, {}, {}), results.profile.program
    if with_sources:
        sources = _all_of(project.sources(results), program.sources, "--cache-sources")
        attached = replace(attached, sources=sources, ports=ports_of(workspace, results))
    if with_binaries:
        if not program.binaries:
            raise InputError("--cache-binaries: these results do not name their binaries. Collect them again.")
        attached = replace(attached, binaries=_all_of(project.binaries(results), program.binaries, "--cache-binaries"))
    names = [name] if name else (f"snapshot{number:03}" for number in itertools.count())
    for path in (Path(stem.removesuffix(SUFFIX) + SUFFIX).absolute() for stem in names):
        try:
            write_snapshot(path, results, attached)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}. Choose another folder.") from error
        return path
    raise InputError(f"{path} exists, and a snapshot is never replaced. Choose another name, or delete it.")


def _all_of(found: dict[str, bytes], wanted: Mapping[str, str], option: str) -> dict[str, bytes]:
    if missing := [file for file in wanted if file not in found]:
        raise InputError(
            f"{option}: {missing[0]} is missing, or has changed since these results were collected. Collect them "
            f"again, or leave {option} out."
        )
    return found
