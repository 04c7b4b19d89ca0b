"""The chosen regions are the best of all, by the figure that the report gives."""

import itertools
from dataclasses import replace

import pytest

from model.generated_profiles import generated_profile
from offlens.kernel.kernel import Memory
from offlens.model import cut
from offlens.model.model import Model
from offlens.model.options import ModelOptions
from offlens.plan.options import PlanOptions
from offlens.plan.program import plan_program
from offlens.report.summary import projection_text
from offlens_devices import load_device

DEVICE = load_device("v100").with_values({"Startup_time": 1e-12}, "test")  # regions are chosen without it
CHOICES = (ModelOptions(memory=Memory.SHARED), ModelOptions(memory=Memory.COPIES), ModelOptions(reuse=False))


def generated(seed, loop_count):
    return Model(plan_program(generated_profile(seed, loop_count), PlanOptions(), None))


def least_time_s(model, options):
    """Forces each set of parallel loops in turn, of which none runs in another."""
    plan, tree = model.plan, model.plan.tree
    loops = [loop for loop in model.kernels if plan.verdicts[loop].is_parallel]
    nested = set()
    for index, instance in enumerate(tree.instances):
        nested |= {(tree.instances[outer].loop, instance.loop) for outer in tree.ancestors(index)}
    times_s = []
    for count in range(len(loops) + 1):
        for chosen in itertools.combinations(loops, count):
            if nested.isdisjoint(itertools.permutations(chosen, 2)):
                forced = replace(options, enforce=True, selection=frozenset(chosen))
                times_s.append(model.evaluate(DEVICE, forced).program.estimated_time_s)
    return min(times_s)


@pytest.mark.slow
def test_generated_programs_get_the_optimum(monkeypatch):
    region_counts = []
    for seed in range(60):
        model, options = generated(seed, 9), CHOICES[seed % len(CHOICES)]
        least_s = least_time_s(model, options)
        for most_tried in (0, 1 << 30):  # by minimum cuts, and by trying all
            monkeypatch.setattr(cut, "_MOST_TRIED", most_tried)
            program = model.evaluate(DEVICE, options).program
            assert (program.estimated_time_s, program.search_gap_s) == (pytest.approx(least_s, rel=1e-5), 0), seed
        region_counts.append(len(program.regions))
    assert sum(count > 1 for count in region_counts) > 15


def test_a_search_that_is_cut_short_states_how_far_it_may_be_from_the_optimum(monkeypatch):
    monkeypatch.setattr(cut, "_MOST_TRIED", 0)
    models, options, short = [generated(seed, 12) for seed in range(10)], CHOICES[0], 0
    least_times_s = [model.evaluate(DEVICE, options).program.estimated_time_s for model in models]
    monkeypatch.setattr(cut, "_MOST_CUTS", 2)
    for model, least_s in zip(models, least_times_s, strict=True):
        projection = model.project(DEVICE, options)
        time_s, gap_s = projection.program.estimated_time_s, projection.program.search_gap_s
        assert time_s - gap_s - 1e-6 <= least_s <= time_s + 1e-6
        assert ("cut short" in " ".join(projection_text(projection, model.plan.profile))) == (gap_s > 0)
        short += gap_s > 0
    assert short


def hydrodynamics(nest_count):
    """Each nest of a time step reads three of 16 fields and writes a fourth. Every third only sets a boundary."""
    lines = ["#include <stdio.h>", "#include <stdlib.h>", "static double *f[16];"]
    for nest in range(nest_count):
        a, b, c, d = (f"f[{(nest * 5 + offset) % 16}]" for offset in (0, 3, 7, 12))
        lines.append(f"__attribute__((noinline)) void nest{nest}(int n) {{")
        lines.append(f"  double *restrict a = {a}, *restrict b = {b}, *restrict c = {c}, *restrict d = {d};")
        if nest % 3:
            lines.append(f"  for (int i = n; i < n * n - n; i++) a[i] = (b[i - n] + c[i + 1] + d[i]) / 3; // @{nest}")
        else:
            lines.append(f"  for (int i = 0; i < n; i++) a[i * n] = b[i * n + 1]; // @{nest}")
        lines.append("}")
    lines.append("int main(int count, char **arguments) {\n  int n = 300 + count;")
    lines += [f"  f[{field}] = calloc(n * n, sizeof(double));" for field in range(16)]
    lines.append("  for (int step = 0; step < 100; step++) {")
    lines += [f"    nest{nest}(n);" for nest in range(nest_count)]
    lines.append('    if (step % 50 == 0) printf("%g\\n", f[3][n + 1]);\n  }\n}')
    return "\n".join(lines)


@pytest.mark.slow
def test_many_small_nests_over_shared_arrays_are_all_offloaded(workspace):
    loops = workspace.analyse("hydro.c", hydrodynamics(87))
    program = workspace.report()["program"].get("with_ports_by_hand") or workspace.report()["program"]
    assert len(loops) == 87 and all(loop["offloaded"] and loop["portable"] is not None for loop in loops.values())
    assert (program["launches"], program["search_gap_s"]) == (8700, 0)
    assert program["to_device_bytes"] + program["from_device_bytes"] == pytest.approx(16 * 8 * 301**2, rel=0.02)
