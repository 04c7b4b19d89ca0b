"""OpenMP, threads, oneTBB and the parallel algorithms: counts, times, verdicts and races."""

import os

import pytest

from workspace import Workspace, kinds, reductions

pytestmark = pytest.mark.tools

OPENMP = """
    #include <math.h>
    #include <omp.h>
    #include <stdio.h>
    #include <stdlib.h>
    #define EACH _Pragma("omp parallel for")
    enum { N = 600, M = 500 };
    double a[N][M], b[N], own[64], counter;
    int bins[8], position;
    #pragma omp threadprivate(position)
    __attribute__((noinline)) static void advance(double *state) { state[0] = state[0] / 2 + 1; }
    __attribute__((noinline)) static void orphan(int n) {
    #pragma omp for schedule(guided)
      for (int i = 0; i < n; ++i) b[i] += 1; // @orphan
    }
    int main(int count, char **words) {
      int i, j, n = N - 1 + count;
      double sum = 0, t;
      for (int step = 0; step < 30; ++step) { // @steps
    #pragma omp parallel for collapse(2) schedule(dynamic, 7) \\
        default(none) shared(a, n) /* rows and columns */
        for (i = 0; i < n; ++i) // @rows
          for (j = 0; j < M; ++j) a[i][j] = sqrt(a[i][j] + i); // @columns
      }
    #pragma omp parallel for reduction(+ : sum) private(t)
      for (i = 0; i < n; ++i) { t = 2 * a[i][1]; sum += t; } // @sum
    #pragma omp parallel for
      for (i = 0; i < count - 1; ++i) b[i] = 1; // @empty
    #pragma omp parallel
      {
        double least = 1e9, state[2] = {0}, *block = calloc(8, sizeof *block);
        int where = 0;
        orphan(n);
    #pragma omp for nowait
        for (i = 0; i < n; ++i) if (a[i][0] < least) least = a[i][0], where = i; // @least
    #pragma omp for
        for (i = 0; i < n; ++i) { advance(state); advance(block); position = position / 2 + i; // @own
          own[omp_get_thread_num()] = own[omp_get_thread_num()] / 2 + where; }
    #pragma omp single
        for (int k = 0; k < 20; ++k) { // @spawn
    #pragma omp task
          for (int c = 0; c < M; ++c) a[k][c] *= 3; // @task
        }
        free(block);
      }
    #pragma omp parallel for
      for (i = 0; i < n; ++i) { // @guarded
    #pragma omp atomic
        bins[i % 8]++;
    #pragma omp critical
        counter = counter / 2 + i;
      }
    #pragma omp parallel for
      for (i = 1; i < n; ++i) b[i] = b[bins[i % 8] > 0 ? i - 1 : i] + 1; // @carried
    #pragma omp parallel for
      for (i = 0; i < n; ++i) { t = b[i]; advance(&t); b[i] = t; } // @temporary
    #pragma omp parallel for
      for (i = 0; i < n; ++i) counter += b[i]; // @unreduced
    #pragma omp simd reduction(+ : sum)
      for (i = 0; i < M; ++i) sum += a[3][i]; // @simd
      EACH for (int k = 0; k < n; ++k) b[k] *= 3; // @macro
      printf("%.0f\\n", sum);
    }
"""


def on_threads(workspace, threads, *options):
    done = workspace.offlens(
        "--collect=offload", *options, "--", "./app", environment={"OMP_NUM_THREADS": str(threads)}
    )
    return done, workspace.loops()


@pytest.fixture(scope="module")
def openmp(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("openmp"))
    workspace.write("loops.c", OPENMP)
    workspace.build("loops.c", flags=("-O2", "-g", "-fopenmp"), compiler="gcc")
    return workspace


@pytest.mark.parametrize("threads", [1, 4])
def test_openmp_loops_are_counted_whole(openmp, threads):
    done, loops = on_threads(openmp, threads)
    assert len(set(done.stdout.split("\n")[:2])) == 1
    counted = {name: (loop["calls"], loop["iterations"], loop["flop"]) for name, loop in loops.items()}
    assert counted["rows"] == (30, 18000, 18e6) and counted["columns"] == (18000, 9e6, 18e6)
    assert counted["steps"] == (1, 30, 18e6) and counted["sum"] == (1, 600, 1200) and counted["empty"] == (1, 0, 0)
    assert counted["orphan"] == (1, 600, 600) and counted["task"] == (20, 10000, 10000)
    assert counted["macro"][1:] == (600, 600) and counted["simd"] == (1, 500, 500)
    threaded = {name for name, loop in loops.items() if loop["dependency_type"] == "Parallel: Programming Model"}
    assert threaded >= {"rows", "columns", "sum", "orphan", "least", "own", "guarded", "macro"}
    assert loops["simd"]["dependency_type"] == "Parallel: Explicit" and reductions(loops["sum"]) == {("sum", "+")}
    estimate = loops["rows"]["estimate"]
    assert estimate["plan"]["work_items"] == 300000 and estimate["to_device_bytes"] == pytest.approx(72e6, rel=0.01)
    assert {loop["function"] for loop in loops.values()} == {"main", "orphan"}


