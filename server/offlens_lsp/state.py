"""What is known of one project: its settings and its results, as the files now have them."""

import asyncio
import os
from pathlib import Path

from msgspec.structs import replace

from offlens.build.flags import SOURCE_SUFFIXES
from offlens.common.errors import InputError, OfflensError
from offlens.common.files import file_digest
from offlens.common.settings import FILE_NAME, Settings, read_settings
from offlens.isolation.inputs import changed_inputs
from offlens.measured.profile import can_be_projected
from offlens.model.projection import LoopResult
from offlens.store.project import Project, Results
from offlens.workflow import projecting
from offlens.workflow.baseline import Baseline, Provisional
from offlens.workflow.workspace import Workspace
from offlens_devices import Device
from offlens_lsp.analysis import Analysis, Times
from offlens_lsp.anchors import Anchors
from offlens_lsp.documents import Document
from offlens_lsp.texts import Text
from offlens_lsp.watching import Stamp, stamp_of


def device_of(settings: Settings, root: Path) -> Device:
    return Workspace(root, settings).device()


class State:
    def __init__(self, root: Path) -> None:
        self.root, self.settings = root, Settings()
        self.device: Device | None = None  # the one that the settings ask for
        self.mistake: str | None = None  # in the settings; the last good ones stay
        self.damage: str | None = None  # to the stored results
        self.analysis: Analysis | None = None
        self.changes: dict[int, Times] = {}  # what the last edit changed, by loop id
        self.picked: frozenset[int] = frozenset()
        self.remodels = False  # the settings are newer than the stored projection, and win over it
        self._stored: Results | None = None
        self._stamp: Stamp = None
        self._foreseen: dict[str, Text] = {}  # the edited sources
        self._provisional: dict[int, LoopResult] = {}

    @property
    def settings_file(self) -> Path:
        return self.root / FILE_NAME

    @property
    def project(self) -> Project:
        return Project(self.root / self.settings.project_dir, (self.root,))

    @property
    def run_settings(self) -> Settings:
        """The settings, with the program that the command line last analysed if they name none."""
        program = self.analysis.projection.program if self.analysis and not self.settings.program else None
        if program is None:
            return self.settings
        return replace(self.settings, program=program.command, working_dir=program.directory)

    @property
    def binary(self) -> Path | None:
        """The executable, unless offlens builds it from one source file or finds it on PATH."""
        settings = self.run_settings
        if not settings.program or settings.program[0].endswith(SOURCE_SUFFIXES) or "/" not in settings.program[0]:
            return None
        there = self.root / (settings.working_dir or ".") / settings.program[0]
        return there if os.path.exists(there) else self.root / settings.program[0]

    @property
    def files(self) -> list[Path]:
        """The project's files that may be changed from outside."""
        devices = (self.root / file for file in self.settings.device_files)
        return [self.settings_file, self.project.file, *devices, *filter(None, [self.binary])]

    @property
    def is_stored(self) -> bool:
        """Whether the command line would find the projection that is shown."""
        return self.analysis is None or self.analysis.results is self._stored

    def require_analysis(self) -> Analysis:
        if self.analysis is None:
            raise OfflensError(f"There are no results for {self.root} yet. Analyze the program first.")
        return self.analysis

    def read_settings(self) -> None:
        before, self.mistake = (self.device, self.settings.accuracy, self.settings.marks), None
        try:
            self.settings = read_settings(self.root)
            self.device = device_of(self.settings, self.root)
        except InputError as error:
            self.mistake = str(error)
        changed = before != (self.device, self.settings.accuracy, self.settings.marks)
        if changed and self.settings.on_save != "off":
            self.remodels |= before[0] is not None or self._chose_since_stored()

    def _chose_since_stored(self) -> bool:
        settings, written, stored = self.settings, stamp_of(self.settings_file), stamp_of(self.project.file)
        chooses = settings.device or settings.parameters or settings.marks
        return bool(chooses and written and stored and written[1] > stored[1])

    async def read_results(self) -> None:
        """Calls must not overlap."""
        if (stamp := stamp_of(self.project.file)) != self._stamp:
            self._stamp, self.damage = stamp, None
            try:
                self._stored = await asyncio.to_thread(self._load)
            except (InputError, OSError) as error:
                self._stored, self.damage = None, str(error)
        earlier = self.analysis
        self.analysis = analysis = await asyncio.to_thread(self._analyse)
        if analysis is earlier:
            return
        comparable = earlier and analysis and earlier.projection.device == analysis.projection.device
        if not (earlier and analysis and earlier.loops == analysis.loops):
            self.picked, self.changes = frozenset(), {}
            if earlier and analysis and comparable:
                self.changes = analysis.changes_since(earlier)
        if not comparable:
            self.changes = {}
        self.foresee(None)

    def _load(self) -> Results | None:
        return self.project.load() if self.project.file.is_file() else None

    def _analyse(self) -> Analysis | None:
        stored, shown, choices = self._stored, self.analysis, None
        if stored is None:
            return None
        if self.remodels and self.device and can_be_projected(stored.profile):
            choices = projecting.choose_by_settings(Workspace(self.root, self.settings), stored, self.device)
        if choices is None or choices == stored.choices:
            return shown if shown and shown.results is stored else Analysis.of(stored, shown)
        if shown and shown.results.profile is stored.profile and shown.results.choices == choices:
            return shown
        return Analysis.of(stored, shown, choices)

    def holds(self, path: str) -> bool:
        return self.analysis is not None and path in self.analysis.projection.sources

    def analysed_text(self, path: str) -> Text | None:
        digest = self.require_analysis().projection.sources.get(path)
        data = Baseline(self.project).source(path, digest) if digest else None
        return None if data is None else Text.decode(data)

    def anchors(self, document: Document) -> Anchors:
        return document.anchors(self.require_analysis().projection.sources.get(document.path, ""), self.analysed_text)

    def is_outdated(self) -> bool:
        """Whether an input file, or the code of any source on disk, comments aside, is not what was analysed."""
        counts = self.require_analysis().results.profile.counts
        if counts and any(map(os.path.exists, changed_inputs(counts.run.inputs or ()))):
            return True
        for path, digest in self.require_analysis().projection.sources.items():
            if not os.path.isfile(path):
                return True
            if file_digest(path) != digest:
                analysed = self.analysed_text(path)
                if analysed is None or not analysed.has_code_of(Text.decode(Path(path).read_bytes())):
                    return True
        return False

    def foresee(self, provisional: Provisional | None) -> None:
        self._foreseen, self._provisional = {}, {}
        for result in provisional.loops if provisional else ():
            path = result.loop.file
            if provisional and path not in self._foreseen:
                data = Baseline(self.project).source(path, provisional.sources.get(path, ""))
                self._foreseen[path] = Text.decode(data or b"")
            self._provisional[result.loop.id] = result

    def provisional_in(self, document: Document) -> dict[int, LoopResult]:
        """Returns the provisional results by loop id, or none once the document has been edited again."""
        foreseen = self._foreseen.get(document.path)
        return self._provisional if foreseen and foreseen.has_code_of(document.text) else {}
