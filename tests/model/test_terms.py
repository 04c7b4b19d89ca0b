"""The terms for atomics and latencies, against what cards and compilers were seen to do."""

import pytest

from offlens.model.constants import FITTED
from offlens.model.execution import kernel_times
from offlens.model.limiters import Limiter
from offlens.model.table import KernelTable
from offlens.plan.options import PlanOptions
from offlens.plan.program import plan_program
from offlens.store.project import Project
from offlens_devices import load_device
from workspace import Workspace

N = 1 << 18
SOURCE = f"""
#include <math.h>
#include <stdlib.h>
enum {{ N = {N}, SIDE = 512 }};
int at[N], bell[N], count[N];
double mass[N], wide[SIDE * SIDE], x[SIDE], y[SIDE];
float narrow[SIDE * SIDE], out[SIDE];
int main(int argc, char **argv) {{
  int one = argc - 1;
  for (int i = 0; i < N; i++) at[i] = lrand48() % N, bell[i] = i % 4096 ? 1000 + at[i] % 512 : at[i] % 2048;
  for (int i = 0; i < N; i++) count[at[i]] += 1; // @atomic spread
  for (int i = 0; i < N; i++) count[at[i] & 255] += 1; // @atomic 256
  for (int i = 0; i < N; i++) count[at[i] & 2047] += 1; // @atomic 2048
  for (int i = 0; i < N; i++) count[bell[i]] += 1; // @atomic crowded
  for (int i = 0; i < N; i++) count[at[i] & one] += 1; // @atomic one int
  for (int i = 0; i < N; i++) mass[at[i] & one] += 1; // @atomic one double
  for (int i = 0; i < N; i++) count[one] += 1; // @atomic known int
  for (int i = 0; i < SIDE; i++) {{ // @floats
    float sum = 0;
    for (int j = 0; j < SIDE; j++) sum += narrow[j * SIDE + i];
    out[i] = sum;
  }}
  for (int i = 0; i < SIDE; i++) {{ // @doubles
    double sum = 0;
    for (long j = 0; j < SIDE; j++) sum += wide[j * SIDE + i] * x[j];
    y[i] = sum;
  }}
  for (int i = 0; i < SIDE; i++) {{ // @roots
    float sum = 0;
    for (int j = 0; j < SIDE; j++) sum += sqrtf(narrow[j * SIDE + i]);
    out[i] = sum;
  }}
}}
"""


@pytest.fixture(scope="module")
def limiter_s(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("terms"))
    ids = {name: loop["id"] for name, loop in workspace.analyse("terms.c", SOURCE, "--accuracy=medium").items()}
    atomic = frozenset(loop for name, loop in ids.items() if name.startswith("atomic"))
    profile = Project(workspace.folder / ".offlens").load().profile
    plan = plan_program(profile, PlanOptions(set_parallel=atomic, use_atomics=atomic), None)
    kernels = {plan.loop_of(at): kernel for at, kernel in enumerate(plan.kernels)}

    def time_s(name, limiter, **changes):
        device = load_device("h100").with_values(changes, "test")
        return kernel_times(KernelTable([kernels[ids[name]]]), device, FITTED).limiters[limiter].item()

    return time_s


@pytest.mark.parametrize(
    ("name", "measured_ns"),  # per update, on an H100
    [("spread", 0.016), ("256", 0.211), ("one int", 0.733), ("one double", 1.757), ("known int", 0.023)],
)
def test_an_atomic_update_costs_about_what_was_measured(limiter_s, name, measured_ns):
    assert 1 / 1.5 < 1e9 * limiter_s(f"atomic {name}", Limiter.ATOMICS) / N / measured_ns < 1.5


def test_updates_that_crowd_in_a_part_of_their_span_queue_for_longer(limiter_s):
    assert limiter_s("atomic crowded", Limiter.ATOMICS) > 2 * limiter_s("atomic 2048", Limiter.ATOMICS)


def test_fewer_loads_are_in_flight_where_each_takes_more_registers(limiter_s):
    assert limiter_s("doubles", Limiter.LATENCIES) > 2.5 * limiter_s("floats", Limiter.LATENCIES)
    assert limiter_s("doubles", Limiter.LATENCIES) > 1.5 * limiter_s("doubles", Limiter.LATENCIES, Load_registers=64)


def test_no_load_passes_the_branch_in_a_square_root(limiter_s):
    assert limiter_s("roots", Limiter.LATENCIES) > 6 * limiter_s("floats", Limiter.LATENCIES)
