"""What each action of the command line does and prints."""

import sys
from dataclasses import replace
from pathlib import Path

from offlens.cli import collecting, projecting
from offlens.cli.invocation import Invocation
from offlens.errors import InputError
from offlens.files import file_digest
from offlens.model.model import Model
from offlens.model.projection import Projection
from offlens.plan.program import plan_program
from offlens.report import devices, measurements
from offlens.report.document import json_report
from offlens.report.summary import projection_text
from offlens.store.project import Results
from offlens_devices import device_names

_TEXT_REPORTS = {
    "projection": projection_text,
    "summary": projection_text,
    "survey": measurements.survey_text,
    "top-down": measurements.top_down_text,
    "tripcounts": measurements.tripcounts_text,
    "dependencies": measurements.dependencies_text,
}


def act(invocation: Invocation) -> None:
    arguments = invocation.arguments
    if arguments.devices is not None:
        _list_devices(invocation)
    elif arguments.rank_devices:
        _rank_devices(invocation)
    elif arguments.rewrite:
        from offlens.cli.rewriting import rewrite  # loads libclang

        printed, failure = rewrite(invocation)
        _write(invocation, printed)
        if failure:
            raise failure
    elif arguments.mark_up_loops:
        _mark_up(invocation)
    elif arguments.report:
        _report(invocation, collecting.require_results(invocation), arguments.report)
    elif arguments.dry_run:
        _write(invocation, collecting.dry_run(invocation))
    else:
        results = collecting.collect(invocation)
        if "projection" in collecting.steps(invocation):
            _report(invocation, results, "projection")
        else:
            _warn(invocation, results.projection)
            invocation.progress.step(f"done; see `offlens --report={arguments.collect}`")


def _write(invocation: Invocation, report: str | list[str]) -> None:
    text = report if isinstance(report, str) else "".join(f"{line}\n" for line in report)
    if not invocation.arguments.report_output:
        sys.stdout.write(text)
        return
    try:
        Path(invocation.arguments.report_output).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"--report-output: {error.filename} cannot be written: {error.strerror}. Name a file in an existing folder."
        ) from error


def _warn(invocation: Invocation, projection: Projection) -> None:
    for text in (*(caution.text for caution in projection.cautions), *projection.warnings):
        invocation.progress.warn(text)


def _report(invocation: Invocation, results: Results, kind: str) -> None:
    _warn(invocation, results.projection)
    sources = results.projection.sources
    if changed := [file for file in sources if Path(file).is_file() and file_digest(file) != sources[file]]:
        invocation.progress.warn(f"{changed[0]} has changed since these results were collected. Collect them again.")
    if invocation.arguments.format == "json":
        _write(invocation, json_report(results.projection, results.profile.survey))
    else:
        _write(invocation, _TEXT_REPORTS[kind](results.projection, results.profile))


def _list_devices(invocation: Invocation) -> None:
    name = invocation.arguments.devices
    listed = [invocation.device(each) for each in ([name] if name else device_names())]
    if invocation.arguments.format == "json":
        _write(invocation, devices.devices_json(listed))
    else:
        _write(invocation, devices.device_text(listed[0]) if name else devices.devices_text(listed))


def _rank_devices(invocation: Invocation) -> None:
    results, own = collecting.require_results(invocation), invocation.device()
    if results.profile.counts is None:
        raise InputError("Ranking needs trip counts. Run `offlens --collect=offload -- PROGRAM` first.")
    choices = projecting.choose(invocation, results, own)
    if results.choices and invocation.arguments.assume_dependencies is None:
        choices = replace(
            choices, plan=replace(choices.plan, assume_dependencies=results.choices.plan.assume_dependencies)
        )
    ranked = [invocation.device(name) for name in device_names()]
    ranked += [replace(own, name=own.name + " (changed)" * bool(own.changed))] * (own not in ranked)
    if choices.target_size:
        projections = [projecting.project(results, replace(choices, device=device)) for device in ranked]
    else:
        model = Model(plan_program(results.profile, choices.plan))
        projections = [model.project(device, choices.model) for device in ranked]
    _write(
        invocation,
        (devices.ranking_json if invocation.arguments.format == "json" else devices.ranking_text)(projections),
    )


def _mark_up(invocation: Invocation) -> None:
    if not invocation.arguments.select:
        raise InputError("--mark-up-loops needs --select to say which loops.")
    collecting.require_results(invocation)
    with invocation.project.locked(invocation.progress):
        results = collecting.require_results(invocation)
        marked = projecting.selector(results.profile, invocation.device()).select(
            "--select", invocation.arguments.select
        )
        invocation.project.save(replace(results, marked=marked))
    _write(invocation, [f"{loop:>4}  {results.profile.program.loops[loop - 1].position}" for loop in marked])
