"""The front ends against brute force, on generated nests. `--nests=1000` runs the long version.

They are asked for every loop as if a run had found it parallel, so no verdict of the profile shields them.
"""

import random
from collections import Counter

import pytest

from fortran_programs import OPENMP, FortranProgram
from offlens.kernel.c.planning import make_kernels
from offlens.kernel.c.sources import Sources
from offlens.kernel.refusal import Refusal
from offlens.kernel.request import Options, Request, Trust
from offlens.measured.findings import Private, Reduction
from offlens.measured.profile import Compilation, Loop, Program
from oracle import host
from oracle.brute_force import READ, WRITE, by_place, has_dependence, run
from oracle.nests import generate, random_input
from oracle.printing import CSource, FortranSource
from oracle.races import race

pytestmark = pytest.mark.slow


PER_PROGRAM, INPUTS = 100, 12


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(max(metafunc.config.getoption("nests") // PER_PROGRAM, 1)))


def ranges(nest):
    """Returns the labels of each loop alone, and of the outer one with an inner one that ends its body."""
    wanted = [(loop.label,) for loop in (nest, *nest.inner)]
    if nest.inner and nest.inner[-1] is nest.body[-1]:
        wanted.append((nest.label, nest.inner[-1].label))
    return wanted


def findings(calls):
    """Returns the reductions and temporaries that a run would report, if these were all the calls that it saw."""
    histories = {}
    for call in calls:
        for by_item in by_place(call.work_items()).values():
            if len(by_item) > 1:
                for events in by_item.values():
                    histories.setdefault(events[0].name, []).append([event.action for event in events])
    reductions, private = [], []
    for name, own in histories.items():
        actions = {action for history in own for action in history}
        if len(actions) == 1 and not actions & {READ, WRITE}:
            reductions.append(Reduction(name, *actions))
        elif all(history[0] == WRITE for history in own):
            private.append(Private(name, used_after=name != "w"))
    return {"reductions": tuple(reductions), "private": tuple(private)}


class C:
    may_alias = True

    def __init__(self, folder, nests):
        self.source, path = CSource(nests, keeps_values=False), str(folder / "nests.c")
        (folder / "nests.c").write_text(self.source.text)
        labels = [loop.label for nest, _ in nests for loop in (nest, *nest.inner)]
        self._ids = {label: id for id, label in enumerate(labels, 1)}
        lines = [self.source.line_of[label] for label in labels]
        loops = tuple(Loop(id, path, line, 1, 0, line, 1, "", False) for id, line in enumerate(lines, 1))
        self._sources = Sources(Program("", {}, loops, (), (), (Compilation(path, False, "", (), (path,)),)))

    def ask(self, labels, found):
        """Returns the Kernel, and a function that says how the host keeps a call from it, if it does."""
        wanted = tuple(self._ids[label] for label in labels)
        kernel = make_kernels(self._sources, Request(wanted[0], wanted, Trust.ONE_INPUT, **found), Options(OPENMP))[0]
        compared = {cell.label.lower() for cell in kernel.may_overlap if hasattr(cell, "label")}

        def exclusion(call):
            if not host.passes_tests(kernel, call.variables):
                return "tested"
            if host.scan_finds_clash(kernel, call.variables):
                return "scanned"
            for by_item in by_place(call.work_items()).values():
                events = [event for own in by_item.values() for event in own]
                if len(compared.intersection(event.name for event in events)) > 1:
                    return "overlapping"
            return None

        return kernel.stated, exclusion


class Fortran:
    may_alias = False

    def __init__(self, folder, nests):
        self.source = FortranSource(nests, keeps_values=False)
        self._program = FortranProgram(folder, self.source.text)

    def ask(self, labels, found):
        kernel = self._program.kernel(*labels, **found)

        def exclusion(call):
            return None if all(host.holds_in_fortran(test, call.variables) for test in kernel.tests) else "tested"

        return kernel, exclusion


def compare(language, folder, seed):
    """Returns a tally of kernels and of launches, once each launch has been checked."""
    nests, rng, tally = generate(seed, PER_PROGRAM, language.may_alias), random.Random(seed), Counter()
    front_end = language(folder, nests)
    for nest, given in nests:
        inputs = [given, *(random_input(rng, language.may_alias) for _ in range(INPUTS))]
        runs = [run(nest, chosen).calls() for chosen in inputs]
        for labels in ranges(nest):
            calls = [[call for call in own if call.label == labels[0]] for own in runs]
            try:
                kernel, exclusion = front_end.ask(labels, findings(calls[0]))
            except Refusal:
                is_dependent = any(has_dependence(call) for own in calls for call in own)
                tally["refused, dependent" if is_dependent else "refused, parallel"] += 1
                continue
            tally["accepted"] += 1
            tally["collapsed"] += len(kernel.nest) > 1
            tally["with atomics"] += bool(kernel.accumulations)
            for chosen, own in zip(inputs, calls, strict=True):
                for call in own:
                    wrong = race(kernel, call.work_items(len(kernel.nest)), front_end.source.line_of)
                    excluded = exclusion(call)
                    assert excluded or not wrong, f"{labels} has a race in {wrong} for {chosen}: {nest}"
                    tally[f"launches {excluded or 'made'}"] += 1
    print(dict(tally))
    return tally


def test_no_kernel_of_c_has_a_race(tmp_path, seed):
    tally = compare(C, tmp_path, seed)
    assert tally["accepted"] > 100 and tally["accepted"] > 5 * tally["refused, parallel"]
    assert tally["launches made"] > 2 * (tally["launches tested"] + tally["launches scanned"])
    assert all(tally[kind] for kind in ("collapsed", "with atomics", "launches tested", "launches scanned"))


def test_no_kernel_of_fortran_has_a_race(tmp_path, seed):
    tally = compare(Fortran, tmp_path, seed)
    assert tally["accepted"] > 100 and tally["accepted"] > 2 * tally["refused, parallel"]
    assert tally["collapsed"] and tally["with atomics"] and 0 < 2 * tally["launches tested"] < tally["launches made"]
