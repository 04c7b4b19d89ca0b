"""Judges, ports and verifies loops. The user's files stay as they are: `applying.py` changes them."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace

from offlens.build.flags import is_fortran
from offlens.build.program import Request
from offlens.collect.grounds import with_inputs_compared
from offlens.collect.subject import prepare
from offlens.common.errors import InputError, OfflensError
from offlens.kernel.c.sources import Sources
from offlens.kernel.kernel import Memory
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Judgement
from offlens.model.projection import Projection
from offlens.plan.options import PlanOptions
from offlens.report import ports
from offlens.rewrite import notes
from offlens.rewrite.back_ends import default_back_end
from offlens.rewrite.fortran.port import FortranPort
from offlens.rewrite.options import Options
from offlens.rewrite.port import Port
from offlens.rewrite.porter import Porter
from offlens.rewrite.promise import promise_of
from offlens.rewrite.rewriter import Rewriter
from offlens.rewrite.verify.verification import Check, Verification, verify, verify_fortran
from offlens.store.project import Results
from offlens.workflow import judging, projecting
from offlens.workflow.checking import check_named_loops, unchecked_in_ranges
from offlens.workflow.requests import Porting, RunOptions, Verifying
from offlens.workflow.workspace import Workspace


def rewriter_for(results: Results, sources: Sources, options: Options) -> Rewriter:
    planning = results.choices.plan if results.choices else PlanOptions()
    return Rewriter(sources, results.projection, judging.requests_for(results.profile, planning), options)


def port_previews(results: Results, loops: Iterable[int]) -> dict[int, str]:
    """For each loop, the diff of its port without the support header, or why there is none. Runs nothing."""
    sources, previews = Sources(results.profile.program), {}
    for_c, for_fortran = (
        rewriter_for(results, sources, Options(default_back_end(fortran))) for fortran in (False, True)
    )
    for loop in loops:
        file = sources.program.loops[loop - 1].file
        try:
            made = (for_fortran if is_fortran(file) else for_c).port([loop])
            shown = (change for change in made.changes if not isinstance(made, Port) or change.path != made.header)
            previews[loop] = "".join(change.diff(os.path.dirname(file)) for change in shown)
        except (OfflensError, OSError) as refusal:
            previews[loop] = f"Not ported: {refusal}"
    return previews


def judge(workspace: Workspace, request: Porting) -> ports.Outcome:
    """Returns which of the loops would be refused. It runs nothing."""
    _, rewriter, outcome = _begin(workspace, request, may_run=False)
    return replace(outcome, refusals=rewriter.refusals(outcome.loops))


def port(workspace: Workspace, request: Porting) -> ports.Outcome:
    """Returns the changes for all the loops, or none if a selected one is refused or the verification finds a problem.

    Without a selection, a recommended loop that is refused is left out, and the others are ported.
    """
    results, rewriter, outcome = _begin(workspace, request, may_run=True)
    loops, left_out = outcome.loops, dict(outcome.left_out)
    while True:
        made, refusals = _attempt(rewriter, loops, request.keeps_data)
        if made:
            break
        loops = tuple(loop for loop in loops if loop not in refusals)
        left_out |= refusals
        if request.modeling.what_if.select or not loops:
            return replace(outcome, refusals=left_out, left_out={})
    outcome = _described(replace(outcome, loops=loops, left_out=left_out), request, results, made)
    for text in outcome.warnings:
        workspace.progress.warn(text)
    if not request.verifying:
        return outcome
    verification = _verified(workspace, request, request.verifying, results, rewriter.porter, loops, made)
    return replace(outcome, changes=() if verification.problems else outcome.changes, verification=verification)


def _attempt(
    rewriter: Rewriter, loops: Sequence[int], keeps_data: bool
) -> tuple[Port | FortranPort | None, dict[int, Refusal]]:
    """Returns the port of all the loops, or else the refusals of at least one."""
    try:
        return rewriter.port(loops, keeps_data), {}
    except Refusal as refusal:
        known = rewriter.porter.sources.program.loops
        at_fault = (
            loop for loop in loops if (known[loop - 1].file, known[loop - 1].line) == (refusal.file, refusal.line)
        )
        alone = rewriter.refusals(loops, checks=False) or rewriter.refusals(loops)
        return None, alone or {next(at_fault, loops[0]): refusal}


def _begin(workspace: Workspace, request: Porting, may_run: bool) -> tuple[Results, Rewriter, ports.Outcome]:
    """Returns the results with the loops' verdicts settled, a rewriter for them, and an outcome that is still empty."""
    what_if = request.modeling.what_if
    if what_if.memory is Memory.SHARED and not request.back_end.shares_memory:
        raise InputError(
            f"--memory=shared: {request.back_end.title} ports copy their data. Leave the option out, or choose "
            "another back end."
        )
    results = _with_given_choices(workspace, request, workspace.results())
    assert results.choices
    left_out = {} if what_if.select else _by_hand(results.projection)
    loops = _selected(workspace, request, results) if what_if.select else _recommended(results.projection)
    sources = Sources(results.profile.program)
    unchecked = unchecked_in_ranges(results.profile, results.choices.plan, loops)
    if unchecked and may_run and not sources.changed_file:
        results = _checked(workspace, request, results, unchecked)
    options = Options(request.back_end, request.extents, request.with_gaps, what_if.memory)
    outcome = ports.Outcome(request.back_end, loops, sources.program, results.projection, left_out=left_out)
    return results, rewriter_for(results, sources, options), outcome


def _selected(workspace: Workspace, request: Porting, results: Results) -> tuple[int, ...]:
    selector = projecting.selector(results.profile, workspace.device(request.modeling.device))
    loops = selector.select("--select", request.modeling.what_if.select)
    if not loops:
        raise InputError("--select matches no loop. `offlens --report=projection` lists those worth porting.")
    return loops


