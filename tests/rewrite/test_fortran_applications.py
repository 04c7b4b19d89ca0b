"""One command ports a whole program in Fortran, with its build, and the port keeps its promise."""

import json
import os
import shutil
import subprocess

import pytest

from workspace import Workspace

pytestmark = pytest.mark.tools

FILES = {
    "Makefile": """
        FFLAGS = -O2 -g
        app: plate.o solver.o main.o clock.o
        \tgfortran $^ -o $@
        %.o: %.f90
        \tgfortran $(FFLAGS) -c $<
    """,
    "clock.c": "void tick_(int *ticks) { ++*ticks; }\nvoid count_one(int *ticks) { ++*ticks; }",
    "plate.f90": """
        module plate
          integer, parameter :: n = 300
          real(8), allocatable :: heat(:, :), next(:, :)
        contains
          pure real(8) function mixed(a, b)
            real(8), intent(in) :: a, b
            mixed = sqrt(a * b) + exp(-a) / 100
          end function
        end module
    """,
    "solver.f90": """
        module solver
          use plate
          private
          public :: start, advance, report
        contains
          subroutine start
            allocate (heat(n, n), next(n, n), source=1d0)
            heat(1, 5) = 9
          end subroutine
          subroutine advance
            implicit none
            integer :: i, j
            real :: half
            real(8) :: source(n, n), large(1000, 2000)
            common /sources/ source
            call random_number(large(:9, n))
            half = min(0.5d0, 1 + large(9, n))
            do j = 2, n - 1 ! @relax
              do i = 2, n - 1
                next(i, j) = mixed(heat(i - 1, j), heat(i, j + 1)) + source(i, j)
              end do
            end do
            heat(2:n - 1, 2:n - 1) = (heat(2:n - 1, 2:n - 1) + next(2:n - 1, 2:n - 1)) * half
          end subroutine
          subroutine report(step)
            integer :: step
            if (mod(step, 100) == 0) print *, heat(2, 5)
          end subroutine
        end module
    """,
    "main.f90": """
        program main
          use solver
          real(8) :: source(300, 300)
          common /sources/ source
          integer :: ticks = 0, chain(4000) = 1
          interface
            subroutine tock(ticks) bind(c, name='count_one')
              integer :: ticks
            end subroutine
          end interface
          call start
          call random_number(source(1, 1))
          source(2, 5) = 0.01d0
          do istep = 1, 200
            call advance
            call tick(ticks)
            call tock(ticks)
            call report(istep)
          end do
          do i = 2, 4000 ! @chain
            chain(i) = chain(i - 1) + 1
          end do
          print *, ticks
        end program
    """,
}


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("plate"))
    for name, text in FILES.items():
        workspace.write(name, text)
    workspace.offlens("--capture-build", "--", "make")
    workspace.offlens("--collect=offload", "--", "./app")
    return workspace


def test_the_port_moves_what_was_promised(plate):
    port = json.loads(plate.offlens("--rewrite=openmp", "--verify", "--format=json").stdout)
    verification, promise = port["verification"], plate.report()["program"]
    assert all("gfortran cannot build OpenMP target for A100" in warning for warning in port["warnings"])
    assert not verification["problems"] and "separate memory" in verification["device"]
    assert port["build"] == {"command": "sh offlens_openmp.sh", "program": "offlens_openmp_build/app"}
    assert [(loop["calls"], loop["launches"]) for loop in verification["loops"]] == [(200, 200)] * 2
    assert all(loop["compared_calls"] for loop in verification["loops"])
    assert verification["traffic"]["launches"] == promise["launches"] == 400
    moved, promised = (own["to_device_bytes"] + own["from_device_bytes"] for own in (verification["traffic"], promise))
    assert moved == pytest.approx(promised, rel=0.2) and moved < 7 * 300 * 300 * 8


def test_a_wrong_loop_is_found_though_the_output_does_not_show_it(plate):
    chain = plate.loops()["chain"]["id"]
    options = ("--rewrite=openmp", f"--select={chain}", f"--set-parallel={chain}", "--verify")
    done = plate.offlens(*options, environment={"OMP_NUM_THREADS": "4"}, status=1)
    assert "`chain` holds" in done.stderr and "where the serial loop gave" in done.stderr


