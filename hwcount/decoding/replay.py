"""Running a path on symbols, to learn how its addresses relate to the registers at the sample."""

from dataclasses import dataclass
from typing import NamedTuple

from hwcount.data.access_ops import READ, WRITE
from hwcount.decoding.instruction import Access, Clobber, Compute, Effect, Operand, Operator

WORD = (1 << 64) - 1
LOW_HALF = (1 << 32) - 1


@dataclass(frozen=True, eq=False)
class Value:
    """Some number that the program held. Equal computations give the same object."""

    bits: int  # those above are known to be 0


@dataclass(frozen=True, eq=False)
class Constant(Value):
    number: int


@dataclass(frozen=True, eq=False)
class Result(Value):
    operator: Operator
    left: Value
    right: Value


@dataclass(frozen=True, eq=False)
class Loaded(Value):
    address: Value


class MemoryOperand(NamedTuple):
    step: int
    address: Value | None
    size: int
    op: int
    thread_local: bool


class Slot(NamedTuple):
    address: Value
    size: int


def split(value: Value) -> tuple[Value, int]:
    """A value as a base and a signed constant offset."""
    match value:
        case Result(64, "add", base, Constant(_, number)):
            return base, (number ^ 1 << 63) - (1 << 63)
    return value, 0


class Replay:
    def __init__(self, frame_registers: list[str]) -> None:
        self.registers: dict[str, Value] = {}
        self.touches: list[MemoryOperand] = []
        self.results: dict[tuple[Operator, Value, Value, int], Result] = {}
        self.loads: list[Loaded] = []
        # What the stack frame holds. Pointers are taken not to lead into it.
        self.slots: dict[Slot, Value] = {}
        self.written_slots: list[Slot] = []
        self._constants: dict[int, Constant] = {}
        self._frame_bases = [self.read(name) for name in frame_registers]

    def constant(self, number: int) -> Constant:
        number &= WORD
        if number not in self._constants:
            self._constants[number] = Constant(32 if number <= LOW_HALF else 64, number)
        return self._constants[number]

    def read(self, operand: Operand) -> Value:
        if isinstance(operand, int):
            return self.constant(operand)
        if operand not in self.registers:
            self.registers[operand] = Value(64)
        return self.registers[operand]

    def plus(self, value: Value, offset: int) -> Value:
        return self._compute("add", value, self.constant(offset), 64)

    def in_frame(self, address: Value) -> bool:
        return split(address)[0] in self._frame_bases

    def _result(self, operator: Operator, left: Value, right: Value, bits: int) -> Result:
        key = (operator, left, right, bits)
        if key not in self.results:
            self.results[key] = Result(bits, operator, left, right)
        return self.results[key]

    def _low_half(self, value: Value) -> Value:
        match value:
            case Value(bits) if bits <= 32:
                return value
            case Constant(_, number):
                return self.constant(number & LOW_HALF)
            case Result(_, "sext", inner, Constant(_, 32)):
                return inner
        return self._result("and", value, self.constant(LOW_HALF), 32)

    def _compute(self, operator: Operator, left: Value, right: Value, bits: int) -> Value:
        """Keeps to few forms, so that equal values meet and most steps can be undone."""
        if bits == 32:
            left, right = self._low_half(left), self._low_half(right)
        if isinstance(left, Constant) and operator in ("add", "mul"):
            left, right = right, left
        if not isinstance(right, Constant):
            return self._result(operator, left, right, bits)
        match operator, right.number:
            case ("add", 0) | ("mul", 1):
                return left
            case "sub", number:
                return self._compute("add", left, self.constant(-number), bits)
            case "shl", number if number < bits:
                return self._compute("mul", left, self.constant(1 << number), bits)
            case "sext", 32:
                left = self._low_half(left)
            case "add", number if bits == 64 and isinstance(left, Constant):
                return self.constant(left.number + number)
            case "add", number if bits == 64 and split(left)[1]:
                base, offset = split(left)
                return self._compute("add", base, self.constant(offset + number), 64)
        return self._result(operator, left, right, bits)

    def _load(self, slot: Slot) -> Value:
        if slot in self.slots:
            return self.slots[slot]
        loaded = Loaded(8 * slot.size, slot.address)
        self.loads.append(loaded)
        if self.in_frame(slot.address):
            self.slots[slot] = loaded
        return loaded

    def _store(self, slot: Slot, value: Value | None) -> None:
        self.slots = {held: v for held, v in self.slots.items() if not may_overlap(held, slot)}
        self.written_slots.append(slot)
        if value is not None and slot.size in (4, 8):
            self.slots[slot] = value if slot.size == 8 else self._low_half(value)
        else:
            self.slots[slot] = Value(8 * slot.size)

    def _access(self, step: int, access: Access) -> None:
        address = None if access.address is None else self.read(access.address)
        self.touches.append(
            MemoryOperand(step, address, access.size, access.op, access.thread_local)
        )
        if access.op == READ and isinstance(access.value, str):
            loaded = Value(64) if address is None else self._load(Slot(address, access.size))
            self.registers[access.value] = loaded
        elif access.op & WRITE and address is not None and self.in_frame(address):
            value = None if access.value is None else self.read(access.value)
            self._store(Slot(address, access.size), value)

    def run(self, step: int, effects: list[Effect]) -> None:
        for effect in effects:
            match effect:
                case Compute(target, operator, left, right, bits):
                    value = self._compute(operator, self.read(left), self.read(right), bits)
                    self.registers[target] = value
                case Access():
                    self._access(step, effect)
                case Clobber(target):
                    self.registers[target] = Value(64)


def may_overlap(one: Slot, other: Slot) -> bool:
    """Compilers reach a given slot through one register, so other bases mean other slots."""
    (base, start), (other_base, other_start) = split(one.address), split(other.address)
    return base is other_base and -other.size < other_start - start < one.size
