"""Expressing a symbolic value as a formula over what a sample holds."""

from hwcount.decoding.formulas import Apply, Formula, MemoryContent, Number, Quotient, Register
from hwcount.decoding.instruction import MASK_32
from hwcount.decoding.symbolic_execution import (
    Computed,
    Constant,
    Loaded,
    MemorySlot,
    SymbolicExecutor,
    SymbolicValue,
)


def slots_by_value(slots: dict[MemorySlot, SymbolicValue]) -> dict[SymbolicValue, MemorySlot]:
    """Returns where in the frame each value lies, leaving out those wider than a register."""
    return {value: slot for slot, value in slots.items() if slot.size <= 8}


def _solve_for_operand(
    computed: Computed, known: dict[SymbolicValue, Formula]
) -> tuple[SymbolicValue, Formula] | None:
    """Returns the unknown operand and its formula, given the result and the other operand."""
    result = known[computed]
    left, right, bits = computed.left, computed.right, computed.bits
    match computed.operator:
        case "add" if right in known:
            return left, Apply("sub", result, known[right], bits)
        case "add" if left in known:
            return right, Apply("sub", result, known[left], bits)
        case "sub" if right in known:
            return left, Apply("add", result, known[right], bits)
        case "sub" if left in known:
            return right, Apply("sub", known[left], result, bits)
        case "sext" if isinstance(right, Constant) and left.bits == right.number == 32:
            return left, Apply("and", result, Number(MASK_32), 64)
        case "mul" if bits == 64 and isinstance(right, Constant) and 0 < right.number <= MASK_32:
            return left, Quotient(result, right.number)
    return None


class Solver:
    """Finds formulas for the values of one symbolic execution.

    `registers` and `stack` say which values the registers and the frame held at the sample.
    """

    def __init__(
        self,
        executor: SymbolicExecutor,
        registers: dict[str, SymbolicValue],
        stack: dict[SymbolicValue, MemorySlot],
    ) -> None:
        self._executor = executor
        self._stack = stack
        # The formulas that need no memory, and so hold for every sample.
        self.from_registers: dict[SymbolicValue, Formula] = {
            value: Register(name) for name, value in registers.items()
        }
        for computed in executor.computed.values():
            for operand in (computed.left, computed.right):
                if isinstance(operand, Constant):
                    self.from_registers[operand] = Number(operand.number)
        while self._propagate():
            pass
        self._formulas: dict[SymbolicValue, Formula | None] = dict(self.from_registers)

    def _propagate(self) -> bool:
        """Goes forwards and back over the computations, and returns whether it solved any more."""
        known = self.from_registers
        count_before = len(known)
        in_order = list(self._executor.computed.values())
        for computed in (*in_order, *reversed(in_order)):
            if computed.left in known and computed.right in known:
                if computed not in known:
                    left, right = known[computed.left], known[computed.right]
                    known[computed] = Apply(computed.operator, left, right, computed.bits)
            elif computed in known and (solved := _solve_for_operand(computed, known)):
                known.setdefault(*solved)
        return len(known) > count_before

    def content(self, slot: MemorySlot, on_stack_now: bool) -> MemoryContent | None:
        """Returns a formula for what a slot holds, if there is one for its address."""
        address = self.formula(slot.address)
        if not address:
            return None
        in_frame = self._executor.in_frame(slot.address)
        return MemoryContent(address, slot.size, in_frame, on_stack_now)

    def formula(self, value: SymbolicValue | None) -> Formula | None:
        """Returns a formula over the registers if they are enough, or else one that uses memory."""
        if value is None:
            return None
        if value not in self._formulas:
            self._formulas[value] = None  # a slot may hold a value that its own address needs
            self._formulas[value] = self._derive(value)
        return self._formulas[value]

    def _derive(self, value: SymbolicValue) -> Formula | None:
        match value:
            case Constant(_, number):
                return Number(number)
            case Computed(bits, operator, left, right):
                one, other = self.formula(left), self.formula(right)
                if one and other:
                    return Apply(operator, one, other, bits)
        if value in self._stack:
            return self.content(self._stack[value], on_stack_now=True)
        if isinstance(value, Loaded):
            return self.content(value.slot, on_stack_now=False)
        return None