IN_A_NAMELIST = """
    program main
      real(8) :: field(20000) = 1
      namelist /state/ field
      do istep = 1, 20
        do i = 1, 20000 ! @heavy
          do k = 1, 50
            field(i) = exp(-field(i))
          end do
        end do
      end do
      print *, field(7)
    end program
"""


def test_the_report_counts_the_copies_of_an_array_that_cannot_stay(workspace):
    workspace.write("listed.f90", IN_A_NAMELIST)
    workspace.offlens("--collect=offload", "--", "listed.f90")
    promise = workspace.report()["program"]
    assert workspace.loops()["heavy"]["offloaded"]
    assert promise["to_device_bytes"] == promise["from_device_bytes"] == pytest.approx(20 * 20000 * 8, rel=0.01)


def test_output_in_a_loop_is_described_and_not_named(workspace):
    workspace.write("loud.f90", IN_A_NAMELIST.replace("do k = 1, 50", "if (i == 1) print *, i\n do k = 1, 50"))
    report = workspace.offlens("--collect=offload", "--", "loud.f90").stdout
    assert "It calls Fortran's I/O library, which cannot run on a GPU." in report


def test_a_port_says_when_the_analysed_input_has_changed(workspace):
    reading = "integer :: order(20000); open (9, file='order.txt'); read (9, *) order"
    source = IN_A_NAMELIST.replace("namelist /state/ field", reading)
    workspace.write("listed.f90", source.replace("field(i)", "field(order(i))"))
    workspace.write("order.txt", "".join(f"{at}\n" for at in range(20000, 0, -1)))
    workspace.offlens("--collect=offload", "--", "listed.f90")
    assert workspace.loops()["heavy"]["offloaded"]
    workspace.write("order.txt", "1\n" * 20000)
    assert "order.txt has changed since" in workspace.offlens("--rewrite=openmp", status=1).stderr


def test_of_two_languages_the_one_with_more_time_is_ported(workspace):
    workspace.write("main.f90", IN_A_NAMELIST.replace("namelist /state/ field", "call warm(field)"))
    loop = "for (int i = 0; i < 20000; ++i) for (int k = 0; k < 100; ++k) a[i] = exp(-a[i]);"
    workspace.write("warm.c", f"#include <math.h>\nvoid warm_(double *a) {{\n{loop}\n}}\n")
    workspace.offlens("--capture-build", "--", "sh", "-c", "gcc -O2 -g -c warm.c && gfortran -O2 -g main.f90 warm.o")
    workspace.offlens("--collect=offload", "--", "./a.out")
    port = json.loads(workspace.offlens("--rewrite=openmp", "--format=json").stdout)
    assert workspace.loops()["heavy"]["id"] in port["loops"]
    assert [os.path.basename(own["file"]) for own in port["left_out"]] == ["warm.c"]
    assert workspace.report()["program"]["launches"] == port["promise"]["launches"] == 20
    assert "warm.c" in workspace.offlens("--rewrite=sycl").stdout


@pytest.mark.skipif(not shutil.which("gfortran-nvptx"), reason="needs GCC's offload compiler")
def test_the_build_links_for_an_nvidia_device_and_the_old_one_still_works(plate, tmp_path):
    options = ("--rewrite=openmp", "--format=json", "--port-compiler=gfortran-nvptx")
    port, copy = json.loads(plate.offlens(*options).stdout), shutil.copytree(plate.folder, tmp_path / "copy")
    for file in port["files"]:
        path = copy / os.path.relpath(file["path"], plate.folder)
        lines = path.read_text().splitlines(keepends=True) if path.exists() else []
        for edit in reversed(file["edits"]):
            lines[edit["start_line"] - 1 : edit["end_line"] - 1] = [edit["text"]]
        path.write_text("".join(lines))
    subprocess.run(f"{port['build']['command']} && make", shell=True, cwd=copy, check=True, capture_output=True)
    assert b".visible .entry" in (copy / port["build"]["program"]).read_bytes()
    programs = (plate.folder / "app", copy / "app", copy / port["build"]["program"])
    assert len({subprocess.run(program, capture_output=True, check=True).stdout for program in programs}) == 1
