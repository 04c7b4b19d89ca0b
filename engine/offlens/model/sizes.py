"""Projects to a problem size that was not run, and finds the size from which offloading pays."""

import math
from collections.abc import Sequence
from dataclasses import replace

from offlens.kernel.request import Judgements
from offlens.measured.profile import Caution, CautionLabel, Profile
from offlens.model.model import Model
from offlens.model.options import ModelOptions
from offlens.model.projection import Projection
from offlens.plan.options import PlanOptions
from offlens.plan.program import plan_program
from offlens.plan.scaling import extrapolate
from offlens_devices import Device

_SEARCHED = 256.0  # the break-even size is looked for within this factor of the runs and the target
_PRECISION = 1.1


def project_to_size(
    runs: Sequence[tuple[float, Profile]],
    target: float,
    device: Device,
    planning: PlanOptions,
    options: ModelOptions,
    judgements: Judgements | None,
) -> Projection:
    def at(size: float, options: ModelOptions = options) -> Projection:
        plan = plan_program(extrapolate(runs, size), planning, judgements)
        return Model(plan, extrapolated=True).project(device, options)

    projection, sizes = at(target), tuple(sorted(size for size, _ in runs))
    low, high = max(min(sizes[0], target) / _SEARCHED, 1.0), max(sizes[-1], target) * _SEARCHED
    chosen = frozenset(
        result.loop.id
        for result in (projection if projection.program.in_full.accelerated_speedup else at(high)).loops
        if result.offloaded
    )
    forced = replace(options, enforce=True, selection=chosen)

    def pays(size: float) -> bool:
        return (at(size, forced).program.in_full.accelerated_speedup or 0) > 1

    high = target if projection.program.in_full.accelerated_speedup else high
    found = bool(chosen) and not pays(low)
    while found and high / low > _PRECISION:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if pays(middle) else (middle, high)
    program = replace(projection.program, break_even_size=float(f"{high:.2g}") if found else None)
    return as_extrapolated(replace(projection, program=program), target, sizes)


def as_extrapolated(projection: Projection, target: float, sizes: tuple[float, ...]) -> Projection:
    text = f"Figures are extrapolated to size {target:g} from runs at {', '.join(f'{size:g}' for size in sizes)}."
    return replace(
        projection,
        program=replace(projection.program, size=target, extrapolated_from=sizes),
        loops=tuple(
            replace(result, cautions=(*result.cautions, CautionLabel.EXTRAPOLATED)) for result in projection.loops
        ),
        cautions=(*projection.cautions, Caution("counts", CautionLabel.EXTRAPOLATED, text)),
    )
