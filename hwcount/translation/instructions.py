"""What the code generator needs to know of one instruction, wherever in memory it stands."""

import iced_x86 as iced
from iced_x86 import Code, FlowControl, Mnemonic, OpAccess, OpKind, Register, RflagsBits

from hwcount.kernel.shared.translated_code import (
    ADDRESS_32,
    ALL_STATUS_FLAGS,
    BARRIER,
    AccessKind,
    Flow,
    Form,
)
from hwcount.translation import encoding
from hwcount.translation.accesses import (
    KEEP_STRING_STARTS,
    accesses_of,
    encode,
    register_number,
    signed,
)
from hwcount.translation.encoding import LEA, LOAD, R11, RBP, RBX, RDI, RSI, RSP, STORE
from hwcount.translation.mix import mix_of

_NOT_WRITES = (OpAccess.READ, OpAccess.COND_READ, OpAccess.NO_MEM_ACCESS)
_SHIFTS = frozenset(
    getattr(Mnemonic, name)
    for name in ("SAL", "SAR", "SHL", "SHR", "SHLD", "SHRD", "ROL", "ROR", "RCL", "RCR")
)
_PUSHES_AND_POPS = (Mnemonic.PUSH, Mnemonic.POP)
_CHANGE_GS = (Code.RDGSBASE_R32, Code.RDGSBASE_R64, Code.WRGSBASE_R32, Code.WRGSBASE_R64)
_FAULTING = (Mnemonic.INT3, Mnemonic.INT1, Mnemonic.UD0, Mnemonic.UD1, Mnemonic.UD2, Mnemonic.HLT)
_CHANGE_FS = (Code.WRFSBASE_R32, Code.WRFSBASE_R64)
_NOTE_FS_BASE = encode(
    iced.Instruction.create_reg(Code.RDFSBASE_R64, Register.R11)
) + encoding.with_state(STORE, R11, "fs_base")
_DISTANCE_BYTES = 4
_NESTING_LEVELS = 32  # enter takes its level modulo this
_INFO = iced.InstructionInfoFactory()


def _flags_overwritten(decoded: iced.Instruction) -> int:
    """Returns the status flags whose earlier values can matter no more after the instruction."""
    if decoded.is_string_instruction:  # with a prefix, it may be repeated no times
        return 0
    if decoded.mnemonic in _SHIFTS and decoded.op_register(decoded.op_count - 1) == Register.CL:
        return 0
    # A CPU may leave an undefined flag as it was. Nothing in a 64-bit program depends on AF.
    undefined = decoded.rflags_undefined & ~RflagsBits.AF
    overwritten: int = decoded.rflags_modified & ~undefined & ALL_STATUS_FLAGS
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


def _copy(decoded: iced.Instruction, raw: bytes, used: set[int], form: Form) -> None:
    """Fills in the code that does what the instruction does."""
    before = encoding.FETCH_R11 if R11 in used else b""
    after = encoding.PUT_BACK_R11 if form.writes >> R11 & 1 else b""
    if not decoded.is_ip_rel_memory_operand:
        form.code = before + raw + after
    elif decoded.code == Code.LEA_R64_M:
        form.load_address = encoding.load_constant(register_number(decoded.op0_register))
        form.code = after
    elif R11 not in used and not _has_high_byte(decoded):
        form.load_address = encoding.R11_IS
        form.code = _based_on(decoded, R11)
    else:
        spare = next(register for register in (RSI, RDI, RBP, RBX) if register not in used)
        keep = encoding.with_state(STORE, spare, "borrowed")
        form.borrowed = spare
        form.load_address = before + keep + encoding.load_constant(spare)
        form.code = _based_on(decoded, spare) + encoding.with_state(LOAD, spare, "borrowed") + after


def _has_high_byte(decoded: iced.Instruction) -> bool:
    """Returns whether it names %ah or the like, which no instruction with %r11 can."""
    registers = (decoded.op0_register, decoded.op1_register)
    return any(Register.AH <= register <= Register.BH for register in registers)


def _load_branch_target(decoded: iced.Instruction, used: set[int], form: Form) -> None:
    before = encoding.FETCH_R11 if R11 in used else b""
    if decoded.op0_kind == OpKind.REGISTER:
        register = register_number(decoded.op0_register)
        form.code = before + encoding.with_registers(LOAD, R11, register)
        return
    (access, *_) = form.accesses
    prefixes = encoding.FS if decoded.memory_segment == Register.FS else b""
    if access.is_relative:
        form.load_address = encoding.R11_IS
        form.code = prefixes + encoding.with_memory(LOAD, R11, R11)
        return
    if access.addressing & ADDRESS_32:
        prefixes += encoding.ADDRESS_SIZE
    operand = (access.base, access.index, access.scale, access.displacement)
    form.code = before + prefixes + encoding.with_memory(LOAD, R11, *operand)


