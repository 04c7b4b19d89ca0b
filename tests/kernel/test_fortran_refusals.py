"""Each refusal of a Fortran port names the construct, on its line."""

import pytest

from fortran_programs import FortranProgram
from offlens.kernel.refusal import Refusal

SOURCE = """
module things
  type :: cell
    real, allocatable :: x(:)
  end type
  type :: shape
    real :: side
  contains
    procedure :: area
  end type
  type, extends(shape) :: disc
  contains
    procedure :: area => disc_area
  end type
  real, private :: secret = 2
  real :: kept(9), visits
  !$omp threadprivate(kept)
  interface operator(.plus.)
    module procedure plus
  end interface
contains
  real function area(self)
    class(shape) :: self
    area = self%side**2
  end function
  real function disc_area(self)
    class(disc) :: self
    disc_area = secret * self%side**2
  end function
  real function plus(x, y)
    real, intent(in) :: x, y
    plus = x + y
  end function
  real function counted(x)
    integer :: calls = 0
    calls = calls + 1
    counted = x
  end function
  recursive real function deep(k) result(y)
    y = 1
    if (k > 0) y = deep(k - 1)
  end function
  real function visit()
    visits = visits + 1
    visit = 0
  end function
  function pair(x)
    real :: pair(2)
    pair = x
  end function
end module
subroutine work(a, b, n, cells, some, one, word, given, tail, row, p, last)
  use things
  real :: a(n), b(n, n), tail(*), row(n), e(9), f(9)
  real, pointer :: p
  type(cell) :: cells(n)
  type(cell), pointer :: one
  class(shape) :: some
  character(4) :: word
  external given
  equivalence (e, f)
  {}
end subroutine
"""


def loop(body):
    return f"do i = 1, n ! port\n{body}\nend do"


