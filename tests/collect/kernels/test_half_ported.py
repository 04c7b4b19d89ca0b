"""The loops that remain on the host, in programs that already use CUDA or OpenMP target. `test_sycl.py` has SYCL."""

import pytest

pytestmark = pytest.mark.tools

REMAINING = """
      for (int step = 0; step < 40; step++) {
        PORTED
        for (int i = 0; i < N; i++) a[i] = a[i] * 0.5f + step; // @host
      }
      return a[5] < 1;
    }
"""
CUDA = """
    template <class Work> __global__ void each(Work work) { work(threadIdx.x); }
    float a[N];
    int main() {
      float *own = nullptr;
      const bool has_gpu = cudaMalloc(&own, 128) == cudaSuccess;
""" + REMAINING.replace("PORTED", "if (has_gpu) each<<<1, 32>>>([=] __device__(int i) { own[i] = step; });")
TARGET = """
    float a[N];
    int main(void) {
""" + REMAINING.replace(
    "PORTED",
    "#pragma omp target teams distribute parallel for map(tofrom: a)\n"
    "        for (int i = 0; i < N; i++) a[i]++; // @ported",
)


@pytest.mark.parametrize(
    ("name", "text", "compiler"),
    [("app.cu", CUDA, ["nvcc", "--extended-lambda", "-arch", "sm_80"]), ("app.c", TARGET, ["gcc", "-fopenmp"])],
    ids=["cuda", "target"],
)
def test_the_hosts_loops_keep_their_estimates(workspace, name, text, compiler):
    workspace.write(name, text)
    workspace.offlens("--capture-build", "--", *compiler, "-O2", "-g", "-DN=4000000", name, "-o", "app")
    workspace.offlens("--collect=offload", "--", "./app")
    loops = workspace.loops()
    assert (loops["host"]["flop"], loops["host"]["dependency_type"]) == (320_000_000, "Parallel: Proven")
    assert loops["host"]["estimate"]["speedup"] and {loop["function"] for loop in workspace.report()["loops"]} == {
        "main"
    }
    if name == "app.c":
        assert loops["ported"]["iterations"] == 160_000_000 and len(workspace.report()["loops"]) == 3
    else:
        assert "offlens::parallel_for" in workspace.offlens("--rewrite=cuda", f"--select={loops['host']['id']}").stdout
