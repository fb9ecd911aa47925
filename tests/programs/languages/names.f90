! Two threads share an allocatable array in one of several ways. The first argument picks the way,
! and the second is the number of rounds.
module tallies
  use omp_lib
  implicit none
  integer :: rounds
  integer(8), allocatable :: hits(:)
  integer(4), allocatable :: bins(:, :)

  type lane
    integer(4) :: cars = 0, trucks = 0
  end type

  type road
    integer :: length = 0
    type(lane), allocatable :: lanes(:)
  end type

contains

  subroutine in_module()
    integer :: round, me
    allocate(hits(0:1))
    hits = 0
    !$omp parallel num_threads(2) private(round, me)
    me = omp_get_thread_num()
    do round = 1, rounds
      !$omp atomic
      hits(me) = hits(me) + 1
    end do
    !$omp end parallel
  end subroutine

  subroutine in_matrix()
    integer :: round, me
    allocate(bins(0:1, -1:0))
    bins = 0
    !$omp parallel num_threads(2) private(round, me)
    me = omp_get_thread_num()
    do round = 1, rounds
      !$omp atomic
      bins(me, 0) = bins(me, 0) + 1
    end do
    !$omp end parallel
  end subroutine

  subroutine in_local(count)
    integer, intent(in) :: count
    real(8), allocatable :: sums(:)
    integer :: round, me
    allocate(sums(count))
    sums = 0
    !$omp parallel num_threads(2) private(round, me)
    me = omp_get_thread_num() + 1
    do round = 1, rounds
      sums(me) = sums(me) + round
      !$omp flush
    end do
    !$omp end parallel
    if (sum(sums) < 0) print *, sums
  end subroutine

  subroutine add_to(cells, me)
    integer(4), intent(inout) :: cells(:, :)
    integer, intent(in) :: me
    integer :: round
    do round = 1, rounds
      !$omp atomic
      cells(me, 2) = cells(me, 2) + 1
    end do
  end subroutine

  subroutine in_dummy(count)
    integer, intent(in) :: count
    integer(4), allocatable :: grid(:, :)
    allocate(grid(count, count))
    grid = 0
    !$omp parallel num_threads(2)
    call add_to(grid, omp_get_thread_num() + 1)
    !$omp end parallel
  end subroutine

  subroutine in_component(highway)
    type(road), intent(inout) :: highway
    integer :: round, me
    allocate(highway%lanes(2))
    !$omp parallel num_threads(2) private(round, me)
    me = omp_get_thread_num() + 1
    do round = 1, rounds
      !$omp atomic
      highway%lanes(me)%trucks = highway%lanes(me)%trucks + 1
    end do
    !$omp end parallel
  end subroutine
end module

program names
  use tallies
  implicit none
  character(20) :: way, number
  type(road) :: highway
  call get_command_argument(1, way)
  call get_command_argument(2, number)
  read (number, *) rounds
  if (way == "module") call in_module()
  if (way == "matrix") call in_matrix()
  if (way == "local") call in_local(command_argument_count())
  if (way == "dummy") call in_dummy(command_argument_count())
  if (way == "component") call in_component(highway)
end program
