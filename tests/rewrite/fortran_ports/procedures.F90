! Calls, scratch arrays, scalars and the preprocessor.
#define AT(i, j) ((i) + ((j) - 1)*n)
module settings
  implicit none
  real(8) :: gain = 2, weights(3) = [1, 2, 3]
  real(8) :: shared_row(4)
  integer :: row, column
end module

module tools
  implicit none
  private
  public :: point, scaled, blend, invert, flat
  type :: point
    real(8) :: x, y
  contains
    procedure :: length
  end type
  interface blend
    module procedure blend_reals, blend_integers
  end interface
  integer :: n  ! hidden from those who use the module
contains
  real(8) function length(self)
    class(point), intent(in) :: self
    length = hypot(self%x, self%y)
  end function

  real(8) function scaled(x)
    use settings, only: gain, weights
    real(8), value :: x
    x = x + 1
    scaled = 0
    if (x > 6) return
    scaled = gain*x*weights(2)
  end function

  subroutine blend_reals(a, b, result)
    real(8) :: a, b, result
    result = (a + b)/2
  end subroutine

  subroutine blend_integers(a, b, result)
    integer :: a, b, result
    result = a + b
  end subroutine

  subroutine invert(block)
    real(8) :: block(2, 2), first
    first = block(1, 1)
    block(1, 1) = block(2, 2)
    block(2, 2) = first
  end subroutine

  pure integer function flat(i, j, n)
    integer, intent(in) :: i, j, n
    flat = i + (j - 1)*n
  end function
end module

subroutine smooth(n, column)
  integer :: n, i
  real(8) :: column(n)
  do i = 2, n
    column(i) = column(i) + column(i - 1)/2
  end do
end subroutine

subroutine scratch(n, a, extra)
  use settings, only: shared_row, row, column
  implicit none
  integer :: n, i, j
  real(8) :: a(n, n), line(0:n)
  real(8), allocatable :: grown(:)
  real(8), optional :: extra(n)
  do j = 1, n ! port
    line(0) = 0
    line(1:) = a(:, j)
    do i = 1, n
      a(i, j) = line(i - 1) + minval(line)
      if (present(extra)) a(i, j) = extra(i)
    end do
  end do
  allocate (grown(n))
  do j = 1, n ! port: but not to openacc
    grown = a(:, j)
    a(:, j) = grown(n:1:-1)
  end do
  do column = 1, n ! port
    do row = 1, 4
      shared_row(row) = a(row, column)
    end do
    a(1, column) = sum(shared_row)
  end do
end subroutine

program procedures
  use tools
  use settings, only: weights
  implicit none
  interface
    subroutine scratch(n, a, extra)
      real(8) :: a(n, n)
      real(8), optional :: extra(n)
    end subroutine
  end interface
  real(8), allocatable :: a(:, :), x(:), blocks(:, :, :)
  type(point), allocatable :: points(:)
  type(point) :: moved
  real(8) :: t, last, bins(0:3)
  integer :: n, i, j
  logical :: is_sorted, has_large
  character(8) :: word
  call get_command_argument(1, word); read (word, *) n
  allocate (a(n, n), x(n*n), blocks(2, 2, n), points(n))

  do i = 1, 3 ! port
    weights(i) = weights(i) + n
  end do
  do j = 1, n ! port
    do i = 1, n
      call blend(dble(mod(i*j, 9)), scaled(dble(j)), result=t)
      a(i, j) = t + cubed(t)
      x(flat(i, j, n)) = t
    end do
  end do
  print *, i, j
  do j = 1, n ! port
    call smooth(n, a(1, j))
    blocks(:, :, j) = j
    blocks(1, 1, j) = a(n, j)
    call invert(blocks(1, 1, j))
  end do
  call scratch(n, a)
  do i = 1, n ! port
    moved%x = a(i, 1)
    moved%y = i
    points(i) = moved
    points(i)%y = moved%length()
  end do
  print *, sum(a), sum(x), blocks(2, 2, n), sum(points%y)

  do j = 1, n ! port
    do i = 1, n
#ifdef FANCY
      t = a(i, j)
      x(AT(i, j)) = t
#else
      x(AT(i, j)) = x(AT(i, j)) + 1
#endif
    end do
  end do
  t = 0; do j = 1, n; a(1, j) = j; end do; t = 1 ! port
  do j = n, 1, -3 ! port
    block
      real(8) :: twice
      twice = 2*a(2, j)
      associate (own => a(:, j))
        where (own > twice) own = twice
      end associate
    end block
    forall (i = 1:2) a(i, j) = a(i, j) + i
    select case (mod(j, 2))
    case (0); a(3, j) = 0
    case default
      a(3, j) = 1
    end select
  end do
  print *, sum(x), sum(a), j

  is_sorted = .true.; has_large = .false.; bins = 0
  do i = 2, n*n ! port
    is_sorted = is_sorted .and. x(i - 1) <= x(i)
    if (x(i) > 3) has_large = .true.
    if (x(i) > 1) bins(mod(int(x(i)), 4)) = bins(mod(int(x(i)), 4)) + 1
  end do
  do i = 1, n ! port: but not to openacc
    last = x(i) + i
    x(i) = last
  end do
  print *, is_sorted, has_large, bins, last
contains
  real(8) function cubed(value)
    real(8) :: value
    cubed = value**3
  end function
end program
