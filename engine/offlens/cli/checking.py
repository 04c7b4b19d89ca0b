"""Which loops a dependencies run checks, and what becomes of its results."""

from dataclasses import replace

from offlens.cli import projecting
from offlens.cli.invocation import Invocation
from offlens.collect.dependencies import CheckLimits, check_dependencies
from offlens.collect.subject import Subject
from offlens.collect.tripcounts import count
from offlens.plan.options import PlanOptions
from offlens.plan.tree import LoopTree
from offlens.plan.verdicts import judge
from offlens.profile import Check, Loop, Profile
from offlens.store.project import Results
from offlens_devices import Device


def check_loops(invocation: Invocation, subject: Subject, results: Results, device: Device) -> Profile:
    arguments, profile, progress = invocation.arguments, results.profile, invocation.progress
    if profile.counts is None:  # a verdict needs what is proved of scalars, which comes with the counts
        projecting.selector(profile, device).select("--mark-up-list", arguments.select or ())
        profile = replace(profile, counts=count(subject))
    chosen = [
        profile.program.loops[loop - 1] for loop in _chosen(invocation, replace(results, profile=profile), device)
    ]
    loops = _undecided(profile, chosen, subject.build.request.command)
    if settled := [loop.position for loop in chosen if loop not in loops]:
        progress.step(f"dependencies: already shown to be parallel: {', '.join(settled)}")
    if not loops:
        progress.step("dependencies: no loop needs a run")
        return profile
    limits = CheckLimits(calls=int(arguments.loop_call_count_limit))
    if arguments.shadow_memory_limit:
        limits = replace(limits, shadow_bytes=int(arguments.shadow_memory_limit * 1e6))
    checks = check_dependencies(subject, loops, profile.counts, limits)
    for loop, check in ((loop, checks[loop.id]) for loop in loops):
        if check.incomplete and not check.dependences:
            progress.warn(f"The loop at {loop.position} is assumed to be dependent: {check.incomplete}.")
        elif not check.checked_calls:
            progress.warn(f"No call of the loop at {loop.position} could be checked, so its verdict is unchanged.")
    fresh = {loop: check for loop, check in checks.items() if _replaces(check, profile.checks.get(loop))}
    return replace(profile, checks=profile.checks | fresh)


def _chosen(invocation: Invocation, results: Results, device: Device) -> tuple[int, ...]:
    arguments, profile = invocation.arguments, results.profile
    if arguments.collect == "dependencies" and arguments.select:
        return projecting.selector(profile, device).select("--mark-up-list", arguments.select)
    if arguments.collect == "dependencies" and results.marked:
        return results.marked
    chosen = tuple(projecting.candidates(profile, projecting.choose(invocation, results, device)))
    undecided = (each.loop for each in projecting.measure_only(profile).loops if each.checkable)
    if left := ", ".join(loop.position for loop in undecided if loop.id not in chosen):
        invocation.progress.step(f"dependencies: left unchecked, as no verdict would change a recommendation: {left}")
    return chosen


def _undecided(profile: Profile, loops: list[Loop], command: tuple[str, ...]) -> list[Loop]:
    """Leaves out loops that are proved parallel, or that the counting run showed to be on this very command."""
    tree, counts = LoopTree(profile), profile.counts
    settling = ("proof", "counting run") if counts and counts.run.command == command else ("proof",)
    instances = ([tree.instances[at] for at in tree.of_loop[loop.id]] for loop in loops)
    verdicts = (
        judge(replace(loop, explicit=False), each, None, PlanOptions())
        for loop, each in zip(loops, instances, strict=True)
    )
    return [
        loop
        for loop, found in zip(loops, verdicts, strict=True)
        if not found.is_parallel or found.basis not in settling  # a threaded loop's is its construct, and it may race
    ]


def _replaces(check: Check, earlier: Check | None) -> bool:
    """A dependence that one input showed is not undone by another input that does not show it."""
    contradicts = earlier and earlier.dependences and not check.dependences and earlier.command != check.command
    return bool(check.calls) and not contradicts
