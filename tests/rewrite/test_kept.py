"""Data that stays on the device: the marks that it gets, and what then crosses."""

import re
import subprocess

import pytest

from offlens.kernel.kernel import Memory
from offlens.rewrite import support
from rewrite.porting import HERE
from rewrite.unprofiled import Unprofiled


def run_both(folder, name, *arguments, flags=()):
    program = Unprofiled(folder, (HERE / "kept" / name).read_text(), name, flags=flags)
    program.build_original()
    program.build_port()
    assert program.output("ported", *arguments) == program.output("original", *arguments)
    assert program.port.groups and not program.port.warnings
    return program


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "right"), [("swap.cpp", b"47.182576\n"), ("snapshot.cpp", b"saved 46.955179 ")], ids=["swap", "snapshot"]
)
def test_a_copy_of_a_struct_gets_the_kernels_results(tmp_path, name, right):
    assert run_both(tmp_path, name, 64).output("ported", 64)[1].startswith(right)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "flags"), [("timer.cpp", ()), ("threads.cpp", ("-fopenmp",))])
def test_timers_and_directives_do_not_cost_the_residency(tmp_path, name, flags):
    tallies, array_bytes = run_both(tmp_path, name, flags=flags).tallies, 4 * 1024
    assert tallies.launches == 600 and tallies.to_device_bytes + tallies.from_device_bytes < 1.1 * array_bytes


@pytest.mark.slow
def test_single_elements_cross_alone_and_subscripts_are_scanned_once(tmp_path):
    program = Unprofiled(tmp_path, (HERE / "kept" / "elements.c").read_text(), "elements.c")
    (companion,) = program.port.companions
    noting = '(offlens_is_new(__VA_ARGS__) && fputs("scan ", stderr))'
    include = '#include "offlens_sycl.h"\n'
    text = (tmp_path / companion).read_text()
    (tmp_path / companion).write_text(text.replace(include, f"{include}#define offlens_is_new(...) {noting}\n"))
    program.build_original()
    program.build_port()
    assert program.output("ported") == program.output("original")
    assert program.call("./ported").stderr == b"scan scan "  # at the start, and after the change
    assert program.tallies.to_device_bytes < 2 * 8000 and program.tallies.from_device_bytes < 5 * 8000


KERNEL = "static void step(double *a) { for (int i = 0; i < 99; i++) a[i] *= 2; } // port\n"


def port_of(folder, code, memory=Memory.COPIES, flags=()):
    return Unprofiled(folder, f"#include <stdio.h>\n#include <stdlib.h>\n{KERNEL}{code}", memory=memory, flags=flags)


def marked_lines(program):
    return [line.strip() for line in program.text.split("int main")[1].splitlines() if "offlens_" in line.lower()]


def test_only_accesses_that_follow_a_kernel_are_marked(tmp_path):
    code = """int main() {
      double *a = (double *)calloc(99, 8), other[99];
      for (int i = 0; i < 99; i++) a[i] = other[i] = i;
      for (int t = 0; t < 9; t++) step(a);
      fwrite(other, 8, 99, stdout);
      fwrite(a, 8, 99, stdout);
      printf("%g", a[0]);
      free(a);
    }"""
    assert marked_lines(port_of(tmp_path, code)) == ['offlens_host_reads("a");']


def test_an_array_that_is_freed_is_not_copied_back(tmp_path):
    code = """int main() {
      for (int t = 0; t < 9; t++) {
        double *a = new double[99]();
        step(a);
        delete[] a;
      }
    }"""
    assert marked_lines(port_of(tmp_path, code))[-1] == 'OFFLENS_HOST_FREES(a, "a");'


@pytest.mark.parametrize(
    ("wrapper", "call", "mark"),
    [
        ("template <class T> void drop(T **p) { if (*p != NULL) { free(*p); *p = NULL; } }", "&a", "FREES(a, "),
        ("void drop(void *p) { free(p); }", "a", "FREES(a, "),
        ("int keeps; void drop(void *p) { if (keeps) free(p); }", "a", "writes("),
        ("double *other; void drop(double *p) { free(other); other = p; }", "a", "writes("),
    ],
)
def test_an_array_that_a_wrapper_surely_frees_is_not_copied_back(tmp_path, wrapper, call, mark):
    code = f"""{wrapper}
    int main() {{
      for (int t = 0; t < 9; t++) {{
        double *a = (double *)calloc(99, 8);
        step(a);
        drop({call});
      }}
    }}"""
    assert mark in marked_lines(port_of(tmp_path, code))[-1]


def test_a_mark_stands_above_the_directives_of_its_statement(tmp_path):
    code = """double a[99];
    int main() {
      step(a);
#ifdef _OPENMP
#pragma omp parallel for
#endif
      for (int i = 0; i < 99; i++) a[i] = 1;
    }"""
    assert 'offlens_host_writes("a");\n#ifdef _OPENMP\n' in port_of(tmp_path, code, flags=("-fopenmp",)).text


@pytest.mark.parametrize(
    "code",
    [
        "double a[99]; int main() { return step(a), a[0]; }",
        "double a[99];\n#define BOTH do { step(a); a[1]++; } while (0)\nint main() { BOTH; }",
        "double a[99]; static void both() { step(a); } void elsewhere(void (*)()); int main() { elsewhere(both); }",
        "int main(int n, char **) { if (n) goto end; double a[99]; step(a); end: return 0; }",
    ],
    ids=["one expression", "macro", "unknown code", "jump past a stack array"],
)
def test_a_group_that_cannot_be_marked_is_not_kept(tmp_path, code):
    program = port_of(tmp_path, code)
    (warning,) = program.port.warnings
    assert warning.startswith(f"main.cpp:{4 + code.count(chr(10))}: `a` is copied around each kernel")
    assert not program.port.groups and '"a"' not in program.text
    assert not any(array.may_stay for kernel in program.port.stated for array in kernel.arrays)


