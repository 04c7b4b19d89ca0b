"""What still holds of earlier results when the program is collected again."""

from dataclasses import replace

from offlens.collect.grounds import moved_checks
from offlens.common.source_text import read_source
from offlens.measured.accelerator import Prediction
from offlens.measured.profile import Profile, Program
from offlens.source.ported import key_of, keys_in
from offlens.store.project import Results, SizedProfile
from offlens.workflow import projecting
from offlens.workflow.requests import Collection, Stage


def same_build(before: Program, after: Program) -> bool:
    return (before.binary_digest, before.sources) == (after.binary_digest, after.sources)


def carry_over(request: Collection, program: Program, before: Results | None) -> Results:
    """Returns the results that a collection starts from. Times and counts belong to one binary; checks outlive it."""
    size = request.problem_size
    transfers, reuse = projecting.transfer_modes(request.modeling.what_if, before)
    profile = Profile(program)
    if before is None:
        return Results(profile, projecting.measure_only(profile), None, transfers, reuse, size=size, judgements={})
    old = before.profile
    same_loops = _positions(old.program) == _positions(program)
    measuring = request.stage is not Stage.DEPENDENCIES
    keeps = same_build(old.program, program) and (size in (None, before.size) or not measuring)
    if keeps and size is None and request.stage in (Stage.TRIPCOUNTS, Stage.DEPENDENCIES):
        size = before.size
    sized = [*before.other_sizes, *([SizedProfile(before.size, old)] if before.size else [])]
    if not keeps:
        profile = replace(profile, checks=moved_checks(old, program), predictions=_predictions(before, program))
    return replace(
        before,
        profile=replace(old, program=program) if keeps else profile,
        choices=replace(before.choices, target_size=None) if before.choices and keeps else None,
        judgements=before.judgements if keeps else {},
        transfers=transfers,
        reuse=reuse,
        marked=before.marked if same_loops else (),
        size=size,
        other_sizes=tuple(other for other in sized if same_loops and other.size != size),
    )


def _positions(program: Program) -> list[tuple[str, int, int]]:
    return [(loop.file, loop.line, loop.column) for loop in program.loops]


def _predictions(before: Results, program: Program) -> dict[str, Prediction]:
    """What was estimated for each loop that has been ported since."""
    old, projection = before.profile, before.projection
    changed = (file for file, digest in program.sources.items() if old.program.sources.get(file) != digest)
    keys = {key for file in changed for key in keys_in(read_source(file))}
    found = {}
    for result in (result for result in projection.loops if keys and key_of(result.loop) in keys):
        if (estimate := result.estimate) and projection.device:
            loop, figures = result.loop, (estimate.plan.launches, estimate.kernel_time_s, result.total_time_s)
            found[key_of(loop)] = Prediction(loop.file, loop.line, loop.function, projection.device.label, *figures)
    return found | old.predictions
