"""The programs in `verdicts/`. A loop's comment gives its verdict, by proof alone or after a dependencies run."""

import re
import shutil
from pathlib import Path

import pytest

PROGRAMS = sorted((Path(__file__).parent / "verdicts").iterdir())
CLAIM = re.compile(r"(?://|!) (proved|checked): (.*)")


def summary(loop):
    """As in `RAW t`, `Reduction(at minloc, least min)` or `Proven, substituting k`."""
    text = loop["dependency_type"].partition(": ")[2]
    if loop["dependencies"]:
        return f"{text} {' '.join(sorted({dependence['variable'] for dependence in loop['dependencies']}))}"
    if text == "Reduction":
        text += (
            f"({', '.join(sorted('{variable} {operator}'.format(**reduction) for reduction in loop['reductions']))})"
        )
    for note in (note for note in loop["dependency_notes"] if "induction" in note):
        text += f", substituting {' '.join(sorted(re.findall('`(.*?)`', note)))}"
    return text


def verdicts(workspace, lines):
    loops = {loop["line"]: loop for loop in sorted(workspace.report()["loops"], key=lambda loop: -loop["column"])}
    return {line: summary(loops[line]) for line in lines}


@pytest.mark.parametrize(
    "program", [pytest.param(p, id=p.name, marks=[pytest.mark.tools] if p.suffix == ".f90" else []) for p in PROGRAMS]
)
def test_verdicts(workspace, program):
    lines = Path(shutil.copy(program, workspace.folder)).read_text().split("\n")
    claims = {number: found for number, line in enumerate(lines, 1) if (found := CLAIM.search(line))}
    proved = {number: claim[2] for number, claim in claims.items() if claim[1] == "proved"}
    workspace.offlens("--collect=offload", "--accuracy=low", "--", program.name)
    by_proof = verdicts(workspace, proved)
    marked = ",".join(f"{program.name}:{number}" for number in claims)
    workspace.offlens("--collect=dependencies", f"--mark-up-list={marked}", "--", program.name)
    by_run = verdicts(workspace, claims)
    wrong = [(lines[number - 1].strip(), "proof", got) for number, got in by_proof.items() if got != proved[number]]
    wrong += [(lines[number - 1].strip(), "run", got) for number, got in by_run.items() if got != claims[number][2]]
    assert claims and not wrong, "\n".join(f"{line}\n    the {basis} says: {got}" for line, basis, got in wrong)
