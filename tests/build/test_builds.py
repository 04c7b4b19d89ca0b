"""Builds as projects have them."""

import json
import os

import pytest

from offlens.build.line_tables import unit_indexes, unit_ranges

pytestmark = pytest.mark.tools

MAIN = """
    #include <stdio.h>
    double scale(double *a, int n);
    static double a[SIZE];
    int main(void) {
      double last = 0;
      for (int step = 0; step < 200; ++step) last = scale(a, SIZE);
      printf("%.1f\\n", last);
    }
"""
KERNEL = """
    #include <math.h>
    static inline double next(double x) { return sqrt(x + 2); }
    double scale(double *a, int n) {
      for (int i = 0; i < n; ++i) a[i] = next(a[i]); // @scale
      return a[0];
    }
"""


@pytest.fixture
def sources(workspace):
    workspace.write("main.c", MAIN)
    workspace.write("kernel.c", KERNEL)
    return workspace


def assert_is_analysed(workspace, program="./app", cautions=()):
    done = workspace.offlens("--collect=offload", "--", program)
    loop, report = workspace.loops()["scale"], workspace.report()
    assert done.stdout.startswith("2.0\n2.0\n") and (loop["iterations"], loop["flop"]) == (2e7, 4e7)
    assert loop["total_time_s"] > 0.4 * report["program"]["measured_time_s"]
    assert [caution["label"] for caution in report["cautions"]] == list(cautions)


@pytest.mark.parametrize(
    "flags", ["-flto", "-gsplit-dwarf", "-gz", "-no-pie -fno-pie", "-march=native -fipa-pta -fno-tree-pre"]
)
def test_flags(sources, flags):
    sources.build("main.c", "kernel.c", flags=("-O2", "-g", "-DSIZE=100000", *flags.split()), compiler="gcc")
    assert_is_analysed(sources)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-gdwarf-2", "-gdwarf-5 -gdwarf64", "-fdebug-types-section", "-g3"])
def test_forms_of_debug_information(sources, compiler, flags):
    sources.write("kernel.c", KERNEL + "struct Point { double x, y; } point;")
    sources.build("main.c", "kernel.c", flags=("-O2", "-g", "-DSIZE=100000", *flags.split()), compiler=compiler)
    assert_is_analysed(sources)


def test_the_lines_of_code_that_the_linker_dropped_get_no_time(sources):
    calls = "".join(f"a[{at}] = next(a[{at + 1}]);\n" for at in range(600))
    sources.write("kernel.c", f"{KERNEL}void unused(double *a) {{\n{calls}}}")
    flags = ("-O2", "-g", "-DSIZE=100000", "-ffunction-sections", "-fno-toplevel-reorder")
    sources.build("main.c", "kernel.c", flags=flags, compiler="gcc", link=["-Wl,--gc-sections"])
    assert_is_analysed(sources)
    (_, index), *_ = unit_indexes(path := str(sources.folder / "app"), [max(unit_ranges(path))])
    assert 0 < max(line for _, line, _ in index.rows) < 8


def test_a_forced_header_on_the_search_path_and_nested_response_files(sources):
    sources.write("include/size.h", "#define SIZE (HALF * 2)")
    sources.write("outer", "-Iinclude -include size.h @inner")
    sources.write("inner", "-Wp,-DHALF=50000")
    sources.build("main.c", "kernel.c", flags=("-O2", "-g", "@outer"), compiler="gcc")
    assert_is_analysed(sources)


def test_debug_information_in_a_file_of_its_own(sources, tool):
    sources.build("main.c", "kernel.c", flags=("-O2", "-g", "-DSIZE=100000"))
    tool("objcopy", "--only-keep-debug", "app", "app.debug", cwd=sources.folder)
    tool("objcopy", "--strip-debug", "--add-gnu-debuglink=app.debug", "app", cwd=sources.folder)
    assert_is_analysed(sources)


def test_make_is_captured_with_response_files_wrappers_and_archives(sources, tool, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "two.c").write_text("double two(void) { return 2; }")
    tool("sh", "-c", "gcc -O2 -fPIC -c two.c && ar rcs libtwo.a two.o", cwd=elsewhere)
    sources.write("kernel.c", KERNEL.replace("return a[0];", "double two(void); return a[0] * two() / 2;"))
    sources.write("flags", '-O2 -g "-DSIZE=100 * 1000"')
    rules = f"app: main.o libkernel.a\n\tgcc $^ -L{elsewhere} -ltwo -lm -o $@\nlibkernel.a: kernel.o\n\tar rcs $@ $^\n"
    (sources.folder / "Makefile").write_text(rules + "%.o: %.c\n\tccache gcc @flags -c $<\n")
    cache = {"CCACHE_DIR": str(elsewhere / "ccache")}
    tool("make", cwd=sources.folder, env=os.environ | cache)
    assert "--capture-build" in sources.offlens("--collect=offload", "--", "./app", status=2).stderr
    assert "compiled nothing" in sources.offlens("--capture-build", "--", "make", status=1).stderr
    sources.offlens("--capture-build", "--", "make", "-B", environment=cache)
    assert_is_analysed(sources)


