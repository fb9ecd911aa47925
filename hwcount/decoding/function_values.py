"""What each register holds, in symbols, at every instruction of a function.

Where paths join, a value survives only if all of them agree. So a pointer can be followed from
where DWARF names it to an address that the compiler worked out ahead of a loop.
"""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from hwcount.data.access_ops import WRITE
from hwcount.decoding.instruction import Access, Architecture, Clobber, Compute, Flow
from hwcount.decoding.paths import MAX_INSTRUCTION
from hwcount.decoding.replay import Loaded, MemoryOperand, Replay, Slot, Value, split

_MAX_PASSES = 12


class State(NamedTuple):
    """Just before an instruction."""

    registers: dict[str, Value]
    slots: dict[Slot, Value]


class _LongReplay(Replay):
    """Two loads from one address outside the frame have one name, so they count as one value."""

    def __init__(self, stack_pointer: str) -> None:
        super().__init__([stack_pointer])
        self.stores: list[tuple[int, Value, Value]] = []
        self._loaded: dict[Slot, Value] = {}

    def content(self, slot: Slot) -> Value:
        return self._loaded.setdefault(slot, Loaded(8 * slot.size, slot.address))

    def _load(self, slot: Slot) -> Value:
        return super()._load(slot) if self.in_frame(slot.address) else self.content(slot)

    def _access(self, step: int, access: Access) -> None:
        if access.op == WRITE and access.address is not None and isinstance(access.value, str):
            self.stores.append((step, self.read(access.address), self.read(access.value)))
        super()._access(step, access)

    def note_stack_pointer(self, value: Value) -> None:
        if not self.in_frame(value):
            self._frame_bases.append(split(value)[0])


class FunctionValues:
    def __init__(self, architecture: Architecture, code: bytes, address: int) -> None:
        self._architecture, self._listing = architecture, architecture.scan(code, address)
        self.addresses = list(self._listing.addresses)
        self._indices = {at: index for index, at in enumerate(self.addresses)}
        self._effects = [
            []
            if flow is Flow.CALL
            else architecture.lift(code[at - address :][:MAX_INSTRUCTION], at)
            for at, flow in zip(self.addresses, self._listing.flows, strict=True)
        ]
        self.replay = _LongReplay(architecture.stack_pointer)
        self._entry = State({name: self.replay.read(name) for name in architecture.registers}, {})
        return_address = 0 if architecture.link_register else 8
        self.frame_address = self.replay.plus(
            self._entry.registers[architecture.stack_pointer], return_address
        )
        self._doubts: dict[int, dict[str | Slot, Value]] = defaultdict(dict)
        self.states: dict[int, State] = {}  # by index
        self._after: dict[int, State] = {}
        for number in range(_MAX_PASSES):
            self._run()
            if not self._find_doubts() | (number == 0 and self._doubt_unreached()):
                return
        self.states = {}

    def index(self, address: int) -> int | None:
        index = self._indices.get(address)
        return index if index in self.states else None

    def _successors(self, index: int) -> list[int]:
        following = []
        with suppress(KeyError):
            following.append(self._indices[self._listing.jumps[index]])
        falls = self._listing.flows[index] not in (Flow.JUMP, Flow.STOP)
        return following + [index + 1] * (falls and index + 1 < len(self.addresses))

    def _step(self, index: int, state: State) -> State:
        replay, architecture = self.replay, self._architecture
        replay.registers, replay.slots = dict(state.registers), dict(state.slots)
        replay.run(index, self._effects[index])
        registers = {name: replay.registers[name] for name in architecture.registers}
        if self._listing.flows[index] is Flow.CALL:
            registers |= {name: Value(64) for name in registers.keys() - architecture.preserved}
        replay.note_stack_pointer(registers[architecture.stack_pointer])
        return State(registers, replay.slots)

    def _run(self) -> None:
        self.states, self._after, self.replay.touches, self.replay.stores = {}, {}, [], []
        pending = [(0, self._entry)] * bool(self.addresses)
        while pending:
            index, state = pending.pop()
            if index in self.states:
                continue
            if doubts := self._doubts.get(index):
                state = State(
                    {name: doubts.get(name, value) for name, value in state.registers.items()},
                    {slot: value for slot, value in state.slots.items() if slot not in doubts},
                )
            self.states[index], self._after[index] = state, self._step(index, state)
            pending += [(following, self._after[index]) for following in self._successors(index)]

    def _doubt(self, index: int, places: list[str] | list[Slot]) -> bool:
        new = [place for place in places if place not in self._doubts[index]]
        self._doubts[index] |= {place: Value(64) for place in new}
        return bool(new)

    def _find_doubts(self) -> bool:
        found = False
        for index, after in self._after.items():
            for following in self._successors(index):
                if (assumed := self.states[following]) is not after:
                    names = [n for n, v in assumed.registers.items() if after.registers[n] is not v]
                    slots = [s for s, v in assumed.slots.items() if after.slots.get(s) is not v]
                    found |= self._doubt(following, names) | self._doubt(following, slots)
        return found

    def _doubt_unreached(self) -> bool:
        """The cases of a switch are reached through a table, and change registers all the same."""
        unreached = [index for index in range(len(self.addresses)) if index not in self.states]
        effects = [effect for index in unreached for effect in self._effects[index]]
        written = {e.target for e in effects if isinstance(e, Compute | Clobber)}
        written |= {e.value for e in effects if isinstance(e, Access) and isinstance(e.value, str)}
        written -= {self._architecture.stack_pointer, self._architecture.frame_pointer}
        joins = {
            following
            for index in unreached
            if self._effects[index] or self._listing.flows[index] is not Flow.NEXT
            for following in self._successors(index)
        }
        return sum(self._doubt(index, list(written)) for index in joins & self.states.keys()) > 0

    def touches(self, index: int) -> list[MemoryOperand]:
        return [touch for touch in self.replay.touches if touch.step == index]

    def call_before(self, address: int) -> int | None:
        """The call that returns to this address."""
        index = self._indices.get(address, 0) - 1
        return index if index in self.states and self._listing.flows[index] is Flow.CALL else None

    def returns(self, value: Value) -> bool:
        ends = (i for i in self.states if self._listing.flows[i] is Flow.STOP)
        return any(self.states[i].registers[self._architecture.result] is value for i in ends)

    def load(self, state: State, address: Value) -> Value:
        slot = Slot(address, 8)
        if self.replay.in_frame(address):
            return state.slots.get(slot) or Value(64)
        return self.replay.content(slot)
