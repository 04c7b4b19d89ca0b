! Every way in which the host may touch an array that stays. Each has an array of its own, which a kernel changes in
! each step, so that no update is covered by another.
module state
  implicit none
  integer, parameter :: dp = kind(1d0)
  real(dp), allocatable :: of_module(:), in_function(:), unnamed(:)
  type grid
    real(dp), allocatable :: u(:), v(:)
  contains
    procedure :: poke
  end type
contains
  subroutine grow(a)
    real(dp), intent(inout) :: a(:)
    integer :: i
    do i = 1, size(a) ! port
      a(i) = a(i) / 2 + i
    end do
  end subroutine
  subroutine grow_unnamed
    call grow(unnamed)
  end subroutine
  subroutine poke(self)
    class(grid), intent(inout) :: self
    self%u(2) = self%u(1) + self%u(3)
  end subroutine
  subroutine stir(self)
    type(grid), intent(inout) :: self
    self%u(3) = self%u(2) * 2
  end subroutine
  real(dp) function peek()
    peek = in_function(2)
  end function
  subroutine report(step)
    integer, intent(in) :: step
    if (mod(step, 2) == 0) return
    print *, of_module(3), unnamed(2)
  end subroutine
  subroutine twice(x)
    real(dp) :: x
    x = 2 * x
  end subroutine
  subroutine through_pointer(g)
    type(grid), target :: g
    real(dp), pointer :: p(:)
    p => g%v
    p = p / 2 + 1 ! port
  end subroutine
  subroutine with_work(a)
    real(dp) :: a(:), work(size(a))
    work = a * 3 ! port
    a = a + work / 7 ! port
  end subroutine
end module

subroutine old_style(n, a)
  real(8) :: a(*)
  real(8) :: shared(50)
  common /block/ shared
  a(n) = a(1) + shared(2)
end subroutine

subroutine prepare(n)
  use state
  allocate (of_module(n), in_function(n), unnamed(n), source=1d0)
end subroutine

program host_code
  use state, only: dp, grid, grow, grow_unnamed, peek, report, twice, with_work, through_pointer, of_module, in_function
  use state, only: stir
  implicit none
  type(grid) :: g
  real(dp), allocatable :: printed(:), guarded(:), swept(:), passed(:), element(:), tested(:), aliased(:), worked(:)
  real(dp), allocatable :: old(:), new(:), spare(:), strided(:), threaded(:), absent(:)
  real(dp), allocatable, target :: pointed(:)
  real(dp), pointer :: window(:)
  real(dp) :: shared(50), total
  common /block/ shared
  integer :: n, step, i
  character(8) :: word
  call get_command_argument(1, word)
  read (word, *) n
  call prepare(n)
  allocate (printed(n), guarded(n), swept(n), passed(n), element(n), tested(n), aliased(n), worked(n), source=1d0)
  allocate (old(n), new(n), g%u(n), g%v(n), pointed(n), strided(n), threaded(n), source=2d0)
  window => pointed(2:)
  shared = 1
  total = 0
  do step = 1, 4
    call grow(printed)
    write (*, '(3f12.6)') (printed(i), i = 1, 3)
    call grow(guarded)
    if (step == 3) guarded(2) = guarded(1) + 5
    call grow(swept)
    !GCC$ unroll 2
    do i = 2, n
      swept(i) = swept(i) + swept(i - 1) / 2
    end do
    call grow(threaded)
    !$omp parallel do
    do i = 1, n
      threaded(i) = threaded(i) * 3
    end do
    !$omp end parallel do
    if (allocated(absent)) call grow(absent)
    call grow(passed)
    call grow(shared)
    call old_style(n, passed)
    call grow(element)
    call twice(element(2))
    call grow(g%u)
    call g%poke()
    call stir(g)
    call grow(of_module)
    call grow_unnamed
    call report(step)
    call grow(in_function)
    total = total + peek()
    call grow(pointed)
    window(1) = window(2) + 1
    call grow(aliased)
    associate (first => aliased(1:2))
      first(2) = first(1) * 3
    end associate
    call grow(strided)
    strided(::2) = strided(1) + 1; total = total + 1
    call with_work(worked)
    call through_pointer(g)
    do i = 1, n ! port
      new(i) = old(i) / 3 + old(n + 1 - i)
    end do
    call move_alloc(old, spare)
    call move_alloc(new, old)
    call move_alloc(spare, new)
    call grow(tested)
    if (tested(2) > 3.5d0) exit
  end do
  print *, total, sum(guarded), sum(swept), sum(passed), sum(element), sum(g%u), sum(pointed), sum(aliased)
  print *, sum(worked), sum(old), sum(strided), sum(g%v), sum(threaded)
end program
