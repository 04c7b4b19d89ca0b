"""`--rewrite`: ports loops, and shows, verifies or applies the result."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from offlens.build.program import Request
from offlens.cli import collecting, projecting
from offlens.cli.checking import check_loops
from offlens.cli.invocation import Invocation
from offlens.collect.subject import prepare
from offlens.errors import InputError, OfflensError
from offlens.files import write_atomically
from offlens.report import ports
from offlens.rewrite import notes
from offlens.rewrite.edits import Change
from offlens.rewrite.kernel import Options
from offlens.rewrite.port import Porter
from offlens.rewrite.refusal import Refusal
from offlens.rewrite.sources import Sources
from offlens.rewrite.verify.verification import Check, verify
from offlens.store.project import Results


def port_previews(results: Results, loops: Iterable[int]) -> dict[int, str]:
    """For each loop, the diff of its SYCL port without the support header, or why there is none. Runs nothing."""
    porter, previews = Porter(Sources(results.profile.program), results.projection, Options()), {}
    for loop in loops:
        try:
            port = porter.port([loop], keeps=False)
            folder = os.path.dirname(port.header)
            previews[loop] = "".join(each.diff(folder) for each in port.changes if each.path != port.header)
        except (OfflensError, OSError) as refusal:
            previews[loop] = f"Not ported: {refusal}"
    return previews


def rewrite(invocation: Invocation) -> tuple[str, OfflensError | None]:
    """What to print, and then the failure if there is one."""
    arguments, progress = invocation.arguments, invocation.progress
    options = _options(arguments)
    results = collecting.require_results(invocation)
    loops = projecting.selector(results.profile, invocation.device()).select("--select", arguments.select)
    if not loops:
        raise InputError("--select matches no loop. `offlens --report=projection` lists those worth porting.")
    sources = Sources(results.profile.program)
    results = _decided(invocation, results, loops, sources)
    porter, keeps = Porter(sources, results.projection, options), arguments.data_reuse_analysis is not False
    outcome = ports.Outcome(options.back_end, loops)
    try:
        refusals = _refusals(porter, loops, fully=arguments.dry_run)
        port = None if refusals or arguments.dry_run else porter.port(loops, keeps)
    except Refusal as refusal:
        refusals, port = _refusals(porter, loops, fully=True) or {loops[0]: refusal}, None
    if port is None:
        outcome = replace(outcome, refusals=refusals)
        failure = OfflensError("\n".join(["Nothing was ported.", *map(str, refusals.values())]))
        printed = ports.port_json(outcome) if arguments.format == "json" else ""
        return (
            (printed or ports.judgement_text(outcome, results.profile.program), None)
            if arguments.dry_run
            else (printed, failure)
        )
    device = results.choices.device if results.choices else None
    outcome = replace(
        outcome,
        changes=port.changes,
        notes=tuple(notes.build_notes(sources.program, results.projection, port, options.back_end)),
        warnings=tuple(notes.warnings(results.projection, port, options.back_end, device)),
    )
    for text in outcome.warnings:
        progress.warn(text)
    if arguments.verify:
        check = Check(
            _request(invocation, results), arguments.port_compiler, arguments.verify_command, arguments.tolerance
        )
        with invocation.project.locked(progress):
            verification = verify(porter, loops, keeps, check, invocation.project.cache, progress)
        outcome = replace(outcome, verification=verification)
        for line in ports.verification_lines(verification, results.projection):
            replace(progress, quiet=False).step(line)
        if verification.problems:
            failure = OfflensError(
                "\n".join(["The port is not verified, and nothing was changed.", *verification.problems])
            )
            return ports.port_json(replace(outcome, changes=())) * (arguments.format == "json"), failure
    if arguments.in_place:
        _apply(port.changes)
        progress.step(f"wrote {', '.join(os.path.relpath(each.path) for each in port.changes)}")
    for text in outcome.notes:
        replace(progress, quiet=False).step(text)
    if arguments.format == "json":
        return ports.port_json(outcome), None
    return "".join(each.diff(os.getcwd()) for each in port.changes if not arguments.in_place), None


def _options(arguments: Namespace) -> Options:
    if not arguments.select:
        raise InputError("--rewrite needs --select to say which loops, as in --select=file.cpp:56.")
    if arguments.gaps and (arguments.rewrite != "sycl" or arguments.verify):
        raise InputError(
            "--gaps gives an outline in SYCL that does not compile yet. Use --rewrite=sycl, without --verify."
        )
    if not arguments.verify and (arguments.verify_command or arguments.tolerance is not None):
        raise InputError("--verify-command and --tolerance belong to --verify. Add it.")
    pairs = [text.partition("=") for text in arguments.extent]
    for name, _, _ in (pair for pair in pairs if not pair[0].strip() or not pair[2].strip()):
        raise InputError(f"--extent: {name} has no count. Write it like --extent 'table=2 * n'.")
    return Options(arguments.rewrite, {name.strip(): count.strip() for name, _, count in pairs}, arguments.gaps)


def _refusals(porter: Porter, loops: Sequence[int], fully: bool) -> dict[int, Refusal]:
    found = {}
    for loop in loops:
        try:
            porter.port([loop], keeps=False, checks=fully)
        except Refusal as refusal:
            found[loop] = refusal
    return found


def _request(invocation: Invocation, results: Results) -> Request:
    """The program that is named, or else the one that was analysed."""
    arguments, analysed = invocation.arguments, results.projection.program
    if not arguments.program:
        directory = arguments.app_working_dir or analysed.directory
        arguments = Namespace(**vars(arguments) | {"program": analysed.command, "app_working_dir": directory})
    return replace(invocation, arguments=arguments).request()


def _decided(invocation: Invocation, results: Results, loops: Sequence[int], sources: Sources) -> Results:
    """With the verdicts that this command gives, and a dependencies run for each loop whose verdict is only assumed."""
    arguments, device = invocation.arguments, invocation.device()
    if results.profile.counts is None:
        raise InputError("A port needs trip counts. Run `offlens --collect=offload -- PROGRAM` first.")
    given = projecting.choose(invocation, results, device)
    stored = results.choices or given
    plan = replace(
        stored.plan,
        set_parallel=(stored.plan.set_parallel - given.plan.set_dependency) | given.plan.set_parallel,
        set_dependency=(stored.plan.set_dependency - given.plan.set_parallel) | given.plan.set_dependency,
        mappings=given.plan.mappings or stored.plan.mappings,
        collapse=stored.plan.collapse and given.plan.collapse,
    )
    choices = replace(stored, plan=plan, target_size=None)
    if choices != results.choices:
        results = replace(results, choices=choices, projection=projecting.project(results, choices))
    by_id = {each.loop.id: each for each in results.projection.loops}
    ranges = (by_id[loop].estimate for loop in loops if loop in by_id)
    nests = [*loops, *(loop for estimate in ranges if estimate for loop in estimate.plan.range)]
    unchecked = [loop for loop in dict.fromkeys(nests) if loop in by_id and by_id[loop].checkable]
    if not unchecked or arguments.dry_run or sources.changed_file:
        return results
    return _checked(invocation, results, unchecked)


def _checked(invocation: Invocation, results: Results, loops: Sequence[int]) -> Results:
    project, select = invocation.project, [",".join(map(str, loops))]
    checking = replace(
        invocation, arguments=Namespace(**vars(invocation.arguments) | {"collect": "dependencies", "select": select})
    )
    with project.locked(invocation.progress):
        stored = collecting.require_results(invocation)
        subject = prepare(_request(invocation, results), project.cache, invocation.progress)
        subject.launcher.stdout = sys.stderr.buffer  # ours is for the diff
        if subject.program.sources != results.profile.program.sources or stored.profile != results.profile:
            raise OfflensError("The program has changed since the analysis, so nothing was ported. Analyse again.")
        stored = replace(stored, profile=check_loops(checking, subject, stored, invocation.device()))
        project.save(replace(stored, projection=projecting.project(stored, stored.choices)))
    results = replace(results, profile=stored.profile)
    return replace(results, projection=projecting.project(results, results.choices))


def _apply(changes: Sequence[Change]) -> None:
    """All files or none."""
    for each in changes:
        path = Path(each.path)
        if (path.read_bytes() if path.exists() else None) != each.before:
            raise OfflensError(f"{path} changed while the port was made, so nothing was ported. Analyse again.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise OfflensError(f"{path} may not be written, so nothing was ported. Change its permissions.")
    done: list[Change] = []
    try:
        for each in changes:
            _replace(Path(each.path), each.after)
            done.append(each)
    except OSError as error:
        for each in done:
            Path(each.path).unlink() if each.before is None else _replace(Path(each.path), each.before)
        raise OfflensError(
            f"{changes[len(done)].path} could not be written: {error.strerror}. Nothing was ported."
        ) from error


def _replace(path: Path, data: bytes) -> None:
    mode = path.stat().st_mode if path.exists() else None
    write_atomically(path, data)
    if mode is not None:
        path.chmod(mode)
