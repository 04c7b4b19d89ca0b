"""What nvcc refuses in a kernel, or leaves out without a word: the port sees to it, or is not offered."""

import re
import subprocess

import pytest

from offlens.kernel.kernel import Memory
from offlens.kernel.refusal import Refusal
from offlens.rewrite import support
from offlens.rewrite.back_ends import BACK_ENDS
from rewrite.unprofiled import Unprofiled

HEADERS = "#include <algorithm>\n#include <complex>\n#include <memory>\n#include <vector>\n"
LOOP = "\nfor (int i = 0; i < n; ++i) {} // port\n"
SCALE = LOOP.format("a[i] *= 2;")


def in_function(body, ahead="", parameters="double *a"):
    return f"{ahead}\nvoid f(int n, {parameters}) {{{LOOP.format(body)}}}\n"


def ported(folder, text, memory=Memory.COPIES, checks=False):
    return Unprofiled(folder, HEADERS + text, memory=memory, back_end="cuda", checks=checks)


REFUSED = {
    "return type is deduced": f"auto f(int n, double *a) {{{SCALE}}}",
    "local or a private class": f"class A {{ struct B {{ void f(int n, double *a) {{{SCALE}}} }}; }};",
    "template that is given a lambda": (
        f"template <class F> void f(int n, double *a, F) {{{SCALE}}}\nvoid g(double *a) {{ f(9, a, [] {{}}); }}"
    ),
    "cannot become a function": f"struct A {{ A(int n, double *a, void (*then)()) {{{SCALE} then(); }} }};",
    "no such `std::sqrt` of complex": in_function("a[i] = std::sqrt(a[i]);", parameters="std::complex<double> *a"),
    "two precisions": in_function("a[i] += b[i];", parameters="std::complex<double> *a, std::complex<float> *b"),
    "address of the constant `K`": in_function(
        "{ const double &k = std::min(a[i], K); a[i] = k; }", "const double K = 2;"
    ),
    "A macro names `K`": in_function("a[i] = CAP(a[i]);", "const double K = 2;\n#define CAP(x) std::min(x, K)"),
    "declares a `max` of its own": in_function("a[i] = 1;", "int max(int a, int b) { return a < b ? b : a; }"),
    "only a kernel in SYCL can call": in_function("a[i][0] = 1;", parameters="std::unique_ptr<double[]> *a"),
    "cannot reduce `sum`": (
        "double f(int n, double *a) { struct P { double x, y; } sum{};"
        f"{LOOP.format('sum = P{sum.x + a[i], sum.y + 1};')} return sum.x; }}"
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_refusals(tmp_path, reason):
    with pytest.raises(Refusal, match=re.escape(reason)):
        ported(tmp_path, REFUSED[reason])


def test_only_a_port_whose_kernels_call_the_library_needs_cxx20(tmp_path):
    assert not ported(tmp_path / "plain", in_function("a[i] = std::min(a[i], 2.0);")).port.needs_cxx20
    assert ported(tmp_path / "swap", in_function("std::swap(a[2 * i], a[2 * i + 1]);")).port.needs_cxx20


ACCESSORS = f"""
class Domain {{
public:
  explicit Domain(int n) : x_(n) {{}}
  double &x(int i) {{ return x_[i]; }}
private:
  std::vector<double> x_;
}};
int main(int n, char **) {{
  Domain domain(n);{LOOP.format("domain.x(i) = i;")}  return domain.x(0);
}}
"""


def test_an_accessor_is_called(tmp_path):
    program = ported(tmp_path, ACCESSORS, Memory.SHARED, checks=True)
    assert program.text.count("return x_[i];") == 1 and "OFFLENS_DEVICE double &x(" in program.text
    assert program.port.needs_cxx20


def test_an_accessor_is_copied_where_the_program_is_not_cxx20(tmp_path):
    program = ported(tmp_path, f"{ACCESSORS}\nint concept = 0;\n", Memory.SHARED, checks=True)
    assert program.text.count("return x_[i];") == 2 and not program.port.needs_cxx20


COMPLEX_OPERATIONS = [
    *(f"z[0] = {left} {sign} {right};" for sign in "+-*/" for left, right in (("z[1]", "z[2]"), ("z[1]", "*x"))),
    *(f"z[0] = *x {sign} z[1];" for sign in "+-*/"),
    *(f"z[0] {sign}= z[1];" for sign in "+-*/"),
    *(f"offlens::updated(z[0]) {sign}= *x;" for sign in ("", *"+-*/")),
    *(f"z[0] = {value};" for value in ("-z[1]", "z[1] / z[3]", "exp(z[1])", "conj(z[1])", "std::polar(*x, x[1])")),
    *(f"*x = {function}(z[1]);" for function in ("abs", "arg", "norm")),
]
ARGUMENTS = "std::complex<double> *z, double *x"


def write_header(folder):
    header = support.header_text(BACK_ENDS["cuda"].header_template(), leaves_out=True)
    (folder / "offlens_cuda.h").write_text(support.completed(header, support.NEEDS_COMPLEX))


@pytest.mark.tools
def test_nvcc_drops_no_operation_on_complex_numbers(tmp_path):
    """Of the library's own operators, it keeps at most a copy of the first operand."""
    write_header(tmp_path)
    kernels = (f"__global__ void f{at}({ARGUMENTS}) {{ {text} }}" for at, text in enumerate(COMPLEX_OPERATIONS))
    (tmp_path / "all.cu").write_text('#include "offlens_cuda.h"\n' + "\n".join(kernels))
    subprocess.run(["nvcc", "-std=c++20", "--expt-relaxed-constexpr", "-ptx", "all.cu"], cwd=tmp_path, check=True)
    entries = (tmp_path / "all.ptx").read_text().split(".entry ")[1:]
    for text, entry in zip(COMPLEX_OPERATIONS, entries, strict=True):
        computes = re.search(r"\b(add|sub|mul|div|fma|neg)[.\w]*\.f64", entry) or text.endswith(") = *x;")
        assert "st.global" in entry and computes, text


def test_the_devices_formulas_for_complex_numbers_agree_with_the_library(tmp_path):
    (tmp_path / "complex.h").write_text(support.template("complex"))
    start = "std::complex<double> z[] = {{1, 2}, {-3, 0.5}, {7, -4}, {1e200, 3e200}}; double x[] = {1.5, 2};"
    show = 'printf("%.12g %.12g %.12g\\n", z[0].real(), z[0].imag(), *x);'
    blocks = "\n".join(f"{{ {start} {text} {show} }}" for text in COMPLEX_OPERATIONS)
    (tmp_path / "all.cpp").write_text(f'#include <cstdio>\n#include "complex.h"\nint main() {{ {blocks} }}')
    outputs = set()
    for macros in ([], ["-DOFFLENS_HAS_KERNELS"], ["-DOFFLENS_HAS_KERNELS", "-DOFFLENS_DEVICE_PASS"]):
        subprocess.run(["g++", "-std=c++20", "-DOFFLENS_INLINE=inline", *macros, "all.cpp"], cwd=tmp_path, check=True)
        outputs.add(subprocess.check_output([tmp_path / "a.out"]))
    assert len(outputs) == 1
