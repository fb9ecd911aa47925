! Named regions for Fortran, as hwcount.h gives them to C. Compile this file with the program.
!
!     use hwcount
!     call hwcount_begin("solve")
!     call hwcount_end("solve")
module hwcount
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: hwcount_begin, hwcount_end

    integer(c_int), parameter :: rtld_now = 2
    integer(c_long), parameter :: at_secure = 23
    ! Threads may race to set these, but all to the same values.
    type(c_funptr), save :: known = c_null_funptr
    logical, save :: alone = .false.

    interface
        subroutine marker(name, length, begins) bind(c)
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: length
            integer(c_int), value :: begins
        end subroutine
        type(c_ptr) function c_getenv(name) bind(c, name="getenv")
            import
            character(kind=c_char), intent(in) :: name(*)
        end function
        integer(c_long) function getauxval(key) bind(c)
            import
            integer(c_long), value :: key
        end function
        type(c_ptr) function dlopen(path, flags) bind(c)
            import
            type(c_ptr), value :: path
            integer(c_int), value :: flags
        end function
        type(c_funptr) function dlsym(library, name) bind(c)
            import
            type(c_ptr), value :: library
            character(kind=c_char), intent(in) :: name(*)
        end function
    end interface

contains

    recursive type(c_funptr) function find() result(found)
        character(*), parameter :: symbol = "hwcount_mark" // c_null_char
        type(c_ptr) :: path
        found = c_null_funptr
        path = c_getenv("HWCOUNT_REGIONS_LIBRARY" // c_null_char)
        if (.not. c_associated(path)) return
        if (getauxval(at_secure) /= 0) return
        found = dlsym(c_null_ptr, symbol)
        if (.not. c_associated(found)) found = dlsym(dlopen(path, rtld_now), symbol)
    end function

    recursive subroutine mark(name, begins)
        character(*), intent(in) :: name
        integer(c_int), intent(in) :: begins
        type(c_funptr) :: found
        procedure(marker), pointer :: call_marker
        if (alone) return
        found = known
        if (.not. c_associated(found)) then
            found = find()
            known = found
            alone = .not. c_associated(found)
            if (alone) return
        end if
        call c_f_procpointer(found, call_marker)
        call call_marker(name, len_trim(name, c_size_t), begins)
    end subroutine

    recursive subroutine hwcount_begin(name)
        character(*), intent(in) :: name
        call mark(name, 1_c_int)
    end subroutine

    recursive subroutine hwcount_end(name)
        character(*), intent(in) :: name
        call mark(name, 0_c_int)
    end subroutine
end module
