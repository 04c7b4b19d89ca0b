"""What `--rewrite` prints besides the diff."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field

import msgspec

from offlens.common.files import data_digest
from offlens.common.units import count_text, plural, range_text, size_text, speedup_text
from offlens.kernel.kernel import Memory
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import Program
from offlens.model.projection import Estimate, Projection
from offlens.report.gpu_runs import Measurement, measured_text, measurement
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.builds.written import PortBuild
from offlens.rewrite.edits import Change
from offlens.rewrite.promise import Promise
from offlens.rewrite.verify.verification import Traffic, Verification

FORMAT = 1
_MOST_SET_ASIDE = 3


@dataclass(frozen=True)
class Outcome:
    back_end: BackEnd
    loops: tuple[int, ...]
    program: Program
    projection: Projection  # with the verdicts that the port rests on
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    refusals: Mapping[int, Refusal] = field(default_factory=dict)
    verification: Verification | None = None
    estimates: Mapping[int, Estimate] = field(default_factory=dict)  # by loop id
    left_out: Mapping[int, Refusal] = field(default_factory=dict)  # recommended loops, where none were selected
    promise: Promise | None = None
    build: PortBuild | None = None


def port_json(outcome: Outcome) -> str:
    return json.dumps(port_document(outcome), indent=1) + "\n"


def port_document(outcome: Outcome) -> dict[str, object]:
    files = [
        {
            "path": change.path,
            "digest": None if change.before is None else data_digest(change.before),
            "edits": list(map(asdict, change.edits)),
        }
        for change in outcome.changes
    ]
    return {
        "format": FORMAT,
        "back_end": outcome.back_end.name,
        "loops": outcome.loops,
        "files": files,
        "notes": outcome.notes,
        "warnings": outcome.warnings,
        "refusals": _records(outcome.refusals),
        "left_out": _records(outcome.left_out),
        "build": {"command": outcome.build.command, "program": outcome.build.program} if outcome.build else None,
        "promise": msgspec.to_builtins(outcome.promise),
        "estimates": [{"loop": loop, "estimate": asdict(estimate)} for loop, estimate in outcome.estimates.items()],
        "verification": asdict(outcome.verification) if outcome.verification else None,
    }


def _records(refusals: Mapping[int, Refusal]) -> list[dict[str, object]]:
    return [
        {"loop": loop, "file": refusal.file, "line": refusal.line, "reason": refusal.reason, "outline": refusal.outline}
        for loop, refusal in refusals.items()
    ]


def promise_text(promise: Promise, loop_count: int) -> str:
    """Returns one sentence, such as "With 3 loops ported, the program is estimated at 12× (6.1–24×) on A100: ..."."""
    gain = "has no estimate"
    if promise.speedup is not None:
        gain = f"is estimated at {speedup_text(promise.speedup, promise.speedup_range)}"
        gain += f" ({range_text(promise.speedup_range)})" if promise.speedup_range else ""
    memory = {Memory.SHARED: ", in shared memory", Memory.COPIES: ", by copies", None: ""}[promise.memory]
    opening = f"With {loop_count} loop{plural(loop_count)} ported, the program {gain} on {promise.device}"
    if promise.startup_s:
        long_runs = speedup_text(promise.long_run_speedup, promise.speedup_range)
        opening += f", and at {long_runs} for runs in which the GPU's start does not count"
    if promise.launches is None:
        return f"{opening}."
    return (
        f"{opening}: "
        f"{count_text(promise.launches)} {'launch' if promise.launches == 1 else 'launches'}, "
        f"{size_text(promise.to_device_bytes)} to the device and {size_text(promise.from_device_bytes)} back{memory}."
    )


def judgement_text(outcome: Outcome) -> str:
    answers = ((outcome.program.loops[loop - 1].position, outcome.refusals.get(loop)) for loop in outcome.loops)
    return "".join(
        f"{place}  {f'refused at {refusal}' if refusal else 'can be ported'}\n" for place, refusal in answers
    )


def measurements_of(outcome: Outcome) -> dict[int, Measurement]:
    """Returns them by loop id. There are none unless the port ran on a GPU, with the analysed input."""
    verification, device = outcome.verification, outcome.projection.device
    if not (verification and device and verification.is_gpu and verification.is_promised_input):
        return {}
    found = {}
    for verified in verification.loops:
        if verified.time_s and not verified.problem and (estimate := outcome.estimates.get(verified.loop)):
            position, gpu = outcome.program.loops[verified.loop - 1].position, verification.device or "a GPU"
            found[verified.loop] = measurement(gpu, device.label, outcome.back_end.name, position, verified, estimate)
    return found


def verification_lines(outcome: Outcome) -> Iterator[str]:
    verification, measured = outcome.verification, measurements_of(outcome)
    assert verification
    for verified in (verified for verified in verification.loops if not verified.problem):
        position = outcome.program.loops[verified.loop - 1].position
        line = f"{position}: {verified.launches:,} of {verified.calls:,} calls ran the kernel"
        if verified.compared_calls:
            agreement = f"within {verified.largest_difference:.1e}" if verified.largest_difference else "exactly"
            line += f"; in the {verified.compared_calls} compared, it wrote {agreement} what the serial loop does"
        if figures := measured_text(verified, measured.get(verified.loop)):
            line += f"; {figures}"
        yield line
    if first := next(iter(measured.values()), None):
        yield f"measured on {first.gpu}, and predicted for {first.modelled}"
    if verification.traffic:
        yield _traffic_text(verification.traffic, outcome.promise if verification.is_promised_input else None)
    if set_aside := [f"`{' '.join(line.split())[:60]}`" for line in verification.set_aside]:
        more = " and more" if len(set_aside) > _MOST_SET_ASIDE else ""
        yield f"set aside what varies between runs of the original, in {', '.join(set_aside[:_MOST_SET_ASIDE])}{more}"
    if not verification.problems and not verification.loops:
        yield f"verified by the output alone, which agrees within {verification.tolerance:g}"
    elif not verification.problems:
        kind = "" if verification.is_gpu else ", which is no GPU"
        place = f" on {verification.device}{kind}" if verification.device else ""
        yield f"verified{place}: the output agrees within {verification.tolerance:g}"
    if verification.limits and not verification.problems:
        yield verification.limits


def _traffic_text(traffic: Traffic, promise: Promise | None) -> str:
    if traffic.launches is None:
        return f"launches and bytes were not counted: {traffic.why_not_counted}"
    launches = f"{traffic.launches:,} {'launch' if traffic.launches == 1 else 'launches'}"
    sent, back = f"{size_text(traffic.to_device_bytes)} to the device", f"{size_text(traffic.from_device_bytes)} back"
    if promise:
        launches += f" ({count_text(promise.launches)} promised)"
        sent += f" ({size_text(promise.to_device_bytes)} promised)"
        back += f" ({size_text(promise.from_device_bytes)} promised)"
    if traffic.why_not_counted:
        return f"counted {launches}, but no bytes: {traffic.why_not_counted}"
    return f"counted {launches}, {sent} and {back}" + ("" if promise else "; there is no promise for this run")
