! Array statements, `where`, `forall`, `do concurrent` and the reducing intrinsics.
module grids
  implicit none
  integer, parameter :: dp = kind(1d0)
  type :: grid_t
    integer :: n
    real(dp) :: speed = 0.5_dp, total = 0
    real(dp), allocatable :: u(:, :), v(:, :), unused(:)
  end type
  type :: tiles_t
    type(grid_t), allocatable :: tiles(:)
  end type
contains
  elemental real(dp) function squared(x)
    real(dp), intent(in) :: x
    squared = x*x
  end function

  subroutine components(self)
    class(grid_t), intent(inout) :: self
    integer :: i, j
    self%u(-1:0, :) = self%u(self%n - 1:self%n, :) ! port
    cells: do concurrent (j = 1:self%n, i = 1:self%n, i /= j) ! port
      if (i == 1) cycle cells
      self%v(i, j) = self % u(i, j) - self%speed*self%u(i - 1, j)
    end do cells
    self%u(1:self%n, :) = 0.5_dp*self%u(1:self%n, :) + squared(self%v) ! port
    do j = 1, self%n ! port
      do i = 1, size(self%v, 1)
        if (self%n < 0) self%total = self%total + self%unused(i)
        self%total = self%total + self% &
          u(i, j)
      end do
    end do
    associate (new => self%v, n => self%n)
      do j = 1, n ! port
        new(1, j) = new(n, j) + n
      end do
    end associate
  end subroutine
end module

program statements
  use grids
  implicit none
  type(tiles_t) :: chunk
  real(dp), allocatable :: a(:), b(:), c(:), cube(:, :, :, :)
  complex(dp), allocatable :: z(:)
  integer, allocatable :: order(:)
  real(dp) :: top
  integer :: n, i, j, t
  character(8) :: word
  call get_command_argument(1, word); read (word, *) n

  allocate (chunk%tiles(2))
  t = 2
  chunk%tiles(t)%n = n
  allocate (chunk%tiles(t)%u(-1:n, n), chunk%tiles(t)%v(n, n), source=1.0_dp)
  do j = 1, n ! port
    do i = 1, n
      chunk%tiles(t)%u(i, j) = mod(3*i + j, 7)
    end do
  end do
  call components(chunk%tiles(t))
  print *, sum(chunk%tiles(t)%u), sum(chunk%tiles(t)%v), chunk%tiles(t)%total

  allocate (a(0:n - 1), z(n), cube(2, 3, 2, n))
  order = [(n - i, i = 1, n)]
  forall (i = 0:n - 1) a(i) = mod(5*i, 11) ! port
  b = a ! port
  c = a(n - 1:0:-1) + a(order) ! port
  print *, lbound(b), lbound(c), sum(b*c)
  c = 2*a(1:) ! port: has another shape, so the host runs it
  c = 3*a(1:) ! port
  t = 1; a(order(1:2)) = 20 ! port
  b(::2) = c(1:(n + 1)/2) ! port
  if (n > 10) b = b + 1 ! port
  cube = 1.5_dp ! port
  z = cmplx(a, b, dp) ! port
  where (a > 8) ! port
    b = -b
    a = b + 1
  elsewhere (a > 3)
    b = 0
  elsewhere
    a = 7
  end where
  where (a > 5) a = a/2 ! port
  forall (i = 1:2, j = 1:n, i /= j) ! port
    cube(i, 1, 1, j) = i + j
    cube(i, 2, 1, j) = 2*cube(i, 1, 1, j)
  end forall
  do j = 1, n ! port
    cube(:, :, 2, j) = cube(:, :, 1, j) + j ! @joined
  end do
  do j = 1, n ! port
    forall (i = 1:2) cube(i, 3, 1, j) = i - j ! @joined too
  end do
  do j = 1, n ! port
    cube(:, 1, 2, j) = cube(2:1:-1, 1, 2, j) ! @needs its temporary
  end do
  print *, a, b, c, cube

  top = 1 + maxval(abs(b - a)) ! port
  print *, 'the sum(cube) is', top, sum(cube) ! port
  print *, minval(a, mask=b > -100) ! port
  print *, count(a > 3) ! port
  print *, dot_product(z, 2*z) ! port
  print *, product(cube(1, :, :, 1)) ! port
  if (all(a > -100)) print *, 'all' ! port
  if (any(a > 100)) then ! port
    print *, 'some'
  else
    a = 0 ! port
  end if
  print *, a(1)
end program
