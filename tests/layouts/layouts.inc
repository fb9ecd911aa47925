! Included after "contains" by the Fortran programs: a number from the command line.
function argument(position, default) result(number)
  integer, intent(in) :: position
  real(8), intent(in) :: default
  real(8) :: number
  character(32) :: text

  number = default
  call get_command_argument(position, text)
  if (len_trim(text) > 0) read (text, *) number
end function argument
