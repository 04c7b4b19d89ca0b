"""Prints whether the loops that a default analysis recommends have grounds, and whether --accuracy=high agrees.

    python benchmarks/recommendations.py 'PROGRAM ARGUMENTS' 'PROGRAM ARGUMENTS' ...

The programs are ones that you have already built with -O2 -g. A recommended loop is one that heads an offloaded region
or is part of its kernel's range. After the high-accuracy analysis, those that only the counting run vouches for get a
dependencies run too. The exit status is 1 if any recommended loop is assumed, or is found dependent.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from offlens.measured.findings import Basis

OFFLENS = str(Path(sys.executable).with_name("offlens"))


def offlens(project: str, *words: str) -> bytes:
    call = [OFFLENS, "--quiet", f"--project-dir={project}", *words]
    done = subprocess.run(call, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        sys.exit(f"{shlex.join(call)} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


def loops_by_id(project: str) -> dict[int, Any]:
    report = json.loads(offlens(project, "--report=projection", "--format=json"))
    return {loop["id"]: loop for loop in report["loops"]}


def compare(program: list[str], project: str) -> tuple[int, int, int, int]:
    """Returns how many loops are recommended, and how many of those are proved, assumed and found dependent."""
    offlens(project, "--collect=offload", "--", *program)
    default = loops_by_id(project)
    heads = [loop for loop in default.values() if loop["offloaded"]]
    recommended = {inner for head in heads for inner in (head["id"], *head["estimate"]["plan"]["range"])}

    Path(project, "results.json").unlink()
    offlens(project, "--collect=offload", "--accuracy=high", "--", *program)
    high = loops_by_id(project)
    if unchecked := [
        loop for loop in recommended if high[loop]["dependency_basis"] in (Basis.COUNTING_RUN, Basis.ASSUMPTION)
    ]:
        offlens(project, "--collect=dependencies", f"--select={','.join(map(str, unchecked))}", "--", *program)
        high = loops_by_id(project)

    proved = sum(default[loop]["dependency_basis"] == Basis.PROOF for loop in recommended)
    assumed = sum(default[loop]["dependency_basis"] == Basis.ASSUMPTION for loop in recommended)
    dependent = sum(bool(high[loop]["dependencies"]) for loop in recommended)
    return len(recommended), proved, assumed, dependent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="+")
    print(f"| Program | Recommended loops | Proved | Assumed | Dependent at high accuracy |\n{'|---' * 5}|")
    rows = []
    for text in parser.parse_args().programs:
        with tempfile.TemporaryDirectory() as project:
            rows.append(compare(shlex.split(text), project))
        print(f"| {text} | {' | '.join(map(str, rows[-1]))} |", flush=True)
    totals = [sum(column) for column in zip(*rows, strict=True)]
    print(f"| All | {' | '.join(map(str, totals))} |")
    sys.exit(any(totals[2:]))


if __name__ == "__main__":
    main()
