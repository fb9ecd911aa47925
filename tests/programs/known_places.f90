! Without optimisation, the loop makes one multiplication and one addition in each round.
program known_places
    use hwcount
    implicit none
    double precision :: total = 0, step = 0.5d0
    integer :: visit, round
    do visit = 1, 3
        call hwcount_begin("step")
        do round = 1, 1000
            total = total * step + step ! work
        end do
        call hwcount_end("step")
    end do
    if (transfer(total, 0_8) == 0) stop 1
end program
