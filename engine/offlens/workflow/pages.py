"""Gathers what the HTML report shows besides the stored results: a model to remodel with, sources and ports."""

import os

from offlens.model.measured import TOO_SHORT_SAMPLES
from offlens.model.model import Model
from offlens.plan.program import plan_program
from offlens.plan.scaling import extrapolate
from offlens.report.comparison import Comparison
from offlens.report.measurements import by_time
from offlens.report.page.menu import menu_of
from offlens.report.page.scenario import Remodeler
from offlens.store.project import Results
from offlens.store.snapshot import Snapshot
from offlens.workflow.requests import DeviceOptions
from offlens.workflow.workspace import Workspace

_MOST_PORTS = 60


def model_of(results: Results) -> Model | None:
    choices = results.choices
    if choices is None or results.projection.device is None:
        return None
    profile = extrapolate(results.sized_runs, choices.target_size) if choices.target_size else results.profile
    return Model(plan_program(profile, choices.plan, results.judgements), extrapolated=bool(choices.target_size))


def ports_of(workspace: Workspace, results: Results) -> dict[int, str]:
    """Returns the diffs of the recommended loops, and of the longest others that a slider could make so."""
    if isinstance(project := workspace.project, Snapshot):
        return project.ports()
    parallel = (result for result in by_time(results.projection) if result.estimate and result.estimate.plan.range)
    timed = [
        result for result in parallel if result.offloaded or (result.samples >= TOO_SHORT_SAMPLES and not result.inside)
    ]
    loops = [result.loop.id for result in sorted(timed, key=lambda result: not result.offloaded)[:_MOST_PORTS]]
    if not loops:
        return {}
    from offlens.workflow.porting import port_previews  # loads libclang

    workspace.progress.step(f"report: porting {len(loops)} {'loops' if len(loops) > 1 else 'loop'} to SYCL")
    return port_previews(results, loops)


def remodeler_of(workspace: Workspace, results: Results, device_name: str | None = None) -> Remodeler | None:
    """Returns None for results that have no projection."""
    model, choices = model_of(results), results.choices
    if model is None or choices is None:
        return None
    words = [f"--project-dir={os.path.relpath(workspace.project.path)}"]
    if choices.target_size:
        words.append(f"--project-to-size={choices.target_size:.15g}")
    pinned = workspace.device(DeviceOptions(device_name)).changed  # by the settings, whatever the command
    return Remodeler(model, menu_of(model, choices.device, choices.model, pinned, words), results.projection)


def page(
    workspace: Workspace,
    results: Results,
    remodeler: Remodeler | None,
    comparison: Comparison | None = None,
    roofline_only: bool = False,
) -> str:
    from offlens.report.page.building import html_report  # loads Jinja and Pygments
    from offlens.report.page.measured import Contents

    sources, ports = workspace.project.sources(results), ports_of(workspace, results)
    contents = Contents(results.projection, results.profile, results.roofs, sources, ports, comparison)
    return html_report(contents, remodeler, roofline_only)
