"""The memory accesses of an instruction, as iced-x86 gives them."""

from dataclasses import dataclass

import iced_x86 as iced
from iced_x86 import Code, Mnemonic, OpAccess, Register, RegisterExt

from hwcount.kernel.shared.translated_code import (
    ADDRESS_32,
    AL_AS_INDEX,
    ANY_REGISTER,
    BARRIER,
    FROM_FS,
    NO_REGISTER,
    READS,
    WITH_BIT_OFFSET,
    WRITES,
    Access,
    AccessKind,
    state_offset,
)
from hwcount.translation import encoding
from hwcount.translation.encoding import R11, RDI, RSI, STORE

_OPS = {
    OpAccess.READ: READS,
    OpAccess.COND_READ: READS,
    OpAccess.WRITE: WRITES,
    OpAccess.COND_WRITE: WRITES,
    OpAccess.READ_WRITE: READS | WRITES,
    OpAccess.READ_COND_WRITE: READS | WRITES,
}
# The size of an xsave area depends on the CPU. Every one has the legacy part and the header.
_LEAST_XSAVE_BYTES = 576
_LARGEST_TILE_BYTES = 1024


def _mnemonics(*prefixes: str) -> frozenset[int]:
    return frozenset(value for name, value in vars(Mnemonic).items() if name.startswith(prefixes))


_ALIGNED = _mnemonics("MOVAP", "VMOVAP", "MOVDQA", "VMOVDQA", "MOVNT", "VMOVNT")
_PACKING = _mnemonics("VCOMPRESS", "VPCOMPRESS", "VEXPAND", "VPEXPAND")
_MASKED_BY_BYTE = _mnemonics("MASKMOVQ", "MASKMOVDQU", "VMASKMOVDQU")
_MASKED_BY_VECTOR = _mnemonics("VMASKMOVP", "VPMASKMOV") | _MASKED_BY_BYTE
_ONLY_HINTS = _mnemonics("CLFLUSH", "CLWB", "MONITOR", "UMONITOR")
_BIT_TESTS = (Mnemonic.BT, Mnemonic.BTS, Mnemonic.BTR, Mnemonic.BTC)
_TILE_MOVES = _mnemonics("TILELOAD", "TILESTORE")
_XSAVES = _mnemonics("XSAVE", "XRSTOR")
# With a mask, these load only the enabled elements. The rest may use any, as a permutation does.
_LOADS_BY_ELEMENT = _mnemonics(
    *("VMOVAP", "VMOVUP", "VMOVDQ", "VMOVS", "VPMOVSX", "VPMOVZX", "VADD", "VSUB", "VMUL", "VDIV"),
    *("VFMADD", "VFMSUB", "VFNMADD", "VFNMSUB", "VPADD", "VPSUB", "VPCMP", "VCMP", "VPTEST"),
) - _mnemonics("VMOVSHDUP", "VMOVSLDUP")
_SIGN_GATHERERS = {
    # By the bytes of an element and of the vector.
    (1, 8): Code.PMOVMSKB_R32_MM,
    (1, 16): Code.PMOVMSKB_R32_XMM,
    (4, 16): Code.VEX_VMOVMSKPS_R32_XMM,
    (4, 32): Code.VEX_VMOVMSKPS_R32_YMM,
    (8, 16): Code.VEX_VMOVMSKPD_R32_XMM,
    (8, 32): Code.VEX_VMOVMSKPD_R32_YMM,
}
_KEEP_MASK = encoding.with_state(STORE, R11, "element_mask")
KEEP_STRING_STARTS = b"".join(
    encoding.with_state(STORE, register, "string_starts", place)
    for place, register in enumerate((RSI, RDI))
)


def register_number(register: int) -> int:
    """Returns the number in machine code of a general register, or NO_REGISTER."""
    if not RegisterExt.is_gpr(register):
        return NO_REGISTER
    number: int = RegisterExt.number(RegisterExt.full_register(register))
    return number


def signed(number: int, bits: int = 64) -> int:
    sign = 1 << bits - 1
    return (number + sign) % (2 * sign) - sign


def encode(instruction: iced.Instruction) -> bytes:
    encoder = iced.Encoder(64)
    encoder.encode(instruction, 0)
    code: bytes = encoder.take_buffer()
    return code


def _keep_opmask(register: int, element_count: int) -> bytes:
    if element_count <= 16:  # the wider move needs AVX512BW, as do instructions with more elements
        move = iced.Instruction.create_reg_reg(Code.VEX_KMOVW_R32_KR, Register.R11D, register)
    else:
        move = iced.Instruction.create_reg_reg(Code.VEX_KMOVQ_R64_KR, Register.R11, register)
    return encode(move) + _KEEP_MASK


def _keep_signs(register: int, element_size: int) -> bytes:
    code = _SIGN_GATHERERS[element_size, RegisterExt.size(register)]
    return encode(iced.Instruction.create_reg_reg(code, Register.R11D, register)) + _KEEP_MASK


def _in_state(member: str) -> iced.MemoryOperand:
    return iced.MemoryOperand(displ=state_offset(member), displ_size=8, seg=Register.GS)


def _keep_indices(register: int, needs_avx512: bool) -> bytes:
    if needs_avx512:
        code = Code.EVEX_VMOVDQU32_ZMMM512_K1Z_ZMM
        register = RegisterExt.full_register(register)
    elif RegisterExt.is_ymm(register):
        code = Code.VEX_VMOVDQU_YMMM256_YMM
    else:
        code = Code.VEX_VMOVDQU_XMMM128_XMM
    return encode(iced.Instruction.create_mem_reg(code, _in_state("indices"), register))


