module summing
  use omp_lib
  implicit none
contains
  include "corpus.inc"

  subroutine accumulate(part, n, deadline)
    integer, intent(in) :: n
    real(8), volatile :: part(n)
    real(8), value :: deadline
    integer :: me, i

    me = omp_get_thread_num() + 1
    do while (omp_get_wtime() < deadline)
      do i = 1, 100000
        part(me) = part(me) + 0.5d0*i
      end do
    end do
  end subroutine accumulate
end module summing

program fields
  use summing
  implicit none
  real(8), allocatable :: sums(:)
  real(8) :: deadline

  allocate (sums(2), source=0d0)
  deadline = corpus_deadline()
  !$omp parallel num_threads(2)
  call accumulate(sums, 2, deadline)
  !$omp end parallel
end program fields
