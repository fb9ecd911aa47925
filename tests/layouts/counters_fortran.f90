! Each OpenMP thread counts hits in its own element of a module array. The first two are in one
! line, since the array is aligned to 16 bytes or more. The arguments are [SCALE [THREADS]].
module darts
  implicit none
  integer(8) :: hits(8) = 0
contains
  subroutine throw(me, steps)
    integer, value :: me
    integer(8), value :: steps
    integer(8) :: i, state

    state = me
    do i = 1, steps
      state = mod(state*48271, 2147483647_8)
      !$omp atomic
      hits(me) = hits(me) + iand(state, 1_8)
    end do
  end subroutine throw
end module darts

program counters
  use omp_lib
  use darts
  implicit none
  integer(8) :: steps

  steps = int(argument(1, 1d0)*7700000, 8)
  !$omp parallel num_threads(int(argument(2, 2d0)))
  call throw(omp_get_thread_num() + 1, steps)
  !$omp end parallel
  print *, sum(hits)
contains
  include "layouts.inc"
end program counters
