"""Arrays stay on the device in ports of Fortran. The ports run where the device's memory is really another."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from fortran_programs import FortranProgram
from offlens.kernel.kernel import Memory
from offlens.kernel.refusal import Refusal
from offlens.rewrite.back_ends import BACK_ENDS
from offlens.rewrite.verify import separate_memory

pytestmark = pytest.mark.tools

PROGRAMS = Path(__file__).parent / "fortran_staying"
UPDATE = re.compile(r"(?m)^ *!\$omp target update (?!\w+\(p\)).*$")  # those of `p` are for a test that never fails


class Trial:
    def __init__(self, folder, name, back_end="openmp"):
        self._folder, self._flag = folder, BACK_ENDS[back_end].compile_flags[0]
        program = FortranProgram(folder, (PROGRAMS / name).read_text(), name=name)
        self.port = program.port(program.marked(back_end), back_end, keeps=True)
        self.text = self.port.changes[0].after.decode()
        self._variables = separate_memory.variables(folder / "device", os.environ)
        self.expected = self.printed(self.build(program.path.read_text()))

    def build(self, text, *options):
        (self._folder / "trial.f90").write_text(text)
        done = subprocess.run(["gfortran", "-w", *options, "trial.f90"], cwd=self._folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return self._folder / "a.out"

    def for_device(self, text):
        return self.build(text, self._flag, "-foffload=disable")

    def printed(self, program, *arguments):
        environment = {**os.environ, **self._variables, "OMP_NUM_THREADS": "2"}
        done = subprocess.run([program, "9", *arguments], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @property
    def staying(self):
        return set(re.search(r"device: (.*?)\.", self.port.notes[0])[1].split(", "))


@pytest.mark.parametrize("back_end", ["openmp", "openacc"])
def test_arrays_stay_while_the_host_touches_them(tmp_path, back_end):
    trial = Trial(tmp_path, "host_code.f90", back_end)
    assert trial.printed(trial.for_device(trial.text)) == trial.expected
    assert trial.printed(trial.build(trial.text, "-fcheck=all")) == trial.expected
    assert not [warning for warning in trial.port.warnings if "cannot stay" in warning]
    assert {"printed", "g%u", "g%v", "unnamed", "shared", "old", "new", "work", "pointed"} <= trial.staying


def test_every_update_is_needed(tmp_path):
    """One build serves all: the second argument says which update to leave out."""
    trial, numbers = Trial(tmp_path, "host_code.f90"), iter(range(1, 100))
    switched = UPDATE.sub(lambda found: f"{found[0]} if(left_out() /= {next(numbers)})", trial.text)
    count = next(numbers) - 1
    switch = """
        module switch
        contains
          integer function left_out()
            character(8) :: word
            call get_command_argument(2, word)
            read (word, *) left_out
          end function
        end module
    """
    text = re.sub(r"(?m)^(module state|program host_code)$", r"\1\n  use switch", switched)
    program = trial.for_device(switch + text)
    assert count >= 15 and trial.printed(program, "0") == trial.expected
    unnoticed = [number for number in range(1, count + 1) if trial.printed(program, str(number)) == trial.expected]
    assert unnoticed == []


@pytest.mark.parametrize("back_end", ["openmp", "openacc"])
def test_an_array_that_no_update_can_serve_is_copied_around_each_kernel(tmp_path, back_end):
    trial = Trial(tmp_path, "obstacles.f90", back_end)
    assert trial.printed(trial.for_device(trial.text)) == trial.expected
    reasons = {name: text for text in trial.port.warnings for name in re.findall(r"`(\S+)`", text.partition(":")[0])}
    wanted = {"regrown": "another shape", "listed": "namelist", "addressed": "c_loc"}
    wanted |= {"sliced": "both on the host", "finalised": "`clean`"}
    for name, words in wanted.items():
        assert words in reasons[name]
    assert {"jumped", "table", "original%u"} <= trial.staying and trial.staying.isdisjoint(wanted)


@pytest.mark.parametrize("back_end", ["openmp", "openacc"])
def test_the_arrays_of_all_tiles_stay(tmp_path, back_end):
    trial = Trial(tmp_path, "tiles.f90", back_end)
    assert trial.printed(trial.for_device(trial.text)) == trial.expected
    assert trial.staying == {"tiles%field%u", "tiles%field%marks"} and not trial.port.warnings
    tally, all_tiles_bytes = separate_memory.tally(tmp_path / "device"), 3 * 1000 * 8
    assert tally.launches == 3 * 31 and tally.from_device_bytes == pytest.approx(7 / 3 * all_tiles_bytes, rel=0.01)
    assert trial.printed(trial.build(trial.text, "-fcheck=all", "-std=f2008")) == trial.expected


def test_a_ported_program_gets_no_further_kernel(tmp_path):
    ported = Trial(tmp_path, "host_code.f90").text.replace("! port", "").replace("do i = 2, n", "do i = 2, n ! port")
    program = FortranProgram(tmp_path, ported.replace("swept(i - 1)", "1"))
    with pytest.raises(Refusal, match="keeps data on the device already"):
        program.port(program.marked("openmp"), keeps=True)


def test_unified_memory_needs_no_regions(tmp_path):
    program = FortranProgram(tmp_path, (PROGRAMS / "host_code.f90").read_text())
    port = program.port(program.marked("openmp"), keeps=True, memory=Memory.SHARED)
    text = port.changes[0].after.decode()
    assert text.count("!$omp requires unified_shared_memory") == 2 and "target data" not in text
    assert "GCC 12 rejects it" in port.notes[0]
