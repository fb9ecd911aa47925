"""The usual decoder of x86-64, which lifts instructions to effects with iced-x86."""

import re
from typing import Any, Literal

import iced_x86 as iced
from iced_x86 import FlowControl, Mnemonic, OpAccess, OpKind, Register, RegisterExt

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.decoding.instruction import (
    Clobber,
    Compute,
    Effect,
    Fence,
    Flow,
    MemoryEffect,
    Operand,
    Operator,
    ScannedCode,
    Slow,
)
from hwcount.decoding.x86_64_registers import (
    LOADED,
    PERF_BITS,
    X86Conventions,
    address_sum,
    remaining_clobbers,
)

_NAMES = {getattr(Register, name.upper()): name for name in PERF_BITS}
_HIGH_BYTES = (Register.AH, Register.BH, Register.CH, Register.DH)
_FLOWS = {
    FlowControl.NEXT: Flow.NEXT,
    FlowControl.UNCONDITIONAL_BRANCH: Flow.JUMP,
    FlowControl.CONDITIONAL_BRANCH: Flow.BRANCH,
    FlowControl.CALL: Flow.CALL,
    FlowControl.INDIRECT_CALL: Flow.CALL,
    FlowControl.INTERRUPT: Flow.CALL,
    FlowControl.XBEGIN_XABORT_XEND: Flow.CALL,
}
_OPS = {
    OpAccess.READ: READ,
    OpAccess.COND_READ: READ,
    OpAccess.WRITE: WRITE,
    OpAccess.COND_WRITE: WRITE,
    OpAccess.READ_WRITE: UPDATE,
    OpAccess.READ_COND_WRITE: UPDATE,
}
_OPERATORS: dict[int, Operator] = {
    Mnemonic.ADD: "add",
    Mnemonic.SUB: "sub",
    Mnemonic.IMUL: "mul",
    Mnemonic.AND: "and",
    Mnemonic.OR: "or",
    Mnemonic.XOR: "xor",
    Mnemonic.SHL: "shl",
    Mnemonic.SHR: "shr",
    Mnemonic.SAR: "sar",
    Mnemonic.SHLX: "shl",
    Mnemonic.SHRX: "shr",
    Mnemonic.SARX: "sar",
}


def _constants_matching(namespace: Any, pattern: str) -> set[int]:
    return {getattr(namespace, name) for name in filter(re.compile(pattern).search, dir(namespace))}


_IMMEDIATES = _constants_matching(OpKind, "^IMMEDIATE")
_CACHE_HINTS = _constants_matching(Mnemonic, "^(PREFETCH|CLDEMOTE)")
_SLOW = _constants_matching(Mnemonic, "DIV|SQRT|PAUSE|RDTSC|RDRAND")


def _name(register: int) -> str | None:
    """Returns the name of the general register that this one is a part of, if any."""
    return _NAMES.get(RegisterExt.full_register(register))


def _operand(instruction: Any, position: int) -> Operand | None:
    """Returns None for an operand that is not modelled, such as a vector register."""
    kind = instruction.op_kind(position)
    if kind == OpKind.MEMORY:
        return LOADED
    if kind in _IMMEDIATES:
        return int(instruction.immediate(position))
    register = instruction.op_register(position)
    if kind != OpKind.REGISTER or register in _HIGH_BYTES:
        return None
    return _name(register)


def _is_return_address(instruction: Any, op: int) -> bool:
    """A call or a return uses the stack for this, which is no data. `call [x]` reads x as well."""
    if instruction.flow_control == FlowControl.NEXT:
        return False
    return bool(op == WRITE or instruction.op0_kind != OpKind.MEMORY)


def _access(instruction: Any, memory: Any, op: int) -> list[Effect]:
    size_of = iced.MemorySizeExt.size
    size = size_of(memory.memory_size) or size_of(instruction.memory_size) or 1
    thread_local = memory.segment in (Register.FS, Register.GS)
    has_vector_index = memory.vsib_size != 0
    if thread_local or has_vector_index or memory.address_size != iced.CodeSize.CODE64:
        return [MemoryEffect(None, size, op, thread_local=thread_local)]
    value: Operand | None = None
    if op == READ and size <= 8:
        value = LOADED
    elif op == WRITE and instruction.mnemonic in (Mnemonic.MOV, Mnemonic.PUSH):
        value = _operand(instruction, instruction.op_count - 1)
    repeats = instruction.is_string_instruction and instruction.has_rep_prefix
    return [
        *address_sum(_name(memory.base), _name(memory.index), memory.scale, memory.displacement),
        MemoryEffect("address", size, op, value, repeats=repeats),
    ]


def _accesses(instruction: Any, info: Any) -> list[Effect]:
    if instruction.mnemonic in _CACHE_HINTS:
        return []
    effects: list[Effect] = []
    for memory in info.used_memory():
        op = _OPS.get(memory.access)
        if op and not _is_return_address(instruction, op):
            effects += _access(instruction, memory, op)
    return effects


