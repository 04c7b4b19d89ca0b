"""What the owner of a program would ask of its port: text that stands once, their style, and nothing unused."""

import re
import subprocess
from pathlib import Path

import pytest

from offlens.kernel.kernel import Memory
from offlens.rewrite import support
from rewrite.porting import HERE, WARNINGS
from rewrite.unprofiled import Unprofiled

pytestmark = pytest.mark.slow

OLD_C = ["-Wno-implicit-int", *(flag for flag in WARNINGS if flag != "-Wextra")]
SCALE = """\
void scale(int n, double *destination, const double *first_source, const double *second_source) {
   for (int i = 0; i < n; ++i) // port
      destination[i] = first_source[i];
}
int main() {}
"""


def check_marked_lines_stand_once(port, original):
    texts = "".join(change.after.decode() for change in port.changes)
    assert texts.count("// once") == original.count("// once") > 0
    assert "[&]" not in texts.partition("offlens wrote")[0]


def check_outputs(program, *executables):
    for size in (0, 1, 30):
        for executable in executables:
            assert program.output(executable, size) == program.output("original", size)


@pytest.mark.parametrize("memory", list(Memory))
def test_a_c_file_shares_its_bodies_types_and_callees(tmp_path, memory):
    original = (HERE / "ports/sharing.c").read_text()
    program = Unprofiled(tmp_path, original, "main.c", memory, ("-Wno-implicit-int",))
    check_marked_lines_stand_once(program.port, original)
    header = (tmp_path / "main_sycl.h").read_text()
    assert (
        "/* This comment moves with its struct. */\nstruct grid {" in header and "struct grid {\n" not in program.text
    )
    assert "static const double step = 0.25;" in header and "double step," not in header
    for options in ([], ["-DSINGLE", "-DSIDE=9"]) if memory is Memory.COPIES else ([],):
        program.build_original("-lm", *options)
        program.compile("gcc", "main.c", *OLD_C, *options, "-lm", "-o", "old")
        if not options:
            program.build_port()
        check_outputs(program, "old", *([] if options else ["ported"]))
    assert program.tallies.launches == original.count("// port")


@pytest.mark.parametrize("back_end", ["sycl", "openmp"])
def test_callees_that_use_globals_and_members_are_called(tmp_path, back_end):
    original = (HERE / "ports/calling.cpp").read_text()
    program = Unprofiled(tmp_path, original, back_end=back_end)
    check_marked_lines_stand_once(program.port, original)
    assert "double weight(const double &gravity, const double *masses, int i) {" in program.text
    assert "return force_with(gravity, table, masses.data(), i);" in program.text and "force(0)" in program.text
    program.build_original()
    if back_end == "sycl":
        program.build_port(*WARNINGS)
    else:
        program.compile("g++", "-fopenmp", "-foffload=disable", *WARNINGS, "main.cpp", "-o", "ported")
    check_outputs(program, "ported")
    assert back_end != "sycl" or program.tallies.launches == 2


def test_a_cuda_kernel_is_its_own_fallback(tmp_path):
    original = (HERE / "ports/calling.cpp").read_text()
    check_marked_lines_stand_once(Unprofiled(tmp_path, original, back_end="cuda").port, original)


@pytest.mark.parametrize(
    "other",
    [
        "double (*chosen)(int) = shifted;\ndouble other(int i) { return chosen(i); }",
        "double other(double offset) { return shifted(offset); }",
        "double other(int i) { return shifted(i + offset++); }",
        "double *watched = &offset;\ndouble other(int i) { return shifted(*watched += i); }",
        "#ifdef OTHER\ndouble other(int i) { return shifted(i); }\n#else\n#define other(i) i\n#endif",
    ],
)
def test_other_callers_of_a_function_that_gets_a_global_are_left_alone(tmp_path, other):
    text = f"""#include <stdio.h>
double offset = 2, a[9];
static double shifted(int i) {{ return i + offset; }} // once
{other}
int main(void) {{
  for (int i = 0; i < 9; ++i) a[i] = shifted(i); // port
  printf("%g %g\\n", a[8], other(5));
}}
"""
    program = Unprofiled(tmp_path, text, "main.c")
    check_marked_lines_stand_once(program.port, text)
    assert other in program.text
    program.build_original("-DOTHER")
    program.build_port("-DOTHER")
    assert program.output("ported") == program.output("original")


def test_a_macro_with_two_meanings_stays_where_it_is(tmp_path):
    text = """#include <stdio.h>
double a[9];
#define SCALE 2
static double first(void) { return SCALE; }
#undef SCALE
#define SCALE 3
int main(void) {
  for (int i = 0; i < 9; ++i) a[i] = SCALE * i; // port
  printf("%g %g\\n", a[8], first());
}
"""
    program = Unprofiled(tmp_path, text, "main.c")
    program.compile("gcc", "main.c", "-o", "old")
    assert program.text.count("#define SCALE") == 2 and program.output("old") == (0, b"24 2\n")


