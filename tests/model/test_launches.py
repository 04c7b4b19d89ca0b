"""The program's launches are the kernels that DPC++ enqueues for the port."""

import pytest

SOURCE = """
    #include <math.h>
    #include <stdio.h>
    double a[100000];
    int main(void) {
      double total = 0;
      for (int step = 0; step < 70; step++) {
        double least = 2, sum = 0, most = 0;
        int at = 0;
        for (int i = 0; i < 100000; i++) // @indexed
          if (a[i] < least) { least = a[i]; at = i; }
        for (int i = 0; i < 100000; i++) // @two
          { sum += a[i]; most = fmax(most, a[i]); }
        a[at] = total += least + sum + most + 1;
      }
      printf("%g\\n", total);
    }
"""


@pytest.mark.slow
def test_several_reductions_take_a_second_kernel(workspace):
    loops, launches = workspace.analyse("sums.c", SOURCE), {}
    for name, loop in loops.items():
        workspace.offlens("--collect=projection", "--enforce-offloads", f"--select={loop['id']}")
        launches[name] = workspace.report()["program"]["launches"]
    assert launches == {"indexed": 70, "two": 140}
