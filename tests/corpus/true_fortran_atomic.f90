! True sharing: both threads increment one bin of a histogram under "omp atomic". It is the middle
! bin, so that no other variable can lie in its line.
module counts
  use omp_lib
  implicit none
  integer(8) :: histogram(17) = 0
contains
  include "corpus.inc"

  subroutine tally(deadline)
    real(8), value :: deadline
    integer :: i

    do while (omp_get_wtime() < deadline)
      do i = 1, 100000
        !$omp atomic ! contended
        histogram(9) = histogram(9) + 1 ! contended
      end do
    end do
  end subroutine tally
end module counts

program atomic_bin
  use counts
  implicit none
  real(8) :: deadline

  deadline = corpus_deadline()
  !$omp parallel num_threads(2)
  call tally(deadline)
  !$omp end parallel
end program atomic_bin
