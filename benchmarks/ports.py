"""Ports and verifies the recommended regions of an analysed program.

python benchmarks/ports.py BACK_END [OPTIONS FOR --verify] [-- PROGRAM ARGUMENTS]

Run it in the folder that holds `.offlens`. Regions that can be ported are verified together, with data reuse.
"""

import json
import subprocess
import sys
from typing import Any

from offlens.rewrite.back_ends import BACK_ENDS


def _ask(*arguments: str) -> Any:
    command = [sys.executable, "-m", "offlens", "--format=json", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in BACK_ENDS:
        sys.exit(__doc__)
    rewrite = f"--rewrite={sys.argv[1]}"
    regions = [str(loop["id"]) for loop in _ask("--report=projection")["loops"] if loop["offloaded"]]
    refusals = _ask(rewrite, "--dry-run", f"--select={','.join(regions)}")["refusals"] if regions else []
    offered = [region for region in regions if int(region) not in (refusal["loop"] for refusal in refusals)]
    problems = []
    if offered:
        answer = _ask(rewrite, f"--select={','.join(offered)}", "--verify", *sys.argv[2:])
        problems = answer["verification"]["problems"] if answer["verification"] else answer["refusals"]
    for refusal in refusals:
        print(f"refused at {refusal['file']}:{refusal['line']}: {refusal['reason']}")
    for problem in problems:
        print(f"not verified: {problem}")
    print(f"{len(regions)} recommended, {len(offered)} offered, {0 if problems else len(offered)} verified")


if __name__ == "__main__":
    main()
