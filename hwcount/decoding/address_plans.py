"""For one sampled address: which accesses lie round it, and a formula for the address of each."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.decoding.formulas import Formula, MemoryContent
from hwcount.decoding.instruction import Architecture, Effect, Fence, Flow, MemoryEffect, Slow
from hwcount.decoding.load_bases import surviving_base
from hwcount.decoding.paths import CodePath, PathInstruction
from hwcount.decoding.solver import Solver, slots_by_value
from hwcount.decoding.symbolic_execution import (
    Computed,
    MemoryOperand,
    SymbolicExecutor,
    SymbolicValue,
    may_overlap,
)

MAX_NEARBY_ACCESSES = 3


class AddressFormula(NamedTuple):
    """This is one access, with the formula for its address."""

    ip: int
    address: Formula
    size: int
    op: int


class ObservedSlot(NamedTuple):
    """These samples show what a pointer or an index in memory holds. Others may need it."""

    slot: MemoryContent
    value: Formula


@dataclass(frozen=True)
class AddressPlan:
    """This says what to work out for each sample at one address."""

    ip: int  # of the instruction that the sample is charged to
    charged: AddressFormula | None  # its access, if it has one that another thread could share
    understood: bool  # False if it has an access whose address cannot be had
    load_base: Formula | None  # where the array starts, if that access is a load from one
    # These are charged nothing, but show which bytes are in use.
    nearby_accesses: list[AddressFormula]
    observed_slots: list[ObservedSlot]


def _execute_path(
    executor: SymbolicExecutor, architecture: Architecture, effects: list[list[Effect]], here: int
) -> Solver:
    """Executes a path, and returns a solver for a sample taken just before instruction `here`."""
    for index in range(here):
        executor.execute(index, effects[index])
    registers = {name: executor.read(name) for name in architecture.registers}
    stack = slots_by_value(executor.slots)
    past_loads, past_writes = len(executor.loads), len(executor.written_slots)

    for index in range(here, len(effects)):
        executor.execute(index, effects[index])
    # What is about to be loaded from the frame is there already, unless a store comes between.
    future_writes = executor.written_slots[past_writes:]
    for loaded in executor.loads[past_loads:]:
        overwritten = any(may_overlap(loaded.slot, written) for written in future_writes)
        if executor.in_frame(loaded.address) and not overwritten:
            stack[loaded] = loaded.slot
    return Solver(executor, registers, stack)


def _is_in_frame(executor: SymbolicExecutor, operand: MemoryOperand) -> bool:
    return operand.address is not None and executor.in_frame(operand.address)


def _is_outside_frame(executor: SymbolicExecutor, operand: MemoryOperand) -> bool:
    """An operand whose address is unknown is neither inside the frame nor outside it."""
    return operand.address is not None and not executor.in_frame(operand.address)


def _memory_effects(effects: list[Effect]) -> list[MemoryEffect]:
    return [effect for effect in effects if isinstance(effect, MemoryEffect)]


def _stalled_instruction(
    path: CodePath, effects: list[list[Effect]], stops_before_stall: bool
) -> int | None:
    """Returns the index of the instruction whose access the thread was waiting for, if any.

    An interrupt is taken once the stalled instruction retires, so it is usually the one before.
    """
    here = len(path.past)
    before = here - 1
    # A branch retires together with its compare, and a fence waits for the store before it.
    if before > 0 and (path.past[before].flow is not Flow.NEXT or Fence() in effects[before]):
        before -= 1
    if before >= 0 and _memory_effects(effects[before]):
        return before
    if before >= 0 and Slow() in effects[before]:
        return None
    accesses = _memory_effects(effects[here])
    # A string instruction is interrupted part way, and a store waits unstarted for room in a
    # queue that stalled stores have filled.
    waits_here = any(access.repeats or access.op & WRITE for access in accesses)
    if accesses and (here == 0 or stops_before_stall or waits_here):
        return here
    return None


def _is_locked_update(architecture: Architecture, instruction: PathInstruction) -> bool:
    accesses = _memory_effects(architecture.lift(instruction.code, instruction.address))
    text = instruction.text(architecture)
    return any(one.op == UPDATE for one in accesses) and text.startswith(("lock", "xchg"))


def _store_follows_local_load(executor: SymbolicExecutor, here: int) -> bool:
    """Unoptimised code fetches a pointer from its frame before each store. That load is quick."""
    before = executor.operands_of(here - 1)
    only_reads_frame = bool(before) and all(
        _is_in_frame(executor, operand) and not operand.op & WRITE for operand in before
    )
    stores_elsewhere = any(
        _is_outside_frame(executor, operand) and operand.op == WRITE
        for operand in executor.operands_of(here)
    )
    return only_reads_frame and stores_elsewhere


def _by_usefulness(operands: list[MemoryOperand], here: int) -> list[MemoryOperand]:
    """Sorts writes first, and then the nearest. A store seldom stalls, so is seldom sampled."""
    # The sample lies between two instructions, and a tie goes to the one that has run.
    sampled_at = here - 0.6
    return sorted(
        operands,
        key=lambda operand: (not operand.op & WRITE, abs(operand.instruction - sampled_at)),
    )


def _values_in_addresses(operands: list[MemoryOperand]) -> set[SymbolicValue]:
    """Returns the operands' addresses, and every value that they were computed from."""
    found: set[SymbolicValue] = set()
    pending = [operand.address for operand in operands if operand.address]
    while pending:
        value = pending.pop()
        if value not in found:
            found.add(value)
            if isinstance(value, Computed):
                pending += [value.left, value.right]
    return found


