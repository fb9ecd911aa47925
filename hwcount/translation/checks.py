"""The code that checks whether an access has a permit. See csrc/exact/permits.h."""

from functools import lru_cache

from hwcount.kernel.shared.translated_code import (
    ADDRESS_32,
    AL_AS_INDEX,
    FROM_FS,
    NO_REGISTER,
    PERMIT_BYTES,
    PERMIT_SHIFT,
    READ_PERMITS,
    WRITE_PERMITS,
    StopKind,
)
from hwcount.translation import encoding
from hwcount.translation.accesses import Access
from hwcount.translation.encoding import ADD, LEA, R11, STORE, with_memory, with_state

# An access of this size often runs into a second line, so each of its ends has a check.
_WIDE_BYTES = 16
# Neighbouring accesses share a check up to this span. Half of such spans lie in one line.
_MAX_JOINT_BYTES = 32
_MAX_DISPLACEMENT = 2**31 - PERMIT_BYTES
_PLAIN = StopKind.ACCESS
_LOAD_PERMIT = {
    False: encoding.load_permit(READ_PERMITS),
    True: encoding.load_permit(WRITE_PERMITS),
}
_TO_LINE_NUMBER = encoding.shift_r11_right(PERMIT_SHIFT)
_KEEP_ADDRESS, _ADD_KEPT_ADDRESS = (
    with_state(STORE, R11, "address"),
    with_state(ADD, R11, "address"),
)


def _compare(size: int) -> bytes:
    return encoding.compare_r11(PERMIT_BYTES - size) + encoding.JUMP_IF_ABOVE


def _can_be_checked(index: int, displacement: int, size: int) -> bool:
    return size <= PERMIT_BYTES and index != AL_AS_INDEX and abs(displacement) <= _MAX_DISPLACEMENT


def _address_in_r11(base: int, index: int, scale: int, displacement: int, addressing: int) -> bytes:
    if base == index == NO_REGISTER:
        code = encoding.R11_IS + encoding.uint64(displacement & encoding.ADDRESS_MASK)
    else:
        code = encoding.FETCH_R11 if R11 in (base, index) else b""
        is_wide = not addressing & ADDRESS_32
        code += with_memory(LEA, R11, base, index, scale, displacement, is_wide)
    return code + with_state(ADD, R11, "fs_base") if addressing & FROM_FS else code


@lru_cache(maxsize=100_000)
def _check(
    base: int, index: int, scale: int, displacement: int, addressing: int, size: int, is_write: bool
) -> bytes:
    address = _address_in_r11(base, index, scale, displacement, addressing)
    look_up = _TO_LINE_NUMBER + _LOAD_PERMIT[is_write]
    if addressing or R11 in (base, index) or base == index == NO_REGISTER:
        return address + _KEEP_ADDRESS + look_up + _ADD_KEPT_ADDRESS + _compare(size)
    # Working the address out a second time saves a store.
    if index == NO_REGISTER:
        add_address = with_memory(LEA, R11, base, R11, 1, displacement)
    else:
        add_address = with_memory(LEA, R11, R11, index, scale, displacement)
        if base != NO_REGISTER:
            add_address += encoding.with_registers(ADD, R11, base)
    return address + look_up + add_address + _compare(size)


@lru_cache(maxsize=100_000)
def checks_for(
    base: int,
    index: int,
    scale: int,
    displacement: int,
    addressing: int,
    size: int,
    is_write: bool,
    is_aligned: bool,
) -> tuple[bytes, ...]:
    """Returns pieces of code that each end in a jump to the access's stop, less the distance."""
    if not _can_be_checked(index, 0 if base == index == NO_REGISTER else displacement, size):
        return (encoding.JMP,)
    if size < _WIDE_BYTES or is_aligned:
        return (_check(base, index, scale, displacement, addressing, size, is_write),)
    ends = (displacement, displacement + size - 1)
    return tuple(_check(base, index, scale, end, addressing, 1, is_write) for end in ends)


def joint_checks(accesses: list[tuple[Access, int, int]]) -> list[bytes] | None:
    """Returns fewer checks than those of the accesses, which pass only if all of those would.

    Each covers a span of neighbouring accesses, and passes if that lies in one permitted line.
    Returns None if nothing would be saved.
    """
    if len(accesses) == 1 and accesses[0][0].size < _WIDE_BYTES:
        return None
    spans: dict[tuple[int, int, int, int, bool], list[list[int]]] = {}
    saves_checks = False
    for access, _, start in accesses:
        is_simple = access.kind is _PLAIN and not access.is_relative
        if not is_simple or not _can_be_checked(access.index, start, access.size):
            return None
        end = start + access.size
        form = (access.base, access.index, access.scale, access.addressing, access.is_write)
        near = spans.setdefault(form, [])
        if near and max(end, near[-1][1]) - min(start, near[-1][0]) <= _MAX_JOINT_BYTES:
            near[-1] = [min(start, near[-1][0]), max(end, near[-1][1])]
            saves_checks = True
        else:
            near.append([start, end])
            saves_checks |= access.size >= _WIDE_BYTES and not access.is_aligned
    if not saves_checks:
        return None
    return [
        _check(base, index, scale, start, addressing, end - start, is_write)
        for (base, index, scale, addressing, is_write), near in spans.items()
        for start, end in near
    ]


def check_fixed_address(address: int, size: int, is_write: bool) -> tuple[bytes, bytes]:
    """Returns the check of an address that is known now, and lies in one line. Between the two
    pieces goes the distance to a copy of the address, and after them that to the stop."""
    line = encoding.int32(address >> PERMIT_SHIFT & 0x7FFFFFFF)
    look_up = encoding.R11D_IS + line + _LOAD_PERMIT[is_write]
    return look_up + encoding.ADD_TO_R11_FROM, _compare(size)
