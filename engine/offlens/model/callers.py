"""Loops whose callers, or instantiations, disagree on whether to offload them. A port serves all or none."""

from dataclasses import dataclass

from offlens.measured.findings import PARALLEL_TYPES, DependencyType
from offlens.model.measured import TOO_SHORT_SAMPLES
from offlens.model.model import Model
from offlens.model.options import ModelOptions
from offlens.plan.verdicts import judge
from offlens_devices import Device


@dataclass(frozen=True)
class Caller:
    functions: tuple[str, ...]  # outermost first
    calls: int
    mean_trips: float
    precisions: tuple[str, ...]  # which tell instantiations apart
    dependency_type: DependencyType
    measured_s: float | None  # None where it was too short to time
    estimated_s: float
    gains: bool


def disagreeing_callers(model: Model, device: Device, options: ModelOptions) -> dict[int, tuple[Caller, ...]]:
    """By loop id, the caller with the most measured time first."""
    plan, tree, found = model.plan, model.plan.tree, {}
    costs = model.costs(device, options)
    for loop, kernels in model.kernels.items():
        samples = sum(tree.samples[plan.kernels[row].instance] for row in kernels.rows)
        if len(kernels.rows) < 2 or samples < TOO_SHORT_SAMPLES:
            continue
        callers = []
        for row in kernels.rows:
            index = plan.kernels[row].instance
            instance, measured_s = tree.instances[index], float(costs.host_s[row])
            transfer_s = costs.kept_s[row] if row in costs.placement.regions else costs.alone_s[row]
            estimated_s = float(costs.times.kernel_s[row] + costs.launch_s[row] + transfer_s)
            verdict = judge(plan.profile, plan.profile.program.loops[loop - 1], [instance], plan.options)
            caller = Caller(
                functions=tuple(place.function for place in instance.functions),
                calls=instance.calls,
                mean_trips=instance.iterations / instance.calls,
                precisions=tuple(sorted({kind[:4].upper() for kind in tree.operations[index] if kind[:2] == "fp"})),
                dependency_type=verdict.type,
                measured_s=measured_s if tree.samples[index] >= TOO_SHORT_SAMPLES else None,
                estimated_s=estimated_s,
                gains=measured_s > estimated_s and tree.samples[index] >= TOO_SHORT_SAMPLES,
            )
            callers.append(caller)
        if len({(each.gains, each.dependency_type in PARALLEL_TYPES) for each in callers}) > 1:
            found[loop] = tuple(sorted(callers, key=lambda each: -(each.measured_s or 0)))
    return found
