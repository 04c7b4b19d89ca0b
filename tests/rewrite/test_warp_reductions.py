"""The reductions of the header for CUDA and HIP, by warp and by block."""

import subprocess

import pytest

from offlens.rewrite import support
from offlens.rewrite.back_ends import BACK_ENDS
from offlens.rewrite.verify import stand_in
from rewrite.porting import needs_hipcc

pytestmark = pytest.mark.tools

PROGRAM = r"""
#include "header.h"
#include <cmath>
#include <cstdio>
using namespace offlens;
struct Odd { short x, y, z; }; // no whole number of words
struct Place { double value; long iteration; };
struct Found { double sum, least; Odd odd; Place first; };

template <class Operation, class Value> __device__ void reduce(Value &to, Value value) {
  combine_in_block<Operation>(value);
  if (threadIdx.x == 0) to = value;
}
__global__ void all(Found *found) {
  const short rank = threadIdx.x;
  reduce<Operation_sum>(found->sum, rank + 0.5);
  reduce<Operation_minimum>(found->least, rank % 3 ? 300.0 - rank : double(NAN));
  reduce<Operation_sum_of_each<short>>(found->odd, Odd{1, rank, short(rank % 2)});
  reduce<Operation_first_maximum>(found->first, Place{double(rank % 100 == 41), 1000L - rank});
}
int main() {
  Found found, *const on_device = reinterpret_cast<Found *>(allocate(sizeof found));
  all<<<1, block_threads>>>(on_device);
  copy(&found, on_device, sizeof found);
  printf("%g %g %d %d %d %ld", found.sum, found.least, found.odd.x, found.odd.y, found.odd.z, found.first.iteration);
}
"""


def build(folder, name, compiler, *options):
    back_end = BACK_ENDS[name]
    (folder / "header.h").write_text(support.header_text(back_end.header_template()))
    (folder / "all.cu").write_text(PROGRAM)
    flags = [flag for flag in back_end.compile_flags if "rdc" not in flag]
    subprocess.run([compiler, "-std=c++20", "-O2", *flags, *options, "all.cu", "-o", "made"], cwd=folder, check=True)
    return folder / "made"


@pytest.mark.parametrize("name", ["cuda", "hip"])
def test_warps_of_32_and_of_64_lanes_give_the_serial_result(tmp_path, name):
    compiler = stand_in.write_compiler(tmp_path / "compiler", stand_in.DIALECTS[name])
    assert subprocess.check_output([build(tmp_path, name, compiler)], text=True) == "32768 46 256 32640 128 759"


def test_nvcc_makes_shuffles_of_them(tmp_path):
    assert "shfl.sync.down" in build(tmp_path, "cuda", "nvcc", "-arch=sm_80", "-ptx").read_text()


@needs_hipcc
def test_hipcc_makes_shuffles_of_them(tmp_path):
    made = build(tmp_path, "hip", "hipcc", "--offload-arch=gfx90a", "--cuda-device-only", "-S")
    assert "ds_bpermute_b32" in made.read_text()
