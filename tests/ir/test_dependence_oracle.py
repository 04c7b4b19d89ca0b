"""Both dependence analyses against brute force, on generated nests. `--nests=5000` runs the long version."""

import random
from collections import Counter

import pytest

from oracle.brute_force import dependent_loops
from oracle.nests import generate, random_input
from oracle.printing import CSource, FortranSource

pytestmark = pytest.mark.slow


C_NESTS, FORTRAN_NESTS = 100, 40  # in a program
OTHER_INPUTS = 12


def pytest_generate_tests(metafunc):
    programs = max(metafunc.config.getoption("nests") // C_NESTS, 1)
    if metafunc.function is test_no_fortran_loop_with_a_dependence_is_called_parallel:
        programs = max(programs // 2, 1)  # flang is slow
    metafunc.parametrize("seed", range(programs))


def is_parallel(loop):
    return loop["dependency_type"].startswith("Parallel") and not loop["dependency_type"].endswith("Assumed")


def compare(nests, without_run, with_run, other_input):
    """Returns a tally of the loops that repeat, once each verdict has been checked."""
    tally = Counter()
    for nest, given in nests:
        dependent, repeating = dependent_loops(nest, given)
        for other in (other_input() for _ in range(OTHER_INPUTS)):
            for label in dependent_loops(nest, other)[0] & without_run.keys():
                proved = is_parallel(without_run[label]) and without_run[label]["dependency_basis"] == "proof"
                assert not proved, f"{label} is proved parallel, but is dependent for {other}"
        for label in repeating:
            for loops in (without_run, with_run):
                assert not (label in dependent and is_parallel(loops[label])), f"{label} is dependent for {given}"
            tally["dependent" if label in dependent else "parallel"] += 1
            tally["found"] += is_parallel(with_run[label])
            tally["found without a run"] += is_parallel(without_run[label])
    print(dict(tally))
    return tally


def test_no_loop_with_a_dependence_is_called_parallel(workspace, seed):
    nests, rng = generate(seed, C_NESTS), random.Random(seed)
    without_run = workspace.analyse("nests.c", CSource(nests).text, "--accuracy=low")
    tally = compare(nests, without_run, workspace.check(), lambda: random_input(rng))
    assert tally["dependent"] > 20 and tally["found"] > 0.7 * tally["parallel"] and tally["found without a run"] > 5


@pytest.mark.tools
def test_no_fortran_loop_with_a_dependence_is_called_parallel(workspace, seed):
    nests, rng = generate(seed, FORTRAN_NESTS, may_alias=False), random.Random(seed)
    workspace.write("nests.f90", FortranSource(nests).text)
    workspace.offlens("--collect=offload", "--accuracy=low", "--", "nests.f90")
    without_run = workspace.loops()
    ids = ",".join(str(loop["id"]) for loop in without_run.values())
    workspace.offlens("--collect=dependencies", f"--mark-up-list={ids}", "--", "nests.f90")
    tally = compare(nests, without_run, workspace.loops(), lambda: random_input(rng, may_alias=False))
    assert tally["dependent"] > 5 and tally["found"] > 0.7 * tally["parallel"] and tally["found without a run"] > 5
