"""The instructions that this CPU can run in a test, from the tables of iced-x86."""

import re
from functools import cache

import iced_x86 as iced
from iced_x86 import Code, CpuidFeature, FlowControl, Mnemonic, OpKind, Register
from iced_x86 import OpCodeOperandKind as Kind
from translated_support import cpu_flags


def names_in(enumeration):
    return {value: name for name, value in vars(enumeration).items() if isinstance(value, int)}


MNEMONICS, _KINDS, _FEATURES = names_in(Mnemonic), names_in(Kind), names_in(CpuidFeature)
RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI = range(8)
R11 = 11
_FAVOURED_REGISTERS = [*range(16), *[R11] * 5, *[RAX, RCX] * 2, RSP]

_ALWAYS_THERE = re.compile(r"INTEL(8086|\d86)|X64|FPU(\d87)?|MULTIBYTENOP|PAUSE|CET_IBT|CLFSH")
_LINUX_NAMES = {
    "SSE3": "pni",
    "LZCNT": "abm",
    "CMPXCHG16B": "cx16",
    "SHA": "sha_ni",
    "PREFETCHW": "3dnowprefetch",
    "AVX512_IFMA": "avx512ifma",
    "AVX512_VBMI": "avx512vbmi",
}
# Their results differ from run to run, or they need the kernel's leave.
_UNREPEATABLE = re.compile(
    r"RD(TSCP?|RAND|SEED|PID|PMC|PRU|PKRU)|WRPKRU|CPUID|XGETBV|S[GIL]DT|SMSW|STR|LAR|LSL|VER[RW]"
    r"|L[FGS]S|(RD|WR)GSBASE|U?MONITORX?|U?MWAITX?|TPAUSE|CLZERO|ENQCMD|MOVDIR64B|X(END|TEST|ABORT)"
    r"|.*TILE.*|TDP.*|VM(CALL|MCALL|FUNC)|GETSEC"
)
_UNWANTED_OPERANDS = re.compile(r"SEG_REG|[C-GS]S|(CR|DR|TR|BND|TMM)_.*|.*MPX|MEM_MIB|SIBMEM")
_IMMEDIATES = {
    "IMM8": (OpKind.IMMEDIATE8, 8),
    "IMM4_M2Z": (OpKind.IMMEDIATE8, 2),
    "IMM16": (OpKind.IMMEDIATE16, 16),
    "IMM32": (OpKind.IMMEDIATE32, 32),
    "IMM64": (OpKind.IMMEDIATE64, 64),
    "IMM8SEX16": (OpKind.IMMEDIATE8TO16, 8),
    "IMM8SEX32": (OpKind.IMMEDIATE8TO32, 8),
    "IMM8SEX64": (OpKind.IMMEDIATE8TO64, 8),
    "IMM32SEX64": (OpKind.IMMEDIATE32TO64, 32),
}
_STRING_OPERANDS = {
    "SEG_RSI": (OpKind.MEMORY_SEG_RSI, OpKind.MEMORY_SEG_ESI),
    "SEG_RDI": (OpKind.MEMORY_SEG_RDI, OpKind.MEMORY_SEG_EDI),
    "ES_RDI": (OpKind.MEMORY_ESRDI, OpKind.MEMORY_ESEDI),
}
_GENERAL = {"R16": Register.AX, "R32": Register.EAX, "R64": Register.RAX}
_SMALL_FILES = {"MM": Register.MM0, "K": Register.K0, "KP1": Register.K0, "STI": Register.ST0}
_SMALL_FILES |= {"TMM": Register.TMM0, "BND": Register.BND0, "SEG": Register.ES}
_SMALL_FILES |= {"CR": Register.CR0, "DR": Register.DR0}
_VECTORS = {"X": Register.XMM0, "Y": Register.YMM0, "Z": Register.ZMM0}


def _cpu_has(feature):
    name = _FEATURES[feature]
    return _ALWAYS_THERE.fullmatch(name) or _LINUX_NAMES.get(name, name.lower()) in cpu_flags()


def operand_kinds(code):
    return [_KINDS[kind] for kind in iced.OpCodeInfo(code).op_kinds()]


@cache
def all_opcodes():
    """Returns every opcode that 64-bit code can have."""
    infos = map(iced.OpCodeInfo, names_in(Code))
    return [info.code for info in infos if info.is_instruction and info.mode64]


