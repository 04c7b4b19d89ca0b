"""Ports and verifies the recommended regions of an analysed program.

python benchmarks/ports.py sycl|openmp|cuda [OPTIONS FOR --verify] [-- PROGRAM ARGUMENTS]

Run it in the folder that holds `.offlens`. Regions that can be ported are verified together, with data reuse.
"""

import json
import subprocess
import sys
from typing import Any


def _ask(*arguments: str) -> Any:
    command = [sys.executable, "-m", "offlens", "--format=json", "--quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def main() -> None:
    if sys.argv[1:2] not in (["sycl"], ["openmp"], ["cuda"]):
        sys.exit(__doc__)
    rewrite = f"--rewrite={sys.argv[1]}"
    regions = [str(each["id"]) for each in _ask("--report=projection")["loops"] if each["offloaded"]]
    refusals = _ask(rewrite, "--dry-run", f"--select={','.join(regions)}")["refusals"] if regions else []
    offered = [each for each in regions if int(each) not in (refusal["loop"] for refusal in refusals)]
    problems = []
    if offered:
        answer = _ask(rewrite, f"--select={','.join(offered)}", "--verify", *sys.argv[2:])
        problems = answer["verification"]["problems"] if answer["verification"] else answer["refusals"]
    for each in refusals:
        print(f"refused at {each['file']}:{each['line']}: {each['reason']}")
    for each in problems:
        print(f"not verified: {each}")
    print(f"{len(regions)} recommended, {len(offered)} offered, {0 if problems else len(offered)} verified")


if __name__ == "__main__":
    main()
