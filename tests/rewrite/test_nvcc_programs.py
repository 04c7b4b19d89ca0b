"""Programs that nvcc builds before they are ported."""

import json
import subprocess

import pytest

from offlens.rewrite.builds import nvcc
from workspace import Workspace

WITH_KERNEL = r"""
#include <cstdio>
#include <vector>
#include "scale.h"

__global__ void add(double *a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] += scaled(i % 7);
}
__host__ __device__ void clear(double *a, int n) {
  for (int i = 0; i < n; ++i) a[i] = 0; // @both
}
__host__ __device__ double side() {
#ifdef __CUDA_ARCH__
  return 1;
#else
  return 2;
#endif
}

int main() {
  const int n = 20000;
  std::vector<double> a(n);
  clear(a.data(), n);
  for (int i = 0; i < n; ++i) a[i] = side(); // @sided
  for (int i = 0; i < n; ++i) a[i] += scaled(sqrt(i + 1.0)); // @port
  double *own = nullptr, sum = 0;
  if (cudaMalloc(&own, n * sizeof(double)) == cudaSuccess) {
    cudaMemset(own, 0, n * sizeof(double));
    cudaMemcpy(own, a.data(), n / 2 * sizeof(double), cudaMemcpyHostToDevice);
    add<<<(n + 127) / 128, 128>>>(own, n);
    cudaMemcpy(a.data(), own, n * sizeof(double), cudaMemcpyDeviceToHost);
  }
  for (int i = 0; i < n; ++i) sum += a[i]; // @port too
  printf("sum %.3f\n", sum);
}
"""
PLAIN = r"""
#include <cstdio>
#include <cuda_runtime.h>
#include "scale.h"
double a[20000];
int main() {
  int gpus = 0;
  cudaGetDeviceCount(&gpus);
  double sum = 0;
  for (int i = 0; i < 20000; ++i) a[i] = scaled(i); // @port
  for (int i = 0; i < 20000; ++i) sum += a[i]; // @port too
  printf("sum %.3f\n", sum);
}
"""
STEPS = r"""
#include <cstdio>
#include <vector>
__global__ void halve(double *a) { a[threadIdx.x] /= 2; }
int main() {
  const int n = 100000;
  std::vector<double> a(n, 1);
  double *own = nullptr;
  const bool has_gpu = cudaMalloc(&own, 64 * sizeof(double)) == cudaSuccess;
  for (int step = 0; step < 40; ++step) {
    for (int i = 0; i < n; ++i) a[i] = sin(a[i]) + 0.5; // @port
    if (step == 38 && has_gpu) {
      cudaMemcpy(own, a.data(), 64 * sizeof(double), cudaMemcpyHostToDevice);
      halve<<<1, 64>>>(own);
      cudaMemcpy(a.data(), own, 64 * sizeof(double), cudaMemcpyDeviceToHost);
    }
  }
  printf("%.9f %.9f\n", a[3], a[99]);
}
"""
MAKEFILE = """
NVCC = nvcc
NVCCFLAGS = -O2 -g -std=c++14 -arch sm_75 -Iinclude -DSCALE=3 -Xcompiler -Wall --fmad=false
app: main.o
\t$(NVCC) $(NVCCFLAGS) main.o -o app
main.o: main.cu
\t$(NVCC) $(NVCCFLAGS) -dc main.cu -o main.o
"""
LISTS = """
cmake_minimum_required(VERSION 3.18)
project(app CXX CUDA)
add_executable(app main.cu)
target_include_directories(app PRIVATE include)
target_compile_definitions(app PRIVATE SCALE=3)
"""
NVCC = "nvcc -O2 -g -Iinclude -DSCALE=3"


def analysed(folder, files, build, program="./app"):
    workspace = Workspace(folder)
    workspace.write("include/scale.h", "__host__ __device__ inline double scaled(double x) { return SCALE * x; }\n")
    for name, text in files.items():
        workspace.write(name, text)
    workspace.offlens("--capture-build", "--", "sh", "-c", build)
    workspace.offlens("--collect=offload", "--config=a100", "--", program)
    return workspace


