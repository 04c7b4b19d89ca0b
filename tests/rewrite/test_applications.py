"""Small applications, each ported to SYCL with one command, verified, and built both ways.

`app.toml` has the analysed input, another one, and the bytes that a careful port by hand moves for the first.
"""

import json
import shutil
import subprocess
import tomllib

import pytest

from rewrite.porting import HERE, needs_dpcpp
from workspace import Workspace

pytestmark = [pytest.mark.tools, needs_dpcpp]

CMAKE = "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build build"


@pytest.mark.parametrize("name", ["plate", "sparse", "ocean"])
def test_an_application_is_ported_as_promised(name, tmp_path):
    workspace = Workspace(shutil.copytree(HERE / "applications" / name, tmp_path / name))
    app = tomllib.loads((workspace.folder / "app.toml").read_text())
    build, program = ("make -B", "./app") if (workspace.folder / "Makefile").exists() else (CMAKE, "build/app")

    def shell(*words):
        return subprocess.run(" ".join(words), shell=True, cwd=workspace.folder, capture_output=True, check=True).stdout

    def numbers(executable):
        words = shell(executable, *app["other_arguments"]).replace(b",", b" ").split()
        return [float(word) for word in words if word[-1:].isdigit()]

    workspace.offlens("--capture-build", "--", "sh", "-c", build)
    expected = numbers(program)
    workspace.offlens("--collect=offload", "--", program, *app["arguments"])
    port = json.loads(workspace.offlens("--rewrite=sycl", "--verify", "--in-place", "--format=json").stdout)
    promise, counted = port["promise"], port["verification"]["traffic"]
    moved = counted["to_device_bytes"] + counted["from_device_bytes"]
    assert not port["left_out"] and promise["ported_fraction"] > 0.8
    assert all(loop["launches"] == loop["calls"] for loop in port["verification"]["loops"])
    assert 0.5 < moved / app["needed_bytes"] < 2.5
    assert promise["to_device_bytes"] + promise["from_device_bytes"] == pytest.approx(moved, rel=0.2)

    shell(port["build"]["command"])
    assert expected and numbers(port["build"]["program"]) == pytest.approx(expected, rel=1e-4)
    shell(build)
    assert numbers(program) == expected
