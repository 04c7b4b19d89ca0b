"""How offlens runs `ncu`, and how it tells a user to."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from exports import DURATION, NVIDIA, N, imported, nsight, totals
from offlens.common.errors import InputError

pytestmark = pytest.mark.slow


HERE = Path(__file__).parent
PROFILE = "--collect=survey", "--profile-gpu", "--", "./app", "input"
CUDA_PROGRAM = """
    __attribute__((section(".nv_fatbin"), used, retain)) char image[8];
    int main(void) { return 0; }
"""
TWO_RANKS = """
    #!/bin/sh
    MILLISECONDS=1 "$@" && MILLISECONDS=9 "$@"
"""


@pytest.fixture
def cuda(workspace):
    workspace.write("app.c", CUDA_PROGRAM)
    workspace.build("app.c")
    return workspace


@pytest.fixture
def with_ncu(workspace):
    """The environment that has the stand-in on its PATH."""
    command = shlex.join(("env", f"PYTHONPATH={HERE.parents[1]}", sys.executable, str(HERE / "ncu_stand_in.py")))
    workspace.write("bin/ncu", f'#!/bin/sh\nexec {command} "$@"\n').chmod(0o755)
    return {"PATH": f"{workspace.folder / 'bin'}:{os.environ['PATH']}"}


def calls(done):
    return re.findall(r"ncu runs (.*)", done.stderr)


def test_a_cuda_program_says_what_it_needs(cuda, with_ncu):
    assert "uses CUDA, whose kernels offlens cannot see" in cuda.offlens(*PROFILE, status=1).stderr
    forbidden = with_ncu | {"LOG": "==ERROR== ERR_NVGPUCTRPERM - No permission"}
    assert "NVreg_RestrictProfilingToAdminUsers" in cuda.offlens(*PROFILE, environment=forbidden, status=1).stderr


def test_each_rank_has_its_own_ncu_inside_the_launcher(cuda, with_ncu):
    cuda.write("launch", TWO_RANKS).chmod(0o755)
    cuda.write("offlens.toml", 'launcher = ["./launch"]\n')
    assert calls(cuda.offlens(*PROFILE, environment=with_ncu)) == ["./app input for launches: 2000"] * 2
    (kernel,) = cuda.report()["kernels"]
    assert (kernel["launches"], kernel["time_s"], kernel["flop"]) == (4, pytest.approx(20e-3), 8 * N)


def test_launches_beyond_the_limit_are_timed_in_a_second_run(cuda, with_ncu):
    done = cuda.offlens(*PROFILE, environment=with_ncu | {"LAUNCHES": "500"})
    assert calls(done) == ["./app input for launches: 2000", "./app input for launches: all"]
    (kernel,) = cuda.report()["kernels"]
    assert (kernel["launches"], kernel["time_s"], kernel["flop"]) == (500, pytest.approx(0.5), 1000 * N)


def test_a_kernel_is_counted_after_many_launches_of_another_with_its_range(cuda, with_ncu):
    cuda.offlens(*PROFILE, environment=with_ncu | {"LAUNCHES": "500", "KERNELS": "2"})
    assert [(kernel["launches"], kernel["flop"]) for kernel in cuda.report()["kernels"]] == [(500, 1000 * N)] * 2


def test_kernels_beyond_the_limit_of_a_process_are_timed(cuda, with_ncu):
    cuda.offlens(*PROFILE, environment=with_ncu | {"LAUNCHES": "18", "KERNELS": "120"})
    kernels = cuda.report()["kernels"]
    assert [kernel["launches"] for kernel in kernels] == [18] * 120
    assert sum(kernel["flop"] is None for kernel in kernels) == 8  # 2,000 launches reach into the 112th


@pytest.mark.parametrize(
    ("chip", "flop", "memory_bytes"), [("gv100", 2 * N, 24 * N), ("gb100", 2 * N + 8, 24 * N), ("gb20b", 2 * N, 64)]
)
def test_the_advised_commands_give_all_that_is_needed_on_every_chip(tmp_path, with_ncu, chip, flop, memory_bytes):
    with pytest.raises(InputError, match="ncu goes after the launcher") as refusal:
        imported(tmp_path, nsight(True, {DURATION: NVIDIA[DURATION]}))
    commands, logs = re.findall(r"`(ncu --clock[^`]*) PROGRAM`", str(refusal.value)), []
    assert ["--launch-count" in command for command in commands] == [True, False]
    for command in commands:
        environment = os.environ | with_ncu | {"CHIP": chip, "LAUNCHES": "100"}
        subprocess.run(f"{command} --log-file=log true", shell=True, check=True, cwd=tmp_path, env=environment)
        logs.append((tmp_path / "log").read_text())
    launches, time_s, all_flop, all_bytes = totals(imported(tmp_path, *logs))
    assert (launches, all_flop) == (100, 100 * flop)
    assert (time_s, all_bytes) == pytest.approx((0.1, 100 * memory_bytes), rel=1e-4)
