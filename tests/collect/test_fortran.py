"""Fortran that gfortran or flang built, counted with flang."""

import json
import os
import shutil
import sys

import pytest

from offlens.build.toolchain import PACKAGE
from workspace import kinds, reductions

pytestmark = pytest.mark.tools

FILES = {
    "sizes.f90": """
        module sizes
          integer, parameter :: n = 400
        end module
    """,
    "grid.F90": """
        module grid
          use sizes
          implicit none
        contains
          subroutine relax(u, v)
            real(8), intent(in) :: u(:, :)
            real(8), intent(inout) :: v(:, :)
            integer :: i, j
            do j = 2, n - 1 ! @columns
              do i = 2, n - 1 ! @rows
                v(i, j) = WEIGHT * (u(i - 1, j) + u(i + 1, j) &
                                  + u(i, j - 1) + u(i, j + 1))
              end do
            end do
          end subroutine
        end module
    """,
    "old.f": """
        C     FIXED FORM
              SUBROUTINE SCAN(A, N, S)
              REAL*8 A(N), S
              DO 10 I = 2, N ! @scan
                A(I) = A(I) / 2 +
             &    A(I - 1) / 2
           10 CONTINUE
              DO 20 I = 1, N ! @total
           20   S = S + A(I)
              END
    """,
    "twice.c": """
        void twice(double *a, int n) {
          for (int i = 0; i < n; ++i) a[i] *= 2; // @twice
        }
    """,
    "main.f90": """
        program heat
          use grid
          interface
            subroutine twice(a, n) bind(c)
              real(8) :: a(*)
              integer, value :: n
            end subroutine
          end interface
          real(8), allocatable :: u(:, :), v(:, :), w(:)
          real(8) :: s = 0
          integer :: order(n)
          allocate (u(n, n), w(n))
          u = 1 ! @fill
          v = u
          do istep = 1, 300 ! @steps
            call relax(u, v)
            u = v ! @copy
          end do
          do concurrent (i = 1:n) ! @concurrent
            w(i) = sqrt(u(i, 2)) + i
            order(i) = mod(7 * i, n) + 1
          end do
          do i = 1, n ! @scatter
            u(order(i), 3) = w(i)
          end do
          call scan(w, n, s)
          call twice(w, n)
          s = s + sum(u) ! @sum
          s = s + dot_product(w, w)
          v = matmul(u, u) ! @matmul
          do while (s > 1d5) ! @while
            s = s / 2
          end do
          print '(2f16.2)', s, v(3, 3)
        end program
    """,
}


def built(workspace, tool, compiler):
    entries = []
    for name, text in FILES.items():
        workspace.write(name, text)
        command = [
            "gcc" if name.endswith(".c") else compiler,
            "-O2",
            "-g",
            "-DWEIGHT=0.25d0",
            "-c",
            name,
            "-o",
            f"{name}.o",
        ]
        tool(*command, cwd=workspace.folder)
        entries.append({"directory": str(workspace.folder), "file": name, "arguments": command})
    workspace.write("compile_commands.json", json.dumps(entries))
    tool(compiler, *(f"{name}.o" for name in reversed(FILES)), "-o", "app", cwd=workspace.folder)
    return workspace


@pytest.mark.parametrize("compiler", ["gfortran", "flang-new-19"])
def test_counts_times_and_verdicts(workspace, tool, compiler):
    first, second, *_ = built(workspace, tool, compiler).offlens("--collect=offload", "--", "./app").stdout.split("\n")
    assert first == second
    loops = workspace.check("steps", "scatter")
    counted = {name: (loop["calls"], loop["iterations"], loop["flop"]) for name, loop in loops.items()}
    assert counted["columns"] == (300, 300 * 398, 300 * 398**2 * 4) and counted["rows"][:2] == (300 * 398, 300 * 398**2)
    assert counted["copy"] == (300, 300 * 400, 0) and counted["twice"] == (1, 400, 400)
    assert (counted["sum"][2], counted["matmul"][2], counted["while"][1]) == (160000, 2 * 400**3, 10)
    verdicts = {name: loop["dependency_type"] for name, loop in loops.items()}
    assert all(verdicts[name].startswith("Parallel") for name in ("columns", "rows", "copy", "fill", "scatter", "sum"))
    assert verdicts["concurrent"] == "Parallel: Explicit" and "Assumed" not in verdicts["columns"]
    assert kinds(loops["scan"]) == {("RAW", "a")} and reductions(loops["total"]) == {("s", "+")}
    assert kinds(loops["steps"]) == {("RAW", "u"), ("WAW", "u")} and loops["columns"]["function"] == "relax"
    assert loops["steps"]["function"] == "heat" and loops["columns"]["estimate"]["plan"]["work_items"] == 398**2
    assert loops["steps"]["total_time_s"] >= 0.99 * (loops["columns"]["total_time_s"] + loops["copy"]["total_time_s"])


