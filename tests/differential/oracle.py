"""The accesses of a native run: what iced-x86 says of each instruction, at its real registers."""

import re
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import iced_x86 as iced
from iced_x86 import MemorySizeExt, OpAccess, Register, RegisterExt

from differential.assembler import number_of, signed
from differential.layout import FS_BASE, PLAIN, PUSHES_FLAGS, USES_VECTORS
from differential.opcodes import MNEMONICS, RAX, RDI, RSI

READ, WRITE = 1, 2
_OPS = {
    OpAccess.READ: READ,
    OpAccess.COND_READ: READ,
    OpAccess.WRITE: WRITE,
    OpAccess.COND_WRITE: WRITE,
    OpAccess.READ_WRITE: READ | WRITE,
    OpAccess.READ_COND_WRITE: READ | WRITE,
}
_INFO = iced.InstructionInfoFactory()
_HINTS = re.compile(r"PREFETCH.*|CLFLUSH.*|CLWB|CLDEMOTE")
_PLAIN_MOVES = re.compile(r"VMOV([AU]P[SD]|DQ[AU]\d+|S[SDH])")
# An enabled element of the result may come from any element in memory.
_REARRANGING = re.compile(r".*(PERM|SHUF|UNPCK|PACK|ALIGN|DUP|BROADCAST|INSERT|CONFLICT|MADDWD).*")
_DIRECTION_FLAG = 0x400


class Access(NamedTuple):
    ip: int
    address: int
    size: int
    op: int

    def __repr__(self):
        return f"({self.ip:#x}: {self.size} bytes at {self.address:#x}, op {self.op})"


class Expected(NamedTuple):
    """What one run of an instruction does."""

    accesses: list[Access]
    count: int  # what it adds to the instruction's total, with 64-byte lines
    otherwise: list[Access] | None = None  # a masked load may be taken to read all its operand


def mark_of(instruction):
    name = MNEMONICS[instruction.mnemonic]
    if instruction.has_op_mask or instruction.is_vsib or "MASKMOV" in name:
        return USES_VECTORS
    return PUSHES_FLAGS if name.startswith("PUSHF") else PLAIN


def _vector(step, register):
    """Returns a register's bytes from the driver's struct vectors."""
    number, vectors = RegisterExt.number(register), step.vectors
    if RegisterExt.is_mm(register):  # they are saved in the order of the x87 stack
        return vectors[16 * ((number - step.x87_top) % 8) :][:8]
    if RegisterExt.is_k(register):
        return vectors[640 + 8 * number :][:8]
    if number >= 16:
        return vectors[1216 + 64 * (number - 16) :][:64]
    low, high = vectors[128 + 16 * number :][:16], vectors[384 + 16 * number :][:16]
    return low + high + vectors[704 + 32 * number :][:32]


def _elements(step, register, size):
    data = _vector(step, register)[: RegisterExt.size(register)]
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    return [int.from_bytes(piece, "little", signed=True) for piece in pieces]


def _enabled(step, instruction, signs, size, count):
    if not instruction.has_op_mask:
        return [element < 0 for element in _elements(step, signs, size)[:count]]
    mask = int.from_bytes(_vector(step, instruction.op_mask), "little")
    return [bool(mask >> element & 1) for element in range(count)]


def _runs(whole, element_size, enabled):
    runs, address = [], whole.address
    for is_enabled, elements in groupby(enabled):
        size = len(list(elements)) * element_size
        if is_enabled:
            runs.append(whole._replace(address=address, size=size))
        address += size
    return runs


@lru_cache(maxsize=100_000)
def _used_memory(instruction, _ip):
    if _HINTS.fullmatch(MNEMONICS[instruction.mnemonic]):
        return []
    return [each for each in _INFO.info(instruction).used_memory() if each.access in _OPS]


