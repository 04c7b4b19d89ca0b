"""Transfers added up over several regions: those that share data, and those that one function runs."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from offlens.model.costing import Costs
from offlens.model.figures import capacity_bytes
from offlens.model.projection import FunctionResult, ReuseGroup
from offlens.model.regions import reuse_groups
from offlens.model.transfers import Moved, Transfers
from offlens.plan.program import ProgramPlan
from offlens_devices import Device


def groups_that_save(plan: ProgramPlan, transfers: Transfers, costs: Costs, device: Device) -> tuple[ReuseGroup, ...]:
    """Returns the groups of regions that copy less if their data stays on the device, the largest first."""
    kept, counts = costs.placement.kept, plan.profile.counts
    if not kept or not counts:
        return ()
    groups = []
    for rows in reuse_groups(transfers, costs.placement.regions):
        before_bytes, after_bytes = _moved_bytes(costs.alone, rows), _moved_bytes(kept, rows)
        if after_bytes >= before_bytes:
            continue
        resident = np.where(transfers.tracked, transfers.resident_bytes[rows].max(axis=0), 0)
        names = (counts.objects[index].name for index in np.argsort(-resident, kind="stable") if resident[index])
        resident_bytes = float(resident.sum() + transfers.scratch_bytes[rows].max())
        host_s = float(costs.host_s[rows].sum())
        device_s = float((costs.times.kernel_s[rows] + costs.launch_s[rows]).sum())
        alone_s, kept_s = float(costs.alone_s[rows].sum()), float(costs.kept_s[rows].sum())
        group = ReuseGroup(
            loops=tuple(dict.fromkeys(map(plan.loop_of, rows))),
            objects=tuple(dict.fromkeys(filter(None, names))),
            resident_bytes=round(resident_bytes),
            fits_in_memory=resident_bytes <= capacity_bytes(device),
            bytes_without_reuse=round(before_bytes),
            bytes_with_reuse=round(after_bytes),
            transfer_tax_without_reuse_s=alone_s,
            transfer_tax_with_reuse_s=kept_s,
            speedup_without_reuse=host_s / (device_s + alone_s),
            speedup_with_reuse=host_s / (device_s + kept_s),
        )
        groups.append(group)
    return tuple(sorted(groups, key=lambda group: -group.bytes_without_reuse))


def _moved_bytes(moved: Moved, rows: list[int]) -> float:
    return float((moved.to_bytes[rows] + moved.from_bytes[rows]).sum())


def with_transfers(
    functions: tuple[FunctionResult, ...], plan: ProgramPlan, costs: Costs
) -> tuple[FunctionResult, ...]:
    """Returns the functions, each with the transfers of the regions that run during its calls."""
    to_bytes = defaultdict[tuple[str | None, str], float](float)
    from_bytes = defaultdict[tuple[str | None, str], float](float)
    for region in costs.placement.regions:
        for place in set(plan.tree.instances[plan.kernels[region].instance].functions):
            to_bytes[place.file, place.function] += costs.moved.to_bytes[region]
            from_bytes[place.file, place.function] += costs.moved.from_bytes[region]
    return tuple(
        replace(
            function,
            to_device_bytes=round(to_bytes[function.file, function.name]),
            from_device_bytes=round(from_bytes[function.file, function.name]),
        )
        for function in functions
    )
