"""The few instructions that the copy of an instruction may need round it.

Translated code has %r11 for itself, and keeps the program's value at %gs.
"""

from hwcount.kernel.shared.translated_code import NO_REGISTER, state_offset

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI = range(8)
R11 = 11

_GS, FS, ADDRESS_SIZE = b"\x65", b"\x64", b"\x67"
LOAD, STORE, LEA = 0x8B, 0x89, 0x8D


def with_memory(
    opcode: int,
    register: int,
    base: int = NO_REGISTER,
    index: int = NO_REGISTER,
    scale: int = 1,
    displacement: int = 0,
) -> bytes:
    """Returns an instruction that has a one-byte opcode, a register and a memory operand."""
    # The numbers of %rsp as an index, and of %rbp as a base with mode 0, mean that there is none.
    index_bits = RSP if index == NO_REGISTER else index
    base_bits = RBP if base == NO_REGISTER else base
    mode = 0 if base == NO_REGISTER else 2
    rex = 0x48 | register >> 3 << 2 | index_bits >> 3 << 1 | base_bits >> 3
    modrm = mode << 6 | (register & 7) << 3 | 4
    sib = (scale.bit_length() - 1) << 6 | (index_bits & 7) << 3 | base_bits & 7
    return bytes([rex, opcode, modrm, sib]) + displacement.to_bytes(4, "little", signed=True)


def with_registers(opcode: int, register: int, other: int) -> bytes:
    rex = 0x48 | register >> 3 << 2 | other >> 3
    return bytes([rex, opcode, 0xC0 | (register & 7) << 3 | other & 7])


def with_state(opcode: int, register: int, member: str, *index: int) -> bytes:
    """Returns an instruction whose memory operand is a member of the thread's state."""
    return _GS + with_memory(opcode, register, displacement=state_offset(member, *index))


def load_constant(register: int) -> bytes:
    """Returns the start of `mov $constant, %register`, without the constant."""
    return bytes([0x48 | register >> 3, 0xB8 | register & 7])


JMP = b"\xe9"  # without its distance
R11_IS = load_constant(R11)
POP_R11 = b"\x41\x5b"
FETCH_R11 = with_state(LOAD, R11, "registers", R11)
PUT_BACK_R11 = with_state(STORE, R11, "registers", R11)
