! Clean: an OpenMP reduction over a read-only table. The private sums meet once per long loop.
program reduction
  use omp_lib
  implicit none
  integer, parameter :: entries = 1024, steps = 10000000
  real(8), save :: table(entries)
  real(8) :: total, deadline
  integer :: i

  do i = 1, entries
    table(i) = 1d0/i
  end do

  total = 0
  deadline = corpus_deadline()
  do while (omp_get_wtime() < deadline)
    !$omp parallel do num_threads(2) schedule(static) reduction(+:total)
    do i = 1, steps
      total = total + table(mod(i, entries) + 1)
    end do
    !$omp end parallel do
  end do
  print "(es12.5)", total
contains
  include "corpus.inc"
end program reduction