@pytest.mark.parametrize(
    ("between", "waits"),
    [
        ("", "never"),
        ('printf("%d", t);', "never"),
        ("if (t == 5) show(a);", "where needed"),
        ("if (t == 5) exit(1);", "where needed"),
        ("if (t == 5) break;", "at once"),
        ("try { check(t); } catch (int) { a[0] = 1; }", "where needed"),
    ],
)
def test_a_kernel_is_waited_for_only_if_the_host_may_need_it(tmp_path, between, waits):
    code = f"""void show(double *a) {{ printf("%g", a[1]); }}
    void check(int t) {{ if (t == 7) throw t; }}
    int main() {{
      double *a = (double *)calloc(99, 8);
      for (int t = 0; t < 9; t++) {{
        step(a);
        {between}
        for (int i = 0; i < 99; i++) a[i] += 1; // port
      }}
    }}"""
    first, second = port_of(tmp_path, code, Memory.SHARED).text.split("void show")
    assert ("offlens::wait();" in first) is (waits == "at once") and "offlens::wait();" in second
    assert ("offlens_wait();" in second) is (waits == "where needed")


@pytest.mark.parametrize("language", ["c -std=c89", "c -std=c17", "c++ -std=c++98", "c++ -std=c++20"])
def test_marks_compile_in_old_and_new_dialects(tmp_path, language):
    uses = """int main(void) {
      double a[9];
      OFFLENS_FORGET_AT_END_OF(a);
      OFFLENS_HOST_WRITES_AT_END_OF(a, "a");
      OFFLENS_HOST_WRITES(a[1]);
      a[1] = 0;
      offlens_host_reads("a");
      return (int)a[1];
    }"""
    (tmp_path / "main").write_text(support.header_text(support.template("host")) + uses)
    command = ["g++", "-x", *language.split(), "-O2", "-Wall", "-Wextra", "-Werror", "main", "-o", "app"]
    subprocess.run(command, cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "app"], check=True)


@pytest.mark.slow
def test_the_runtime_serves_several_threads(tmp_path):
    (tmp_path / "host.h").write_text(support.header_text(support.template("host")))
    command = ["gcc", "-O1", "-pthread", f"-I{tmp_path}", HERE / "kept" / "workers.c", "-o", tmp_path / "app"]
    subprocess.run(command, check=True)
    assert subprocess.run([tmp_path / "app"], capture_output=True, text=True, timeout=120).stdout == "0 wrong\n"


def test_the_last_free_is_marked_if_a_mark_may_still_run(tmp_path):
    code = """void show(int t, double *x) { if (t) fwrite(x, 8, 99, stdout); }
    int main(int n, char **) {
      double *a = (double *)calloc(99, 8), other[99] = {};
      step(a);
      show(n, a);
      step(a);
      free(a);
      show(n, other);
    }"""
    assert marked_lines(port_of(tmp_path, code)) == ['OFFLENS_HOST_FREES(a, "a");']


def test_a_small_struct_that_a_kernel_takes_by_value_is_updated(tmp_path):
    code = """struct { double at[9]; } small;
    double large[99];
    int main() {
      for (int t = 0; t < 9; t++) {
        step(t ? large : small.at);
        for (int i = 0; i < 99; i++) large[i] += small.at[i % 9]; // port
      }
    }"""
    assert marked_lines(port_of(tmp_path, code))[0] == "OFFLENS_HOST_READS(small);"


@pytest.mark.parametrize(
    ("statement", "marks"),
    [
        ("a[n / 2] += heat(t);", ["OFFLENS_HOST_WRITES(a[n / 2]);"]),
        ("a[n] += moved(n);", ['offlens_host_writes("a");']),
        ("if (t % 5 == 0 && a[n - 1] > 1) break;", ["OFFLENS_HOST_READS(a[n - 1]);"]),
        ("if (at && a[*at] > 1) break;", ['offlens_host_reads("a");']),
        ("if (++n < 9 && a[n] > 1) break;", ['offlens_host_reads("a");']),
        ("for (int k = 0; k < 3 && a[0] < 5; k++) { step(a); }", ["OFFLENS_HOST_READS(a[0]);"] * 2),
        ("for (int k = 0; a[k] < 5; k++) { step(a); }", ['offlens_host_reads("a");'] * 2),
    ],
)
def test_an_element_is_marked_alone_if_its_address_can_be_known_ahead(tmp_path, statement, marks):
    code = f"""double a[99];
    int *at;
    double heat(int t) {{ double parts[2] = {{1, 2}}; return parts[t % 2] + rand(); }}
    int moved(int &n) {{ return n++; }}
    int main(int n, char **) {{
      for (int t = 0; t < 9; t++) {{
        step(a);
        {statement}
      }}
    }}"""
    assert re.findall(r"(?i)offlens_host\w+\([^;]*;", port_of(tmp_path, code).text) == marks


def test_a_mark_does_not_trip_a_vectors_check_of_its_subscript(tmp_path):
    code = """#include <vector>
    int main(int n, char **) {
      std::vector<double> v(99);
      step(v.data());
      if (n < 99 && v[n] > 1) puts("large");
    }"""
    assert "OFFLENS_HOST_READS(v.data()[n]);" in port_of(tmp_path, code).text
