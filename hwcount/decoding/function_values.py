"""The symbolic value of each register at every instruction of a function.

Where paths join, a value survives only if all of them agree. So a pointer can be followed from
where DWARF names it to an address that the compiler worked out ahead of a loop.

Each pass executes every instruction once, with the state of the first path that reaches it. Where
another path arrives with something else, that register or slot is made unknown for the next pass.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hwcount.data.access_ops import WRITE
from hwcount.decoding.instruction import (
    MAX_INSTRUCTION_BYTES,
    Architecture,
    Clobber,
    Compute,
    Effect,
    Flow,
    MemoryEffect,
)
from hwcount.decoding.symbolic_execution import (
    Loaded,
    MemorySlot,
    SymbolicExecutor,
    SymbolicValue,
    base_and_offset,
    unknown_value,
)

_MAX_PASSES = 12
_TABLE_JUMP = re.compile(r"(notrack )?jmpq? \*(?!(0x)?\w+(\(%rip\))?$)|br ")
_PADDING = re.compile(r"\bnop|^int3|^xchgw? %ax, ?%ax")
_DIRECT_CALL = re.compile(r"\w+ #?0x([0-9a-fA-F]+)")


class SymbolicState(NamedTuple):
    """This is what the registers and the stack frame hold between two instructions."""

    registers: dict[str, SymbolicValue]
    slots: dict[MemorySlot, SymbolicValue]


class SymbolicStore(NamedTuple):
    instruction: int
    address: SymbolicValue
    value: SymbolicValue


class _FunctionExecutor(SymbolicExecutor):
    """Two loads from one address outside the frame have one name, so they count as one value."""

    def __init__(self, stack_pointer: str) -> None:
        super().__init__([stack_pointer])
        self.stores: list[SymbolicStore] = []
        self._loaded: dict[MemorySlot, SymbolicValue] = {}

    def content(self, slot: MemorySlot) -> SymbolicValue:
        return self._loaded.setdefault(slot, Loaded(8 * slot.size, slot.address))

    def _load(self, slot: MemorySlot) -> SymbolicValue:
        return super()._load(slot) if self.in_frame(slot.address) else self.content(slot)

    def _access(self, index: int, access: MemoryEffect) -> None:
        if access.op == WRITE and access.address is not None and access.value is not None:
            address, value = self.read(access.address), self.read(access.value)
            self.stores.append(SymbolicStore(index, address, value))
        super()._access(index, access)

    def note_stack_pointer(self, value: SymbolicValue) -> None:
        """A stack pointer that was aligned, or moved by a variable amount, is in the frame too."""
        if not self.in_frame(value):
            base, _ = base_and_offset(value)
            self._frame_bases.append(base)


def _written_registers(effects: list[Effect]) -> set[str]:
    """Returns the targets of these effects, and the registers that they load or store."""
    written = set()
    for effect in effects:
        if isinstance(effect, Compute | Clobber):
            written.add(effect.target)
        elif isinstance(effect, MemoryEffect) and isinstance(effect.value, str):
            written.add(effect.value)
    return written


class FunctionValues:
    """Executes one function symbolically. Its instructions are known by their indices."""

    def __init__(self, architecture: Architecture, code: bytes, address: int) -> None:
        self._architecture = architecture
        self._code = code
        self._scanned = architecture.scan(code, address)
        self.addresses = list(self._scanned.addresses)
        self._indices = {at: index for index, at in enumerate(self.addresses)}
        self._effects = [self._lift(code, index) for index in range(len(self.addresses))]

        self._cases = self._find_cases()

        self.executor = _FunctionExecutor(architecture.stack_pointer)
        registers = {name: self.executor.read(name) for name in architecture.registers}
        self._entry = SymbolicState(registers, {})
        return_address_bytes = 0 if architecture.link_register else 8
        # This is what DWARF calls the canonical frame address.
        self.frame_address = self.executor.plus(
            registers[architecture.stack_pointer], return_address_bytes
        )
        # The state before each instruction that was reached. Empty if the passes never settled.
        self.states: dict[int, SymbolicState] = {}
        self._states_after: dict[int, SymbolicState] = {}
        # For each join, the registers and slots on which its paths disagree, each with the
        # unknown value that stands for it there.
        self._conflicts: dict[int, dict[str | MemorySlot, SymbolicValue]] = defaultdict(dict)
        self.executed_count = 0  # of instructions, in all passes together
        self._settle()

    def _lift(self, code: bytes, index: int) -> list[Effect]:
        if self._scanned.flows[index] is Flow.CALL:
            return []
        address = self.addresses[index]
        offset = address - self.addresses[0]
        return self._architecture.lift(code[offset : offset + MAX_INSTRUCTION_BYTES], address)

    def _is_switch(self, index: int) -> bool:
        """A jump through a register goes to a case of a switch, unless it is a tail call."""
        if self._scanned.flows[index] is not Flow.STOP or not _TABLE_JUMP.match(self.text(index)):
            return False
        restored = _written_registers(self._effects[index - 1])
        return index > 0 and self._architecture.stack_pointer not in restored

    def _find_cases(self) -> dict[int, list[int]]:
        """Returns, for each jump through a table, the code that nothing else leads to."""
        flows, targets = self._scanned.flows, set(self._scanned.jumps.values())
        switches = list(filter(self._is_switch, range(len(flows))))
        cases = []
        is_cut_off = False
        for index in range(switches[0] if switches else len(flows), len(flows)):
            is_cut_off &= self.addresses[index] not in targets
            if is_cut_off and _PADDING.search(self.text(index)):
                continue
            if is_cut_off:
                cases.append(index)
            is_cut_off = flows[index] in (Flow.JUMP, Flow.STOP)
        return dict.fromkeys(switches, cases)

    def _settle(self) -> None:
        for number in range(_MAX_PASSES):
            self._execute_pass()
            self.executed_count += len(self.states)
            changed = self._find_conflicts()
            if number == 0:
                changed |= self._find_conflicts_with_unreached()
            if not changed:
                return
        self.states = {}

    def successors(self, index: int) -> list[int]:
        successors = list(self._cases.get(index, ()))
        target = self._scanned.jumps.get(index)
        if target is not None and target in self._indices:
            successors.append(self._indices[target])
        falls_through = self._scanned.flows[index] not in (Flow.JUMP, Flow.STOP)
        if falls_through and index + 1 < len(self.addresses):
            successors.append(index + 1)
        return successors

    def _execute(self, index: int, state: SymbolicState) -> SymbolicState:
        executor, architecture = self.executor, self._architecture
        executor.registers = dict(state.registers)
        executor.slots = dict(state.slots)
        executor.execute(index, self._effects[index])
        registers = {name: executor.registers[name] for name in architecture.registers}
        if self._scanned.flows[index] is Flow.CALL:
            for name in registers.keys() - architecture.preserved:
                registers[name] = unknown_value()
        executor.note_stack_pointer(registers[architecture.stack_pointer])
        return SymbolicState(registers, executor.slots)

    def _without_conflicts(self, index: int, state: SymbolicState) -> SymbolicState:
        conflicts = self._conflicts.get(index)
        if not conflicts:
            return state
        return SymbolicState(
            {name: conflicts.get(name, value) for name, value in state.registers.items()},
            {slot: value for slot, value in state.slots.items() if slot not in conflicts},
        )

    def _execute_pass(self) -> None:
        self.states = {}
        self._states_after = {}
        self.executor.memory_operands = []
        self.executor.stores = []
        pending = [(0, self._entry)] if self.addresses else []
        while pending:
            index, arriving = pending.pop()
            if index in self.states:
                continue
            self.states[index] = self._without_conflicts(index, arriving)
            after = self._states_after[index] = self._execute(index, self.states[index])
            pending += [(successor, after) for successor in self.successors(index)]

    def _add_conflicts(self, index: int, places: Iterable[str | MemorySlot]) -> bool:
        """Returns whether any of them is new."""
        conflicts = self._conflicts[index]
        new = [place for place in places if place not in conflicts]
        for place in new:
            conflicts[place] = unknown_value()
        return bool(new)

    def _find_conflicts(self) -> bool:
        """Compares what each path brings with what the pass assumed, and returns whether any new
        conflict came of it."""
        found = False
        for index, arriving in self._states_after.items():
            for successor in self.successors(index):
                assumed = self.states[successor]
                if assumed is arriving:
                    continue
                registers = [
                    name
                    for name, value in assumed.registers.items()
                    if arriving.registers[name] is not value
                ]
                slots = [
                    slot
                    for slot, value in assumed.slots.items()
                    if arriving.slots.get(slot) is not value
                ]
                found |= self._add_conflicts(successor, [*registers, *slots])
        return found

    def _find_conflicts_with_unreached(self) -> bool:
        """Code that was not reached, such as a handler of exceptions, changes registers too."""
        written: set[str] = set()
        joins: set[int] = set()
        for index, effects in enumerate(self._effects):
            is_padding = not effects and self._scanned.flows[index] is Flow.NEXT
            if index not in self.states and not is_padding:
                written |= _written_registers(effects)
                joins.update(self.successors(index))
        written -= {self._architecture.stack_pointer, self._architecture.frame_pointer}
        found = False
        for index in joins & self.states.keys():
            found |= self._add_conflicts(index, written)
        return found

    def flow(self, index: int) -> Flow:
        return self._scanned.flows[index]

    def text(self, index: int) -> str:
        """Returns an instruction in assembly language."""
        offset = self.addresses[index] - self.addresses[0]
        code = self._code[offset : offset + MAX_INSTRUCTION_BYTES]
        return self._architecture.disassemble(code, self.addresses[index])[1]

    def call_target(self, index: int) -> int | None:
        """Returns None for a call through a pointer."""
        target = _DIRECT_CALL.fullmatch(self.text(index))
        return int(target[1], 16) if target else None

    def index(self, address: int) -> int | None:
        """Returns the index of the instruction at an address, if its state is known."""
        index = self._indices.get(address)
        return index if index in self.states else None

    def call_before(self, address: int) -> int | None:
        """Returns the index of the call that returns to this address."""
        index = self._indices.get(address, 0) - 1
        return index if index in self.states and self._scanned.flows[index] is Flow.CALL else None

    def returns(self, value: SymbolicValue) -> bool:
        """Returns whether the function can end with this value as its result."""
        return any(
            state.registers[self._architecture.result] is value
            for index, state in self.states.items()
            if self._scanned.flows[index] is Flow.STOP
        )

    def load(self, state: SymbolicState, address: SymbolicValue) -> SymbolicValue:
        """Returns the word that lies at an address."""
        slot = MemorySlot(address, 8)
        if self.executor.in_frame(address):
            return state.slots.get(slot) or unknown_value()
        return self.executor.content(slot)
