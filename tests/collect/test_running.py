"""The program is run as it would be without offlens, and its twin is built as the program was."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from editor import PROGRAM
from workspace import MANDELBROT, REPOSITORY, Workspace

pytestmark = pytest.mark.slow


ECHO = """
#include <stdio.h>
#include <unistd.h>
extern char **environ;
int main(int argc, char **argv) {
  char folder[4096];
  FILE *log = stdout;
  fprintf(log, "\\v");
  for (int i = 0; i < argc; i++) fprintf(log, "%s|", argv[i]);
  for (char **each = environ; *each; each++) fprintf(log, "%s|", *each);
  unsigned long sum = 0;
  for (int c; (c = getchar()) != EOF && c != '!';) sum = sum * 31 + c;
  fprintf(log, "%s %lu\\n\\f", getcwd(folder, sizeof folder), sum);
}
"""
SCALED = """
#include "scale.h"
double a[SIZE];
void scale(void) { for (int i = 0; i < SIZE; i++) a[i] *= FACTOR; } // @scale
"""


def runs(done):
    return re.findall("\v(.*?)\f", done.stdout, re.DOTALL)


@pytest.mark.parametrize("source", ["pipe", "file", "open pipe"])
def test_every_run_sees_the_same_world(workspace, source):
    workspace.write("echo.c", ECHO)
    workspace.build("echo.c")
    text = "0123456789" * (30 if source == "open pipe" else 30000) + "!"
    program, environment = ["./app", "two words", "--collect=x", ""], {"LD_PRELOAD": "", "OWN": "a b"}
    alone = subprocess.run(
        program, cwd=workspace.folder, input=text, text=True, env=os.environ | environment, capture_output=True
    )
    reader, writer = os.pipe()
    with workspace.write("input", text).open() as file:
        os.write(writer, text[-301:].encode())
        stdin = {"pipe": {"input": text}, "file": {"stdin": file}, "open pipe": {"stdin": reader}}[source]
        done = workspace.offlens("--collect=offload", "--", *program, environment=environment, **stdin)
    os.close(reader), os.close(writer)
    assert len(runs(done)) == 2 and runs(done) == 2 * runs(alone)


def two_files(workspace, **options):
    workspace.write("include/scale.h", "#define FACTOR 1.5\nvoid scale(void);\n")
    workspace.write("scale.c", SCALED)
    workspace.write("main.c", '#include "scale.h"\nint main(void) { scale(); }\n')
    workspace.build("main.c", "scale.c", flags=("-O2", "-g", "-DSIZE=77", "-Iinclude"), **options)


def test_only_changed_units_are_compiled_again_and_never_in_the_build_folder(workspace, tmp_path_factory):
    two_files(workspace)
    command = ["--collect=offload", f"--project-dir={tmp_path_factory.mktemp('elsewhere')}", "--", "./app"]
    before = set(workspace.folder.rglob("*"))
    assert "reading 2 files" in workspace.offlens(*command).stderr
    assert set(workspace.folder.rglob("*")) == before
    assert "reading" not in (warm := workspace.offlens(*command).stderr) and "instrumenting" not in warm
    workspace.write("scale.c", SCALED.replace("*=", "+="))
    workspace.build("main.c", "scale.c", flags=("-O2", "-g", "-DSIZE=77", "-Iinclude"))
    assert "instrumenting scale.c" in workspace.offlens(*command).stderr


def test_moved_sources_are_found_in_a_search_dir(tmp_path):
    two_files(Workspace(tmp_path / "old"))
    moved = Workspace((tmp_path / "old").rename(tmp_path / "new place é"))
    assert "--search-dir" in moved.offlens("--collect=offload", "--", "./app", status=2).stderr
    moved.offlens("--collect=offload", "--search-dir", "sym,bin,src=.", "--", "./app")
    assert moved.loops()["scale"]["iterations"] == 77


def test_a_changed_header_is_refused_and_a_touched_one_is_not(workspace):
    two_files(workspace)
    workspace.offlens("--collect=offload", "--", "./app")
    header = workspace.folder / "include/scale.h"
    header.touch()
    workspace.offlens("--collect=survey", "--", "./app")
    header.write_text(header.read_text() + "\n")
    assert "scale.h has changed" in workspace.offlens("--collect=survey", "--", "./app", status=2).stderr


def test_unknown_flags_and_a_twin_that_differs_are_flagged(workspace):
    source = (
        "#ifndef STATUS\n#define STATUS 0\n#endif\nint a[9];\nint main(void) {\nfor (int i = 0; i < 9; i++) "
        "a[i]++; // @own\nreturn STATUS; }\n"
    )
    workspace.write("differs.c", source)
    workspace.build("differs.c", flags=("-O2", "-g", "-DSTATUS=3"), database=False)
    done = workspace.offlens("--collect=offload", "--", "./app")
    assert "exited with status 3" in done.stderr
    assert {"flags unknown", "counts may differ"} <= set(workspace.loops()["own"]["cautions"])


def test_files_as_people_save_them(workspace):
    source = (
        "\ufeff/* caf\xe9 */\r\ndouble a[50];\r\nint main(void) {\r\n\tfor (int i = 0; i < 50; i++) a[i] += i; "
        "// @saved\r\n}\r\n"
    )
    (workspace.folder / "mön $1.c").write_bytes(source.encode().replace(b"\xc3\xa9", b"\xe9"))
    (workspace.folder / "offlens.toml").write_bytes('\ufeffprogram = ["mön $1.c"]\r\ndevice = "v100"\r\n'.encode())
    workspace.offlens("--collect=offload", environment={"LC_ALL": "C"})
    assert workspace.loops()["saved"]["flop"] == 50 and workspace.report()["device"]["name"] == "v100"


def test_a_linked_source_in_a_folder_that_is_built_through_a_link(workspace):
    workspace.write("kept elsewhere/app.c", PROGRAM.replace("// ", "// @"))
    real = Workspace(workspace.folder / "prøjekt one")
    (real.folder / "app.c").symlink_to("../kept elsewhere/app.c")
    (workspace.folder / "link").symlink_to(real.folder)
    Workspace(workspace.folder / "link").build("app.c")
    real.offlens("--collect=offload", "--", "../link/app")
    assert real.loops()["inner"]["iterations"] == 200000 * 500 and real.loops()["hot"]["offloaded"]
    assert "parallel_for" in real.offlens("--rewrite=sycl", "--select=app.c:7").stdout
    real.offlens("--rewrite=openmp", "--select=app.c:7", "--in-place")
    assert (real.folder / "app.c").is_symlink() and "omp target" in (real.folder / "app.c").read_text()


def test_a_path_that_is_not_in_utf_8_is_named(workspace):
    workspace = Workspace(workspace.folder / os.fsdecode(b"gr\xf6sse"))
    workspace.write("app.c", PROGRAM)
    assert "only as UTF-8" in workspace.offlens("--collect=offload", "--", "app.c", status=2).stderr


@pytest.mark.tools
def test_other_locales(workspace, tool):
    for encoding in ("UTF-8", "ISO-8859-1"):
        tool("localedef", "-i", "de_DE", "-f", encoding, str(workspace.folder / f"de_DE.{encoding}"))
    german = {"LOCPATH": str(workspace.folder), "LC_ALL": "de_DE.UTF-8"}
    workspace.write(
        "äpp.c", "#include <locale.h>\n" + PROGRAM.replace("  iterate();", 'setlocale(LC_ALL, ""), iterate();')
    )
    assert "0,585786" in workspace.offlens("--collect=offload", "--", "äpp.c", environment=german).stdout
    assert max(loop["iterations"] for loop in workspace.report()["loops"]) == 200000 * 500
    workspace.offlens("--rewrite=openmp", "--select=äpp.c:8", "--verify", environment=german)
    older = german | {"LC_ALL": "de_DE.ISO-8859-1"}
    assert "UTF-8 locale" in workspace.offlens("--collect=offload", "--", "äpp.c", environment=older, status=2).stderr


def test_the_settings_file(workspace):
    workspace.write("src/echo.c", ECHO)
    workspace.write("run/keep", "")
    workspace.write("offlens.toml", """
        program = ["src/echo.c", "one"]
        device = "h100"
        working-dir = "run"
        project-dir = "results"
        build-command = "echo built >> steps"
        reset-command = ["sh", "-c", "echo reset >> ../steps"]
        [environment]
        CHOSEN = 7
        [parameters]
        EU_count = 99
    """)  # fmt: skip
    done = Workspace(workspace.folder / "src").offlens("--collect=offload", "--config=v100")
    device = workspace.report()["device"]
    assert (device["name"], device["parameters"]["EU_count"]) == ("v100", 99)
    assert (workspace.folder / "steps").read_text().split() == ["built", "reset", "reset"]
    assert "|CHOSEN=7|" in runs(done)[1] and f"|{workspace.folder / 'run'} " in runs(done)[1]
    assert (workspace.folder / "results").is_dir()


@pytest.mark.parametrize("database", [True, False])
def test_a_program_that_the_bundled_compiler_built(workspace, database):
    workspace.write("app.c", PROGRAM)
    workspace.build("app.c", compiler="zig", database=database)
    workspace.offlens("--collect=offload", "--", "./app")
    loops = workspace.report()["loops"]
    assert len(loops) == 5 and max(loop["iterations"] for loop in loops) == 200000 * 500


@pytest.mark.tools
def test_a_machine_without_a_compiler(workspace, tmp_path_factory):
    shutil.copy(MANDELBROT / "mandelbrot.c", workspace.folder)
    bare = {"PATH": "", "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    workspace.offlens("--collect=offload", "--accuracy=high", "--", "mandelbrot.c", environment=bare)
    assert [loop["iterations"] for loop in workspace.report()["loops"] if loop["total_time_s"]][2] == 60_004_940


@pytest.mark.tools
def test_a_cmake_project_with_static_and_shared_libraries(workspace, tool):
    two_files(workspace, database=False)
    workspace.write(
        "twice.cpp", 'extern "C" void scale(void);\nvoid twice() {\nfor (int i = 0; i < 2; i++) scale(); // @twice\n}\n'
    )
    workspace.write("start.cpp", "void twice();\nint main() { twice(); }\n")
    workspace.write("CMakeLists.txt", """
        cmake_minimum_required(VERSION 3.16)
        project(own C CXX)
        add_library(scale SHARED scale.c)
        target_include_directories(scale PRIVATE include)
        target_compile_definitions(scale PRIVATE SIZE=31)
        add_library(twice STATIC twice.cpp)
        add_executable(start start.cpp)
        target_link_libraries(start twice scale)
    """)  # fmt: skip
    tool(
        "cmake",
        "-B",
        "build",
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        cwd=workspace.folder,
    )
    tool("cmake", "--build", "build", cwd=workspace.folder)
    workspace.offlens("--collect=offload", "--", "build/start")
    assert workspace.loops()["twice"]["flop"] == 62 and workspace.report()["cautions"] == []


@pytest.mark.tools
def test_the_wheel_alone_does_the_main_job(workspace, tool, tmp_path_factory):
    target = tmp_path_factory.mktemp("installed")
    tool(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={target}", str(REPOSITORY))
    assert {path.name for path in target.iterdir() if "-info" not in path.name} == {
        "bin",
        "offlens",
        "offlens_devices",
        "offlens_lsp",
    }
    shutil.copy(MANDELBROT / "mandelbrot.c", workspace.folder)
    installed = {"PYTHONPATH": str(target)}
    workspace.offlens("--collect=offload", "--", "mandelbrot.c", environment=installed)
    report = json.loads(workspace.offlens("--report=projection", "--format=json", environment=installed).stdout)
    assert report["loops"][0]["offloaded"]
