"""Results that are viewed where the sources have other paths."""

import json
import shutil

import pytest

from workspace import Workspace

pytestmark = pytest.mark.slow


SOURCE = """
    #include "size.h"
    static double a[SIZE];
    int main(void) {
      for (int i = 0; i < SIZE; ++i) a[i] += i; // @fill
      return a[0];
    }
"""


@pytest.fixture
def cluster(tmp_path):
    cluster = Workspace(tmp_path / "scratch" / "job")
    cluster.write("include/size.h", "#define SIZE 3000000\n")
    cluster.write("src/app.c", SOURCE)
    cluster.build("src/app.c", flags=("-O2", "-g", "-Iinclude"))
    cluster.offlens("--collect=offload", "--", "./app")
    return cluster


def test_a_tree_that_moved_with_its_results(cluster, tmp_path):
    laptop = Workspace(shutil.move(cluster.folder, tmp_path / "my läptop"))
    assert laptop.loops()["fill"]["file"] == str(laptop.folder / "src/app.c")
    assert "+++ b/src/app.c" in laptop.offlens("--rewrite=sycl", "--select=app.c:4").stdout


def test_results_apart_from_the_sources(cluster, tmp_path):
    results = Workspace(shutil.move(cluster.folder / ".offlens", tmp_path / "results"))
    sources = shutil.move(cluster.folder, tmp_path / "clone")
    shown = results.offlens("--report=survey", "--format=json", "--project-dir=.", f"--search-dir=src={sources}")
    assert json.loads(shown.stdout)["loops"][0]["file"] == str(sources / "src/app.c")
