! An array in each element of another, which the host reaches directly and through a callee.
module mesh
  implicit none
  type fields
    real(8), allocatable :: u(:), count(:)
    integer, allocatable :: marks(:)
  end type
  type tile
    type(fields) :: field
  end type
  type(tile), allocatable :: tiles(:, :)
contains
  subroutine prepare(n)
    integer :: n, t
    allocate (tiles(0:3, 1))
    do t = 0, 2
      allocate (tiles(t, 1)%field%u(n + t), source=1d0 + t)
      allocate (tiles(t, 1)%field%marks(n + t), source=t)
    end do
  end subroutine
  subroutine relax(f)
    type(fields) :: f
    integer :: i
    do i = 1, size(f%u) ! port
      f%u(i) = f%u(i) / 2 + f%marks(i) + i
    end do
  end subroutine
  subroutine edge(f)
    type(fields) :: f
    f%u(2) = f%u(3)
  end subroutine
  subroutine advance(step)
    integer :: step, t
    do t = 0, 2
      call relax(tiles(t, 1)%field)
    end do
    if (step == 20) then
      do t = 1, 2
        tiles(t, 1)%field%u(1) = tiles(t - 1, 1)%field%u(4)
      end do
    end if
    if (step == 30) call edge(tiles(1, 1)%field)
  end subroutine
  subroutine show
    integer :: t
    print *, (sum(tiles(t, 1)%field%u), t = 0, 2)
  end subroutine
end module

program tiled
  use mesh, only: prepare, advance, show
  implicit none
  integer :: step
  call prepare(1000)
  do step = 1, 31
    call advance(step)
  end do
  call show
end program