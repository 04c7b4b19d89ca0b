"""`--collect`: runs analyses, and stores their results only once all of them have succeeded."""

import shlex
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from offlens.build.capture import capturing
from offlens.cli import projecting
from offlens.cli.baseline import Baseline
from offlens.cli.checking import check_loops
from offlens.cli.invocation import Invocation
from offlens.collect.dependencies import surviving_checks
from offlens.collect.launch import run_step
from offlens.collect.subject import Subject, prepare
from offlens.collect.survey import DEFAULT_INTERVAL_S, sample, survey, with_what_it_loaded
from offlens.collect.tripcounts import count
from offlens.errors import InputError
from offlens.profile import Profile, Program
from offlens.source.identity import lapsed, marked_loop
from offlens.store.project import Results, SizedProfile
from offlens_devices import Device

_NOTHING = nullcontext()


def steps(invocation: Invocation) -> list[str]:
    if invocation.arguments.collect != "offload":
        return [invocation.arguments.collect]
    return ["survey", "tripcounts", *["dependencies"] * (invocation.accuracy == "high"), "projection"]


def dry_run(invocation: Invocation) -> list[str]:
    """Commands that do the same, a step each."""
    arguments, device = invocation.arguments, invocation.device()
    transfers, reuse = projecting.transfer_modes(invocation, None)
    assume = (
        invocation.accuracy in (None, "high")
        if arguments.assume_dependencies is None
        else arguments.assume_dependencies
    )
    target = [f"--config={device.name}"] * (not arguments.custom_config or bool(arguments.config))
    target += [
        *(f"--custom-config={f}" for f in arguments.custom_config),
        *(f"--set-parameter={p}" for p in arguments.set_parameter),
    ]
    options = {
        "dependencies": [*target, *(f"--select={text}" for text in arguments.select or ["markup=gpu_generic"])],
        "projection": [
            *target,
            f"--{'' if assume else 'no-'}assume-dependencies",
            f"--data-transfer={'full' if transfers else 'off'}",
        ],
    }
    options["projection"].append(f"--{'' if reuse else 'no-'}data-reuse-analysis")
    lines = []
    for step in steps(invocation):
        program = ["--", *invocation.request().command] if step != "projection" else []
        lines.append(
            shlex.join(
                [
                    "offlens",
                    f"--collect={step}",
                    *options.get(step, ()),
                    f"--project-dir={invocation.project.path}",
                    *program,
                ]
            )
        )
    return lines


def require_results(invocation: Invocation) -> Results:
    results = invocation.project.load()
    if results is None:
        raise InputError(
            f"{invocation.project.path} holds no results. Run `offlens --collect=offload -- PROGRAM`, or "
            "check --project-dir."
        )
    return results


def build(invocation: Invocation, beside_build: AbstractContextManager[object] = _NOTHING) -> Subject:
    """Runs the user's build and reads what it made. The project must be locked."""
    project = invocation.project
    for left_by_a_killed_run in (*project.cache.glob("run-*"), *project.path.glob(".writing-*")):
        shutil.rmtree(left_by_a_killed_run, ignore_errors=True)
    if invocation.settings.build_command:
        invocation.progress.step("building")
        with beside_build, capturing(project.cache) as variables:
            run_step("build-command", invocation.settings.build_command, str(invocation.root), variables)
    return prepare(invocation.request(), project.cache, invocation.progress)


def same_build(before: Program, after: Program) -> bool:
    return (before.binary_digest, before.sources) == (after.binary_digest, after.sources)


