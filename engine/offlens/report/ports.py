"""What `--rewrite` prints besides the diff."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field

import msgspec

from offlens.common.files import data_digest
from offlens.common.units import count_text, plural, range_text, size_text, speedup_text, time_text
from offlens.kernel.kernel import Memory
from offlens.kernel.refusal import Refusal
from offlens.measured.profile import Program
from offlens.model.projection import Estimate, Projection
from offlens.rewrite.back_ends.base import BackEnd
from offlens.rewrite.edits import Change
from offlens.rewrite.promise import Promise
from offlens.rewrite.verify.verification import Verification

FORMAT = 1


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
    return (
        f"With {loop_count} loop{plural(loop_count)} ported, the program {gain} on {promise.device}: "
        f"{count_text(promise.launches)} {'launch' if promise.launches == 1 else 'launches'}, "
        f"{size_text(promise.to_device_bytes)} to the device and {size_text(promise.from_device_bytes)} back{memory}."
    )


def judgement_text(outcome: Outcome) -> str:
    answers = ((outcome.program.loops[loop - 1].position, outcome.refusals.get(loop)) for loop in outcome.loops)
    return "".join(
        f"{place}  {f'refused at {refusal}' if refusal else 'can be ported'}\n" for place, refusal in answers
    )


def verification_lines(verification: Verification, projection: Projection) -> Iterator[str]:
    results = {result.loop.id: result for result in projection.loops}
    for verified in (verified for verified in verification.loops if not verified.problem):
        result = results[verified.loop]
        agreement = f"within {verified.largest_difference:.1e}" if verified.largest_difference else "exactly"
        line = (
            f"{result.loop.position}: {verified.launches:,} of {verified.calls:,} calls ran the kernel; in the "
            f"{verified.compared_calls} compared, it wrote {agreement} what the serial loop does"
        )
        if verification.is_gpu and result.estimate and projection.device:
            predicted = time_text((result.estimate.with_reuse or result.estimate).time_s)
            line += f"; measured {time_text(verified.time_s)}, predicted {predicted} for {projection.device.label}"
        yield line
    if not verification.problems and not verification.loops:
        yield f"verified by the output alone, which agrees within {verification.tolerance:g}"
    elif not verification.problems:
        kind = "" if verification.is_gpu else ", which is no GPU"
        yield f"verified on {verification.device}{kind}: the output agrees within {verification.tolerance:g}"
