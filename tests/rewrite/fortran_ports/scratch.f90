! Scratch arrays that belong to threads, or that an iteration fills for some inputs only.
module lines
  implicit none
  integer :: points(2), inner
  real(8) :: row(0:20), weights(0:20), factor
  !$omp threadprivate(row, &
  !$omp&              weights, factor)
  real(8), allocatable :: grid(:, :)
contains
  subroutine set_ends(last, line)
    integer :: last
    real(8) :: line(0:*)
    line(0) = 1
    line(last) = 2
  end subroutine

  subroutine sweep
    integer :: i, j
    !$omp parallel do private(i)
    do j = 1, points(2) ! port
      factor = 0.5d0*j
      call set_ends(inner + 1, row)
      do i = 1, points(1) - 2
        weights(i) = factor*i
        row(i) = grid(i, j) + weights(i)
      end do
      do i = 1, points(1) - 2
        grid(i, j) = row(i - 1) - row(i + 1)/weights(i)
      end do
    end do
  end subroutine

  subroutine in_common
    integer :: j
    real(8) :: pair(2)
    common /work/ pair
    !$omp threadprivate(/work/)
    do j = 1, points(2) ! port
      pair = grid(1:2, j)
      grid(1:2, j) = pair(2:1:-1)
    end do
  end subroutine

  ! With `filled < used`, an iteration reads what the one before it has left.
  subroutine carry(n, filled, used, work, out)
    integer :: n, filled, used, i, j
    real(8) :: work(8), out(n)
    do j = 1, n ! port
      do i = 1, filled
        work(i) = i + j
      end do
      out(j) = 0
      do i = 1, used
        out(j) = out(j) + work(i)
      end do
      work(6) = out(j)/8
    end do
  end subroutine
end module

program main
  use lines
  implicit none
  real(8), allocatable :: out(:)
  real(8) :: work(8)
  integer :: n, i, step
  character(8) :: word
  call get_command_argument(1, word); read (word, *) n
  points = [n + 2, 2*n]
  inner = n
  grid = reshape([(sqrt(dble(i)), i = 1, product(points))], points)
  allocate (out(n))
  row = 3
  work = 5
  do step = 1, 3
    call sweep
    call in_common
  end do
  inner = n + 1
  call sweep
  print *, grid
  call carry(n, 7, 7, work, out)
  print *, out, work
  call carry(n, 3, 8, work, out)
  print *, out, work
end program
