"""All that the page shows for one setting of the device: its regions, their sentences and their figures."""

from dataclasses import dataclass
from functools import cached_property

from offlens.common.files import data_digest
from offlens.common.units import speedup_text
from offlens.model.evaluation import Evaluation
from offlens.model.model import Model
from offlens.model.projection import Advice, LoopResult, Projection
from offlens.model.sizes import as_extrapolated
from offlens.report.arrays import positions_of
from offlens.report.lens import needs_port_by_hand, shown_dependency, standing_qualifiers
from offlens.report.page import columns
from offlens.report.page.encoding import as_json
from offlens.report.page.figures import Figures, Totals, figures_for, totals_of
from offlens.report.page.menu import Menu, Setting
from offlens.report.page.overview import Overview, overview, region_count
from offlens.report.page.parameters import Slider, SlidingDevice, sliders
from offlens.report.page.recording import Formulas, Recording
from offlens.report.roofline.points import kernel_work


@dataclass(frozen=True)
class Tip:
    text: str
    gain: str
    snippet: str


@dataclass(frozen=True)
class Outcome:
    """What was decided for a loop."""

    position: int | None  # in the arrays of the figures
    state: columns.State
    why_not: str | None
    by_hand: str | None  # why offlens cannot port it
    dependency: str
    qualifiers: list[str]  # those that no parameter changes
    advice: list[Tip]


@dataclass(frozen=True)
class Controls:
    name: str  # of a choice of the menu
    label: str
    changes: dict[str, float]
    sliders: list[Slider]
    defaults: dict[str, float]  # of the formulas' parameters


@dataclass(frozen=True)
class Scenario:
    controls: Controls | None  # None until there is a projection
    figures: Figures
    outcomes: list[Outcome]  # in the order of the projection's loops
    function_transfers: list[tuple[int | None, int | None]]
    overview: Overview
    column_groups: list[columns.Group]


@dataclass(frozen=True)
class Rank:
    """A bundled device's row in the summary."""

    name: str
    label: str
    regions: int
    totals: Totals


def unmodelled(projection: Projection) -> Scenario:
    return _scenario(projection, None, figures_for(projection, None, {}, None))


class Remodeler:
    def __init__(self, model: Model, menu: Menu, stored: Projection) -> None:
        self.menu, self._model, self._stored, self._work = menu, model, stored, kernel_work(model)

    @cached_property
    def fingerprint(self) -> str:
        """Tells apart results whose scenarios do not fit each other's page."""
        return data_digest(as_json([self._stored.program, [result.loop.id for result in self._stored.loops]]))

    def stored(self) -> Scenario:
        return self._plain(self.menu.start, self._stored)

    def remodeled(self, setting: Setting) -> Scenario:
        """Returns the model's answer for the setting, in plain numbers."""
        return self._plain(setting, self._projection(self.evaluate(setting)))

    def recorded(self, setting: Setting, evaluation: Evaluation, formulas: Formulas) -> Scenario:
        """Returns the setting's evaluation with formulas for figures, so that they can follow the sliders."""
        projection, baseline = self._projection(evaluation), self.menu.choices[setting.name].device
        recording = Recording(formulas, set())
        device = SlidingDevice.of(setting.device, recording)
        figures = figures_for(projection, device, self._work, self._model.with_regions_of(evaluation, device))
        own_sliders = sliders(baseline, setting.device, recording.fixed)
        controls = Controls(setting.name, device.label, setting.changes, own_sliders, device.defaults(baseline))
        return _scenario(projection, controls, figures)

    def evaluate(self, setting: Setting) -> Evaluation:
        return self._model.evaluate(setting.device, self.menu.options)

    def rank(self, name: str, evaluation: Evaluation) -> Rank:
        """Returns the row of a device as it is bundled. The evaluation is used unless the workspace changed it."""
        device = self.menu.choices[name].device
        if evaluation.device.changed:
            evaluation = self._model.evaluate(device, self.menu.options)
        offloaded = set(map(self._model.plan.loop_of, evaluation.costs.placement.regions))
        return Rank(name, device.label, region_count(len(offloaded), evaluation), totals_of(evaluation))

    def _projection(self, evaluation: Evaluation) -> Projection:
        projection, program = self._model.projection(evaluation), self._stored.program
        if program.size and program.extrapolated_from:
            return as_extrapolated(projection, program.size, program.extrapolated_from)
        return projection

    def _plain(self, setting: Setting, projection: Projection) -> Scenario:
        own_sliders = sliders(self.menu.choices[setting.name].device, setting.device, fixed=())
        controls = Controls(setting.name, setting.device.label, setting.changes, own_sliders, {})
        return _scenario(projection, controls, figures_for(projection, setting.device, self._work, None))


def _scenario(projection: Projection, controls: Controls | None, figures: Figures) -> Scenario:
    positions = positions_of(projection)
    return Scenario(
        controls=controls,
        figures=figures,
        outcomes=[_outcome(result, positions.get(result.loop.id)) for result in projection.loops],
        function_transfers=[(result.to_device_bytes, result.from_device_bytes) for result in projection.functions],
        overview=overview(projection),
        column_groups=columns.groups(projection),
    )


def _outcome(result: LoopResult, position: int | None) -> Outcome:
    advice = []
    for recommendation in result.recommendations:
        gain = "" if recommendation.kind is Advice.CHECK_DEPENDENCY else speedup_text(recommendation.speedup)
        advice.append(Tip(recommendation.text, gain, recommendation.snippet))
    state, reason = columns.state_of(result), result.why_not_offloaded
    by_hand = result.why_not_portable if needs_port_by_hand(result) else None
    return Outcome(position, state, reason, by_hand, shown_dependency(result), standing_qualifiers(result), advice)