def _observed_slots(executor: SymbolicExecutor, solver: Solver) -> list[ObservedSlot]:
    """Returns the loads that go into an address, and whose results the registers still show."""
    in_addresses = _values_in_addresses(executor.memory_operands)
    observed = []
    for loaded in executor.loads:
        if loaded not in in_addresses or loaded not in solver.from_registers:
            continue
        if slot := solver.content(loaded.slot, on_stack_now=False):
            observed.append(ObservedSlot(slot, solver.from_registers[loaded]))
    return observed


class _AccessMerger:
    """A load and a store of one place are one update: `x++` is that, however it is compiled."""

    def __init__(self, operands: list[MemoryOperand], ips: list[int], solver: Solver) -> None:
        self._ips = ips
        self._solver = solver
        self._ops: dict[tuple[SymbolicValue | None, int], int] = defaultdict(int)
        for operand in operands:
            self._ops[operand.address, operand.size] |= operand.op

    def take(self, operand: MemoryOperand) -> AddressFormula | None:
        """Returns the merged access to the operand's place, but only once for each place."""
        address = self._solver.formula(operand.address)
        op = self._ops.pop((operand.address, operand.size), 0)
        if not address or not op:
            return None
        return AddressFormula(self._ips[operand.instruction], address, operand.size, op)


def _plan_on_path(
    architecture: Architecture, path: CodePath, has_frame_pointer: bool
) -> AddressPlan:
    instructions = [*path.past, *path.future]
    here = len(path.past)
    ips = [instruction.address for instruction in instructions]
    effects = [architecture.lift(one.code, one.address) for one in instructions]
    frame_registers = [architecture.stack_pointer]
    if has_frame_pointer:
        frame_registers.append(architecture.frame_pointer)
    executor = SymbolicExecutor(frame_registers)
    solver = _execute_path(executor, architecture, effects, here)

    stalled = _stalled_instruction(path, effects, architecture.stops_before_stall)
    if _store_follows_local_load(executor, here):
        stalled = here
    operands = executor.memory_operands
    candidates = [one for one in operands if one.instruction == stalled and not one.thread_local]
    merger = _AccessMerger(operands, ips, solver)
    charged = load_base = None
    if candidates:
        # Of `push [x]`, x is the one that can stall.
        operand = max(candidates, key=lambda one: _is_outside_frame(executor, one))
        charged = merger.take(operand)
        if operand.address and operand.op == READ:
            load_base = surviving_base(operand.address, solver)

    outside_frame = [one for one in operands if _is_outside_frame(executor, one)]
    nearby = [access for one in _by_usefulness(outside_frame, here) if (access := merger.take(one))]
    return AddressPlan(
        ip=ips[max(here - 1, 0) if stalled is None else stalled],
        charged=charged,
        understood=charged is not None or not candidates,
        load_base=load_base,
        nearby_accesses=nearby[:MAX_NEARBY_ACCESSES],
        observed_slots=_observed_slots(executor, solver),
    )


def plan_addresses(
    architecture: Architecture, path: CodePath, has_frame_pointer: bool
) -> AddressPlan:
    """Returns the plan for the samples that were taken at the start of `path.future`.

    Where branches join after a locked update, a sample may belong to that or to another branch.
    The update is then kept, but is not charged, and the sample is not understood.
    """
    update = path.before_join
    if not update or not _is_locked_update(architecture, update):
        return _plan_on_path(architecture, path, has_frame_pointer)
    plan = _plan_on_path(architecture, CodePath([update], path.future), has_frame_pointer)
    nearby = [plan.charged, *plan.nearby_accesses] if plan.charged else plan.nearby_accesses
    return replace(plan, charged=None, understood=False, nearby_accesses=nearby, observed_slots=[])


def access_at(architecture: Architecture, path: CodePath) -> tuple[int, int] | None:
    """Returns the size and op of the sampled instruction's own access, if it makes one.

    A load counts as an update if a store to the same place follows.
    """
    executor = SymbolicExecutor([architecture.stack_pointer])
    for index, instruction in enumerate(path.future):
        executor.execute(index, architecture.lift(instruction.code, instruction.address))
        if not executor.memory_operands:
            return None
    own = max(executor.operands_of(0), key=lambda operand: not _is_in_frame(executor, operand))
    op = own.op
    for operand in executor.memory_operands:
        if own.address and operand.address is own.address and operand.size == own.size:
            op |= operand.op & WRITE
    return own.size, op
