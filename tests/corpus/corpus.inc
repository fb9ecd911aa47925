! Included after "contains" by the Fortran programs: the time at which work that starts now
! should stop, on the clock of omp_get_wtime.
function corpus_deadline() result(deadline)
  use omp_lib, only: omp_get_wtime
  real(8) :: deadline, seconds
  character(32) :: text

  seconds = 0.4d0
  call get_environment_variable("CORPUS_SECONDS", text)
  if (len_trim(text) > 0) read (text, *) seconds
  deadline = omp_get_wtime() + seconds
end function corpus_deadline
