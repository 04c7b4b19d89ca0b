"""`--verify` with real compilers."""

import json
import re
import shutil

import pytest

from rewrite.porting import needs_dpcpp
from workspace import MANDELBROT

pytestmark = pytest.mark.tools

PROGRAM = """
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    int main(int count, char **arguments) {
        int n = atoi(arguments[1]);
        double *a = calloc(n + 1, sizeof *a), sum = 1;
        for (int i = 0; i < n; ++i) a[i] = 1.0 / (i + 1);
        for (int i = 0; i < n; ++i) sum += a[i];
        printf("sum %.17g\\n", sum);
        fprintf(fopen("result.txt", "w"), "%.17g\\n", sum);
    }
"""
# Only a port is compiled with -fopenmp. It is slower here, by enough to show in a timing of whole seconds.
TIMED = """
    #include <stdio.h>
    #include <time.h>
    #include <unistd.h>
    #define IS_PORT (sizeof TEXT(_OPENMP) != sizeof "_OPENMP")
    #define TEXT(macro) QUOTED(macro)
    #define QUOTED(macro) #macro
    double a[1000];
    int main(void) { for (int i = 0; i < 1000; ++i) a[i] = 1.0 / (i + 1);
        char name[32];
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        sleep(IS_PORT);
        clock_gettime(CLOCK_MONOTONIC, &end);
        printf("took %.0f s for %g\\n", end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec), a[9]);
        sprintf(name, "run_%d.txt", getpid());
        FILE *file = fopen(name, "w");
        fprintf(file, "%g\\n", a[9]);
        fclose(file);
    }
"""
OVERLAPPING = """
    #include <stdio.h>
    void shift(double *to, const double *from) {
        for (int i = 0; i < 999; ++i) to[i] = from[i] + i;
    }
    double a[1000], b[1000];
    int main(int count, char **arguments) {
        for (int call = 0; call < 10; ++call) shift(a + 1, call < *arguments[1] - '0' ? a : b);
        printf("%g\\n", a[500]);
    }
"""
VERIFY = ("--rewrite=openmp", "--select=sum.c:7,sum.c:8", "--verify")
FOUR_THREADS = {"OMP_NUM_THREADS": "4"}


@pytest.fixture
def summing(workspace):
    workspace.analyse("sum.c", PROGRAM, arguments=["100000"])
    return workspace


def test_a_verified_port_is_applied_and_the_programs_files_are_left_alone(summing):
    (summing.folder / "result.txt").write_text("mine")
    done = summing.offlens(*VERIFY, "--in-place", environment=FOUR_THREADS)
    assert "sum.c:7: 1 of 1 calls ran the kernel" in done.stderr and "which is no GPU" in done.stderr
    assert "omp target" in (summing.folder / "sum.c").read_text()
    assert (summing.folder / "result.txt").read_text() == "mine"


def test_a_reordered_sum_exceeds_a_tolerance_of_zero(summing):
    done = summing.offlens(*VERIFY, "--tolerance=0", "--in-place", status=1, environment=FOUR_THREADS)
    assert "`sum` holds" in done.stderr and "omp" not in (summing.folder / "sum.c").read_text()


def test_a_kernel_that_never_ran_is_not_verified(summing):
    assert "The kernel never ran" in summing.offlens(*VERIFY, "--", "./app", "0", status=1).stderr


def test_the_users_command_takes_the_place_of_the_output(summing):
    done = summing.offlens(*VERIFY, "--verify-command=grep -c sum", "--format=json")
    assert [loop["launches"] for loop in json.loads(done.stdout)["verification"]["loops"]] == [1, 1]
    assert "exited with status 1" in summing.offlens(*VERIFY, "--verify-command=grep none", status=1).stderr


def test_timings_dates_and_names_of_files_that_vary_are_set_aside(workspace):
    workspace.analyse("timed.c", TIMED)
    done = workspace.offlens("--rewrite=openmp", "--select=timed.c:8", "--verify", "--format=json")
    set_aside = json.loads(done.stdout)["verification"]["set_aside"]
    assert [line.split()[0] for line in set_aside] == ["took", "the"]


def test_a_wrong_result_fails_among_what_varies(workspace):
    workspace.analyse("timed.c", TIMED.replace("a[9]);\n        fclose", "a[9] + IS_PORT);\n        fclose"))
    done = workspace.offlens("--rewrite=openmp", "--select=timed.c:8", "--verify", status=1)
    assert re.search(r"In run_\d+.txt, line 1 is\s+1.1\s", done.stderr), done.stderr


def test_a_kernel_that_mostly_falls_back_is_not_verified(workspace):
    workspace.analyse("shift.c", OVERLAPPING, arguments=["0"])
    verify = ("--rewrite=openmp", "--select=shift.c:3", "--verify", "--", "./app")
    assert "10 of 10 calls" in workspace.offlens(*verify, "0").stderr
    assert "Only 2 of 10 calls" in workspace.offlens(*verify, "8", status=1).stderr


@needs_dpcpp
def test_ported_mandelbrot_writes_the_same_image(workspace):
    for name in ("mandelbrot.c", "offlens.toml"):
        shutil.copy(MANDELBROT / name, workspace.folder)
    workspace.offlens("--collect=offload", "--", "mandelbrot.c", "set.pgm")
    image = (workspace.folder / "set.pgm").read_bytes()
    check = "--verify-command=cmp new.pgm set.pgm"
    done = workspace.offlens(
        "--rewrite=sycl", "--select=mandelbrot.c:9", "--verify", check, "--", "mandelbrot.c", "new.pgm"
    )
    assert "1 of 1 calls ran the kernel" in done.stderr and len(image) > 2048 * 1024
