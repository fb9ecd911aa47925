"""For one sampled address: which accesses lie round it, and a formula for the address of each."""

from dataclasses import dataclass
from typing import NamedTuple

from hwcount.data.access_ops import WRITE
from hwcount.decoding.formulas import Apply, Content, Formula, Number, Quotient, Register
from hwcount.decoding.instruction import Access, Architecture, Effect, Fence, Flow, Slow
from hwcount.decoding.paths import Path
from hwcount.decoding.replay import (
    LOW_HALF,
    Constant,
    Loaded,
    MemoryOperand,
    Replay,
    Result,
    Slot,
    Value,
    may_overlap,
)

MAX_WITNESSES = 3


class AddressFormula(NamedTuple):
    ip: int
    address: Formula
    size: int
    op: int


class ObservedSlot(NamedTuple):
    """These samples show what a pointer or an index in memory holds; others may need it."""

    place: Content
    value: Formula


@dataclass(frozen=True)
class AddressPlan:
    ip: int  # of the instruction that the sample is charged to
    charged: AddressFormula | None  # its access, if it has one that another thread could share
    understood: bool  # False if it has an access whose address cannot be had
    witnesses: list[
        AddressFormula
    ]  # accesses close by: they cost nothing, but show which bytes are in use
    lessons: list[ObservedSlot]


def _undo(result: Result, known: dict[Value, Formula]) -> tuple[Value, Formula] | None:
    """One unknown operand, from the result and the other operand."""
    whole, left, right, bits = known[result], result.left, result.right, result.bits
    match result.operator:
        case "add" if right in known:
            return left, Apply("sub", whole, known[right], bits)
        case "add" if left in known:
            return right, Apply("sub", whole, known[left], bits)
        case "sub" if right in known:
            return left, Apply("add", whole, known[right], bits)
        case "sub" if left in known:
            return right, Apply("sub", known[left], whole, bits)
        case "sext" if isinstance(right, Constant) and left.bits == right.number == 32:
            return left, Apply("and", whole, Number(LOW_HALF), 64)
        case "mul" if bits == 64 and isinstance(right, Constant) and 0 < right.number <= LOW_HALF:
            return left, Quotient(whole, right.number)
    return None