def _describe_direct_branch(decoded: iced.Instruction, raw: bytes, form: Form) -> None:
    if decoded.is_call_near:
        form.flow = Flow.CALL
    elif decoded.is_jmp_short_or_near:
        form.flow = Flow.JUMP
    elif decoded.is_jcc_short_or_near:
        form.flow = Flow.BRANCH
        form.code = bytes([0x0F, 0x80 + decoded.condition_code - iced.ConditionCode.O])
    elif decoded.mnemonic == Mnemonic.XBEGIN:
        # A transaction may always fail at once, with no reason given in %eax.
        form.flow = Flow.JUMP
        form.code = b"\xb8\0\0\0\0"
    else:
        # loop and jrcxz reach only a short way: to a long jump, which a short one steps over.
        form.flow = Flow.BRANCH
        form.code = raw[:-1] + b"\x02\xeb\x05" + encoding.JMP


def _describe_flow(decoded: iced.Instruction, raw: bytes, used: set[int], form: Form) -> None:
    if decoded.op0_kind == OpKind.NEAR_BRANCH64:
        _describe_direct_branch(decoded, raw, form)
    elif decoded.code in (Code.CALL_RM64, Code.JMP_RM64):
        form.flow = Flow.INDIRECT_CALL if decoded.code == Code.CALL_RM64 else Flow.INDIRECT_JUMP
        _load_branch_target(decoded, used, form)
    elif decoded.code in (Code.RETNQ, Code.RETNQ_IMM16):
        form.flow = Flow.INDIRECT_JUMP
        form.code = encoding.POP_R11
        if decoded.op_count:
            form.code += encoding.with_memory(LEA, RSP, RSP, displacement=decoded.immediate16)
    elif decoded.code == Code.SYSCALL:
        form.flow = Flow.SYSCALL
    else:
        form.flow = Flow.UNTRANSLATABLE


def _cannot_be_copied(decoded: iced.Instruction, registers: list[iced.UsedRegister]) -> bool:
    if decoded.is_invalid or decoded.code in _CHANGE_GS or decoded.memory_base == Register.EIP:
        return True
    # No compiler nests frames, and each level would add two accesses.
    if decoded.mnemonic == Mnemonic.ENTER and decoded.immediate8_2nd % _NESTING_LEVELS > 1:
        return True
    return any(each.register == Register.GS for each in registers)


def _form_of(decoded: iced.Instruction, raw: bytes) -> Form:
    info = _INFO.info(decoded)
    registers = info.used_registers()
    if _cannot_be_copied(decoded, registers):
        return Form(len(raw), Flow.UNTRANSLATABLE)
    if decoded.mnemonic in _FAULTING:
        return Form(len(raw), Flow.FAULT, raw)

    form = Form(len(raw), stack_change=_stack_change(decoded))
    form.pops_flags = decoded.code == Code.POPFQ
    form.flags_read = decoded.rflags_read & ALL_STATUS_FLAGS
    form.flags_kept = ALL_STATUS_FLAGS & ~_flags_overwritten(decoded)
    used = set()
    for each in registers:
        number = register_number(each.register)
        used.add(number)
        if each.access not in _NOT_WRITES and not (number == RSP and form.stack_change):
            form.writes |= 1 << number
    form.accesses = accesses_of(decoded, info)
    form.mix = mix_of(decoded, form.accesses)

    if decoded.flow_control != FlowControl.NEXT:
        _describe_flow(decoded, raw, used, form)
    else:
        _copy(decoded, raw, used, form)
    if form.flow is Flow.UNTRANSLATABLE:
        return Form(len(raw), Flow.UNTRANSLATABLE)
    if form.accesses and form.accesses[0].kind is AccessKind.STRING:
        form.code = KEEP_STRING_STARTS + form.code
        form.writes |= BARRIER
    elif decoded.code in _CHANGE_FS:
        form.code += _NOTE_FS_BASE
        form.writes |= BARRIER
    form.keeps_r11 = form.flow is Flow.BRANCH or (form.code == raw and not form.load_address)
    return form


def describe(code: bytes) -> Form | None:
    """Returns the form of the instruction at the start of `code`, or None if it is cut short."""
    decoder = iced.Decoder(64, code)
    decoded = decoder.decode()
    if decoder.last_error == iced.DecoderError.NO_MORE_BYTES:
        return None
    form = _form_of(decoded, code[: len(decoded)])
    if decoded.op0_kind == OpKind.NEAR_BRANCH64:
        offsets = decoder.get_constant_offsets(decoded)
        form.distance_at, form.distance_size = offsets.immediate_offset, offsets.immediate_size
    elif form.load_address:
        offsets = decoder.get_constant_offsets(decoded)
        form.distance_at, form.distance_size = offsets.displacement_offset, _DISTANCE_BYTES
    return form