def _written_registers(info: Any) -> set[str]:
    written = set()
    for used in info.used_registers():
        if _OPS.get(used.access, 0) & WRITE and (name := _name(used.register)):
            written.add(name)
    return written


def _source_bits(instruction: Any) -> int:
    if instruction.op1_kind == OpKind.MEMORY:
        return 8 * int(iced.MemorySizeExt.size(instruction.memory_size))
    return 8 * int(RegisterExt.size(instruction.op1_register))


def _arithmetic(instruction: Any) -> list[Effect]:
    """Returns the effect on the first operand, if it is a register and the step is modelled."""
    if instruction.mnemonic == Mnemonic.CDQE:
        return [Compute("rax", "sext", "rax", 32)]
    if not instruction.op_count or instruction.op0_kind != OpKind.REGISTER:
        return []
    target = _name(instruction.op0_register)
    size = RegisterExt.size(instruction.op0_register)
    found = [_operand(instruction, position) for position in range(instruction.op_count)]
    if not target or size < 4 or None in found:
        return []
    operands = [operand for operand in found if operand is not None]
    bits: Literal[32, 64] = 64 if size == 8 else 32
    match instruction.mnemonic, operands:
        case Mnemonic.MOV | Mnemonic.MOVZX, [_, source]:
            if instruction.mnemonic == Mnemonic.MOV or source == LOADED:
                return [Compute(target, "add", source, 0, bits)]
            return [Compute(target, "and", source, (1 << _source_bits(instruction)) - 1, bits)]
        case Mnemonic.MOVSX | Mnemonic.MOVSXD, [_, source]:
            return [Compute(target, "sext", source, _source_bits(instruction), bits)]
        case Mnemonic.POP, _:
            return [Compute(target, "add", LOADED, 0)]
        case Mnemonic.LEA, _:
            base, index = instruction.memory_base, instruction.memory_index
            if any(RegisterExt.size(register) == 4 for register in (base, index)):
                return []
            scale, displacement = instruction.memory_index_scale, instruction.memory_displacement
            total = address_sum(_name(base), _name(index), scale, displacement)
            return [*total, Compute(target, "add", "address", 0, bits)]
        case Mnemonic.INC | Mnemonic.DEC, _:
            step = 1 if instruction.mnemonic == Mnemonic.INC else -1
            return [Compute(target, "add", target, step, bits)]
        case Mnemonic.NEG, _:
            return [Compute(target, "sub", 0, target, bits)]
        case Mnemonic.XOR, [left, right] if left == right:
            return [Compute(target, "add", 0, 0)]
        case mnemonic, [*_, left, right] if mnemonic in _OPERATORS:
            return [Compute(target, _OPERATORS[mnemonic], left, right, bits)]
    return []


class X86_64(X86Conventions):
    def __init__(self) -> None:
        super().__init__()
        self._info = iced.InstructionInfoFactory()
        self._formatter = iced.Formatter(iced.FormatterSyntax.GAS)  # as objdump has it
        self._formatter.uppercase_hex = False
        self._formatter.branch_leading_zeros = False
        self._lifted: dict[bytes, list[Effect]] = {}  # most instructions occur many times

    def scan(self, code: bytes, address: int) -> ScannedCode:
        addresses, flows, jumps = [], [], {}
        stop, jump, branch = Flow.STOP, Flow.JUMP, Flow.BRANCH  # an enum's members are slow to get
        for index, instruction in enumerate(iced.Decoder(64, code, ip=address)):
            flow = _FLOWS.get(instruction.flow_control, stop)
            addresses.append(instruction.ip)
            flows.append(flow)
            if flow is jump or flow is branch:
                jumps[index] = instruction.near_branch_target
        return ScannedCode(addresses, flows, jumps)

    def disassemble(self, code: bytes, address: int) -> tuple[int, str]:
        instruction = iced.Decoder(64, code, ip=address).decode()
        return instruction.len, self._formatter.format(instruction)

    def lift(self, code: bytes, address: int) -> list[Effect]:
        instruction = iced.Decoder(64, code, ip=address).decode()
        if instruction.is_ip_rel_memory_operand:
            return self._effects(instruction)
        own_bytes = code[: instruction.len]
        if own_bytes not in self._lifted:
            self._lifted[own_bytes] = self._effects(instruction)
        return list(self._lifted[own_bytes])

    def _effects(self, instruction: Any) -> list[Effect]:
        if instruction.mnemonic == Mnemonic.MFENCE:
            return [Fence()]
        info = self._info.info(instruction)
        effects = _accesses(instruction, info)
        if effects:  # nothing else reads this temporary
            effects.insert(0, Clobber(LOADED))
        if step := instruction.stack_pointer_increment:
            effects.append(Compute("rsp", "add", "rsp", step))
        effects += _arithmetic(instruction)
        if instruction.mnemonic in _SLOW:
            effects.append(Slow())
        return effects + remaining_clobbers(effects, _written_registers(info))
