"""What moves when data stays on the device: the pages touched in shared memory, and versions of what is copied."""

import json

import pytest

from offlens.kernel.kernel import Memory
from offlens.model.model import Model
from offlens.model.options import ModelOptions
from offlens.plan.options import PlanOptions
from offlens.plan.program import plan_program
from offlens.store.project import Project
from offlens_devices import load_device
from workspace import Workspace

pytestmark = pytest.mark.slow
SOURCE = """
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <sys/uio.h>
#include <unistd.h>
#include <vector>
#define APART __attribute__((noinline))
enum { SIDE = 512, N = SIDE * SIDE, STEPS = 10 };
double global[N], written[N], table[N], result[N];
APART double *fresh() { return (double *)malloc(N * sizeof(double)); }
APART double *zeros() { return (double *)calloc(N, sizeof(double)); }
APART void use(double value) { if (value == -1) puts(""); }

APART void untouched() {
  double *a = fresh();
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < N; i++) a[i] = i * step; // @untouched
    use(a[7]);
  }
}
APART void rows(FILE *file) {
  double *grid[SIDE];
  for (double *&row : grid) row = (double *)calloc(SIDE, sizeof(double));
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < SIDE; i++) // @rows
      for (int j = 0; j < SIDE; j++) grid[i][j] += j;
    if (step % 5 == 2) for (double *row : grid) fwrite(row, sizeof(double), SIDE, file);
  }
}
APART void short_rows() {
  std::vector<std::vector<double>> points(N / 8, std::vector<double>(7));
  for (int step = 0; step < STEPS; step++, use(step))
    for (int i = 0; i < N / 8; i++) // @short rows
      for (int k = 0; k < 7; k++) points[i][k] += k;
}
APART void output(int descriptor) {
  std::ofstream stream("/dev/null");
  double *a = zeros();
  for (int step = 0; step < 5; step++) {
    for (int i = 0; i < N; i++) a[i] += i; // @output
    iovec halves[] = {{a, N * 4}, {a + N / 2, N * 4}};
    if (step == 0) for (int i = 0; i < N; i += 8) stream.write((char *)(a + i), 64);
    if (step == 1) use(write(descriptor, a, N * 8));
    if (step == 2) use(writev(descriptor, halves, 2));
    if (step == 3) use(read(descriptor, a, N * 8));
  }
}
APART void temporary() {
  for (int step = 0; step < STEPS; step++) {
    std::vector<double> work(N);
    for (int i = 0; i < N; i++) work[i] += i * step; // @temporary
    use(work[3]);
  }
}
APART void column() {
  double *a = zeros();
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < N; i++) a[i] += i; // @column
    for (int i = 0; i < N; i += N / 16) use(a[i]);
  }
}
APART void samples() {
  double *a = zeros();
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < N; i++) a[i] += i; // @samples
    double sum = 0;
    for (int k = 0; k < 400; k++) sum += a[k % 16 * (N / 16)];
    use(sum);
  }
}
APART void bound() {
  double *a = zeros();
  int *sizes = (int *)calloc(1024, sizeof(int));
  sizes[0] = N, sizes[1] = 3;
  for (int step = 0; step < STEPS; step++, use(step))
    for (int i = 0; i < sizes[0]; i++) a[i] += sizes[1 + i % 999]; // @bound
}
APART void short_calls() {
  double *a = zeros();
  for (int step = 0; step < 5000; step++) {
    for (int i = 0; i < 1024; i++) a[i] += i; // @short calls
    for (int i = 1; i < 1024; i++) a[i] = a[i - 1] / 2;
  }
  use(a[5]);
}
APART void globals(FILE *file) {
  for (int i = 0; i < N; i++) table[i] = rand();
  for (int step = 0; step < STEPS; step++) {
    for (int i = 0; i < N; i++) global[i] += i; // @element
    use(global[step]);
    for (int i = 0; i < N; i++) written[i] = i + step; // @written
    fwrite(written, sizeof written, 1, file);
    for (int i = 0; i < N; i++) result[i] = table[i] * step; // @read only
    for (int i = 0; i < N; i++) use(table[i] + result[i]);
  }
}
int main() {
  FILE *file = fopen("/dev/null", "w");
  untouched(), rows(file), short_rows(), output(open("/dev/zero", O_RDWR));
  temporary(), column(), samples(), bound(), short_calls(), globals(file);
}
"""
ARRAY, PAGE, HEADERS = 8 * 512**2, 4096, 24 * 512**2 // 8


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("migration"))
    return workspace, workspace.analyse("pages.cpp", SOURCE, "--accuracy=medium")


@pytest.fixture(scope="module")
def moved(analysed):
    """Gives the bytes to and from the device, if one loop is offloaded."""
    workspace, loops = analysed
    model = Model(plan_program(Project(workspace.folder / ".offlens").load().profile, PlanOptions(), None))

    def bytes_of(name, memory):
        options = ModelOptions(enforce=True, selection=frozenset([loops[name]["id"]]), memory=memory)
        program = model.project(load_device("a100"), options).program
        return program.to_device_bytes, program.from_device_bytes

    return bytes_of


@pytest.mark.parametrize(
    ("name", "to_bytes", "from_bytes"),
    [
        ("untouched", 9 * PAGE, 10 * PAGE),
        ("rows", 3 * ARRAY, 2 * ARRAY),
        ("short rows", ARRAY + HEADERS, HEADERS),  # the destructors read the inner vectors
        ("output", 5 * ARRAY, 4 * ARRAY),
        ("temporary", 10 * ARRAY, 9 * ARRAY),
        ("column", ARRAY + 9 * 16 * PAGE, 10 * 16 * PAGE),
        ("samples", ARRAY + 9 * 16 * PAGE, 10 * 16 * PAGE),  # 400 accesses, but to 16 pages
    ],
)
def test_shared_memory_moves_the_pages_that_the_other_side_touches(moved, name, to_bytes, from_bytes):
    assert moved(name, Memory.SHARED) == pytest.approx((to_bytes, from_bytes), rel=0.05, abs=PAGE)


def test_a_bound_that_the_host_reads_takes_its_page_both_ways(analysed):
    workspace, loops = analysed
    done = workspace.offlens("--rewrite=sycl", f"--select={loops['bound']['id']}", "--memory=shared", "--format=json")
    assert json.loads(done.stdout)["promise"]["from_device_bytes"] == 10 * PAGE


@pytest.mark.parametrize(("memory", "step_bytes"), [(Memory.SHARED, 2 * PAGE), (Memory.COPIES, 8 * 1024)])
def test_calls_that_were_not_measured_move_data_too(moved, memory, step_bytes):
    assert moved("short calls", memory) == pytest.approx((5000 * step_bytes, 5000 * step_bytes), rel=0.2)


@pytest.mark.parametrize("memory", Memory)
@pytest.mark.parametrize(
    ("name", "to_bytes", "from_bytes"),
    [("element", ARRAY, 80), ("written", 0, 10 * ARRAY), ("read only", ARRAY, 10 * ARRAY)],
)
def test_globals_are_copied_and_kept(moved, memory, name, to_bytes, from_bytes):
    assert moved(name, memory) == (to_bytes, from_bytes)
