! Each OpenMP thread fills a spectrum in its own column of a module array. A column is 12 bytes
! long, so two meet in a line wherever the array starts. The arguments are [SCALE [THREADS]].
module spectra
  implicit none
  integer :: spectrum(3, 8) = 0
contains
  subroutine detect(me, steps)
    integer, value :: me
    integer(8), value :: steps
    integer(8) :: i, state
    integer :: band

    state = me
    do i = 1, steps
      state = ieor(state, ishft(state, 13))
      state = ieor(state, ishft(state, -7))
      state = ieor(state, ishft(state, 17))
      band = int(ishft(ishft(state, -48)*3, -16)) + 1
      spectrum(band, me) = spectrum(band, me) + 1
    end do
  end subroutine detect
end module spectra

program slices
  use omp_lib
  use spectra
  implicit none
  integer(8) :: steps

  steps = int(argument(1, 1d0)*45000000, 8)
  !$omp parallel num_threads(int(argument(2, 2d0)))
  call detect(omp_get_thread_num() + 1, steps)
  !$omp end parallel
  print *, spectrum(1, 1)
contains
  include "layouts.inc"
end program slices
