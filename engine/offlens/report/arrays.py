"""The estimates of a Projection as arrays, in the form in which the model computes them."""

from collections.abc import Sequence

import numpy as np

from offlens.model.figures import Case, LoopFigures
from offlens.model.limiters import OF_KERNELS
from offlens.model.projection import Estimate, Interval, Projection, WithReuse
from offlens.model.table import Array
from offlens.model.uncertainty import Ranges


def positions_of(projection: Projection) -> dict[int, int]:
    """Returns, by loop id, the element of the arrays that belongs to each loop with an estimate."""
    estimated = (result.loop.id for result in projection.loops if result.estimate)
    return {loop: position for position, loop in enumerate(estimated)}


def figures_of(projection: Projection) -> LoopFigures:
    estimates = [result.estimate for result in projection.loops if result.estimate]
    levels = [level.name for level in estimates[0].memory_levels] if estimates else []
    return LoopFigures(
        kernel_s=_array([estimate.kernel_time_s for estimate in estimates]),
        launch_s=_array([estimate.launch_tax_s for estimate in estimates]),
        alone=_case(estimates),
        kept=_case([estimate.with_reuse or estimate for estimate in estimates]),
        limiters_s={
            limiter: _array([estimate.limiters_s.get(limiter, 0.0) for estimate in estimates]) for limiter in OF_KERNELS
        },
        traffic_bytes={
            level: _array([estimate.memory_levels[number].traffic_bytes for estimate in estimates])
            for number, level in enumerate(levels)
        },
        occupancy=_array([estimate.plan.occupancy for estimate in estimates]),
        lane_efficiency=_array([estimate.plan.lane_efficiency for estimate in estimates]),
        fits_in_memory=np.array([estimate.fits_in_memory for estimate in estimates], bool),
    )


def _array(values: Sequence[float | None]) -> Array:
    """None becomes NaN."""
    return np.array(values, float)


def _ranges(intervals: Sequence[Interval | None]) -> Ranges:
    low, high = np.array([interval or (None, None) for interval in intervals], float).reshape(-1, 2).T
    return low, high


def _case(sources: Sequence[Estimate | WithReuse]) -> Case:
    return Case(
        to_device_bytes=_array([source.to_device_bytes for source in sources]),
        from_device_bytes=_array([source.from_device_bytes for source in sources]),
        transfer_tax_s=_array([source.transfer_tax_s for source in sources]),
        time_s=_array([source.time_s for source in sources]),
        time_range_s=_ranges([source.time_range_s if isinstance(source, Estimate) else None for source in sources]),
        speedup=_array([source.speedup for source in sources]),
        speedup_range=_ranges([source.speedup_range for source in sources]),
    )
