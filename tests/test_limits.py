"""What is beyond a limit is refused by name, and caches stay bounded."""

import json
import os
import time

import pytest

from offlens.common.progress import Progress
from offlens.store import cache

pytestmark = pytest.mark.slow


DEEP_TOML = ["x = " + "[" * 5000, "a" + ".a" * 20 + " = 1", "a" + ".a" * 5000 + " = 1"]
PROGRAM = "double a[999];\nint main(void) {\nfor (int i = 0; i < 999; i++) a[i] += i; // @only\n}\n"


@pytest.mark.parametrize("name", ["offlens.toml", "device.toml"])
@pytest.mark.parametrize("text", [*DEEP_TOML, "#" * (2 << 20)], ids=lambda text: text[:6] + str(len(text)))
def test_toml(mandelbrot, name, text):
    mandelbrot.write(name, text)
    said = mandelbrot.offlens("--collect=projection", "--custom-config=device.toml", status=2).stderr
    assert name in said and ("nested more than 16" if text in DEEP_TOML else "larger than the 1 MiB") in said


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("compile_commands.json", ["--collect=survey", "--", "./app"]),
        (".offlens/results.json", ["--report=survey"]),
        ("profile.csv", ["--import-kernels", "profile.csv"]),
    ],
)
def test_a_file_of_gigabytes_is_not_read(workspace, name, words):
    workspace.write("app.c", PROGRAM)
    workspace.build("app.c")
    os.truncate(workspace.write(name, ""), 3 << 30)
    assert f"{name} is larger than" in workspace.offlens(*words, status=2).stderr


def test_deep_json_and_response_files_without_end(workspace):
    workspace.write("app.c", PROGRAM)
    workspace.build("app.c")
    entry = {"directory": ".", "file": "app.c", "arguments": ["cc", "@flags"]}
    workspace.write("compile_commands.json", json.dumps([entry]))
    for text, cause in [("@flags @flags", "within 16 others"), ('"-DOPEN', "No closing quotation")]:
        workspace.write("flags", text)
        assert cause in workspace.offlens("--collect=survey", "--", "./app", status=2).stderr
    workspace.write("compile_commands.json", '[{"other": ' + "[" * 1_000_000)
    assert "cannot be read" in workspace.offlens("--collect=survey", "--", "./app", status=2).stderr
    workspace.write(".offlens/results.json", '{"other": ' + "[" * 1_000_000)
    assert "is damaged" in workspace.offlens("--report=survey", status=2).stderr


def test_results_may_be_laid_out_anew_but_not_changed(mandelbrot):
    file, before = mandelbrot.folder / ".offlens/results.json", mandelbrot.report()
    file.write_text(file.read_text().replace('"results":{', '"results": {\r\n  '))
    assert mandelbrot.report() == before
    file.write_text(file.read_text().replace("2097152", "2097153"))
    assert "not what offlens wrote" in mandelbrot.offlens("--report=survey", status=2).stderr


def test_a_cache_keeps_what_is_used_and_the_latest_of_the_rest(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_UNUSED_BYTES", 25)
    days_old = {"p/units/used": 9, "p/units/a": 1, "p/units/b": 2, "p/units/c": 3}
    days_old |= {"offlens/runtime-new": 29, "offlens/runtime-old": 31}
    for name, days in days_old.items():
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "file").write_bytes(bytes(10))
        os.utime(tmp_path / name, (time.time() - days * 86400,) * 2)
    with cache.checked(tmp_path / "p", Progress()):
        os.utime(tmp_path / "p/units/used")
    assert [name for name in days_old if not (tmp_path / name).exists()] == ["p/units/c", "offlens/runtime-old"]


def test_clearing_the_caches_keeps_the_results(workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    before = workspace.analyse("app.c", PROGRAM)
    built = [*workspace.folder.glob(".offlens/cache/units/*"), *tmp_path.glob("user/offlens/runtime-*")]
    workspace.offlens("--clear-cache")
    assert len(built) > 1 and not any(path.exists() for path in built) and workspace.loops() == before
    assert "damaged" not in workspace.offlens("--collect=offload", "--", "./app").stderr
    assert workspace.loops()["only"]["iterations"] == 999
