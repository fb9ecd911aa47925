"""What the translator needs to know of one instruction, wherever in memory it stands."""

from dataclasses import dataclass, field
from enum import IntEnum, auto

import iced_x86 as iced
from iced_x86 import Code, FlowControl, Mnemonic, OpAccess, OpKind, Register, RflagsBits

from hwcount.kernel.shared.translated_code import NO_REGISTER, StopKind
from hwcount.translation import encoding
from hwcount.translation.accesses import (
    KEEP_STRING_STARTS,
    Access,
    accesses_of,
    encode,
    register_number,
    signed,
)
from hwcount.translation.encoding import LEA, LOAD, R11, RBP, RBX, RDI, RSI, RSP, STORE

STATUS_FLAGS: int = (
    RflagsBits.OF | RflagsBits.SF | RflagsBits.ZF | RflagsBits.AF | RflagsBits.CF | RflagsBits.PF
)
_NOT_WRITES = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS)
# Every instruction is taken to write this, so that an access which needs all registers stays put.
_NO_SUCH_REGISTER = 1 << 31
_SHIFTS = frozenset(
    getattr(Mnemonic, name)
    for name in ("SAL", "SAR", "SHL", "SHR", "SHLD", "SHRD", "ROL", "ROR", "RCL", "RCR")
)
_PUSHES_AND_POPS = (Mnemonic.PUSH, Mnemonic.POP)
_CHANGE_GS = (Code.RDGSBASE_R32, Code.RDGSBASE_R64, Code.WRGSBASE_R32, Code.WRGSBASE_R64)
_FAULTING = (Mnemonic.INT3, Mnemonic.INT1, Mnemonic.UD0, Mnemonic.UD1, Mnemonic.UD2, Mnemonic.HLT)
_INFO = iced.InstructionInfoFactory()


class Flow(IntEnum):
    """Where execution goes after an instruction."""

    NEXT = 0  # which alone is false
    BRANCH = auto()
    JUMP = auto()
    CALL = auto()
    INDIRECT_JUMP = auto()
    INDIRECT_CALL = auto()
    SYSCALL = auto()
    FAULT = auto()  # a handler may go on after it
    UNTRANSLATABLE = auto()


@dataclass(slots=True)
class Instruction:
    size: int
    flow: Flow = Flow.NEXT
    # Its copy. For a branch the distance follows this; an indirect one leaves its target in %r11.
    code: bytes = b""
    # If this is not empty, it comes before `code`, and is followed by the address of `target`.
    load_target: bytes = b""
    target: int = 0  # of a branch or of an operand relative to %rip, from the instruction's start
    borrowed: int = NO_REGISTER  # a register of the program's that `load_target` takes
    flags_read: int = 0
    flags_kept: int = STATUS_FLAGS
    writes: int = _NO_SUCH_REGISTER  # a set of registers, without %rsp if `stack_change` says how
    stack_change: int = 0
    accesses: list[Access] = field(default_factory=list)  # to be checked before it
    strings: list[Access] = field(default_factory=list)  # to be reported after it
    pops_flags: bool = False


def _flags_overwritten(decoded: iced.Instruction) -> int:
    """Returns the status flags whose earlier values can matter no more after the instruction."""
    if decoded.is_string_instruction:  # with a prefix, it may be repeated no times
        return 0
    if decoded.mnemonic in _SHIFTS and decoded.op_register(decoded.op_count - 1) == Register.CL:
        return 0
    # A CPU may leave an undefined flag as it was. Nothing in a 64-bit program depends on AF.
    undefined = decoded.rflags_undefined & ~RflagsBits.AF
    overwritten: int = decoded.rflags_modified & ~undefined & STATUS_FLAGS
    return overwritten


def _stack_change(decoded: iced.Instruction) -> int:
    """Returns what the instruction adds to %rsp, or 0 if it changes it in no simple way."""
    if decoded.mnemonic in _PUSHES_AND_POPS and register_number(decoded.op0_register) != RSP:
        change: int = decoded.stack_pointer_increment
        return change
    if decoded.op0_register == Register.RSP:
        if decoded.code in (Code.ADD_RM64_IMM8, Code.ADD_RM64_IMM32):
            return signed(decoded.immediate(1))
        if decoded.code in (Code.SUB_RM64_IMM8, Code.SUB_RM64_IMM32):
            return -signed(decoded.immediate(1))
    return 0


def _based_on(decoded: iced.Instruction, register: int) -> bytes:
    """Returns the instruction with this register in place of its operand relative to %rip."""
    copy = decoded.copy()
    copy.memory_base = Register.RAX + register
    copy.memory_displacement = copy.memory_displ_size = 0
    return encode(copy)


def _copy(decoded: iced.Instruction, raw: bytes, used: set[int], result: Instruction) -> None:
    """Fills in the code that does what the instruction does."""
    before = encoding.FETCH_R11 if R11 in used else b""
    after = encoding.PUT_BACK_R11 if result.writes >> R11 & 1 else b""
    if not decoded.is_ip_rel_memory_operand:
        result.code = before + raw + after
    elif decoded.code == Code.LEA_R64_M:
        result.load_target = encoding.load_constant(register_number(decoded.op0_register))
        result.code = after
    elif R11 not in used and not _has_high_byte(decoded):
        result.load_target = encoding.R11_IS
        result.code = _based_on(decoded, R11)
    else:
        spare = next(register for register in (RSI, RDI, RBP, RBX) if register not in used)
        keep = encoding.with_state(STORE, spare, "borrowed")
        result.borrowed = spare
        result.load_target = before + keep + encoding.load_constant(spare)
        result.code = (
            _based_on(decoded, spare) + encoding.with_state(LOAD, spare, "borrowed") + after
        )


