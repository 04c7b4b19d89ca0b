"""The stand-in for a GPU, on small programs in CUDA and HIP: what it runs, and what it must refuse."""

import os
import subprocess

import pytest

from offlens.rewrite.verify import stand_in

pytestmark = pytest.mark.tools

PROGRAM = r"""
#include <cstdio>
#include <string>
#include <sys/wait.h>
#include <thread>

__global__ void add_one(int *numbers) { atomicAdd(numbers + threadIdx.x, 1); }
__global__ void reverse(int *numbers) {
  __shared__ int seen[64];
  const int rank = threadIdx.y * blockDim.x + threadIdx.x;
  seen[rank] = 100 * blockIdx.y + rank;
  __syncthreads();
  numbers[64 * blockIdx.y + rank] = seen[63 - rank];
}
__global__ void sums(int *numbers) {
  int shuffled = threadIdx.x;
  for (int distance = 16; distance; distance /= 2) shuffled += __shfl_down_sync(~0u, shuffled, distance);
  const int beyond = __shfl_down_sync(~0u, int(threadIdx.x), 20);
  if (threadIdx.x % 32 == 0) numbers[threadIdx.x / 16] = shuffled, numbers[threadIdx.x / 16 + 1] = beyond;
}
__global__ void stuck() {
  if (threadIdx.x) __syncthreads();
  else __shfl_down_sync(~0u, 1, 1);
}

int global[1] = {1};
int main(int, char **arguments) {
  const std::string wanted = arguments[1];
  int *shared, *on_device, local[128] = {};
  cudaMallocManaged(&reinterpret_cast<void *&>(shared), 1 << 20);
  cudaMalloc(&reinterpret_cast<void *&>(on_device), sizeof local);
  const auto say_status = [] { printf("%d %d", cudaGetLastError(), cudaDeviceSynchronize()); };
  if (wanted == "barrier" || wanted == "warps" || wanted == "partial") {
    const int threads = wanted == "warps" ? 64 : 48;
    if (wanted == "barrier") reverse<<<dim3(1, 2), dim3(16, 4)>>>(on_device);
    else sums<<<1, threads>>>(on_device);
    cudaMemcpy(local, on_device, sizeof local, cudaMemcpyDeviceToHost);
    printf("%d %d %d %d %d", local[0], local[1], local[2], local[3], local[127]);
  }
  if (wanted == "late") {
    add_one<<<3, 1>>>(shared);
    const int early = *static_cast<volatile int *>(shared);
    cudaDeviceSynchronize();
    printf("%d %d", early, *shared);
  }
  if (wanted == "threads") {
    const auto work = [=] { for (int call = 0; call < 500; ++call) add_one<<<1, 1>>>(shared); };
    std::thread other(work);
    work(), other.join(), cudaDeviceSynchronize();
    printf("%d %d", *shared, wait(nullptr));
  }
  if (wanted == "pages") {
    for (int page = 0; page < 3; ++page) shared[page * getpagesize() / 4] = 1;
    for (int page = 0; page < 2; ++page) add_one<<<1, 1>>>(shared + page * getpagesize() / 4);
    cudaMemcpy(on_device, local, 40, cudaMemcpyDefault);
    printf("%d", *shared);
  }
  if (wanted == "heap") add_one<<<1, 1>>>(new int), say_status();
  if (wanted == "mapped") add_one<<<1, 1>>>(new int[1 << 24]), say_status();
  if (wanted == "stack") add_one<<<1, 1>>>(local), say_status();
  if (wanted == "global") add_one<<<1, 1>>>(global), say_status();
  if (wanted == "stuck") stuck<<<1, 32>>>(), say_status();
  if (wanted == "grid") add_one<<<dim3(1, 65536), 1>>>(shared), say_status();
  if (wanted == "empty") add_one<<<0, 1>>>(shared), say_status();
  if (wanted == "overrun") cudaMemcpy(on_device + 1, local, sizeof local, cudaMemcpyDefault), say_status();
  if (wanted == "direction") cudaMemcpy(on_device, local, 4, cudaMemcpyDeviceToHost), say_status();
  if (wanted == "free") cudaFree(local), say_status();
  if (wanted == "host") printf("%d", *on_device);
}
"""
TOUCHED = "touched memory that is neither the device's nor shared"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_in")
    (folder / "program.cu").write_text("#include <unistd.h>" + PROGRAM)
    nvcc = stand_in.write_compiler(folder / "nvcc", stand_in.DIALECTS["cuda"])
    options = ["-O2", "-arch", "sm_80", "--extended-lambda", "-Xcompiler=-pthread,-Wall"]
    subprocess.run([nvcc, *options, "program.cu", "-o", "program"], cwd=folder, check=True)

    def run(case, **variables):
        command = [folder / "program", case]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize(
    ("case", "printed"),
    [
        ("barrier", "63 62 61 60 100"),
        ("warps", "496 20 1520 52 -1"),  # memory that nothing has written has all its bits set
        ("partial", "496 20 616 -1 -1"),  # and so has a lane that is not there
        ("late", "0 3"),
        ("threads", "1000 -1"),  # and the device is no child that the program could wait for
    ],
)
def test_kernels_run_as_on_a_gpu(run, case, printed):
    done = run(case)
    assert (done.returncode, done.stdout, done.stderr) == (0, printed, "")


@pytest.mark.parametrize(
    ("case", "statuses", "message"),
    [
        *((place, "719", TOUCHED) for place in ("heap", "mapped", "stack", "global")),
        ("stuck", "719", "wait for others"),
        *((launch, "9", "") for launch in ("grid", "empty")),
        *((call, "1", "") for call in ("overrun", "direction", "free")),
    ],
)
def test_what_a_gpu_refuses_is_an_error(run, case, statuses, message):
    done = run(case)
    assert set(done.stdout.split()) - {"0"} == {statuses} and message in done.stderr


def test_the_host_cannot_read_the_devices_memory(run):
    done = run("host")
    assert done.returncode < 0 and "the host touched the device's memory" in done.stderr


def test_copies_and_the_pages_that_change_sides_are_counted(run, tmp_path):
    assert run("pages", OFFLENS_CAPTURE=str(tmp_path), OFFLENS_FOLLOW_PAGES="1").stdout == "2"
    (capture,) = tmp_path.iterdir()
    page_bytes = os.sysconf("SC_PAGESIZE")
    assert f"traffic 2 {2 * page_bytes + 40} {page_bytes} 1 0\n" in capture.read_text()