class _Operand:
    def __init__(self, instruction, memory, step, fs_base):
        self._instruction, self._memory, self._step = instruction, memory, step
        self._segment = fs_base if memory.segment == Register.FS else 0
        self._bits = 32 if memory.address_size == iced.CodeSize.CODE32 else 64
        self._name = MNEMONICS[instruction.mnemonic]
        is_xsave = self._name.startswith(("XSAVE", "XRSTOR"))
        size = 576 if is_xsave else MemorySizeExt.size(memory.memory_size)
        address = self._address(self._value(memory.index))
        self._whole = Access(instruction.ip, address, size, _OPS[memory.access])

    def _value(self, register):
        if register == Register.AL:
            return self._step.registers[RAX] & 0xFF
        return self._step.registers[number_of(register)] if RegisterExt.is_gpr(register) else 0

    def _address(self, index):
        memory = self._memory
        offset = self._value(memory.base) + index * memory.scale + memory.displacement
        bit_register = self._instruction.op1_register
        if self._name in ("BT", "BTS", "BTR", "BTC") and bit_register:  # iced leaves this out
            size = RegisterExt.size(bit_register)
            offset += signed(self._value(bit_register), 8 * size) // (8 * size) * size
        return (offset % 2**self._bits + self._segment) % 2**64

    def _repeated(self, following):
        number = number_of(self._memory.base)
        assert number in (RSI, RDI)
        size = abs(signed(following.registers[number] - self._step.registers[number], self._bits))
        address = self._whole.address
        if self._step.flags & _DIRECTION_FLAG:
            address += MemorySizeExt.size(self._instruction.memory_size) - size
        accesses = [self._whole._replace(address=address, size=size)] if size else []
        return Expected(accesses, -(-size // 64))

    def _gathered(self):
        instruction, size = self._instruction, self._whole.size
        data = instruction.op1_register if "SCATTER" in self._name else instruction.op0_register
        indices = _elements(self._step, self._memory.index, self._memory.vsib_size)
        count = min(len(indices), RegisterExt.size(data) // size)
        enabled = _enabled(self._step, instruction, instruction.op2_register, size, count)
        addresses = [self._address(indices[each]) for each in range(count) if enabled[each]]
        return Expected([self._whole._replace(address=each) for each in addresses], len(addresses))

    def _masked(self):
        instruction, name, whole = self._instruction, self._name, self._whole
        size, signs = MemorySizeExt.element_size(self._memory.memory_size), instruction.op1_register
        if name.endswith(("MASKMOVDQU", "MASKMOVQ")) and not name.startswith("VP"):
            size, signs = 1, instruction.op2_register
        enabled = _enabled(self._step, instruction, signs, size, whole.size // size)
        if "COMPRESS" in name or "EXPAND" in name:
            return Expected(_runs(whole, size, sorted(enabled, reverse=True)), 1)
        if whole.op & WRITE or "MASKMOV" in name or _PLAIN_MOVES.fullmatch(name):
            return Expected(_runs(whole, size, enabled), 1)
        if instruction.is_broadcast or _REARRANGING.fullmatch(name):
            return Expected([whole], 1)
        return Expected(_runs(whole, size, enabled), 1, otherwise=[whole])

    def expected(self, following):
        instruction = self._instruction
        is_repeated = instruction.has_rep_prefix or instruction.has_repne_prefix
        if instruction.is_string_instruction and is_repeated:
            return self._repeated(following)
        if self._memory.vsib_size:
            return self._gathered()
        if self._step.vectors:
            return self._masked()
        return Expected([self._whole], 1)


def expectations(instructions, steps):
    """Yields the address of each instruction that ran to its end, and what it did."""
    # The CPU traps after each round of a repeated instruction.
    steps = [next(same) for _, same in groupby(steps, key=lambda step: step.ip)]
    fs_base = FS_BASE
    for step, following in pairwise(steps):
        instruction = instructions[step.ip]
        if instruction.mnemonic == iced.Mnemonic.WRFSBASE:
            fs_base = step.registers[number_of(instruction.op0_register)]
        used = _used_memory(instruction, step.ip)
        parts = [_Operand(instruction, each, step, fs_base).expected(following) for each in used]
        if parts:
            accesses = [access for part in parts for access in part.accesses]
            yield step.ip, Expected(accesses, sum(part.count for part in parts), parts[0].otherwise)