@dataclass(slots=True)
class _Shape:
    """Which bytes an access uses, from its address on."""

    kind: AccessKind
    size: int
    element_size: int = 0
    setup: bytes = b""
    tile: int = 0


def _gather_shape(instruction: iced.Instruction, memory: iced.UsedMemory, size: int) -> _Shape:
    is_scatter = instruction.op0_kind == iced.OpKind.MEMORY
    data = instruction.op1_register if is_scatter else instruction.op0_register
    count = min(RegisterExt.size(data) // size, RegisterExt.size(memory.index) // memory.vsib_size)
    setup = _keep_indices(memory.index, needs_avx512=instruction.has_op_mask)
    if instruction.has_op_mask:
        setup += _keep_opmask(instruction.op_mask, count)
    else:
        setup += _keep_signs(instruction.op2_register, size)
    return _Shape(AccessKind.GATHER, count * size, size, setup)


def _tile_shape(instruction: iced.Instruction, op: int) -> _Shape:
    """Only the running program knows how many rows a tile has, and how long they are."""
    register = instruction.op1_register if op & WRITES else instruction.op0_register
    setup = encode(iced.Instruction.create_mem(Code.VEX_STTILECFG_M512, _in_state("tile_config")))
    tile = RegisterExt.number(register)
    return _Shape(AccessKind.TILE, _LARGEST_TILE_BYTES, setup=setup, tile=tile)


def _shape_of(instruction: iced.Instruction, memory: iced.UsedMemory, op: int) -> _Shape:
    mnemonic = instruction.mnemonic
    size = iced.MemorySizeExt.size(memory.memory_size)
    element_size = iced.MemorySizeExt.element_size(memory.memory_size)
    if instruction.is_string_instruction:
        is_repeated = instruction.has_rep_prefix or instruction.has_repne_prefix
        size = iced.MemorySizeExt.size(instruction.memory_size)
        return _Shape(AccessKind.STRING if is_repeated else AccessKind.PLAIN, size)
    if memory.vsib_size:
        return _gather_shape(instruction, memory, size)
    if mnemonic in _TILE_MOVES:
        return _tile_shape(instruction, op)
    if mnemonic in _MASKED_BY_VECTOR:
        is_by_byte = mnemonic in _MASKED_BY_BYTE
        mask = instruction.op2_register if is_by_byte else instruction.op1_register
        element_size = 1 if is_by_byte else element_size
        return _Shape(AccessKind.MASKED, size, element_size, _keep_signs(mask, element_size))
    if instruction.has_op_mask and not instruction.is_broadcast:
        setup = _keep_opmask(instruction.op_mask, size // element_size)
        if mnemonic in _PACKING:
            return _Shape(AccessKind.PACKED, size, element_size, setup)
        if op & WRITES or mnemonic in _LOADS_BY_ELEMENT:
            return _Shape(AccessKind.MASKED, size, element_size, setup)
    return _Shape(AccessKind.PLAIN, _LEAST_XSAVE_BYTES if mnemonic in _XSAVES else size)


def _access(instruction: iced.Instruction, memory: iced.UsedMemory, op: int) -> Access:
    shape = _shape_of(instruction, memory, op)
    base = register_number(memory.base)
    index = AL_AS_INDEX if memory.index == Register.AL else register_number(memory.index)
    scale = memory.scale
    if shape.kind is AccessKind.TILE:  # iced-x86 gives only the first row's address
        index, scale = register_number(instruction.memory_index), instruction.memory_index_scale
    is_relative = instruction.is_ip_rel_memory_operand and base == NO_REGISTER
    addressing = FROM_FS if memory.segment == Register.FS else 0
    displacement = signed(memory.displacement)
    if memory.address_size == iced.CodeSize.CODE32:
        addressing |= ADDRESS_32
        displacement = signed(displacement, 32)
    bit_register = NO_REGISTER
    if instruction.mnemonic in _BIT_TESTS and instruction.op1_kind == iced.OpKind.REGISTER:
        addressing |= WITH_BIT_OFFSET
        bit_register = register_number(instruction.op1_register)
    needs = (BARRIER | 1 << base | 1 << index | 1 << bit_register) & ~(1 << NO_REGISTER)
    if shape.kind is not AccessKind.PLAIN or index == AL_AS_INDEX:
        needs = ANY_REGISTER
    return Access(
        kind=shape.kind,
        op=op,
        size=shape.size,
        base=base,
        index=index,
        scale=scale,
        displacement=displacement,
        addressing=addressing,
        element_size=shape.element_size,
        index_size=memory.vsib_size,
        bit_register=bit_register,
        tile=shape.tile,
        needs=needs,
        is_relative=is_relative,
        is_aligned=instruction.mnemonic in _ALIGNED,
        setup=shape.setup,
    )


def accesses_of(instruction: iced.Instruction, info: iced.InstructionInfo) -> list[Access]:
    """Returns the instruction's accesses, with its reads first."""
    used = info.used_memory()
    if not used or instruction.mnemonic in _ONLY_HINTS:
        return []
    found = [_access(instruction, each, _OPS[each.access]) for each in used if each.access in _OPS]
    if len(found) > 1:
        found.sort(key=lambda access: access.op & WRITES)
    return [access for access in found if access.size]
