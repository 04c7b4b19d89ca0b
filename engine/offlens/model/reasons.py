"""The sentence that says why a loop is not offloaded."""

from collections.abc import Collection, Sequence

from offlens.common.units import count_text, size_text, time_text
from offlens.measured.findings import Basis, DependenceKind
from offlens.measured.profile import Loop
from offlens.model.limiters import Limiter
from offlens.model.projection import Estimate, LoopResult

_KINDS = {
    DependenceKind.RAW: "reads what an earlier one wrote to",
    DependenceKind.WAR: "overwrites what an earlier one read from",
    DependenceKind.WAW: "overwrites what an earlier one wrote to",
}
_SHORT_COPY_BYTES = 100_000
_MOST_PLACES = 5


def cannot_run(calls: Collection[str]) -> str:
    names = sorted(calls)
    listed = ", ".join(names[:3])
    if len(names) > 3:
        listed += " and more"
    return f"It calls {listed}, which cannot run on a GPU."


def dependent(result: LoopResult) -> str:
    if result.dependencies:
        first = result.dependencies[0]
        return f"An iteration {_KINDS[first.kind]} `{first.variable}`, so they must run in order."
    if result.dependency_basis is Basis.USER:
        return "It was marked as dependent."
    return f"It is assumed to be dependent: {result.dependency_notes[0]}."


def unchecked(result: LoopResult, is_wanted: bool) -> str:
    """`is_wanted` says that it would be recommended if it were parallel."""
    if is_wanted:
        return f"It would be offloaded if a dependencies run found it parallel: {result.dependency_notes[0]}."
    return "It was not checked, since it would not be recommended even if it were parallel."


def left_out(loops: Sequence[Loop], device: str) -> str:
    """Returns the warning about unchecked loops that a device would want."""
    places = ", ".join(loop.position for loop in loops[:_MOST_PLACES])
    if len(loops) > _MOST_PLACES:
        places += f" and {len(loops) - _MOST_PLACES} more"
    subject = f"The loops at {places} are" if len(loops) > 1 else f"The loop at {places} is"
    return (
        f"{subject} not checked and so left out, though {device} would gain from running "
        f"{'them' if len(loops) > 1 else 'it'} in parallel. `offlens --collect=dependencies -- PROGRAM` checks."
    )


def shared_with_region(region: Loop) -> str:
    return f"It also runs inside the offloaded loop at {region.position}, which gains more, and regions cannot overlap."


def unprofitable(estimate: Estimate, measured_s: float, required: float) -> str:
    limiter, plan, host = estimate.bounded_by[0], estimate.plan, time_text(measured_s)
    if measured_s > estimate.time_s * required:
        return "The loops around it would have to copy its data back and forth, which costs more than it gains."
    if measured_s > estimate.time_s:
        return f"It gains less than the {required:g}× that min_required_speed_up asks for."
    if limiter is Limiter.DATA_TRANSFER and 2 * plan.host_scan_s > estimate.transfer_tax_s:
        return (
            f"The host would first go through its subscripts for {time_text(plan.host_scan_s)}, against {host} for "
            "the loop on the CPU."
        )
    if limiter is Limiter.DATA_TRANSFER:
        moved = (estimate.to_device_bytes or 0) + (estimate.from_device_bytes or 0)
        if plan.launches == 1 or moved > _SHORT_COPY_BYTES * plan.launches:
            return (
                f"Copying {size_text(moved)} takes {time_text(estimate.transfer_tax_s)}, against {host} for the "
                "loop on the CPU."
            )
        return (
            f"Copies for {count_text(plan.launches)} short calls take {time_text(estimate.transfer_tax_s)}, "
            f"against {host} on the CPU."
        )
    if limiter in (Limiter.LAUNCH_TAX, Limiter.REDUCTION):
        return (
            f"Launching it {count_text(plan.launches)} times takes {time_text(estimate.time_s)}, against {host} "
            "on the CPU."
        )
    if limiter is Limiter.TRIP_COUNTS:
        return f"Its {count_text(plan.work_items)} parallel iterations are too few to fill the GPU."
    return f"Bound by {limiter}, it would take {time_text(estimate.time_s)} against {host} on the CPU."
