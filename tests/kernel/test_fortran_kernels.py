"""What the Fortran front end states of a loop."""

import pytest

from fortran_programs import FortranProgram
from offlens.kernel.kernel import Direction, Mention, Role
from offlens.kernel.refusal import Refusal
from offlens.measured.findings import Private, Reduction

SHAPES = """
    module fields
      use iso_fortran_env, only: real32
      integer, parameter :: dp = selected_real_kind(15, 307), rows = 2**4
      real(dp) :: fixed(0:rows, 3)
      real(real32), allocatable :: grown(:, :)
    end module
    subroutine work(part, tail, phase, counts, shaped, shrunk, n, m, k)
      use fields, only: fixed, grown
      implicit complex(kind(1d0)) (p)
      double precision :: part(0:n + 1, m), tail(n, *), shaped(:)
      integer*2 counts(m)
      dimension phase(n), shrunk(k)
      k = n
      do j = 1, m ! @columns
        do i = 2, n - 1 ! @rows
          part(i, j) = fixed(1, 1) + grown(i, j) + tail(i, j) + &
            phase(i) + counts(j) + shaped(size(part, 1)) + shrunk(i)
        end do
      end do
      do i = 1, k ! @after a change
        shrunk(i) = 0
      end do
    end subroutine
"""
SUMS = """
    subroutine sums(x, bins, keys, n, total, most, some, last, i)
      real(8) :: x(n), bins(8), total, most, some, t, row(2)
      integer :: keys(n)
      do i = 1, n ! @sums
        row(1) = x(i)
        t = row(1)
        last = i
        total = total - t
        most = max(most, t)
        if (t > 0) some = some + t
        bins(keys(i)) = bins(keys(i)) + t
      end do
    end subroutine
"""
SUMMED = {
    "reductions": (Reduction("total", "+"), Reduction("most", "max"), Reduction("some", "+")),
    "private": (Private("row", False), Private("t", False)),
}


def test_sizes_follow_the_declarations(tmp_path):
    program = FortranProgram(tmp_path, SHAPES)
    kernel = program.kernel("columns", "rows", extents={"TAIL": "m + 1"})
    n, m = 30, 7
    trips = {str(program.ids["columns"]): m, str(program.ids["rows"]): n - 2}
    assert {array.name: array.size.formula and array.size.formula.at(trips) for array in kernel.arrays} == {
        "part": 8 * (n + 2) * m,
        "fixed": 8 * 17 * 3,
        "tail": 8 * n * (m + 1),
        "phase": 16 * n,
        "counts": 2 * m,
        "grown": None,
        "shaped": None,
        "shrunk": None,
    }
    assert [array.name for array in kernel.arrays if not array.size.is_whole] == ["tail"]
    assert program.kernel("after a change").arrays[0].size.formula is None


def test_sizes_follow_the_flags(tmp_path):
    source = "real a(10)\ndo i = 1, 10 ! @fill\n  a(i) = 0\nend do\nend"
    for flags, size_bytes in (((), 40), (("-fdefault-real-8",), 80)):
        assert FortranProgram(tmp_path, source, flags).kernel("fill").arrays[0].size.formula.at({}) == size_bytes


def test_arrays_have_directions_and_mentions(tmp_path):
    kernel = FortranProgram(tmp_path, SHAPES).kernel("columns", "rows", extents={"tail": "m"})
    arrays, file = {array.name: array for array in kernel.arrays}, str(tmp_path / "source.f90")
    assert (arrays["part"].direction, arrays["part"].mentions) == (Direction.INOUT, (Mention(file, 16, 0, True),))
    assert (arrays["phase"].direction, arrays["phase"].mentions) == (Direction.IN, (Mention(file, 16, 0, False),))
    assert arrays["tail"].section == "tail(:, :m)"


def test_the_range_is_in_the_written_order(tmp_path):
    program = FortranProgram(tmp_path, SHAPES)
    assert not program.kernel("columns", "rows", extents={"tail": "m"}).warnings
    kernel = program.kernel("rows", "columns", extents={"tail": "m"})
    assert kernel.nest == kernel.range == (program.ids["columns"], program.ids["rows"])
    assert kernel.warnings == ("It would suit a GPU better if the loops of lines 15, 14 were nested in that order.",)


@pytest.mark.parametrize(
    ("inside", "after"), [("a(i, j) = 0", "a(1, j) = 1"), ("if (a(i, j) > 0) cycle outer", ""), ("exit", "")]
)
def test_a_loop_that_collapse_cannot_take_is_not_in_the_range(tmp_path, inside, after):
    source = f"""
        real a(9, 9)
        outer: do j = 1, 9 ! @outer
          do i = 1, 9 ! @inner
            {inside}
          end do
          {after}
        end do outer
        end
    """
    kernel = FortranProgram(tmp_path, source).kernel("outer", "inner")
    assert kernel.range == (kernel.loop,) and "with nothing between them" in kernel.warnings[0]


