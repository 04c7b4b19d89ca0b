"""Fortran to OpenMP target."""

import json
import re

import pytest

from rewrite.porting import Tallies, counting_maps
from workspace import Workspace

pytestmark = pytest.mark.tools

FREE = """
    module fields
      real(8), allocatable :: u(:, :), v(:, :)
      type point
        real(8) :: x
      end type
    contains
      subroutine fill(w, n)
        real(8) :: w(*)
        do i = 1, n ! @assumed size
          if (sin(1.0 * i) < 2) w(i) = i
        end do
      end subroutine
      real(8) function half(x)
        real(8) :: x
        half = x / 2
      end function
    end module
    program ports
      use fields, only: u, new => v, fill, half, point
      implicit none
      integer :: i, j, k, n, bins(8), order(400)
      real(8) :: t, last, total, most, row(3), w(400)
      type(point) :: points(400)
      character(8) :: word
      call get_command_argument(1, word)
      read (word, *) n
      allocate (u(n, n), new(n, n))
      new = 0
      bins = 0
      total = 1
      most = 0
      last = 0
      call fill(w, n)
      do j = 1, n ! port
        do i = 1, n
          t = mod(i * j, 7)
          u(i, j) = t + 1
        end do
      end do
      do j = 2, n - 1 ! port
        do i = 2, n - 1
          do k = 1, 3
            row(k) = u(i + k - 2, j)
          end do
          new(i, j) = row(1) + row(2) + row(3) + u(i, j - 1) + u(i, j + 1) + abs(u(i, j)) + sqrt(4d0) + min(w(i), 2d0)
        end do
      end do
      do i = 1, n ! port
        last = new(i, 2) + i
        total = total + last
        most = max(most, last)
        order(i) = mod(7 * i, n) + 1
      end do
      do i = 1, n ! port
        bins(mod(order(i), 8) + 1) = bins(mod(order(i), 8) + 1) + 1
      end do
      do i = 1, n ! @--set-parallel
        w(order(i)) = i
      end do
      do i = 1, n ! port
        w(i) = half(w(i))
      end do
      do i = 1, n ! port
        points(i)%x = w(i)
      end do
      do i = 2, n ! @RAW dependence
        w(i) = w(i - 1)
      end do
      do concurrent (i = 1:n) ! port
        w(i) = 2 * w(i)
      end do
      print *, total, most, last, sum(new), bins, points(3)%x, w(2)
    end program
"""
FIXED = """
    C     A LONG LIST OF CLAUSES
          PROGRAM OLD
          REAL*8 FIRSTARRAY(90,90), SECONDARRAY(90,90), TOTAL
          SECONDARRAY = 2
          TOTAL = 0
    C$OMP PARALLEL DO REDUCTION(+:TOTAL)
          DO 20 J = 1, 90 ! port
            DO 10 I = 1, 90
              FIRSTARRAY(I,J) = SECONDARRAY(I,J) * I
              TOTAL = TOTAL + FIRSTARRAY(I,J)
       10   CONTINUE
       20 CONTINUE
    C$OMP END PARALLEL DO
          PRINT *, TOTAL, FIRSTARRAY(3,4)
          END
"""
SCALARS = """
    program scalars
      implicit none
      integer :: i, n, at, code
      real(8) :: x(400), y(400), w, t, least
      logical :: vary, bad, ok
      character(8) :: word
      call get_command_argument(1, word)
      read (word, *) n
      x = [(i, i = 1, 400)]
      y = 0
      vary = n < 10
      w = 2.5d0
      do i = 1, n ! port
        if (vary) w = x(i)
        y(i) = w * x(i)
      end do
      do i = 1, n ! port
        if (x(i) > 5) then
          t = 1
        else
          t = 2
        end if
        y(i) = y(i) + t
      end do
      bad = .false.
      ok = .true.
      do i = 1, n ! port
        if (i == 17) bad = .true.
        ok = ok .and. x(i) < 30
      end do
      least = 99
      at = 0
      do i = 1, n ! @minimum together with its place
        if (y(i) < least) then
          least = y(i)
          at = i
        end if
      end do
      code = 7
      do i = 1, n ! @set by some iterations only
        if (x(i) > 20) code = 1
      end do
      print *, sum(y), bad, ok, least, at, code
    end program
"""


def analysed(folder, name, source):
    workspace = Workspace(folder)
    lines = workspace.write(name, source).read_text().split("\n")
    workspace.offlens("--collect=offload", "--accuracy=high", "--", name, "60")
    return workspace, ",".join(f"{name}:{at}" for at, line in enumerate(lines, 1) if line.endswith("! port"))


