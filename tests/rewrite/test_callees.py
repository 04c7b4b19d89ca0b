"""A kernel calls the user's functions, and a loop's body stands once."""

import shutil
from pathlib import Path

import pytest

from offlens.kernel.kernel import Memory
from rewrite.porting import HERE, WARNINGS, needs_dpcpp
from rewrite.unprofiled import Unprofiled

pytestmark = pytest.mark.slow

LANGUAGES = ["cpp", "c"]


def ported(folder, language, back_end, memory=Memory.COPIES):
    original = (HERE / f"ports/callees.{language}").read_text()
    program = Unprofiled(folder, original, f"main.{language}", memory, back_end=back_end)
    texts = "".join(change.after.decode() for change in program.port.changes)
    assert texts.count("// once") == original.count("// once")
    program.build_original("-lm")
    return program


def check_outputs(program, executable, **environment):
    for size in (0, 1, 30, 40):
        assert program.output(executable, size, **environment) == program.output("original", size)


def check_old_build(program, *options):
    compiler = "g++" if program.path.suffix == ".cpp" else "gcc"
    program.compile(compiler, program.path.name, *WARNINGS, *options, "-o", "old")
    check_outputs(program, "old")


@pytest.mark.parametrize(("language", "memory"), [(own, memory) for own in LANGUAGES for memory in Memory])
def test_sycl(tmp_path, language, memory):
    program = ported(tmp_path, language, "sycl", memory)
    program.build_port(*WARNINGS)
    check_outputs(program, "ported")
    assert program.tallies.launches >= len(program.port.kernels) - 1
    check_old_build(program)


@pytest.mark.parametrize("language", LANGUAGES)
def test_openmp(tmp_path, language):
    program = ported(tmp_path, language, "openmp")
    check_old_build(program, "-Wno-unknown-pragmas")
    check_old_build(program, "-fopenmp", "-foffload=disable", "-O2")


def objects(program):
    if program.path.suffix == ".cpp":
        return ["main.cpp"]
    program.compile("gcc", "-c", "main.c")
    return ["main.o", *program.port.companions]


@needs_dpcpp
@pytest.mark.tools
@pytest.mark.parametrize("language", LANGUAGES)
def test_dpcpp(tmp_path, language):
    program, libraries = ported(tmp_path, language, "sycl"), Path(shutil.which("icpx")).parents[1] / "lib"
    program.compile("icpx", "-fsycl", "-fp-model=precise", *objects(program), f"-Wl,-rpath,{libraries}", "-o", "ported")
    check_outputs(program, "ported")


@pytest.mark.tools
@pytest.mark.parametrize("language", LANGUAGES)
def test_cuda(tmp_path, language):
    program = ported(tmp_path, language, "cuda")
    options = ["--extended-lambda", "--expt-relaxed-constexpr", "-rdc=true", "-Werror=cross-execution-space-call"]
    program.compile("nvcc", *options, *(["-x", "cu"] if language == "cpp" else []), *objects(program), "-o", "ported")
    check_old_build(program)
