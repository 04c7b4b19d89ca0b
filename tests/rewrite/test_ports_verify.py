"""`--verify` with real compilers."""

import json
import shutil
from pathlib import Path

import pytest

from rewrite.porting import needs_dpcpp
from workspace import MANDELBROT

pytestmark = pytest.mark.tools

PROGRAM = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int count, char **arguments) {
        int n = atoi(arguments[1]);
        double *a = calloc(n + 1, sizeof *a), sum = 1;
        for (int i = 0; i < n; ++i) a[i] = 1.0 / (i + 1);
        for (int i = 0; i < n; ++i) sum += a[i];
        printf("sum %.17g\\n", sum);
        if (count > 2) printf("process %d\\n", getpid());
        fprintf(fopen("result.txt", "w"), "%.17g\\n", sum);
    }
"""
VERIFY = ("--rewrite=openmp", "--select=sum.c:7,sum.c:8", "--verify")
FOUR_THREADS = {"OMP_NUM_THREADS": "4"}


@pytest.fixture
def summing(workspace):
    workspace.analyse("sum.c", PROGRAM, arguments=["100000"])
    return workspace


def test_a_verified_port_is_applied_and_the_programs_files_are_left_alone(summing):
    (summing.folder / "result.txt").write_text("mine")
    done = summing.offlens(*VERIFY, "--in-place", environment=FOUR_THREADS)
    assert "sum.c:7: 1 of 1 calls ran the kernel" in done.stderr and "which is no GPU" in done.stderr
    assert "omp target" in (summing.folder / "sum.c").read_text()
    assert (summing.folder / "result.txt").read_text() == "mine"


def test_a_reordered_sum_exceeds_a_tolerance_of_zero(summing):
    done = summing.offlens(*VERIFY, "--tolerance=0", "--in-place", status=1, environment=FOUR_THREADS)
    assert "`sum` holds" in done.stderr and "omp" not in (summing.folder / "sum.c").read_text()


def test_a_kernel_that_never_ran_is_not_verified(summing):
    assert "The kernel never ran" in summing.offlens(*VERIFY, "--", "./app", "0", status=1).stderr


def test_the_users_command_filters_what_varies(summing):
    noisy = ("--", "./app", "1000", "noisy")
    assert "line 2 is" in summing.offlens(*VERIFY, *noisy, status=1).stderr
    done = summing.offlens(*VERIFY, "--verify-command=grep -v process", "--format=json", *noisy)
    assert [loop["launches"] for loop in json.loads(done.stdout)["verification"]["loops"]] == [1, 1]


@needs_dpcpp
def test_ported_mandelbrot_writes_the_same_image(workspace):
    for name in ("mandelbrot.c", "offlens.toml"):
        shutil.copy(MANDELBROT / name, workspace.folder)
    workspace.offlens("--collect=offload", "--", "mandelbrot.c", "set.pgm")
    image = (workspace.folder / "set.pgm").read_bytes()
    check = "--verify-command=cmp new.pgm set.pgm"
    done = workspace.offlens(
        "--rewrite=sycl", "--select=mandelbrot.c:9", "--verify", check, "--", "mandelbrot.c", "new.pgm"
    )
    assert "it wrote exactly" in done.stderr and len(image) > 2048 * 1024


@pytest.mark.parametrize("back_end", ["openmp", pytest.param("sycl", marks=needs_dpcpp), "cuda"])
def test_cmake_builds_the_port_with_the_lines_that_it_is_given(workspace, tool, back_end):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(sum C)\nadd_executable(app sum.c)\n"
    workspace.write("sum.c", PROGRAM)
    workspace.write("CMakeLists.txt", lists)
    configure = ["-S", workspace.folder, "-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    tool("cmake", *configure, "-B", workspace.folder / "build")
    tool("cmake", "--build", workspace.folder / "build")
    workspace.offlens("--collect=offload", "--", "build/app", "1000")
    done = workspace.offlens(f"--rewrite={back_end}", "--select=sum.c:7", "--in-place", "--format=json")
    said, *lines = json.loads(done.stdout)["notes"][0].split("\n")
    workspace.write("CMakeLists.txt", lists + "\n".join(lines))
    options = [word.rstrip(".") for word in said.split() if word.startswith("-D")]
    options += [f"-DCMAKE_BUILD_RPATH={Path(shutil.which('icpx')).parents[1] / 'lib'}"] if back_end == "sycl" else []
    tool("cmake", *configure, "-B", workspace.folder / "ported", *options)
    tool("cmake", "--build", workspace.folder / "ported")
    if back_end != "cuda":
        outputs = {
            tool(str(workspace.folder / folder / "app"), "37", cwd=workspace.folder) for folder in ("build", "ported")
        }
        assert len(outputs) == 1
