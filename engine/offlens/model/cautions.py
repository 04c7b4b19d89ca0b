"""Reasons to distrust the figures of a projection."""

import shlex
from collections.abc import Iterator, Sequence

from offlens.common.places import Place
from offlens.measured.profile import Caution, CautionLabel
from offlens.model.projection import LoopResult, ReuseGroup
from offlens.plan.kernel import KernelPlan
from offlens.plan.program import ProgramPlan
from offlens_devices import Device


def cautions_of(plan: ProgramPlan, well_sampled: set[int | Place]) -> tuple[Caution, ...]:
    """`well_sampled` has the loops and functions in which the survey took many samples."""
    survey, counts = plan.profile.survey, plan.profile.counts
    found = [*plan.profile.program.cautions, *(counts.cautions if counts else ())]
    if survey and survey.crowding > survey.host_cores:
        text = (
            f"The program ran {survey.crowding} threads or ranks on {survey.host_cores} CPUs, which flatters the GPU. "
            "Run it with no more than there are."
        )
        found.append(Caution("baseline", CautionLabel.OVERSUBSCRIBED_BASELINE, text))
    if not survey or not counts:
        return tuple(found)
    uncounted = [loop for loop in plan.profile.program.loops if not loop.library and loop.id not in plan.verdicts]
    uncounted = [] if any(caution.label is CautionLabel.PARTLY_COUNTED for caution in found) else uncounted
    missed = [loop for loop in uncounted if loop.id in well_sampled]
    if survey.run.command != counts.run.command:
        text = (
            f"Times are of `{shlex.join(survey.run.command)}` but counts of `{shlex.join(counts.run.command)}`. "
            "Collect both with one command."
        )
    elif survey.run.exit_status != counts.run.exit_status:
        text = (
            f"The program exited with status {survey.run.exit_status} but its instrumented copy with "
            f"{counts.run.exit_status}, so they did other work."
        )
    elif missed:
        text = (
            f"The program spent time in the loop at {missed[0].position}, which its instrumented copy never ran. "
            "Check that compile_commands.json is current."
        )
    else:
        return tuple(found)
    return (*found, Caution("counts", CautionLabel.COUNTS_MAY_DIFFER, text))


def device_warnings(
    loops: Sequence[LoopResult], groups: Sequence[ReuseGroup], regions: Sequence[KernelPlan], device: Device
) -> Iterator[str]:
    """Yields what the offloaded loops need and the device lacks."""
    for result in loops:
        if result.offloaded and result.estimate and not result.estimate.fits_in_memory:
            yield f"The data of the loop at {result.loop.position} does not fit in the memory of {device.label}."
    if not all(group.fits_in_memory for group in groups):
        yield (
            f"The data that the offloaded loops share does not fit in the memory of {device.label}, so it "
            "cannot all stay there."
        )
    if not device["FP64_lanes"] and any(kind.startswith("fp64") for kernel in regions for kind in kernel.operations):
        yield f"{device.label} has no double precision. It is modelled as emulated, which a compiler may refuse."
