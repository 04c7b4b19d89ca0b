"""What each action of the command line does and prints."""

import os
import shutil
import subprocess
from dataclasses import replace

from offlens.build.capture import captured, capturing
from offlens.build.toolchain import PACKAGE
from offlens.cli import collecting, projecting, reporting, roofs, snapshots
from offlens.cli.invocation import Invocation
from offlens.cli.reporting import write
from offlens.errors import InputError, OfflensError
from offlens.model.model import Model
from offlens.plan.program import plan_program
from offlens.profile import can_be_projected
from offlens.report import devices
from offlens.report.document import json_schema
from offlens.store.snapshot import Snapshot
from offlens_devices import device_names


def act(invocation: Invocation) -> None:
    arguments = invocation.arguments
    if arguments.devices is not None:
        _list_devices(invocation)
    elif arguments.rank_devices:
        _rank_devices(invocation)
    elif arguments.rewrite:
        from offlens.cli.rewriting import rewrite  # loads libclang

        printed, failure = rewrite(invocation)
        write(invocation, printed)
        if failure:
            raise failure
    elif arguments.mark_up_loops:
        _mark_up(invocation)
    elif arguments.snapshot:
        print(snapshots.take_snapshot(invocation))
    elif arguments.compare:
        reporting.compare(invocation)
    elif arguments.open is not None:
        reporting.open_in_browser(invocation)
    elif arguments.capture_build:
        _capture_build(invocation)
    elif arguments.import_kernels:
        reporting.report(invocation, collecting.import_kernels(invocation), "kernels")
    elif arguments.measure_device is not None:
        from offlens.cli.kernels import measure_device

        measured = measure_device(invocation)
        write(
            invocation,
            devices.devices_json([measured]) if arguments.format == "json" else devices.device_file(measured),
        )
    elif arguments.doctor:
        from offlens.cli.doctor import examine

        examine(invocation)
    elif arguments.header:
        print(PACKAGE / "include" / "offlens.h")
    elif arguments.json_schema:
        write(invocation, json_schema())
    elif arguments.report == "roofs":
        reporting.report_roofs(invocation)
    elif arguments.report:
        reporting.report(invocation, collecting.require_results(invocation), arguments.report)
    elif arguments.dry_run:
        write(invocation, _dry_run(invocation))
    else:
        _collect(invocation)


def _capture_build(invocation: Invocation) -> None:
    command, project = invocation.arguments.program, invocation.project
    if not command or not shutil.which(command[0]):
        raise InputError("--capture-build needs a command that exists, as in `offlens --capture-build -- make -B`.")
    with project.locked(invocation.progress), capturing(project.cache) as variables:
        status = subprocess.run(command, env=os.environ | variables).returncode
    known = len(captured(project.cache).compilations)
    if status or not known:
        why = f"exited with status {status}" if status else "compiled nothing. Clean the build first"
        raise OfflensError(f"{command[0]} {why}.")
    invocation.progress.step(f"the commands of {known} file{'s' * (known > 1)} are known")


def _dry_run(invocation: Invocation) -> list[str]:
    analysis, measuring = invocation.arguments.collect, ["offlens --collect=roofs"]
    if analysis == "roofline":
        return [*measuring * (not roofs.known_roofs()), *collecting.dry_run(roofs.as_offload(invocation))]
    return measuring if analysis == "roofs" else collecting.dry_run(invocation)


def _collect(invocation: Invocation) -> None:
    analysis = invocation.arguments.collect
    if analysis == "roofs":
        reporting.write_roofs(invocation, roofs.measure(invocation.progress))
    elif analysis == "roofline":
        reporting.report(invocation, roofs.collect_roofline(invocation), "roofline")
    elif analysis == "projection" and isinstance(invocation.project, Snapshot):
        reporting.report(invocation, snapshots.remodeled(invocation), "projection")
    elif "projection" in collecting.steps(invocation):
        results = collecting.collect(invocation)
        reporting.report(invocation, results, "projection" if can_be_projected(results.profile) else "survey")
    else:
        reporting.warn(invocation, collecting.collect(invocation).projection)
        invocation.progress.step(
            f"done; see `offlens --report={'kernels' if invocation.arguments.profile_gpu else analysis}`"
        )


def _list_devices(invocation: Invocation) -> None:
    name = invocation.arguments.devices
    listed = [invocation.device(each) for each in ([name] if name else device_names())]
    if invocation.arguments.format == "json":
        write(invocation, devices.devices_json(listed))
    else:
        write(invocation, devices.device_text(listed[0]) if name else devices.devices_text(listed))


def _rank_devices(invocation: Invocation) -> None:
    results, own = collecting.require_results(invocation), invocation.device()
    if not can_be_projected(results.profile):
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
    write(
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
    write(invocation, [f"{loop:>4}  {results.profile.program.loops[loop - 1].position}" for loop in marked])
