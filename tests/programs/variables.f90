! Globals of many shapes, for their names.
module grid
  type cell
    integer :: visits
    real(8) :: mass
  end type
  type(cell) :: cells(0:3, 5)
end module

program variables
  use grid
  integer :: first, second(4)
  common /counts/ first, second
  print *, first, second, cells
end program
