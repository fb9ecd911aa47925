"""Running instructions on unknown values, to learn how their addresses relate to registers."""

from dataclasses import dataclass
from typing import NamedTuple

from hwcount.data.access_ops import READ, WRITE
from hwcount.decoding.instruction import (
    MASK_32,
    MASK_64,
    Clobber,
    Compute,
    Effect,
    MemoryEffect,
    Operand,
    Operator,
)

_SIGN_BIT = 1 << 63


@dataclass(slots=True, eq=False)
class SymbolicValue:
    """This is some number that the program held. A plain one is a number of unknown origin.

    Equal computations give the same object, so values are compared by identity. None is ever
    changed, but a frozen class would take twice as long to make.
    """

    bits: int  # those above are known to be 0


@dataclass(slots=True, eq=False)
class Constant(SymbolicValue):
    number: int


@dataclass(slots=True, eq=False)
class Computed(SymbolicValue):
    operator: Operator
    left: SymbolicValue
    right: SymbolicValue


@dataclass(slots=True, eq=False)
class Loaded(SymbolicValue):
    address: SymbolicValue

    @property
    def slot(self) -> "MemorySlot":
        return MemorySlot(self.address, self.bits // 8)


class MemorySlot(NamedTuple):
    address: SymbolicValue
    size: int


class MemoryOperand(NamedTuple):
    """This is one access that an executed instruction made."""

    instruction: int  # the index that was given to `execute`
    address: SymbolicValue | None
    size: int
    op: int
    thread_local: bool


def unknown_value() -> SymbolicValue:
    """Returns a new value, which equals no other."""
    return SymbolicValue(64)


def base_and_offset(value: SymbolicValue) -> tuple[SymbolicValue, int]:
    """Splits a value into a base and a signed constant offset."""
    if type(value) is Computed and value.operator == "add" and value.bits == 64:
        right = value.right
        if type(right) is Constant:
            return value.left, (right.number ^ _SIGN_BIT) - _SIGN_BIT
    return value, 0


def may_overlap(one: MemorySlot, other: MemorySlot) -> bool:
    """Compilers reach a given slot through one register, so other bases mean other slots."""
    base, start = base_and_offset(one.address)
    other_base, other_start = base_and_offset(other.address)
    return base is other_base and -other.size < other_start - start < one.size


class SymbolicExecutor:
    """Tracks the registers and the stack frame through a series of instructions."""

    def __init__(self, frame_registers: list[str]) -> None:
        self.registers: dict[str, SymbolicValue] = {}
        # What the stack frame holds. Pointers are taken not to lead into it.
        self.slots: dict[MemorySlot, SymbolicValue] = {}
        # These record what the instructions so far have done.
        self.memory_operands: list[MemoryOperand] = []
        self.computed: dict[tuple[Operator, SymbolicValue, SymbolicValue, int], Computed] = {}
        self.loads: list[Loaded] = []
        self.written_slots: list[MemorySlot] = []
        self._constants: dict[int, Constant] = {}
        self._frame_bases = [self.read(name) for name in frame_registers]

    def constant(self, number: int) -> Constant:
        number &= MASK_64
        if number not in self._constants:
            self._constants[number] = Constant(32 if number <= MASK_32 else 64, number)
        return self._constants[number]

    def read(self, operand: Operand) -> SymbolicValue:
        if isinstance(operand, int):
            return self.constant(operand)
        if operand not in self.registers:
            self.registers[operand] = unknown_value()
        return self.registers[operand]

    def plus(self, value: SymbolicValue, offset: int) -> SymbolicValue:
        return self._compute("add", value, self.constant(offset), 64)

    def in_frame(self, address: SymbolicValue) -> bool:
        base, _ = base_and_offset(address)
        return base in self._frame_bases

    def _intern(
        self, operator: Operator, left: SymbolicValue, right: SymbolicValue, bits: int
    ) -> Computed:
        """Returns the one object that stands for this computation."""
        key = (operator, left, right, bits)
        if key not in self.computed:
            self.computed[key] = Computed(bits, operator, left, right)
        return self.computed[key]

    def _low_half(self, value: SymbolicValue) -> SymbolicValue:
        match value:
            case SymbolicValue(bits) if bits <= 32:
                return value
            case Constant(_, number):
                return self.constant(number & MASK_32)
            case Computed(_, "sext", inner, Constant(_, 32)):
                return inner
        return self._intern("and", value, self.constant(MASK_32), 32)

    def _compute(
        self, operator: Operator, left: SymbolicValue, right: SymbolicValue, bits: int
    ) -> SymbolicValue:
        """Returns the result in a canonical form, so that equal values are one object and the
        solver can undo most steps."""
        if bits == 32:
            left, right = self._low_half(left), self._low_half(right)
        if isinstance(left, Constant) and operator in ("add", "mul"):
            left, right = right, left
        if not isinstance(right, Constant):
            return self._intern(operator, left, right, bits)
        match operator, right.number:
            case ("add", 0) | ("mul", 1):
                return left
            case "sub", number:
                return self._compute("add", left, self.constant(-number), bits)
            case "shl", number if number < bits:
                return self._compute("mul", left, self.constant(1 << number), bits)
            case "sext", 32:
                left = self._low_half(left)
            case "add", number if bits == 64:
                if isinstance(left, Constant):
                    return self.constant(left.number + number)
                base, offset = base_and_offset(left)
                if offset:
                    return self.plus(base, offset + number)
        return self._intern(operator, left, right, bits)

    def _load(self, slot: MemorySlot) -> SymbolicValue:
        if slot in self.slots:
            return self.slots[slot]
        loaded = Loaded(8 * slot.size, slot.address)
        self.loads.append(loaded)
        if self.in_frame(slot.address):
            self.slots[slot] = loaded
        return loaded

    def _store_in_frame(self, slot: MemorySlot, value: SymbolicValue | None) -> None:
        self.slots = {
            other: held for other, held in self.slots.items() if not may_overlap(other, slot)
        }
        self.written_slots.append(slot)
        if value is not None and slot.size == 8:
            self.slots[slot] = value
        elif value is not None and slot.size == 4:
            self.slots[slot] = self._low_half(value)
        else:
            self.slots[slot] = SymbolicValue(8 * slot.size)

    def _access(self, index: int, access: MemoryEffect) -> None:
        address = None if access.address is None else self.read(access.address)
        self.memory_operands.append(
            MemoryOperand(index, address, access.size, access.op, access.thread_local)
        )
        if access.op == READ and isinstance(access.value, str):
            if address is None:
                self.registers[access.value] = unknown_value()
            else:
                self.registers[access.value] = self._load(MemorySlot(address, access.size))
        elif access.op & WRITE and address is not None and self.in_frame(address):
            value = None if access.value is None else self.read(access.value)
            self._store_in_frame(MemorySlot(address, access.size), value)

    def execute(self, index: int, effects: list[Effect]) -> None:
        """Applies the effects of one instruction. `index` labels its memory operands."""
        for effect in effects:  # a `match` on classes takes several times as long
            if type(effect) is Clobber:
                self.registers[effect.target] = unknown_value()
            elif type(effect) is Compute:
                target, operator, left, right, bits = effect
                value = self._compute(operator, self.read(left), self.read(right), bits)
                self.registers[target] = value
            elif type(effect) is MemoryEffect:
                self._access(index, effect)

    def operands_of(self, index: int) -> list[MemoryOperand]:
        return [operand for operand in self.memory_operands if operand.instruction == index]
