"""What scripts read: JSON and its schema, CSV, XML, SARIF and the Python interface."""

import csv
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from offlens import api
from workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.slow


ODD_NAME = '=1+2;<a>&"b", {0} [c]\x01é.c'


def exported(workspace, form, project="heat.offlens"):
    return workspace.offlens("--report=projection", f"--format={form}", f"--project-dir={project}").stdout


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("odd"))
    source = """
        double cells[1 << 20];
        int main(void) {
          for (int pass = 0; pass < 100; pass++)
            for (int i = 1; i < 1 << 20; i++) cells[i] = 0.5 * cells[i - 1] + pass;
        }
    """
    workspace.write(ODD_NAME, source)
    workspace.offlens("--collect=offload", "--", ODD_NAME)
    return workspace


def test_every_stage_of_the_json_report_passes_its_schema(heat, workspace):
    schema = json.loads(heat.offlens("--json-schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    report = json.loads(exported(heat, "json"))
    jsonschema.validate(report, schema)
    workspace.write("cases.c", (REPOSITORY / "tests/collect/cases/verdicts.c").read_text())
    for analysis in ("survey", "tripcounts", "dependencies", "projection"):
        workspace.offlens(f"--collect={analysis}", "--", "cases.c")
        jsonschema.validate(workspace.report(), schema)
    report["loops"][0]["estimate"]["time_s"] = "long"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, schema)


def test_csv_and_xml_hold_the_figures_of_the_json(heat):
    loops = json.loads(exported(heat, "json"))["loops"]
    rows = list(csv.DictReader(io.StringIO(exported(heat, "csv"))))
    items = ElementTree.fromstring(exported(heat, "xml")).findall("loops/item")
    for loop, row, item in zip(loops, rows, items, strict=True):
        assert loop["iterations"] == int(row["iterations"]) == int(item.findtext("iterations"))
        assert json.dumps(loop["offloaded"]) == row["offloaded"] == item.findtext("offloaded")
        speedup = loop["estimate"] and loop["estimate"]["with_reuse"]["speedup"]
        assert (
            row["estimate.with_reuse.speedup"] == item.findtext("estimate/with_reuse/speedup", "") == str(speedup or "")
        )


def test_odd_names_stay_text(odd):
    shown = str(odd.folder / ODD_NAME).replace("\x01", "?")
    assert ElementTree.fromstring(exported(odd, "xml", ".offlens")).findtext("loops/item/file") == shown
    assert next(csv.DictReader(io.StringIO(exported(odd, "csv", ".offlens"))))["file"] == shown


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " ="])
def test_no_cell_is_a_formula(heat, start):
    device = heat.write(f"{start}SUM(1).toml", (REPOSITORY / "devices/offlens_devices/gpus/t4.toml").read_text())
    done = heat.offlens(
        "--collect=projection", f"--custom-config={device}", "--project-dir=heat.offlens", "--format=csv"
    )
    assert next(csv.DictReader(io.StringIO(done.stdout)))["device"] == f"'{start}SUM(1)"


def test_sarif_places_each_finding(heat, odd):
    (run,) = json.loads(exported(heat, "sarif"))["runs"]
    found = {
        (result["ruleId"], result["locations"][0]["physicalLocation"]["region"]["startLine"])
        for result in run["results"]
    }
    assert {line for rule, line in found if rule == "offload"} == {9, 21, 30, 35}
    assert {("turned-down", 40), ("dependence", 40), ("turned-down", 49)} <= found
    assert {rule for rule, _ in found} <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    (run,) = json.loads(exported(odd, "sarif", ".offlens"))["runs"]
    place = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]
    assert place == {"uri": "%3D1%2B2%3B%3Ca%3E%26%22b%22%2C%20%7B0%7D%20%5Bc%5D%01%C3%A9.c", "uriBaseId": "SRCROOT"}


@pytest.mark.tools
def test_sarif_passes_the_published_schema(heat, odd):
    published = REPOSITORY / ".tools/sarif/schema.json"
    assert published.exists(), "run .ci/install-reports"
    schema = json.loads(published.read_text())
    for report in (exported(heat, "sarif"), exported(odd, "sarif", ".offlens")):
        jsonschema.validate(json.loads(report), schema, format_checker=jsonschema.FormatChecker())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(report.replace('"note"', '"remark"')), schema)


def test_python_gives_what_the_command_line_gives(heat):
    result = api.load(heat.folder / "heat.offlens")
    assert result.report() == json.loads(exported(heat, "json"))
    words = "--config=gen12_tgl --set-parameter=EU_count=224,L3_size=8MB --no-assume-dependencies --format=json"
    done = heat.offlens("--collect=projection", "--project-dir=heat.offlens", *words.split())
    assert result.project("gen12_tgl", {"EU_count": 224, "L3_size": "8 MB"}) == json.loads(done.stdout)
    for wrong, message in (
        (lambda: result.project("h1000"), "Did you mean h100"),
        (lambda: result.project("h100", {"EU_count": -1}), "must be greater than zero"),
        (lambda: api.load(heat.folder / "missing"), "missing holds no results"),
    ):
        with pytest.raises(api.OfflensError, match=message):
            wrong()


def test_the_format_follows_the_suffix_unless_it_is_named(heat):
    for name, options, start in (("a.csv", [], '"id"'), ("b.html", [], "<!doctype"), ("c.csv", ["--format=json"], "{")):
        heat.offlens("--report=projection", "--project-dir=heat.offlens", f"--report-output={name}", *options)
        assert (heat.folder / name).read_text().startswith(start)
    assert "has no sarif" in heat.offlens("--devices", "--format=sarif", status=2).stderr


def test_a_page_is_not_poured_into_a_terminal(heat):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "offlens", "--report=all", "--project-dir=missing"]
    done = subprocess.run(command, cwd=heat.folder, stdout=terminal, stderr=subprocess.PIPE, text=True)
    os.close(reader), os.close(terminal)
    assert done.returncode == 2 and "--report-output=report.html" in done.stderr


def test_open_with_an_output_hands_the_browser_that_file(heat):
    browser = heat.write("browser", '#!/bin/sh\nprintf %s "$1" > "$0.opened"\n')
    browser.chmod(0o755)
    words = ["--open", "heat.offlens", "--report-output=page.html"]
    page = Path(heat.offlens(*words, environment={"BROWSER": str(browser)}).stdout.strip())
    assert (heat.folder / "browser.opened").read_text() == page.as_uri()
    assert page.read_text() == heat.offlens("--report=all", "--project-dir=heat.offlens").stdout
    nothing = dict.fromkeys(("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "TERM"), "")
    assert "No browser could be started" in heat.offlens(*words, environment=nothing).stderr