def test_the_build_command_is_captured(sources):
    sources.write("offlens.toml", 'build-command = "gcc -O2 -g -DSIZE=100000 main.c kernel.c -lm -o app"')
    assert_is_analysed(sources)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_cmake_with_a_precompiled_header_a_generated_source_and_two_programs(sources, tool, compiler):
    sources.write("size.h", "enum { SIZE = 100000 * SCALE };")
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(two C)
        configure_file(main.c generated.c COPYONLY)
        add_library(kernel STATIC kernel.c)
        foreach(scale 1 3)
          add_executable(app${scale} generated.c)
          target_compile_definitions(app${scale} PRIVATE SCALE=${scale})
          target_precompile_headers(app${scale} PRIVATE size.h)
          target_link_libraries(app${scale} kernel m)
        endforeach()
    """
    sources.write("CMakeLists.txt", lists)
    options = [
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        f"-DCMAKE_C_COMPILER={compiler}",
    ]
    tool("cmake", "-B", "build", *options, cwd=sources.folder)
    tool("cmake", "--build", "build", cwd=sources.folder)
    assert_is_analysed(sources, "build/app1")


def test_meson_with_a_shared_library(sources, tool):
    text = """
        project('two', 'c')
        kernel = shared_library('kernel', 'kernel.c', link_args: '-lm', version: '1.2.3')
        executable('app', 'main.c', c_args: '-DSIZE=100000', link_with: kernel)
    """
    sources.write("meson.build", text)
    tool("meson", "setup", "--buildtype=debugoptimized", "build", cwd=sources.folder)
    tool("ninja", "-C", "build", cwd=sources.folder)
    assert_is_analysed(sources, "build/app")


def test_autotools_with_libtools_wrapper_script(sources, tool):
    text = "AC_INIT([two], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\n"
    sources.write("configure.ac", text + "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
    text = """
        lib_LTLIBRARIES = libkernel.la
        libkernel_la_SOURCES = kernel.c
        libkernel_la_LIBADD = -lm
        bin_PROGRAMS = app
        app_SOURCES = main.c
        app_CPPFLAGS = -DSIZE=100000
        app_LDADD = libkernel.la
    """
    sources.write("Makefile.am", text)
    tool("sh", "-c", "autoreconf -i && ./configure", cwd=sources.folder)
    sources.offlens("--capture-build", "--", "make")
    sources.offlens("--collect=offload", "--", "./app")
    assert sources.loops()["scale"]["flop"] == 4e7 and sources.report()["cautions"] == []


def test_units_that_clang_lacks_or_that_have_no_debug_information(sources, tool):
    nested = "double nested(double x) { double twice(void) { return 2 * x; } return twice(); }"
    sources.write("nested.c", nested)
    sources.write("bare.c", "double bare(double x) { return x / 2; }")
    sources.write("main.c", "double nested(double), bare(double);" + MAIN.replace("last);", "bare(nested(last)));"))
    tool("gcc", "-O2", "-c", "bare.c", cwd=sources.folder)
    sources.build(
        "main.c", "kernel.c", "nested.c", flags=("-O2", "-g", "-DSIZE=100000"), compiler="gcc", link=["bare.o"]
    )
    assert_is_analysed(sources, cautions=["partly counted"])
    assert "nested.c is timed but not counted" in json.dumps(sources.report()["cautions"])
    assert "2 of the 3 files" in sources.offlens("--doctor", "--", "./app").stdout


def test_the_doctor_names_a_fault_and_its_remedy(sources):
    sources.build("main.c", "kernel.c", flags=("-O2", "-DSIZE=1"))
    said = sources.offlens("--doctor", "--", "./app", status=1).stdout
    assert "sampled and counted" in said and "FAULT  ./app has no debug information" in said


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_generated_source_is_timed_at_the_lines_of_its_template(workspace, is_kept):
    text = "double a[1 << 20];\nint main(void) {\n  for (int i = 0; i < 1 << 27; i++) a[i % (1 << 20)] += i;\n}\n"
    workspace.write("made.c", f'#line 1 "template.c"\n{text}')
    if is_kept:
        workspace.write("template.c", text)
    workspace.build("made.c")
    workspace.offlens("--collect=offload", "--", "./app")
    (loop,) = workspace.report()["loops"]
    assert (loop["file"], loop["line"]) == (str(workspace.folder / "template.c"), 3) and loop["total_time_s"]
    assert "#line" in workspace.offlens("--rewrite=sycl", "--select=1", status=1).stderr
