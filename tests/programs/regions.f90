program regions
    use hwcount
    implicit none
    character(20) :: padded = "step"
    integer :: i
    !$omp parallel num_threads(2) private(i)
    do i = 1, 3
        call hwcount_begin(padded)
        call hwcount_end("step")
    end do
    !$omp end parallel
    print "(a)", "done"
end program
