"""The survey's times are the program's own: without waits for a core, page faults, or what a container does.

No test here depends on the machine's speed. Each compares two figures of one run.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

pytestmark = pytest.mark.slow


CORES = sorted(os.sched_getaffinity(0))[:2]

# It notes the CPU time of its sweeps, summed over the threads and without their waits at the barrier.
SWEEPS = """
    #include <math.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <time.h>
    #include <unistd.h>
    static double cpu_s(void) {
      struct timespec now;
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
      return now.tv_sec + 1e-9 * now.tv_nsec;
    }
    double values[400000];
    int main(int count, char **words) {
      double work_s = 0;
      for (int step = 0; step < 40; step++) { // @steps
    #pragma omp parallel reduction(+ : work_s)
        {
          double started_s = cpu_s();
    #pragma omp for nowait
          for (int i = 0; i < 400000; i++) values[i] = sqrt(values[i] + 2) / (1.5 + sin(values[i]));
          work_s += cpu_s() - started_s;
        }
      }
      if (count > 1) usleep(1000 * atoi(words[1]));
      printf("work_s %g\\n", work_s);
    }
"""


@contextmanager
def crowded(cores):
    """Confines what is started meanwhile to `cores`, each of which has three busy processes."""
    allowed = os.sched_getaffinity(0)
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100000))"
    processes = []
    try:
        os.sched_setaffinity(0, cores)
        processes += [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(3 * len(cores))]
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        for process in processes:
            process.kill()
            process.wait()


def survey_when_crowded(workspace, cores, *arguments):
    """Returns the time that the program itself says its sweeps took on each core."""
    environment = {"OMP_NUM_THREADS": str(len(cores))}
    workspace.offlens("--collect=survey", "--", "./app", environment=environment)  # fills the caches sooner
    with crowded(cores):
        done = workspace.offlens("--collect=survey", "--", "./app", *arguments, environment=environment)
    return float(done.stdout.partition("work_s")[2].split()[0]) / len(cores)


def function_times(workspace):
    return {function["name"]: function["total_time_s"] for function in workspace.report()["functions"]}


def test_waiting_for_a_core_is_not_the_programs_time_but_sleeping_is(workspace):
    workspace.write("sweeps.c", SWEEPS)
    workspace.build("sweeps.c")
    work_s = survey_when_crowded(workspace, CORES[:1], "300")
    steps_s = workspace.loops()["steps"]["total_time_s"]
    assert steps_s == pytest.approx(work_s, rel=0.25)
    assert workspace.report()["program"]["measured_time_s"] - steps_s == pytest.approx(0.3, rel=0.25)


@pytest.mark.tools
@pytest.mark.parametrize("policy", ["active", "passive"])
def test_waiting_for_a_thread_that_has_no_core_is_not_the_programs_time(workspace, monkeypatch, policy):
    monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    workspace.write("sweeps.c", SWEEPS)
    workspace.build("sweeps.c", flags=("-O2", "-g", "-fopenmp"), compiler="gcc")
    work_s = survey_when_crowded(workspace, CORES)
    assert workspace.loops()["steps"]["total_time_s"] == pytest.approx(work_s, rel=0.25)
    assert workspace.report()["program"]["threads"] == len(CORES)


def test_page_faults_are_the_programs_time_but_no_loops(workspace):
    source = """
        #include <stdio.h>
        #include <sys/mman.h>
        enum { BYTES = 1 << 28, PAGE = 4096 };
        int main(void) {
          char *pages = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          madvise(pages, BYTES, MADV_NOHUGEPAGE);
          for (long at = 0; at < BYTES; at += PAGE) pages[at] = 1; // @first touch
          printf("%d\\n", pages[PAGE]);
        }
    """
    loop = workspace.analyse("touch.c", source)["first touch"]
    assert (loop["total_time_s"] or 0) < 0.25 * function_times(workspace)["page faults"]
    assert function_times(workspace)["page faults"] <= workspace.report()["program"]["measured_time_s"]


def test_a_vectors_regrowth_does_not_take_the_time_of_the_loop_that_fills_it(workspace):
    source = """
        #include <cstdio>
        #include <memory>
        #include <vector>
        int main() {
          std::vector<std::unique_ptr<double>> values;
          for (int i = 0; i < 3000000; ++i) // @fill
            values.push_back(std::make_unique<double>(i)); // @regrowth
          std::printf("%g\\n", *values[7]);
        }
    """
    loops = workspace.analyse("regrowth.cpp", source, "--accuracy=high")
    assert (loops["regrowth"]["total_time_s"] or 0) < 0.5 * loops["fill"]["total_time_s"]
    assert "container" in loops["regrowth"]["why_not_offloaded"]
    assert not any(loop["offloaded"] for loop in workspace.report()["loops"])


def test_a_containers_construction_is_not_recommended_but_an_algorithm_on_it_is(workspace):
    source = """
        #include <algorithm>
        #include <cmath>
        #include <cstdio>
        #include <vector>
        int main() {
          std::vector<double> table(40'000'000), x(4'000'000, 2.0), y(x.size());
          auto look_up = [&](double v) { return table[(int)(std::sqrt(v) * 8)] + std::sin(std::exp(std::cos(v))); };
          std::transform(x.begin(), x.end(), y.begin(), look_up); // @transform
          std::printf("%g\\n", y[7]);
        }
    """
    transform = workspace.analyse("table.cpp", source)["transform"]
    assert [loop["id"] for loop in workspace.report()["loops"] if loop["offloaded"]] == [transform["id"]]


def test_keeping_a_file_for_later_runs_is_not_the_programs_time(workspace):
    source = """
        #include <fcntl.h>
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        static double now_s(void) {
          struct timespec now;
          clock_gettime(CLOCK_MONOTONIC, &now);
          return now.tv_sec + 1e-9 * now.tv_nsec;
        }
        int main(void) {
          double before_s = now_s();
          close(open("state.bin", O_RDWR));
          double opened_s = now_s();
          usleep(20000);
          printf("%g %g\\n", opened_s - before_s, now_s() - opened_s);
        }
    """
    (workspace.folder / "state.bin").write_bytes(b"state" * 60_000_000)
    workspace.write("opens.c", source)
    workspace.build("opens.c")
    held_s, own_s = map(float, workspace.offlens("--collect=survey", "--", "./app").stdout.split()[:2])
    report = json.loads(workspace.offlens("--report=survey", "--format=json").stdout)
    assert report["program"]["measured_time_s"] < own_s + held_s / 2