def test_another_installation_may_have_filled_the_cache(workspace, tool, tmp_path_factory):
    other, cache = tmp_path_factory.mktemp("other"), {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}
    shutil.copytree(PACKAGE, other / "offlens")
    filling = "from offlens.build.runtime import fortran_intrinsics; fortran_intrinsics()"
    tool(sys.executable, "-c", filling, cwd=other, env=os.environ | cache)
    built(workspace, tool, "gfortran").offlens("--collect=offload", "--", "./app", environment=cache)
    assert workspace.loops()["copy"]["calls"] == 300


def test_a_changed_module_is_followed_by_those_that_use_it(workspace, tool):
    built(workspace, tool, "gfortran").offlens("--collect=offload", "--", "./app")
    FILES["sizes.f90"], before = FILES["sizes.f90"].replace("400", "100"), FILES["sizes.f90"]
    try:
        built(workspace, tool, "gfortran").offlens("--collect=offload", "--", "./app")
    finally:
        FILES["sizes.f90"] = before
    assert workspace.loops()["columns"]["iterations"] == 300 * 98


def test_without_flang_there_is_a_survey_and_the_c_part_is_counted(workspace, tool, tmp_path_factory):
    tools = tmp_path_factory.mktemp("bin")
    for name in ("gcc", "cc", "as", "ld"):
        os.symlink(shutil.which(name), tools / name)
    done = built(workspace, tool, "gfortran").offlens(
        "--collect=offload", "--", "./app", environment={"PATH": str(tools)}
    )
    loops = workspace.loops()
    assert "apt install flang-19" in done.stderr and loops["twice"]["flop"] == 400
    assert loops["steps"]["total_time_s"] > loops["columns"]["total_time_s"] > 0 and loops["columns"]["flop"] is None


COUNTER_BY_REFERENCE = {
    "tiles.f90": """
        module tiles
          real(8) :: x(1000, 64)
          integer :: n = 64
        end module
        subroutine clear(t)
          use tiles
          integer :: t
          x(:, t) = 0
        end subroutine
        subroutine relax(column)
          real(8) :: column(1000)
          column = 1 / (2 + column)
        end subroutine
    """,
    "main.f90": """
        subroutine step(is_first)
          use tiles
          logical :: is_first
          integer :: t
          if (is_first) then
            do t = 1, n
              call clear(t)
            end do
          end if
          do t = 1, n ! @tiles
            call relax(x(:, t))
          end do
        end subroutine
        program main
          use tiles
          do i = 1, 5
            call step(i == 1)
          end do
          print *, x(9, 9)
        end program
    """,
}


def test_a_counter_that_another_loop_passes_by_reference_is_no_dependence(workspace, tool):
    for name, text in COUNTER_BY_REFERENCE.items():
        workspace.write(name, text)
    tool("gfortran", "-O2", "-g", *COUNTER_BY_REFERENCE, "-o", "app", cwd=workspace.folder)
    workspace.offlens("--collect=offload", "--", "./app")
    assert workspace.loops()["tiles"]["dependencies"] == []
    assert workspace.check("tiles")["tiles"]["dependency_type"] == "Parallel: Workload"


ARRAY_STATEMENTS = """
    module fields
      type field
        integer :: n
        real(8), allocatable :: density(:, :), source(:, :)
      end type
    contains
      subroutine advance(f, cube, x)
        type(field) :: f
        real(8) :: cube(:, :, :), x
        real(8), allocatable :: fresh(:, :)
        f%density(1:f%n, :) = 0.9d0 * f%density(1:f%n, :) + f%source ! @component
        f%density(-1:0, :) = f%density(f%n - 1:f%n, :) ! @halo
        cube(2:, :, :) = cube(:size(cube, 1) - 1, :, :) + 1 ! @shifted
        fresh = 2 * f%source ! @allocating
        x = x + maxval(abs(f%density)) ! @expression
        x = x + sum(cube(2:9, :, ::2)) ! @section
        x = x + minval(fresh) + sum(int(f%source)) ! @two
      end subroutine
      subroutine bounds(x_min, x_max, n, a)
        integer :: x_min, x_max
        real(8) :: a(x_min - 2:x_max + 2, n)
        do k = 1, n ! @lower bounds
          do j = x_min, x_max
            a(j, k) = a(j, k) / 2 + j
          end do
        end do
      end subroutine
    end module
    program statements
      use fields
      type(field) :: f
      real(8) :: cube(20, 30, 40) = 1, x = 0
      f%n = 100
      allocate (f%density(-1:102, 100), f%source(100, 100))
      f%density = 1; f%source = 2
      do i = 1, 10
        call advance(f, cube, x)
        call bounds(f%n / 100, f%n, f%n, f%density)
      end do
      print '(2f16.4)', x, f%density(0, 7)
    end program
"""


