! Callees that take data from modules, common blocks, their hosts and objects with allocatable components.
module tables
  implicit none
  integer :: n
  real(8), allocatable :: table(:)
contains
  elemental real(8) function looked_up(k)
    integer, intent(in) :: k
    looked_up = table(mod(k, n)) + sum(table)
  end function

  subroutine accumulate(row)
    real(8), intent(inout) :: row(n)
    integer :: k
    do 10 k = 1, n
10    row(k) = row(k) + looked_up(k)
  end subroutine
end module

module fields
  implicit none
  private
  type, public :: field
    integer :: n
    real(8), allocatable :: u(:, :), new(:, :)
  contains
    procedure :: at, laplacian, store, step
  end type
contains
  pure real(8) function at(self, i, j)
    class(field), intent(in) :: self
    integer, intent(in) :: i, j
    at = self%u(modulo(i, self%n), modulo(j, self%n))
  end function

  pure function laplacian(self, i, j) result(total)
    class(field), intent(in) :: self
    integer, intent(in) :: i, j
    real(8) :: total
    total = self%at(i - 1, j) + self%at(i + 1, j) + at(self, i, j=j - 1) + self%at(i, j + 1) - 4*self%at(i, j)
  end function

  subroutine store(self, i, j, value)
    class(field), intent(inout) :: self
    integer, intent(in) :: i, j
    real(8), intent(in) :: value
    self%new(i, j) = value
  end subroutine

  subroutine step(self)
    class(field), intent(inout) :: self
    integer :: i, j
    do j = 0, self%n - 1 ! port
      do i = 0, self%n - 1
        call self%store(i, j, self%at(i, j) + self%laplacian(i, j)/8)
      end do
    end do
    self%u(:, :) = self%new ! port
  end subroutine
end module

real(8) function weighted(x)
  real(8) :: x, weights(0:2), work(3)
  common /old/ weights, work
  work = x*weights
  weighted = work(1) + work(3)
end function

program callees
  use fields
  use tables, only: looked_up, accumulate
  implicit none
  real(8), external :: weighted
  real(8) :: weights(0:2), work(3)
  common /old/ weights, work
  type(field) :: f
  real(8), allocatable :: a(:, :)
  integer, allocatable :: keys(:)
  integer :: n, i, j
  character(8) :: word
  call get_command_argument(1, word); read (word, *) n
  call set_up(n + 1)
  allocate (a(n + 1, n), f%u(0:n - 1, 0:n - 1), f%new(0:n - 1, 0:n - 1))
  weights = [1, 2, 4]
  keys = [(i, i = 1, n)]

  do j = 1, n ! port
    do i = 1, n + 1
      call fill
    end do
  end do
  a(1, :) = looked_up(keys) ! port
  do j = 1, n ! port
    call accumulate(a(:, j))
  end do
  f%n = n
  f%u = a(1:n, :)
  call f%step()
  do concurrent (j = 1:n) ! port
    a(2, j) = f%laplacian(0, j)
  end do
  print *, a, f%u
  do j = 1, n ! port
    a(3, j) = weighted(a(2, j))
  end do
  print *, a(3, :), work
  call with_contained(n, a)
contains
  subroutine fill
    a(i, j) = mod(i*j + n, 7)
  end subroutine
end program

subroutine with_contained(n, given)
  implicit none
  integer :: n, i
  real(8) :: given(n), automatic(n), row(2), factor, total, t
  real(8), allocatable :: grown(:)
  allocate (grown(n))
  factor = 2; total = 0
  do i = 1, n ! port
    automatic(i) = factor*given(i)
    grown(i) = halved(automatic(i)) + i
  end do
  call add_up
  call add_up
  print *, total, grown
contains
  real(8) function halved(x)
    real(8) :: x
    halved = x/2
  end function

  subroutine add_up
    do i = 1, n ! port
      row = [automatic(i), grown(i)]
      t = factor*sum(row)
      total = total + t
      grown(i) = t + given(i)
    end do
  end subroutine
end subroutine

subroutine set_up(size)
  use tables
  integer :: size, k
  n = size
  allocate (table(0:n - 1))
  table(:) = [(k, k = 1, n)]
end subroutine