def _recommended(projection: Projection) -> tuple[int, ...]:
    """Returns the best regions that offlens can port. If there are none, those that it cannot, for their refusals."""
    loops = projection.program.regions or projection.program.in_full.regions
    if not loops:
        raise OfflensError(
            "No loop is recommended, so nothing was ported. `offlens --report=projection` says why, and --select "
            "ports a loop all the same."
        )
    return tuple(sorted(loops))


def _by_hand(projection: Projection) -> dict[int, Refusal]:
    """Returns the recommended loops that the analysis found to need a port by hand."""
    return {
        result.loop.id: Refusal(result.loop.file, result.loop.line, result.why_not_portable or "")
        for result in projection.loops
        if result.offloaded and result.portable is False
    }


def _described(outcome: ports.Outcome, request: Porting, results: Results, made: Port | FortranPort) -> ports.Outcome:
    alone = _projection_of(request, results, made)
    if isinstance(made, Port):
        device = results.choices.device if results.choices else None
        said = tuple(notes.build_notes(outcome.program, results.projection, made, outcome.back_end))
        warnings = tuple(notes.warnings(results.projection, made, outcome.back_end, device))
    else:
        said, warnings = (outcome.back_end.build_advice("", ""),), made.warnings
    return replace(
        outcome,
        changes=made.changes,
        notes=said,
        warnings=(*notes.left_out(outcome.program, outcome.left_out), *warnings),
        estimates={result.loop.id: result.estimate for result in alone.loops if result.offloaded and result.estimate},
        promise=promise_of(alone),
    )


def _projection_of(request: Porting, results: Results, made: Port | FortranPort) -> Projection:
    """Returns the projection of the very kernels that were written, with no other loop ported."""
    assert results.choices
    requests = judging.requests_for(results.profile, results.choices.plan)
    judgements = {kernel.loop: Judgement(requests.of(kernel.loop), kernel) for kernel in made.stated}
    options = replace(
        results.choices.model, transfers=True, reuse=request.keeps_data, selection=frozenset(judgements), enforce=True
    )
    return projecting.project(replace(results, judgements=judgements), replace(results.choices, model=options))


def _verified(
    workspace: Workspace,
    request: Porting,
    options: Verifying,
    results: Results,
    porter: Porter,
    loops: Sequence[int],
    made: Port | FortranPort,
) -> Verification:
    project, progress = workspace.project, workspace.progress
    check = Check(_program(workspace, request.run, results), request.compiler, options.command, options.tolerance)
    with project.locked(progress):
        if isinstance(made, FortranPort):
            return verify_fortran(made, check, project.cache, progress)
        return verify(porter, loops, request.keeps_data, check, project.cache, progress)


def _program(workspace: Workspace, run: RunOptions, results: Results) -> Request:
    """Returns the program that is named, or else the one that was analysed."""
    analysed = results.projection.program
    if not run.program:
        run = replace(run, program=analysed.command, working_dir=run.working_dir or analysed.directory)
    return workspace.program(run)


def _with_given_choices(workspace: Workspace, request: Porting, results: Results) -> Results:
    """Returns the results with the request's verdicts, mappings, memory and back end over the stored ones."""
    if results.profile.counts is None:
        raise InputError("A port needs trip counts. Run `offlens --collect=offload -- PROGRAM` first.")
    what_if, device = replace(request.modeling.what_if, select=()), workspace.device(request.modeling.device)
    given = projecting.choose(workspace, what_if, results, device)
    stored = results.choices or given
    plan = replace(
        stored.plan,
        set_parallel=(stored.plan.set_parallel - given.plan.set_dependency) | given.plan.set_parallel,
        set_dependency=(stored.plan.set_dependency - given.plan.set_parallel) | given.plan.set_dependency,
        mappings=given.plan.mappings or stored.plan.mappings,
        collapse=stored.plan.collapse and given.plan.collapse,
        use_atomics=stored.plan.use_atomics | given.plan.use_atomics,
    )
    model = replace(stored.model, memory=what_if.memory or stored.model.memory)
    if not request.keeps_data:
        model = replace(model, reuse=False)
    if request.back_end is not default_back_end(for_fortran=False):
        model = replace(model, back_end=request.back_end.name)
    if not request.back_end.shares_memory:
        model = replace(model, memory=Memory.COPIES)
    device = device if request.modeling.device.names_a_device else stored.device
    choices = replace(stored, device=device, plan=plan, model=model, target_size=None)
    profile = with_inputs_compared(results.profile, missing_counts=True)
    if choices != results.choices or profile != results.profile:
        results = replace(results, profile=profile, choices=choices)
        results = replace(results, projection=projecting.project(results, choices))
    return results


def _checked(workspace: Workspace, request: Porting, results: Results, loops: Sequence[int]) -> Results:
    """Makes a dependencies run, whose verdicts are stored too."""
    project = workspace.project
    with project.locked(workspace.progress):
        stored = workspace.results()
        subject = prepare(_program(workspace, request.run, results), project.cache, workspace.progress)
        subject.launcher.stdout = sys.stderr.buffer  # ours is for the diff
        is_as_read = with_inputs_compared(stored.profile, missing_counts=True) == results.profile
        if subject.program.sources != results.profile.program.sources or not is_as_read:
            raise OfflensError("The program has changed since the analysis, so nothing was ported. Analyse again.")
        stored = replace(stored, profile=check_named_loops(subject, stored.profile, loops, request.checks))
        project.save(judging.projected(workspace, stored, stored.choices))
    results = replace(results, profile=stored.profile)
    return replace(results, projection=projecting.project(results, results.choices))
