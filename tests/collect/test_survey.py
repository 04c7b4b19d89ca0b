import pytest

SOURCE = """
#include <stdio.h>
static inline double step(double x) { return x * 0.999 + 1 / (x + 2); }
double library(double x, int n);
static inline double chain(double x, int n) {
  for (int i = 0; i < n; i++) x = step(x); // @inlined
  return x;
}
int main(int argc, char **argv) {
  double x = argc;
  for (int round = 0; round < 10; round++) { // @rounds
    x = chain(x, 3000000 + argc);
    x = library(x, 1000000);
  }
  for (int i = 0; i < 3 * argc; i++) x += i; // @brief
  printf("%g\\n", x);
}
"""
LIBRARY = """
double library(double x, int n) {
  for (int i = 0; i < n; i++) x = x * 0.999 + 1 / (x + 2); // @shared
  return x;
}
"""


@pytest.mark.tools
@pytest.mark.parametrize(("compiler", "debug"), [("gcc", "-g"), ("gcc", "-gdwarf-4"), ("clang", "-g")])
def test_time_reaches_loops_through_inlining_and_shared_libraries(workspace, tool, compiler, debug):
    workspace.write("library.c", LIBRARY)
    workspace.write("main.c", SOURCE)
    tool(compiler, "-O2", debug, "-shared", "-fPIC", "library.c", "-o", "libown.so", cwd=workspace.folder)
    workspace.build("main.c", flags=("-O2", debug), compiler=compiler, link=("-L.", "-lown", "-Wl,-rpath,$ORIGIN"))
    workspace.offlens("--collect=offload", "--", "./app")
    loops, report = workspace.loops(), workspace.report()
    total = report["program"]["measured_time_s"]
    assert loops["rounds"]["total_time_s"] > 0.9 * total and loops["rounds"]["self_time_s"] < 0.1 * total
    assert loops["inlined"]["total_time_s"] > loops["shared"]["total_time_s"] > 0
    assert loops["shared"]["iterations"] == 10_000_000 and loops["brief"]["total_time_s"] is None
    functions = {function["name"]: function for function in report["functions"]}
    assert functions["step"]["self_time_s"] > 0 and functions["library"]["flop"] == 40_000_000
    tree = workspace.offlens("--report=top-down").stdout
    assert tree.index("main") < tree.index("loop 3") < tree.index("chain") < tree.index("step")


def test_sampling_does_not_wake_a_sleeping_program(workspace):
    workspace.write("sleeps.c", "#include <unistd.h>\nint main(void) { return usleep(100000) ? 3 : 0; }\n")
    assert "exited with status" not in workspace.offlens("--collect=survey", "--", "sleeps.c").stderr


def test_a_short_run_or_one_without_loops_is_no_error(workspace):
    loops = workspace.analyse(
        "short.c",
        "double a[9];\nint main(void) {\nfor (int i = 0; i < 9; i++) a[i] += i; // @tiny\n}\n",
        "--interval=100",
    )
    assert loops["tiny"]["total_time_s"] is None and loops["tiny"]["estimate"]["speedup"] is None
    assert loops["tiny"]["estimate"]["time_s"] > 0 and workspace.report()["program"]["amdahl_speedup"] is None
    workspace.write("none.c", "int main(void) { return 0; }\n")
    warnings = workspace.offlens("--collect=offload", "--interval=100", "--", "none.c").stderr
    assert "too short to sample" in warnings and "no loops" in warnings


@pytest.mark.tools
@pytest.mark.parametrize(
    ("flag", "label"), [("-O0", "unoptimised baseline"), ("-fsanitize=address", "sanitizer in baseline")]
)
def test_a_baseline_that_flatters_the_gpu_is_flagged_beside_the_speedup(workspace, tool, flag, label):
    workspace.write(
        "slow.c",
        "#include <math.h>\nfloat a[4000000];\nint main(void) {\nfor (int i = 0; i < 4000000; i++) a[i] = "
        "sinf(i);\n}\n",
    )
    tool("gcc", "--version")
    workspace.build("slow.c", flags=("-O2", "-g", flag), compiler="gcc")
    report = workspace.offlens("--collect=offload", "--", "./app").stdout
    assert label in report.partition("Top offloaded")[0] and label in report.partition("Top offloaded")[2]
