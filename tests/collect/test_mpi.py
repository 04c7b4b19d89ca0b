"""MPI jobs under Open MPI, with the launcher on either side of offlens."""

import os
import sys

import pytest

from workspace import Workspace

pytestmark = pytest.mark.tools

RING = """
    #include <math.h>
    #include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int count, char **words) {
      int rank, size;
      MPI_Init(&count, &words);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      MPI_Comm_size(MPI_COMM_WORLD, &size);
      const int n = 100000 * (1 + 7 * rank);
      double *u = calloc(n, sizeof *u), *v = calloc(n, sizeof *v);
      for (int step = 0; step < 50; ++step) { // @steps
        for (int i = 0; i < n; ++i) u[i] = sqrt(u[i] + 2); // @sent
        for (int i = 0; i < n; ++i) v[i] = sqrt(v[i] + 2); // @kept
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Sendrecv_replace(u, 4096, MPI_FLOAT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
      }
      printf("rank %d: %.3f\\n", rank, u[0] + v[0]);
      MPI_Finalize();
    }
"""
MPIRUN = ("mpirun", "--oversubscribe", "-n", "2")
ALLOWED = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_btl": "self,vader"}


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("ring"))
    workspace.write("ring.c", RING)
    workspace.build("ring.c", compiler="mpicc")
    return workspace


def assert_is_merged(ring):
    loops, program = ring.loops(), ring.report()["program"]
    assert (loops["sent"]["calls"], loops["sent"]["iterations"], loops["sent"]["flop"]) == (100, 45e6, 90e6)
    assert program["baseline"] == "2 ranks" and program["rank_times_s"][1] > program["rank_times_s"][0]
    assert loops["sent"]["imbalance"] > 1.2 and loops["sent"]["dependency_type"] == "Parallel: Proven"
    return loops


def test_the_launcher_after_offlens(ring):
    done = ring.offlens("--collect=offload", "--", *MPIRUN, "./app", environment=ALLOWED)
    assert done.stdout.count("rank 1: 4.000") == 2 and "the slowest" in done.stdout
    loops = assert_is_merged(ring)
    assert loops["steps"]["estimate"] is None and not loops["steps"]["offloaded"]
    ring.offlens("--collect=projection", "--enforce-offloads", f"--select={loops['sent']['id']},{loops['kept']['id']}")
    moved = {name: ring.loops()[name]["estimate"]["with_reuse"]["from_device_bytes"] for name in ("sent", "kept")}
    assert moved == {"sent": 2 * 50 * 4 * 4096, "kept": 2 * 4096}  # each rank's messages, and a page for `v[0]`

    ring.offlens("--collect=projection", "--ranks-per-gpu=1")
    alone = ring.loops()["sent"]["estimate"]
    assert alone["time_s"] == pytest.approx(loops["sent"]["estimate"]["time_s"] / 2, rel=0.02)
    assert ring.report()["program"]["baseline"] == "1 core"


def test_offlens_as_the_ranks(ring, tool):
    command = [*MPIRUN, sys.executable, "-m", "offlens", "--collect=offload", "--", "./app"]
    assert tool(*command, cwd=ring.folder, env=os.environ | ALLOWED).count("Whole program") == 1
    assert_is_merged(ring)


def test_the_setting_starts_every_run(ring):
    ring.write("submit", f'#!/bin/sh\necho submitted\nexec {" ".join(MPIRUN)} "$@"\n').chmod(0o755)
    settings = ring.write("offlens.toml", 'program = ["./app"]\nlauncher = "./submit"\n')
    try:
        printed = ring.offlens("--collect=offload", environment=ALLOWED).stdout
        steps = ring.loops()["steps"]["id"]
        printed += ring.offlens("--collect=dependencies", f"--select={steps}", environment=ALLOWED).stdout
    finally:
        settings.unlink()
    assert assert_is_merged(ring)["steps"]["checked_calls"] == 2 and printed.count("submitted") == 3


def test_a_part_lies_between_collective_calls(ring):
    ring.offlens("--collect=offload", "--duration=1e-9", "--", *MPIRUN, "./app", environment=ALLOWED)
    assert (ring.loops()["sent"]["calls"], ring.loops()["sent"]["iterations"]) == (2, 9e5)
