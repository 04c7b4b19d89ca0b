"""Loops whose callers, or instantiations, disagree on whether to offload them. A port serves all or none."""

from collections.abc import Iterable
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


def _precisions(operations: Iterable[str]) -> tuple[str, ...]:
    used = {operation.partition(".")[0] for operation in operations}
    return tuple(name for precision, name in (("fp32", "FP32"), ("fp64", "FP64")) if precision in used)


def disagreeing_callers(model: Model, device: Device, options: ModelOptions) -> dict[int, tuple[Caller, ...]]:
    """Returns, by loop id, the callers of each such loop. The one with the most measured time is first."""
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
                precisions=_precisions(tree.operations[index]),
                dependency_type=verdict.type,
                measured_s=measured_s if tree.samples[index] >= TOO_SHORT_SAMPLES else None,
                estimated_s=estimated_s,
                gains=measured_s > estimated_s and tree.samples[index] >= TOO_SHORT_SAMPLES,
            )
            callers.append(caller)
        if len({(caller.gains, caller.dependency_type in PARALLEL_TYPES) for caller in callers}) > 1:
            found[loop] = tuple(sorted(callers, key=lambda caller: -(caller.measured_s or 0)))
    return found
