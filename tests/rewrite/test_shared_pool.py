"""The part of a port's header that hands out shared memory."""

import os
import subprocess
from pathlib import Path

import pytest

from offlens.rewrite import support

POOL = Path(__file__).parent / "pool"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    (folder / "offlens_shared.h").write_text(support.header_text("@shared.h\n@delete.h\n"))
    return folder


def build(folder, name, *words):
    subprocess.run(["g++", "-std=c++17", *WARNINGS, "-I.", "-pthread", *words, "-o", name], cwd=folder, check=True)
    return folder / name


def run(program, case):
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1"}
    return subprocess.run([program, case], capture_output=True, text=True, env=environment)


@pytest.fixture(scope="module")
def uses(folder):
    return build(folder, "uses.o", "-O2", "-c", POOL / "uses.cpp")


@pytest.fixture(scope="module")
def pooled(folder, uses):
    return build(folder, "pooled", uses, POOL / "device.cpp")


@pytest.mark.parametrize("case", ["kinds", "rows", "steps", "growth", "full_device", "threads"])
def test_the_pool(pooled, case):
    done = run(pooled, case)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def test_a_build_without_kernels_gets_ordinary_memory(folder, uses):
    done = run(build(folder, "old", uses), "kinds")
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr


def test_address_sanitizer_sees_overruns_and_no_mismatch(folder):
    program = build(folder, "checked", "-fsanitize=address", POOL / "uses.cpp", POOL / "device.cpp")
    done = run(program, "kinds")
    assert (done.returncode, done.stderr) == (0, "")
    assert "heap-buffer-overflow" in run(program, "overrun").stderr


def test_new_stays_ordinary_where_another_delete_wins_the_link(folder):
    (folder / "own.cpp").write_text(
        '#include "offlens_shared.h"\n'
        "void operator delete(void *memory) noexcept { free(memory); }\n"
        "void operator delete(void *memory, size_t) noexcept { free(memory); }\n"
        "int main() { return offlens_is_shared(new (offlens::shared) int) + 2 * offlens_is_shared(offlens_malloc(4)); }"
    )
    assert run(build(folder, "own", "own.cpp", POOL / "device.cpp"), "").returncode == 2


@pytest.mark.parametrize("standard", ["c89", "c11", "c++98", "c++11", "c++23"])
def test_it_is_clean_in_every_dialect(folder, standard):
    language = "c++" if "+" in standard else "c"
    uses = "std::vector<int, offlens::allocator<int> > all(3); int *one = new (offlens::shared) int;"
    text = f'#include "offlens_shared.h"\n{uses if language == "c++" else ""}\n'
    command = ["gcc", "-x", language, f"-std={standard}", "-pedantic", *WARNINGS, "-fsyntax-only", "-I.", "-"]
    done = subprocess.run(command, input=text, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
