"""Kernels that ran, in the HTML report."""

import re

import pytest

from exports import NVIDIA, TRIAD, nsight

pytestmark = pytest.mark.tools

HOSTILE = "<img src=x onerror=alert`1`>"


def page_of(workspace, *action):
    workspace.offlens(*action, "--report-output=report.html")
    return workspace.folder / "report.html"


def test_kernels_are_shown_and_follow_the_sliders(isolated, visit):
    isolated.write("profile.csv", nsight(True, names=(TRIAD, TRIAD, HOSTILE)))
    isolated.offlens("--import-kernels", "profile.csv")
    page = visit(page_of(isolated, "--report=all"))
    assert page.texts("[role=tab]")[:3] == ["Summary", "Kernels", "Roofline"] and "Kernels on A100" in page.text(
        "#Summary"
    )
    page.show("Kernels")
    assert "Tesla V100-SXM2-16GB" in page.text("#Kernels") and "48% of the DRAM BW roof" in page.text("#kernel")
    assert "FP64" in page.labels("#kernel") and page.page.locator("#Kernels .preview g.dot path").count() == 4
    page.click("#Kernels button.link:has-text('onerror')")
    assert page.text("#kernel h2") == HOSTILE and not page.page.locator("img").count()
    page.show("Roofline")
    assert len(page.dots()) >= 8 and {"Measured on GPU Tesla V100-SXM2-16GB", "A100, projected"} <= set(
        page.labels("#chart")
    )
    page.choose("#device", "H100")
    page.slide("Memory_BW", -8)
    page.assert_figures_of(report := page.reproduce(isolated))
    page.show("Kernels")
    page.click("#Kernels button.link:has-text('triad')")
    estimate, shown = report["kernels"][0]["estimate"], page.text("#kernel .facts > :has-text('On H100') dd")
    assert (
        float(re.search(r"([\d.]+)×", shown)[1]) == float(f"{estimate['speedup']:.2g}")
        and 1.5 < estimate["speedup"] < 2.1
    )


def test_two_results_are_compared(isolated, visit):
    for name, time in (("before", "2,000"), ("after", "500")):
        isolated.write("profile.csv", nsight(True, NVIDIA | {"gpu__time_duration.sum": ("us", time)}))
        isolated.offlens("--import-kernels", "profile.csv", f"--project-dir={name}")
    assert re.search(
        r"triad<double> +4.00 ms +1.00 ms +4.0× +24% → 96%", isolated.offlens("--compare", "before", "after").stdout
    )
    page = visit(page_of(isolated, "--compare", "before", "after"))
    page.show("Roofline")
    assert sum(dot.startswith("Before, triad") for dot in page.dots()) == 2


def test_the_baseline_is_the_program_or_its_kernels(isolated, visit):
    source = (
        "double a[999];\nint main(void) {\n  for (long i = 0; i < 99999999; i++) a[i % 999] += i;\n  return !a[1];\n}"
    )
    isolated.analyse("app.c", source)
    isolated.write("profile.csv", nsight(True))
    isolated.offlens("--import-kernels", "profile.csv")
    page = visit(page_of(isolated, "--report=all"))
    assert "app.c:3" in page.text("#Summary")
    page.choose("#baseline", "Kernels on Tesla V100-SXM2-16GB")
    assert "app.c:3" not in page.text("#Summary") and "transfers were not measured" in page.text("#Summary")
    page.show("Kernels")
    page.click("#Kernels button.link:has-text('app.c:3')")
    assert page.page.locator("#region").is_visible() and not page.page.locator("#kernel").is_visible()