def _has_high_byte(decoded: iced.Instruction) -> bool:
    """Returns whether it names %ah or the like, which no instruction with %r11 can."""
    registers = (decoded.op0_register, decoded.op1_register)
    return any(Register.AH <= register <= Register.BH for register in registers)


def _load_branch_target(decoded: iced.Instruction, used: set[int], result: Instruction) -> None:
    before = encoding.FETCH_R11 if R11 in used else b""
    if decoded.op0_kind == OpKind.REGISTER:
        register = register_number(decoded.op0_register)
        result.code = before + encoding.with_registers(LOAD, R11, register)
        return
    (access, *_) = result.accesses
    prefixes = encoding.FS if decoded.memory_segment == Register.FS else b""
    if access.is_relative:
        result.load_target = encoding.R11_IS
        result.code = prefixes + encoding.with_memory(LOAD, R11, R11)
        return
    if iced.RegisterExt.is_gpr32(decoded.memory_base or decoded.memory_index):
        prefixes += encoding.ADDRESS_SIZE
    operand = (access.base, access.index, access.scale, access.displacement)
    result.code = before + prefixes + encoding.with_memory(LOAD, R11, *operand)


def _describe_direct_branch(decoded: iced.Instruction, raw: bytes, result: Instruction) -> None:
    result.target = signed(decoded.near_branch_target - decoded.ip)
    if decoded.is_call_near:
        result.flow = Flow.CALL
    elif decoded.is_jmp_short_or_near:
        result.flow = Flow.JUMP
    elif decoded.is_jcc_short_or_near:
        result.flow = Flow.BRANCH
        result.code = bytes([0x0F, 0x80 + decoded.condition_code - iced.ConditionCode.O])
    elif decoded.mnemonic == Mnemonic.XBEGIN:
        # A transaction may always fail at once, with no reason given in %eax.
        result.flow = Flow.JUMP
        result.code = b"\xb8\0\0\0\0"
    else:
        # loop and jrcxz reach only a short way: to a long jump, which a short one steps over.
        result.flow = Flow.BRANCH
        result.code = raw[:-1] + b"\x02\xeb\x05" + encoding.JMP


def _describe_flow(
    decoded: iced.Instruction, raw: bytes, used: set[int], result: Instruction
) -> None:
    if decoded.op0_kind == OpKind.NEAR_BRANCH64:
        _describe_direct_branch(decoded, raw, result)
    elif decoded.code in (Code.CALL_RM64, Code.JMP_RM64):
        result.flow = Flow.INDIRECT_CALL if decoded.code == Code.CALL_RM64 else Flow.INDIRECT_JUMP
        _load_branch_target(decoded, used, result)
    elif decoded.code in (Code.RETNQ, Code.RETNQ_IMM16):
        result.flow = Flow.INDIRECT_JUMP
        result.code = encoding.POP_R11
        if decoded.op_count:
            result.code += encoding.with_memory(LEA, RSP, RSP, displacement=decoded.immediate16)
    elif decoded.code == Code.SYSCALL:
        result.flow = Flow.SYSCALL
    else:
        result.flow = Flow.UNTRANSLATABLE


def _cannot_be_copied(decoded: iced.Instruction, registers: list[iced.UsedRegister]) -> bool:
    if decoded.is_invalid or decoded.code in _CHANGE_GS or decoded.memory_base == Register.EIP:
        return True
    return any(each.register == Register.GS for each in registers)


def describe(decoded: iced.Instruction, raw: bytes) -> Instruction:
    """Returns the description of an instruction that was decoded from these bytes."""
    info = _INFO.info(decoded)
    registers = info.used_registers()
    if _cannot_be_copied(decoded, registers):
        return Instruction(max(len(raw), 1), Flow.UNTRANSLATABLE)
    if decoded.mnemonic in _FAULTING:
        return Instruction(len(raw), Flow.FAULT, raw)

    result = Instruction(len(raw), stack_change=_stack_change(decoded))
    result.pops_flags = decoded.code == Code.POPFQ
    result.flags_read = decoded.rflags_read & STATUS_FLAGS
    result.flags_kept = STATUS_FLAGS & ~_flags_overwritten(decoded)
    used = set()
    for each in registers:
        number = register_number(each.register)
        used.add(number)
        if each.access not in _NOT_WRITES and not (number == RSP and result.stack_change):
            result.writes |= 1 << number
    result.accesses = accesses_of(decoded, info)
    if decoded.is_ip_rel_memory_operand:
        result.target = signed(decoded.ip_rel_memory_address - decoded.ip)

    if decoded.flow_control != FlowControl.NEXT:
        _describe_flow(decoded, raw, used, result)
    else:
        _copy(decoded, raw, used, result)
    if result.flow is Flow.UNTRANSLATABLE:
        return Instruction(len(raw), Flow.UNTRANSLATABLE)
    if result.accesses and result.accesses[0].kind is StopKind.STRING:
        result.strings, result.accesses = result.accesses, []
        result.code = KEEP_STRING_STARTS + result.code
    return result