def test_the_time_of_all_threads_lies_below_the_loop_that_forks(openmp):
    _, loops = on_threads(openmp, 2)
    report = openmp.report()
    assert report["program"]["baseline"] == "2 threads"
    assert loops["steps"]["total_time_s"] >= loops["rows"]["total_time_s"] >= loops["columns"]["total_time_s"] > 0


def test_more_threads_than_processors_are_flagged(openmp):
    openmp.write("offlens.toml", "")
    done, _ = on_threads(openmp, 3 * len(os.sched_getaffinity(0)), "--interval=0.1")
    assert "flatters the GPU" in done.stderr


def test_a_dependencies_run_reports_races_only(openmp):
    on_threads(openmp, 3)
    loops = openmp.check("sum", "least", "own", "guarded", "carried", "temporary", "unreduced", "steps")
    for name in ("sum", "least", "own", "guarded"):
        assert (loops[name]["dependency_type"], loops[name]["checked_calls"]) == ("Parallel: Programming Model", 1)
    assert reductions(loops["guarded"]) == {("bins", "+")}
    assert kinds(loops["carried"]) == {("RAW", "b")} and kinds(loops["unreduced"]) == {("RAW", "counter")}
    assert {kind for kind, _ in kinds(loops["temporary"])} == {"WAW"} and ("RAW", "a") in kinds(loops["steps"])
    assert any("its threads race" in warning for warning in openmp.report()["warnings"])


def test_times_are_elapsed_and_waiting_is_not_work(workspace):
    """The workers watch the clock, so how long each part takes does not depend on the machine."""
    source = """
        #include <chrono>
        #include <thread>
        #include <vector>
        using Clock = std::chrono::steady_clock;
        volatile double sink;
        static void side_by_side(Clock::time_point end) {
          while (Clock::now() < end) // @shared
            for (int i = 0; i < 20000; ++i) sink = i;
        }
        int main() {
          auto end = Clock::now() + std::chrono::milliseconds(600);
          std::vector<std::thread> workers;
          for (int t = 0; t < 3; ++t) workers.emplace_back(side_by_side, end); // @start
          for (auto &each : workers) each.join(); // @join
        }
    """
    workspace.write("threads.cpp", source)
    workspace.offlens("--collect=offload", "--", "threads.cpp")
    loops, program = workspace.loops(), workspace.report()["program"]
    assert program["baseline"] == "3 threads" and loops["shared"]["calls"] == 3
    assert 0.5 * program["measured_time_s"] < loops["shared"]["total_time_s"] < 0.9
    assert (loops["join"]["total_time_s"] or 0) < loops["shared"]["total_time_s"] <= loops["start"]["total_time_s"]


def test_tbb_and_the_parallel_algorithms(workspace):
    source = """
        #include <algorithm>
        #include <cmath>
        #include <cstdio>
        #include <execution>
        #include <tbb/blocked_range.h>
        #include <tbb/parallel_for.h>
        #include <tbb/parallel_reduce.h>
        #include <vector>
        int main() {
          const int n = 1000000;
          std::vector<double> v(n, 1);
          using Range = tbb::blocked_range<int>;
          for (int step = 0; step < 20; ++step) { // @steps
            tbb::parallel_for(Range(0, n), [&](const Range &range) {
              for (int i = range.begin(); i != range.end(); ++i) v[i] = std::sqrt(v[i] + 1); // @range
            });
            tbb::parallel_for(0, n, [&](int i) { v[i] = std::sqrt(v[i]); }); // @index
            std::for_each(std::execution::par, v.begin(), v.end(), [](double &x) { x = std::sqrt(x); }); // @each
          }
          printf("%.0f\\n", tbb::parallel_reduce(Range(0, n), 0.0, [&](const Range &range, double sum) {
            for (int i = range.begin(); i != range.end(); ++i) sum += v[i]; // @sum
            return sum;
          }, std::plus<>()));
        }
    """
    workspace.write("tasks.cpp", source)
    workspace.build("tasks.cpp", flags=("-O2", "-g", "-std=c++17"), compiler="g++", link=["-ltbb"])
    workspace.offlens("--collect=offload", "--", "./app")
    loops = workspace.loops()
    for name, calls, flop in (("range", 20, 2), ("index", 20, 1), ("each", 20, 1), ("sum", 1, 1)):
        loop = loops[name]
        assert (loop["calls"], loop["iterations"], loop["flop"]) == (calls, calls * 1e6, calls * flop * 1e6), name
        assert loop["dependency_type"] == "Parallel: Programming Model" and loop["estimate"], name
    assert all(loops[name]["total_time_s"] for name in ("range", "index", "each")) and loops["steps"]["flop"] == 8e7
