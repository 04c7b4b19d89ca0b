"""Collecting a part of a run."""

import shutil

SOURCE = """
    #include <math.h>
    #include <stdio.h>
    #include "offlens.h"
    static double a[200000];
    int main(void) {
      for (int round = 0; round < 100; ++round) // @warm-up
        for (int i = 0; i < 200000; ++i) a[i] = sqrt(a[i] + 1);
      for (int step = 0; step < 400; ++step) { // @steps
        if (step % 200 == 100) offlens_collection_resume();
        for (int i = 0; i < 200000; ++i) a[i] = sqrt(a[i] + 2); // @kernel
        if (step % 200 == 149) offlens_collection_pause();
      }
      printf("%.1f\\n", a[7]);
    }
"""


def test_survey_and_counts_cover_the_same_calls(workspace):
    shutil.copy(workspace.offlens("--header").stdout.strip(), workspace.folder)
    workspace.write("part.c", SOURCE)
    done = workspace.offlens("--collect=offload", "--start-paused", "--", "part.c")
    loops, program = workspace.loops(), workspace.report()["program"]
    assert "will run 2 times" in done.stderr and "reset-command" in done.stderr and "warm-up" not in loops
    kernel = loops["kernel"]
    assert (kernel["calls"], kernel["flop"], kernel["estimate"]["to_device_bytes"]) == (100, 4e7, 1.6e8)
    assert loops["steps"]["iterations"] == 98 and kernel["total_time_s"] > 0.9 * program["measured_time_s"]