class Solver:
    def __init__(self, replay: Replay, registers: dict[str, Value], stack: dict[Value, Slot]):
        self._replay, self._stack = replay, stack
        self.exact: dict[Value, Formula] = {v: Register(name) for name, v in registers.items()}
        for result in replay.results.values():
            for operand in (result.left, result.right):
                if isinstance(operand, Constant):
                    self.exact[operand] = Number(operand.number)
        while self._propagate():
            pass
        self._derived: dict[Value, Formula | None] = dict(self.exact)

    def _propagate(self) -> bool:
        known, before = self.exact, len(self.exact)
        results = list(self._replay.results.values())
        for result in (*results, *reversed(results)):
            if result.left in known and result.right in known:
                if result not in known:
                    left, right = known[result.left], known[result.right]
                    known[result] = Apply(result.operator, left, right, result.bits)
            elif result in known and (undone := _undo(result, known)):
                known.setdefault(*undone)
        return len(known) > before

    def content(self, slot: Slot, on_stack_now: bool) -> Content | None:
        address = self.formula(slot.address)
        in_frame = self._replay.in_frame(slot.address)
        return Content(address, slot.size, in_frame, on_stack_now) if address else None

    def formula(self, value: Value | None) -> Formula | None:
        """From the registers if they are enough, else with the help of memory."""
        if value is None:
            return None
        if value not in self._derived:
            self._derived[value] = None  # a slot may hold a value that its own address needs
            self._derived[value] = self._derive(value)
        return self._derived[value]

    def _derive(self, value: Value) -> Formula | None:
        match value:
            case Constant(_, number):
                return Number(number)
            case Result(bits, operator, left, right):
                one, other = self.formula(left), self.formula(right)
                if one and other:
                    return Apply(operator, one, other, bits)
        if value in self._stack:
            return self.content(self._stack[value], on_stack_now=True)
        if isinstance(value, Loaded):
            return self.content(Slot(value.address, value.bits // 8), on_stack_now=False)
        return None


def _feeding_addresses(touches: list[MemoryOperand]) -> set[Value]:
    feeding: set[Value] = set()
    pending = [touch.address for touch in touches if touch.address]
    while pending:
        if (value := pending.pop()) not in feeding:
            feeding.add(value)
            if isinstance(value, Result):
                pending += [value.left, value.right]
    return feeding


def _charged_step(path: Path, effects: list[list[Effect]], stops_before_stall: bool) -> int | None:
    """An interrupt is taken once the stalled instruction retires, so it is the one before."""

    def accesses(step: int) -> bool:
        return any(isinstance(effect, Access) for effect in effects[step])

    here = len(path.past)
    step = here - 1
    # A branch retires together with its compare, and a fence waits for the store before it.
    if step > 0 and (path.past[step].flow is not Flow.NEXT or Fence() in effects[step]):
        step -= 1
    if step >= 0 and accesses(step):
        return step
    if step >= 0 and Slow() in effects[step]:
        return None
    # A string instruction is interrupted part way, and a store waits unstarted for room in a
    # queue that stalled stores have filled.
    waits = any(isinstance(e, Access) and (e.repeats or e.op & WRITE) for e in effects[here])
    return here if accesses(here) and (here == 0 or stops_before_stall or waits) else None


def _store_follows_local_load(replay: Replay, here: int) -> bool:
    """Unoptimised code fetches a pointer from its frame before each store. That load is quick."""
    before, after = ([t for t in replay.touches if t.step == step] for step in (here - 1, here))
    local = [t.address and replay.in_frame(t.address) and not t.op & WRITE for t in before]
    stores = [t.address and not replay.in_frame(t.address) and t.op == WRITE for t in after]
    return bool(local) and all(local) and any(stores)


def _witnesses(touches: list[MemoryOperand], here: int) -> list[MemoryOperand]:
    """Writes first, since a store seldom stalls and so is seldom sampled; then the nearest."""
    return sorted(touches, key=lambda touch: (not touch.op & WRITE, abs(touch.step - here + 0.6)))


def make_recipe(architecture: Architecture, path: Path, has_frame_pointer: bool) -> AddressPlan:
    steps, here = [*path.past, *path.future], len(path.past)
    effects = [architecture.lift(step.code, step.address) for step in steps]
    frame = [architecture.stack_pointer] + [architecture.frame_pointer] * has_frame_pointer
    replay = Replay(frame)
    for step in range(here):
        replay.run(step, effects[step])
    registers = {name: replay.read(name) for name in architecture.registers}
    stack = {value: slot for slot, value in replay.slots.items() if slot.size <= 8}
    past_loads, replay.written_slots = len(replay.loads), []
    for step in range(here, len(steps)):
        replay.run(step, effects[step])
    for loaded in replay.loads[past_loads:]:
        slot = Slot(loaded.address, loaded.bits // 8)
        if replay.in_frame(slot.address) and not any(
            may_overlap(slot, written) for written in replay.written_slots
        ):
            stack[loaded] = slot
    solver = Solver(replay, registers, stack)

    # A load and a store of one place are one update: `x++` is that, however it is compiled.
    ops: dict[tuple[Value | None, int], int] = {}
    for touch in replay.touches:
        ops[touch.address, touch.size] = ops.get((touch.address, touch.size), 0) | touch.op

    def probe(touch: MemoryOperand) -> AddressFormula | None:
        address, op = solver.formula(touch.address), ops.pop((touch.address, touch.size), 0)
        return (
            AddressFormula(steps[touch.step].address, address, touch.size, op)
            if address and op
            else None
        )

    blamed = _charged_step(path, effects, architecture.stops_before_stall)
    if _store_follows_local_load(replay, here):
        blamed = here
    own = [touch for touch in replay.touches if touch.step == blamed and not touch.thread_local]
    elsewhere = [t for t in replay.touches if t.address and not replay.in_frame(t.address)]
    # Of `push [x]`, x is the one that can stall.
    charged = probe(max(own, key=elsewhere.__contains__)) if own else None
    witnesses = [found for touch in _witnesses(elsewhere, here) if (found := probe(touch))]
    feeding = _feeding_addresses(replay.touches)
    lessons = [
        ObservedSlot(place, solver.exact[loaded])
        for loaded in replay.loads
        if loaded in feeding
        and loaded in solver.exact
        and (place := solver.content(Slot(loaded.address, loaded.bits // 8), on_stack_now=False))
    ]
    ip = steps[max(here - 1, 0) if blamed is None else blamed].address
    return AddressPlan(ip, charged, bool(charged or not own), witnesses[:MAX_WITNESSES], lessons)


def access_at(architecture: Architecture, path: Path) -> tuple[int, int] | None:
    """The size and op of the sampled instruction's own access; an update if a store follows."""
    replay = Replay([architecture.stack_pointer])
    for number, step in enumerate(path.future):
        replay.run(number, architecture.lift(step.code, step.address))
        if not replay.touches:
            return None
    own = max(
        (touch for touch in replay.touches if touch.step == 0),
        key=lambda touch: not (touch.address and replay.in_frame(touch.address)),
    )
    same = [
        t for t in replay.touches if own.address and (t.address, t.size) == (own.address, own.size)
    ]
    return own.size, own.op | (WRITE if any(touch.op & WRITE for touch in same) else 0)
