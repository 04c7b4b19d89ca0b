! Each array here is touched in a way that no update can serve, or that ends its region.
module tools
  implicit none
  type cells
    real(8), allocatable :: u(:)
  end type
  real(8), allocatable :: table(:), finalised(:)
  type guard
    integer :: unused
  contains
    final :: clean
  end type
contains
  subroutine clean(self)
    type(guard) :: self
    finalised(1) = finalised(2) + 1
  end subroutine
  subroutine guarded
    type(guard) :: local
    local%unused = 0
  end subroutine
  subroutine apply(action)
    external :: action
    call action()
  end subroutine
  subroutine change_table
    table(1) = table(2) + 1
  end subroutine
end module

program obstacles
  use tools
  use iso_c_binding
  implicit none
  type(cells) :: original, copy
  real(8), allocatable :: regrown(:), sliced(:), assigned(:), longer(:), jumped(:)
  real(8), target :: addressed(9)
  real(8), pointer :: view(:)
  real(8) :: listed(9)
  namelist /group/ listed
  integer :: n, step, i
  character(8) :: word
  call get_command_argument(1, word)
  read (word, *) n
  allocate (regrown(n), sliced(n), assigned(n), longer(n + 1), original%u(n), table(n), finalised(n), jumped(n), source=1d0)
  addressed = 1
  listed = 1
  call c_f_pointer(c_loc(addressed), view, [9])
  do step = 1, 3
    regrown(:) = regrown / 2 + step ! port
    regrown = [regrown, regrown(1)]
    listed = listed / 2 + step ! port
    write (*, group)
    addressed = addressed / 2 + step ! port
    view(2) = view(1) * 3
    original%u(:) = original%u / 2 + step ! port
    copy = original
    print *, copy%u(1)
    sliced(:) = sliced / 2 + step ! port
    call add_one((n + 1) / 2, sliced(::2))
    assigned(:) = assigned / 2 + step ! port
    assigned = longer * step ! port: so the host runs it once
    table(:) = table / 2 + step ! port
    call apply(change_table)
    finalised(:) = finalised / 2 + step ! port
    call guarded
  end do
  step = 0
10 step = step + 1
  jumped(:) = jumped / 2 + step ! port
  if (step < 3) goto 10
  print *, sum(regrown), sum(addressed), sum(sliced), sum(assigned), sum(table), sum(finalised), jumped(1)
contains
  subroutine add_one(count, a)
    integer :: count, k
    real(8) :: a(count)
    do k = 1, count ! port
      a(k) = a(k) + 1
    end do
  end subroutine
end program
