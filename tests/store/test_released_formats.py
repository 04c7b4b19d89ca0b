"""What release 0.1.0 stored of the heat example, in `format-1/`, opens whole and can be remodeled."""

import zipfile
from pathlib import Path

import pytest

from offlens import api
from offlens.build.capture import captured


def test_a_snapshot(heat):
    result = api.load(heat.folder / "heat.offlens")
    loops = {loop["line"]: loop for loop in result.report()["loops"]}
    assert [line for line, loop in loops.items() if loop["offloaded"]] == [9, 21, 30, 35]
    assert (loops[22]["iterations"], loops[40]["dependency_type"]) == (40 * 1598**2, "Dependency: RAW")
    assert (result.report()["program"]["threads"], loops[22]["imbalance"]) == (1, None)
    assert "heat.c:21" in heat.offlens("--collect=projection", "--config=mi210", "--project-dir=heat.offlens").stdout
    assert "mi300x" in heat.offlens("--rank-devices", "--project-dir=heat.offlens").stdout


def test_a_project_directory(isolated):
    project = isolated.folder / ".offlens"
    with zipfile.ZipFile(Path(__file__).with_name("format-1") / "project.zip") as archive:
        archive.extractall(project)
    stored = isolated.report()
    assert [loop["line"] for loop in stored["loops"] if loop["offloaded"]] == [9, 21, 30, 35]
    assert round(stored["program"]["amdahl_speedup"]) == 17

    isolated.offlens("--collect=projection", f"--config={stored['device']['name']}")
    for before, after in zip(stored["loops"], isolated.report()["loops"], strict=True):
        assert after["portable"] is not True  # it has no Kernels, and keeps its estimates
        if before["offloaded"]:
            assert after["estimate"]["kernel_time_s"] == pytest.approx(before["estimate"]["kernel_time_s"], rel=0.02)
            for key in ("transfer_tax_s", "to_device_bytes", "from_device_bytes"):
                assert after["estimate"][key] == pytest.approx(before["estimate"][key]), key

    isolated.offlens("--collect=projection", "--config=h100")
    remodeled = isolated.report()
    assert (
        remodeled["device"]["name"] == "h100"
        and remodeled["program"]["amdahl_speedup"] > stored["program"]["amdahl_speedup"]
    )
    for key in ("iterations", "total_time_s", "dependency_type", "offloaded"):
        assert [loop[key] for loop in remodeled["loops"]] == [loop[key] for loop in stored["loops"]], key
    (compilation,) = captured(project / "cache").compilations
    assert compilation.arguments[:3] == ("cc", "-O2", "-g")