def test_callees_of_another_file_move_to_its_header(workspace):
    workspace.write("maths.h", "double bent(double x);\n")
    maths = '#include "maths.h"\n#ifndef BEND\n#define BEND 2\n#endif\ndouble bent(double x) { return x * BEND; }\n'
    workspace.write("maths.c", maths)
    main = """
        #include "maths.h"
        #include <stdio.h>
        #ifndef BEND
        #define BEND 5
        #endif
        double a[99];
        int main(void) {
          for (int i = 0; i < 99; ++i) a[i] = bent(i) + BEND;
          printf("%g\\n", a[10]);
        }
    """
    line = workspace.write("main.c", main).read_text().partition("for (")[0].count("\n") + 1
    workspace.build("main.c", "maths.c", compiler="gcc")
    workspace.offlens("--collect=offload", "--", "./app")
    workspace.offlens("--rewrite=sycl", f"--select=main.c:{line}", "--in-place")
    assert [path.name for path in workspace.folder.glob("ma*.[ch]") if "x * BEND" in path.read_text()] == [
        "maths_sycl.h"
    ]
    for command in ("gcc -c main.c maths.c", "gcc main.o maths.o -o old", "g++ main_sycl.cpp main.o maths.o -o new"):
        subprocess.run(command.split(), cwd=workspace.folder, check=True)
    assert {subprocess.check_output([workspace.folder / name]) for name in ("old", "new")} == {b"25\n"}


@pytest.mark.parametrize(
    ("style", "step", "columns"),
    [
        (None, "   ", 110),
        ("BasedOnStyle: Google\n", "  ", 80),
        (
            "---\nBasedOnStyle: WebKit\n---\nLanguage: Cpp\nColumnLimit: 72\n---\nLanguage: Java\nIndentWidth: 7\n",
            "    ",
            72,
        ),
        ("{IndentWidth: 3, TabWidth: 3, UseTab: Always, ColumnLimit: 90}", "\t", 90),
        ("IndentWidth: [", "   ", 110),
    ],
)
def test_the_layout_follows_clang_format(tmp_path, style, step, columns):
    if style:
        (tmp_path / ".clang-format").write_text(style)
    lines = Unprofiled(tmp_path / "sources", SCALE).text.split("\n")[2:]
    margin = step if step == "\t" else "   "
    assert any(line.startswith(f"{margin}{step}auto &&") for line in lines)
    assert columns - 20 < max(len(line.expandtabs(3)) for line in lines) <= columns


def test_the_header_has_only_what_the_port_uses_and_a_later_port_adds_more(tmp_path):
    header = Path(Unprofiled(tmp_path, SCALE).port.header).read_text()
    assert "class Buffer" in header
    assert not any(name in header for name in ("offlens_malloc", "AtomicElement", "class RowCheck", "struct Snapshot"))
    later = support.completed(header.replace("The program's one queue", "My queue"), "offlens::vector<int> bins;")
    assert "My queue" in later and "void *offlens_malloc(" in later and "struct allocator" in later


def test_the_host_waits_where_it_needs_results_and_not_after_each_kernel(tmp_path):
    text = """#include <stdio.h>
#include <stdlib.h>
static void step(double *a) {
  for (int i = 0; i < 99; i++) a[i] += i; // port
}
int main(int count, char **words) {
  double *a = calloc(99, sizeof *a);
  for (int t = 0; t < atoi(words[count - 1]); t++) {
    step(a);
    if (t % 10 == 0)
      for (int i = 0; i < 3; i++) printf("%g ", a[i]);
  }
  printf("%g\\n", a[7]);
}
"""
    program = Unprofiled(tmp_path, text, "main.c", Memory.SHARED)
    assert program.text.count("offlens_wait();") == 2 and "wait" not in (tmp_path / "main_sycl.cpp").read_text()
    program.build_original()
    program.build_port()
    check_outputs(program, "ported")


def test_a_c_port_that_was_edited_takes_another_and_its_script_names_no_folder(workspace, tool):
    text = """#include <stdio.h>
#define LENGTH 99
static double a[LENGTH];
static int bins[4];
static double twice(double x) { return 2 * x; }
int main(void) {
  for (int i = 0; i < LENGTH; i++) a[i] = twice(i); // first
  for (int i = 0; i < LENGTH; i++) bins[(int)twice(a[i] + 0.5) % 4] += 1; // second
  printf("%d\\n", bins[1]);
}
"""
    for name in ("first", "second"):
        workspace.write("main.c", text)
        workspace.build("main.c", compiler="gcc")
        workspace.offlens("--collect=offload", "--", "./app")
        line = text.partition(f"// {name}")[0].count("\n") + 1
        workspace.offlens("--rewrite=sycl", f"--select=main.c:{line}", "--in-place")
        text = (workspace.folder / "main.c").read_text() + "/* Edited. */\n"
    for command in ("gcc -c main.c", "g++ main_sycl.cpp main.o -o ported"):
        tool(*command.split(), cwd=workspace.folder)
    assert subprocess.check_output([workspace.folder / "ported"]) == b"99\n"
    assert (workspace.folder / "main_sycl.h").read_text().count("2 * x") == 1 and "2 * x" not in text
    assert not re.search(r"[ =,]/\w", (workspace.folder / "offlens_sycl.sh").read_text())