def collect(
    invocation: Invocation,
    get_subject: Callable[[Invocation], Subject] = build,
    beside_survey: Callable[[Subject], AbstractContextManager[object]] = nullcontext,
) -> Results:
    device, project, wanted = invocation.device(), invocation.project, steps(invocation)
    request, baseline = invocation.request() if wanted != ["projection"] else None, Baseline(project)
    if request is None:
        require_results(invocation)
    with project.locked(invocation.progress):
        if request is None:
            results = require_results(invocation)
        else:
            subject, sampled = get_subject(invocation), None
            _announce_runs(invocation, wanted)
            if "survey" in wanted or not subject.build.images:
                with beside_survey(subject):
                    sampled = sample(subject, (invocation.arguments.interval or 0) / 1000 or DEFAULT_INTERVAL_S)
                subject = with_what_it_loaded(subject, sampled)
            baseline.keep_sources(subject.program.sources)
            results = _carry_over(invocation, subject, project.load())
            if sampled:
                results = replace(results, profile=replace(results.profile, survey=survey(subject, sampled)))
            if results.profile.survey:
                subject = replace(subject, part=results.profile.survey.run.part)
            elif request.resume_after_s or request.stop_after_s:
                raise InputError(
                    "Only a survey can find a part by time. Run --collect=survey with these options first."
                )
            if not subject.sources.counted:
                wanted = ["survey"]
            results = _count(invocation, subject, results, device, wanted)
            if "tripcounts" in wanted:
                baseline.keep_bodies(subject)
        if "projection" in wanted:
            if results.profile.counts is None:
                raise InputError("A projection needs trip counts. Run `offlens --collect=tripcounts -- PROGRAM` first.")
            invocation.progress.step(f"projection: modeling {device.label}")
            results = replace(results, choices=projecting.choose(invocation, results, device))
            for mark in invocation.settings.marks:
                if marked_loop(mark, results.profile.program.loops, invocation.root) is None:
                    invocation.progress.warn(lapsed(mark))
        results = replace(
            results, projection=projecting.project(results, results.choices if results.profile.counts else None)
        )
        project.save(results)
        baseline.forget_all_but(results.profile.program)
    return results


def _carry_over(invocation: Invocation, subject: Subject, before: Results | None) -> Results:
    """What still holds of earlier results. Times and counts belong to one binary; verdicts outlive it."""
    program, size = subject.program, invocation.arguments.problem_size
    transfers, reuse = projecting.transfer_modes(invocation, before)
    profile = Profile(program)
    if before is None:
        return Results(profile, projecting.measure_only(profile), None, transfers, reuse, size=size)
    old = before.profile
    same_loops = [(a.file, a.line, a.column) for a in old.program.loops] == [
        (a.file, a.line, a.column) for a in program.loops
    ]
    measuring = invocation.arguments.collect != "dependencies"
    keeps = same_build(old.program, program) and (size in (None, before.size) or not measuring)
    size = (
        before.size
        if keeps and size is None and invocation.arguments.collect in ("tripcounts", "dependencies")
        else size
    )
    sized = [*before.other_sizes, *([SizedProfile(before.size, old)] if before.size else [])]
    return replace(
        before,
        profile=replace(old, program=program) if keeps else replace(profile, checks=surviving_checks(old, program)),
        choices=replace(before.choices, target_size=None) if before.choices and keeps else None,
        transfers=transfers,
        reuse=reuse,
        marked=before.marked if same_loops else (),
        size=size,
        other_sizes=tuple(each for each in sized if same_loops and each.size != size),
    )


def _announce_runs(invocation: Invocation, wanted: list[str]) -> None:
    if (runs := len(set(wanted) - {"projection"})) > 1:
        advice = "; if a run changes what the next one reads, set reset-command" * (
            not invocation.settings.reset_command
        )
        invocation.progress.step(f"the program will run {'up to ' * (runs > 2)}{runs} times{advice}")


def _count(invocation: Invocation, subject: Subject, results: Results, device: Device, wanted: list[str]) -> Results:
    profile = results.profile
    if "tripcounts" in wanted:
        profile = replace(profile, counts=count(subject))
    if "dependencies" in wanted:
        profile = check_loops(invocation, subject, replace(results, profile=profile), device)
    return replace(results, profile=profile)
