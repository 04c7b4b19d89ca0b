"""What an editor needs to relate edited sources to the stored results. It is kept in the cache, by digest."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from offlens.build.toolchain import engine_digest
from offlens.build.twin import unit_shapes
from offlens.collect.subject import Subject
from offlens.common.files import digest_of, file_digest, write_atomically
from offlens.measured.profile import Profile, Program
from offlens.model.model import Model
from offlens.model.projection import LoopResult
from offlens.plan.program import plan_program
from offlens.plan.provisional import edited_profile
from offlens.source.bodies import Body, loop_bodies
from offlens.store.project import Project, Results


@dataclass(frozen=True)
class Provisional:
    """Edited loops, remodeled without a run. They keep the ids and lines of the stored results."""

    sources: dict[str, str]  # the digest of each file after the edit
    loops: tuple[LoopResult, ...]


@dataclass(frozen=True)
class Baseline:
    project: Project

    @property
    def _folder(self) -> Path:
        return self.project.cache / "baseline"

    def _bodies_file(self, program: Program) -> Path:
        return self._folder / f"bodies-{digest_of(program.loops, engine_digest())}"

    def keep_sources(self, sources: Mapping[str, str]) -> None:
        self._folder.mkdir(exist_ok=True)
        for path, digest in sources.items():
            if not self._holds(self._folder / digest, digest):
                (self._folder / digest).write_bytes(Path(path).read_bytes())

    def keep_bodies(self, subject: Subject) -> None:
        if not (file := self._bodies_file(subject.program)).exists():
            write_atomically(file, msgspec.msgpack.encode(_bodies(subject)))

    def forget_all_but(self, results: Results) -> None:
        wanted = {*results.projection.sources.values(), self._bodies_file(results.profile.program).name}
        for file in (file for file in self._folder.glob("[!.]*") if file.name not in wanted):
            file.unlink()

    def source(self, path: str, digest: str) -> bytes | None:
        """A file as it was analysed, if that is still to be had."""
        copies = (Path(path), self._folder / digest)
        return next((copy.read_bytes() for copy in copies if self._holds(copy, digest)), None)

    @staticmethod
    def _holds(file: Path, digest: str) -> bool:
        return os.path.isfile(file) and os.access(file, os.R_OK) and file_digest(file) == digest

    def provisional(self, results: Results, subject: Subject) -> Provisional | None:
        """Returns estimates for the edited loops, from the last run's counts and the new code. It runs nothing."""
        file, choices = self._bodies_file(results.profile.program), results.choices
        if choices is None or choices.target_size or not file.exists():
            return None
        old = msgspec.msgpack.decode(file.read_bytes(), type=dict[int, list[Body]])
        profile, edited = edited_profile(results.profile, old, subject.program.loops, _bodies(subject))
        planning = replace(choices.plan, set_parallel=choices.plan.set_parallel - edited)
        projection = Model(plan_program(profile, planning, results.judgements)).project(choices.device, choices.model)
        loops = tuple(result for result in projection.loops if result.loop.id in edited and result.estimate)
        return Provisional(subject.program.sources, loops)


def _bodies(subject: Subject) -> dict[int, list[Body]]:
    return loop_bodies(unit_shapes(subject.sources.counted.values(), subject.progress), subject.catalogue)


def run_time_s(profile: Profile) -> float:
    """How long the program and its twin ran in the last analysis."""
    kernels_s = 2 * (profile.kernels.elapsed_s or 0) if profile.kernels else 0
    return sum(stage.run.elapsed_s for stage in (profile.survey, profile.counts) if stage) + kernels_s
