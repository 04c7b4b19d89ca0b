"""Collecting a part of a run."""

import shutil

import pytest

from offlens.store.project import Project

pytestmark = pytest.mark.slow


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
    assert "will run 2 times" in done.stderr and "warm-up" not in loops
    kernel = loops["kernel"]
    assert (kernel["calls"], kernel["flop"], kernel["estimate"]["to_device_bytes"]) == (100, 4e7, 1.6e8)
    assert loops["steps"]["iterations"] == 98 and kernel["total_time_s"] > 0.9 * program["measured_time_s"]


ENDLESS = {
    "part.c": """
        #include <math.h>
        #include <stdio.h>
        static double a[200000];
        int main(void) {
          for (int i = 0; i < 200000; ++i) a[i] = i; // @set-up
          for (long step = 1; step < 1L << 60; ++step) { // @steps
            for (int i = 0; i < 200000; ++i) a[i] = sqrt(a[i] + 2); // @kernel
            printf("step %ld", step);
            printf("\\n");
          }
        }
    """,
    "part.cpp": """
        #include <cmath>
        #include <iostream>
        static double a[200000];
        int main() {
          for (int i = 0; i < 200000; ++i) a[i] = i; // @set-up
          for (long step = 1; step < 1L << 60; ++step) { // @steps
            for (int i = 0; i < 200000; ++i) a[i] = std::sqrt(a[i] + 2); // @kernel
            std::cout << "step " << step << std::endl;
          }
        }
    """,
    "part.f90": """
        program part
          real(8), save :: a(200000)
          integer :: i, step
          do i = 1, 200000 ! @set-up
            a(i) = i
          end do
          do step = 1, huge(step) - 1 ! @steps
            do i = 1, 200000 ! @kernel
              a(i) = sqrt(a(i) + 2)
            end do
            print *, "step", step, a(1:9)
          end do
        end program
    """,
}


@pytest.mark.parametrize("name", ["part.c", "part.cpp", pytest.param("part.f90", marks=pytest.mark.tools)])
def test_a_delay_and_a_duration_cover_the_same_steps_in_each_run(workspace, name):
    workspace.write(name, ENDLESS[name])
    surveyed = workspace.offlens("--collect=survey", "--resume-after=50", "--duration=0.1", "--", name)
    counted = workspace.offlens("--collect=tripcounts", "--", name)
    workspace.offlens("--collect=projection")
    bounds = next(iter(Project(workspace.folder / ".offlens").load().profile.survey.run.part.values()))
    assert surveyed.stdout.count("step") == counted.stdout.count("step") == bounds.last
    assert "set-up" not in workspace.loops() and "collected from" in surveyed.stderr
    assert workspace.loops()["kernel"]["calls"] == bounds.last - bounds.first
    checked = workspace.offlens("--collect=dependencies", f"--select={workspace.loops()['steps']['id']}", "--", name)
    assert checked.stdout.count("step") == bounds.last


def test_a_part_needs_a_line_to_begin_at(workspace):
    workspace.write("silent.c", "int main(void) { return 0; }")
    refused = workspace.offlens("--collect=offload", "--resume-after=1", "--", "silent.c", status=2)
    assert "printed no line after 0.001 s" in refused.stderr and "--header" in refused.stderr
