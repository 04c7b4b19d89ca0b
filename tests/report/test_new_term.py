"""Follows "Add a model term" of docs/architecture.md, on a copy of the engine."""

import re
import shutil

import pytest

from workspace import REPOSITORY

pytestmark = pytest.mark.tools


def test_a_term_is_one_file_and_one_line_and_reaches_the_reports_and_the_page(heat, visit, monkeypatch):
    manual = (REPOSITORY / "docs/architecture.md").read_text().partition("### Add a model term")[2]
    line, source = re.search(r"`(\w+ = \"\w+\")`", manual)[1], re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    model = shutil.copytree(REPOSITORY / "engine/offlens", heat.folder / "engine/offlens") / "model"
    limiters = (model / "limiters.py").read_text()
    (model / "limiters.py").write_text(limiters.replace("    COMPUTE =", f"    {line}\n    COMPUTE ="))
    imports = "from offlens.model.constants import Kind\nfrom offlens.model.limiters import Limiter\n"
    imports += "from offlens.model.term import Launch, Term\nfrom collections.abc import Iterator\n"
    (model / "terms/scheduling.py").write_text(imports + source)
    monkeypatch.setenv("PYTHONPATH", str(heat.folder / "engine"))

    words = ["--collect=projection", "--project-dir=heat.offlens", "--config=t4"]
    assert "Scheduling" in heat.offlens(*words).stdout
    heat.offlens(*words, "--report-output=report.html")
    page = visit(heat.folder / "report.html")
    page.slide("Frequency", -1)
    assert "Scheduling" in page.text("#Summary .chart")
    page.assert_figures_of(report := page.reproduce(heat), same_sentences=False)
    rows = page.loops()
    for loop in (loop for loop in report["loops"] if loop["estimate"]):
        assert rows[loop["id"]]["Scheduling"] == pytest.approx(loop["estimate"]["limiters_s"]["Scheduling"])
    page.show("Regions")
    page.click("[data-group='Bounded by']")
    assert "Scheduling" in page.column("limiter") and page.column("Scheduling")