def test_an_array_statement_is_one_nest_without_temporaries(workspace):
    workspace.write("statements.f90", ARRAY_STATEMENTS)
    of_program, of_twin, *_ = workspace.offlens("--collect=offload", "--", "statements.f90").stdout.split("\n")
    assert of_program == of_twin
    loops, every = workspace.loops(), workspace.report()["loops"]
    work_items = {"component": 100 * 100, "halo": 2 * 100, "shifted": 19 * 30 * 40, "allocating": 100 * 100}
    work_items |= {"expression": 104 * 100, "section": 8 * 30 * 20}
    for name, count in work_items.items():
        nest = [loop for loop in every if loop["line"] == loops[name]["line"]]
        assert len(nest) == (3 if name in ("shifted", "section") else 2), name
        assert loops[name]["estimate"]["plan"]["work_items"] == count, name
        assert loops[name]["calls"] == 10 and loops[name]["dependency_type"].startswith("Parallel"), name
    assert loops["component"]["flop"] == 10 * 2 * 100 * 100 and loops["component"]["iterations"] == 10 * 100
    assert reductions(loops["expression"]) == {("maxval", "max")}
    assert loops["expression"]["estimate"]["from_device_bytes"] < 1000
    assert sum(loop["line"] == loops["two"]["line"] for loop in every) == 4
    assert loops["lower bounds"]["dependency_type"] == "Parallel: Proven"
    counts = json.loads((workspace.folder / ".offlens/results.json").read_text())["results"]["profile"]["counts"]
    large = {found["name"] for found in counts["objects"] if found["largest_bytes"] > 1000}
    assert large == {"density", "source", "cube", "fresh"}


WITH_AN_ARGUMENT = """
    subroutine churn(a, total)
      real(8) :: a(50), total
      do i = 1, 20000000 ! @callee
        total = sqrt(total + a(mod(i, 50) + 1))
      end do
    end subroutine

    program main
      real(8) :: a(50), total = 0
      call random_number(a)
      call churn(2 * a + 1, total) ! @argument
      print *, total > 0
    end program
"""


def test_the_loop_that_works_out_an_argument_has_not_the_callees_time(workspace):
    workspace.write("argument.f90", WITH_AN_ARGUMENT)
    workspace.offlens("--collect=offload", "--", "argument.f90")
    loops = workspace.loops()
    assert (loops["argument"]["total_time_s"] or 0) < loops["callee"]["total_time_s"] / 10
    assert not loops["argument"]["offloaded"]


WITH_MPI = {
    "exchange.f90": """
        module exchange
          use mpi, only: mpi_allreduce, mpi_in_place, mpi_double_precision, mpi_sum, mpi_comm_world
        contains
          subroutine add_up(a)
            real(8) :: a(:)
            integer :: error
            call mpi_allreduce(mpi_in_place, a, size(a), mpi_double_precision, mpi_sum, mpi_comm_world, error)
          end subroutine
        end module
    """,
    "main.f90": """
        program main
          use exchange
          use mpi
          real(8) :: a(5000), started
          call mpi_init(ierror)
          started = mpi_wtime()
          !$omp parallel do
          do i = 1, 5000 ! @threaded
            a(i) = sqrt(1d0 * i)
          end do
          call add_up(a)
          print '(f8.3)', a(9)
          call mpi_finalize(ierror)
        end program
    """,
}


def test_use_mpi_and_openmp(workspace):
    for name, text in WITH_MPI.items():
        workspace.write(name, text)
    workspace.offlens("--capture-build", "--", "mpif90", "-O2", "-g", "-fopenmp", *WITH_MPI, "-o", "app")
    done = workspace.offlens("--collect=offload", "--", "./app", environment={"OMP_NUM_THREADS": "2"})
    assert done.stdout.split()[:2] == ["3.000", "3.000"] and "not counted" not in done.stderr
    loop = workspace.loops()["threaded"]
    assert (loop["iterations"], loop["dependency_type"]) == (5000, "Parallel: Programming Model")


REJECTED = {
    "odd.f90": """
        subroutine odd(n, a)
          type sized(length)
            integer, len :: length
            real(8) :: values(length)
          end type
          type(sized(3)) :: three
          real(8) :: a(n)
          three%values = 2
          a(1) = a(1) + sum(three%values)
        end subroutine
    """,
    "main.f90": """
        program main
          real(8) :: a(5000)
          do i = 1, 5000 ! @kept
            a(i) = sqrt(1d0 * i)
          end do
          call odd(5000, a)
          print '(f8.3)', a(1)
        end program
    """,
}


def test_a_unit_that_flang_rejects_is_linked_as_gfortran_built_it(workspace):
    for name, text in REJECTED.items():
        workspace.write(name, text)
    workspace.offlens("--capture-build", "--", "sh", "-c", "gfortran -O2 -g -c odd.f90 main.f90; gfortran *.o -o app")
    done = workspace.offlens("--collect=offload", "--", "./app")
    assert done.stdout.split()[:2] == ["7.000", "7.000"] and "odd.f90 is timed but not counted" in done.stderr
    assert workspace.loops()["kept"]["iterations"] == 5000