def selection(workspace, *names):
    loops = workspace.loops()
    return "--select=" + ",".join(str(loops[name]["id"]) for name in names or ("port", "port too"))


def verified(workspace):
    """Returns the port's command. `--verify` has run it."""
    done = workspace.offlens("--rewrite=cuda", selection(workspace), "--verify", "--in-place", "--format=json")
    port = json.loads(done.stdout)
    assert [loop["launches"] for loop in port["verification"]["loops"]] == [1, 1]
    return port["build"]["command"]


@pytest.mark.tools
def test_a_makefile_keeps_its_options_and_still_builds(tmp_path):
    workspace = analysed(tmp_path, {"main.cu": WITH_KERNEL, "Makefile": MAKEFILE}, "make")
    for back_end, name, reason in [
        ("hip", "port", "only a port to CUDA"),
        ("cuda", "both", "marked `__device__`"),
        ("cuda", "sided", "tests `__CUDA_ARCH__`"),
    ]:
        assert reason in workspace.offlens(f"--rewrite={back_end}", selection(workspace, name), status=1).stderr
    before = subprocess.check_output([tmp_path / "app"])
    command = verified(workspace)
    assert command.startswith("make -f")
    (tmp_path / "offlens_cuda_build").mkdir()
    words = subprocess.check_output(f"{command} -n", shell=True, cwd=tmp_path, text=True).split()
    assert {"--fmad=false", "-Wall", "-arch=sm_80", "-std=c++17"} <= set(words) and "sm_75" not in words
    subprocess.run(["make"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "app"]) == before


@pytest.mark.tools
def test_cmake_with_the_cuda_language(tmp_path):
    build = "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build"
    workspace = analysed(tmp_path, {"main.cu": WITH_KERNEL, "CMakeLists.txt": LISTS}, build, "build/app")
    assert verified(workspace).startswith("cmake")


@pytest.mark.tools
def test_nvcc_as_the_compiler_of_plain_cxx(tmp_path):
    workspace = analysed(tmp_path, {"main.cpp": PLAIN}, f"{NVCC} -Xcompiler -Wall,-Wextra main.cpp -o app")
    assert verified(workspace) == "sh offlens_cuda.sh"


@pytest.mark.tools
def test_verify_says_what_the_stand_in_lacks(tmp_path):
    text = WITH_KERNEL.replace("  clear(a", "  cudaStream_t stream;\n  cudaStreamCreate(&stream);\n  clear(a")
    build = f"{NVCC} -gencode arch=compute_75,code=sm_75 -x cu main.cpp -o app"
    workspace = analysed(tmp_path, {"main.cpp": text}, build)
    said = workspace.offlens("--rewrite=cuda", selection(workspace), "--verify", status=1).stderr
    assert "lacks a part of CUDA" in said and "cudaStream_t" in said
    workspace.offlens("--rewrite=cuda", selection(workspace), "--in-place")
    subprocess.run(["sh", "offlens_cuda.sh"], cwd=tmp_path, check=True)


@pytest.mark.tools
def test_data_stays_on_the_device_beside_the_programs_own_copies(tmp_path):
    workspace = analysed(tmp_path, {"main.cu": STEPS}, f"{NVCC} main.cu -o app")
    options = [selection(workspace, "port"), "--memory=copies", "--verify", "--format=json"]
    traffic = json.loads(workspace.offlens("--rewrite=cuda", *options).stdout)["verification"]["traffic"]
    assert (traffic["launches"], traffic["to_device_bytes"]) == (40, 2 * 800_000)  # without the program's own
    assert "in shared memory" in workspace.offlens("--rewrite=cuda", options[0], "--memory=shared").stderr


def test_nvccs_options_keep_their_values(tmp_path):
    (tmp_path / "more.rsp").write_text("-Ifolder -isystem=other")
    given = ["-Xcompiler", "-Wall", "-arch", "sm_75", "--options-file", "more.rsp", "-dc", "a.cu", "-o", "a.o"]
    found = [" ".join(option.words) for option in nvcc.options(given, str(tmp_path))]
    assert found == ["-Xcompiler -Wall", "-arch sm_75", "-Ifolder", "-isystem other", "a.cu"]
