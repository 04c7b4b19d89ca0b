! Arrays that may overlap or have strides, and loops that are parallel only for some sizes.
module sections
  implicit none
contains
  subroutine slope(left, right, out)
    real(8), intent(in) :: left(:), right(0:)
    real(8), intent(out) :: out(:)
    integer :: i
    do i = 1, size(out) ! port
      out(i) = right(i - 1) - 2*left(i)
    end do
  end subroutine

  subroutine pass(x, y)
    real(8), target :: x(:), y(:)
    integer :: i
    do i = 1, size(x) ! port
      y(i) = x(i) + 1
    end do
  end subroutine

  subroutine add(from, to)
    real(8), pointer :: from(:), to(:)
    to = to + from ! port
  end subroutine

  subroutine wrap(a, n, depth)
    integer :: n, depth, j, k
    real(8) :: a(4, 1 - depth:n)
    do k = 1, depth ! port
      do j = 1, 4
        a(j, 1 - k) = a(j, n + 1 - k) + 1
      end do
    end do
  end subroutine

  subroutine shift(x, n, by)
    integer :: n, by
    real(8) :: x(:)
    x(by + 1:by + n) = x(1:n) ! port
  end subroutine

  subroutine own_part(from, to, low, high, period, x)
    integer :: from, to, low, high, period, k
    real(8) :: x(:)
    do k = from, to ! port
      if (low <= k .and. k <= high) x(mod(k - 1, period) + 1) = 2*x(mod(k - 1, period) + 1) + k
    end do
  end subroutine

  subroutine with_work(n, a, work, pair)
    integer :: n, j
    real(8) :: a(2, n), work(0:n), pair(3)
    do j = n, 1, -2 ! port
      work(1:2) = a(2:1:-1, j)
      pair(1:2) = work(1:2) + j
      a(:, j) = pair(1:2)
    end do
  end subroutine

  subroutine open_ended(n, w, table)
    integer :: n, i
    real(8) :: w(*), table(2, *)
    do i = 2, n ! port
      table(1, i) = w(i - 1) + w(i + 1)
    end do
  end subroutine
end module

program main
  use sections
  implicit none
  real(8), allocatable, target :: x(:), y(:), out(:, :), halo(:, :)
  real(8), pointer :: p(:), q(:)
  integer :: n, i
  character(8) :: word
  call get_command_argument(1, word); read (word, *) n
  x = [(i*i, i = 1, 2*n)]
  y = 0*x
  allocate (out(2, n), halo(4, -2:n), source=1d0)
  call slope(x(1:n), x(2:n + 1), out(2, :))
  call pass(x(1:n), y(2:n + 1))
  call pass(x(1:n), x(2:n + 1))
  print *, out, x, y
  p => x(1:n); q => y(1:n); call add(p, q)
  p => x(1:n); q => x(2:n + 1); call add(p, q)
  p => x(1:2*n:2); q => y(1:n); call add(p, q)
  call wrap(halo, n, 3)
  call wrap(halo, 1, 3)
  call shift(x, n, n)
  call shift(x, n, 1)
  call own_part(1, 3*n, n + 1, 2*n, n, x)
  call own_part(1, 3*n, n, 2*n, n, x)
  call open_ended(n, x, out)
  call with_work(n, out, x, y)
  print *, out, x, y, halo
end program