CASES = {
    "`do while`": "do while (a(1) > 0) ! port\na(1) = 0\nend do",
    "`do` without bounds": "do ! port\nif (a(1) > 0) exit\nend do",
    "A pointer assignment": loop("p => one%x(i)"),
    "A computed `go to`": loop("go to (10), i\n10 a(i) = 0"),
    "An arithmetic `if`": loop("if (a(i)) 10, 10, 10\n10 a(i) = 0"),
    "`select type`": loop("select type (some)\ntype is (disc)\na(i) = 0\nend select"),
    "`select rank`": loop("select rank (row)\nrank (1)\na(i) = 0\nend select"),
    "an `else if`": "if (n > 1) then\nk = 0\nelse if (any(a > 0)) then ! port\nk = 1\nend if",
    "in an `associate`": "associate (total => sum(a)) ! port\nx = total\nend associate",
    "with an implied `do`": "print *, (sum(b(:, j)), j = 1, n) ! port",
    "more than 7 dimensions": "block\nreal :: many(2, 2, 2, 2, 2, 2, 2, 2)\nmany = 0 ! port\nend block",
    "`print` statement": loop("print *, i"),
    "`stop` statement": loop("if (a(i) < 0) stop 1"),
    "`exit` leaves": loop("if (a(i) < 0) exit"),
    "`return` leaves": loop("if (a(i) < 0) return"),
    "`go to 10` goes back or leaves": loop("if (a(i) < 0) go to 10") + "\n10 continue",
    "cannot parse": loop("a(i) = sum([(k, k = 1, i)])"),
    "`word` is a string": loop("if (word == 'none') a(i) = 0"),
    "`cells` is an array of a type with allocatable": loop("cells(i)%x(1) = 0"),
    "`one` may not exist": loop("if (a(i) > 0) a(i) = one%x(i)"),
    "`p` is a scalar pointer": loop("a(i) = p"),
    "`equivalence`": loop("e(i) = 0"),
    "`threadprivate`": loop("a(i) = kept(i)"),
    "`some` is a `class`": loop("a(i) = some%area()"),
    "`secret` is private": "block\ntype(disc) :: own\n" + loop("a(i) = own%area()") + "\nend block",
    "`given` is a procedure that is chosen at run time": loop("call given(a(i))"),
    "The source of `random_number`": loop("call random_number(a(i))"),
    "`calls` keeps its value": loop("a(i) = counted(a(i))"),
    "`deep` is recursive": loop("a(i) = deep(i)"),
    "`pair` returns an array": loop("b(1:2, i) = pair(a(i))"),
    "`.plus.` is an operator": loop("a(i) = a(i) .plus. 1.0"),
    "`matmul` needs the host's library": loop("b(:, i) = matmul(b, a)"),
    "`tail` is of assumed size": loop("if (a(i) > 0) tail(i) = 0"),
    "`last` is set by some iterations only": loop("if (a(i) > 0) last = i"),
    "`k` goes from one iteration to the next": loop("a(i) = k\nk = k + 2"),
    "`row` is a temporary of each iteration, but": loop("row(1:i) = a(i)\nb(1:i, i) = row(1:i)"),
    "the last iteration alone does not": loop("row(1) = a(i)\nif (row(1) > 0) cycle\na(i) = row(1)"),
    "one element of `a` depends on the input": loop("a(int(b(1, i))) = i"),
    "needs a temporary array": "a(2:n) = a(1:n - 1) ! port",
    "`sum` inside an array statement": "a = a / sum(a) ! port",
    "`sum` along one dimension": "a = sum(b, dim=2) ! port",
    "several reducing intrinsics": "x = sum(a) / sum(b) ! port",
    "`maxloc` is not ported": "k = maxloc(a, 1) ! port",
    "`cshift` takes a whole array": "a = cshift(row, 1) ! port",
    "`lbound` takes a whole array": "a(1:2) = lbound(b) ! port",
    "in the array statement changes `visits`": "a = visit() ! port",
    "reducing intrinsic in its bounds": "do i = 1, count(a > 0) ! port\nrow(i) = 0\nend do",
    "by `use` or `save`": loop("block\nreal :: own = 0\nown = own + 1\na(i) = own\nend block"),
    "has an `entry`": loop("a(i) = 0") + "\nentry other(k)",
    "array constructor": "a(1:2) = [1, 2] ! port",
    "inside a `do concurrent`": "do concurrent (j = 1:n)\nb(:, j) = 0 ! port\nend do",
    "which ends a loop around it": "do 10 j = 1, n\n10 b(:, j) = 0 ! port",
    "A kernel cannot hold this directive": loop("!$omp critical\na(i) = 0\n!$omp end critical"),
    "would switch this region on": "a = 0 ! port\n!$omp parallel\ncall given(a)\n!$omp end parallel",
    "`ubound`, which a name of yours hides": "block\ninteger :: ubound\na = 0 ! port\nend block",
}


@pytest.mark.parametrize("words", CASES)
def test_refusal(tmp_path, words):
    program = FortranProgram(tmp_path, SOURCE.format(CASES[words]))
    with pytest.raises(Refusal) as refusal:
        program.ported(program.marked("openmp"))
    assert words in refusal.value.reason


def test_a_loop_that_threads_would_each_launch(tmp_path):
    body = "!$omp parallel do\ndo j = 1, n\nb(:, j) = 0 ! port\nend do"
    program = FortranProgram(tmp_path, SOURCE.format(body), flags=["-fopenmp"])
    with pytest.raises(Refusal, match="several threads might launch it"):
        program.ported(program.marked("openmp"))


def test_openacc_has_no_last_value(tmp_path):
    program = FortranProgram(tmp_path, SOURCE.format(loop("last = i")))
    assert "lastprivate(last)" in program.ported(program.marked("openmp"))
    with pytest.raises(Refusal, match="OpenACC has no `lastprivate`"):
        program.ported(program.marked("openacc"), "openacc")


def test_what_cannot_be_parsed_blocks_only_its_own_procedure(tmp_path):
    other = "subroutine odd\nreal :: x(3 3 +)\nif (x) then\nend\n"
    program = FortranProgram(tmp_path, other + SOURCE.format(loop("a(i) = 0")))
    assert "!$omp target" in program.ported(program.marked("openmp"))


def test_a_dummy_of_one_element_is_of_assumed_size(tmp_path):
    program = FortranProgram(tmp_path, f"subroutine old(a, n)\ndimension a(1)\n{loop('a(i + 1) = 0')}\nend")
    assert "map(tofrom: a(:n + 1))" in program.ported(program.marked("openmp"))