def test_variables_have_roles_and_bytes(tmp_path):
    kernel = FortranProgram(tmp_path, SUMS).kernel("sums", **SUMMED)
    assert {variable.name: (variable.role, variable.size_bytes) for variable in kernel.variables} == {
        "i": (Role.INDUCTION, 0),
        "row": (Role.PRIVATE, 0),
        "t": (Role.PRIVATE, 0),
        "last": (Role.LAST, 4),
        "total": (Role.REDUCTION, 8),
        "most": (Role.REDUCTION, 8),
        "some": (Role.REDUCTION, 8),
    }
    assert [(shared.array, shared.operator, shared.by_atomics) for shared in kernel.accumulations] == [
        ("bins", "+", True)
    ]


@pytest.mark.parametrize(("by_atomics", "atomics", "reductions"), [(False, 1, 2), (True, 4, 0)])
def test_atomics_are_used_where_the_statement_allows(tmp_path, by_atomics, atomics, reductions):
    program = FortranProgram(tmp_path, SUMS)
    text = program.ported([program.ids["sums"]], by_atomics=by_atomics, **SUMMED)
    assert (text.count("!$omp atomic"), text.count("reduction(")) == (atomics, reductions)


@pytest.mark.parametrize(
    ("head", "body", "is_parallel"),
    [
        ("1, n", "a(2 * i) = a(2 * i + 1)", True),
        ("1, n", "a(2 * i) = a(2 * i + 2)", False),
        ("1, n, 2", "a(i) = a(i + 1)", True),
        ("n, 1, -3", "a(i) = a(i + 3)", False),
        ("1, n, m", "a(i) = 2 * a(i)", True),
        ("1, n, m", "a(i) = a(i + 1)", False),
        ("1, n", "a(i) = a(i + n)", True),
        ("1, n", "a(i) = a(i + m)", "m + n <= 0 .or. m >= n .or. m == 0"),
        ("1, n", "k = n - i\na(k) = 0", True),
        ("1, n", "k = i\nif (a(i) > 0) k = 1\na(k) = 0", False),
        ("1, n", "k = 1\nif (m > 0) then\nk = i\nelse\na(k) = 0\nend if", "n >= 2 .and. m > 0 .or. n == 1"),
        ("1, n", "k = i\ndo j = 1, m\na(k) = 0\nk = 1\nend do", False),
        ("1, n", "do j = 1, m\na(m * i + j) = 0\nend do", True),
        ("1, n", "do j = 0, m\na(m * i + j) = 0\nend do", False),
        ("1, n", "if (i == 3) a(1) = 0", True),
        ("1, n", "if (i /= 3) then\nk = 0\nelse\na(1) = 0\nend if", True),
        ("1, n", "if (i == 3 .or. i == 4) a(1) = 0", False),
        ("1, n", "if (x > 0 .and. x < 1) a(1) = 0", False),
        ("1, n", "b(:, i) = b(1, i)", True),
        ("1, n", "b(i, :) = b(:, i)", False),
        ("1, n", "a(i) = sum(a)", False),
        ("1, n", "a(keys(1) + i) = 0", True),
        ("1, n", "a(keys(i)) = 0", False),
        ("1, n", "a(mod(i + m, n) + 1) = 0", True),
        ("1, n", "a(mod(i, m) + 1) = 0", "m >= n .or. n == 1"),
        ("1, n", "a(mod(i, n) + 1) = a(mod(i + 1, n) + 1)", False),
        ("1, n", "a(mod(i * i, n) + 1) = 0", False),
        ("1, n", "a(mod(i, n) + 1) = a(mod(i, m) + 1)", False),
        ("1, n", "if (i > m) a(1) = i", False),
    ],
)
def test_whether_work_items_meet(tmp_path, head, body, is_parallel):
    declarations = "subroutine s(a, b, keys, n, m, x)\ndimension a(9), b(9, 9), keys(9)"
    program = FortranProgram(tmp_path, f"{declarations}\ndo i = {head} ! @loop\n{body}\nend do\nend")
    if is_parallel:
        kernel = program.kernel("loop")
        assert not kernel.accumulations and kernel.tests == (() if is_parallel is True else (is_parallel,))
    else:
        with pytest.raises(Refusal, match="Whether two iterations write one element"):
            program.kernel("loop")
