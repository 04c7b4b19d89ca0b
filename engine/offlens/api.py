"""The Python interface: load what offlens collected, project it onto a GPU, and port it. See `docs/scripts.md`."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from offlens.common.errors import InputError, OfflensError
from offlens.common.settings import find_root, read_settings
from offlens.kernel.kernel import Memory
from offlens.measured.profile import can_be_projected
from offlens.model.options import ModelOptions
from offlens.model.projection import Projection
from offlens.plan.options import PlanOptions
from offlens.report.document import document
from offlens.rewrite.back_ends import BACK_ENDS
from offlens.store.project import Choices
from offlens.store.snapshot import open_project
from offlens.workflow import projecting
from offlens.workflow.requests import Modeling, Porting, WhatIf
from offlens.workflow.workspace import Workspace
from offlens_devices import DeviceError, device_names, load_device

__all__ = ["OfflensError", "Result", "device_names", "load"]


class Result:
    """What a project directory or a snapshot held when `load` read it. Only `port` may run or write anything."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        results = open_project(self._path).load()
        if results is None:
            raise InputError(f"{self._path} holds no results. Name a project directory or a snapshot.")
        self._results = results

    def report(self) -> dict[str, Any]:
        """The stored projection, as the JSON report."""
        return self._document(self._results.projection)

    def project(self, device: str, parameters: Mapping[str, float | str] | None = None) -> dict[str, Any]:
        """The JSON report for a device, with `parameters` as in `--set-parameter`. Other options stay as stored."""
        results = self._results
        if not can_be_projected(results.profile):
            raise InputError(f"{self._path} has no trip counts. Run `offlens --collect=tripcounts -- PROGRAM` first.")
        try:
            target = load_device(device).with_values(parameters or {}, "parameters")
        except DeviceError as error:
            raise InputError(str(error)) from error
        bare = Choices(target, PlanOptions(assume_dependencies=True), ModelOptions(results.transfers, results.reuse))
        return self._document(projecting.project(results, replace(results.choices or bare, device=target)))

    def port(
        self, back_end: str, select: Iterable[int | str] = (), memory: str | None = None, in_place: bool = False
    ) -> dict[str, Any]:
        """The JSON of `--rewrite`, for the selected loops or else all recommended ones. `in_place` writes the files."""
        from offlens.report.ports import port_document  # these load libclang
        from offlens.workflow import applying, porting

        if back_end not in BACK_ENDS:
            raise InputError(f"{back_end} is not a back end. Choose from {', '.join(BACK_ENDS)}.")
        if memory not in (None, *(kind.value for kind in Memory)):
            raise InputError(f"{memory} is no kind of memory. Choose from shared, copies.")
        root = find_root(self._path.absolute().parent)
        workspace = Workspace(root, read_settings(root), project_dir=self._path)
        what_if = WhatIf(select=tuple(map(str, select)), memory=Memory(memory) if memory else None)
        outcome = porting.port(workspace, Porting(BACK_ENDS[back_end], Modeling(what_if=what_if)))
        if in_place:
            applying.apply_changes(outcome.changes)
        return msgspec.json.decode(msgspec.json.encode(port_document(outcome)), type=dict[str, Any])

    def _document(self, projection: Projection) -> dict[str, Any]:
        report = document(projection, self._results.profile, self._results.roofs)
        return msgspec.json.decode(msgspec.json.encode(report), type=dict[str, Any])


def load(path: str | os.PathLike[str] = ".offlens") -> Result:
    """Reads a project directory or a snapshot. Raises OfflensError, with the cause and a remedy, if it cannot."""
    return Result(path)
