"""Ports an analysed program with one command, verifies it on one or two inputs, and prints its row of a table.

python benchmarks/ports.py BACK_END [OPTIONS FOR --rewrite] [-- PROGRAM OTHER_ARGUMENTS]

Run it in the folder that holds `.offlens`. It changes none of the program's files. The bytes are of the analysed input,
and the promise is the report's. Where a recommended loop is refused, the time of a ported loop inside it counts.
"""

import json
import os
import subprocess
import sys
from typing import Any

from offlens.common.units import count_text, size_text
from offlens.rewrite.back_ends import BACK_ENDS

HEADING = """\
| Program | Ported | Of recommended time | Verified | Bytes promised | Counted | Launches promised | Counted |
|---|---|---|---|---|---|---|---|"""


def _ask(*arguments: str) -> Any:
    """Returns the JSON, or None after a failure, whose message goes to standard error."""
    command = [sys.executable, "-m", "offlens", "--format=json", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr[done.stderr.find("offlens: error") :], file=sys.stderr)
    return json.loads(done.stdout) if done.stdout else None


def _is_verified(port: Any) -> bool:
    return bool(port and port["verification"] and not port["verification"]["problems"])


def _moved_text(figures: Any) -> str:
    sent, back = figures.get("to_device_bytes"), figures.get("from_device_bytes")
    return size_text(None if sent is None else sent + back)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in BACK_ENDS:
        sys.exit(__doc__)
    cut = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    rewrite, other_input = [f"--rewrite={sys.argv[1]}", *sys.argv[2:cut]], sys.argv[cut:]
    report = _ask("--report=projection") or sys.exit(1)
    runs = [_ask(*rewrite, "--verify")]
    port = runs[0] or _ask(*rewrite) or sys.exit(1)
    if other_input and not port["refusals"]:
        runs.append(_ask(*rewrite, "--verify", *other_input))
    for refusal in (*port["refusals"], *port["left_out"]):
        print(f"not ported: {refusal['file']}:{refusal['line']}: {refusal['reason']}", file=sys.stderr)
    recommended = [loop for loop in report["loops"] if loop["offloaded"]]
    ported = [loop for loop in recommended if loop["id"] in port["loops"] and not port["refusals"]]
    recommended_s = sum(loop["total_time_s"] or 0 for loop in recommended)
    within = [loop for loop in report["loops"] if loop["inside"] and loop["id"] in port["loops"]]
    ported_s = sum(loop["total_time_s"] or 0 for loop in (*ported, *within))
    promise, counted = report["program"], (port["verification"] or {}).get("traffic") or {}
    cells = [
        os.path.basename(report["program"]["command"][0]),
        f"{len(ported)} of {len(recommended)}",
        f"{ported_s / recommended_s:.1%}" if recommended_s else "-",
        f"{sum(map(_is_verified, runs))} of {len(runs)}",
        _moved_text(promise),
        _moved_text(counted),
        count_text(promise.get("launches")),
        count_text(counted.get("launches")),
    ]
    print(f"{HEADING}\n| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