@pytest.fixture(scope="module")
def free(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("free"), "ports.f90", FREE)


@pytest.mark.parametrize("size", ["60", "7", "3"])
def test_ports_give_the_same_output_at_any_size(free, size):
    workspace, select = free
    done = workspace.offlens("--rewrite=openmp", f"--select={select}", "--verify", "--", "ports.f90", size)
    added = " ".join(re.findall(r"^\+ *!\$omp&? (.*?)(?: &)?$", done.stdout, re.MULTILINE))
    assert added.count("target teams") == 7 and len(re.findall(r"^-(?!--)", done.stdout, re.MULTILINE)) == 1
    for clause in ("collapse(2) private(t) map(tofrom: u)", "private(k, row)", "map(to: u, w)", "lastprivate(last)"):
        assert clause in added
    assert "reduction(+: total)" in added and "reduction(max: most)" in added and "atomic" in added


def test_openacc_is_built_and_verified(free):
    workspace, select = free
    first, second, with_last_value, *others = select.split(",")
    done = workspace.offlens("--rewrite=openacc", f"--select={','.join([first, second, *others])}", "--verify")
    assert done.stdout.count("!$acc parallel loop") == 6 and "!$acc routine seq" in done.stdout
    assert "-fopenacc" in done.stdout and "counted 6 launches" in done.stderr
    assert "lastprivate" in workspace.offlens("--rewrite=openacc", f"--select={with_last_value}", status=1).stderr


def test_atomics_take_the_place_of_reductions(free):
    workspace, _ = free
    loop = f"ports.f90:{FREE.lstrip().splitlines().index('        last = new(i, 2) + i')}"
    done = workspace.offlens("--rewrite=openmp", f"--select={loop}", f"--use-atomics={loop}", "--verify")
    assert done.stdout.count("!$omp atomic") == 2 and "reduction(" not in done.stdout


@pytest.mark.parametrize(
    ("name", "source"), [("ports.f90", FREE), ("scalars.f90", SCALARS), ("old.f", FIXED)], ids=range(3)
)
def test_ports_move_what_their_kernels_state(tmp_path, tool, name, source):
    workspace, select = analysed(tmp_path, name, source)
    done = workspace.offlens("--rewrite=openmp", f"--select={select}", "--in-place", "--format=json")
    tool("gfortran", "-O2", "-fopenmp", "-foffload=disable", name, *counting_maps(tmp_path), cwd=tmp_path)
    tool("env", "DEVICE_LOG=device.log", "./a.out", "60", cwd=tmp_path)
    estimates = [entry["estimate"] for entry in json.loads(done.stdout)["estimates"]]
    assert Tallies.counted(tmp_path) == Tallies.stated(estimates)


def test_refusals(free):
    workspace, select = free
    for words, loop in workspace.loops().items():
        assert words in workspace.offlens("--rewrite=openmp", f"--select={loop['id']}", status=1).stderr
    assert (
        "OpenMP target and OpenACC only" in workspace.offlens("--rewrite=sycl", f"--select={select}", status=1).stderr
    )
    given = f"--select={workspace.loops()['assumed size']['id']}"
    assert "map(tofrom: w(:n))" in workspace.offlens("--rewrite=openmp", given, "--extent=w=n", "--verify").stdout


def test_preset_scalars_and_logical_reductions(tmp_path):
    workspace, select = analysed(tmp_path, "scalars.f90", SCALARS)
    for size in ("60", "7"):
        done = workspace.offlens("--rewrite=openmp", f"--select={select}", "--verify", "--", "scalars.f90", size)
    for clause in (" firstprivate(w)", " private(t)", "reduction(.or.: bad)", "reduction(.and.: ok)"):
        assert clause in re.sub(r" &\n\+ *!\$omp&", "", done.stdout)
    for words, loop in workspace.loops().items():
        assert loop["dependency_type"] == "Parallel: Reduction"
        assert words in workspace.offlens("--rewrite=openmp", f"--select={loop['id']}", status=1).stderr


def test_fixed_form_with_a_directive_of_its_own(tmp_path):
    workspace, select = analysed(tmp_path, "old.f", FIXED)
    assert {loop["line"]: loop["dependency_type"] for loop in workspace.report()["loops"]}[7].endswith("Model")
    workspace.offlens("--rewrite=openmp", f"--select={select}", "--verify", "--in-place")
    text = (tmp_path / "old.f").read_text()
    assert "C$OMP" not in text and "\n!$omp& " in text and max(map(len, text.split("\n"))) <= 72
