! False sharing: OpenMP partial sums in a module array indexed by thread number. Fortran cannot
! ask for an alignment (the x86-64 ABI gives 16 bytes), so the program checks where the array fell.
module sums
  use omp_lib
  implicit none
  real(8), volatile :: part(2) = 0
contains
  include "corpus.inc"

  subroutine accumulate(deadline)
    real(8), value :: deadline
    integer :: me, i

    me = omp_get_thread_num() + 1
    do while (omp_get_wtime() < deadline)
      do i = 1, 100000
        part(me) = part(me) + 0.5d0*i ! contended
      end do
    end do
  end subroutine accumulate
end module sums

program partial_sums
  use sums
  implicit none
  real(8) :: deadline

  if (loc(part(1))/64 /= loc(part(2))/64) error stop "failed: both sums in one line"
  deadline = corpus_deadline()
  !$omp parallel num_threads(2)
  call accumulate(deadline)
  !$omp end parallel
end program partial_sums
