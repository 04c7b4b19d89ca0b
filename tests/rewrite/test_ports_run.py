"""Ports are compiled and run, at the analysed size, at others, and on indices that collide."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rewrite.porting import (
    PROGRAMS,
    SEPARATE_MEMORY,
    WARNINGS,
    Program,
    Tallies,
    counting_maps,
    needs_dpcpp,
    needs_hipcc,
)

pytestmark = pytest.mark.tools


def on_separate_memory(program, files):
    program.compile(files, "g++", [*SEPARATE_MEMORY, *WARNINGS], ["gcc", *WARNINGS])


@pytest.mark.parametrize("name", PROGRAMS)
def test_sycl_where_the_hosts_memory_is_unreadable(tmp_path, name):
    program = Program(tmp_path, name)
    on_separate_memory(program, program.port("sycl", "--no-data-reuse-analysis"))
    program.check_outputs()
    assert Tallies.counted(tmp_path) == program.stated
    check_old_build(program)


def test_sycl_takes_a_nest_beyond_a_grids_outer_dimensions(tmp_path):
    program = Program(tmp_path, "dialects")
    on_separate_memory(program, program.port("sycl"))
    assert "offlens::range(0, 3) * offlens::range(0, rows) * offlens::range(0, 2)" in program.read("dialects.cpp")
    program.check_outputs()


def check_old_build(program):
    program.compile(program.sources, "g++", WARNINGS, ["gcc", *WARNINGS])
    program.check_outputs()


def test_pointers_inside_data_reach_kernels_only_in_shared_memory(tmp_path):
    program = Program(tmp_path, "rows")
    files = program.port("sycl")
    on_separate_memory(program, files)
    program.check_outputs()
    counted = Tallies.counted(tmp_path)
    assert counted.launches == program.stated.launches and counted.to_device_bytes == 16  # two sums
    program.output("ported", "9 1")
    assert Tallies.counted(tmp_path).launches == counted.launches + 1 - 2  # one more step; rows that meet stay serial
    check_old_build(program)
    ported = program.read("rows.cpp")
    assert "self->at(y, x) += self->get(x) * y;" in ported and ported.count("2 * rows[i][j] + i") == 1
    program.write("rows.cpp", ported.replace("new (offlens::shared) float[n]", "new float[n]"))
    on_separate_memory(program, files)
    assert "AddressSanitizer" in program.call("./ported", "24", "0", status=None).stderr


@pytest.mark.parametrize("memory", ["copies", "shared"])
def test_an_input_may_be_the_output(tmp_path, memory):
    program = Program(tmp_path, "in_place")
    on_separate_memory(program, program.port("sycl", f"--memory={memory}"))
    program.check_outputs()
    assert Tallies.counted(tmp_path).launches == 3
    program.output("ported", "9 1")
    assert Tallies.counted(tmp_path).launches == 2


@pytest.mark.parametrize("option", ["--no-data-reuse-analysis", "--memory=shared"])
def test_the_host_tests_what_a_kernel_in_stages_rests_on(tmp_path, option):
    program = Program(tmp_path, "staged")
    on_separate_memory(program, program.port("sycl", option))
    program.check_outputs()
    launches = Tallies.counted(tmp_path).launches
    assert launches == program.stated.launches == 8
    program.output("ported", "24 11")  # a temporary is read before it is written
    assert Tallies.counted(tmp_path).launches == launches - 1
    assert program.output("ported", "9 64") == "6 levels are too many\n"
    check_old_build(program)


@pytest.mark.parametrize("option", ["--no-data-reuse-analysis", "--memory=shared"])
def test_block_copies_sums_of_structs_and_a_class_template(tmp_path, option):
    program = Program(tmp_path, "blocks")
    on_separate_memory(program, program.port("sycl", option))
    program.check_outputs()
    assert Tallies.counted(tmp_path).launches == program.stated.launches == 15
    check_old_build(program)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"(value_device = .*)offlens::in\)", r"\1offlens::out)"),  # not copied in
        (r"(y_device = .*)offlens::out\)", r"\1offlens::in)"),  # not copied back
        (r"x = x_device.get\(\w*\)", "x = x"),  # the host's pointer
        (r"start, 0, rows \+ 1", "start, 0, rows"),  # one element short
    ],
)
def test_separate_memory_notices_a_missing_copy(tmp_path, right, wrong):
    program = Program(tmp_path, "indirect")
    files = program.port("sycl", "--no-data-reuse-analysis")
    text, count = re.subn(right, wrong, program.read("indirect.cpp"), count=1)
    assert count == 1
    program.write("indirect.cpp", text)
    on_separate_memory(program, files)
    assert program.call("./ported", "24", "0", status=None).stdout != program.output("app", "24 0")


@pytest.mark.parametrize("memory", ["copies", "shared"])
def test_a_reuse_group_copies_a_fraction(tmp_path, memory):
    program = Program(tmp_path, "steps")
    on_separate_memory(program, program.port("sycl", f"--memory={memory}"))
    program.check_outputs()
    kept, alone = Tallies.counted(tmp_path), program.stated
    assert kept.to_device_bytes + kept.from_device_bytes < (alone.to_device_bytes + alone.from_device_bytes) / 5


@needs_dpcpp
@pytest.mark.parametrize("name", [*PROGRAMS, "rows", "staged", "blocks", "dialects"])
def test_sycl_with_dpcpp(tmp_path, name):
    assert shutil.which("icpx"), "icpx is not on PATH; see the README"
    program, flags = Program(tmp_path, name), ["-fsycl", "-O2", "-fp-model=precise"]
    libraries = Path(shutil.which("icpx")).parents[1] / "lib"
    program.compile(program.port("sycl"), "icpx", flags, ["gcc"], [*flags, f"-Wl,-rpath,{libraries}"])
    program.check_outputs()


@pytest.mark.parametrize(("name", "keeps_data"), [*((name, False) for name in PROGRAMS), ("steps", True)])
def test_openmp_with_gcc(tmp_path, name, keeps_data):
    program, flags = Program(tmp_path, name), ["-fopenmp", "-O2", "-foffload=disable", *WARNINGS]
    loops = len(program.marked("openmp"))
    files = program.port("openmp") if keeps_data else program.port("openmp", "--no-data-reuse-analysis")
    assert sum(program.read(file).count("#pragma omp target teams") for file in files) == loops
    program.compile(files, "g++", flags, link=[*flags, *counting_maps(tmp_path)])
    program.check_outputs()
    assert keeps_data or Tallies.counted(tmp_path) == program.stated


def has_nvidia_gpu():
    return bool(shutil.which("nvidia-smi")) and Path("/dev/nvidiactl").exists()


@pytest.mark.parametrize("name", PROGRAMS)
def test_cuda_compiles_and_runs_on_any_gpu(tmp_path, name):
    assert shutil.which("nvcc"), "nvcc is not on PATH; see the README"
    program = Program(tmp_path, name)
    flags = [
        "--extended-lambda",
        "--expt-relaxed-constexpr",
        "-rdc=true",
        "-x",
        "cu",
        "-Werror=cross-execution-space-call",
    ]
    architecture = ["-arch=native"] if has_nvidia_gpu() else []
    program.compile(program.port("cuda"), "nvcc", [*flags, *architecture], ["gcc"], ["-rdc=true", *architecture])
    if has_nvidia_gpu():
        program.check_outputs()


@needs_hipcc
@pytest.mark.parametrize("name", [*PROGRAMS, "dialects"])
def test_hip_compiles_and_links_for_an_amd_gpu(tmp_path, name):
    program, flags = Program(tmp_path, name), ["-fgpu-rdc", "--offload-arch=gfx90a", "-O1"]
    program.compile(program.port("hip"), "hipcc", flags, ["gcc"])


MANY_ITEMS = """
    #include <stdio.h>
    #include <stdlib.h>
    struct Grid { int sides[3]; int *cells; };
    int main(int count, char **arguments) {
      const int n = atoi(arguments[1]);
      struct Grid *grid = malloc(sizeof *grid);
      grid->cells = malloc(n * sizeof(int));
      for (int axis = 0; axis < 3; ++axis) grid->sides[axis] = count + axis;
      for (int i = 0; i < n; ++i) grid->cells[i] = i % 1001;
      long sum = 0, odd = 0;
      double most = -1;
      for (int i = 0; i < n; ++i) {
        sum += grid->cells[i] * grid->sides[grid->cells[i] % 3];
        odd += grid->cells[i] & 1;
        if (i + 0.5 > most) most = i + 0.5;
      }
      printf("%ld %ld %.1f\\n", sum, odd, most);
    }
"""


def test_cuda_reduces_more_items_than_it_has_threads_and_reads_a_members_array(workspace):
    workspace.write("many.c", MANY_ITEMS)
    workspace.build("many.c")
    workspace.offlens("--collect=offload", "--", "./app", "5000")
    options = ["--rewrite=cuda", "--select=many.c:12", "--memory=shared", "--in-place", "--format=json"]
    build = json.loads(workspace.offlens(*options).stdout)["build"]
    subprocess.run(build["command"], shell=True, cwd=workspace.folder, check=True)
    for size in ("1", "257", "3000001") if has_nvidia_gpu() else ():
        ported, original = (
            subprocess.check_output([workspace.folder / name, size]) for name in (build["program"], "app")
        )
        assert ported == original
