"""Annotated programs: each `expect:` comment is compared with the report of the loop on its line."""

import operator
import re
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


CASES = Path(__file__).parent / "cases"
CLAIM = re.compile(r"([\w.]+)([=~<>])(\S+)")
RELATIONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, "~": lambda a, b: a == pytest.approx(b, rel=0.05)}


def holds(loop, field, relation, wanted):
    if field == "class":
        found = {dependence["kind"] for dependence in loop["dependencies"]} or {
            "reduction" if loop["reductions"] else "parallel"
        }
        consistent = loop["dependency_type"].startswith("Parallel") != bool(loop["dependencies"])
        decided = consistent and not loop["dependency_type"].endswith("Assumed")
        return decided and wanted in found and (wanted == "RAW" or len(found) == 1)
    if field == "on":
        return wanted in [finding["variable"] for finding in loop["dependencies"] + loop["reductions"]]
    if field == "bounded":
        return loop["estimate"]["bounded_by"][0].lower().startswith(wanted)
    for key in field.split("."):
        loop = loop[key]
    if isinstance(loop, bool | str):
        return str(loop).lower().replace(" ", "") == wanted.lower()
    return RELATIONS[relation](loop, float(wanted))


@pytest.mark.parametrize("name", sorted(case.name for case in CASES.iterdir()))
def test_expectations(workspace, name):
    text = Path(shutil.copy(CASES / name, workspace.folder)).read_text()
    options = re.search("// offlens: (.*)", text)[1].split()
    claims = {n: CLAIM.findall(line.partition("expect:")[2]) for n, line in enumerate(text.split("\n"), 1)}
    workspace.build(name)
    workspace.offlens("--collect=offload", *options, "--", "./app")
    if checked := [f"{name}:{line}" for line, own in claims.items() if any(claim[0] == "class" for claim in own)]:
        workspace.offlens("--collect=dependencies", f"--mark-up-list={','.join(checked)}", "--", "./app")
    loops = {loop["line"]: loop for loop in sorted(workspace.report()["loops"], key=lambda loop: -loop["column"])}
    assert any(claims.values())
    assert [(line, claim) for line, own in claims.items() for claim in own if not holds(loops[line], *claim)] == []
