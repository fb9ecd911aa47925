! Clean: OpenMP partial sums in a module array with a 128-byte column for each thread. The sum is
! in the middle of its column, so it has a line to itself wherever the array falls.
module padded_sums
  use omp_lib
  implicit none
  real(8), volatile :: part(16, 2) = 0
contains
  include "corpus.inc"

  subroutine accumulate(deadline)
    real(8), value :: deadline
    integer :: me, i

    me = omp_get_thread_num() + 1
    do while (omp_get_wtime() < deadline)
      do i = 1, 100000
        part(9, me) = part(9, me) + 0.5d0*i
      end do
    end do
  end subroutine accumulate
end module padded_sums

program padded
  use padded_sums
  implicit none
  real(8) :: deadline

  deadline = corpus_deadline()
  !$omp parallel num_threads(2)
  call accumulate(deadline)
  !$omp end parallel
end program padded