def _can_run(code):
    info, instruction = iced.OpCodeInfo(code), iced.Instruction.create(code)
    return (
        instruction.flow_control == FlowControl.NEXT
        and info.cpl3
        and not (info.is_privileged or info.decoder_option or info.is_reserved_nop or info.fwait)
        and all(map(_cpu_has, instruction.cpuid_features()))
        and not _UNREPEATABLE.fullmatch(MNEMONICS[info.mnemonic])
        and not any(map(_UNWANTED_OPERANDS.fullmatch, operand_kinds(code)))
    )


@cache
def runnable_opcodes():
    """Returns those that this CPU has, that do not branch, and that always give the same result."""
    return list(filter(_can_run, all_opcodes()))


def general_register(random):
    return random.choice(_FAVOURED_REGISTERS)


def _vector_register(random, letter, info):
    return _VECTORS[letter] + random.randrange(
        32 if info.encoding == iced.EncodingKind.EVEX else 16
    )


def _register(random, kind, info):
    family = kind.split("_")[0]
    if family == "R8":
        number = general_register(random)
        if random.random() < 0.3:
            return Register.AH + number % 4
        return Register.AL + number + (4 if number >= RSP else 0)
    if family in _GENERAL:
        return _GENERAL[family] + general_register(random)
    if family in _SMALL_FILES:
        return _SMALL_FILES[family] + random.randrange(8)
    if family[1:3] == "MM":
        return _vector_register(random, family[0], info)
    return getattr(Register, kind)


def _set_immediate(random, instruction, operand, kind):
    op_kind, bits = _IMMEDIATES.get(kind, (OpKind.IMMEDIATE8, 1))
    if instruction.mnemonic == Mnemonic.ENTER and operand:
        op_kind = OpKind.IMMEDIATE8_2ND
    # Shifts take their counts modulo these.
    value = random.choice([0, 1, 9, 17, 32, 64, -1, *[random.getrandbits(bits)] * 5]) % 2**bits
    instruction.set_op_kind(operand, op_kind)
    instruction.set_immediate_u64(operand, 1 if kind == "IMM8_CONST_1" else value)


def _decorate(random, instruction, info, has_memory):
    if info.require_op_mask_register or (info.can_use_op_mask_register and random.random() < 0.6):
        instruction.op_mask = Register.K0 + random.randrange(1, 8)
        can_zero = info.can_use_zeroing_masking and instruction.op0_kind == OpKind.REGISTER
        instruction.zeroing_masking = can_zero and random.random() < 0.3
    instruction.is_broadcast = has_memory and info.can_broadcast and random.random() < 0.25
    is_lockable = info.can_use_lock_prefix and instruction.op0_kind == OpKind.MEMORY
    instruction.has_lock_prefix = is_lockable and random.random() < 0.3
    if instruction.is_string_instruction and random.random() < 0.7:
        instruction.has_repne_prefix = info.can_use_repne_prefix and random.random() < 0.5
        instruction.has_rep_prefix = not instruction.has_repne_prefix


def random_instruction(random, code, memory_chance=0.7):
    """Returns an instruction with random operands, but for the address of one in memory and the
    target of a branch. Its registers may be ones that cannot be encoded together."""
    info, instruction = iced.OpCodeInfo(code), iced.Instruction.create(code)
    has_memory, is_narrow = False, random.random() < 0.2
    for operand, kind in enumerate(operand_kinds(code)):
        is_memory = kind.startswith("MEM") or kind in ("SEG_RBX_AL", "SIBMEM")
        if is_memory or ("OR_MEM" in kind and random.random() < memory_chance):
            instruction.set_op_kind(operand, OpKind.MEMORY)
            has_memory = True
            if "VSIB" in kind:
                instruction.memory_index = _vector_register(random, kind[-1], info)
        elif kind in _STRING_OPERANDS:
            instruction.set_op_kind(operand, _STRING_OPERANDS[kind][is_narrow])
        elif kind.startswith("IMM"):
            _set_immediate(random, instruction, operand, kind)
        elif kind.startswith(("BR", "XBEGIN")):
            is_short = kind.startswith("BR16")
            instruction.set_op_kind(
                operand, OpKind.NEAR_BRANCH16 if is_short else OpKind.NEAR_BRANCH64
            )
        else:
            instruction.set_op_register(operand, _register(random, kind, info))
    _decorate(random, instruction, info, has_memory)
    return instruction
