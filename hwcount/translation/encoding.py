"""The pieces of machine code that translations are made of. Comments show them as AT&T assembly.

Translated code has %r11 for itself, and keeps the program's value at %gs.
"""

import struct

from hwcount.kernel.shared.translated_code import NO_REGISTER, state_offset

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI = range(8)
R11 = 11

int32 = struct.Struct("<i").pack
uint64 = struct.Struct("<Q").pack
ADDRESS_MASK = 2**64 - 1

_GS, FS, ADDRESS_SIZE = b"\x65", b"\x64", b"\x67"
LOAD, STORE, LEA, ADD, AND, JUMP = 0x8B, 0x89, 0x8D, 0x03, 0x23, 0xFF
_JUMP_EXTENSION = 4  # takes the place of a register in FF /4


def with_memory(
    opcode: int,
    register: int,
    base: int = NO_REGISTER,
    index: int = NO_REGISTER,
    scale: int = 1,
    displacement: int = 0,
    is_wide: bool = True,
) -> bytes:
    """Returns an instruction that has a one-byte opcode, a register and a memory operand."""
    # The numbers of %rsp as an index, and of %rbp as a base with mode 0, mean that there is none.
    index_bits = RSP if index == NO_REGISTER else index
    base_bits = RBP if base == NO_REGISTER else base
    if base == NO_REGISTER:
        mode, tail = 0, int32(displacement)
    elif -128 <= displacement < 128:
        mode, tail = 1, bytes([displacement & 0xFF])
    else:
        mode, tail = 2, int32(displacement)
    rex = 0x40 | is_wide << 3 | register >> 3 << 2 | index_bits >> 3 << 1 | base_bits >> 3
    modrm = mode << 6 | (register & 7) << 3 | 4
    sib = (scale.bit_length() - 1) << 6 | (index_bits & 7) << 3 | base_bits & 7
    return bytes([rex, opcode, modrm, sib]) + tail


def with_registers(opcode: int, register: int, other: int) -> bytes:
    rex = 0x48 | register >> 3 << 2 | other >> 3
    return bytes([rex, opcode, 0xC0 | (register & 7) << 3 | other & 7])


def with_state(opcode: int, register: int, member: str, *index: int) -> bytes:
    """Returns an instruction whose memory operand is a member of the thread's state."""
    return _GS + with_memory(opcode, register, displacement=state_offset(member, *index))


def load_constant(register: int) -> bytes:
    """Returns the start of `mov $constant, %register`, which `uint64` completes."""
    return bytes([0x48 | register >> 3, 0xB8 | register & 7])


def load_permit(table: int) -> bytes:
    """Returns what replaces the line number in %r11 with that line's entry in the table."""
    mask = _GS + with_memory(AND, R11, displacement=state_offset("permit_mask"), is_wide=False)
    return mask + _GS + with_memory(LOAD, R11, index=R11, scale=8, displacement=table)


def shift_r11_right(bits: int) -> bytes:
    return b"\x49\xc1\xeb" + bytes([bits])


def compare_r11(number: int) -> bytes:
    return b"\x49\x83\xfb" + bytes([number])


def count_down(offset: int) -> bytes:
    return b"\x65\xff\x0c\x25" + int32(offset)  # decl %gs:offset


def compare_code(code: bytes) -> list[bytes]:
    """Returns comparisons that between them cover this code, at the address in %r11."""
    if len(code) < 4:
        return [b"\x41\x80\x7b" + bytes([at, byte]) for at, byte in enumerate(code)]
    offsets = [*range(0, len(code) - 4, 4), len(code) - 4]
    return [b"\x41\x81\xbb" + int32(at) + code[at : at + 4] for at in offsets]


# Each of these is followed by a 32-bit distance from the instruction's end.
JMP = b"\xe9"
JUMP_IF_ABOVE, JUMP_IF_SIGN, JUMP_IF_NOT_EQUAL = b"\x0f\x87", b"\x0f\x88", b"\x0f\x85"
JUMP_THROUGH = b"\xff\x25"  # jmp *distance(%rip)
ADD_TO_R11_FROM = b"\x4c\x03\x1d"  # add distance(%rip), %r11

R11_IS = load_constant(R11)
R11D_IS = b"\x41\xbb"  # mov $constant, %r11d
# testl $0x40100, (%rsp): the flags that trap after each instruction, and at each unaligned access.
TEST_TRAPPING_FLAGS = b"\xf7\x04\x24\x00\x01\x04\x00"
PUSH_R11, POP_R11 = b"\x41\x53", b"\x41\x5b"
FETCH_R11 = with_state(LOAD, R11, "registers", R11)
PUT_BACK_R11 = with_state(STORE, R11, "registers", R11)
NOTE_CALLER = with_state(STORE, R11, "caller")

# These two cost far less than pushf and popf, and leave the program's stack alone.
_KEEP_RAX, _RESTORE_RAX = with_registers(LOAD, R11, RAX), with_registers(LOAD, RAX, R11)
SAVE_FLAGS = (
    _KEEP_RAX
    + b"\x9f\x0f\x90\xc0"  # lahf; seto %al
    + with_state(STORE, RAX, "probe_flags")
    + _RESTORE_RAX
)
RESTORE_FLAGS = (
    _KEEP_RAX
    + with_state(LOAD, RAX, "probe_flags")
    + b"\x04\x7f\x9e"  # add $127, %al; sahf
    + _RESTORE_RAX
)

SET_TARGET = with_state(STORE, R11, "branch_target")
# It goes to an entry in csrc/translated/code_cache.c, which checks the target and restores %rcx.
GO_TO_TARGET = (
    with_state(STORE, RCX, "registers", RCX)
    + b"\x65\x0f\xb7\x0c\x25"  # movzwl %gs:branch_target, %ecx
    + int32(state_offset("branch_target"))
    + with_state(LOAD, R11, "branch_table")
    + with_memory(JUMP, _JUMP_EXTENSION, R11, RCX, scale=8, is_wide=False)
)
