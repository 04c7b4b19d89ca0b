"""Ports of programs that use OpenMP or threads already."""

import re

import pytest

from rewrite.porting import SEPARATE_MEMORY, Program, needs_dpcpp
from workspace import Workspace

pytestmark = pytest.mark.tools

SOURCE = """
    #include <omp.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <thread>
    double a[400], b[400], scratch[64];
    int bins[8], seed;
    #pragma omp threadprivate(seed)
    static void orphan(int n) {
    #pragma omp for
      for (int i = 0; i < n; ++i) b[i] += 1; // port
    }
    static void piece(double *p, int n) {
      for (int i = 0; i < n; ++i) p[i] += 2; // @would launch
    }
    int main(int, char **words) {
      int n = atoi(words[1]), i;
      double sum = 1, t = 7;
    #pragma omp parallel for private(t) reduction(+ : sum)
      for (i = 0; i < n; ++i) { // port
        t = i % 5;
        a[i] = t;
        sum += t;
      }
    #pragma omp parallel
      {
    #pragma omp for schedule(static) nowait
        for (int k = 0; k < n; ++k) b[k] = a[k]; // port
    #pragma omp for schedule(static) reduction(+ : sum)
        for (int k = 0; k < n; ++k) { b[k] *= 2; sum += b[k]; } // port
        orphan(n);
        double own[8];
        for (int k = 0; k < 8; ++k) own[k] = k; // @in the threads of `omp parallel`
        scratch[omp_get_thread_num()] = own[n % 8];
      }
    #pragma omp parallel for
      for (int k = 0; k < n; ++k) { // port
    #pragma omp atomic
        bins[k % 8] += 2;
      }
      double *p;
    #pragma omp parallel for private(p)
      for (int k = 0; k < n; ++k) { // port
        p = &b[k];
        *p += 3;
      }
    #pragma omp parallel for
      for (int k = 0; k < n; ++k) a[k] += seed; // @threadprivate
    #pragma omp parallel for
      for (int k = 0; k < n; ++k) scratch[omp_get_thread_num()] = k; // @omp_get_thread_num
    #pragma omp parallel for
      for (int k = 0; k < n; ++k) { // @omp critical
    #pragma omp critical
        sum += a[k];
      }
      std::thread one(piece, a, n / 2), other(piece, b, n);
      one.join(), other.join();
      printf("%g %g %g %g %d\\n", sum, t, a[3], b[5], bins[1]);
    }
"""


def analysed(folder):
    workspace = Workspace(folder)
    lines = workspace.write("team.cpp", SOURCE).read_text().split("\n")
    workspace.build("team.cpp", flags=("-O2", "-g", "-fopenmp"), compiler="g++")
    workspace.offlens("--collect=offload", "--", "./app", "300", environment={"OMP_NUM_THREADS": "3"})
    return workspace, ",".join(f"team.cpp:{at}" for at, line in enumerate(lines, 1) if line.endswith("// port"))


def test_what_every_thread_would_launch_is_refused_by_name(tmp_path):
    workspace, _ = analysed(tmp_path)
    loops = workspace.loops()
    select = ",".join(str(loop["id"]) for loop in loops.values())
    answers = workspace.offlens("--rewrite=sycl", f"--select={select}", "--dry-run").stdout
    assert len(loops) == 5
    for words, loop in loops.items():
        assert re.search(f"team.cpp:{loop['line']}  refused at .*{words}", answers), answers


def test_one_thread_launches_each_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    workspace, select = analysed(tmp_path)
    workspace.offlens("--rewrite=openmp", f"--select={select}", "--verify")
    workspace.offlens("--rewrite=sycl", f"--select={select}", "--in-place")
    Program.call(workspace, "g++", "-std=c++17", "-fopenmp", *SEPARATE_MEMORY, "team.cpp", "-o", "ported")
    for size in ("0", "37", "400"):
        assert Program.call(workspace, "./ported", size).stdout == Program.call(workspace, "./app", size).stdout
    assert (tmp_path / "device.log").read_text().split()[0] == "6"


FOR_ONE_THREAD = """
    #include <omp.h>
    #include <stdio.h>
    double sums[9], parts[400];
    int bin[400];
    int main() {
      int threads = omp_get_max_threads();
      for (int k = 0; k < 400; ++k) bin[k] = k * k % 9;
    #pragma omp parallel for
      for (int k = 0; k < 400; ++k) { // @sums
        if (threads > 1) parts[k] = k;
        else sums[bin[k]] += k;
      }
      printf("%g %g\\n", sums[4], parts[4]);
    }
"""


def test_a_sum_that_only_one_thread_makes_gets_atomics(workspace, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    workspace.write("sums.cpp", FOR_ONE_THREAD)
    workspace.build("sums.cpp", flags=("-O2", "-g", "-fopenmp"), compiler="g++")
    workspace.offlens("--collect=offload", "--", "./app")
    done = workspace.offlens("--rewrite=openmp", f"--select={workspace.loops()['sums']['id']}", "--verify")
    assert "omp atomic" in done.stdout and "1 of 1 calls ran the kernel" in done.stderr


@needs_dpcpp
def test_dpcpp_verifies_a_program_with_openmp(tmp_path):
    workspace, select = analysed(tmp_path)
    done = workspace.offlens("--rewrite=sycl", f"--select={select}", "--verify", environment={"OMP_NUM_THREADS": "3"})
    assert done.stderr.count("calls ran the kernel") == len(select.split(","))
